package compute

import (
	"slices"
	"time"
)

// spotIn returns the zone's spot machines, the oldest first.
func (s *Service) spotIn(zone string) []*machine {
	spot := slices.DeleteFunc(slices.Clone(s.instances.all()), func(m *machine) bool {
		return !m.Spot || m.zone() != zone || m.Status == statusStopped || m.isLeaving()
	})
	slices.SortStableFunc(spot, func(a, b *machine) int { return a.Created.Compare(b.Created) })
	return spot
}

// Reclaim implements sim.Reclaimer. Only a running member of a group gets the notice; any other machine is preempted at once.
func (s *Service) Reclaim(zone string, keep int, notice time.Duration) {
	spot := s.spotIn(zone)
	for _, m := range spot[min(keep, len(spot)):] {
		s.changes++
		switch {
		case notice == 0 || m.group == nil || m.Status != statusRunning:
			s.preempt(m)
		case m.ReclaimAt.IsZero():
			m.ReclaimAt = s.now.Add(notice)
			s.book(m.group)
		}
	}
}

// shownStatus returns the status that the API reports. Guess: a machine shows as STOPPING throughout its preemption notice.
func (m *machine) shownStatus() string {
	if !m.ReclaimAt.IsZero() {
		return statusStopping
	}
	return m.Status
}

// endNotices stops the group's machines whose notice has run out.
func (s *Service) endNotices(g *group) {
	for _, m := range g.Machines {
		if !m.ReclaimAt.IsZero() && !m.ReclaimAt.After(s.now) {
			s.stopPreempted(m)
		}
	}
}

func (s *Service) preempt(m *machine) {
	if s.stopPreempted(m); m.group != nil {
		s.reconcile(m.group)
	}
}

func (s *Service) stopPreempted(m *machine) {
	event := s.newOperation("compute.instances.preempted", m.record)
	event.Ends, event.Done = s.now, true
	s.track(event)
	switch m.ReclaimAt = (time.Time{}); {
	case m.group == nil:
		m.Status = statusStopped
	case m.isLeaving():
		m.Status = statusStopping
	default:
		s.repair(m)
	}
}
