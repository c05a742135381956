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
	case fleet.AWS:
		return asg.Watch(ctx, f, options)
	case fleet.EKS:
		return eks.Watch(ctx, f, options)
	}
	return nil, fmt.Errorf("%s runs the autoscaler of its own groups", f.Platform())
}
