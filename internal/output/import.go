package output

import (
	"strings"

	"github.com/drover-project/drover/internal/importer"
)

// Import is the result of an import, together with the text of the fleet file that it produced.
type Import struct {
	*importer.Result
	File string
}

// ImportJSON is the result of import.
type ImportJSON struct {
	Header
	File    string           `json:"file"`
	Notes   []importNoteJSON `json:"notes"`
	LeftOut []leftOutJSON    `json:"leftOut"`
}

type importNoteJSON struct {
	Fleet   string `json:"fleet,omitempty"`
	Group   string `json:"group,omitempty"`
	Field   string `json:"field,omitempty"`
	Message string `json:"message"`
}

type leftOutJSON struct {
	Name   string `json:"name"`
	Reason string `json:"reason"`
}

// JSON returns the result of an import that ended with err.
func (i Import) JSON(err error) ImportJSON {
	result := ImportJSON{Header: NewHeader(err), File: i.File, Notes: []importNoteJSON{}, LeftOut: []leftOutJSON{}}
	for _, n := range i.Notes {
		note := importNoteJSON{Group: n.Group, Field: n.Field, Message: n.Message}
		if n.Fleet != nil {
			note.Fleet = n.Fleet.Name
		}
		result.Notes = append(result.Notes, note)
	}
	for _, unit := range i.LeftOut {
		result.LeftOut = append(result.LeftOut, leftOutJSON(unit))
	}
	return result
}

// NotesText returns what was left out and what was not carried over, a line each.
func (i Import) NotesText() string {
	var text strings.Builder
	for _, unit := range i.LeftOut {
		text.WriteString(Plain(unit.String()) + "\n")
	}
	for _, n := range i.Notes {
		where := ""
		if n.Fleet != nil && len(i.Fleets) > 1 {
			where = "fleet " + n.Fleet.Name + ": "
		}
		text.WriteString(Plain("note: "+where+n.String()) + "\n")
	}
	return text.String()
}
