package plan

import (
	"slices"

	"github.com/drover-project/drover/internal/layout"
	"github.com/drover-project/drover/internal/slicesx"
)

// An unfinished handover or move leaves some machines doubled: both the old machine and its replacement run.
// If the file changes again meanwhile, the next plan must count each such pair once.

// doubledByMove counts the machines that an unfinished move has yet to remove, although it has started their replacements.
func (g *MatchedGroup) doubledByMove() int {
	if !g.note.Open {
		return 0
	}
	sizes := map[string]int{}
	for _, m := range ofKind(g.Matches, false) {
		if m.Have == nil || m.Have.Deleting {
			continue
		}
		if m.Slot != layout.RegionalSlot {
			sizes[m.Slot] = max(sizes[m.Slot], m.Have.Target)
		} else if len(g.formerLayout()) == 0 || m.Superseded {
			for zone, target := range m.Have.ZoneTargets {
				sizes[zone] = max(sizes[zone], target)
			}
		}
	}
	var zones places
	for zone, size := range sizes {
		zones = append(zones, &place{zone: zone, zoneNote: zoneNote{From: size}})
	}
	return zones.sum(sizeBefore) - zones.resume(g.note)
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
	sizes := tally{}
	for _, u := range slicesx.Filter(g.Units, func(u *Unit) bool { return u.Now > 0 }) {
		sizes.add(u.Slot, max(u.Have.Target, u.Now-u.Have.Surge))
	}
	counts := g.MachineCounts()
	notLost := max(counts.Lost-max(sizes.total()-matched.doubledByMove()-counts.After, 0), 0)
	for _, u := range g.Units {
		u.Moved += take(&notLost, u.Lost-u.Moved)
	}
}
