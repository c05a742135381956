package asg

import (
	"maps"
	"slices"
	"strconv"
	"strings"

	"github.com/drover-project/drover/internal/cloud"
	"github.com/drover-project/drover/internal/cloud/amazon"
	"github.com/drover-project/drover/internal/fleet"
	"github.com/drover-project/drover/internal/layout"
	"github.com/drover-project/drover/internal/slicesx"
)

// partRoll is the update that makes Auto Scaling replace machines. It is a separate edit so that it can be deferred.
const partRoll = "roll"

// partBounds is the update that lowers the max below the current size. It is a separate edit so that new machines can start first.
const partBounds = "bounds"

// partDetach is the update that takes a group out of load balancers, once its machines serve in the new ones.
const partDetach = "detach"

// Diff returns the edits in order: the template, the group's settings, lower bounds, detaching load
// balancers, the changes that make AWS replace machines, and the policy. Deleting a group needs no
// edit for its policies, which AWS deletes with it. A template is deleted once nothing uses it.
func (p *Provider) Diff(want *layout.Unit, have *cloud.Unit, predecessors ...*cloud.Unit) (cloud.Delta, error) {
	if want == nil {
		return p.diffDelete(have)
	}
	plan, err := p.planUnit(want, have, predecessors)
	if err != nil {
		return cloud.Delta{}, err
	}
	delta := cloud.Delta{
		Unit: plan.unit, Sizing: cloud.ByBounds, Edits: plan.edits(), MayLeaveMachinesBehind: plan.strands(), Rezones: plan.rezones(),
		Unchecked: p.traffic.Unchecked(have), LeftBehind: plan.bequest.LeftBehind,
		GainsBalancer: len(plan.loadBalancers.Add)+len(plan.targetGroups.Add) > 0,
		Senders:       amazon.Senders(amazon.BalancersOf(plan.loadBalancers.To, plan.targetGroups.To)),
		Bounds:        &plan.to.settings.bounds,
		Warnings:      slices.Concat(plan.warnings, plan.template.Warnings, p.blindSpots()),
		Uses:          p.withTemplate(p.withTemplate(p.overrideTemplates(plan.base.group), plan.template.Target), plan.template.Origin),
	}
	if have != nil {
		p.describeRoll(&delta, plan, have)
		if edits := plan.warmMachinesEdits(have); len(edits) > 0 && p.outdatedByFile(plan) {
			delta.Edits = append(delta.Edits, edits...)
		}
		if p.marksAdopted && !have.IsMarkedFor(want.Group) {
			delta.Edits = append(delta.Edits, cloud.MarkEdit(have.Resource, want))
		}
	} else {
		delta.Warnings = slices.Concat(delta.Warnings, uncopied(predecessors), unhooked(want.Group, predecessors))
		if err := checkCuts(want, predecessors); err != nil {
			return delta, err
		}
	}
	if slices.Contains(plan.suspended.To, "Launch") {
		delta.Warnings = append(delta.Warnings, plan.unit.Name+" starts no machines, because its Launch process is suspended")
	}
	if plan.rebalances && len(want.Zones) > 1 {
		delta.Warnings = append(delta.Warnings, "with AZRebalance resumed, AWS replaces running machines to even out the zones")
	}
	return delta, nil
}

func (p *unitPlan) edits() []cloud.Edit {
	edits := p.template.Edits(cloud.Outdates)
	if p.live == nil {
		edits = slices.Concat(edits, p.createEdits(), p.declared.edit(p.unit, false))
	} else {
		// Hooks come before whatever starts or ends a machine.
		edits = slices.Concat(p.declared.edit(p.unit, true), edits, p.updateEdits(), p.declared.warmPoolEdit(p.unit))
	}
	edits = slices.Concat(edits, p.bequest.Edits(p.unit), p.copyEdits())
	if p.joinsSiblings {
		edits = append(edits, cloud.Edit{Action: cloud.Update, Resource: p.unit, Part: cloud.PartJoined})
	}
	if p.policy.edit.Action != "" {
		edits = append(edits, p.policy.edit)
	}
	return slices.Concat(edits, p.releaseEdits(), p.declared.policyEdit(p.unit))
}

