package output

import (
	"strconv"
	"strings"

	"github.com/drover-project/drover/internal/fleet"
)

// maxDiagnostics is how many diagnostics of each severity the text shows. JSON has them all.
const maxDiagnostics = 100

// Diagnostics are the problems of a run's fleet files.
type Diagnostics []fleet.Diagnostic

// Text shows each diagnostic with its source line.
func (list Diagnostics) Text() string {
	var out page
	shown := map[fleet.Severity]int{}
	hidden := 0
	for _, d := range list {
		// Each severity has its own limit, so that warnings cannot crowd out an error.
		if shown[d.Severity]++; shown[d.Severity] > maxDiagnostics {
			hidden++
			continue
		}
		label := red("Error:")
		if d.Severity == fleet.Warning {
			label = yellow("Warning:")
		}
		out.line("%s %s", label, Plain(d.String()))
		if text, column := d.Excerpt(); text != "" && d.Severity == fleet.Error {
			number := strconv.Itoa(d.Line)
			out.line("  %s | %s", number, Plain(strings.ReplaceAll(text, "\t", " ")))
			out.line("  %s | %s%s", strings.Repeat(" ", len(number)), strings.Repeat(" ", max(column-1, 0)), red("^"))
		}
	}
	if hidden > 0 {
		out.line("… and %d more; -o json lists them all.", hidden)
	}
	return out.String()
}

// Warnings returns the warnings, a line each.
func (list Diagnostics) Warnings() []string {
	var warnings []string
	for _, d := range list {
		if d.Severity == fleet.Warning {
			warnings = append(warnings, d.String())
		}
	}
	return warnings
}

// ValidationJSON is the result of validate, and of any command whose files have errors.
type ValidationJSON struct {
	Header
	Valid       bool             `json:"valid"`
	Fleets      []fleetJSON      `json:"fleets"`
	Diagnostics []diagnosticJSON `json:"diagnostics"`
}

type fleetJSON struct {
	Name     string         `json:"name"`
	Platform fleet.Platform `json:"platform"`
	Scope    string         `json:"scope"`
	Groups   int            `json:"groups"`
}

type diagnosticJSON struct {
	Severity fleet.Severity `json:"severity"`
	File     string         `json:"file"`
	Line     int            `json:"line"`
	Column   int            `json:"column"`
	Message  string         `json:"message"`
}

// JSON returns the diagnostics for scripts.
func (list Diagnostics) JSON(fleets []*fleet.Fleet, err error) ValidationJSON {
	out := ValidationJSON{Header: NewHeader(err), Valid: err == nil, Fleets: []fleetJSON{}, Diagnostics: []diagnosticJSON{}}
	for _, f := range fleets {
		out.Fleets = append(out.Fleets, fleetJSON{Name: f.Name, Platform: f.Platform(), Scope: f.Scope(), Groups: len(f.Groups)})
	}
	for _, d := range list {
		out.Diagnostics = append(out.Diagnostics, diagnosticJSON{Severity: d.Severity, File: d.File, Line: d.Line, Column: d.Column, Message: d.Message})
	}
	return out
}

// ErrorText returns an error for a terminal, a line for each of its parts.
func ErrorText(err error) string {
	var out page
	advice := false
	for line := range strings.Lines(err.Error()) {
		// What follows a blank line is advice, as in cobra's "Did you mean this?".
		if text := Plain(strings.TrimSpace(line)); text == "" {
			advice = true
		} else if advice {
			out.line("  %s", text)
		} else {
			out.line("%s %s", red("Error:"), text)
		}
	}
	return out.String()
}
