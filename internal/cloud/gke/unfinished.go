package gke

import (
	"context"
	"path"
	"slices"
	"strings"
	"sync"

	"google.golang.org/api/container/v1"

	"github.com/drover-project/drover/internal/cloud"
	"github.com/drover-project/drover/internal/cloud/google"
	"github.com/drover-project/drover/internal/ptr"
)

// unfinishedRolls caches which pools' last roll was cancelled or has failed.
// Such a pool may be RUNNING and show its new settings, while its nodes still have the old ones.
type unfinishedRolls struct {
	mu sync.Mutex
	// byEtag holds the answers by pool name and etag, so each holds until the pool changes.
	byEtag map[string]bool
}

func (p *Provider) rollIsUnfinished(ctx context.Context, pool *container.NodePool) (bool, error) {
	u := &p.unfinishedRolls
	u.mu.Lock()
	unfinished, known := u.byEtag[pool.Name+pool.Etag]
	u.mu.Unlock()
	if known {
		return unfinished, nil
	}
	list, err := google.Read(ctx, p.pace, "list the cluster's operations", google.Sender(p.api.Projects.Locations.Operations.List(p.location)))
	if err != nil {
		return false, cloud.UnlessDenied(err)
	}
	last := &container.Operation{}
	for _, op := range list.Operations {
		isOnPool := strings.HasSuffix(op.TargetLink, "/clusters/"+path.Base(p.cluster)+"/nodePools/"+pool.Name)
		if isOnPool && op.OperationType == "UPGRADE_NODES" && replacedOrFailed(op) && op.StartTime >= last.StartTime {
			last = op
		}
	}
	u.mu.Lock()
	defer u.mu.Unlock()
	if u.byEtag == nil {
		u.byEtag = map[string]bool{}
	}
	u.byEtag[pool.Name+pool.Etag] = last.Error != nil
	return last.Error != nil, nil
}

// replacedOrFailed reports whether an operation replaced nodes or failed.
// An update in place has the same operation type as a roll, but replaces none.
func replacedOrFailed(op *container.Operation) bool {
	return op.Error != nil || slices.ContainsFunc(ptr.Deref(op.Progress).Metrics, func(m *container.Metric) bool { return m.Name == "NODES_TOTAL" && m.IntValue > 0 })
}
