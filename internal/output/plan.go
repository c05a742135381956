package output

import (
	"cmp"
	"errors"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/drover-project/drover/internal/apply"
	"github.com/drover-project/drover/internal/cloud"
	"github.com/drover-project/drover/internal/fleet"
	"github.com/drover-project/drover/internal/plan"
	"github.com/drover-project/drover/internal/plural"
	"github.com/drover-project/drover/internal/ptr"
	"github.com/drover-project/drover/internal/slicesx"
)

// maxQuietGroups is how many groups with nothing to report are still drawn.
const maxQuietGroups = 20

// Plans are the plans of one run, one for each fleet.
type Plans []*plan.Plan

// MachineCounts returns the sum over all fleets.
func (plans Plans) MachineCounts() plan.MachineCounts {
	var sum plan.MachineCounts
	for _, p := range plans {
		sum = sum.Plus(p.MachineCounts())
	}
	return sum
}

// Steps counts the steps of all fleets.
func (plans Plans) Steps() int {
	steps := 0
	for _, p := range plans {
		steps += len(allSteps(p))
	}
	return steps
}

// Refusal returns why the plans must not be applied as they are, or nil.
func (plans Plans) Refusal() error {
	var reasons []string
	for _, p := range plans {
		reasons = append(reasons, plans.about(p, p.Refusals)...)
	}
	if len(reasons) == 0 {
		return nil
	}
	return errors.New(strings.Join(reasons, "\n") + "\nnothing was changed")
}

func (plans Plans) warnings() []string {
	warnings := []string{}
	for _, p := range plans {
		warnings = append(warnings, plans.about(p, p.Warnings)...)
	}
	return warnings
}

// about prefixes each line with the name of p's fleet, if the run has several fleets.
func (plans Plans) about(p *plan.Plan, lines []string) []string {
	if len(plans) == 1 || len(lines) == 0 {
		return lines
	}
	name := strings.TrimSuffix(plans.prefixes()[p], "/")
	return slicesx.Map(lines, func(line string) string { return "fleet " + name + ": " + line })
}

// Text returns the plans for a terminal. The last line sums up the machines.
func (plans Plans) Text() string {
	var out page
	for _, p := range plans {
		out.fleetHeading(p.Fleet, p.Account)
		groups, hidden := worthShowing(p.Groups, isQuiet)
		for _, g := range groups {
			out.plannedGroup(g)
		}
		if hidden > 0 {
			out.line("  %s with no changes\n", plural.Of(hidden, "group"))
		}
		for _, step := range p.Sweep {
			out.line("%s %s %s  %s", symbol(step.Action), step.Action, Plain(step.Resource.String()), faint("("+step.Why+")"))
		}
		if len(p.Sweep) > 0 {
			out.line("")
		}
	}
	if order := plans.order(); len(order) > 0 {
		out.line("Order: %s\n", Plain(describeOrder(order)))
	}
	if total := plans.totalCost(); total != "" {
		out.line("%s\n", total)
	}
	out.warnings(plans.warnings())
	out.line("%s %s", bold(plans.headline()), machinesLine(plans.plannedMachines(), red))
	return out.String()
}

func (plans Plans) headline() string {
	if steps := plans.Steps(); steps > 0 {
		return "Plan: " + plural.Of(steps, "step") + "."
	}
	for _, p := range plans {
		if slices.ContainsFunc(p.Groups, func(g *plan.Group) bool { return len(g.Unknown) > 0 }) {
			return "No changes to what could be read."
		}
	}
	if missing := plans.MachineCounts().Added(); missing > 0 {
		return "No changes, but the cloud has yet to start " + plural.Of(missing, "machine") + "."
	}
	return "No changes."
}

func isQuiet(g *plan.Group) bool {
	f := g.MachineCounts()
	return len(ptr.Deref(g.Spec).Schedules) == 0 && f.Added() == 0 && f.Outdated == 0 && len(g.Steps())+len(g.Unknown) == 0
}

// worthShowing drops the quiet groups if there are more than maxQuietGroups of them, and returns how many it dropped.
func worthShowing[T any](groups []T, quiet func(T) bool) (shown []T, hidden int) {
	loud := slices.DeleteFunc(slices.Clone(groups), quiet)
	if hidden = len(groups) - len(loud); hidden > maxQuietGroups {
		return loud, hidden
	}
	return groups, 0
}

func (p *page) fleetHeading(f *fleet.Fleet, account string) {
	p.line("%s %s\n", bold("Fleet "+f.Name), faint(fmt.Sprintf("(%s, %s)", f.Platform(), Plain(placeOf(f, account)))))
}

// placeOf returns the fleet's scope and account. account is "" if it is not known.
func placeOf(f *fleet.Fleet, account string) string {
	if account == "" {
		return f.Scope()
	}
	return f.Scope() + ", account " + account
}

