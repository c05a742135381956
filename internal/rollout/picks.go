package rollout

import (
	"maps"
	"slices"

	"github.com/drover-project/drover/internal/cloud"
	"github.com/drover-project/drover/internal/plan"
	"github.com/drover-project/drover/internal/slicesx"
)

// pickMemory holds what a roll decided, on its first View, about machines that are not outdated.
type pickMemory struct {
	// found are the machines of that View. misplaced are those among them that must move to another zone.
	found, misplaced names
	// bystanders were already unhealthy in that View, and are not picked. The roll does not wait for them.
	bystanders names
	// pickedAgain is how many machines pickAgain last picked.
	pickedAgain int
}

// withPicksOutdated returns a copy of the unit in which the machines that plan.Picks selects are marked as outdated, so that
// an ordinary roll replaces them. Bystanders that are still unhealthy are left out of the copy and its target.
func (p *pickMemory) withPicksOutdated(u Unit, have *cloud.Unit) *cloud.Unit {
	if !u.Picks.Requested && !u.Picks.Misplaced {
		return have
	}
	isPicked := func(m cloud.Machine) bool {
		return m.Requested || p.misplaced.has(m) || u.Picks.Misplaced && m.Zone != "" && !slices.Contains(u.Want.Zones, m.Zone)
	}
	if p.found == nil {
		p.found, p.misplaced = namesOf(have.Members), namesOf(misplacedIn(u, have))
		// A pair may come from an earlier run that began to move its old machine. If so, that machine is still misplaced.
		inZone := countByZone(Existing(have))
		for _, pair := range Pairs(have) {
			returns := len(u.Picks.Returning) > 0 && !slices.Contains(u.Picks.Returning, pair.Old.Zone)
			p.misplaced[pair.Old.Name] = !pair.New.Outdated && (returns || inZone[pair.Old.Zone] > inZone[pair.New.Zone])
		}
		// If the unit has a surplus, an unhealthy machine may be a replacement that is still starting, so
		// none counts as a bystander.
		p.bystanders = namesOf(slicesx.Filter(Existing(have), func(m cloud.Machine) bool {
			return u.Picks.Only && have.Surplus == 0 && isUnhealthy(m) && !isPicked(m)
		}))
	}
	if have.Surplus == 0 && len(misplacedIn(u, have)) == 0 {
		clear(p.misplaced) // the move is done, even if other machines than these have gone
	}
	doubled := doubledIn(have)
	if slices.ContainsFunc(Existing(have), func(m cloud.Machine) bool { return p.hasMissedItsZone(u, m) }) {
		maps.DeleteFunc(p.misplaced, func(name string, _ bool) bool { return !doubled[name] })
	}
	picked := *have
	picked.Members = nil
	for _, m := range have.Members {
		if p.bystanders.has(m) && m.Exists() && isUnhealthy(m) && !doubled.has(m) {
			picked.Target--
			continue
		}
		m.Outdated = isPicked(m) || m.Outdated && (!u.Picks.Only || doubled.has(m))
		picked.Members = append(picked.Members, m)
	}
	return &picked
}

// pickAgain picks the machines that are still misplaced once the first picks are done. A roll or a shrink may have left the zones
// otherwise than planned. It reports false if the last try has not helped, or the cloud starts machines in the wrong zones.
func (p *pickMemory) pickAgain(u Unit, have *cloud.Unit) bool {
	left := misplacedIn(u, have)
	hasMissed := slices.ContainsFunc(Existing(have), func(m cloud.Machine) bool { return p.hasMissedItsZone(u, m) })
	if hasMissed || p.pickedAgain > 0 && len(left) >= p.pickedAgain {
		return false
	}
	p.found, p.misplaced, p.pickedAgain = namesOf(have.Members), namesOf(left), len(left)
	return true
}

// hasMissedItsZone reports whether m is a new machine that the cloud has started outside the returning zones. Replacing
// further machines would then move none of them.
func (p *pickMemory) hasMissedItsZone(u Unit, m cloud.Machine) bool {
	onlyMoves := u.Picks.Only && !u.Picks.Requested || p.pickedAgain > 0
	return onlyMoves && len(u.Picks.Returning) > 0 && !p.found.has(m) && m.Zone != "" && !slices.Contains(u.Picks.Returning, m.Zone)
}

// misplacedIn returns the unit's machines that its plan has yet to move.
func misplacedIn(u Unit, have *cloud.Unit) []cloud.Machine {
	if !u.Picks.Misplaced {
		return nil
	}
	return plan.Misplaced(have, u.Want.Zones, u.Picks.Returning)
}

// excused counts the bystanders that still do not serve.
func (p *pickMemory) excused(have *cloud.Unit) int {
	return slicesx.Count(Existing(have), func(m cloud.Machine) bool { return p.bystanders.has(m) && isUnhealthy(m) })
}
