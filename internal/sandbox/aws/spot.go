package aws

import (
	"slices"

	"github.com/drover-project/drover/internal/sandbox/sim"
)

// spotIn returns the zone's spot instances, the oldest first.
func (r *region) spotIn(zone string) []*instance {
	spot := where(r.allInstances(), func(i *instance) bool { return i.Spot && i.Zone == zone && i.alive() })
	slices.SortFunc(spot, func(a, b *instance) int { return a.Serial - b.Serial })
	return spot
}

// Reclaim implements sim.Reclaimer. No load balancer and no hook holds such an instance.
func (s *Service) Reclaim(zone string, keep int) {
	for name := range s.regions {
		r := s.regions.open(name, s.world)
		spot := r.spotIn(zone)
		for _, i := range spot[min(keep, len(spot)):] {
			s.changes++
			r.depart(i, sim.Reclaimed, r.now, nil)
			if g := r.Groups[i.Group]; g != nil && g.member(i.ID) != nil {
				r.recordTermination(g, i, "an instance was taken out of service in response to an EC2 Spot Instance interruption")
				g.wake(r.now)
			} else {
				r.forgetLater(i)
			}
		}
		r.advance()
	}
}
