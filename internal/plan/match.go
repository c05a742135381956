package plan

import (
	"cmp"
	"fmt"
	"maps"
	"slices"
	"strconv"
	"strings"

	"github.com/drover-project/drover/internal/cloud"
	"github.com/drover-project/drover/internal/fleet"
	"github.com/drover-project/drover/internal/layout"
)

// Matching is a fleet's units, group by group.
type Matching []*MatchedGroup

// MatchedGroup holds a group's wanted units and the existing ones that it owns.
type MatchedGroup struct {
	Name string
	// Spec is nil if the group has left the file.
	Spec    *fleet.Group
	Matches []Match
	// Unsafe holds reasons not to touch the group at all.
	Unsafe []error
	// Unfit holds reasons why the file cannot be applied to the group. They do
	// not stand in the way of deleting it.
	Unfit []error
}

// MatchUnits works out who owns what. Marks and adopt lists decide; a name
// alone never does.
func MatchUnits(f *fleet.Fleet, units []*cloud.Unit) Matching {
	groups := map[string]*MatchedGroup{}
	for _, g := range f.Groups {
		groups[g.Name] = &MatchedGroup{Name: g.Name, Spec: g}
	}
	owner := cloud.NewOwner(f)
	owned, byName := map[string][]*cloud.Unit{}, map[string]*cloud.Unit{}
	for _, u := range slices.SortedFunc(slices.Values(units), compareUnits) {
		byName[u.Name] = u
		name := owner.GroupOf(u)
		if name == "" {
			continue
		}
		if groups[name] == nil {
			groups[name] = &MatchedGroup{Name: name}
		}
		if err := refuseAdoption(f, name, u); err != nil {
			groups[name].Unsafe = append(groups[name].Unsafe, err)
		}
		owned[name] = append(owned[name], u)
	}

	placed, slots := layout.Placement{}, map[*cloud.Unit]string{}
	for _, g := range f.Groups {
		assignSlots(g, owned[g.Name], slots)
		for _, u := range owned[g.Name] {
			if len(u.Zones) > 0 && g.Role == fleet.ControlPlane {
				placed[layout.Member{Group: g.Name, Slot: slots[u]}] = u.Zones[0]
			}
		}
	}
	for _, want := range layout.Units(f, placed) {
		g := groups[want.Group.Name]
		g.Matches = append(g.Matches, Match{Group: g.Name, Want: &want})
	}

	matching := make(Matching, 0, len(groups))
	for _, name := range slices.Sorted(maps.Keys(groups)) {
		g := groups[name]
		for _, u := range owned[name] {
			g.seat(u, slots[u])
		}
		g.checkNames(byName)
		matching = append(matching, g)
	}
	return matching
}

func compareUnits(a, b *cloud.Unit) int {
	return cmp.Or(strings.Compare(a.Name, b.Name), strings.Compare(a.Zone, b.Zone))
}

// isAdopted reports whether the group has the unit by its adopt list alone.
func isAdopted(g *fleet.Group, u *cloud.Unit) bool {
	return u.Mark.Fleet != g.Fleet.Name || u.Mark.Group != g.Name
}

func refuseAdoption(f *fleet.Fleet, group string, u *cloud.Unit) error {
	switch mark := u.Mark; {
	case mark.Fleet == f.Name && mark.Group == group:
	case u.Manager != "":
		return fmt.Errorf("cannot adopt %s: %s runs it, and would undo drover's changes", u.Name, u.Manager)
	case mark.Fleet != "" && mark.Fleet != f.Name,
		mark.Fleet != "" && slices.ContainsFunc(f.Groups, func(g *fleet.Group) bool { return g.Name == mark.Group }):
		return fmt.Errorf("cannot adopt %s: it belongs to group %s of fleet %s", u.Name, mark.Group, mark.Fleet)
	}
	return nil
}

