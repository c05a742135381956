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
	recent   []sent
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
	// Emptied means that an Empty has ended all the unit's machines, so its deletion is no longer undone.
	Emptied bool

	// existed means that a read has shown the unit. If the unit then disappears, this run does not create it again.
	existed bool
	// confirmed holds the steps that are done. They are not sent again merely because a read lags behind them.
	confirmed map[plan.Key]bool
	// unconfirmed is the last step that returned an error. It may have taken effect all the same.
	unconfirmed *Action
	// planned means that Target has been set from a fresh plan since the steps began, or since reopenSteps.
	planned bool
	// stepsEnded is when a View first showed that no step was left. It is zero until then.
	stepsEnded time.Time
	// revision identifies the template that the unit was last seen to have with its steps done.
	revision string
	// outdated is how many machines the platform had yet to replace at the last read.
	outdated int
	// mostHealthy is the best score that Await has seen: healthy machines less outdated ones. It is nil until Await first waits.
	mostHealthy *int
	// closing means that Close is sending the steps that waited for a move.
	closing bool
	// short means that Await has found the unit short of machines, and so reads its twins too.
	short bool
	// inEffect holds the verbs that this run has sent with success. Record does not track every verb here.
	inEffect map[Verb]bool

	// noted holds the last note of each kind that this run has written. notedAt is when it last tried to write one.
	noted   map[cloud.NoteKind]string
	notedAt time.Time
	// removedAtNote is how many replaced machines this run had removed when it last wrote the handover note.
	removedAtNote int

	removals map[string]removal
	// lostBySteps counts the machines lost in steps that lower the size and let the cloud pick which ones go.
	lostBySteps int
	// mostLost caps how many removals by name count as lost. Such removals may include machines that this
	// run started, which are no loss.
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

// observe updates the requested removals from a read. It confirms those that the read shows as done, and forgets the others
// if the cloud refused them or ReadLag has passed.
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
			// If a machine goes by itself, the cloud replaces it and the unit keeps its number of places. So a lower number
			// shows that the request took effect. A higher one shows nothing, and a request that was not refused most likely did.
			places := have.Target + have.Surplus
			mayHaveWorked := places < r.places || places > r.places && r.state == removalUnknown
			wentByRequest := !staying[name] && (r.state == removalConfirmed || mayHaveWorked)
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

// Record stores the result of an action, and reports whether the action made progress. Repeating an action is not progress.
// Otherwise two runs could undo each other's work for ever without timing out.
func (m *Memory) Record(a Action, err error, now time.Time) (progress bool) {
	um := m.Unit(a.Unit)
	um.WroteAt = now
	m.recordSent(a, err, now)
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
		um.Emptied = um.Emptied || a.Verb == Empty && err == nil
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
		if !isRefusal(err) {
			m.handover.added = m.handover.sizes.Added
		}
		if err == nil {
			um.inEffect[NoteHandover], um.removedAtNote = true, um.removed(Replaced)
		}
		// Success always counts as progress. It cannot repeat for ever, because the run stops if its note is removed.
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
		// A roll pauses the autoscaler before each surge and resumes it afterwards. These repeats count as progress, up to a
		// limit, so that the next action follows without a pause.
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
