package apply

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"time"

	"github.com/google/uuid"

	"github.com/drover-project/drover/internal/cloud"
	"github.com/drover-project/drover/internal/plan"
	"github.com/drover-project/drover/internal/ptr"
)

// unitRun is the work on one unit.
type unitRun struct {
	*Executor
	*Outcome

	approvedLoss int
	slack        *Slack
	// takeover is set while the unit has predecessors.
	takeover *plan.Takeover
	// peers are the other members of a control plane.
	peers []*Outcome
	// shrinkPutOff means that a resize has to wait for the end of a roll.
	shrinkPutOff bool
	// drained holds the machines whose nodes this run has emptied, and given
	// those that it has asked the cloud to remove as a loss or in a handover.
	drained, given nameSet
	// gone holds the machines whose removal the cloud has confirmed, and doubted those for which its answer was lost.
	gone, doubted nameSet
	// started counts the machines that this run's own steps have added. To remove
	// them again costs nothing that the plan had. grewFrom is set until they are counted.
	started  int
	grewFrom *int
	// outset is the figures of the last read before any step was done.
	outset plan.MachineCounts
	// target is the size that the steps lead to, by the read they were worked out from.
	target int
	// done holds the steps that the cloud has confirmed. A read may lag behind
	// a write, so they are not repeated on its word.
	done map[plan.Key]bool
	// tried is the last step that was sent and not confirmed, and token its key.
	tried *attempt
	// revision is the template that the unit had when its steps were done.
	revision string
	// outdated is how many machines a platform had yet to replace at the last look.
	outdated int
}

type attempt struct {
	step  plan.Step
	token string
	// now is the unit's machines before the step, and lost and replaced its cost.
	now, lost, replaced int
}

// write takes the unit's steps one at a time. Before each, and before each
// retry, it reads the unit and plans it again.
func (r *unitRun) write(ctx context.Context) error {
	place := int64(newUnitsPerPlace)
	if r.isNew() {
		place = 1
	}
	// The place in the queue comes first, so that reads are fresh when writes are sent.
	if err := r.writes.Acquire(ctx, place); err != nil {
		return err
	}
	defer r.writes.Release(place)
	limit, _ := r.timeout(r.spec)
	limit = max(limit, r.Pace.Retry)
	r.done = map[plan.Key]bool{}
	r.moved.Store(new(time.Now()))
	for waiter := r.Pace.Waiter(); ; {
		bounded, cancel := context.WithTimeout(ctx, limit)
		written := len(r.Written)
		fresh, finished, err := r.prepareNext(bounded)
		r.platformMoved() // another run's roll is progress too
		late := bounded.Err() != nil
		if fresh != nil && r.platformRolls(r.Pending[0]) {
			err = r.sendRoll(ctx, fresh, limit)
			late = errors.Is(err, errStalled)
		} else if fresh != nil {
			err = r.send(bounded, fresh)
			late = bounded.Err() != nil
		}
		cancel()
		switch {
		case finished:
			return nil
		case err == nil && fresh != nil && len(r.Written) == written:
			// To repeat a step is no progress, or two runs could undo each other for ever.
		case err == nil:
			waiter = r.Pace.Waiter()
			r.moved.Store(new(time.Now()))
		case errors.As(err, new(*drainError)):
			return err
		case late, cloud.KindOf(err) == cloud.Busy && time.Since(*r.moved.Load()) > limit:
			r.lookBack(ctx)
			return fmt.Errorf("not done after %s: %w", limit, err)
		case !waiter.ShouldRetry(ctx, err):
			r.lookBack(ctx)
			return err
		}
	}
}

// isNew reports whether the unit has never been seen, and takes over from none.
func (r *unitRun) isNew() bool { return r.Unit.Have == nil && r.Last == nil && r.takeover == nil }

// replan plans the unit again, from a fresh read. A new unit whose template has just
// been made needs none: its create costs no machine, and collides if someone else was quicker.
func (r *unitRun) replan(ctx context.Context) (*plan.Unit, error) {
	if r.isNew() && len(r.Written) > 0 && r.tried == nil {
		known, err := r.Planner.Replan(r.Unit, nil, nil)
		if err == nil && len(known.Steps) > 0 && known.Steps[0].Action == cloud.Create && !r.done[known.Steps[0].Key()] {
			return known, nil
		}
	}
	if err := r.refresh(ctx); err != nil {
		return nil, err
	}
	if r.Last != nil && r.Last.Deleting && r.Unit.Want != nil {
		return nil, &cloud.Error{Kind: cloud.Busy, Call: "create " + r.Unit.Resource.String(), Cause: errors.New("the old one is still being deleted")}
	}
	return r.Planner.Replan(r.Unit, r.Last, r.takeover)
}

