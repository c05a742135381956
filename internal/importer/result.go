// Package importer turns other tools' files and live cloud resources into fleets. It uses no cloud SDK directly.
package importer

import (
	"cmp"
	"fmt"
	"slices"
	"strings"

	"github.com/drover-project/drover/internal/fleet"
)

// Result is what an import found. Each group holds all its settings. When the file is written, the settings that all groups of
// a fleet share move to defaults.
type Result struct {
	Fleets  []*fleet.Fleet
	Notes   []Note
	LeftOut []LeftOut
}

// Note names something that could not be carried over, or had to be chosen. It
// is shown to the user and written as a comment, so it never holds a secret.
type Note struct {
	// Fleet is nil for a note on the whole import.
	Fleet *fleet.Fleet
	// Group and Field, a path such as "disk.type", may be empty.
	Group, Field string
	Message      string
}

func (n Note) String() string {
	parts := []string{n.Field, n.Message}
	if n.Group != "" {
		parts = slices.Insert(parts, 0, "group "+n.Group)
	}
	return strings.Join(slices.DeleteFunc(parts, func(part string) bool { return part == "" }), ": ")
}

// LeftOut is a unit that is in no fleet.
type LeftOut struct {
	Name, Reason string
}

// ObjectLeftOut names an object of another tool's file by its kind and name.
func ObjectLeftOut(at fleet.Source, kind, reason string) LeftOut {
	return LeftOut{Name: strings.TrimSpace(kind + " " + at.Text("metadata", "name")), Reason: reason}
}

func (l LeftOut) String() string { return "left out " + l.Name + ": " + l.Reason }

// Notef adds a note.
func (r *Result) Notef(f *fleet.Fleet, group, field, format string, args ...any) {
	r.Notes = append(r.Notes, Note{Fleet: f, Group: group, Field: field, Message: fmt.Sprintf(format, args...)})
}

// File returns the fleet file: a document for each fleet, with the notes as comments.
func (r *Result) File() (string, error) {
	documents := make([]string, len(r.Fleets))
	for i, f := range r.Fleets {
		var comments []fleet.Comment
		if i == 0 {
			for _, unit := range r.LeftOut {
				comments = append(comments, fleet.Comment{Text: unit.String()})
			}
		}
		for _, n := range r.Notes {
			if cmp.Or(n.Fleet, r.Fleets[0]) == f {
				comments = append(comments, fleet.Comment{Group: n.Group, Field: n.Field, Text: n.Message})
			}
		}
		text, err := fleet.Marshal(f, comments)
		if err != nil {
			return "", err
		}
		documents[i] = string(text)
	}
	return strings.Join(documents, "---\n"), nil
}
