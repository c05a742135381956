package plan

import (
	"maps"
	"slices"

	"github.com/drover-project/drover/internal/cloud"
	"github.com/drover-project/drover/internal/fleet"
	"github.com/drover-project/drover/internal/layout"
	"github.com/drover-project/drover/internal/slicesx"
)

// An unfinished handover or move leaves some machines doubled: both the old machine and its replacement run.
// If the file changes again meanwhile, the next plan must count each such pair once.

// doubledByMove counts, for each unit, the machines that an unfinished move has yet to remove, although it has started their
// replacements.
func (g *MatchedGroup) doubledByMove() map[cloud.Resource]int {
	if !g.note.Open {
		return nil
	}
	doubled := map[cloud.Resource]int{}
	sizes, holders := map[string]int{}, map[string][]cloud.Resource{}
	existing := slicesx.Filter(ofKind(g.Matches, false), func(m Match) bool { return m.Have != nil && !m.Have.Deleting })
	slices.SortStableFunc(existing, func(a, b Match) int { return a.generation(g.Spec) - b.generation(g.Spec) })
	for i, m := range existing {
		if m.Slot != layout.RegionalSlot {
			sizes[m.Slot], holders[m.Slot] = max(sizes[m.Slot], m.Have.Target), append(holders[m.Slot], m.Have.Resource)
		} else if i == 0 {
			// A node pool moves machines between its own zones, but only while it has no predecessor.
			doubled[m.Have.Resource] = sum(slices.Collect(maps.Values(g.note.doubledIn(m.Have.ZoneTargets))))
		}
	}
	for zone, machines := range g.note.doubledIn(sizes) {
		for _, unit := range holders[zone] {
			doubled[unit] += machines
		}
	}
	return doubled
}

// doubledIn takes the sizes of some zones, and returns how many machines of each the noted move has already replaced.
func (n moveNote) doubledIn(sizes map[string]int) map[string]int {
	var zones places
	for _, zone := range slices.Sorted(maps.Keys(sizes)) {
		zones = append(zones, &place{zone: zone, zoneNote: zoneNote{From: sizes[zone]}})
	}
	left, doubled := zones.sum(sizeBefore)-zones.resume(n), map[string]int{}
	for _, p := range zones {
		doubled[p.zone] = take(&left, max(p.From-p.To, 0))
	}
	return doubled
}

// countDoublesAsMoved corrects the loss of a group that is sized as a whole. Each unit has counted what it gives up, but the
// group loses only what it has above its new size, with each doubled machine counted once.
func (g *Group) countDoublesAsMoved(matched *MatchedGroup) {
	isSizedAsWhole := g.Spec != nil && (g.Spec.Size != nil || len(matched.Evacuated) > 0)
	slots := slicesx.Map(g.Units, func(u *Unit) string { return u.Slot })
	hasDoubles := len(slicesx.SortedSet(slots)) < len(slots) || slices.ContainsFunc(g.Units, func(u *Unit) bool { return u.Superseded })
	// Machines on fallback, and growth on both sides of a handover, are more than a tally shows.
	isUncertain := slices.ContainsFunc(g.Units, func(u *Unit) bool {
		return u.IsTwin() && u.Now > 0 || u.Handover != nil && u.Handover.bothHaveGrown
	})
	if !isSizedAsWhole || !hasDoubles || isUncertain {
		return
	}
	// The sizes include empty places, as After does. A place that the cloud cannot fill must not make up for a lost machine.
	sizes, doubled := tally{}, matched.doubledByMove()
	existing := slicesx.Filter(g.Units, func(u *Unit) bool { return u.Have != nil && !u.Have.Deleting })
	for _, u := range existing {
		sizes.add(u.Slot, max(u.Have.Target, u.Now-u.Have.Surge)-doubled[u.Resource])
	}
	counts := g.MachineCounts()
	notLost := max(counts.Lost-max(max(sizes.total(), sizeIfBothHaveGrown(slicesx.Map(existing, func(u *Unit) Match { return u.Match })))-counts.After, 0), 0)
	for _, u := range existing {
		// Nothing waits for a replacement of a machine that is outside its unit's target, such as a protected one.
		u.Moved += take(&notLost, max(u.Lost-u.Moved-(u.Have.Spare-u.Have.Surge), 0))
	}
}

// hasBothLayouts reports whether a per-zone group that is sized as a whole has units of its zones beside a regional one, because a
// change of layout is unfinished. Those units may not fit the file's zones and bounds, so the handover alone cannot size them.
func (g *MatchedGroup) hasBothLayouts() bool {
	isZonal := func(m Match) bool { return m.Slot != layout.RegionalSlot && m.Have != nil && !m.Have.Deleting }
	return g.Spec.Layout == fleet.PerZone && g.Spec.Size != nil && len(g.formerLayout()) > 0 && slices.ContainsFunc(ofKind(g.Matches, false), isZonal)
}

// sizeByRegionalUnits returns the size that a group with both layouts has, going by its regional units and the notes.
func (g *MatchedGroup) sizeByRegionalUnits() int {
	size, doubled := sizeIfBothHaveGrown(ofKind(g.Matches, false)), g.doubledByMove()
	for _, regional := range ofKind(g.formerLayout(), false) {
		size = max(size, max(regional.Have.Target, NoteOn(regional.Have).Size)-doubled[regional.Have.Resource])
	}
	if g.note.Open {
		size = max(size, g.note.Total) // the handover's note ceases to show growth before the zones are resized for it
	}
	return size
}
