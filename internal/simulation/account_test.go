package simulation

import (
	"maps"
	"math"
	"slices"
	"time"

	"github.com/drover-project/drover/internal/fleet"
)

const unlimited = math.MaxInt32

// account is what a group is owed, from a time when it was at rest.
type account struct {
	group  string
	opened time.Time
	// owed is the serving machines that drover must leave: those that the group
	// had, less what others took and what was lost with approval. It rises again
	// as the cloud makes up for those that were taken.
	owed int
	// least and most bound the size that the autoscaler has chosen. They part
	// where a move has two meanings, as when it takes a roll's extra machine.
	least, most int
	// room is the lowest size that the bounds of a run's file have called for.
	room int
	// resized means that a plan has shown another size or other units.
	resized bool
	// emptying means that drover has removed machines, or places for them, of a unit that has a double.
	emptying bool
	// raced are the changes that a write could not have seen, and that may have left the size wrong.
	raced []change
	// spreads holds how uneven each regional MIG was, until something disturbs the group.
	spreads map[*unit]int
}

// takeStock opens accounts for the groups that have none. They must be at rest.
func (r *referee) takeStock(f file) {
	for _, g := range f.groups {
		if r.accounts[g.name] != nil {
			continue
		}
		size := r.target(g.name)
		a := &account{
			group: g.name, opened: time.Now(), owed: min(len(r.serving(g.name, time.Now())), size),
			least: size, most: size, room: unlimited, spreads: map[*unit]int{},
		}
		for _, u := range r.unitsIn(g.name) {
			u.surged, u.surgedUnsure, u.ordered = 0, 0, nil
			if r.platform == fleet.GCE && r.servingIn(u) == u.Target {
				a.spreads[u] = spread(u)
			}
		}
		r.accounts[g.name] = a
	}
}

// spread is the difference between a unit's fullest and emptiest zone.
func spread(u *unit) int { return skew(u.TargetByZone) }

func skew(byZone map[string]int) int {
	sizes := slices.Collect(maps.Values(byZone))
	return slices.Max(sizes) - slices.Min(sizes)
}

// excuseUnevenZones takes in a stockout or a rival, with which no roll can keep the zones even.
func (r *referee) excuseUnevenZones() {
	for _, a := range r.accounts {
		clear(a.spreads)
	}
}

// settleAccount brings an account in line with the machines that serve now.
func (r *referee) settleAccount(a *account, by actor) {
	target, serving := r.target(a.group), len(r.serving(a.group, time.Now()))
	a.least = min(a.least, max(a.room, target))
	a.owed = min(a.owed, max(a.least, serving))

	units := r.unitsIn(a.group)
	if by.outsider == autoscalerMove && !slices.ContainsFunc(units, func(u *unit) bool { return len(r.doubles(u)) > 0 }) {
		// What an autoscaler has taken from one unit is not owed because another has machines on their way.
		within := 0
		for _, u := range units {
			within += min(r.servingIn(u), u.size())
		}
		a.owed = min(a.owed, within)
	}
	oldest := filter(units, func(u *unit) bool { return len(r.predecessors(u)) == 0 })
	a.owed = max(a.owed, r.surelyHeld(a, units), r.surelyHeld(a, oldest))
}

// surelyHeld is how much of the group's size these units serve. Each place that does
// not serve may be one of the group's own, and the extra machine of a roll the one that does.
func (r *referee) surelyHeld(a *account, units []*unit) int {
	places, serving, size := 0, 0, 0
	for _, u := range units {
		places += u.Target + r.outsideTarget(u)
		serving += r.servingIn(u)
		size += u.size()
	}
	return min(min(a.least, a.room)-max(places-serving, 0), serving, size)
}

// noteMove takes in an autoscaler's move of a unit, just before the survey that shows it.
func (r *referee) noteMove(u *unit, delta int) {
	r.noteChange(change{kind: autoscalerMove, unit: u, machines: max(delta, -delta), shrinks: delta < 0})
	for _, run := range r.records {
		run.group(u.group).grown += max(delta, 0)
	}
	a := r.accounts[u.group]
	if a == nil {
		return
	}
	// EKS leaves its surge in a size that someone else has set meanwhile.
	a.most += u.Surge
	doubles := r.doubles(u)
	if delta < 0 {
		// What a successor's predecessors still hold stays owed.
		held := 0
		for _, other := range r.predecessors(u) {
			held += other.size()
		}
		a.least, a.room = max(a.least+delta, min(a.least, held)), max(a.room+delta, 0)
		a.owed = min(a.owed, max(a.least, a.owed+delta))
		if !a.resized && len(doubles) == 0 && u.extra == 0 && !r.sizingInFlight(u) {
			a.most += delta
		}
		return
	}
	// A successor takes over the growth of its predecessor. Its own growth may only match that.
	// When the platform's own roll takes its surge back, it may take that growth too.
	if u.Surge == 0 && (len(doubles) == 0 || len(r.predecessors(u)) == 0 && !a.emptying) {
		a.least += delta
	}
	a.most += delta
}

