package plan

import (
	"fmt"
	"slices"
	"strings"

	"github.com/drover-project/drover/internal/cloud"
	"github.com/drover-project/drover/internal/fleet"
	"github.com/drover-project/drover/internal/layout"
	"github.com/drover-project/drover/internal/ptr"
	"github.com/drover-project/drover/internal/slicesx"
)

// zonesOut returns the zones that the group must stay out of: those that are being evacuated, and those that an earlier run
// evacuated and that may not return yet.
func (g *MatchedGroup) zonesOut(units []*cloud.Unit, unread []string, zonesReturn bool) []string {
	asked, noted := g.Spec.Fleet.Evacuate, g.note.zonesThatAre(evacuated)
	// No zone returns while the size of a zone in use is unknown. Nor can a regional unit gain a zone
	// while one of its zones is unread.
	inUseIsUnread := len(slicesx.Without(slicesx.Within(g.Spec.Zones, unread), slices.Concat(asked, noted))) > 0
	stayOut := slicesx.Filter(noted, func(zone string) bool {
		cannotJoin := g.Spec.Layout == fleet.Regional &&
			slices.ContainsFunc(units, func(u *cloud.Unit) bool { return len(u.Unread) > 0 && !slices.Contains(u.Zones, zone) })
		return !zonesReturn || inUseIsUnread || cannotJoin || slices.Contains(unread, zone)
	})
	out := layout.Leaves(g.Spec, slices.Concat(asked, stayOut))
	if len(out) == 0 {
		out = layout.Leaves(g.Spec, asked)
	}
	// An evacuated zone that has left the file stays in the note while it is unread, because its machines cannot be removed yet.
	return slices.Sorted(slices.Values(slices.Concat(out, slicesx.Within(slicesx.Without(noted, g.Spec.Zones), unread))))
}

// markUnknown sets Unknown on the units that lie, or may lie, wholly or partly in a zone that did not answer.
func (g *MatchedGroup) markUnknown(unread []string) {
	if g.Spec != nil {
		g.Unread = slicesx.Within(unread, slices.Concat(g.Spec.Zones, g.Evacuated))
	}
	exists := slices.ContainsFunc(g.Matches, func(m Match) bool { return m.Have != nil })
	for i := range g.Matches {
		switch m := &g.Matches[i]; {
		case m.Have != nil:
			// An adopted regional unit can be read while its only zone cannot, but its successors would lie in that zone.
			slotIsUnread := m.Want != nil && m.Want.Zonal() && !m.Want.Evacuated && slices.Contains(unread, m.Want.Zones[0])
			m.Unknown = slotIsUnread || len(m.Have.Unread) > 0 && !m.doesWithoutUnread()
		case g.Spec.Role == fleet.ControlPlane:
			m.Unknown = len(g.Unread) > 0 || exists && len(unread) > 0 // a member stays in its zone, whatever the file says
		default:
			m.Unknown = len(slicesx.Without(m.Want.Zones, unread)) == 0 || !m.Want.Zonal() && len(g.Unread) > 0 && len(g.Spec.Adopt) > 0 && !exists
		}
	}
	// An evacuated zone needs no unit.
	g.Matches = slices.DeleteFunc(g.Matches, func(m Match) bool { return m.Have == nil && m.Want.Evacuated && !m.Unknown })
	if g.Spec == nil || len(g.Unread) == 0 && g.hasUnknown() {
		g.Unread = unread
	}
}

// doesWithoutUnread reports whether the unit can be planned in spite of unread zones. Those must be evacuated, and every
// zone that the unit is to keep must be one that it already has and that answers.
func (m Match) doesWithoutUnread() bool {
	return m.Want != nil && m.Want.Narrowed && len(slicesx.Without(m.Want.Zones, slicesx.Without(m.Have.Zones, m.Have.Unread))) == 0
}

func (g *MatchedGroup) hasUnknown() bool {
	return slices.ContainsFunc(g.Matches, func(m Match) bool { return m.Unknown })
}

// setUnknownAside moves the unknown units out of the group's matches, and returns them. It moves all the group's units if
// they cannot be changed separately: in a control plane, in a regional group, and during a change of layout.
func (g *MatchedGroup) setUnknownAside() (aside []*Unit) {
	var whole bool
	if g.Spec != nil {
		whole = len(g.Unread) > 0 && len(g.formerLayout()) > 0 || g.hasUnknown() && groupKind(g.Spec) != string(fleet.PerZone)
	}
	g.Matches = slices.DeleteFunc(g.Matches, func(m Match) bool {
		if m.Unknown || whole {
			aside, g.aside = append(aside, &Unit{Match: m}), append(g.aside, m)
		}
		return m.Unknown || whole
	})
	return aside
}

