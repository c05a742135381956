package apply

import (
	"cmp"
	"context"
	"errors"
	"slices"

	"github.com/drover-project/drover/internal/ptr"
	"github.com/drover-project/drover/internal/rollout"
)

// open writes the notes of a move or a request on the group's units, before any of them is changed.
func (g *group) open(ctx context.Context) error {
	errs := make([]error, len(g.tasks))
	inParallel(g.tasks, func(t *task) {
		for _, u := range t.units {
			if at := slices.Index(g.tasks, t); len(u.Notes) > 0 && u.Have != nil && errs[at] == nil {
				errs[at] = t.work.Run(ctx, rollout.Open{Unit: u})
			}
		}
	})
	return cmp.Or(errs...)
}

// close gives the units their closing notes, and ends their holds. A run that was interrupted, or has lost
// its lock, leaves that to the next run.
func (g *group) close(ctx context.Context) {
	failed := slices.ContainsFunc(g.tasks, func(t *task) bool { return t.firstFailed() != nil })
	withdraws := slices.ContainsFunc(g.tasks, func(t *task) bool { return isFaultOfNewMachines(ptr.Deref(t.firstFailed()).Err) })
	inParallel(g.tasks, func(t *task) {
		for _, u := range t.wanted() {
			cause := t.outcomes[t.indexOf(u.Resource)].Err
			if len(u.Notes) == 0 || ctx.Err() != nil || errors.Is(cause, rollout.ErrRivalMove) {
				continue
			}

			if err := t.work.Run(ctx, rollout.Close{Unit: u, Failed: failed, Withdraws: withdraws}); err != nil && cause == nil {
				t.finish(ctx, u, err)
			}
		}
	})
}
