package output

import (
	"fmt"
	"slices"
	"strings"

	"github.com/drover-project/drover/internal/apply"
	"github.com/drover-project/drover/internal/cloud"
	"github.com/drover-project/drover/internal/plan"
	"github.com/drover-project/drover/internal/plural"
	"github.com/drover-project/drover/internal/ptr"
	"github.com/drover-project/drover/internal/slicesx"
)

// Results are the outcomes of a run, one for each fleet.
type Results []*apply.Result

// Worst returns the state that decides how the run ends.
func (results Results) Worst() apply.State {
	seen := map[apply.State]bool{}
	for _, r := range results {
		seen[apply.Failed] = seen[apply.Failed] || r.SweepErr != nil
		seen[apply.Interrupted] = seen[apply.Interrupted] || r.Interrupted
		for _, o := range r.Outcomes {
			seen[o.State] = true
		}
	}
	for _, state := range []apply.State{apply.Interrupted, apply.Refused, apply.Failed, apply.Held} {
		if seen[state] {
			return state
		}
	}
	return apply.Done
}

// Problems returns a line for each thing that did not get done.
func (results Results) Problems() []string {
	var problems []string
	prefixes := Plans(slicesx.Map(results, func(r *apply.Result) *plan.Plan { return r.Plan })).prefixes()
	for _, r := range results {
		for _, o := range r.Outcomes {
			if o.State != apply.Done {
				subject := "group " + prefixes[r.Plan] + o.Unit.Group
				if o.Unit.Name() != o.Unit.Group {
					subject += ", " + o.Unit.Name()
				}
				problems = append(problems, subject+": "+outcomeText(o))
			}
		}
		if r.SweepErr != nil {
			problems = append(problems, fmt.Sprintf("fleet %s: at the end of the run: %v", r.Plan.Fleet.Name, r.SweepErr))
		}
	}
	return problems
}

// outcomeText says why a unit is not done, and which of its nodes are still cordoned.
func outcomeText(o *apply.Outcome) string {
	if len(o.Cordoned) > 0 {
		return whyNotDone(o) + "; still cordoned: " + strings.Join(o.Cordoned, ", ")
	}
	return whyNotDone(o)
}

func whyNotDone(o *apply.Outcome) string {
	if o.State != apply.Interrupted {
		text := strings.ReplaceAll(o.Err.Error(), "\n", "; ")
		for _, step := range o.Written {
			if name := step.Resource.String(); step.Action == cloud.Delete && !strings.Contains(text, name) {
				text += "; " + name + " was already deleted"
			}
		}
		return text
	}
	if len(o.Pending) == 0 {
		return "every step is done, but drover stopped waiting for the machines; the cloud continues by itself"
	}
	left := make([]string, len(o.Pending))
	for i, step := range o.Pending {
		left[i] = fmt.Sprint(step.Action, " ", step.Resource)
	}
	text := "not confirmed: " + strings.Join(left, ", ")
	if len(o.Written) > 0 {
		text = plural.Of(len(o.Written), "step") + " done; " + text
	}
	switch last := ptr.Deref(o.Last); {
	case o.Emptied:
		text += "; its machines are already on their way out"
	case last.CloudUpdaterActive:
		text += "; the cloud's updater goes on replacing machines until `apply --no-roll` stops it"
	case o.Unit.AtMost, o.Pending[0].Effect == cloud.Rolls && o.Pending[0].Resource == o.Unit.Resource:
		text += "; if the platform has begun to replace machines, it goes on by itself"
	case last.Scaler == cloud.ScaleInBlocked:
		text += "; its autoscaler may only add machines until the next apply"
	}
	return text
}

func (results Results) machines() (sum apply.MachineCounts) {
	for _, r := range results {
		sum = sum.Plus(r.Machines)
	}
	return sum
}

// Text returns the machines as the run left them. The last line sums them up.
func (results Results) Text() string {
	var out page
	var leftToDo []string
	for _, r := range results {
		status := FleetStatus{Fleet: r.Plan.Fleet}
		var unknown []*plan.Unit
		for _, g := range r.Plan.Groups {
			unknown = append(unknown, g.Unknown...)
			if g.LeftToDo != "" && !slices.Contains(leftToDo, g.LeftToDo) {
				leftToDo = append(leftToDo, g.LeftToDo)
			}
		}
		for _, o := range r.Outcomes {
			if o.Unit.Want == nil && o.Last == nil || slices.Contains(unknown, o.Unit) {
				continue
			}
			if n := len(status.Groups); n == 0 || status.Groups[n-1].Name != o.Unit.Group {
				status.Groups = append(status.Groups, &plan.MatchedGroup{Name: o.Unit.Group})
			}
			g := status.Groups[len(status.Groups)-1]
			g.Matches = append(g.Matches, plan.Match{Group: g.Name, Slot: o.Unit.Slot, Want: o.Unit.Want, Have: o.Last})
		}
		if len(status.Groups) > 0 {
			out.fleetStatus(status, true)
		}
		for _, c := range r.Capacities {
			out.line("Lowest capacity seen in %s: %d healthy (%d at the start).", Plain(c.Group), c.Lowest, c.Before)
		}
	}
	for _, text := range leftToDo {
		out.line("Left to do: %s.", Plain(text))
	}
	headline := red("Not finished.")
	switch results.Worst() {
	case apply.Done:
		headline = green("Done.")
	case apply.Interrupted:
		headline = yellow("Stopped.")
	}
	if slices.ContainsFunc(results, func(r *apply.Result) bool { return r.MachinesUnsure }) {
		out.line("Some machines could not be read, so these figures may be out of date; `drover status` counts them anew.")
	}
	machines := results.machines()
	if machines.Awaited > 0 {
		out.line("Gone, with no healthy replacement yet: %s.", plural.Of(machines.Awaited, "machine"))
	}
	if machines.Spare > 0 {
		out.line("Removed as no longer needed: %s of an unfinished roll, handover or move.", plural.Of(machines.Spare, "extra machine"))
	}
	if machines.Vanished > 0 {
		out.line("Something else, such as an autoscaler or the cloud's own roll, removed %s meanwhile.", plural.Of(machines.Vanished, "machine"))
	}
	out.line("%s %s", headline, machinesLine(machines, red))
	return out.String()
}
