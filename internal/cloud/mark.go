package cloud

import (
	"fmt"
	"strconv"
	"strings"

	"github.com/drover-project/drover/internal/fleet"
	"github.com/drover-project/drover/internal/layout"
)

// MarkVersion starts every mark that is written as text.
const MarkVersion = "drover/v1"

// FirstSuccessor is the lowest generation of a unit that took over from another. Even the successor of an adopted unit,
// which is generation 0, starts here. So the mark alone shows that a unit is a successor.
const FirstSuccessor = 2

// Mark identifies a unit as drover's. It is written when the unit is created, or on an adopted unit by --mark-adopted.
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

// ReadMark builds a Mark from its parts. It returns the zero Mark if a part is missing or the generation is not a positive number.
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

// OptionalField returns " key=value" to append to a mark's text, or "" if there is no value.
func OptionalField(key, value string) string {
	if value == "" {
		return ""
	}
	return " " + key + "=" + value
}

// PartMark is the update that gives an adopted unit its mark.
const PartMark = "mark"

// MarkEdit returns the PartMark update for the resource that is to hold the mark.
func MarkEdit(at Resource, want *layout.Unit) Edit {
	return Edit{Action: Update, Resource: at, Part: PartMark, Changes: []Change{{Field: "mark", To: MarkOf(want).String()}}}
}

// IsMarkedFor reports whether the unit has the group's mark.
func (u *Unit) IsMarkedFor(g *fleet.Group) bool {
	return u.Mark.Fleet == g.Fleet.Name && u.Mark.Group == g.Name
}
