package apply

import (
	"context"
	"slices"

	"github.com/drover-project/drover/internal/cloud"
)

// task is what runs as one: a unit, or all the units of a handover.
type task []*Outcome

func tasksOf(outcomes []*Outcome) []task {
	var tasks []task
	for _, o := range outcomes {
		if n := len(tasks); n > 0 && o.Unit.Handover != nil && o.Unit.Handover == tasks[n-1][0].Unit.Handover {
			tasks[n-1] = append(tasks[n-1], o)
		} else {
			tasks = append(tasks, task{o})
		}
	}
	return tasks
}

func (t task) replaces() bool {
	return slices.ContainsFunc(t, func(o *Outcome) bool { return o.Unit.Replaced > 0 })
}

func (t task) loses() bool {
	return slices.ContainsFunc(t, func(o *Outcome) bool { return o.Unit.Lost > 0 })
}

func (t task) dips() bool {
	return slices.ContainsFunc(t, func(o *Outcome) bool { return o.Unit.MayReduceCapacity })
}

// runGroup makes before it breaks: units that lose or replace machines wait until the
// group's other units run theirs.
func (e *Executor) runGroup(ctx context.Context, outcomes []*Outcome, blocker *Outcome) {
	var harmless, harmful []task
	for _, t := range twinsFirst(tasksOf(outcomes)) {
		if t.loses() || t.replaces() {
			harmful = append(harmful, t)
		} else {
			harmless = append(harmless, t)
		}
	}
	inParallel(harmless, func(t task) { e.runTask(ctx, t, nil) })
	if len(harmful) == 0 {
		return
	}
	atOnce := len(harmful)
	if slices.ContainsFunc(harmful, task.replaces) {
		atOnce = 1 // so that a bad template stops at one zone
	}
	var members []*Outcome
	switch spec := outcomes[0].spec; {
	case outcomes[0].isControlPlane():
		// One member at a time, and one that is down already before the healthy ones.
		atOnce, members = 1, outcomes
		e.sortByHealth(ctx, harmful, func(u *cloud.Unit) int { return u.Running })
	case atOnce < len(harmful) && spec != nil && (spec.MaxUnavailable() > 0 || slices.ContainsFunc(harmful, task.dips)):
		// A unit that an earlier run left short has spent the group's maxUnavailable.
		e.sortByHealth(ctx, harmful, func(u *cloud.Unit) int { return min(u.Running-u.Target, 0) })
		harmful = twinsFirst(harmful)
	}
	earlier := slices.Concat(harmless...)
	if blocker == nil && len(harmful) > atOnce {
		inParallel(slices.Concat(harmful[atOnce:]...), func(o *Outcome) { e.newRun(o).taintAhead(ctx) })
	}
	for batch := range slices.Chunk(harmful, atOnce) {
		if blocker == nil {
			blocker = e.firstUnsound(ctx, earlier)
		}
		inParallel(batch, func(t task) {
			if blocker == nil {
				e.runTask(ctx, t, members)
				return
			}
			for _, o := range t {
				e.finish(ctx, o, e.newRun(o).tidy(ctx, &heldError{blocker: blocker.Unit.Name()}))
			}
		})
		earlier = append(earlier, slices.Concat(batch...)...)
		if i := slices.IndexFunc(batch[0], failed); blocker == nil && i >= 0 {
			blocker = batch[0][i]
		}
	}
}

func failed(o *Outcome) bool { return o.Err != nil }

func (e *Executor) sortByHealth(ctx context.Context, members []task, health func(*cloud.Unit) int) {
	score := map[*Outcome]int{}
	for _, t := range members {
		for _, o := range t {
			if e.Cluster != nil {
				_ = e.newRun(o).look(ctx) // the order is a preference, and the member's own run meets the same error
			}
			if o.Last != nil {
				score[t[0]] += health(o.Last)
			}
		}
	}
	slices.SortStableFunc(members, func(a, b task) int { return score[a[0]] - score[b[0]] })
}

// runTask finishes every outcome of the task. members are a control plane's.
func (e *Executor) runTask(ctx context.Context, t task, members []*Outcome) {
	peers := slices.DeleteFunc(slices.Clone(members), func(o *Outcome) bool { return slices.Contains(t, o) })
	if t[0].Unit.Handover != nil {
		e.handOver(ctx, t, peers)
		return
	}
	run := e.newRun(t[0])
	run.peers = peers
	e.finish(ctx, t[0], run.tidy(ctx, run.complete(ctx)))
}

// checkPeers keeps a control-plane member while another is unhealthy.
func (r *unitRun) checkPeers(ctx context.Context) error {
	healthy := map[string]int{}
	for _, o := range r.peers {
		if err := r.newRun(o).look(ctx); err != nil {
			return err
		}
		if o.Last != nil {
			healthy[o.Unit.Slot] += o.Last.Running
		}
	}
	for _, o := range r.peers {
		if o.Unit.Want != nil && healthy[o.Unit.Slot] == 0 {
			return &heldError{blocker: o.Unit.Name()}
		}
	}
	return nil
}

// firstUnsound returns a finished unit that does not run the machines that it
// should. It looks again: a unit may have been found sound long ago.
func (e *Executor) firstUnsound(ctx context.Context, finished []*Outcome) *Outcome {
	wanted := slices.DeleteFunc(slices.Clone(finished), func(o *Outcome) bool { return o.Unit.Want == nil })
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
