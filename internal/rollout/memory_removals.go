package rollout

import (
	"slices"
	"time"

	"github.com/drover-project/drover/internal/cloud"
)

// removal is a machine that this run has asked the cloud to end.
type removal struct {
	state removalState
	why   RemovalReason
	at    time.Time
	// size is by how much the removal lowers the unit's target. It is 0 for a machine that shared its place with another.
	size int
	// capacity is how much it counts for as a loss. That is its size, also in a pair whose other half has not started.
	capacity int
	// places is the sum of the unit's Target and Surplus before the request.
	places int
}

type removalState int

const (
	// removalRefused means that the cloud refused the request. It may still have removed some of the
	// machines, which the next read shows.
	removalRefused removalState = iota
	// removalUnknown means that the request failed without a clear refusal, so it may have taken effect.
	removalUnknown
	removalConfirmed
)

// Lost counts the machines that this run has removed from the unit without a replacement. It includes
// removals whose outcome is unknown.
func (m *UnitMemory) Lost() int {
	return max(m.lostBySteps, min(m.LostBeyond(nil), m.mostLost))
}

// LostBeyond counts the machines, other than those given, that this run has removed by name as a loss.
func (m *UnitMemory) LostBeyond(machines []cloud.Machine) (lost int) {
	known := namesOf(machines)
	for name, r := range m.removals {
		if r.state >= removalUnknown && r.why == Lost && !known[name] {
			lost += r.capacity
		}
	}
	return lost
}

// removed sums the confirmed removals of one kind.
func (m *UnitMemory) removed(why RemovalReason) int { return m.requested(why, removalConfirmed) }

func (m *UnitMemory) requested(why RemovalReason, atLeast removalState) (size int) {
	for _, r := range m.removals {
		if r.state >= atLeast && r.why == why {
			size += r.size
		}
	}
	return size
}

// isRefusal reports whether the cloud has said that it did nothing.
func isRefusal(err error) bool {
	return slices.Contains([]cloud.Kind{cloud.Busy, cloud.Throttled, cloud.Conflict, cloud.Stale, cloud.Denied, cloud.Invalid, cloud.InUse}, cloud.KindOf(err))
}

// RemovalRequested reports whether the machine may be on its way out at this run's request.
func (m *UnitMemory) RemovalRequested(machine cloud.Machine) bool {
	_, requested := m.removals[machine.Name]
	return requested
}

// RemovedWithoutLoss reports whether this run has requested the machine's removal for a reason other than Lost.
func (m *UnitMemory) RemovedWithoutLoss(machine cloud.Machine) bool {
	return m.RemovalRequested(machine) && m.removals[machine.Name].why != Lost
}

func (m *UnitMemory) recordRemovals(a Action, err error, now time.Time) (progress bool) {
	m.mostLost = max(m.mostLost, a.Loss)
	failed := removalUnknown
	if isRefusal(err) {
		failed = removalRefused
	}
	removed, doubled := namesOf(cloud.Removed(a.Machines, err)), doubledIn(a.Have)
	// A unit may have more machines than its target, such as the extra ones of the cloud's updater.
	targetLeft := a.Have.Target
	for _, machine := range a.Machines {
		earlier, repeated := m.removals[machine.Name]
		r := removal{state: max(failed, earlier.state), why: a.Why, at: now, places: a.Have.Target + a.Have.Surplus}
		if removed.has(machine) {
			r.state, progress = removalConfirmed, progress || !repeated || earlier.state != removalConfirmed
		}
		if repeated {
			r.size, r.capacity = earlier.size, earlier.capacity
		} else if !doubled.has(machine) {
			r.size, r.capacity = min(machine.Size(), targetLeft), machine.Size()
			targetLeft -= r.size
		} else if awaitsReplacement(a.Have, machine) || a.Verb == Empty {
			r.capacity = machine.Size()
		}
		m.removals[machine.Name] = r
	}
	return progress
}
