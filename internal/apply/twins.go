package apply

import (
	"context"
	"slices"

	"github.com/drover-project/drover/internal/ptr"
	"github.com/drover-project/drover/internal/slicesx"
)

// covered counts the healthy on-demand machines that stand in for those that a
// spot unit lacks toward the goal. They do not count toward a roll or a
// handover, since they prove nothing of the new spot machines.
func (r *unitRun) covered(ctx context.Context, goal int) (healthy int, err error) {
	if r.Last.Running >= goal {
		return 0, nil
	}
	var counts []int
	for _, twin := range r.standIns {
		// An outcome of its own, since the twin's run may be under way.
		watcher := r.newRun(&Outcome{Unit: twin, spec: r.spec, capacity: r.capacity})
		if err := watcher.lookPatiently(ctx, true); err != nil {
			return 0, err
		}
		counts = append(counts, ptr.Deref(watcher.Last).Running)
	}
	if len(counts) == 0 {
		return 0, nil
	}
	for _, count := range counts[1:] {
		healthy += count
	}
	// A twin and its predecessors are copies of each other.
	return min(max(counts[0], healthy), goal-r.Last.Running), nil
}

// twinsFirst puts the twins that stay ahead of the spot units, whose roll a
// stockout may stop just when the twins matter most.
func twinsFirst(tasks []task) []task {
	isTwin := func(t task) bool { return t[0].Unit.IsTwin() && t[0].Unit.Want != nil }
	return slices.Concat(slicesx.Filter(tasks, isTwin), slices.DeleteFunc(tasks, isTwin))
}