// checkWayOut refuses to move a group's machines if none of the zones that would get them answers.
func (g *MatchedGroup) checkWayOut() error {
	if len(g.Evacuated) == 0 || !g.Moves() {
		return nil
	}
	stays := slicesx.Without(g.Spec.Zones, g.Evacuated)
	if len(slicesx.Without(stays, g.Unread)) > 0 {
		return nil
	}
	return fmt.Errorf("its machines would move from %s to %s, which does not answer; evacuate that zone too, or instead",
		strings.Join(g.Evacuated, ", "), strings.Join(stays, ", "))
}

// IsWaivedByEvacuation reports whether the unit's zone is evacuated, so that a run can succeed even if the unit is unknown.
func (m Match) IsWaivedByEvacuation() bool { return m.Want != nil && m.Want.Evacuated }

// warnOfZones says what an evacuation leaves where it is, and what could not be read.
func (p *Planner) warnOfZones(g *MatchedGroup, planned *Group) {
	warn := func(format string, args ...any) {
		planned.warnings = append(planned.warnings, fmt.Sprintf(format, args...))
	}
	inPart := slices.ContainsFunc(g.Matches, func(m Match) bool { return len(ptr.Deref(m.Have).Unread) > 0 })
	if gone := slicesx.Within(g.Unread, g.Evacuated); len(gone) > 0 && !p.Destroy && (inPart || len(planned.Unknown) > 0 || len(slicesx.Without(gone, g.Spec.Zones)) > 0) && len(planned.Unconfirmed(false)) == 0 {
		planned.LeftToDo = fmt.Sprintf("%s does not answer, so its old machines are not removed yet; run this again once it does", strings.Join(gone, ", "))
		warn("%s", planned.LeftToDo)
	}
	isPool := p.Differ.Capabilities().PerZoneSize && g.Spec != nil && g.Spec.Layout == fleet.Regional
	planned.Stranded = !p.Destroy && len(g.Evacuated) == 0 && len(g.Unread) > 0 && len(slicesx.Without(g.Unread, p.Fleet.Evacuate)) == 0
	if len(planned.Unconfirmed(p.Destroy)) > 0 && !planned.Stranded {
		advice := "; run this again once it answers"
		if zones := slicesx.Without(g.Unread, g.Evacuated); g.Spec != nil && !p.Destroy && len(layout.Leaves(g.Spec, zones)) > 0 {
			advice += ", or pass --evacuate " + strings.Join(zones, ",")
		} else if isPool && !p.Destroy {
			advice += "; a pool takes no new zone until then, so add another group for the other zones"
		}
		planned.WhyUnknown = strings.Join(g.Unread, ", ") + " does not answer" + advice
		warn("some units are unknown, and are left as they are: %s", planned.WhyUnknown)
	}
	if g.Spec == nil || p.Destroy {
		return
	}
	switch stays := slicesx.Without(slicesx.Within(g.Spec.Zones, p.Fleet.Evacuate), g.Evacuated); {
	case len(stays) == 0:
	case g.Spec.Role == fleet.ControlPlane:
		warn("it stays in %s, because a control-plane member never moves; check that the others keep their quorum", strings.Join(stays, ", "))
	case isPool && len(g.Unread) > 0:
		warn("it stays in %s, because it has no other zone; add another group for the other zones", strings.Join(stays, ", "))
	default:
		warn("it stays in %s, because it has no other zone; add one to its zones to have it moved", strings.Join(stays, ", "))
	}
}

// warnOfUnusedZones warns of zones that do not answer and that no group lists. An earlier file may have left units there.
func (p *Planner) warnOfUnusedZones(out *Plan, groups Matching, unread []string) {
	for _, g := range groups {
		if g.Spec != nil {
			unread = slicesx.Without(unread, slices.Concat(g.Spec.Zones, g.Evacuated))
		}
	}
	advice := "if you have just removed this zone from a group, add it back and pass --evacuate, so that drover replaces its machines in other zones"
	if p.Destroy {
		advice = "if one ever did, destroy again once it answers"
	}
	if len(unread) > 0 {
		out.Warnings = append(out.Warnings, fmt.Sprintf("%s does not answer, and no group lists it; %s", strings.Join(unread, ", "), advice))
	}
}

// Unconfirmed returns the unknown units that keep a run from being done. For a destroy that is all of them.
func (g *Group) Unconfirmed(destroys bool) []*Unit {
	return slicesx.Filter(g.Unknown, func(u *Unit) bool { return destroys || !u.IsWaivedByEvacuation() })
}
