package cloud

import (
	"fmt"
	"slices"
	"strconv"
	"strings"

	"github.com/drover-project/drover/internal/fleet"
	"github.com/drover-project/drover/internal/layout"
)

// MarkVersion starts every mark that is written as text.
const MarkVersion = "drover/v1"

// Mark is written on a unit when it is made, and never changes.
type Mark struct {
	Fleet, Group, Slot string
	// Generation counts from 1.
	Generation int
}

// MarkOf returns the mark of a new unit.
func MarkOf(u *layout.Unit) Mark {
	return Mark{Fleet: u.Group.Fleet.Name, Group: u.Group.Name, Slot: u.Slot, Generation: max(u.Generation, 1)}
}

// String returns the mark as one line of text.
func (m Mark) String() string {
	return fmt.Sprintf("%s fleet=%s group=%s slot=%s generation=%d", MarkVersion, m.Fleet, m.Group, m.Slot, m.Generation)
}

// ParseMark reads what String wrote. It returns the zero Mark for other text.
func ParseMark(text string) Mark {
	return ReadMark(MarkField(text, "fleet"), MarkField(text, "group"), MarkField(text, "slot"), MarkField(text, "generation"))
}

// ReadMark returns the zero Mark if a part is missing, or the generation is none that drover writes.
func ReadMark(fleet, group, slot, generation string) Mark {
	n, err := strconv.ParseInt(generation, 10, 32)
	if err != nil || n < 1 || fleet == "" || group == "" || slot == "" {
		return Mark{}
	}
	return Mark{Fleet: fleet, Group: group, Slot: slot, Generation: int(n)}
}

// MarkField returns the value of key=value in a line that starts with
// MarkVersion. Other keys are ignored, so that later releases can add some.
func MarkField(text, key string) string {
	rest, ok := strings.CutPrefix(text, MarkVersion+" ")
	if !ok {
		return ""
	}
	for word := range strings.FieldsSeq(rest) {
		if name, value, _ := strings.Cut(word, "="); name == key {
			return value
		}
	}
	return ""
}

// Owner tells adapters which units are worth a closer look.
type Owner struct {
	fleet    string
	adopters map[string]*fleet.Group
}

// NewOwner returns the Owner of a fleet's units.
func NewOwner(f *fleet.Fleet) Owner {
	o := Owner{fleet: f.Name, adopters: map[string]*fleet.Group{}}
	for _, g := range f.Groups {
		for _, name := range g.Adopt {
			o.adopters[name] = g
		}
	}
	return o
}

// GroupOf returns the group that adopts the unit or is marked on it, or "".
func (o Owner) GroupOf(u *Unit) string {
	// A zonal name may stand in other zones too, for units that are not the group's.
	if g := o.adopters[u.Name]; g != nil && (u.Zone == "" || slices.Contains(g.Zones, u.Zone)) {
		return g.Name
	}
	if u.Mark.Fleet == o.fleet {
		return u.Mark.Group
	}
	return ""
}

// Adopts reports whether some group names the unit in adopt.
func (o Owner) Adopts(name string) bool { return o.adopters[name] != nil }
