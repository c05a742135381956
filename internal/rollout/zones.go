package rollout

import (
	"cmp"
	"maps"
	"slices"

	"github.com/drover-project/drover/internal/cloud"
	"github.com/drover-project/drover/internal/ptr"
	"github.com/drover-project/drover/internal/slicesx"
)

// A roll leaves a unit's zones as even as it found them. Where the cloud picks the
// zone of a new machine, it picks one that has the fewest, counting old machines too.
// With one machine in each of a, b and c, the replacement of b may land in a. So the
// last round replaces one machine in every zone at once: the new ones then fill each
// zone alike, whatever earlier batches did.

// isLastRound reports whether the old machines that are left are one to a zone.
func isLastRound(u *cloud.Unit, old []cloud.Machine) bool {
	return u.Placement.Spreads && !u.Placement.KeepsToMaxSurge && len(old) > 1 && len(countByZone(old)) == len(old)
}

// sparingLastRound returns how many of the due machines to replace now, given room
// for so many, if what is left must be the same number in every zone.
func sparingLastRound(u *cloud.Unit, due []cloud.Machine, room int) int {
	zones := len(countByZone(due))
	if !u.Placement.Spreads || u.Placement.KeepsToMaxSurge || len(due) <= zones {
		return room
	}
	last := max(room-room%zones, zones)
	if len(due) <= last {
		// They fit in one batch, but for those beyond a whole round.
		return cmp.Or(len(due)%zones, len(due))
	}
	return min(room, len(due)-last)
}

// evenRound is the size of the next batch where no batch may leave the zones uneven.
// Machines beyond whole rounds go first, so that each zone has an old one left for every round.
func evenRound(old, zones, maxSurge int) int {
	return cmp.Or(old%zones, max(maxSurge-maxSurge%zones, zones))
}

// zoneMemory mends what the last round cannot: where some zones had no old machine
// left, a new one may still land in a zone that is full. It is then replaced once more.
type zoneMemory struct {
	// found holds the machines that the roll began with, and skew how uneven their zones were.
	found names
	skew  int
	// misplaced holds the new machines that are to be replaced, and lastSkew is the skew before the last was.
	misplaced names
	lastSkew  int
	// ran holds the machines that have run, or were there before the roll.
	ran names
}

// findPinned takes a reclaimed spot machine for misplaced while the cloud tries to make it anew in a zone that has no stock.
func (z *zoneMemory) findPinned(have *cloud.Unit) {
	if z.ran == nil {
		z.ran = namesOf(have.Members)
	}
	for _, m := range have.Members {
		switch {
		case m.Exists() && m.ID != "":
			z.ran[m.Name] = true
		case m.State == cloud.Failed && z.ran.has(m) && have.Placement.FollowsStock && ptr.Deref(have.Problem).Kind == cloud.Stockout && have.Running > 0:
			z.misplaced[m.Name] = true
		}
	}
}

// withMisplacedOutdated returns the unit as the roll is to treat it.
func (z *zoneMemory) withMisplacedOutdated(have *cloud.Unit, isSpot bool) *cloud.Unit {
	if z.found == nil {
		placed := slicesx.Filter(Existing(have), func(m cloud.Machine) bool { return m.Replaces == "" })
		z.found, z.skew, z.misplaced = namesOf(placed), skewOf(have.Zones, placed), names{}
		if have.Surplus > 0 || have.Outdated < len(placed) {
			z.skew = 0 // an earlier run's half of the roll may have made them uneven
		}
	}
	if isSpot {
		z.findPinned(have)
	}
	if len(z.misplaced) == 0 {
		return have
	}
	u := *have
	u.Members = slicesx.Map(u.Members, func(m cloud.Machine) cloud.Machine {
		m.Outdated = m.Outdated || z.misplaced.has(m)
		return m
	})
	return &u
}

// findMisplaced picks a new machine in the fullest zone, if the zones are less even
// than they were. It gives up when a try has not helped, as where a zone has no stock.
func (z *zoneMemory) findMisplaced(have *cloud.Unit) bool {
	machines := Existing(have)
	inZone, skew := countByZone(machines), skewOf(have.Zones, machines)
	helped := len(z.misplaced) == 0 || skew < z.lastSkew
	if !have.Placement.Spreads || skew <= 1 || skew <= z.skew && !have.Held || !helped || have.Problem != nil {
		return false
	}
	fullest := slices.Max(slices.Collect(maps.Values(inZone)))
	// Once a hold ends, the cloud would end any of them. The newest may be an earlier run's.
	slices.SortStableFunc(machines, func(a, b cloud.Machine) int { return b.Started.Compare(a.Started) })
	i := slices.IndexFunc(machines, func(m cloud.Machine) bool {
		return inZone[m.Zone] == fullest && (have.Held && !m.Protected || !z.found.has(m)) && !z.misplaced.has(m)
	})
	if i >= 0 {
		z.misplaced[machines[i].Name], z.lastSkew = true, skew
	}
	return i >= 0
}

// skewOf returns how many more machines the fullest zone has than the emptiest.
func skewOf(zones []string, machines []cloud.Machine) int {
	inZone := countByZone(machines)
	counts := slicesx.Map(zones, func(zone string) int { return inZone[zone] })
	if len(counts) == 0 {
		return 0
	}
	return slices.Max(counts) - slices.Min(counts)
}
