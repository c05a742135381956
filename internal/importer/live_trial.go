package importer

import (
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/drover-project/drover/internal/cloud"
	"github.com/drover-project/drover/internal/fleet"
	"github.com/drover-project/drover/internal/plan"
)

// settle adjusts an adopting group until its plan is empty. It first tries another name. It then starts from the zones, role,
// layout and size alone, and adds back each setting that causes no change. Dropping a setting is safe, because an adopted unit
// keeps whatever the file does not set. Each dropped setting gets a remark.
func (l *Live) settle(head *fleet.Fleet, d *draft, taken []string) error {
	if l.try(head, d) == nil {
		return nil
	}
	// A group of this name may have adopted the units before. Apply would then remove the settings that the earlier group wrote
	// and this one lacks, so try another name.
	full, name, otherName := d.Settings, d.Name, Names(append(slices.Clip(taken), d.Name+adoptedSuffix))[len(taken)]
	if d.Name = otherName; l.try(head, d) == nil {
		d.remark("", "a group named %s has changed these units before; under that name apply would remove what this file leaves out", name)
		return nil
	}
	d.Settings = fleet.Settings{Zones: full.Zones, Role: full.Role, Layout: full.Layout, Size: full.Size, SizePerZone: full.SizePerZone}
	if d.Name = name; l.try(head, d) != nil {
		d.Name = otherName
		if err := l.try(head, d); err != nil {
			return err
		}
	}
	pieces := piecesOf(full)
	refused := Sift(pieces, len(pieces), func(batch []piece) error {
		more := *d
		for _, p := range batch {
			p.addTo(&more.Settings)
		}
		err := l.try(head, &more)
		if err == nil {
			d.Settings = more.Settings
		}
		return err
	})
	for _, r := range refused {
		d.remark(r.Settings[0].path, "it is not in the file, and stays as it is: %v", r.Reason)
	}
	return nil
}

// try writes one group as a fleet file, validates it and plans it. It fails if the group is invalid or if apply would change something.
func (l *Live) try(head *fleet.Fleet, d *draft) error {
	file, err := fleet.Marshal(assemble(head, d), nil)
	if err != nil {
		return errors.New(strings.TrimPrefix(err.Error(), "group "+d.Name+": "))
	}
	fleets, err := l.load(string(file))
	if err != nil {
		return err
	}
	// Include units of the same name in other zones, since adopt may match them too.
	units := slices.DeleteFunc(slices.Clone(l.snapshot.Units), func(u *cloud.Unit) bool {
		return !slices.ContainsFunc(slices.Concat(d.units, d.twins), func(own found) bool { return own.Name == u.Name })
	})
	p, err := l.plan(fleets[0], &cloud.Snapshot{Units: units})
	if err != nil {
		return errors.New(strings.ReplaceAll(strings.TrimPrefix(err.Error(), "group "+d.Name+": "), "\n", "; "))
	}
	for _, step := range p.Steps() {
		// Allow a resize that loses no machine. A unit below its own min would grow under any file.
		if step.Action != cloud.Resize || p.MachineCounts().Lost > 0 {
			return errors.New("apply would " + describe(step))
		}
	}
	return nil
}

func (l *Live) load(file string) ([]*fleet.Fleet, error) {
	fleets, report := l.Load(file)
	for _, d := range report.Diagnostics() {
		if d.Severity == fleet.Error {
			return nil, errors.New(d.Message)
		}
	}
	return fleets, nil
}

func (l *Live) plan(f *fleet.Fleet, snapshot *cloud.Snapshot) (*plan.Plan, error) {
	l.Cloud.SetFleet(f)
	return (&plan.Planner{Fleet: f, Differ: l.Cloud, Options: plan.Options{NoDrain: true}}).Plan(snapshot)
}

// verify plans the finished file against the snapshot that it was imported from, and adds a note for every step.
func (l *Live) verify() error {
	file, err := l.result.File()
	if err != nil || file == "" {
		return err
	}
	fleets, report := l.Load(file)
	if report.Failed() {
		return nil // the caller validates the file and reports the errors
	}
	for i, f := range fleets {
		l.Cloud.SetFleet(f)
		p, err := l.plan(f, &cloud.Snapshot{Units: l.snapshot.Units, Dependencies: l.Cloud.Dependencies()})
		if err != nil {
			return fmt.Errorf("the imported fleet %s cannot be planned: %w", f.Name, err)
		}
		for _, step := range p.Steps() {
			l.result.Notef(l.result.Fleets[i], step.Group, "", "the plan is not empty: apply would %s", describe(step))
		}
		if len(p.Left) > 0 {
			l.result.Notef(l.result.Fleets[i], "", "", "the fleet has groups that are not in this file, and --prune would delete them: %s", strings.Join(p.Left, ", "))
		}
	}
	return nil
}

// describe returns a one-line description of a step. The adapters have already hidden any secrets in its changes.
func describe(step plan.Step) string {
	var details []string
	for _, c := range step.Changes {
		details = append(details, fmt.Sprintf("%s from %q to %q", c.Field, c.From, c.To))
	}
	if step.Action == cloud.Resize || len(details) == 0 {
		details = []string{step.Why}
	}
	return fmt.Sprintf("%s %s (%s)", step.Action, step.Resource, strings.Join(details, "; "))
}
