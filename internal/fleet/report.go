package fleet

import (
	"cmp"
	"fmt"
	"slices"
	"strings"
	"unicode/utf8"
)

// Severity says whether a diagnostic stops the run.
type Severity string

// The severities.
const (
	Error   Severity = "error"
	Warning Severity = "warning"
)

// Diagnostic is one problem in a fleet file. Line is 0 if the problem has no position.
type Diagnostic struct {
	Severity Severity
	File     string
	Line     int
	Column   int
	Message  string

	source *file
	// quiet hides the source line from the excerpt. keyOnly hides only the part after the line's key.
	quiet, keyOnly bool
	// forPlan marks what matters only if drover itself makes the machines.
	forPlan bool
	// open marks a forPlan diagnostic that a rendered Terraform module works around, usually with a variable.
	open bool
}

// String returns the position and the message.
func (d Diagnostic) String() string {
	if d.Line == 0 {
		return d.File + ": " + d.Message
	}
	return fmt.Sprintf("%s:%d:%d: %s", d.File, d.Line, d.Column, d.Message)
}

// Excerpt returns the source line, and the diagnostic's column within that text, counted from 1. It returns ""
// if the line may hold a secret.
func (d Diagnostic) Excerpt() (text string, column int) {
	if d.quiet {
		return "", 0
	}
	text, column = d.source.excerpt(d.Line, d.Column)
	if key, _, found := strings.Cut(text, ":"); found && d.keyOnly {
		if text = key + ": …"; column > utf8.RuneCountInString(key) {
			return "", 0 // the key at fault lies in the part that is withheld
		}
	}
	return text, column
}

// Report gathers diagnostics, so that one run shows them all. The zero value
// is ready to use.
type Report struct {
	// Included are the paths of the base files and the user data files that the fleets name, even those that could not be read.
	Included []string

	list   []Diagnostic
	seen   map[Diagnostic]bool
	broken map[place]bool
	errors int
}

type place struct {
	source       *file
	line, column int
}

// Errorf adds an error.
func (r *Report) Errorf(at Source, format string, args ...any) {
	r.add(at.diagnostic(Error, fmt.Sprintf(format, args...)))
}

// Warnf adds a warning.
func (r *Report) Warnf(at Source, format string, args ...any) {
	r.add(at.diagnostic(Warning, fmt.Sprintf(format, args...)))
}

// Failed reports whether there is an error.
func (r *Report) Failed() bool { return r.errors > 0 }

// Diagnostics returns everything reported, in file order.
func (r *Report) Diagnostics() []Diagnostic {
	slices.SortStableFunc(r.list, func(a, b Diagnostic) int {
		return cmp.Or(strings.Compare(a.File, b.File), a.Line-b.Line, a.Column-b.Column)
	})
	return r.list
}

// unreadable adds an error about a value that could not be decoded. It suppresses later diagnostics at that position, which would only be
// about the zero value that took its place.
func (r *Report) unreadable(at Source, message string) {
	r.addUnreadable(at.diagnostic(Error, message))
}

func (r *Report) addUnreadable(d Diagnostic) {
	r.add(d)
	if r.broken == nil {
		r.broken = map[place]bool{}
	}
	r.broken[place{d.source, d.Line, d.Column}] = true
}

func (r *Report) add(d Diagnostic) {
	// Drop repeats: an error in defaults is found once for each group.
	if r.seen[d] || r.broken[place{d.source, d.Line, d.Column}] {
		return
	}
	if r.seen == nil {
		r.seen = map[Diagnostic]bool{}
	}
	r.seen[d] = true
	r.list = append(r.list, d)
	if d.Severity == Error {
		r.errors++
	}
}

func (s Source) diagnostic(severity Severity, message string) Diagnostic {
	line, column := s.position()
	return Diagnostic{Severity: severity, File: s.file.name, Line: line, Column: column, Message: message, source: s.file}
}

func (r *Report) isUnreadable(at Source) bool {
	line, column := at.position()
	return r.broken[place{at.file, line, column}]
}