// noteTaken takes in that others have taken a machine that ran.
//
// A spare machine was not yet owed: it is a successor's, or a roll's that has
// yet to be traded for an old one. When it is taken, the old ones are still owed.
func (r *referee) noteTaken(a *account, m *machine, at time.Time) {
	succeeds := len(r.predecessors(m.unit)) > 0
	untraded := m.replacement && m.unit.extra > 0 && m.born.After(a.opened) && m.Since.After(m.unit.lastRemoval)
	if !succeeds && !untraded {
		a.owed--
	}
	a.owed = max(min(a.owed, len(r.serving(a.group, at))), 0)
}

// notePlan takes in what a run has printed for approval. The user approves it.
func (r *referee) notePlan(run *record) {
	r.w.log("run %d plans: %s", run.id, run.plan)
	for _, u := range r.units {
		if u.edit != nil && u.edit.landed {
			u.edit.atPlan[run] = u.Max
		}
	}
	for _, shown := range run.plan.Groups {
		g := run.group(shown.Name)
		g.lossLeft = shown.MachinesLost
		a := r.accounts[shown.Name]
		if a == nil {
			continue
		}
		// The units of a zone that does not answer are in no plan's figures, and keep their machines.
		unread := count(r.machinesOf(shown.Name), func(m *machine) bool { return m.unit.zone != "" && m.unit.zone == r.hiddenScope })
		if shown.MachinesLost > 0 && shown.MachinesAfter+unread < g.keeps && g.keeps != unlimited {
			r.fail("promise 3: run %d plans to lose %d machines of %s and leave %d of %d, and the file asks for no fewer",
				run.id, shown.MachinesLost, shown.Name, shown.MachinesAfter, g.keeps)
		}
		a.most = max(a.most, shown.MachinesAfter+g.grown)
		a.resized = a.resized || shown.MachinesAfter != shown.MachinesNow || run.plan.reshapes(shown.Name)
	}
}

// allowForBounds takes in the size that a file's bounds call for, as its run writes to the group.
func (r *referee) allowForBounds(a *account, run *record) {
	g, inFile := run.file.group(a.group)
	if !inFile {
		a.room = 0
		return
	}
	if highest := g.unitBounds().Max * g.unitCount(); highest < max(a.least, r.target(a.group)) {
		a.room = min(a.room, highest)
	}
	if !run.file.boundsEachZone(g) {
		return
	}
	sizes, fullest := map[string]int{}, 0
	for _, u := range r.unitsIn(a.group) {
		for zone, size := range u.sizeByZone() {
			sizes[zone], fullest = max(sizes[zone], size), max(fullest, size)
		}
	}
	if kept, all := run.file.keptOf(g, sizes); kept < all {
		a.room = min(a.room, kept)
	}
	if r.platform == fleet.GKE && a.resized {
		a.most = max(a.most, min(fullest, g.size.Max)*len(g.zones)) // GKE takes one size for all zones
	}
}

// sizeByZone is empty for a regional unit whose machines a successor may spread anew.
func (u *unit) sizeByZone() map[string]int {
	switch {
	case u.Platform == "gke":
		return u.TargetByZone
	case u.zone != "":
		return map[string]int{u.zone: u.size()}
	}
	return nil
}

// roomFor is how many of a group's serving machines a file's bounds have room for.
func (r *referee) roomFor(f file, group string, at time.Time) int {
	g, inFile := f.group(group)
	switch {
	case !inFile:
		return 0
	case !f.boundsEachZone(g):
		return g.unitBounds().Max * g.unitCount()
	}
	type place struct {
		unit *unit
		zone string
	}
	byPlace, byZone := map[place]int{}, map[string]int{}
	for _, m := range r.serving(group, at) {
		byPlace[place{m.unit, m.Zone}]++
		// A roll's extra machine takes no room of its own, nor does one that may have outlasted an autoscaler's shrink.
		byZone[m.Zone] = max(byZone[m.Zone], min(byPlace[place{m.unit, m.Zone}], m.unit.size()-m.unit.surgedUnsure))
	}
	kept, _ := f.keptOf(g, byZone)
	return kept
}

func (f file) boundsEachZone(g group) bool {
	return g.layout == fleet.PerZone || f.platform == fleet.GKE
}

// keptOf returns how many of the machines in each zone fit the group's zones and bounds, and how many there are.
func (f file) keptOf(g group, byZone map[string]int) (kept, all int) {
	for _, letter := range g.zones {
		kept += min(byZone[f.zone(letter)], g.size.Max)
	}
	for _, n := range byZone {
		all += n
	}
	return kept, all
}
