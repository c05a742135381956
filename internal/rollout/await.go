package rollout

import (
	"errors"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/drover-project/drover/internal/cloud"
	"github.com/drover-project/drover/internal/plan"
	"github.com/drover-project/drover/internal/plural"
	"github.com/drover-project/drover/internal/ptr"
)

// Await waits until a unit whose steps are done serves, or until a deleted unit has gone. A finished cloud operation means
// only that the cloud has accepted the request.
type Await struct {
	Unit
	// ClusterMayBeDown means that this run makes or replaces the cluster's own API servers.
	ClusterMayBeDown bool
	// AsPeer means that another group waits for this unit.
	AsPeer bool
}

// Reads implements Strategy.
func (a Await) Reads(m *Memory) Reads {
	r := ReadsOf(a.Unit)
	if m.Unit(a.Resource).short {
		r = ReadsOf(append([]Unit{a.Unit}, a.Twins...)...)
	}
	if r.Reusable = true; a.Want == nil {
		r.NodesOf = nil
	}
	return r
}

// Next implements Strategy.
func (a Await) Next(v View, memory *Memory) Decision {
	m := memory.Unit(a.Resource)
	if m.stepsEnded.IsZero() {
		m.stepsEnded, m.Target = v.Now, a.Target
	}
	if a.Want == nil {
		return a.awaitDeletion(v, m)
	}
	if have := v.Staying(a.Resource); have != nil && m.revision == "" {
		m.revision = have.Revision
	}
	if ok, stop := a.checkStillOurs(v, m, nil); !ok {
		return stop
	}
	if v.ClusterErr != nil && !a.ClusterMayBeDown {
		return fail(fmt.Errorf("cannot tell whether its nodes are Ready: %w; --no-drain goes on without a cluster that is out of reach", v.ClusterErr))
	}
	have := v.Units[a.Resource]
	if a.meetsRivalMove(have) {
		return fail(ErrRivalMove)
	}
	if a.hasLostShare(have, m.Target) && !m.mayTrail(v) {
		return fail(fmt.Errorf("its autoscaler has taken it back to %s before the move was done; apply again", plural.Machines(have.Target)))
	}
	goal := goalOf(a.Unit, m.Target, have, v.Now) - m.roll.picks.excused(have)
	if a.AsPeer {
		goal = max(goal, leastAsPeer(have))
	}
	if have.Running < goal && len(a.Twins) > 0 && !m.short {
		m.short = true
		return Decision{} // the next View has the twins
	}
	healthy := serving(v, a.Unit, goal)
	d := a.wait(v, m, healthy, goal)
	if d.Wait == nil {
		return Decision{Done: true, Err: a.checkEnd(have, m)}
	}
	// Only a new best score counts as progress, so that a machine that flaps does not restart the timeout.
	score := healthy - have.Outdated
	if d.Progress = m.mostHealthy != nil && score > *m.mostHealthy; d.Progress || m.mostHealthy == nil {
		m.mostHealthy = &score
	}
	d.Wait.NewMachines = healthy < goal && v.ClusterErr == nil
	d.Status = &Status{Unit: a.Resource, Stage: Awaiting, Healthy: healthy, Goal: goal}
	if have.Rolling {
		d.Status.Old = have.Outdated
	}
	return d
}

// wait returns the zero Decision if there is nothing to wait for.
func (a Await) wait(v View, m *UnitMemory, healthy, goal int) Decision {
	have := v.Units[a.Resource]
	problem := have.Problem
	if problem == nil && v.ClusterErr != nil {
		problem = &cloud.Problem{Message: v.ClusterErr.Error()}
	}
	switch {
	case healthy < goal && problem != nil:
		d := waitForLaunches(fmt.Sprintf("it runs %d of %s", have.Running, plural.Machines(goal)), problem)
		d.Wait.LaunchesFail = have.Machines() < goal || have.Rolling
		return d
	case healthy < goal && whyNotReady(have) != "":
		return waitFor(fmt.Sprintf("it has %d of %s in %s%s", have.Running, plural.Of(goal, "healthy machine"), strings.Join(have.Zones, ", "), whyNotReady(have)))
	case healthy < goal:
		return waitFor(fmt.Sprintf("it has %d of %s in %s, and the cloud gives no reason", have.Running, plural.Of(goal, "healthy machine"), strings.Join(have.Zones, ", ")))
	case have.Rolling:
		return waitForLaunches("the platform has yet to replace "+plural.Machines(have.Outdated), problem)
	case have.Busy:
		return waitFor("the platform's operation on it has not ended")
	case !a.hasShrunk(have, m) || Lingers(have):
		return waitFor("it has not finished shrinking, and runs " + plural.Machines(have.Running))
	}
	return Decision{}
}

