package plan

import (
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/drover-project/drover/internal/cloud"
	"github.com/drover-project/drover/internal/fleet"
	"github.com/drover-project/drover/internal/slicesx"
)

// adoption says which units the entries of a fleet's adopt lists stand for.
type adoption struct {
	cloud.Owner
	// named holds, by adopt entry, every unit that the entry could mean.
	named map[string][]*cloud.Unit
	// standing holds the groups that own at least one unit according to Owner.GroupOf.
	standing map[string]bool
}

func adoptionOf(f *fleet.Fleet, units []*cloud.Unit) adoption {
	a := adoption{Owner: cloud.NewOwner(f), named: map[string][]*cloud.Unit{}, standing: map[string]bool{}}
	for _, u := range units {
		a.standing[a.GroupOf(u)] = true
		if g, entry := a.Adopter(u.Resource); g != nil {
			a.named[entry] = append(a.named[entry], u)
		}
	}
	return a
}

// groupOf is Owner.GroupOf, extended to an adopted unit whose zone has left the file. Such a unit could as
// well be someone else's. So it counts only if no other unit matches the entry, the group has other units,
// and the unit is named after its zone.
func (a adoption) groupOf(u *cloud.Unit) string {
	if g, entry := a.Adopter(u.Resource); g != nil && len(a.named[entry]) == 1 && a.standing[g.Name] && isNamedAfterZone(u) {
		return g.Name
	}
	return a.GroupOf(u)
}

// isNamedAfterZone recognises names such as web-us-west1-b, web-1b and web-b.
func isNamedAfterZone(u *cloud.Unit) bool {
	if u.Zone == "" {
		return false
	}
	rest, endsInLetter := strings.CutSuffix(u.Name, u.Zone[len(u.Zone)-1:])
	return strings.Contains(u.Name, u.Zone) || endsInLetter && strings.TrimRight(rest, "-0123456789") != rest
}

// check refuses an adopt entry that matches both a regional unit and a zonal one. It warns of a unit that has an adopted
// name but is left alone because it lies outside the group's zones.
func (a adoption) check(g *MatchedGroup) {
	for _, entry := range g.Spec.Adopt {
		units := a.named[entry]
		fullNames := slicesx.Map(units, func(u *cloud.Unit) string { return a.FullName(u.Resource) })
		switch outside := slicesx.Filter(units, func(u *cloud.Unit) bool { return a.groupOf(u) != g.Name }); {
		case len(units) > 1 && slices.ContainsFunc(units, func(u *cloud.Unit) bool { return u.Zone == "" }):
			g.Unsafe = append(g.Unsafe, fmt.Errorf("%s: %s could be %s; write the one that is meant in full",
				g.Spec.Source.At("adopt").Item(entry), entry, strings.Join(fullNames, " or ")))
		case len(outside) > 0 && len(outside) < len(units):
			name := a.FullName(outside[0].Resource)
			g.Warnings = append(g.Warnings, fmt.Sprintf("%s lies outside the group's zones, and is left as it is; if it is the group's and is to go, add %s to adopt", name, name))
		}
	}
}

// checkMissing reports the adopt entries that match none of the group's units. If a new unit would be created instead, the
// entry may be a typing error, so the group is refused.
func (a adoption) checkMissing(g *MatchedGroup) {
	makesUnit := slices.ContainsFunc(g.Matches, func(m Match) bool { return m.Have == nil && !m.IsTwin() })
	hasUnit := slices.ContainsFunc(g.Matches, func(m Match) bool { return m.Have != nil })
	for _, entry := range g.Spec.Adopt {
		switch {
		case slices.ContainsFunc(a.named[entry], func(u *cloud.Unit) bool { return a.groupOf(u) == g.Name }):
		case g.succeeded && len(g.Spec.MachineTypes) == 0:
			g.Warnings = append(g.Warnings, fmt.Sprintf("adopt names %s, which a successor has replaced; set the group's machineTypes, and then remove that name from adopt", entry))
		case g.succeeded:
			g.Warnings = append(g.Warnings, fmt.Sprintf("adopt names %s, which a successor has replaced; it can leave the file", entry))
		case hasUnit && len(a.named[entry]) > 0:
			names := strings.Join(slicesx.Map(a.named[entry], func(u *cloud.Unit) string { return a.FullName(u.Resource) }), " or ")
			g.unsupported("%s lies outside the group's zones; to have it deleted, write it in adopt as %s, and to leave it running, take it out of adopt", entry, names)
		case hasUnit && !makesUnit:
			g.Warnings = append(g.Warnings, fmt.Sprintf("adopt names %s, which does not exist and is not needed; it can leave the file", entry))
		default:
			g.unsupported("there is no %s to adopt in %s; correct the name, or take it out of adopt to have a new unit made", entry, strings.Join(g.Spec.Zones, ", "))
		}
	}
}

// warnOfUnmarked warns if a new group is about to be created beside unmarked units that have its name. The
// user may have meant to adopt them.
func (g *MatchedGroup) warnOfUnmarked() {
	if len(g.Spec.Adopt) > 0 || slices.ContainsFunc(g.Matches, func(m Match) bool { return m.Have != nil }) {
		return
	}
	alike := map[string]bool{}
	for _, zone := range g.Spec.Zones {
		for _, name := range []string{g.Name, g.Name + "-" + zone, g.Name + "-" + zone[max(len(zone)-1, 0):]} {
			if u := g.byName[name]; u != nil && u.Mark == (cloud.Mark{}) && u.Manager == "" {
				alike[name] = true
			}
		}
	}
	if len(alike) > 0 {
		g.Warnings = append(g.Warnings, fmt.Sprintf("it is made anew beside %s, which has no mark; if that is this group's, name it in adopt, "+
			"which can leave the file after `drover apply --mark-adopted`", strings.Join(slices.Sorted(maps.Keys(alike)), ", ")))
	}
}

// keepsOwnSettings reports whether a unit is adopted, or was until it was marked.
func keepsOwnSettings(g *fleet.Group, u *cloud.Unit) bool { return isAdopted(g, u) || u.WasAdopted }
