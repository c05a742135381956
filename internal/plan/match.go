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
	"github.com/drover-project/drover/internal/slicesx"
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
	// Unsupported holds reasons why the file cannot be applied to the group. They do
	// not stand in the way of deleting it.
	Unsupported []error
	Warnings    []string

	// Evacuated are the zones that the group must stay out of. Unread are those of its zones that did not answer.
	Evacuated, Unread []string
	note              moveNote
	// aside are the matches that a plan leaves as they are.
	aside []Match
	// succeeded means that the group has a unit which took over from another.
	succeeded bool
	byName    map[string]*cloud.Unit
}

// needsApply is the error of a command that needs the unit to be as the file describes it.
// Its advice keeps the group out of its evacuated zones, to which a plain apply would bring it back.
func (g *MatchedGroup) needsApply(m Match) error {
	if g.Spec != nil && len(slicesx.Without(g.Evacuated, g.Spec.Fleet.Evacuate)) > 0 {
		return fmt.Errorf("%s is not as the file describes it; apply first, with --evacuate %s", m.Name(), strings.Join(g.Evacuated, ","))
	}
	return fmt.Errorf("%s is not as the file describes it; apply first", m.Name())
}

// MatchUnits works out which group owns each unit. Marks and adopt lists decide that, never a name alone. A zone that an
// earlier run has evacuated stays evacuated.
func MatchUnits(f *fleet.Fleet, units []*cloud.Unit, unread ...string) Matching {
	return match(f, units, unread, false)
}

// match is MatchUnits. With zonesReturn, it also ends the evacuations that the file no longer asks for.
func match(f *fleet.Fleet, units []*cloud.Unit, unread []string, zonesReturn bool) Matching {
	groups := map[string]*MatchedGroup{}
	for _, g := range f.Groups {
		groups[g.Name] = &MatchedGroup{Name: g.Name, Spec: g}
	}
	adoption := adoptionOf(f, units)
	owned, byName := map[string][]*cloud.Unit{}, map[string]*cloud.Unit{}
	for _, u := range slices.SortedFunc(slices.Values(units), compareUnits) {
		byName[u.Name] = u
		name := adoption.groupOf(u)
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
		if g := groups[name]; g.Spec != nil && !isAdopted(g.Spec, u) && u.Mark.Generation >= cloud.FirstSuccessor && !layout.IsTwinSlot(u.Mark.Slot) {
			g.succeeded = true
		}
	}

	placed, slots := layout.Placement{}, map[*cloud.Unit]string{}
	for _, g := range f.Groups {
		matched := groups[g.Name]
		matched.note = newestMoveNote(f, owned[g.Name])
		matched.Evacuated = matched.zonesOut(owned[g.Name], unread, zonesReturn)
		matched.assignSlots(owned[g.Name], slots)
		for _, u := range owned[g.Name] {
			if len(u.Zones) > 0 && g.Role == fleet.ControlPlane {
				placed[layout.Member{Group: g.Name, Slot: slots[u]}] = u.Zones[0]
			}
		}
	}
	for _, want := range layout.WithTwins(layout.UnitsOutside(f, placed, func(g *fleet.Group) []string { return groups[g.Name].Evacuated })) {
		g := groups[want.Group.Name]
		g.Matches = append(g.Matches, Match{Group: g.Name, Want: &want, Slot: want.Slot})
	}

	matching := make(Matching, 0, len(groups))
	for _, name := range slices.Sorted(maps.Keys(groups)) {
		g := groups[name]
		slices.SortStableFunc(owned[name], func(a, b *cloud.Unit) int { return g.precedence(b) - g.precedence(a) })
		for _, u := range owned[name] {
			g.seat(u, slots[u])
		}
		g.markUnknown(unread)
		if g.byName = byName; g.Spec != nil {
			adoption.check(g)
			if len(g.Unread) == 0 {
				adoption.checkMissing(g)
			}
			g.warnOfUnmarked()
			g.checkNames()
		}
		matching = append(matching, g)
	}
	return matching
}

func compareUnits(a, b *cloud.Unit) int {
	return cmp.Or(strings.Compare(a.Name, b.Name), strings.Compare(a.Zone, b.Zone))
}

// precedence ranks units that compete for one slot. The highest gets the slot.
func (g *MatchedGroup) precedence(u *cloud.Unit) int {
	switch {
	case g.Spec == nil, !g.succeeded && !layout.IsTwinSlot(u.Mark.Slot):
		return 0
	case u.Deleting:
		return -1
	}
	return Match{Have: u}.generation(g.Spec)
}

// isAdopted reports whether the unit lacks the group's mark, so that only the adopt list makes it the group's.
func isAdopted(g *fleet.Group, u *cloud.Unit) bool { return !u.IsMarkedFor(g) }

