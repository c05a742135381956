package platform

import (
	"context"
	"fmt"

	"github.com/drover-project/drover/internal/cloud"
	"github.com/drover-project/drover/internal/cloud/asg"
	"github.com/drover-project/drover/internal/cloud/eks"
	"github.com/drover-project/drover/internal/cloud/gce"
	"github.com/drover-project/drover/internal/fleet"
)

// Watch returns the watcher of a fleet. GKE has none, since it scales its pools itself.
func Watch(ctx context.Context, f *fleet.Fleet, options cloud.Options) (cloud.Watcher, error) {
	switch f.Platform() {
	case fleet.GCE:
		return gce.Watch(ctx, f, options)
	case fleet.AWS, fleet.EKS:
		watch := asg.Watch
		if f.Platform() == fleet.EKS {
			watch = eks.Watch
		}
		watcher, err := watch(ctx, f, options)
		if err != nil {
			return nil, err
		}
		return watcher, checkAccount(ctx, watcher.(cloud.AccountGuard))
	}
	return nil, fmt.Errorf("%s runs the autoscaler of its own groups", f.Platform())
}

// checkAccount comes first, since a watcher may write at any time.
func checkAccount(ctx context.Context, guard cloud.AccountGuard) error {
	if _, err := guard.Account(ctx); err != nil {
		return err
	}
	return guard.CheckAccount(ctx, &cloud.Findings{})
}
