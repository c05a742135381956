package apply

import (
	"errors"
	"maps"
	"slices"

	"github.com/drover-project/drover/internal/cloud"
	"github.com/drover-project/drover/internal/fleet"
	"github.com/drover-project/drover/internal/plan"
	"github.com/drover-project/drover/internal/rollout"
)

// Result is where a run left one fleet.
type Result struct {
	Plan *plan.Plan
	// Outcomes are in the plan's order.
	Outcomes []*Outcome
	Machines MachineCounts
	// MachinesUnsure means that a read for those counts has failed.
	MachinesUnsure bool
	// Capacities are those of the groups whose machines were to be replaced.
	Capacities []Capacity
	// SweepErr is why the sweep failed.
	SweepErr error
	// Interrupted means that the run was stopped from outside.
	Interrupted bool
}

// Capacity is how many of a group's machines were healthy at the start, and at the lowest that any read showed.
type Capacity struct {
	Group          string
	Before, Lowest int
}

// State is how a unit's part of a run ended.
type State string

// The states.
const (
	Done        State = "done"
	Failed      State = "failed"
	Refused     State = "refused"
	Held        State = "held"
	Interrupted State = "interrupted"
)

// Outcome is where a run left one unit.
type Outcome struct {
	Unit  *plan.Unit
	State State
	Err   error
	// Written are the steps that this run carried out.
	Written []plan.Step
	// Pending are the steps that it did not, or that it cannot vouch for.
	Pending []plan.Step
	// Emptied means that the run has told the cloud to end all the unit's machines, before deleting it.
	Emptied bool
	// Last is the latest read of the unit; nil if it does not exist.
	Last *cloud.Unit
	// Cordoned names the unit's nodes that drover has left cordoned.
	Cordoned []string
}

// add adds the outcomes and machine counts of a group whose tasks have ended.
func (r *Result) add(g *group) {
	lost, changes := givenUp{}, map[cloud.Resource]unitChange{}
	for _, t := range g.tasks {
		for _, o := range t.outcomes {
			unit := o.Unit.Resource
			m, seen := t.work.Memory.Unit(unit), g.census.units[unit]
			o.Written, o.Pending, o.Last, o.Cordoned = m.Written, slices.Concat(m.Pending, m.Deferred), seen.last, g.census.cordoned(unit)
			o.Emptied = m.Emptied
			change := compareMachines(seen.first, seen.last, m)
			if o.Unit.IsNewSuccessor() {
				change.doubled = change.stayed
			}
			changes[unit] = change
		}
		r.Outcomes, lost = append(r.Outcomes, t.outcomes...), lost.plus(t.lost())
	}
	for _, u := range g.Unconfirmed(g.parent.Planner.Destroy) {
		if g.Stranded {
			break
		}
		r.Outcomes = append(r.Outcomes, &Outcome{Unit: u, State: Held, Err: errors.New("it is unknown, because " + g.WhyUnknown)})
	}
	for unit, seen := range g.census.units {
		if _, planned := changes[unit]; !planned {
			changes[unit] = compareMachines(seen.first, seen.last, &rollout.UnitMemory{})
		}
	}
	r.MachinesUnsure = r.MachinesUnsure || g.census.incomplete || len(g.Unconfirmed(g.parent.Planner.Destroy)) > 0
	r.Machines = r.Machines.Plus(countMachines(slices.Collect(maps.Values(changes)), lost))
	if g.MachineCounts().Replaced > 0 {
		r.Capacities = append(r.Capacities, Capacity{Group: g.Name, Before: g.census.healthyAtStart, Lowest: g.census.fewestHealthy})
	}
}

// EventKind says what an Event reports.
type EventKind int

// The kinds of event.
const (
	// Writing is sent before a step.
	Writing EventKind = iota
	// Progressing is sent after each read of a unit that has not reached its goal yet.
	Progressing
	// Finished is sent for each unit, and again if it later turns out to have failed.
	Finished
	// Queued is sent for a group's first unit while the group waits for an earlier one.
	Queued
)

// Event is a piece of progress.
type Event struct {
	Kind EventKind
	// Unit is nil for a step of the sweep.
	Unit *plan.Unit
	// Step is set for Writing.
	Step plan.Step
	// Status is set for Progressing, and with it Wait if something stands in the way.
	Status rollout.Status
	Wait   *rollout.Wait
	// After is set for Queued.
	After *fleet.Group
	// Outcome is set for Finished.
	Outcome *Outcome
}