// assignSlots gives each unit its mark's slot or, if adopted, the one it fits.
func assignSlots(g *fleet.Group, units []*cloud.Unit, slots map[*cloud.Unit]string) {
	taken := map[string]bool{}
	for _, u := range units {
		if !isAdopted(g, u) {
			slots[u], taken[u.Mark.Slot] = u.Mark.Slot, true
		}
	}
	next := 0
	for _, u := range units {
		switch {
		case !isAdopted(g, u):
		case g.Role == fleet.ControlPlane:
			for taken[strconv.Itoa(next)] {
				next++
			}
			slots[u], taken[strconv.Itoa(next)] = strconv.Itoa(next), true
		case g.Layout == fleet.PerZone && len(u.Zones) == 1:
			slots[u] = u.Zones[0]
		default:
			slots[u] = layout.RegionalSlot
		}
	}
}

// seat puts an existing unit in its slot, or beside the slots if it has none.
func (g *MatchedGroup) seat(u *cloud.Unit, slot string) {
	i := slices.IndexFunc(g.Matches, func(m Match) bool { return m.Want != nil && m.Want.Slot == slot })
	if i >= 0 && g.Matches[i].Have == nil {
		g.Matches[i].Have = u
		g.Matches[i].Want.Adopted = isAdopted(g.Spec, u)
		return
	}
	g.Matches = append(g.Matches, Match{Group: g.Name, Have: u})
	switch {
	case g.Spec == nil || u.Deleting:
	case i >= 0:
		g.Unsafe = append(g.Unsafe, fmt.Errorf("%s and %s would both be its unit for %s; a group has one (is its layout right?)",
			g.Matches[i].Have.Name, u.Name, describeSlot(slot)))
	case isAdopted(g.Spec, u):
		g.unfit("adopted unit %s, in %s, has no place in its zones, size and layout", u.Name, strings.Join(u.Zones, ", "))
	case slotKind(slot) != groupKind(g.Spec):
		g.Unfit = append(g.Unfit, successorError(u.Name, []cloud.Change{{Field: "layout", From: slotKind(slot), To: groupKind(g.Spec)}}))
	}
}

// checkNames finds adopted units that are missing and names that are taken.
func (g *MatchedGroup) checkNames(byName map[string]*cloud.Unit) {
	if g.Spec == nil {
		return
	}
	for _, name := range g.Spec.Adopt {
		if !slices.ContainsFunc(g.Matches, func(m Match) bool { return m.Have != nil && m.Have.Name == name }) {
			g.unfit("there is no %s to adopt in %s; correct the name, or take it out of adopt to have a new unit made", name, strings.Join(g.Spec.Zones, ", "))
		}
	}
	for _, m := range g.Matches {
		if holder := byName[m.Name()]; m.Have == nil && holder != nil && len(g.Unfit) == 0 {
			g.Unfit = append(g.Unfit, nameTakenError(holder))
		}
	}
}

func (g *MatchedGroup) unfit(format string, args ...any) {
	g.Unfit = append(g.Unfit, fmt.Errorf(format, args...))
}

func nameTakenError(holder *cloud.Unit) error {
	switch {
	case holder.Mark.Fleet != "":
		return fmt.Errorf("the name %s is taken by group %s of fleet %s; rename the group", holder.Name, holder.Mark.Group, holder.Mark.Fleet)
	case holder.Manager != "":
		return fmt.Errorf("the name %s is taken by a unit that %s runs; rename the group", holder.Name, holder.Manager)
	}
	return fmt.Errorf("%s exists and drover did not make it; to take it over add `adopt: [%s]` to the group, or else rename the group", holder.Resource, holder.Name)
}

func slotKind(slot string) string {
	if _, err := strconv.Atoi(slot); err == nil {
		return string(fleet.ControlPlane)
	}
	if slot == layout.RegionalSlot {
		return string(fleet.Regional)
	}
	return string(fleet.PerZone)
}

func groupKind(g *fleet.Group) string {
	if g.Role == fleet.ControlPlane {
		return string(g.Role)
	}
	return string(g.Layout)
}

func describeSlot(slot string) string {
	if slot == layout.RegionalSlot {
		return "all zones"
	}
	return slot
}