func (a Await) awaitDeletion(v View, m *UnitMemory) Decision {
	have := v.Units[a.Resource]
	switch {
	case have == nil:
		return done
	case have.Deleting:
		return Decision{Wait: &Wait{For: "it still exists", Problem: have.Problem}}
	case v.Now.Sub(m.stepsEnded) < v.ReadLag || have.Problem != nil:
		return waitForLaunches("it still exists", have.Problem)
	}
	return fail(errors.New("it was deleted, and someone else has made it again; plan again"))
}

// goalOf returns how many healthy machines the unit must have. That is its minimum plus whatever this run started. If an
// autoscaler has since lowered the target and no launch is failing, the goal falls with the target.
func goalOf(u Unit, target int, have *cloud.Unit, now time.Time) int {
	floor := min(u.Want.BoundsAt(now).Min, target)
	if u.receives() {
		floor = max(floor, min(u.Share.Min, target))
	}
	// A zone that gives machines up keeps the rest. After an unfinished move, some of those may never have started.
	if u.Share != nil && !u.receives() && u.TakesOverMove() {
		floor = max(floor, min(u.Share.Max, target, have.Target))
	}
	// The on-demand machines of a twin that is deleted go only once the unit fills their places itself.
	if standIns := u.InGroup.StandInsDeleted(u.Unit); standIns > 0 {
		floor = max(floor, min(u.Now+standIns, target, have.Target))
	}
	startedNone := u.Replaced == 0 && !u.RestartsFailed && u.ZoneShares == nil && u.Handover == nil && (len(u.Steps) == 0 || u.Have != nil && target <= u.Have.Target)
	switch {
	case startedNone:
		return floor
	case have.Problem == nil:
		return max(floor, min(target, have.Target))
	}
	return target
}

// serving counts a unit's healthy machines, and adds its twin's on-demand machines up to the goal. Rolls and handovers do
// not use this count, because an on-demand machine proves nothing about the new spot machines.
func serving(v View, u Unit, goal int) int {
	running := v.Units[u.Resource].Running
	if running >= goal || len(u.Twins) == 0 {
		return running
	}
	// During a handover a twin duplicates its predecessors' machines, so only the larger count is used.
	twin, predecessors := ptr.Deref(v.Units[u.Twins[0].Resource]).Running, 0
	for _, old := range u.Twins[1:] {
		predecessors += ptr.Deref(v.Units[old.Resource]).Running
	}
	return min(running+max(twin, predecessors), goal)
}

// hasShrunk reports whether the machines that this run gave up have gone. Only then can the sweep delete
// the dependencies that they used.
func (a Await) hasShrunk(have *cloud.Unit, m *UnitMemory) bool {
	dragged := slices.ContainsFunc(m.Written, func(s plan.Step) bool { return s.SetsBounds })
	settled := have.Running < max(have.Target, have.Protected)+heaviest(have) && have.Leaving == 0
	return m.Lost() == 0 || settled && (!dragged || have.Target <= a.Want.Size.Max)
}

// Lingers reports whether only machines that are being deleted keep an old
// template in use. The sweep can take it once they have gone.
func Lingers(u *cloud.Unit) bool {
	return u.Leaving > 0 && u.Outdated == 0 && slices.ContainsFunc(u.MachinesUse, func(r cloud.Resource) bool { return !slices.Contains(u.Uses, r) })
}

// checkEnd reports the faults that show only once a unit's machines run:
//   - The unit is new, and its load balancers cannot be asked whether its machines serve.
//   - The size is out of bounds, which the surge of the platform's own operation had hidden.
//   - The cloud did not keep a setting that caused a roll.
func (a Await) checkEnd(have *cloud.Unit, m *UnitMemory) error {
	mustAskBalancers := a.Have == nil && have.Balanced && have.Running > 0 && !a.Planner.IgnoreBalancers
	if !a.Unsettled && a.Replaced == 0 && !mustAskBalancers {
		return nil
	}
	fresh, err := a.Planner.Replan(a.Unit.Unit, have, nil)
	if err != nil {
		return err
	}
	if mustAskBalancers && fresh.Unchecked != "" {
		return fmt.Errorf("its machines run, and may not serve: %s; mend that, or pass --ignore-balancers", fresh.Unchecked)
	}
	for _, step := range fresh.Steps {
		if step.Action == cloud.Resize && a.Unsettled {
			return fmt.Errorf("now that the platform's operation has ended, %s; apply again", step.Why)
		}
		if step.IsPlatformRoll() && m.confirmed[step.Key()] && len(step.Changes) > 0 {
			return fmt.Errorf("the cloud did not keep the change to %s, so every apply would replace the machines again; take it out of the file", step.Changes[0].Field)
		}
	}
	return nil
}
