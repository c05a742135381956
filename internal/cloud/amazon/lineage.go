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

// adoptedTag is on an adopted unit that has been marked, and names the template version that it had then.
const adoptedTag = OwnPrefix + "adopted"

// AdoptedWith returns a TemplateUser's AdoptedWith, which is "" unless the tags are of such a unit.
func AdoptedWith(tags fleet.Labels) string { return tags[adoptedTag] }

// Inherits reports whether the tags are of a unit that descends from an adopted one.
func Inherits(tags fleet.Labels) bool { return tags[inheritsTag] != "" }

// Lineage is what a unit takes from those before it.
type Lineage struct {
	// Want is the unit to plan. One that inherits counts as adopted.
	Want *layout.Unit
	// Origin is the predecessor that the unit is a copy of, or nil.
	Origin *cloud.Unit
	// Inherits means that the unit's settings began as an adopted unit's. It gets no
	// default either: one such as "no public address" could cut its machines off.
	Inherits bool
}

// LineageOf works out a unit's lineage. tagsOf returns the tags that hold a unit's mark.
func LineageOf(want *layout.Unit, have *cloud.Unit, predecessors []*cloud.Unit, tagsOf func(*cloud.Unit) fleet.Labels) Lineage {
	l := Lineage{Want: want, Inherits: tagsOf(have)[inheritsTag] != "" && !ptr.Deref(have).WasAdopted}
	// Where a handover is being undone, the unit is older than its predecessors.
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

// Inherit adds to an edit the origin's entries that the unit lacks and that did
// not come from the file. ledger is the origin's. A node label that names one of
// its zones would be false in others.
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

// Ledger returns the unit's, given its tags or else, until it exists, its origin's.
// inherited holds the origin's maps, by path.
func (l Lineage) Ledger(tags fleet.Labels, inherited map[string]fleet.Labels) *Ledger {
	ledger := LedgerOf(l.Want.Group.Name, tags)
	ledger.adopted, ledger.inherited = l.Want.Adopted, inherited
	return ledger
}

// Anew makes this the ledger of a new resource, which has been planned against its origin's.
func (l *Ledger) Anew() {
	l.stored, l.before = nil, maps.Clone(l.last)
}

// AdoptionTags returns the tags that mark an adopted unit, whose template has this plan.
func (l Lineage) AdoptionTags(template TemplatePlan) MapEdit {
	tags := MarkTags(cloud.MarkOf(l.Want))
	tags[adoptedTag] = cmp.Or(template.note.from, impliedPrefix)
	return MapEdit{Put: tags}
}

// OfOwnResource returns the same ledger for the settings of something that drover has added to the unit, which has no originals.
func (l *Ledger) OfOwnResource() *Ledger {
	own := *l
	own.adopted = false
	return &own
}
