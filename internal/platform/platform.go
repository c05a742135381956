// Package platform connects each platform of the fleet file to its adapter.
// It is the one place above the adapters that names a cloud.
package platform

import (
	"context"
	"io"

	"github.com/drover-project/drover/internal/cloud"
	"github.com/drover-project/drover/internal/cloud/asg"
	"github.com/drover-project/drover/internal/cloud/eks"
	"github.com/drover-project/drover/internal/cloud/gce"
	"github.com/drover-project/drover/internal/cloud/gke"
	"github.com/drover-project/drover/internal/fleet"
	"github.com/drover-project/drover/internal/layout"
)

type adapter struct {
	// validate also sees fleets that have other errors, so that one run shows all.
	validate func(*fleet.Fleet, *fleet.Report)
	open     func(context.Context, *fleet.Fleet, cloud.Options) (cloud.Provider, error)
}

var adapters = map[fleet.Platform]adapter{
	fleet.GCE: {gce.Validate, gce.Open},
	fleet.GKE: {gke.Validate, gke.Open},
	fleet.AWS: {asg.Validate, asg.Open},
	fleet.EKS: {eks.Validate, eks.Open},
}

// Load reads fleet files and checks them against their platforms' rules, offline.
func Load(paths []string, stdin io.Reader) ([]*fleet.Fleet, *fleet.Report) {
	fleets, report := fleet.Load(paths, stdin)
	layout.Check(fleets, report)
	for _, f := range fleets {
		adapters[f.Platform()].validate(f, report)
	}
	return fleets, report
}

// Open returns the provider of a fleet that loaded without error.
func Open(ctx context.Context, f *fleet.Fleet, options cloud.Options) (cloud.Provider, error) {
	return adapters[f.Platform()].open(ctx, f, options)
}
