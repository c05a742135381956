package apply

import (
	"fmt"
	"sync"

	"github.com/drover-project/drover/internal/cloud"
	"github.com/drover-project/drover/internal/fleet"
	"github.com/drover-project/drover/internal/nodes"
	"github.com/drover-project/drover/internal/plan"
	"github.com/drover-project/drover/internal/ptr"
	"github.com/drover-project/drover/internal/slicesx"
)

// Result is where a run left one fleet.
type Result struct {
	Plan *plan.Plan
	// Outcomes are in the plan's order.
	Outcomes []*Outcome
	// Capacities are those of the groups whose machines were to be replaced.
	Capacities []*Capacity
	// SweepErr is why unused supports could not be deleted.
	SweepErr error
	// Interrupted means that the run was stopped from outside.
	Interrupted bool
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
	// Last is the latest read of the unit; nil if it does not exist.
	Last *cloud.Unit
	// Lost and Replaced count what the written steps cost.
	Lost, Replaced int

	spec     *fleet.Group
	capacity *Capacity
	// standIns are the twins that cover the unit's shortfall.
	standIns []*plan.Unit
	// nodes are those of Last's machines, by provider id, as they were last seen or marked.
	nodes map[string]nodes.Node
}

// Cordoned names the unit's nodes that drover has left cordoned.
func (o *Outcome) Cordoned() []string {
	var names []string
	for _, m := range ptr.Deref(o.Last).Members {
		if node := o.nodes[m.ProviderID]; node.Marks.Cordoned && m.Exists() {
			names = append(names, node.Name)
		}
	}
	return names
}

// MachineCounts returns what became of the unit's machines.
func (o *Outcome) MachineCounts() plan.MachineCounts {
	f := plan.MachineCounts{Now: o.Unit.Now, Lost: o.Lost, Replaced: o.Replaced}
	counted := o.Unit.AtMost && o.Replaced > 0 && o.Last != nil
	if counted {
		gone := max(missingFrom(o.Last, o.Unit.Have)-o.Lost, 0)
		// What an autoscaler took meanwhile was not replaced.
		scaledIn := max(min(gone-missingFrom(o.Unit.Have, o.Last), f.Now-f.Lost-o.Last.Target), 0)
		f.Now, f.Replaced = f.Now-scaledIn, gone-scaledIn
	}
	f.Now = max(f.Now, f.Lost+f.Replaced)
	if f.After = f.Now - f.Lost; o.Unit.Superseded {
		f.After -= f.Replaced
	} else if o.Last != nil {
		// Running may still count machines that are on their way out.
		f.After, f.Outdated = max(f.After, min(o.Last.Running, o.Last.Target)), o.Last.Outdated
		if o.Last.Rolling && !counted {
			f.Replaced = max(f.Replaced-o.Last.Outdated, 0)
		}
		f.Outdated = min(f.Outdated, f.Kept())
	}
	return f
}

// missingFrom counts the machines of one read of a unit that another read lacks.
func missingFrom(other, read *cloud.Unit) int {
	var there nameSet
	there.add(slicesx.Filter(other.Members, cloud.Machine.Exists))
	return cloud.TotalWeight(slicesx.Filter(read.Members, func(m cloud.Machine) bool { return m.Exists() && !m.Detached && !there.has(m) }))
}

func (o *Outcome) isControlPlane() bool { return o.spec != nil && o.spec.Role == fleet.ControlPlane }

// EventKind says what an Event reports.
type EventKind int

// The kinds of event.
const (
	// Writing is sent before a step.
	Writing EventKind = iota
	// Waiting is sent after each look at a unit that is not there yet.
	Waiting
	// Replacing is sent after each look at a roll or a handover.
	Replacing
	// Draining is sent while the nodes of an approved loss are emptied.
	Draining
	// Finished is sent for each unit, and again if it later turns out to have failed.
	Finished
)

// Event is a piece of progress.
type Event struct {
	Kind EventKind
	// Unit is nil for a step of the sweep.
	Unit *plan.Unit
	// Step is set for Writing.
	Step plan.Step
	// Running, Goal, ToReplace and Problem are set for Waiting.
	Running, Goal, ToReplace int
	Problem                  *cloud.Problem
	// Old, New and Goal are set for Replacing, and Draining and Awaited for that and
	// Draining. New counts healthy machines.
	Old, New, Draining int
	Awaited            string
	// Outcome is set for Finished.
	Outcome *Outcome
}

// LossError refuses a step that would now cost more machines than were approved.
type LossError struct{ Now, Approved int }

func (e *LossError) Error() string {
	return fmt.Sprintf("it has grown since the plan: the step would lose %d machines, and %d were approved", e.Now, e.Approved)
}

// Slack is a number of machines that a run may lose beyond its plans. A nil
// Slack allows none.
type Slack struct {
	mu       sync.Mutex
	machines int
}

// NewSlack returns a Slack of so many machines.
func NewSlack(machines int) *Slack { return &Slack{machines: machines} }

// cover raises an approved loss to what a step would now cost, or refuses the step.
func (s *Slack) cover(approved *int, lost int) error {
	extra := lost - *approved
	if extra <= 0 {
		return nil
	}
	if s != nil {
		s.mu.Lock()
		defer s.mu.Unlock()
	}
	if s == nil || extra > s.machines {
		return &LossError{Now: lost, Approved: *approved}
	}
	s.machines, *approved = s.machines-extra, lost
	return nil
}