// prepareNext returns the plan whose first pending step can be sent now, if there is one.
func (r *unitRun) prepareNext(ctx context.Context) (ready *plan.Unit, finished bool, err error) {
	fresh, err := r.replan(ctx)
	if err != nil {
		return nil, false, err
	}
	writes := slices.DeleteFunc(fresh.Writes(), func(s plan.Step) bool {
		// The cloud would pick what to remove, and might part an old machine from its new one.
		if s.Action == cloud.Resize && r.Last != nil && r.Last.Surplus > 0 && fresh.Target < r.Last.Target {
			r.shrinkPutOff = true
			return true
		}
		return s.StartsScaler && r.takeover != nil
	})
	if r.tried != nil && !remains(r.tried.step, r.due(writes)) {
		r.confirm() // its reply was lost, or a racing run did the same
	}
	r.Pending = r.due(writes)
	if len(r.Written)+len(r.given) == 0 {
		r.outset = fresh.MachineCounts
	}
	if len(r.Written) == 0 || len(r.Pending) > 0 {
		r.target = fresh.Target
	}
	if len(r.Pending) == 0 {
		return nil, true, nil
	}
	if r.Last != nil && r.Last.Busy {
		return nil, false, &cloud.Error{Kind: cloud.Busy, Call: "change " + r.Unit.Resource.String(), Cause: errors.New("an earlier operation on it has not ended")}
	}
	if err := r.guard(fresh); err != nil {
		return nil, false, err
	}
	if fresh.Drained && fresh.Lost > 0 && (fresh.Want == nil || r.costs(r.Pending[0])) {
		if busy, err := r.shed(ctx, fresh); busy || err != nil {
			return nil, false, err
		}
	}
	return fresh, false, nil
}

func (r *unitRun) send(ctx context.Context, fresh *plan.Unit) error {
	step := r.Pending[0]
	if r.tried == nil || r.tried.step.Key() != step.Key() {
		r.emit(Event{Kind: Writing, Unit: r.Unit, Step: step})
	}
	if r.tried == nil || r.tried.step.Key() != step.Key() || !slices.Equal(r.tried.step.Changes, step.Changes) {
		r.tried = &attempt{step: step, token: uuid.NewString(), now: fresh.Now}
	}
	if r.costs(step) {
		r.tried.lost = min(fresh.Lost+r.removed(), r.approvedLoss)
	}
	if r.platformRolls(step) {
		r.tried.replaced = max(fresh.Replaced-r.started, 0)
	}
	err := r.Provider.Write(ctx, cloud.Job{
		Edit: step.Edit, Want: r.Unit.Want, Have: r.Last, Predecessors: ptr.Deref(r.takeover).From, Size: fresh.Target, Token: r.tried.token,
	})
	switch kind := cloud.KindOf(err); {
	case err == nil, kind == cloud.NotFound && step.Action == cloud.Delete:
		r.confirm()
		r.Pending = r.Pending[1:]
		return nil
	case kind == cloud.Conflict:
		// Under the old token the cloud would only repeat its answer, and what
		// was made earlier may have been removed since.
		r.tried.token = uuid.NewString()
		clear(r.done)
	}
	return err
}

// costs reports whether a step is one at which the unit's loss takes place.
func (r *unitRun) costs(step plan.Step) bool {
	if step.Action == cloud.Resize {
		return !slices.ContainsFunc(r.Pending, func(s plan.Step) bool { return s.DropsZones })
	}
	return step.SetsBounds || step.DropsZones || step.Action == cloud.Delete && step.Resource == r.Unit.Resource
}

// settleLoss corrects the loss once the unit is done: it may have been spread
// over several steps, or have turned out smaller.
func (r *unitRun) settleLoss() {
	if r.Unit.Want != nil && len(r.Written)+len(r.given) > 0 {
		r.Lost = min(r.outset.Lost, max(r.outset.Now+r.outset.Added()-r.Last.Target, 0))
	}
}

// lookBack reads the unit after a write that failed, and may have done part of its work.
func (r *unitRun) lookBack(ctx context.Context) {
	if r.tried != nil && r.refresh(ctx) == nil && r.Last != nil && r.Last.Rolling {
		r.Replaced = r.tried.replaced
	}
}

func (r *unitRun) confirm() {
	if i := slices.IndexFunc(r.Written, func(s plan.Step) bool { return s.Key() == r.tried.step.Key() }); i < 0 {
		r.Written = append(r.Written, r.tried.step)
	} else {
		r.Written[i].Changes = slices.Concat(r.Written[i].Changes, r.unsent(r.tried.step))
	}
	r.done[r.tried.step.Key()] = true
	if r.tried.step.AddsZones || r.tried.step.Action == cloud.Resize {
		r.grewFrom = &r.tried.now
	}
	r.Lost, r.Replaced = max(r.Lost, r.tried.lost), max(r.Replaced, r.tried.replaced)
	r.tried = nil
}
