package rollout

import (
	"maps"
	"slices"
	"time"

	"github.com/drover-project/drover/internal/cloud"
	"github.com/drover-project/drover/internal/plan"
	"github.com/drover-project/drover/internal/ptr"
	"github.com/drover-project/drover/internal/slicesx"
)

// Memory is what a run knows beyond its last read. It is plain data. A run that
// starts without it, as after a kill, takes longer but is no less safe.
type Memory struct {
	units    map[cloud.Resource]*UnitMemory
	unseen   []sent
	handover handoverMemory
}

// UnitMemory is what a run has done to one unit.
type UnitMemory struct {
	// Written are the steps that the cloud has confirmed, and Pending those that it has not.
	Written, Pending []plan.Step
	// Target is the size that the steps lead to.
	Target int
	// WroteAt is when the last action on the unit ended.
	WroteAt time.Time

	// existed means that a read has shown the unit, so that it is never made again.
	existed bool
	// confirmed holds the steps that are not sent again on the word of a read, which may trail them.
	confirmed map[plan.Key]bool
	// unconfirmed is a step whose reply never came.
	unconfirmed *Action
	// stepsEnded is when no step was left, and is zero until then.
	stepsEnded time.Time
	// revision is the template that the unit had then.
	revision string
	// outdated is how many machines the platform had yet to replace at the last read.
	outdated int
	// mostHealthy is the most that a wait has seen, and nil before its first read.
	mostHealthy *int
	// short means that the unit has lacked machines, so that its twins are read too.
	short bool
	// inEffect holds the kinds of action that have been sent and not undone.
	inEffect map[Verb]bool
	detach   detachState

	removals map[string]removal
	// lostBySteps is the loss of the steps at which the cloud picks the machines.
	lostBySteps int
	shrink      shrinkMemory
	roll        rollMemory
}

// detachState says whether this run has taken a unit out of its load balancers.
type detachState int

const (
	attached detachState = iota
	// detachTried may have worked in part, so it is both repeated and undone.
	detachTried
	detached
)

// removal is a machine that this run has asked the cloud to end.
type removal struct {
	state removalState
	why   RemovalReason
	at    time.Time
	// size is how much of its unit's target went with it.
	size int
	// places is its unit's Target and Surplus before the request.
	places int
}

type removalState int

const (
	// removalRefused may still have been done in part, which the next read shows.
	removalRefused removalState = iota
	// removalUnknown got no answer.
	removalUnknown
	removalConfirmed
)

// Unit returns the memory of one unit.
func (m *Memory) Unit(unit cloud.Resource) *UnitMemory {
	if m.units == nil {
		m.units = map[cloud.Resource]*UnitMemory{}
	}
	if m.units[unit] == nil {
		m.units[unit] = &UnitMemory{confirmed: map[plan.Key]bool{}, removals: map[string]removal{}, inEffect: map[Verb]bool{}}
	}
	return m.units[unit]
}

// Lost counts the machines that this run has taken from the unit with none in their place.
func (m *UnitMemory) Lost() int { return max(m.lostBySteps, m.removed(Lost)) }

// removed sums the confirmed removals of one kind.
func (m *UnitMemory) removed(why RemovalReason) (size int) {
	for _, r := range m.removals {
		if r.state == removalConfirmed && r.why == why {
			size += r.size
		}
	}
	return size
}

// RemovalRequested reports whether the machine may be on its way out at this run's request.
func (m *UnitMemory) RemovalRequested(machine cloud.Machine) bool {
	_, requested := m.removals[machine.Name]
	return requested
}

// observe settles, by what a read shows, the removals that the cloud did not confirm.
func (m *Memory) observe(v View) {
	for resource := range v.Units {
		um := m.Unit(resource)
		um.existed = um.existed || v.Staying(resource) != nil
		if len(um.removals) == 0 {
			continue
		}
		have := ptr.Deref(v.Staying(resource))
		staying := namesOf(slicesx.Filter(have.Members, isStaying))
		for name, r := range um.removals {
			// A machine that went by itself is made up for, so its unit has as many places as before.
			wentByRequest := !staying[name] && (r.state == removalConfirmed || have.Target+have.Surplus < r.places)
			switch {
			case wentByRequest:
				r.state = removalConfirmed
				um.removals[name] = r
			case r.state == removalRefused, v.Now.Sub(r.at) > v.ReadLag:
				delete(um.removals, name)
			}
		}
	}
}

func isStaying(m cloud.Machine) bool { return m.State != cloud.Leaving }

