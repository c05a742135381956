package apply

import (
	"cmp"
	"context"
	"errors"

	"golang.org/x/sync/errgroup"

	"github.com/drover-project/drover/internal/cloud"
	"github.com/drover-project/drover/internal/nodes"
	"github.com/drover-project/drover/internal/ptr"
)

// mark brings the marks on the unit's nodes to what want returns for each.
func (r *unitRun) mark(ctx context.Context, want func(cloud.Machine, nodes.Marks) nodes.Marks) error {
	var (
		changed []nodes.Node
		writes  errgroup.Group
	)
	writes.SetLimit(concurrency)
	for _, m := range ptr.Deref(r.Last).Members {
		node, joined := r.nodes[m.ProviderID]
		if !joined || !m.Exists() {
			continue
		}
		marks := want(m, node.Marks)
		if !marks.Cordoned && !node.CordonedByOthers {
			delete(r.drained, m.Name)
		}
		if marks != node.Marks {
			writes.Go(func() error { return r.Cluster.Mark(ctx, node, marks) })
			after := node
			after.Marks = marks
			changed = append(changed, after)
		}
	}
	if err := writes.Wait(); err != nil {
		return &clusterError{err}
	}
	for _, node := range changed {
		r.nodes[node.ProviderID] = node
	}
	return nil
}

// taintAhead marks the old nodes of a unit whose turn has yet to come, so that
// pods are not moved onto them only to be moved again.
func (r *unitRun) taintAhead(ctx context.Context) {
	if !r.Unit.Drained || r.Unit.Replaced == 0 || r.look(ctx) != nil {
		return
	}
	// A failure shows again, and counts, in the unit's own turn.
	_ = r.mark(ctx, func(m cloud.Machine, marks nodes.Marks) nodes.Marks {
		marks.Old = marks.Old || m.Outdated || r.Unit.Kept() == 0
		return marks
	})
}

func (r *unitRun) isCordoned(m cloud.Machine) bool {
	node := r.nodes[m.ProviderID]
	return node.Marks.Cordoned || node.CordonedByOthers
}

// tidy takes drover's marks off the unit's nodes when its run has ended with
// err. After a failure cordons stay, so that the next run finds the nodes as empty.
func (r *unitRun) tidy(ctx context.Context, err error) error {
	if _, away := errors.AsType[*clusterError](err); away || ctx.Err() != nil || !r.seesNodes() || r.Last == nil {
		return err
	}
	if err != nil && r.look(ctx) != nil {
		return err
	}
	return cmp.Or(err, r.mark(ctx, func(_ cloud.Machine, marks nodes.Marks) nodes.Marks {
		return nodes.Marks{Cordoned: marks.Cordoned && err != nil}
	}))
}
