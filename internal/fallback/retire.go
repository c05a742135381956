package fallback

import (
	"cmp"
	"slices"
	"time"

	"github.com/drover-project/drover/internal/cloud"
	"github.com/drover-project/drover/internal/fleet"
	"github.com/drover-project/drover/internal/nodes"
	"github.com/drover-project/drover/internal/ptr"
	"github.com/drover-project/drover/internal/slicesx"
)

// Sight is what a read of the units leaves open about their machines.
type Sight struct {
	// Started is by machine name. A spot machine that it lacks counts as new.
	Started map[string]time.Time
	// Nodes are by provider id, and nil without a cluster.
	Nodes map[string]nodes.Node
}

func (s Sight) healthy(m cloud.Machine) bool {
	return m.State == cloud.Healthy && (s.Nodes == nil || s.Nodes[m.ProviderID].Ready)
}

func (s Sight) cordoned(m cloud.Machine) bool { return s.Nodes[m.ProviderID].Marks.Cordoned }

// provenAt returns the soonest that a spot machine has been healthy for long enough.
func (s Sight) provenAt(m cloud.Machine, wait time.Duration, now time.Time) time.Time {
	since, known := s.Started[m.Name]
	switch ready := s.Nodes[m.ProviderID].ReadySince; {
	case wait == 0 || !known || !s.healthy(m):
		since = now
	case ready.After(since):
		since = ready
	}
	return since.Add(wait)
}

// Leaver is a machine that is to be drained and removed.
type Leaver struct {
	cloud.Machine
	Unit *cloud.Unit
	// crowd is how many machines its unit has in its zone when its turn comes.
	crowd int
}

// Retire returns the next batch of machines that the group can do without, and
// when time alone may change that; the latter is zero if it cannot. The order
// follows from the read, so that a repeat or a second leader names the same machines.
func (g Group) Retire(sight Sight, now time.Time) (batch []Leaver, next time.Time) {
	var candidates []Leaver
	surplus := 0
	for _, p := range g.pairs() {
		serving := func(u *cloud.Unit) int { return min(len(slicesx.Filter(u.Members, sight.healthy)), u.Target) }
		surplus += total(p.spots, serving) + total(p.twins, serving) - total(p.spots, targetOf)
		for _, spot := range p.spots {
			batch = append(batch, leftOver(spot)...)
		}
		if !p.atRest() {
			continue
		}
		spot, twin := p.spots[0], p.twins[0]
		needed := spot.Target
		for _, m := range slicesx.Filter(spot.Members, func(m cloud.Machine) bool { return m.State == cloud.Healthy && !sight.cordoned(m) }) {
			if at := sight.provenAt(m, g.Spec.ReturnAfter(), now); sight.healthy(m) && !at.After(now) {
				needed--
			} else if next.IsZero() || at.Before(next) {
				next = at
			}
		}
		// A machine beyond the target is AWS evening out the zones, and to remove it would lower the target.
		spare := min(len(slicesx.Filter(twin.Members, cloud.Machine.Exists)), twin.Target) - max(needed, 0)
		candidates = append(candidates, first(sight.leavingOrder(twin), spare)...)
	}
	// A machine that is spare in its zone stays while another zone is short.
	candidates = sight.cheapestFirst(candidates)
	unhealthy := len(slicesx.Filter(candidates, func(l Leaver) bool { return !sight.healthy(l.Machine) }))
	pace := max(g.Spec.MaxSurge(), g.Spec.MaxUnavailable(), 1)
	return append(batch, first(candidates, min(unhealthy+max(surplus, 0), pace))...), next
}

// leavingOrder keeps a twin's zones even. Otherwise AWS starts a machine to even
// them out, and at the next removal keeps that one in place of one that runs.
func (s Sight) leavingOrder(twin *cloud.Unit) (leavers []Leaver) {
	inZone := map[string]int{}
	for _, m := range slicesx.Filter(twin.Members, cloud.Machine.Exists) {
		if inZone[m.Zone]++; !m.Protected {
			leavers = append(leavers, Leaver{Machine: m, Unit: twin})
		}
	}
	for i, l := range s.cheapestFirst(leavers) {
		leavers[i].crowd = inZone[l.Zone]
		inZone[l.Zone]--
	}
	return s.cheapestFirst(leavers)
}

func (s Sight) cheapestFirst(leavers []Leaver) []Leaver {
	cost := func(l Leaver) int {
		return slices.Index([]bool{!s.healthy(l.Machine), s.cordoned(l.Machine), l.Outdated, true}, true)
	}
	slices.SortFunc(leavers, func(a, b Leaver) int { return cmp.Or(cost(a)-cost(b), b.crowd-a.crowd, cmp.Compare(a.Name, b.Name)) })
	return leavers
}

func first[T any](items []T, n int) []T { return items[:max(min(n, len(items)), 0)] }

// Pinned returns the failed machines of a regional MIG. Once all its zones have
// been out, Compute retries each in one zone only, whatever the others have.
// Starting another in its place, and then removing it, keeps the target at every instant.
func (g Group) Pinned() []Leaver {
	shape := g.Spec.GCE.Shape
	if shape == "" && len(g.Spec.Adopt) == 0 {
		shape = fleet.ShapeBalanced
	}
	var pinned []Leaver
	for _, p := range slicesx.Filter(g.pairs(), pair.atRest) {
		spot := p.spots[0]
		followsStock := len(spot.Zones) > 1 && (shape == fleet.ShapeBalanced || shape == fleet.ShapeAny)
		// Under its own autoscaler a MIG starts no machine by name.
		if followsStock && spot.Scaler == cloud.NoScaler && spot.Outdated == 0 && ptr.Deref(spot.Problem).Kind == cloud.Stockout {
			for _, m := range slicesx.Filter(spot.Members, isFailed) {
				pinned = append(pinned, Leaver{Machine: m, Unit: spot})
			}
		}
	}
	return pinned
}

// leftOver returns one of each two machines that hold one place since a pinned
// one was replaced. A roll's couples, with one outdated, are the roll's to part.
func leftOver(spot *cloud.Unit) []Leaver {
	var spare []Leaver
	for _, c := range couples(spot) {
		switch {
		case isFailed(c.elder):
			spare = append(spare, Leaver{Machine: c.elder, Unit: spot})
		case c.elder.Outdated || c.younger.Outdated:
		case c.elder.State != cloud.Healthy && c.younger.State == cloud.Healthy:
			spare = append(spare, Leaver{Machine: c.elder, Unit: spot})
		default:
			spare = append(spare, Leaver{Machine: c.younger, Unit: spot})
		}
	}
	return spare
}
