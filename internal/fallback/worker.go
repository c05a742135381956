package fallback

import (
	"context"
	"errors"
	"slices"
	"sync/atomic"
	"time"

	"github.com/drover-project/drover/internal/cloud"
	"github.com/drover-project/drover/internal/crash"
	"github.com/drover-project/drover/internal/drive"
	"github.com/drover-project/drover/internal/fleet"
	"github.com/drover-project/drover/internal/ptr"
	"github.com/drover-project/drover/internal/rollout"
	"github.com/drover-project/drover/internal/rollout/spot"
	"github.com/drover-project/drover/internal/slicesx"
)

// longestRest is the longest that returnToSpot goes without a fresh read, while a group is on fallback and its counts do not change.
const longestRest = time.Minute

// groupWorker works on one group. Covering and returning go on side by side, so
// that no slow drain or cluster holds up a machine that is needed.
type groupWorker struct {
	driver  *drive.Driver
	observe func(Event)
	noDrain bool
	name    string
	lock    *writeLock

	covering, returning job
	// tainted is as in spot.Group, and findingTaints is set while it is being read.
	tainted       atomic.Pointer[[]string]
	findingTaints atomic.Bool
	// uncoveredSince is when the current series of failed Covers began, or nil if Cover is not failing.
	uncoveredSince atomic.Pointer[time.Time]
	returnState    returnState
}

// job is a task that outlives a Step. Only the goroutine that has set busy may touch the other fields.
type job struct {
	busy atomic.Bool
	task *drive.Task
	// units are those that the task has an approval for.
	units []cloud.Resource
}

// returnState paces a group's way back to spot.
type returnState struct {
	spot.ReturnMemory
	// counts are the units' counts when returnToSpot last had nothing left to do. It rests until they change, or until restUntil.
	counts    []int
	restUntil time.Time
	// reported is the last Obstacle, so that the same one is not reported again and again.
	reported string
}

func (w *groupWorker) step(ctx context.Context, g spot.Group) {
	w.act(ctx, g)
	if w.driver.Cluster != nil && g.HasNodes() && w.findingTaints.CompareAndSwap(false, true) {
		crash.Go(func() {
			defer w.findingTaints.Store(false)
			w.findTaints(ctx, g)
		})
	}
}

// findTaints finds the Nodes whose taints signal an interruption notice, and acts at once if one is new. The cluster's
// client answers from a watch, so this makes no request.
func (w *groupWorker) findTaints(ctx context.Context, g spot.Group) {
	ids := cloud.ProviderIDs(g.Units)
	found, err := w.driver.Cluster.Nodes(ctx, ids)
	if err != nil {
		// The error can be ignored. The cloud's own notices still arrive, and a drain reports a cluster that it cannot reach.
		return
	}
	tainted := slicesx.Filter(ids, func(id string) bool { return found[id].Noticed })
	if earlier := ptr.Deref(w.tainted.Swap(&tainted)); len(slicesx.Without(tainted, earlier)) > 0 {
		w.act(ctx, g)
	}
}

func (w *groupWorker) act(ctx context.Context, g spot.Group) {
	if g = g.WithTaints(ptr.Deref(w.tainted.Load())); g.IsShort(time.Now()) {
		w.start(ctx, &w.covering, g, w.cover)
	} else {
		w.uncoveredSince.Store(nil)
	}
	w.start(ctx, &w.returning, g, w.returnToSpot)
}

// start runs a job unless its last run is still at work.
func (w *groupWorker) start(ctx context.Context, j *job, g spot.Group, work func(context.Context, *drive.Task, spot.Group) error) {
	if !j.busy.CompareAndSwap(false, true) {
		return
	}
	crash.Go(func() {
		defer j.busy.Store(false)
		if !slices.Equal(j.units, g.Resources()) {
			if j.task != nil {
				j.task.Stop()
			}
			timeout := drive.Timeout{Limit: g.Spec.Rollout.Timeout.Or(fleet.DefaultTimeout)}
			j.task, j.units = w.driver.NewTask(g.Approval(), timeout, w.hooks()), g.Resources()
		}
		if err := work(ctx, j.task, g); err != nil && ctx.Err() == nil {
			w.emit(Event{Action: Failed, Err: err})
		}
	})
}

func (w *groupWorker) cover(ctx context.Context, task *drive.Task, g spot.Group) error {
	g.CannotSurge = g.HasTwins() && w.uncoveredSince.Load() != nil
	_, err := task.Advance(ctx, spot.Cover{Group: g})
	if err == nil {
		w.uncoveredSince.Store(nil)
	} else {
		w.uncoveredSince.CompareAndSwap(nil, new(time.Now()))
	}
	return err
}

// returnToSpot goes as far as it can toward a group that is all spot.
func (w *groupWorker) returnToSpot(ctx context.Context, task *drive.Task, g spot.Group) error {
	state := &w.returnState
	var counts []int
	for _, u := range g.Units {
		counts = append(counts, u.Target, u.Running, u.Surplus, len(spot.Noticed(u)))
	}
	away := slices.ContainsFunc(g.Units, func(u *cloud.Unit) bool {
		onFallback := spot.IsTwin(u) && u.Target > 0 || u.Failed > 0 && g.HasTwins()
		return onFallback || u.Surplus+len(spot.Noticed(u)) > 0
	})
	if !away {
		state.ReturnMemory = spot.ReturnMemory{}
	}
	resting := slices.Equal(counts, state.counts) && time.Now().Before(state.restUntil)
	if !task.Draining() && (!away || resting) {
		return nil
	}
	state.counts = nil
	wait, err := task.Advance(ctx, spot.Return{Group: g, Memory: &state.ReturnMemory, NoDrain: w.noDrain})
	if state.Obstacle != state.reported && state.Obstacle != "" {
		w.emit(Event{Action: Held, Err: errors.New(state.Obstacle)})
	}
	state.reported = state.Obstacle
	if err == nil && !task.Draining() {
		state.counts, state.restUntil = counts, time.Now().Add(longestRest)
		if until := ptr.Deref(wait).Until; !until.IsZero() && until.Before(state.restUntil) {
			state.restUntil = until
		}
	}
	return err
}

func (w *groupWorker) hooks() drive.Hooks {
	return drive.Hooks{
		Lock: w.lock.forRead, Sent: func(a rollout.Action) { w.emit(eventOf(a)) },
		Drained: func(e rollout.Eviction) { w.emit(Event{Action: Drained, Unit: e.Unit, Machines: 1}) },
	}
}

func eventOf(a rollout.Action) Event {
	event := Event{Unit: a.Unit, Machines: len(a.Machines)}
	switch {
	case a.Verb == rollout.WriteStep && a.Size > a.Have.Target:
		event.Action, event.Machines, event.Why = Covered, a.Size-a.Have.Target, a.Problem
	case a.Verb == rollout.WriteStep:
		event.Action, event.Machines = Withdrawn, a.Have.Target-a.Size
	case a.Verb == rollout.Recreate, a.Verb == rollout.Surge && a.Machines[0].Noticed:
		event.Action = Replaced
	case a.Verb == rollout.Surge:
		event.Action = Unpinned
	case a.Why == rollout.Unstarted:
		event.Action = Withdrawn
	default:
		event.Action = Removed
	}
	return event
}

func (w *groupWorker) emit(event Event) {
	if event.Group = w.name; w.observe != nil {
		w.observe(event)
	}
}
