// Package platform connects each platform of the fleet file to its adapter.
// It is the one place above the adapters that names a cloud.
package platform

import (
	"context"
	"io"

	"github.com/drover-project/drover/internal/cloud"
	"github.com/drover-project/drover/internal/cloud/amazon"
	"github.com/drover-project/drover/internal/cloud/asg"
	"github.com/drover-project/drover/internal/cloud/eks"
	"github.com/drover-project/drover/internal/cloud/gce"
	"github.com/drover-project/drover/internal/cloud/gke"
	"github.com/drover-project/drover/internal/cloud/google"
	"github.com/drover-project/drover/internal/fleet"
	"github.com/drover-project/drover/internal/layout"
	"github.com/drover-project/drover/internal/lock"
	"github.com/drover-project/drover/internal/osimage"
)

type adapter struct {
	// validate also runs on fleets that have other errors, so that one run reports them all.
	validate   func(*fleet.Fleet, *fleet.Report)
	open       func(context.Context, *fleet.Fleet, cloud.Options) (cloud.Provider, error)
	openLock   func(context.Context, *fleet.Fleet, cloud.Options) (lock.Store, error)
	openMarket func(context.Context, *fleet.Fleet, cloud.Options) (cloud.Market, error)
}

var adapters = map[fleet.Platform]adapter{
	fleet.GCE: {gce.Validate, gce.Open, google.OpenLock, google.OpenMarket},
	fleet.GKE: {gke.Validate, gke.Open, google.OpenLock, google.OpenMarket},
	fleet.AWS: {asg.Validate, asg.Open, amazon.OpenLock, amazon.OpenMarket},
	fleet.EKS: {eks.Validate, eks.Open, amazon.OpenLock, amazon.OpenMarket},
}

// Load reads fleet files and checks them against their platforms' rules, offline.
func Load(paths []string, stdin io.Reader, userDataRoots ...string) ([]*fleet.Fleet, *fleet.Report) {
	fleets, report := fleet.Load(paths, stdin, userDataRoots...)
	layout.Check(fleets, report)
	for _, f := range fleets {
		adapters[f.Platform()].validate(f, report)
		for _, g := range f.Groups {
			checkBootData(g, report)
		}
	}
	return fleets, report
}

// checkBootData checks that the group's system can run its user data. Among others, it skips a group whose data goes to a metadata key
// that the user chose, or to kops. For an adopted group a mismatch is only a warning.
func checkBootData(g *fleet.Group, r *fleet.Report) {
	if g.UserData == nil || g.Bootstrap() != "" || g.GCE.UserDataKey != "" || g.Kops.Imported || g.UserDataUnfinished() || g.Fleet.Platform() == fleet.GKE {
		return
	}
	u := layout.Unit{Group: g, Adopted: len(g.Adopt) > 0}
	if err := osimage.Of(g).CheckBootData(u.UserData(), g.Fleet.Platform()); err != nil && u.Adopted {
		r.Warnf(g.UserDataSource(), "%v", err)
	} else if err != nil {
		r.Errorf(g.UserDataSource(), "%v", err)
	}
}

// Open returns the provider of a fleet that loaded without error. It makes a request only if the file pins an account.
func Open(ctx context.Context, f *fleet.Fleet, options cloud.Options) (cloud.Provider, error) {
	provider, err := adapters[f.Platform()].open(ctx, f, options)
	if guard, can := provider.(cloud.AccountGuard); can && f.Access().Account != "" {
		_, err = guard.Account(ctx)
	}
	return provider, err
}

// OpenLock returns where a fleet's lock is kept. It makes no request.
func OpenLock(ctx context.Context, f *fleet.Fleet, options cloud.Options) (lock.Store, error) {
	return adapters[f.Platform()].openLock(ctx, f, options)
}

// OpenMarket returns the source of prices and machine types for a fleet's region. It makes no request.
func OpenMarket(ctx context.Context, f *fleet.Fleet, options cloud.Options) (cloud.Market, error) {
	return adapters[f.Platform()].openMarket(ctx, f, options)
}
