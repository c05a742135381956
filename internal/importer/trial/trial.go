// Package trial finds which settings of another tool's group a fleet can hold. It runs drover's own validation on each
// candidate, so that importers need not repeat the clouds' rules.
package trial

import (
	"bytes"
	"errors"
	"slices"

	"github.com/drover-project/drover/internal/fleet"
	"github.com/drover-project/drover/internal/importer"
	"github.com/drover-project/drover/internal/platform"
	"github.com/drover-project/drover/internal/suggest"
)

// Setting is one change to a group, which is taken or refused as a whole.
type Setting struct {
	// Key is the setting's name in the other tool's file.
	Key   string
	Apply func(*fleet.Group)
}

// Settings are tried in order. If two conflict, the earlier one wins.
type Settings []Setting

// Add appends a setting.
func (s *Settings) Add(key string, apply func(*fleet.Group)) { *s = append(*s, Setting{key, apply}) }

// AddLabels appends a setting for each entry of a map.
func (s *Settings) AddLabels(key string, labels fleet.Labels, field func(*fleet.Group) *fleet.Labels) {
	for _, name := range labels.Keys() {
		s.Add(key+"."+suggest.Clip(name), func(g *fleet.Group) {
			target := field(g)
			if *target == nil {
				*target = fleet.Labels{}
			}
			(*target)[name] = labels[name]
		})
	}
}

// maxRefusals limits how many settings of a group are refused one by one, which bounds the number of trials.
const maxRefusals = 50

// Refusal is a setting that failed validation, with the error message.
type Refusal struct{ Key, Reason string }

// Outcome is a group with all the settings that it can hold.
type Outcome struct {
	// Group is the group to write. Loaded is the same group after it has been written and loaded again.
	Group, Loaded *fleet.Group
	Refused       []Refusal

	fleet *fleet.Fleet
	base  fleet.Group
	taken Settings
}

// Fit applies as many of the settings to base as leave it a valid group of the fleet. It fails only if base itself is invalid.
func Fit(f *fleet.Fleet, base fleet.Group, settings Settings) (*Outcome, error) {
	o := &Outcome{fleet: f, base: base}
	if o.try(settings) == nil {
		return o, nil
	}
	if err := o.try(nil); err != nil {
		return nil, err
	}
	for _, r := range importer.Sift(settings, maxRefusals, o.try) {
		key := r.Settings[0].Key
		if last := len(r.Settings) - 1; last > 0 {
			key = "everything from " + key + " to " + r.Settings[last].Key
		}
		o.Refused = append(o.Refused, Refusal{key, r.Reason.Error()})
	}
	return o, nil
}

// try takes the settings if the group is still valid with them.
func (o *Outcome) try(settings []Setting) error {
	g, alone, all := o.base, *o.fleet, slices.Concat(o.taken, settings)
	for _, s := range all {
		s.Apply(&g)
	}
	g.Fleet, alone.Groups = o.fleet, []*fleet.Group{&g}
	loaded, err := Validate(&alone)
	if err == nil {
		o.Group, o.Loaded, o.taken = &g, loaded.Groups[0], all
	}
	return err
}

// Validate writes a fleet and reads it back, or returns validate's first error.
func Validate(f *fleet.Fleet) (*fleet.Fleet, error) {
	text, err := fleet.Marshal(f, nil)
	if err != nil {
		return nil, err
	}
	loaded, report := platform.Load([]string{"-"}, bytes.NewReader(text))
	report.ForgetPlan()
	for _, d := range report.Diagnostics() {
		if d.Severity == fleet.Error {
			return nil, errors.New(d.Message)
		}
	}
	return loaded[0], nil
}