func (p *page) plannedGroup(g *plan.Group) {
	steps, f := stepsOf(g), g.MachineCounts()
	mark := " "
	switch {
	case len(steps) == 0:
	case !slices.ContainsFunc(g.Units, func(u *plan.Unit) bool { return u.Have != nil }):
		mark = symbol(cloud.Create)
	case !slices.ContainsFunc(g.Units, func(u *plan.Unit) bool { return u.Want != nil }):
		mark = symbol(cloud.Delete)
	default:
		mark = symbol(cloud.Update)
	}
	machines := plural.Of(f.After, "machine")
	if len(g.Units) == 0 && len(g.Unknown) > 0 {
		machines = yellow("unknown")
	} else if f.Now != f.After {
		machines = fmt.Sprintf("%d → %s", f.Now, machines)
	}
	p.line("%s %s  %s%s", mark, bold(Plain(g.Name)), machines, costs(g.CountedOnce()))
	var bars []bar
	for _, u := range g.Units {
		bars = append(append(bars, plannedBar(u)), plannedZoneBars(u)...)
	}
	for _, u := range g.Unknown {
		b := unitBar(u.Match)
		b.figure, b.note = "?", yellow("unknown")
		at := slices.IndexFunc(bars, func(other bar) bool { return other.label > b.label })
		if at < 0 || len(u.Zones()) > 1 {
			at = len(bars)
		}
		bars = slices.Insert(bars, at, b)
	}
	p.bars(bars)
	p.cost(g.MonthlyCost, costChange)
	for _, s := range ptr.Deref(g.Spec).Schedules {
		p.line("    schedule %s: %s", Plain(s.Name), s.Describe(g.Spec, time.Now()))
	}
	for _, step := range steps {
		p.step(step)
	}
	p.line("")
}

func (p *page) step(step plan.Step) {
	// Creating something new needs no explanation. A create that is part of a change to existing resources keeps its reason.
	why := faint("(" + step.Why + ")")
	if step.Cause == plan.CauseNew {
		why = ""
	}
	p.line("    %s %s %s  %s", symbol(step.Action), actionOf(step), Plain(step.Resource.String()), why)
	if step.Cause == plan.CauseNew {
		p.settings(step.Changes)
		return
	}
	for _, c := range step.Changes {
		p.line("        %s: %s", Plain(c.Field), Plain(describeChange(step, c)))
	}
}

// settings lists the fields of a new resource compactly, several to a line.
func (p *page) settings(changes []cloud.Change) {
	const width = 68
	line := ""
	for _, c := range changes {
		item := Plain(c.Field + ": " + cmp.Or(c.To, "unset"))
		if c.From != "" {
			item = Plain(c.Field + ": " + c.From + " → " + cmp.Or(c.To, "unset"))
		}
		if line != "" && len(line)+len(item) > width {
			p.line("        %s", faint(line))
			line = ""
		}
		line = strings.TrimPrefix(line+"; "+item, "; ")
	}
	if line != "" {
		p.line("        %s", faint(line))
	}
}

func describeChange(step plan.Step, c cloud.Change) string {
	if step.Action == cloud.Create && c.From == "" {
		return c.To
	}
	return cmp.Or(c.From, "unset") + " → " + cmp.Or(c.To, "unset")
}

func symbol(action cloud.Action) string {
	switch action {
	case cloud.Create:
		return green("+")
	case cloud.Handover:
		return yellow(">")
	case cloud.Delete:
		return red("-")
	}
	return yellow("~")
}

func costs(f plan.MachineCounts) string {
	text := ""
	if f.Lost > 0 {
		text += ", " + red(fmt.Sprintf("%d lost", f.Lost))
	}
	if f.Replaced > 0 {
		text += ", " + yellow(fmt.Sprintf("%d replaced", f.Replaced))
	}
	if f.Outdated > 0 {
		text += ", " + yellow(fmt.Sprintf("%d outdated", f.Outdated))
	}
	return text
}

func (plans Plans) plannedMachines() apply.MachineCounts {
	var f plan.MachineCounts
	for _, p := range plans {
		for _, g := range p.Groups {
			f = f.Plus(g.CountedOnce())
		}
	}
	return apply.MachineCounts{Kept: f.Kept(), Added: f.Added(), Replaced: f.Replaced, Lost: f.Lost, Outdated: f.Outdated}
}

func machinesLine(f apply.MachineCounts, alarm func(string) string) string {
	kept, lost := fmt.Sprintf("%d kept", f.Kept), fmt.Sprintf("%d lost", f.Lost)
	if f.Outdated > 0 {
		kept += fmt.Sprintf(" (%d outdated)", f.Outdated)
	}
	if f.Lost > 0 {
		lost = alarm(lost)
	}
	return fmt.Sprintf("Machines: %s, %d added, %d replaced, %s.", kept, f.Added, f.Replaced, lost)
}
