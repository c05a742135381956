package gke

import (
	"google.golang.org/api/container/v1"

	"github.com/drover-project/drover/internal/cloud/doc"
	"github.com/drover-project/drover/internal/layout"
)

// Blueprint is what apply would send to create a pool, without its name, zones and marks.
type Blueprint struct {
	// Settings are a NodePool's, with raw applied.
	Settings *doc.Node
	// NodesPerZone is the size that it starts with.
	NodesPerZone int
	// Scaling is nil for a fixed size.
	Scaling *container.NodePoolAutoscaling
	// ApplyLast means that the cluster must have an ordinary pool first.
	ApplyLast bool
}

// BlueprintOf computes a pool's Blueprint offline, so that another tool can create the pool.
func BlueprintOf(u *layout.Unit) Blueprint {
	pool := compare(u, recordOf(nil), "", false).merged
	b := Blueprint{Settings: forAPI(pool), NodesPerZone: boundsPerZone(u).Min, ApplyLast: sandboxOf(pool) != ""}
	if scaling := wantedScaling(u, u.Group.GKE.LocationPolicy); scaling.on {
		b.Scaling = scaling.request()
	}
	return b
}