func refuseAdoption(f *fleet.Fleet, group string, u *cloud.Unit) error {
	switch mark := u.Mark; {
	case mark.Fleet == f.Name && mark.Group == group:
	case u.Manager == "CloudFormation":
		return fmt.Errorf("cannot adopt %s: CloudFormation runs it, and would undo drover's changes; delete its stack and retain the resources first, and let drover call cloudformation:DescribeStacks", u.Name)
	case u.Manager != "":
		return fmt.Errorf("cannot adopt %s: %s runs it, and would undo drover's changes", u.Name, u.Manager)
	case mark.Fleet != "" && mark.Fleet != f.Name,
		mark.Fleet != "" && slices.ContainsFunc(f.Groups, func(g *fleet.Group) bool { return g.Name == mark.Group }):
		return fmt.Errorf("cannot adopt %s: it belongs to group %s of fleet %s", u.Name, mark.Group, mark.Fleet)
	}
	return nil
}

// assignSlots gives each unit its mark's slot or, if adopted, the one it fits.
func (matched *MatchedGroup) assignSlots(units []*cloud.Unit, slots map[*cloud.Unit]string) {
	g, taken := matched.Spec, map[string]bool{}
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
		case len(u.Zones) == 1 && (g.Layout == fleet.PerZone || len(g.Adopt) > 1 && matched.layoutIsMeant()):
			slots[u] = u.Zones[0]
		default:
			slots[u] = layout.RegionalSlot
		}
	}
}

// seat matches an existing unit with the wanted unit of its slot. If the slot is taken or not wanted, it adds a Match
// without a Want. Of several generations the newest gets the slot, though chooseSuccessor may later prefer another.
func (g *MatchedGroup) seat(u *cloud.Unit, slot string) {
	m := Match{Group: g.Name, Have: u, Slot: slot}
	i := slices.IndexFunc(g.Matches, func(m Match) bool { return m.Want != nil && m.Slot == slot })
	if i >= 0 && g.Matches[i].Have == nil {
		g.Matches[i].Have = u
		g.Matches[i].Want.Adopted = keepsOwnSettings(g.Spec, u)
		return
	}
	// A per-zone group of size 0 wants no unit, so none can take over.
	hasHeirs := slices.ContainsFunc(g.Matches, func(m Match) bool { return m.Want != nil })
	switch {
	case g.Spec == nil || u.Deleting, m.IsTwin() && !g.Spec.HasFallback():
	case i >= 0:
		seated := g.Matches[i]
		if m.Superseded = true; max(seated.generation(g.Spec), m.generation(g.Spec)) < cloud.FirstSuccessor || seated.generation(g.Spec) == m.generation(g.Spec) {
			g.Unsafe = append(g.Unsafe, fmt.Errorf("%s and %s both cover %s, but the group can have only one unit there; check its layout and its adopt list",
				seated.Have.Name, u.Name, describeSlot(slot)))
		}
	case slotKind(slot) == groupKind(g.Spec) && (!isAdopted(g.Spec, u) || g.hasLeftZone(u)):
	case slotKind(slot) == groupKind(g.Spec), isAdopted(g.Spec, u) && (!g.layoutIsMeant() || !hasHeirs):
		g.unsupported("adopted unit %s, in %s, does not fit the group's zones, size and layout; change those to include it, or take it out of adopt", u.Name, strings.Join(u.Zones, ", "))
	case slotKind(slot) == string(fleet.ControlPlane) || g.Spec.Role == fleet.ControlPlane:
		g.unsupported("%s cannot change its role to or from control-plane; add a group of another name, apply, then remove this one and apply with --prune", u.Name)
	default:
		m.Superseded = hasHeirs
	}
	g.Matches = append(g.Matches, m)
}

// hasLeftZone reports whether the file has dropped the zone of one of several adopted units, which is then deleted like any other.
func (g *MatchedGroup) hasLeftZone(u *cloud.Unit) bool {
	return len(g.Spec.Adopt) > 1 && len(u.Zones) == 1 && !slices.Contains(g.Spec.Zones, u.Zones[0]) && g.Spec.Role != fleet.ControlPlane
}

// layoutIsMeant reports whether adopted units are to be moved to the group's layout. That takes an explicit layout in the
// file, or an earlier handover. A default layout that does not fit them is more likely an oversight.
func (g *MatchedGroup) layoutIsMeant() bool { return g.Spec.Source.Has("layout") || g.succeeded }

// checkNames refuses to create a unit whose name an existing unit already has.
func (g *MatchedGroup) checkNames() {
	if len(g.formerLayout()) > 0 {
		return // successors have other names
	}
	for _, m := range g.Matches {
		if holder := g.byName[m.Name()]; m.Have == nil && holder != nil && len(g.Unsupported) == 0 {
			g.Unsupported = append(g.Unsupported, nameTakenError(holder))
		}
	}
}

// formerLayout returns the units that are left from another layout.
func (g *MatchedGroup) formerLayout() []Match {
	return slices.DeleteFunc(slices.Clone(g.Matches), func(m Match) bool { return !m.Superseded || slotKind(m.Slot) == groupKind(g.Spec) })
}

func (g *MatchedGroup) unsupported(format string, args ...any) {
	g.Unsupported = append(g.Unsupported, fmt.Errorf(format, args...))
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
	if layout.SpotSlot(slot) == layout.RegionalSlot {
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
