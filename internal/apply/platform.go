package apply

import (
	"context"
	"errors"
	"fmt"
	"sync"
	"time"

	"github.com/drover-project/drover/internal/cloud"
	"github.com/drover-project/drover/internal/plan"
	"github.com/drover-project/drover/internal/ptr"
	"github.com/drover-project/drover/internal/slicesx"
)

var errStalled = errors.New("the platform has replaced no machine in that time, and is still at it")

// platformRolls reports whether the platform replaces the unit's machines within the step.
func (r *unitRun) platformRolls(step plan.Step) bool {
	return step.Effect == cloud.Rolls && step.Resource == r.Unit.Resource
}

// sendRoll sends such a step. limit bounds the wait for each machine, since a large unit takes many.
func (r *unitRun) sendRoll(ctx context.Context, fresh *plan.Unit, limit time.Duration) error {
	ctx, cancel := context.WithCancelCause(ctx)
	stall := time.AfterFunc(limit, func() { cancel(errStalled) })
	var wg sync.WaitGroup
	var problem *cloud.Problem
	wg.Go(func() { problem = r.watchPlatform(ctx, func() { stall.Reset(limit) }) })
	err := r.send(ctx, fresh)
	cancel(nil)
	wg.Wait()
	if stall.Stop(); err == nil || !errors.Is(context.Cause(ctx), errStalled) {
		return err
	}
	if problem != nil {
		return fmt.Errorf("%w: %s", errStalled, problem)
	}
	return errStalled
}

// watchPlatform reports on the platform's roll until ctx ends, and returns what was in its way at the last look.
func (r *unitRun) watchPlatform(ctx context.Context, onProgress func()) *cloud.Problem {
	// An outcome of its own, since the write goes on using the run's.
	watcher := r.newRun(&Outcome{Unit: r.Unit, spec: r.spec, capacity: r.capacity})
	for polls := r.Pace.Waiter(); polls.Pause(ctx) == nil; {
		if watcher.look(ctx) != nil || watcher.Last == nil {
			continue
		}
		if watcher.platformMoved() {
			onProgress()
		}
		if watcher.Last.Outdated == 0 {
			continue
		}
		current := slicesx.Filter(watcher.Last.Members, func(m cloud.Machine) bool { return isHealthy(m) && !m.Outdated })
		t := turn{awaited: "the platform is replacing them", problem: watcher.Last.Problem}
		r.emit(Event{Kind: Replacing, Unit: r.Unit, Old: watcher.Last.Outdated, New: len(current), Goal: r.Unit.Target, Awaited: t.describe()})
	}
	return ptr.Deref(watcher.Last).Problem
}

// platformMoved reports whether the unit has fewer outdated machines than at the last call.
func (r *unitRun) platformMoved() bool {
	before := r.outdated
	if r.outdated = ptr.Deref(r.Last).Outdated; r.outdated >= before {
		return false
	}
	r.moved.Store(new(time.Now()))
	return true
}