// Record takes in what came of an action, and reports whether it was progress. To
// repeat an action is none, or two runs could undo each other for ever.
func (m *Memory) Record(a Action, err error, now time.Time) (progress bool) {
	um := m.Unit(a.Unit)
	um.WroteAt = now
	if err == nil && a.Verb != DeleteUnused {
		m.unseen = append(m.unseen, sent{a, now})
	}
	if a.Why == Replaced {
		m.handover.lost = m.handover.sizes.Lost
	}
	switch a.Verb {
	case WriteStep:
		if a.Step.Action == cloud.Delete && a.Step.Resource == a.Unit {
			um.recordRemovals(a, err, now)
		}
		return um.recordStep(a, err)
	case Remove:
		return um.recordRemovals(a, err, now)
	case Surge, Recreate:
		um.roll.recordOrder(a, err, now)
		return err == nil
	case StartUpdater:
		if err == nil {
			um.roll.updater.limits, um.roll.updater.activeAt = a.Limits, now
		}
		return err == nil
	case Reattach:
		if err == nil {
			um.detach = attached
		}
		return err == nil
	case RestoreScaler:
		if err == nil {
			um.forgetDeletions()
		}
		return err == nil
	case Detach:
		um.detach = detachTried
		if err == nil {
			um.detach = detached
		}
		return err == nil
	}
	first := !um.inEffect[a.Verb]
	um.inEffect[a.Verb] = um.inEffect[a.Verb] || err == nil
	return first && err == nil
}

func (m *UnitMemory) recordRemovals(a Action, err error, now time.Time) (progress bool) {
	failed := removalUnknown
	if slices.Contains([]cloud.Kind{cloud.Busy, cloud.Throttled, cloud.Conflict, cloud.Stale}, cloud.KindOf(err)) {
		failed = removalRefused
	}
	removed, doubled := namesOf(cloud.Removed(a.Machines, err)), doubledIn(a.Have)
	for _, machine := range a.Machines {
		earlier, repeated := m.removals[machine.Name]
		r := removal{state: max(failed, earlier.state), why: a.Why, at: now, places: a.Have.Target + a.Have.Surplus}
		if removed.has(machine) {
			r.state, progress = removalConfirmed, progress || !repeated || earlier.state != removalConfirmed
		}
		if repeated {
			r.size = earlier.size
		} else if !doubled.has(machine) {
			r.size = machine.Size()
		}
		m.removals[machine.Name] = r
	}
	return progress
}

func (m *UnitMemory) recordStep(a Action, err error) (progress bool) {
	if err == nil {
		return m.confirm(a)
	}
	if cloud.KindOf(err) == cloud.Conflict {
		// A racing run may have deleted the template that an earlier step made.
		maps.DeleteFunc(m.confirmed, func(key plan.Key, _ bool) bool { return key.Resource != a.Unit })
	}
	m.unconfirmed = &a
	return false
}

// confirm notes a step as done, and reports whether it did anything that no earlier one had.
func (m *UnitMemory) confirm(a Action) (progress bool) {
	step := a.Step
	if i := slices.IndexFunc(m.Written, func(s plan.Step) bool { return s.Key() == step.Key() }); i < 0 {
		m.Written, progress = append(m.Written, step), true
	} else if unsent := m.unsent(step); len(unsent) > 0 {
		m.Written[i].Changes, progress = slices.Concat(m.Written[i].Changes, unsent), true
	}
	m.Pending = slicesx.Filter(m.Pending, func(s plan.Step) bool { return s.Key() != step.Key() })
	m.confirmed[step.Key()], m.unconfirmed, m.lostBySteps = true, nil, max(m.lostBySteps, a.Loss)
	if step.AddsZones || step.Action == cloud.Resize && !step.Shrinks {
		m.shrink.grewFrom = new(a.Have.Machines())
	}
	return progress
}

// forgetDeletions makes the steps that delete a unit due again.
func (m *UnitMemory) forgetDeletions() {
	m.Written, m.unconfirmed = slicesx.Filter(m.Written, func(s plan.Step) bool { return s.Action != cloud.Delete }), nil
	maps.DeleteFunc(m.confirmed, func(key plan.Key, _ bool) bool { return key.Action == cloud.Delete })
}

// unsent returns the step's changes that no write has carried.
func (m *UnitMemory) unsent(step plan.Step) []cloud.Change {
	return slicesx.Filter(step.Changes, func(c cloud.Change) bool { return !carries(m.Written, step.Resource, c) })
}

// carries reports whether one of the steps sets the change's field of the resource.
func carries(steps []plan.Step, resource cloud.Resource, change cloud.Change) bool {
	return slices.ContainsFunc(steps, func(s plan.Step) bool {
		return s.Resource == resource && slices.ContainsFunc(s.Changes, func(c cloud.Change) bool { return c.Field == change.Field })
	})
}

// platformProgressed reports whether the unit has fewer outdated machines than at the last call.
func (m *UnitMemory) platformProgressed(have *cloud.Unit) bool {
	before := m.outdated
	m.outdated = ptr.Deref(have).Outdated
	return m.outdated < before
}

// reopenSteps has the unit planned again from the next View.
func (m *UnitMemory) reopenSteps() { m.stepsEnded = time.Time{} }

// HasDeleted reports whether the cloud has confirmed the resource's deletion.
func (m *UnitMemory) HasDeleted(resource cloud.Resource) bool {
	return m.confirmed[plan.Key{Action: cloud.Delete, Resource: resource}]
}

// hasDeletedScaler reports whether a step has, or may have, deleted something to make way for the unit's deletion.
func (m *UnitMemory) hasDeletedScaler(unit cloud.Resource) bool {
	steps := m.Written
	if m.unconfirmed != nil {
		steps = append(slices.Clip(steps), m.unconfirmed.Step)
	}
	return slices.ContainsFunc(steps, func(s plan.Step) bool { return s.Action == cloud.Delete && s.Resource != unit })
}
