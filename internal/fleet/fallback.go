package fleet

import (
	"time"

	"github.com/drover-project/drover/internal/ptr"
)

// DefaultReturnAfter is shorter than the ten minutes after which
// cluster-autoscaler removes a node that stays empty.
const DefaultReturnAfter = 5 * time.Minute

// AsksForFallback reports whether the file turns spot.fallback on.
func (g *Group) AsksForFallback() bool {
	return g.IsSpot() && g.Spot.Fallback != nil && g.Spot.Fallback.Enabled
}

// HasFallback reports whether on-demand machines stand in for the group's spot ones.
func (g *Group) HasFallback() bool {
	return g.AsksForFallback() && g.Role != ControlPlane && g.Fleet.Platform() != GKE
}

// FallbackMax returns how many machines of the whole group may be on fallback.
func (g *Group) FallbackMax() int {
	if most := g.Spot.Fallback.Max; most != nil {
		return min(*most, g.Total().Max)
	}
	return g.Total().Max
}

// ReturnAfter returns fallback.returnAfter or its default.
func (g *Group) ReturnAfter() time.Duration {
	return g.Spot.Fallback.ReturnAfter.Or(DefaultReturnAfter)
}

func checkFallback(g *Group, r *Report) {
	at := g.Source.At("spot", "fallback")
	switch {
	case !g.AsksForFallback():
	case g.Role == ControlPlane:
		r.Warnf(at, "spot.fallback has no effect on a control plane, where two machines must never be one member; use spot.onDemandBase")
	case !g.HasFallback():
		r.Errorf(at, "GKE runs the autoscaler of its pools, so drover cannot fall back for it; remove the key, and use a GKE custom compute class that lists spot before on-demand, or add an on-demand group for that autoscaler to turn to")
	case len(g.Adopt) > 0:
		r.Warnf(at, "the on-demand twin of group %q is a new unit, and may lack what only the adopted ones have; spell out in the file all that its machines need", g.Name)
	}
	if g.HasFallback() && g.IsWorker() && ptr.Deref(g.Fleet.Kubernetes).Context == "" {
		r.Warnf(at, "nodes on fallback cannot be drained, so they stay when spot returns; set kubernetes.context")
	}
}
