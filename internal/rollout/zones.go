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

// isLastRound reports whether the remaining old machines are all in different zones, and are to be replaced at once.
func isLastRound(u *cloud.Unit, old []cloud.Machine) bool {
	return u.Placement.Spreads && !u.Placement.KeepsToMaxSurge && len(old) > 1 && len(countByZone(old)) == len(old)
}

// sparingLastRound returns how many of the due machines to replace now, if the surge has room for that many more. It holds
// enough machines back for a last round that has the same number in every zone.
func sparingLastRound(u *cloud.Unit, due []cloud.Machine, room int) int {
	zones := len(countByZone(due))
	if !u.Placement.Spreads || u.Placement.KeepsToMaxSurge || len(due) <= zones {
		return room
	}
	last := max(room-room%zones, zones)
	if len(due) <= last {
		// The due machines fit in one batch. If they do not divide evenly among the zones, the remainder goes first.
		return cmp.Or(len(due)%zones, len(due))
	}
	return min(room, len(due)-last)
}

// evenRound returns the size of the next batch, for a cloud that rebalances uneven zones by itself. If the old machines do
// not divide evenly among the zones, the remainder goes first. Every later batch is a multiple of the zone count.
func evenRound(old, zones, maxSurge int) int {
	return cmp.Or(old%zones, max(maxSurge-maxSurge%zones, zones))
}

// zoneMemory corrects the skew that the last round cannot prevent. If some zones had no old machine left, a new machine may
// land in a zone that is already full. The roll then replaces that machine once more.
type zoneMemory struct {
	// found holds the machines that the roll began with, and skew how uneven their zones were.
	found names
	skew  int
	// misplaced holds the machines that are to be replaced because of their zone. lastSkew is the skew when the latest was picked.
	misplaced names
	lastSkew  int
	// ran holds the machines that have run, or were there before the roll.
	ran names
}

// findPinned marks a reclaimed spot machine as misplaced if the cloud keeps trying to recreate it in a zone with no stock.
// Its replacement can start in any zone.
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

// withMisplacedOutdated returns the unit with its misplaced machines marked as outdated, so that the roll replaces them.
func (z *zoneMemory) withMisplacedOutdated(have *cloud.Unit, isSpot bool) *cloud.Unit {
	if z.found == nil {
		placed := slicesx.Filter(Existing(have), func(m cloud.Machine) bool { return m.Replaces == "" })
		z.found, z.skew, z.misplaced = namesOf(placed), skewOf(have.Zones, placed), names{}
		if have.Surplus > 0 || have.Outdated < len(placed) {
			z.skew = 0 // an earlier run's unfinished roll may have caused the skew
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

// findMisplaced marks one new machine in the fullest zone as misplaced, if the zones are less even than before the roll. It
// reports whether it did. It gives up if the previous try did not lower the skew, as when a zone has no stock.
func (z *zoneMemory) findMisplaced(have *cloud.Unit) bool {
	machines := Existing(have)
	inZone, skew := countByZone(machines), skewOf(have.Zones, machines)
	helped := len(z.misplaced) == 0 || skew < z.lastSkew
	if !have.Placement.Spreads || skew <= 1 || skew <= z.skew && !have.Held || !helped || have.Problem != nil {
		return false
	}
	fullest := slices.Max(slices.Collect(maps.Values(inZone)))
	// While the unit is held, any unprotected machine may be picked, because the cloud would rebalance once the hold ends.
	// Prefer the newest, which an earlier run may have started in the wrong zone.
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
