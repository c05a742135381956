package rollout

import (
	"errors"
	"fmt"
	"slices"

	"github.com/drover-project/drover/internal/cloud"
	"github.com/drover-project/drover/internal/plan"
	"github.com/drover-project/drover/internal/ptr"
	"github.com/drover-project/drover/internal/slicesx"
)

// edit sends a unit's steps one at a time. It plans the unit again from every View and sends only what is left to do. That
// is how it recovers from a lost reply, a racing run or a killed run.
type edit struct {
	Unit
	takeover *plan.Takeover
	v        View
	m        *UnitMemory
}

func (e edit) next() Decision {
	have := e.v.Units[e.Resource]
	if e.v.Sending {
		return e.watchPlatform(have)
	}
	if ok, stop := e.checkUnit(have); !ok {
		return stop
	}
	fresh, err := e.Planner.Replan(e.Unit.Unit, have, e.takeover)
	if err != nil {
		return fail(err)
	}
	pending := e.pending(fresh)
	if !e.m.planned || len(e.m.Written) == 0 || len(pending) > 0 {
		e.m.Target, e.m.planned = fresh.Target, true
	}
	if e.m.Pending = pending; len(pending) == 0 {
		if quietAt := e.m.notedAt.Add(e.v.ReadLag); e.TakesOverMove() && e.v.Now.Before(quietAt) {
			return Decision{Wait: &Wait{For: "an earlier run may still have a request on its way", Until: quietAt}}
		}
		if fresh.JoinsBalancer() {
			return Decision{Wait: &Wait{For: "reads do not show it behind its load balancers yet"}, KeepDraining: true}
		}
		return done
	}
	if e.meetsRivalMove(have) {
		return fail(ErrRivalMove)
	}
	if have != nil && have.Busy {
		d := waitFor("an operation on it has not ended")
		d.Progress, d.Status = e.m.platformProgressed(have), &Status{Unit: e.Resource, Stage: Replacing, Old: have.Outdated, Goal: have.Target}
		return d
	}
	if pending[0].LeavesBalancer && e.JoinsBalancer() && (fresh.JoinsBalancer() || have.Running < min(e.Have.Running, have.Target)) {
		return waitFor("it stays behind its old load balancers until the new ones pass its machines" + whyNotReady(have))
	}
	if err := e.checkPlanHolds(fresh, have); err != nil {
		return fail(err)
	}
	if e.ZoneShares != nil {
		// Of the machines that this run has started, only the overshoot is removed again. The rest are the new zones' share.
		e.m.shrink.started = min(e.m.shrink.started, e.Overshoot)
	}
	loss := e.m.shrink.loss(fresh, e.m)
	d := e.step(fresh, pending[0], loss)
	d.Losses = []Loss{{Units: []cloud.Resource{e.Resource}, Machines: loss + e.unplannedStandIns(fresh)}}
	for _, step := range pending {
		d.Pending = append(d.Pending, PendingStep{Unit: e.Resource, Step: step})
	}
	return d
}

// mayLowerSpotTarget reports whether the steps can lower the target of a spot unit that has a twin. New bounds can, even if the
// plan showed no shrink, because an autoscaler may raise the target first.
func (u Unit) mayLowerSpotTarget() bool {
	setsSize := func(s plan.Step) bool { return s.SetsBounds || s.Action == cloud.Resize }
	return len(u.Twins) > 0 && u.Have != nil && slices.ContainsFunc(u.Steps, setsSize)
}

// unplannedStandIns counts the on-demand machines that have started since the plan, and that the lower target would cost.
func (e edit) unplannedStandIns(fresh *plan.Unit) int {
	if !e.mayLowerSpotTarget() {
		return 0
	}
	planned := plan.StandInsFreed(e.Have, e.Target, slicesx.Map(e.Twins, func(twin Unit) *cloud.Unit { return twin.Have }))
	now := plan.StandInsFreed(fresh.Have, fresh.Target, unitsIn(e.v, e.Twins))
	return max(now-planned, 0)
}

