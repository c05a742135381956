package apply

import (
	"cmp"
	"context"
	"errors"
	"slices"
	"time"

	"github.com/drover-project/drover/internal/cloud"
	"github.com/drover-project/drover/internal/drive"
	"github.com/drover-project/drover/internal/fleet"
	"github.com/drover-project/drover/internal/plan"
	"github.com/drover-project/drover/internal/rollout"
	"github.com/drover-project/drover/internal/slicesx"
)

// group puts the work on one group in order.
type group struct {
	*plan.Group
	parent *run
	// tasks are in the plan's order.
	tasks  []*task
	census *census
	// warmup is how old its machines must be to count as serving.
	warmup time.Duration
	// heirs are set for a group that is pruned. They are the groups of other fleets that its work may move to.
	heirs []*fleet.Group
}

func (r *run) newGroup(planned *plan.Group) *group {
	g := &group{Group: planned, parent: r, warmup: r.warmup(planned)}
	g.census = newCensus(planned, func(u *plan.Unit) bool { return r.seesNodes(planned, u) })
	var units []rollout.Unit
	for i, u := range planned.Units {
		units = append(units, g.unit(u))
		// The units of a handover are adjacent in a plan, and share one task.
		if last := i == len(planned.Units)-1; last || u.Handover == nil || u.Handover != planned.Units[i+1].Handover {
			g.tasks, units = append(g.tasks, newTask(g, units)), nil
		}
	}
	return g
}

func (g *group) unit(u *plan.Unit) rollout.Unit {
	unit := rollout.Unit{Unit: u, InGroup: g.Group, Planner: g.parent.Planner, SeesNodes: g.parent.seesNodes(g.Group, u)}
	unit.Warmup = g.warmup
	if !u.IsTwin() {
		unit.Twins = slicesx.Map(g.OnDemandUnits(u), g.unit)
	}
	return unit
}

func (g *group) isControlPlane() bool { return g.Spec != nil && g.Spec.Role == fleet.ControlPlane }

// run runs the group's tasks. Those that neither lose nor replace machines run first, concurrently. The others wait until
// the group's earlier tasks serve, and a loss also waits for the tasks in before.
//
// A non-nil blocker holds back the tasks that lose or replace machines. If it is a NotStartedError, it holds back all tasks.
func (g *group) run(ctx context.Context, before []*task, blocker error) {
	takeOpeningCensus(ctx, g)
	defer g.failDeleted(ctx)
	defer takeClosingCensus(ctx, g)
	harmless := slicesx.Filter(g.tasks, func(t *task) bool { return !t.loses() && !t.replaces() })
	var last []*task
	if slices.ContainsFunc(g.tasks, (*task).replaces) {
		last, harmless = slicesx.Filter(harmless, (*task).awaitsProof), slices.DeleteFunc(harmless, (*task).awaitsProof)
	}
	afterTwins, harmless := slicesx.Filter(harmless, (*task).awaitsTwin), slices.DeleteFunc(harmless, (*task).awaitsTwin)
	_, outOfTurn := errors.AsType[*NotStartedError](blocker)
	if len(g.Steps()) > 0 && !outOfTurn && g.parent.whyNotToStart() == nil {
		if err := g.open(ctx); err != nil {
			blocker, outOfTurn = err, true
		} else {
			defer g.close(ctx)
		}
	}
	inParallel(harmless, func(t *task) {
		if outOfTurn {
			t.hold(ctx, blocker)
		} else {
			t.run(ctx, rollout.Peers{})
		}
	})

	batches := g.harmfulInOrder(ctx)
	harmful := slices.Concat(batches...)
	if blocker == nil && len(batches) > 1 {
		inParallel(slices.Concat(batches[1:]...), func(t *task) { t.markAhead(ctx) })
	}
	twins := 0
	for twins < len(batches) && batches[twins][0].rollsTwin() {
		twins++
	}
	batches = slices.Concat(batches[:twins], nonEmpty(afterTwins), batches[twins:], nonEmpty(last))
	// The group soaks only once, in the first task that replaces machines.
	if first := slices.IndexFunc(harmful, (*task).replaces); first >= 0 && g.Spec != nil && !harmful[first].units[0].Picks.Only {
		for i := range harmful[first].units {
			harmful[first].units[i].Soak = g.Spec.Rollout.Soak.Or(0)
		}
	}
	earlier := harmless
	for _, batch := range batches {
		if blocker == nil {
			blocker = firstNotServing(ctx, earlier)
		}
		takingOver := peersIn(slices.Concat(before, earlier))
		inParallel(batch, func(t *task) {
			if blocker != nil {
				t.hold(ctx, blocker)
			} else {
				t.run(ctx, rollout.Peers{TakingOver: takingOver, Members: g.otherMembers(t)})
			}
		})
		earlier = slices.Concat(earlier, batch)
		blocker = cmp.Or(blocker, heldBy(batch[0].firstFailed()))
	}
	if slices.ContainsFunc(g.tasks, func(t *task) bool { return t.wentBack() || t.successorsFailed() || t.startedBadMachines() }) {
		inParallel(slicesx.Filter(g.tasks, func(t *task) bool { return !t.wentBack() }), func(t *task) { t.revertUnproven(ctx) })
	}
}

// failDeleted fails each unit that counts as done, but that the closing census no longer finds.
func (g *group) failDeleted(ctx context.Context) {
	for _, t := range g.tasks {
		for _, u := range t.wanted() {
			isNeeded := u.Have != nil && !u.Bystander && !u.IsTwin() && !u.IsWaivedByEvacuation()
			if isNeeded && t.outcomes[t.indexOf(u.Resource)].State == Done && g.census.last(u.Resource) == nil {
				t.finish(ctx, u, errors.New("someone else has deleted it; plan again"))
			}
		}
	}
}

