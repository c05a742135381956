package asg

import (
	"context"
	"errors"
	"slices"

	"github.com/aws/aws-sdk-go-v2/aws"
	"github.com/aws/aws-sdk-go-v2/service/autoscaling"
	"github.com/aws/aws-sdk-go-v2/service/autoscaling/types"

	"github.com/drover-project/drover/internal/cloud"
	"github.com/drover-project/drover/internal/cloud/amazon"
	"github.com/drover-project/drover/internal/fleet"
	"github.com/drover-project/drover/internal/ptr"
)

// partCopy is the edit that creates a copy of an origin's policy.
const partCopy = "copy"

func tagsOf(u *cloud.Unit) fleet.Labels { return recordOf(u).group.TagValues() }

var network = amazon.Network{TagsOf: tagsOf, SubnetsOf: func(u *cloud.Unit) []string { return placementOf(recordOf(u).group).subnets }}

// inherit adds to the plan the tags, suspended processes and policies that others have set on the origin and that the unit lacks.
// Not all of them fit in the create call, so inherit runs for as long as the origin exists.
func (p *unitPlan) inherit(r *record) {
	if p.Origin == nil {
		return
	}
	origin := recordOf(p.Origin)
	ledger := amazon.LedgerOf(p.Want.Group.Name, origin.group.TagValues())
	p.Inherit(&p.tags, "tags", r.group.TagValues(), origin.group.TagValues(), ledger)
	p.suspended = p.suspended.With(slices.DeleteFunc(ledger.Unclaimed("suspendProcesses", origin.group.Suspended()), func(process string) bool {
		return process == "Launch" || process == "AddToLoadBalancer" // with these suspended, the successor could never take over
	}))

	p.declared.owners = append(p.declared.owners, ledger.Originals)
	// An adopted CPU policy is copied even if the file has an autoscaler, because the file may not give all of its settings.
	copiesCPU := p.Inherits
	if p.Want.Group.CPUTarget() == 0 {
		copiesCPU = !ledger.Claimed(policyClaim)
	}
	for _, policy := range origin.policies {
		has := slices.ContainsFunc(r.policies, func(own types.ScalingPolicy) bool {
			return aws.ToString(own.PolicyName) == aws.ToString(policy.PolicyName) || onCPU(own) && onCPU(policy)
		})
		if has || p.declared.covers(Policies, aws.ToString(policy.PolicyName)) || onCPU(policy) && !copiesCPU {
			continue
		}
		if p.copies = append(p.copies, pausesOf(origin.group).undo(policy)); onCPU(policy) {
			// Once the copy exists, a separate step applies the file's settings to it. Until then the plan shows them as part of the copy.
			parked := pausesOf(origin.group).undo(policy)
			copied := &record{policy: &parked}
			wanted := planPolicy(p.Want, p.unit.Name, copied, p.ledger, true)
			p.afterCopy, p.policy = wanted.edit.Changes, policyPlan{}
			if wanted.to.mode != "" && wanted.to.mode == trackingOf(&parked).mode {
				p.afterCopy.Add("autoscaler.mode", string(fleet.ScalerOff), string(wanted.to.mode))
			}
		}
	}
}

// inheritAttachments plans the load balancers and other attachments that the unit inherits.
// Unlike inherit, it looks at all the predecessors, or at the siblings.
func (p *Provider) inheritAttachments(plan *unitPlan, predecessors []*cloud.Unit) {
	isNew := plan.have == nil || tagsOf(plan.have)[amazon.JoinsTag] != ""
	names, arns := amazon.SplitBalancers(p.traffic.Inherited(plan.Want, plan.have, isNew, predecessors))
	plan.loadBalancers, plan.targetGroups = plan.loadBalancers.With(names), plan.targetGroups.With(arns)
	heir := p.traffic.Heir(plan.Want, plan.have, isNew, predecessors)
	if plan.to.launch.split != allOnDemand {
		heir.NoWarmPool = "which a group of spot machines cannot have"
	}
	for _, u := range heir.Predecessors {
		plan.declared.owners = append(plan.declared.owners, amazon.LedgerOf(plan.Want.Group.Name, tagsOf(u)).Originals)
	}
	heir.IsDeclared = plan.declared.covers
	plan.bequest = p.Bequest(heir)
	plan.joinsSiblings = isNew && (plan.have != nil || heir.OfSibling && len(plan.bequest.Edits(plan.unit)) > 0)
}