// checkUnit makes sure that the unit is there, or not there, as this run expects.
func (e edit) checkUnit(have *cloud.Unit) (ok bool, stop Decision) {
	switch {
	case e.Want == nil:
		if e.meetsRival(e.v, e.m) {
			return false, fail(ErrRivalHandover)
		}
	case e.isNew(e.m) && have != nil:
		return false, waitFor("the old one is still being deleted")
	case e.isNew(e.m):
		if err := e.checkNoStranger(e.v); err != nil {
			return false, fail(err)
		}
	case have == nil && e.m.mayTrail(e.v):
		return false, waitFor("reads do not show it yet")
	case have == nil || have.Deleting:
		return false, fail(errDeleted)
	case e.meetsRival(e.v, e.m):
		return false, fail(ErrRivalHandover)
	}
	return true, Decision{}
}

// pending returns the steps of a fresh plan that are to be sent now.
func (e edit) pending(fresh *plan.Unit) []plan.Step {
	// A confirmed step is normally not sent again. There are two exceptions:
	//   - The step has gained a change. For example, new bounds need no step of their own once the
	//     machines above them have been removed, so that change moves into another step.
	//   - The step joins a load balancer and someone has undone it, so the unit would get no traffic.
	due := slicesx.Filter(fresh.Writes(), func(s plan.Step) bool {
		return !e.m.confirmed[s.Key()] || len(e.m.unsent(s)) > 0 || s.JoinsBalancer && !e.m.mayTrail(e.v)
	})
	if tried := e.m.unconfirmed; tried != nil && !remains(tried.Step, due) {
		e.m.confirm(*tried) // its reply was lost, or a racing run did the same
	}
	var now []plan.Step
	e.m.Deferred = nil
	for _, s := range due {
		waitsForRoll := s.Shrinks && !s.DropsZones && e.shrinkMustWait(fresh)
		if waitsForRoll {
			e.m.shrink.deferred, e.m.shrink.keep = true, fresh.Target
		}
		// A successor neither shrinks nor starts its autoscaler until its predecessors have gone. The autoscaler would find
		// the new machines idle and remove them.
		if waitsForRoll || s.StartsScaler && !s.Shrinks && e.scalerMustWait(fresh) || (s.Shrinks || s.StartsScaler) && e.takeover != nil {
			e.m.Deferred = append(e.m.Deferred, s)
		} else {
			now = append(now, s)
		}
	}
	return now
}

// shrinkMustWait reports whether the unit must finish its roll before it shrinks. That includes an earlier run's unfinished
// roll, because the cloud might remove the wrong machine of a pair.
func (e edit) shrinkMustWait(fresh *plan.Unit) bool {
	rolls := e.Has(cloud.Roll) && !e.LeavesMachines() && !e.m.shrink.rolled
	return rolls && (e.ReplacesBeforeShrinking() || fresh.Have.Surplus > 0)
}

// scalerMustWait reports whether the autoscaler must stay restrained for now. It must during a move, and while an earlier
// run's roll is unfinished.
func (e edit) scalerMustWait(fresh *plan.Unit) bool {
	if e.receives() && restrained(fresh.Have) {
		return true
	}
	return e.Has(cloud.Roll) && !e.LeavesMachines() && !e.m.roll.ended && restrained(fresh.Have) && fresh.Have.Surplus > 0
}

// remains reports whether the tried step is still among the steps, wholly or in part.
func remains(tried plan.Step, steps []plan.Step) bool {
	same := slicesx.Filter(steps, func(s plan.Step) bool { return s.Key() == tried.Key() })
	if len(same) == 0 || len(tried.Changes) == 0 || len(same[0].Changes) == 0 {
		return len(same) > 0
	}
	return slices.ContainsFunc(tried.Changes, func(c cloud.Change) bool { return carries(same, tried.Resource, c) })
}

