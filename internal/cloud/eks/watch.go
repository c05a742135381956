package eks

import (
	"cmp"
	"context"
	"path"
	"slices"
	"sync"
	"time"

	"github.com/aws/aws-sdk-go-v2/service/eks/types"

	"github.com/drover-project/drover/internal/cloud"
	"github.com/drover-project/drover/internal/cloud/amazon"
	"github.com/drover-project/drover/internal/fleet"
)

const describeTimeout = 10 * time.Second

// watcher goes through the Auto Scaling groups, as cluster-autoscaler does.
type watcher struct {
	*Provider
	*amazon.Watch
}

// Watch returns the watcher of a fleet's cluster. It makes no request beyond those of amazon.Connect.
func Watch(ctx context.Context, f *fleet.Fleet, options cloud.Options) (cloud.Watcher, error) {
	p, err := open(ctx, f, options)
	if err != nil {
		return nil, err
	}
	return &watcher{p, amazon.NewWatch(p.templates, p.notices, groupOf)}, nil
}

func (w *watcher) List(ctx context.Context) ([]cloud.WatchedUnit, error) {
	if err := w.VerifyAccount(ctx); err != nil {
		return nil, err
	}
	groups, err := w.Groups(ctx)
	if err != nil {
		return nil, err
	}
	groups = slices.DeleteFunc(groups, func(g *amazon.Group) bool { return g.Deleting() || g.TagValues()[amazon.EKSClusterTag] != w.cluster })
	var (
		mu      sync.Mutex
		listed  []cloud.WatchedUnit
		failure error
	)
	// A node group that cannot be read and is not cached is left out, so that it does not block the others.
	_ = amazon.Each(ctx, groups, func(ctx context.Context, g *amazon.Group) error {
		ctx, cancel := context.WithTimeout(ctx, describeTimeout)
		defer cancel()
		n, err := w.Nodegroup(ctx, g)
		mu.Lock()
		defer mu.Unlock()
		if failure = cmp.Or(failure, err); n != nil {
			listed = append(listed, w.sight(n, g))
		}
		return nil
	})
	if len(listed) == 0 {
		return nil, failure
	}
	return listed, nil
}

// sight returns a watched unit whose sizes all come from the Auto Scaling group. They include the surge of a roll that EKS runs.
func (w *watcher) sight(n *types.Nodegroup, g *amazon.Group) cloud.WatchedUnit {
	u := w.unitOf(n, g)
	u.Target, u.Busy = amazon.Int(g.DesiredCapacity), false
	s := w.Watched(g, u)
	s.ID = path.Join("eks", w.fleet.Scope(), u.Name)
	return s
}

func (w *watcher) Look(ctx context.Context, unit cloud.WatchedUnit) (cloud.WatchedUnit, error) {
	r := recordOf(unit.Unit)
	g, err := w.Group(ctx, r.backing.Name())
	if err != nil {
		return unit, err
	}
	return w.Inspect(ctx, w.sight(r.nodegroup, g))
}
