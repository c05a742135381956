package asg

import (
	"fmt"
	"maps"
	"slices"
	"strconv"
	"strings"

	"github.com/aws/aws-sdk-go-v2/service/autoscaling/types"

	"github.com/drover-project/drover/internal/cloud"
	"github.com/drover-project/drover/internal/cloud/amazon"
	"github.com/drover-project/drover/internal/fleet"
	"github.com/drover-project/drover/internal/layout"
)

// partRoll is the update that makes Auto Scaling replace machines. It is apart
// from the rest so that it can be deferred.
const partRoll = "roll"

// partBounds is the update whose lower max removes machines. It is apart from the
// rest so that new machines can come first.
const partBounds = "bounds"

// Diff returns the edits in order: template, group, lower bounds, the group's
// rolling changes, policy. A policy goes with its group, and a template once nothing uses it.
func (p *Provider) Diff(want *layout.Unit, have *cloud.Unit, predecessors ...*cloud.Unit) (cloud.Delta, error) {
	if want == nil {
		delta, err := diffDelete(have)
		delta.Warnings = p.blindSpots()
		return delta, err
	}
	plan, err := p.planUnit(want, have, predecessors)
	if err != nil {
		return cloud.Delta{}, err
	}
	delta := cloud.Delta{
		Unit: plan.unit, Sizing: cloud.ByBounds, Edits: plan.edits(), MayLeaveMachinesBehind: plan.strands(),
		Warnings: slices.Concat(plan.template.Warnings, p.blindSpots()),
		Uses:     p.withTemplate(p.overrideTemplates(plan.base.group), plan.template.Target),
	}
	if have != nil {
		p.describeRoll(&delta, plan, have)
	} else {
		delta.Warnings = append(delta.Warnings, notInherited(predecessors)...)
	}
	if slices.Contains(plan.suspended.To, "Launch") {
		delta.Warnings = append(delta.Warnings, plan.unit.Name+" starts no machines, because its Launch process is suspended")
	}
	if plan.rebalances && len(want.Zones) > 1 {
		delta.Warnings = append(delta.Warnings, "with AZRebalance resumed, AWS replaces running machines to even out the zones")
	}
	return delta, nil
}

func diffDelete(have *cloud.Unit) (cloud.Delta, error) {
	delta := cloud.Delta{Unit: have.Resource}
	if have.Deleting {
		return delta, nil
	}
	if g := recordOf(have).group; g != nil && (g.DeletionProtection == types.DeletionProtectionPreventAllDeletion || forced(g) && protected(g)) {
		return delta, fmt.Errorf("%s has deletion protection (%s); turn that off in AWS first", have.Name, g.DeletionProtection)
	}
	delta.Edits = []cloud.Edit{{Action: cloud.Delete, Resource: have.Resource}}
	return delta, nil
}

func protected(g *amazon.Group) bool {
	return strings.HasPrefix(string(g.DeletionProtection), "prevent")
}

// forced reports whether a deletion is to take the group's machines with it.
func forced(g *amazon.Group) bool { return len(g.Instances) > 0 || !protected(g) }

func (p *unitPlan) edits() []cloud.Edit {
	edits := p.template.Edits(cloud.Outdates)
	if p.live == nil {
		edits = append(edits, p.createEdits()...)
	} else {
		edits = append(edits, p.updateEdits()...)
	}
	edits = append(edits, p.copyEdits()...)
	if p.policy.edit.Action != "" {
		edits = append(edits, p.policy.edit)
	}
	return append(edits, p.releaseEdits()...)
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
		balancers, amazon.MapEdit{Put: first}.Changes("tags", nil))
	for i := range changes {
		changes[i].From = ""
	}
	edits := []cloud.Edit{{Action: cloud.Create, Resource: p.unit, Changes: changes}}
	// What the create call cannot carry is the same edit that a later run would find.
	if later := slices.Concat(amazon.MapEdit{Put: rest}.Changes("tags", nil), laterBalancers, p.processChanges()); len(later) > 0 {
		edits = append(edits, cloud.Edit{Action: cloud.Update, Resource: p.unit, Changes: later})
	}
	return edits
}

func (p *unitPlan) updateEdits() []cloud.Edit {
	gentle := p.gentle()
	_, settings := p.from.settings.patch(gentle.settings)
	update := cloud.Edit{
		Action: cloud.Update, Resource: p.unit, SetsBounds: p.from.settings.bounds != gentle.settings.bounds,
		Changes: slices.Concat(settings, p.template.Move(p.live.Template()), p.from.launch.changes(gentle.launch),
			p.from.placement.changes(gentle.placement), p.balancerChanges(), p.processChanges(), p.tags.Changes("tags", p.live.TagValues())),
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
	return slices.DeleteFunc([]cloud.Edit{update, shrink, roll}, func(e cloud.Edit) bool { return len(e.Changes) == 0 })
}

// outdates reports whether the plan changes which machines are current.
func (p *unitPlan) outdates() bool {
	return p.template.Moves() || !slices.Equal(p.from.launch.machineTypes, p.to.launch.machineTypes)
}

// firstBalancerChanges words the load balancers that the create call has room for, and the rest.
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

func (p *unitPlan) balancerChanges() (changes cloud.Changes) {
	changes.Add("loadBalancers", amazon.Join(p.loadBalancers.From), amazon.Join(p.loadBalancers.To))
	changes.Add("targetGroups", amazon.Join(p.targetGroups.From), amazon.Join(p.targetGroups.To))
	return changes.Gradually()
}

func (p *unitPlan) processChanges() (changes cloud.Changes) {
	changes.Add("suspendProcesses", amazon.Join(p.suspended.From), amazon.Join(p.suspended.To))
	return changes.Gradually()
}
