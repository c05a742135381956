package amazon

import (
	"cmp"
	"maps"
	"slices"
	"strings"

	"github.com/drover-project/drover/internal/cloud"
	"github.com/drover-project/drover/internal/fleet"
	"github.com/drover-project/drover/internal/layout"
	"github.com/drover-project/drover/internal/ptr"
	"github.com/drover-project/drover/internal/slicesx"
)

// inheritsTag is on a unit that descends from an adopted one.
const inheritsTag = OwnPrefix + "inherits"

// adoptedTag is on an adopted unit that drover has marked. It names the template version that the unit was adopted with.
const adoptedTag = OwnPrefix + "adopted"

// AdoptedWith returns the value of adoptedTag. It is "" unless the tags are those of an adopted unit that drover has marked.
func AdoptedWith(tags fleet.Labels) string { return tags[adoptedTag] }

// Inherits reports whether the tags are of a unit that descends from an adopted one.
func Inherits(tags fleet.Labels) bool { return tags[inheritsTag] != "" }

// Lineage says what a unit inherits from its predecessors.
type Lineage struct {
	// Want is the unit to plan. If Inherits is set, it is a copy with Adopted set.
	Want *layout.Unit
	// Origin is the predecessor that the unit is a copy of, or nil.
	Origin *cloud.Unit
	// Inherits means that the unit's settings descend from an adopted unit's.
	// Like an adopted unit, it gets none of drover's defaults, because a default such as "no public address" could cut its machines off.
	Inherits bool
}

// LineageOf works out a unit's lineage. tagsOf returns the tags that hold a unit's mark.
func LineageOf(want *layout.Unit, have *cloud.Unit, predecessors []*cloud.Unit, tagsOf func(*cloud.Unit) fleet.Labels) Lineage {
	l := Lineage{Want: want, Inherits: tagsOf(have)[inheritsTag] != "" && !ptr.Deref(have).WasAdopted}
	// When a handover is being undone, the unit is older than its predecessors, and so is no copy of them.
	if len(predecessors) > 0 && (have == nil || have.Mark.Generation > predecessors[0].Mark.Generation) {
		l.Origin = predecessors[0]
	}
	if have == nil && l.Origin != nil {
		l.Inherits = keepsOwnSettings(want.Group, l.Origin, tagsOf(l.Origin))
	}
	if l.Inherits {
		unit, group := *want, *want.Group
		group.Labels = want.NodeLabels()
		unit.Group, unit.Adopted = &group, true
		l.Want = &unit
	}
	return l
}

// keepsOwnSettings reports whether a unit has settings that did not come from the file: it was adopted, or descends from an adopted unit.
func keepsOwnSettings(g *fleet.Group, u *cloud.Unit, tags fleet.Labels) bool {
	return !u.IsMarkedFor(g) || tags[inheritsTag] != "" || u.WasAdopted
}

// MarkTags returns the tags that a new unit is marked with.
func (l Lineage) MarkTags() fleet.Labels {
	tags := MarkTags(cloud.MarkOf(l.Want))
	if l.Inherits {
		tags[inheritsTag] = "adopted"
	}
	return tags
}

// Inherit adds to an edit the origin's entries that the unit lacks and that did not come from the file. ledger is the origin's ledger.
// If the unit is in other zones than its origin, a node label whose value is one of the origin's zones is left out.
func (l Lineage) Inherit(edit *MapEdit, path string, live, origin fleet.Labels, ledger *Ledger) {
	if l.Origin == nil {
		return
	}
	for key, value := range origin {
		_, isSet := live[key]
		_, isPut := edit.Put[key]
		ofNodes := path == "labels" || strings.HasPrefix(key, labelPrefix)
		misplaced := ofNodes && slices.Contains(l.Origin.Zones, value) && !slices.Equal(l.Origin.Zones, l.Want.Zones)
		reserved := path == "tags" && (strings.HasPrefix(key, "aws:") || strings.HasPrefix(key, "eks:") || strings.HasPrefix(key, OwnPrefix))
		if !isSet && !isPut && !misplaced && !reserved && !ledger.Claimed(path+"."+key) {
			edit.Put[key] = value
		}
	}
}

// Unclaimed returns the members of a set that someone other than the file put there.
func (l *Ledger) Unclaimed(path string, members []string) []string {
	return slices.DeleteFunc(slices.Clone(members), func(member string) bool { return l.Claimed(path + "." + member) })
}

// With returns the edit with further members in the set.
func (e SetEdit) With(members []string) SetEdit {
	members = slices.DeleteFunc(slices.Clone(members), func(member string) bool { return slices.Contains(e.From, member) })
	e.Add, e.To = slicesx.SortedSet(slices.Concat(e.Add, members)), slicesx.SortedSet(slices.Concat(e.To, members))
	return e
}

// Ledger returns the unit's ledger. tags are the unit's tags, or its origin's until the unit exists.
// inherited holds the origin's maps and sets, by path.
func (l Lineage) Ledger(tags fleet.Labels, inherited map[string]fleet.Labels) *Ledger {
	ledger := LedgerOf(l.Want.Group.Name, tags)
	ledger.adopted, ledger.inherited = l.Want.Adopted, inherited
	return ledger
}

// Anew turns a ledger that was read from the origin's tags into that of a new resource.
// Opening then writes all of its tags, including the claims on the bounds.
func (l *Ledger) Anew() {
	l.stored, l.before = nil, maps.Clone(l.last)
}

// AdoptionTags returns the edit that marks an adopted unit. template is the plan for the unit's launch template.
func (l Lineage) AdoptionTags(template TemplatePlan) MapEdit {
	tags := MarkTags(cloud.MarkOf(l.Want))
	tags[adoptedTag] = cmp.Or(template.note.from, impliedPrefix)
	return MapEdit{Put: tags}
}

// OfOwnResource returns a view of the ledger for a resource that drover has added to the unit, such as a scaling policy.
// The view shares the ledger's claims, but keeps no originals even if the unit was adopted.
func (l *Ledger) OfOwnResource() *Ledger {
	own := *l
	own.adopted = false
	return &own
}