func (p *unitPlan) createEdits() []cloud.Edit {
	bounds := p.to.settings.bounds
	changes := cloud.Changes{{Field: "min", To: strconv.Itoa(bounds.Min)}, {Field: "max", To: strconv.Itoa(bounds.Max)}}
	defaults := p.from.settings
	defaults.bounds = bounds
	_, settings := defaults.patch(p.to.settings)
	first, rest := p.firstTags()
	balancers, laterBalancers := p.firstBalancerChanges()
	maps.DeleteFunc(first, func(key, _ string) bool { return strings.HasPrefix(key, amazon.OwnPrefix) })
	changes = slices.Concat(p.from.placement.changes(p.to.placement), changes, p.template.Move(amazon.TemplateRef{}),
		p.from.launch.changes(p.to.launch), p.from.launch.splitChanges(p.to.launch), settings,
		balancers, p.declared.changes(Hooks, GroupRaw), amazon.MapEdit{Put: first}.Changes("tags", nil))
	for i := range changes {
		changes[i].From = ""
	}
	edits := []cloud.Edit{{Action: cloud.Create, Resource: p.unit, Changes: changes}}
	// What does not fit in the create call goes into an update. A later run would plan the same update if this run stopped in between.
	if later := slices.Concat(amazon.MapEdit{Put: rest}.Changes("tags", nil), laterBalancers, p.processChanges()); len(later) > 0 {
		edits = append(edits, cloud.Edit{Action: cloud.Update, Resource: p.unit, Changes: later})
	}
	return edits
}

func (p *unitPlan) updateEdits() []cloud.Edit {
	gentle := p.gentle()
	attached, detached := p.balancerChanges()
	_, settings := p.from.settings.patch(gentle.settings)
	update := cloud.Edit{
		Action: cloud.Update, Resource: p.unit, SetsBounds: p.from.settings.bounds != gentle.settings.bounds,
		JoinsBalancer: len(p.loadBalancers.Add)+len(p.targetGroups.Add) > 0,
		Changes: slices.Concat(settings, p.template.Move(p.live.Template()), p.from.launch.changes(gentle.launch),
			p.from.placement.changes(gentle.placement), attached, p.processChanges(), p.tags.Changes("tags", p.live.TagValues())),
	}
	if p.outdates() {
		update.Effect = cloud.Outdates
	}
	shrink := cloud.Edit{Action: cloud.Update, Resource: p.unit, Part: partBounds, SetsBounds: true}
	_, shrink.Changes = gentle.settings.patch(p.to.settings)
	roll := cloud.Edit{
		Action: cloud.Update, Resource: p.unit, Part: partRoll, Effect: cloud.Rolls,
		Changes: slices.Concat(gentle.launch.splitChanges(p.to.launch), gentle.launch.changes(p.to.launch), gentle.placement.changes(p.to.placement)),
	}
	if p.rebalances {
		roll.Changes = append(roll.Changes, cloud.Change{Field: string(fleet.AZRebalance), From: "suspended", To: "resumed"})
	}
	detach := cloud.Edit{Action: cloud.Update, Resource: p.unit, Part: partDetach, LeavesBalancer: true, Changes: detached}
	return slices.DeleteFunc([]cloud.Edit{update, shrink, detach, roll}, func(e cloud.Edit) bool { return len(e.Changes) == 0 })
}

// outdates reports whether the plan changes which machines are current.
func (p *unitPlan) outdates() bool {
	return p.template.Moves() || !slices.Equal(p.from.launch.machineTypes, p.to.launch.machineTypes)
}

// firstBalancerChanges describes the load balancers that fit in the create call, and those that are attached afterwards.
func (p *unitPlan) firstBalancerChanges() (first, later cloud.Changes) {
	add := func(field string, all []string) {
		batch := amazon.Join(firstBatch(all))
		first.Add(field, "", batch)
		later.Add(field, batch, amazon.Join(all))
	}
	add("loadBalancers", p.loadBalancers.Add)
	add("targetGroups", p.targetGroups.Add)
	return first, later.Gradually()
}

func (p *unitPlan) balancerChanges() (attached, detached cloud.Changes) {
	add := func(field string, set amazon.SetEdit) {
		both := amazon.Join(slicesx.SortedSet(slices.Concat(set.From, set.Add)))
		attached.Add(field, amazon.Join(slicesx.SortedSet(set.From)), both)
		detached.Add(field, both, amazon.Join(slicesx.SortedSet(set.To)))
	}
	add("loadBalancers", p.loadBalancers)
	add("targetGroups", p.targetGroups)
	return attached.Gradually(), detached.Gradually()
}

func (p *unitPlan) processChanges() (changes cloud.Changes) {
	changes.Add("suspendProcesses", amazon.Join(p.suspended.From), amazon.Join(p.suspended.To))
	return changes.Gradually()
}