// uncopied warns of each predecessor that has no launch template for its successor to copy.
func uncopied(predecessors []*cloud.Unit) (warnings []string) {
	for _, u := range predecessors {
		if r := recordOf(u); r.group != nil && !u.Deleting && r.descent.Live == nil {
			warnings = append(warnings, u.Name+" has no launch template to copy, so its successor's machines get only what the file says")
		}
	}
	return warnings
}

func (p *unitPlan) copyEdits() (edits []cloud.Edit) {
	for _, policy := range p.copies {
		changes := []cloud.Change{{Field: "autoscaler", To: "as on " + p.Origin.Name + ", and off until that has gone"}}
		if onCPU(policy) {
			changes = append(changes, slices.Clone(p.afterCopy).Gradually()...) // the copy is created disabled
		}
		edits = append(edits, cloud.Edit{
			Action: cloud.Create, Resource: cloud.Resource{Kind: kindPolicy, Name: aws.ToString(policy.PolicyName)}, Part: partCopy, Changes: changes,
		})
	}
	return edits
}

// copyPolicy creates a disabled copy of an origin's policy, and lists it in parkedTag.
// Enabled, it would shrink a unit that has no load yet.
func (p *Provider) copyPolicy(ctx context.Context, plan *unitPlan, name string) error {
	if plan.live == nil {
		return &cloud.Error{Kind: cloud.Conflict, Call: "put " + kindPolicy + "/" + name, Cause: errors.New("its group is not listed yet")}
	}
	parked := pausesOf(plan.live).parked
	var wanted []types.ScalingPolicy
	for _, policy := range plan.copies {
		if trackingOf(&policy).mode != fleet.ScalerOff {
			parked.Add(aws.ToString(policy.PolicyName))
		}
		if aws.ToString(policy.PolicyName) == name {
			policy.Enabled = aws.Bool(false)
			wanted = append(wanted, amazon.Retarget(policy, plan.Origin.Name, plan.unit.Name))
		}
	}
	if len(parked) > 0 {
		if err := p.api.Tag(ctx, plan.live, amazon.MapEdit{Put: fleet.Labels{parkedTag: parked.String()}}); err != nil {
			return err
		}
	}
	return p.putPolicies(ctx, plan.unit.Name, wanted...)
}

// copyUnmodelled gives a new group the origin's settings that have no key in the file.
func copyUnmodelled(in *autoscaling.CreateAutoScalingGroupInput, origin *amazon.Group) {
	g := ptr.Deref(origin)
	in.DefaultCooldown, in.DefaultInstanceWarmup, in.MaxInstanceLifetime = g.DefaultCooldown, g.DefaultInstanceWarmup, g.MaxInstanceLifetime
	in.NewInstancesProtectedFromScaleIn, in.DeletionProtection = g.NewInstancesProtectedFromScaleIn, g.DeletionProtection
	in.PlacementGroup, in.ServiceLinkedRoleARN = ptr.NonZero(aws.ToString(g.PlacementGroup)), g.ServiceLinkedRoleARN
	in.DesiredCapacityType, in.Context = g.DesiredCapacityType, g.Context
	in.InstanceMaintenancePolicy, in.InstanceLifecyclePolicy = g.InstanceMaintenancePolicy, g.InstanceLifecyclePolicy
	in.AvailabilityZoneDistribution, in.AvailabilityZoneImpairmentPolicy = g.AvailabilityZoneDistribution, g.AvailabilityZoneImpairmentPolicy
	in.CapacityReservationSpecification = g.CapacityReservationSpecification
}

// settingsByPath returns an origin's maps and sets, keyed by the paths that its successor's ledger uses.
func settingsByPath(g *amazon.Group) map[string]fleet.Labels {
	paths := map[string]fleet.Labels{"tags": g.TagValues()}
	for path, members := range map[string][]string{
		"loadBalancers": ptr.Deref(g).LoadBalancerNames, "targetGroups": ptr.Deref(g).TargetGroupARNs, "suspendProcesses": g.Suspended(),
	} {
		paths[path] = fleet.Labels{}
		for _, member := range members {
			paths[path][member] = ""
		}
	}
	return paths
}
