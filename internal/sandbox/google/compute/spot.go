package compute

import (
	"slices"
)

// spotIn returns the zone's spot machines, the oldest first.
func (s *Service) spotIn(zone string) []*machine {
	spot := slices.DeleteFunc(slices.Clone(s.instances.all()), func(m *machine) bool {
		return !m.Spot || m.zone() != zone || m.Status == statusStopped || m.isLeaving()
	})
	slices.SortStableFunc(spot, func(a, b *machine) int { return a.Created.Compare(b.Created) })
	return spot
}

// Reclaim preempts the zone's newest spot machines, until only so many are left.
func (s *Service) Reclaim(zone string, keep int) {
	spot := s.spotIn(zone)
	for _, m := range spot[min(keep, len(spot)):] {
		s.changes++
		s.preempt(m)
	}
}

func (s *Service) preempt(m *machine) {
	event := s.newOperation("compute.instances.preempted", m.record)
	event.Ends, event.Done = s.now, true
	s.track(event)
	if m.group == nil {
		m.Status = statusStopped
		return
	}
	s.repair(m)
	s.reconcile(m.group)
}