// harmfulInOrder returns the tasks that lose or replace machines, in batches whose tasks may run at once.
func (g *group) harmfulInOrder(ctx context.Context) [][]*task {
	harmful := slicesx.Filter(g.tasks, func(t *task) bool { return t.loses() || t.replaces() })
	if g.isControlPlane() {
		// Change one member at a time, and start with any that is already down.
		g.sortByHealth(ctx, harmful, func(u *cloud.Unit) int { return u.Running })
		return slices.Collect(slices.Chunk(harmful, 1))
	}
	if !slices.ContainsFunc(harmful, (*task).replaces) {
		return lossesInOrder(harmful)
	}
	if len(harmful) > 1 && g.Spec != nil && (g.Spec.MayLackMachines() || g.parent.Provider.Capabilities().RollMayReduceCapacity) {
		// Start with a unit that an earlier run left short of machines, because it has already used up the group's maxUnavailable.
		g.sortByHealth(ctx, harmful, func(u *cloud.Unit) int { return min(u.Running-u.Target, 0) })
	}
	// Replacements come before losses, because the new machines may be bigger.
	loses := slices.ContainsFunc(harmful, (*task).loses)
	replacing, losing := slicesx.Filter(harmful, (*task).replaces), slices.DeleteFunc(harmful, (*task).replaces)
	rank := func(t *task) int {
		// A unit that rolls may also shrink. The units that it counts on must have their machines by then.
		isAwaited := loses && t.lacksMachines()
		// Twins come before spot units, because a stockout may stop a spot roll just when the twins matter most.
		return slices.Index([]bool{t.rollsTwin(), isAwaited && !t.loses(), isAwaited, true}, true)
	}
	slices.SortStableFunc(replacing, func(a, b *task) int { return rank(a) - rank(b) })
	// Units roll one at a time, so that a bad template stops at one zone.
	return slices.Concat(slices.Collect(slices.Chunk(replacing, 1)), lossesInOrder(losing))
}

// lossesInOrder puts tasks that only lose machines in batches. Each batch waits until the earlier ones serve. So the units that
// keep machines which do not serve come first, and the units that keep none come later. A spot unit is deleted only after a twin
// that stands in for it, because its target is the only record of how many machines the two must have.
func lossesInOrder(losing []*task) [][]*task {
	var short, serving, emptied, afterTwins []*task
	for _, t := range losing {
		switch {
		case t.units[0].Want == nil && t.group.FreesStandIns(t.units[0].Unit):
			afterTwins = append(afterTwins, t)
		case t.lacksMachines():
			short = append(short, t)
		case slices.ContainsFunc(t.units, func(u rollout.Unit) bool { return u.After > 0 }):
			serving = append(serving, t)
		default:
			emptied = append(emptied, t)
		}
	}
	return nonEmpty(short, serving, emptied, afterTwins)
}

func nonEmpty(batches ...[]*task) [][]*task {
	return slicesx.Filter(batches, func(batch []*task) bool { return len(batch) > 0 })
}

func (g *group) sortByHealth(ctx context.Context, tasks []*task, health func(*cloud.Unit) int) {
	score := map[*task]int{}
	for _, t := range tasks {
		if g.parent.Cluster != nil {
			_, _ = g.look(ctx, rollout.ReadsOf(t.units...)) // the order is a preference, and the task itself meets the same error
		}
		for _, u := range t.units {
			if last := g.census.last(u.Resource); last != nil {
				score[t] += health(last)
			}
		}
	}
	slices.SortStableFunc(tasks, func(a, b *task) int { return score[a] - score[b] })
}

// otherMembers returns the rest of a control plane.
func (g *group) otherMembers(t *task) (members []rollout.Unit) {
	for _, other := range g.tasks {
		if other != t && g.isControlPlane() {
			members = append(members, other.units...)
		}
	}
	return members
}

func (g *group) look(ctx context.Context, reads rollout.Reads) (v rollout.View, err error) {
	note := func(reads rollout.Reads, read rollout.View) {
		v = read
		g.census.note(reads, read)
	}
	err = g.parent.driver.NewTask(plan.Approval{}, g.parent.timeout(g.Spec), drive.Hooks{Read: note}).Run(ctx, rollout.Look{At: reads})
	return v, err
}

// heldBy returns a HeldError that names the failed unit, or nil if failed is nil.
func heldBy(failed *Outcome) error {
	if failed == nil {
		return nil
	}
	return &rollout.HeldError{Peer: failed.Unit.Name()}
}

// firstNotServing returns a HeldError for the first finished unit that has failed or does not serve, or else nil. It reads
// the units again, because they may have been checked long ago.
func firstNotServing(ctx context.Context, finished []*task) error {
	firstFailed := func() *Outcome {
		for _, t := range finished {
			if i := slices.IndexFunc(t.outcomes, func(o *Outcome) bool { return o.Unit.Want != nil && o.Err != nil }); i >= 0 {
				return t.outcomes[i]
			}
		}
		return nil
	}
	if firstFailed() == nil {
		inParallel(finished, func(t *task) { t.awaitAgain(ctx) })
	}
	return heldBy(firstFailed())
}

func peersIn(finished []*task) (peers []rollout.Peer) {
	for _, t := range finished {
		for _, u := range t.wanted() {
			peers = append(peers, rollout.Peer{Unit: u, Target: t.work.Memory.Unit(u.Resource).Target})
		}
	}
	return peers
}