// checkPlanHolds fails if the approved steps would now have another effect than the plan showed. The approval cannot detect
// that, because the steps themselves are the same.
func (e edit) checkPlanHolds(fresh *plan.Unit, have *cloud.Unit) error {
	if e.m.shrink.noteGrowth(fresh) && fresh.Lost > 0 && fresh.After < e.After {
		return fmt.Errorf("its new zones have fewer machines than planned, so it would end with %d, not %d; plan again", fresh.After, e.After)
	}
	rollsNow := slices.ContainsFunc(e.m.Pending, plan.Step.IsPlatformRoll)
	if rollsNow && e.Replaced == 0 && fresh.Replaced > e.m.shrink.started {
		return errors.New("it has changed since the plan, and its machines would now be replaced; run the command again")
	}
	// Check whether someone else has changed the template. If a racing run applied the same file, no template step is
	// pending. If it applied another file, one is.
	if have == nil || !slices.ContainsFunc(e.m.Pending, plan.Step.ChangesTemplate) {
		return nil
	}
	ownChange := slices.ContainsFunc(e.m.Written, func(s plan.Step) bool {
		return s.Resource == e.Resource && s.Action != cloud.Resize && s.Part != plan.PartHandoverNote
	})
	// If the plan saw an operation under way, a new revision is expected: an earlier run's template shows
	// only when its operation ends.
	asPlanned := e.Have != nil && (have.Revision == e.Have.Revision || e.Have.Busy)
	if !ownChange && !asPlanned {
		return ErrTemplateChanged
	}
	return nil
}

// step sends the step, unless machines must be taken out by name first.
func (e edit) step(fresh *plan.Unit, step plan.Step, loss int) Decision {
	write := e.action(e.v, WriteStep)
	write.Step, write.Size, write.Predecessors = step, fresh.Target, ptr.Deref(e.takeover).From
	write.BesideOthers = slices.ContainsFunc(e.InGroup.Units, func(u *plan.Unit) bool { return u.Have != nil })
	if fresh.ByZone {
		write.ZoneSizes = fresh.ZoneTargets
	}
	if step.Action == cloud.Resize && !step.Shrinks && e.receives() && e.takeover == nil && ptr.Deref(write.Have).Scaler == cloud.Scaling {
		// The autoscaler would find the new machines idle, and remove them, before the old ones have gone.
		return do(e.action(e.v, BlockScaleIn))
	}
	if !step.Shrinks {
		return onceEmpty(write)
	}
	// The plan accepted the loss with this run's template in place, so stop if someone else has changed it.
	if e.Want != nil && !slices.ContainsFunc(e.m.Pending, plan.Step.ChangesTemplate) {
		if ok, stop := e.checkStillOurs(e.v, e.m, e.takeover); !ok {
			return stop
		}
	}
	// loss discounts the machines that this run has started. But the step may remove older machines
	// instead, so count up to the planned loss.
	write.Loss, write.Why = max(loss, min(fresh.Lost+e.m.removed(Lost), e.Lost)), Lost
	return shrink{e.Unit, fresh, e.v, e.m}.next(write)
}

// watchPlatform follows a roll that the platform does within a step. Each replaced machine counts as progress, so the
// timeout applies to one machine and not to the whole unit.
func (e edit) watchPlatform(have *cloud.Unit) Decision {
	d := Decision{Wait: &Wait{For: "the platform is replacing them"}}
	if have == nil {
		return d
	}
	d.Wait.Problem, d.Progress = have.Problem, e.m.platformProgressed(have)
	if have.Outdated > 0 {
		current := slicesx.Count(have.Members, func(m cloud.Machine) bool { return IsHealthy(m) && !m.Outdated })
		d.Status = &Status{Unit: e.Resource, Stage: Replacing, Old: have.Outdated, Healthy: current, Goal: e.Target}
	}
	return d
}
