package plan

import (
	"cmp"
	"slices"

	"github.com/drover-project/drover/internal/cloud"
	"github.com/drover-project/drover/internal/layout"
	"github.com/drover-project/drover/internal/ptr"
	"github.com/drover-project/drover/internal/slicesx"
)

// IsTwin reports whether the unit holds the on-demand machines of spot fallback.
func (m Match) IsTwin() bool { return layout.IsTwinSlot(m.Slot) }

// ofKind returns the twins among the matches, or else the others.
func ofKind(matches []Match, twins bool) []Match {
	return slices.DeleteFunc(slices.Clone(matches), func(m Match) bool { return m.IsTwin() != twins })
}

// OnDemandUnits returns the units whose machines make up for those that a spot unit
// cannot get: its twin, and those that the twin takes over from. A twin that
// is merely deleted is not among them.
func (g *Group) OnDemandUnits(spot *Unit) []*Unit {
	for _, u := range g.Units {
		switch {
		case u.Want == nil || u.Slot != layout.TwinSlot(spot.Slot):
		case u.Handover != nil:
			return append([]*Unit{u}, u.Handover.From...)
		default:
			return []*Unit{u}
		}
	}
	return nil
}

// StandInsFreed counts the on-demand machines that spot fallback will remove if a spot unit's target falls to the given size.
// They stand in for places that the unit then no longer has.
func StandInsFreed(spot *cloud.Unit, target int, twins []*cloud.Unit) int {
	onDemand := 0
	for _, twin := range twins {
		onDemand = max(onDemand, twin.Machines())
	}
	standIns := func(target int) int { return min(onDemand, max(target-spot.Machines(), 0)) }
	return max(standIns(ptr.Deref(spot).Target)-standIns(target), 0)
}

// FreesStandIns reports whether the unit gives up places for which on-demand machines stand in. To the group that is a loss, or
// a move, although the unit itself has no machine there.
func (g *Group) FreesStandIns(spot *Unit) bool {
	twins := slicesx.Map(g.twinsOf(spot), func(u *Unit) *cloud.Unit { return u.Have })
	return !spot.Superseded && StandInsFreed(spot.Have, spot.Target, twins) > 0
}

// StandInsDeleted counts the on-demand machines that go because the unit's twin is deleted, with nothing to take over from it.
func (g *Group) StandInsDeleted(spot *Unit) int {
	machines := 0
	for _, twin := range g.twinsOf(spot) {
		if twin.Want == nil && !twin.Superseded {
			machines += twin.Lost
		}
	}
	return machines
}

// twinsOf returns the twins in a unit's place. A twin has none.
func (g *Group) twinsOf(spot *Unit) []*Unit {
	// The units of a group that has left the file have their slots only in their marks.
	slotOf := func(u *Unit) string { return cmp.Or(u.Slot, ptr.Deref(u.Have).Mark.Slot) }
	return slicesx.Filter(g.Units, func(u *Unit) bool { return slotOf(u) == layout.TwinSlot(slotOf(spot)) })
}

// withStandIns tells a spot unit that is missing how many machines its twin runs. If the unit started with fewer places, spot
// fallback would remove the rest.
func (g *MatchedGroup) withStandIns(spot Match) Match {
	for _, twin := range g.Matches {
		if spot.Have == nil && twin.Want != nil && twin.Slot == layout.TwinSlot(spot.Slot) {
			spot.standIns = twin.Have.Machines()
		}
	}
	return spot
}

// countTwins corrects the machine counts of a group that has machines on fallback. An on-demand machine stands in for a
// missing spot machine, so that spot machine does not count as added. If the spot unit shrinks so that the stand-in is no
// longer needed, the on-demand machine counts as lost.
func (g *Group) countTwins() {
	if !slices.ContainsFunc(g.Units, func(u *Unit) bool { return u.IsTwin() && u.Now > 0 }) {
		return
	}
	pooled := slices.ContainsFunc(g.Units, func(u *Unit) bool { return layout.SpotSlot(u.Slot) == layout.RegionalSlot })
	places := map[string][]*Unit{}
	for _, u := range g.Units {
		place := layout.SpotSlot(u.Slot)
		if pooled {
			place = layout.RegionalSlot
		}
		places[place] = append(places[place], u)
	}
	for _, units := range places {
		countPlace(units)
	}
}

// countPlace does the work of countTwins for the spot units and twins of one zone, or of the whole region.
func countPlace(units []*Unit) {
	var spot, twins MachineCounts
	targets, spotNow, twinsNow := tally{}, tally{}, tally{}
	for _, u := range units {
		if u.IsTwin() {
			twins = twins.Plus(u.MachineCounts)
			twinsNow.add(u.Slot, u.Now)
		} else {
			spot = spot.Plus(u.MachineCounts)
			spotNow.add(u.Slot, u.Now)
			targets.add(u.Slot, max(ptr.Deref(u.Have).Target, u.standIns))
		}
	}
	onDemand := min(twinsNow.total(), twins.After)
	filled := min(onDemand, max(spot.After-spotNow.total()+spot.Lost, 0))
	lost := max(min(onDemand, targets.total()-spotNow.total())-filled, 0)
	unneeded := lost
	for _, u := range units {
		if !u.IsTwin() {
			u.After -= take(&filled, u.Added())
			continue
		}
		u.After -= take(&unneeded, u.After)
		if n := take(&lost, u.Now-u.Lost); n > 0 {
			u.Lost += n
			u.Replaced = min(u.Replaced, u.Now-u.Lost)
			u.Outdated = min(u.Outdated, u.Kept())
			u.warn("as the size falls, `drover serve` removes %d of the machines of %s", n, u.Name())
		}
	}
}

// take subtracts up to most from *left, and returns the amount that it subtracted.
func take(left *int, most int) int {
	n := min(*left, most)
	*left -= n
	return n
}
