// Package apply carries out plans: it orders the steps, checks each against a
// fresh read, retries, and waits for the machines.
package apply

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"sync"
	"sync/atomic"
	"time"

	"golang.org/x/sync/semaphore"

	"github.com/drover-project/drover/internal/cloud"
	"github.com/drover-project/drover/internal/fleet"
	"github.com/drover-project/drover/internal/plan"
)

// concurrency bounds the reads in flight, and the writes.
const concurrency = 20

// Executor applies one fleet's plan.
type Executor struct {
	Provider cloud.Provider
	Planner  *plan.Planner
	Pace     cloud.Pace
	// Slack is how many machines may be lost beyond what the plan says.
	Slack *Slack
	// Timeout, if not 0, replaces every group's rollout.timeout.
	Timeout time.Duration
	// Observe hears of progress, from many goroutines. It may be nil.
	Observe func(Event)

	reads, writes *semaphore.Weighted
	// moved is when any unit last got a step further. Units that queue behind
	// each other are not out of time while the queue moves.
	moved atomic.Pointer[time.Time]
}

// Run carries out the plan as far as it can. A group that fails does not stop
// the others. When ctx ends, no further write is started.
func (e *Executor) Run(ctx context.Context, p *plan.Plan) *Result {
	e.reads, e.writes = semaphore.NewWeighted(concurrency), semaphore.NewWeighted(concurrency)
	result := &Result{Plan: p}
	var early, late, leaving [][]*Outcome
	for _, g := range p.Groups {
		outcomes := make([]*Outcome, len(g.Units))
		for i, u := range g.Units {
			outcomes[i] = &Outcome{Unit: u, Pending: u.Steps, Last: u.Have, spec: g.Spec}
		}
		result.Outcomes = append(result.Outcomes, outcomes...)
		switch {
		case g.Spec == nil:
			leaving = append(leaving, outcomes)
		case slices.ContainsFunc(g.Units, func(u *plan.Unit) bool { return u.Late }):
			late = append(late, outcomes)
		default:
			early = append(early, outcomes)
		}
	}
	inParallel(early, func(g []*Outcome) { e.runGroup(ctx, g, nil) })
	inParallel(late, func(g []*Outcome) { e.runGroup(ctx, g, nil) })
	if len(leaving) > 0 {
		// A group that has left the file may have been renamed, so it goes only
		// while the others run.
		blocker := e.firstUnsound(ctx, result.Outcomes)
		inParallel(leaving, func(g []*Outcome) { e.runGroup(ctx, g, blocker) })
	}
	if ctx.Err() == nil {
		result.SweepErr = e.sweep(ctx, p)
	}
	if result.Interrupted = ctx.Err() != nil; result.Interrupted {
		result.SweepErr = nil
	}
	return result
}

// runGroup makes before it breaks: units that lose or replace machines wait until the
// group's other units run theirs.
func (e *Executor) runGroup(ctx context.Context, outcomes []*Outcome, blocker *Outcome) {
	var earlier, harmful []*Outcome
	for _, o := range outcomes {
		if o.Unit.Lost > 0 || o.Unit.Replaced > 0 {
			harmful = append(harmful, o)
		} else {
			earlier = append(earlier, o)
		}
	}
	inParallel(earlier, func(o *Outcome) { e.runUnit(ctx, o) })
	if len(harmful) == 0 {
		return
	}
	atOnce := len(harmful)
	if slices.ContainsFunc(harmful, func(o *Outcome) bool { return o.Unit.Replaced > 0 }) {
		atOnce = 1 // so that a bad template stops at one zone
	}
	if harmful[0].isControlPlane() {
		// One member at a time, and one that is down already before the healthy ones.
		atOnce = 1
		slices.SortStableFunc(harmful, func(a, b *Outcome) int { return a.Last.Running - b.Last.Running })
	}
	for batch := range slices.Chunk(harmful, atOnce) {
		if blocker == nil {
			blocker = e.firstUnsound(ctx, earlier)
		}
		inParallel(batch, func(o *Outcome) {
			if blocker != nil {
				e.finish(ctx, o, &heldError{blocker: blocker.Unit.Name()})
			} else {
				e.runUnit(ctx, o)
			}
		})
		if earlier = append(earlier, batch...); blocker == nil && batch[0].Err != nil {
			blocker = batch[0]
		}
	}
}

// firstUnsound returns a finished unit that does not run the machines that it
// should. It looks again: a unit may have been found sound long ago.
func (e *Executor) firstUnsound(ctx context.Context, finished []*Outcome) *Outcome {
	wanted := slices.DeleteFunc(slices.Clone(finished), func(o *Outcome) bool { return o.Unit.Want == nil })
	failed := func(o *Outcome) bool { return o.Err != nil }
	if !slices.ContainsFunc(wanted, failed) {
		inParallel(wanted, func(o *Outcome) {
			run := e.newRun(o)
			err := run.refresh(ctx)
			if err == nil {
				err = run.wait(ctx)
			}
			if err != nil {
				e.finish(ctx, o, err)
			}
		})
	}
	if i := slices.IndexFunc(wanted, failed); i >= 0 {
		return wanted[i]
	}
	return nil
}

func (e *Executor) newRun(o *Outcome) *unitRun {
	return &unitRun{Executor: e, Outcome: o, approvedLoss: o.Unit.Lost, target: o.Unit.Target}
}

func (e *Executor) runUnit(ctx context.Context, o *Outcome) {
	run := e.newRun(o)
	err := run.write(ctx)
	if err != nil {
		run.lookBack(ctx)
	} else if err = run.wait(ctx); err == nil {
		run.settleLoss()
		err = run.checkEnd()
	}
	e.finish(ctx, o, err)
}

func (e *Executor) finish(ctx context.Context, o *Outcome, err error) {
	_, held := errors.AsType[*heldError](err)
	_, refused := errors.AsType[*LossError](err)
	switch o.Err = err; {
	case err == nil:
		o.State = Done
	case refused:
		o.State = Refused
	case ctx.Err() != nil:
		o.State, o.Err = Interrupted, ctx.Err()
	case held:
		o.State = Held
	default:
		o.State = Failed
	}
	e.emit(Event{Kind: Finished, Unit: o.Unit, Outcome: o})
}

func (e *Executor) emit(event Event) {
	if e.Observe != nil {
		e.Observe(event)
	}
}

// timeout returns how long a unit may take, and whether the user spelt it out.
func (e *Executor) timeout(spec *fleet.Group) (limit time.Duration, explicit bool) {
	switch {
	case e.Timeout > 0:
		return e.Timeout, true
	case spec != nil && spec.Rollout.Timeout != nil:
		return spec.Rollout.Timeout.Duration, true
	}
	return fleet.DefaultTimeout, false
}

type heldError struct{ blocker string }

func (e *heldError) Error() string {
	return fmt.Sprintf("its machines stay, because %s is not running as planned", e.blocker)
}

func inParallel[T any](items []T, do func(T)) {
	var wg sync.WaitGroup
	for _, item := range items {
		wg.Go(func() { do(item) })
	}
	wg.Wait()
}
