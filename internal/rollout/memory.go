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
	// Deferred are the steps that wait for a roll or a handover to end.
	Deferred []plan.Step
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
	// planned means that Target comes from a read since the steps were opened.
	planned bool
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

	// noted holds the last note of each kind that this run has written, and notedAt when it wrote any.
	noted   map[cloud.NoteKind]string
	notedAt time.Time
	// emptied means that all its machines have been ended, so that there is nothing to put back.
	emptied bool

	removals map[string]removal
	// lostBySteps is the loss of the steps at which the cloud picks the machines.
	lostBySteps int
	// mostLost bounds the loss by name, which may also take machines that this run has started.
	mostLost int
	shrink   shrinkMemory
	roll     rollMemory
}

// Unit returns the memory of one unit.
func (m *Memory) Unit(unit cloud.Resource) *UnitMemory {
	if m.units == nil {
		m.units = map[cloud.Resource]*UnitMemory{}
	}
	if m.units[unit] == nil {
		m.units[unit] = &UnitMemory{confirmed: map[plan.Key]bool{}, removals: map[string]removal{}, inEffect: map[Verb]bool{}, noted: map[cloud.NoteKind]string{}}
	}
	return m.units[unit]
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
		m.handover.lost = max(m.handover.lost, m.handover.sizes.Lost)
	}
	switch a.Verb {
	case WriteStep:
		if a.Step.Action == cloud.Delete && a.Step.Resource == a.Unit {
			um.recordRemovals(a, err, now)
		}
		return um.recordStep(a, err)
	case Remove, Empty:
		um.emptied = um.emptied || a.Verb == Empty && err == nil
		if err == nil && slices.ContainsFunc(a.Machines, isOutdated) {
			um.roll.forgetOrders()
		}
		return um.recordRemovals(a, err, now)
	case Revert:
		um.roll.failed, um.inEffect[Revert] = namesOf(a.Machines), err == nil
		return err == nil
	case Surge, Recreate:
		um.roll.recordOrder(a, err, now)
		if err == nil {
			maps.DeleteFunc(um.roll.failed, func(name string, _ bool) bool { return namesOf(a.Machines)[name] })
		}
		return err == nil
	case StartUpdater:
		if err == nil {
			um.roll.updater.limits, um.roll.updater.idleSince = a.Limits, time.Time{}
		}
		return err == nil
	case StopUpdater:
		if err == nil {
			um.roll.updater.limits = cloud.UpdaterLimits{}
		}
	case NoteHandover:
		// It is never repeated: a note that has gone again ends the run.
		um.inEffect[NoteHandover] = um.inEffect[NoteHandover] || err == nil
		return err == nil
	case WriteNote:
		earlier, written := um.noted[a.NoteKind]
		if um.notedAt = now; err == nil {
			um.noted[a.NoteKind] = a.Note
		}
		return err == nil && (!written || earlier != a.Note)
	case RestoreScaler:
		if err == nil {
			um.forgetDeletions()
		}
		return err == nil
	case PauseScaler, BlockScaleIn:
		// Between two surges each undoes the other, and the next step must not wait.
		if err == nil && (a.Verb == PauseScaler || a.Have.Scaler == cloud.Paused) && um.roll.pauses < um.roll.mostPauses() {
			um.roll.pauses++
			return true
		}
	}
	first := !um.inEffect[a.Verb]
	um.inEffect[a.Verb] = um.inEffect[a.Verb] || err == nil
	return first && err == nil
}

// platformProgressed reports whether the unit has fewer outdated machines than at the last call.
func (m *UnitMemory) platformProgressed(have *cloud.Unit) bool {
	before := m.outdated
	m.outdated = ptr.Deref(have).Outdated
	return m.outdated < before
}
