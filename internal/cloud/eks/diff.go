package eks

import (
	"slices"
	"strings"

	"github.com/aws/aws-sdk-go-v2/service/eks/types"

	"github.com/drover-project/drover/internal/cloud"
	"github.com/drover-project/drover/internal/cloud/amazon"
	"github.com/drover-project/drover/internal/fleet"
	"github.com/drover-project/drover/internal/layout"
)

// partVersion is the update that makes EKS roll the nodes.
const partVersion = "version"

// partBounds is the update whose lower max removes nodes.
const partBounds = "bounds"

const ignoresBudgets = "when EKS shrinks or deletes a node group, it evicts pods without regard to disruption budgets"

// Diff returns the edits with the harmless ones first: settings, the Auto
// Scaling group's tags, and then the template and the roll.
func (p *Provider) Diff(want *layout.Unit, have *cloud.Unit, predecessors ...*cloud.Unit) (cloud.Delta, error) {
	if want == nil {
		delta := cloud.Delta{Unit: have.Resource, IgnoresBudgets: ignoresBudgets, Unchecked: p.traffic.Unchecked(have)}
		if !have.Deleting {
			delta.Senders = p.traffic.SendersLeft(p.owner.GroupOf(have), have)
			delta.Edits = []cloud.Edit{{Action: cloud.Delete, Resource: have.Resource, Changes: amazon.LeavesBalancers(groupOf(have))}}
		}
		return delta, nil
	}
	plan, err := p.planUnit(want, have, predecessors)
	if err != nil {
		return cloud.Delta{}, err
	}
	delta := cloud.Delta{Unit: plan.unit, Sizing: cloud.ByBounds, Bounds: &plan.config.bounds, Warnings: plan.warnings, NodeRole: plan.to.role, LeftBehind: plan.bequest.LeftBehind}
	delta.Senders = amazon.Senders(slices.Concat(plan.backing.Balancers(), plan.balancers))
	if have == nil {
		delta.Edits, delta.Uses = plan.createEdits(), []cloud.Resource{plan.template.Target.Resource(), plan.template.Origin.Resource()}
		delta.Warnings, delta.LeftBehind = slices.Concat(delta.Warnings, p.olderThanCluster(plan)), slices.Concat(delta.LeftBehind, plan.notInherited())
		return delta, nil
	}
	delta.Edits, delta.Uses, delta.Outdated = plan.updateEdits(), append(slices.Clip(have.Uses), plan.template.Origin.Resource()), have.Outdated
	if p.marksAdopted && !have.IsMarkedFor(want.Group) {
		delta.Edits = append(delta.Edits, cloud.MarkEdit(have.Resource, want))
	}
	delta.PlatformRoll = "EKS rolls the nodes itself, with no canary, and may take down as many as rollout.maxUnavailable, which is at least 1"
	if have.Busy && have.Outdated > 0 && !slices.ContainsFunc(delta.Edits, func(e cloud.Edit) bool { return e.Effect != cloud.InPlace }) {
		delta.Warnings = append(delta.Warnings, "EKS is replacing the nodes of "+have.Name+", and reports their template version only when it has finished; that version may differ from the file, so plan again afterwards")
	}
	delta.IgnoresBudgets, delta.Unchecked = ignoresBudgets, p.traffic.Unchecked(have)
	for _, slot := range plan.config.taints.Put.Keys() {
		if strings.HasSuffix(slot, ":"+string(fleet.NoExecute)) {
			delta.EvictsPods = cloud.EvictingTaint(slot)
		}
	}
	if plan.nodegroup.Status == types.NodegroupStatusCreateFailed && len(plan.fixed) == 0 {
		p.outliveFailure(&delta, plan)
	}
	return delta, checkNoSurge(have, delta.Edits)
}

func (p *unitPlan) createEdits() []cloud.Edit {
	_, config := p.config.patch()
	changes := slices.Concat(p.from.changes(p.to), config, release{}.changes(p.release), p.template.Move(amazon.TemplateRef{}), p.tags.changes())
	for i := range changes {
		changes[i].From = ""
	}
	create := cloud.Edit{Action: cloud.Create, Resource: p.unit, Changes: changes}
	return append(withChanges(append(p.template.Edits(cloud.Outdates), create)...), p.backingEdits()...)
}

func (p *unitPlan) updateEdits() []cloud.Edit {
	if len(p.fixed) > 0 {
		return []cloud.Edit{{Action: cloud.Update, Resource: p.unit, Changes: p.fixed, Effect: cloud.NeedsSuccessor}}
	}
	config, shrink := p.configParts()
	_, changes := config.patch()
	edits := []cloud.Edit{{Action: cloud.Update, Resource: p.unit, Changes: append(changes, p.tags.changes()...), SetsBounds: config.setsBounds()}}
	if shrink != nil {
		_, changes := shrink.patch()
		edits = append(edits, cloud.Edit{Action: cloud.Update, Resource: p.unit, Part: partBounds, Changes: changes, SetsBounds: true})
	}
	// A node group that has lost its Auto Scaling group has nothing to tag. One that is still being created will get such a group.
	if edits = withChanges(edits...); p.backing != nil || p.nodegroup.Status == types.NodegroupStatusCreating {
		edits = append(edits, p.backingEdits()...)
	}
	roll := cloud.Edit{
		Action: cloud.Update, Resource: p.unit, Part: partVersion, Effect: cloud.Rolls,
		Changes: append(releaseOf(p.nodegroup).changes(p.release), p.template.Move(templateOf(p.nodegroup))...),
	}
	return append(edits, withChanges(append(p.template.Edits(cloud.Rolls), roll)...)...)
}

// configParts splits the plan in two if the new max is below the current size, so that a roll can run between the two updates.
// shrink then holds the new bounds, and config the other settings. Otherwise shrink is nil.
func (p *unitPlan) configParts() (config configPlan, shrink *configPlan) {
	config = p.config
	if p.backing == nil || !config.setsBounds() || config.bounds.Max >= amazon.Int(p.backing.DesiredCapacity) {
		return config, nil
	}
	shrink = &configPlan{live: config.live, bounds: config.bounds, maxUnavailable: config.liveMaxUnavailable(), autoRepair: config.liveAutoRepair()}
	config.bounds = boundsOf(&config.live)
	return config, shrink
}

func withChanges(edits ...cloud.Edit) []cloud.Edit {
	return slices.DeleteFunc(edits, func(e cloud.Edit) bool { return len(e.Changes) == 0 })
}
