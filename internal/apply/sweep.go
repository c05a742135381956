package apply

import (
	"context"
	"errors"
	"slices"
	"sync"

	"github.com/google/uuid"

	"github.com/drover-project/drover/internal/cloud"
	"github.com/drover-project/drover/internal/plan"
)

// sweep deletes the supports that nothing uses now. It trusts only a fresh
// read: the steps may have failed, and another run may be under way.
func (e *Executor) sweep(ctx context.Context, p *plan.Plan) error {
	lingered := slices.ContainsFunc(p.Groups, func(g *plan.Group) bool {
		return slices.ContainsFunc(g.Units, func(u *plan.Unit) bool { return u.Have != nil && lingers(u.Have) })
	})
	if p.OnlyScales || len(p.Steps()) == 0 && !lingered {
		return nil
	}
	snapshot, err := e.Provider.Read(ctx, e.Planner.Purpose())
	if err != nil {
		return err
	}
	fresh, err := e.Planner.Plan(snapshot)
	if err != nil {
		return err
	}
	// A plan looks ahead to when its steps are done, and these may never be.
	inUse := map[cloud.Resource]bool{}
	for _, u := range snapshot.Units {
		for _, r := range slices.Concat(u.Uses, u.MachinesUse) {
			inUse[r] = true
		}
	}
	var (
		mu   sync.Mutex
		errs []error
	)
	unused := slices.DeleteFunc(fresh.Sweep, func(s plan.Step) bool { return inUse[s.Resource] })
	inParallel(unused, func(step plan.Step) {
		err := e.remove(ctx, step)
		// A racing run may have deleted it, or put it to use.
		if kind := cloud.KindOf(err); err != nil && kind != cloud.NotFound && kind != cloud.InUse {
			mu.Lock()
			defer mu.Unlock()
			errs = append(errs, err)
		}
	})
	return errors.Join(errs...)
}

func (e *Executor) remove(ctx context.Context, step plan.Step) error {
	if err := e.writes.Acquire(ctx, newUnitsPerPlace); err != nil {
		return err
	}
	defer e.writes.Release(newUnitsPerPlace)
	e.emit(Event{Kind: Writing, Step: step})
	waiter, token := e.Pace.Waiter(), uuid.NewString()
	for {
		err := e.Provider.Write(ctx, cloud.Job{Edit: step.Edit, Token: token})
		if err == nil || !waiter.ShouldRetry(ctx, err) {
			return err
		}
		if cloud.KindOf(err) == cloud.Conflict {
			token = uuid.NewString()
		}
	}
}
