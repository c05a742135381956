package apply

import (
	"cmp"
	"context"
	"slices"
	"sync/atomic"

	"github.com/drover-project/drover/internal/fleet"
	"github.com/drover-project/drover/internal/plan"
	"github.com/drover-project/drover/internal/ptr"
)

// turns limits how many node groups of one cluster replace machines at once, because each group's drains
// move pods onto the other groups' nodes.
type turns struct {
	taken chan struct{}
	// last is the group that most recently took a turn.
	last atomic.Pointer[fleet.Group]
}

// clusterOf returns a key that identifies a fleet's cluster across the fleets of a run.
func clusterOf(f *fleet.Fleet) string {
	return f.Region() + " " + cmp.Or(f.Cluster(), ptr.Deref(f.Kubernetes).Context, f.Name)
}

// takeTurn waits for a turn, or until ctx ends. Call it only after awaitEarlier, so that a group never
// holds a turn while it waits for another group.
func (g *group) takeTurn(ctx context.Context) (giveBack func()) {
	shared, _ := g.parent.stages.clusters.LoadOrStore(clusterOf(g.Spec.Fleet), &turns{taken: make(chan struct{}, max(g.parent.Parallel, 1))})
	t := shared.(*turns)
	if last := t.last.Load(); last != nil && len(t.taken) == cap(t.taken) {
		g.parent.emit(Event{Kind: Queued, Unit: g.Units[slices.IndexFunc(g.Units, func(u *plan.Unit) bool { return len(u.Steps) > 0 })], After: last})
	}
	select {
	case <-ctx.Done():
		return func() {}
	case t.taken <- struct{}{}:
		t.last.Store(g.Spec)
		return func() { <-t.taken }
	}
}
