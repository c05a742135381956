package asg

import (
	"slices"

	"github.com/aws/aws-sdk-go-v2/aws"
	"github.com/aws/aws-sdk-go-v2/service/autoscaling/types"

	"github.com/drover-project/drover/internal/cloud"
	"github.com/drover-project/drover/internal/cloud/amazon"
	"github.com/drover-project/drover/internal/fleet"
	"github.com/drover-project/drover/internal/ptr"
	"github.com/drover-project/drover/internal/slicesx"
)

// retypedClaim records that the file has changed the machine types of a group whose template is not drover's.
// Without it, a later run could not tell that it must replace the machines of the old types.
const retypedClaim = "machineTypes"

// undoneClaim records that drover has moved an adopted group off a template that someone put it on by hand.
const undoneClaim = "undone"

// replacementFor picks how drover replaces a group's machines. Three limits decide. An instance refresh drains no node,
// and ignores load balancers unless the health check type is ELB. A surge does not work with weights, because one
// machine does not replace exactly one other. Nor does it work with a warm pool, which would supply outdated machines.
func replacementFor(g *fleet.Group, live *amazon.Group) cloud.Replacement {
	balanced := len(live.Balancers()) > 0
	switch {
	case g.Role == fleet.ControlPlane:
		return cloud.ByRecreation
	case !balanced && !g.Soaks() && (!g.IsWorker() || weighted(live)):
		return cloud.ByUpdater
	case weighted(live) || ptr.Deref(live).WarmPoolConfiguration != nil:
		return cloud.BySuccessor
	}
	return cloud.BySurge
}

// describeRoll records in the delta how many machines the edits leave outdated, and how they are replaced.
func (p *Provider) describeRoll(delta *cloud.Delta, plan *unitPlan, have *cloud.Unit) {
	var machineTypes []string
	if plan.to.launch.mixed {
		machineTypes = plan.to.launch.machineTypes
	}
	delta.Outdated, delta.Spared = plan.live.Outdated(plan.live.Current(plan.template.Target, machineTypes))
	delta.Outdated += slicesx.Count(have.Members, func(m cloud.Machine) bool { return m.Detached && m.Outdated })

	refresh := recordOf(have).refresh
	switch {
	case active(refresh) && !have.CloudUpdaterActive:
		delta.Warnings = append(delta.Warnings, plan.unit.Name+" is left to an instance refresh that drover did not start")
	case have.RollSurplus() > 0 || p.outdatedByFile(plan):
		// The roll follows the edits, which may attach the first balancer or detach the last.
		edited := *plan.live
		edited.LoadBalancerNames, edited.TargetGroupARNs = plan.loadBalancers.To, plan.targetGroups.To
		if wantedWarmPool(plan.Want) != nil {
			edited.WarmPoolConfiguration = &types.WarmPoolConfiguration{}
		}
		delta.Replacement = replacementFor(plan.Want.Group, &edited)
		if delta.Rezones {
			delta.Replacement = cloud.BySurge // an instance refresh would skip the machines that drover's hold protects
		}
		delta.RollWarnings = p.rollWarnings(plan, delta.Replacement)
	}
}

// outdatedByFile reports whether drover's changes caused the outdated machines.
// It is false for an adopted group whose machines are outdated only because its owner changed the template.
func (p *Provider) outdatedByFile(plan *unitPlan) bool {
	retyped := plan.retypes() || plan.ledger.Claimed(retypedClaim)
	return plan.template.Moves() || plan.ledger.Claimed(undoneClaim) || p.templates.Owns(plan.template.Target) || slices.ContainsFunc(plan.live.Machines(), func(i types.Instance) bool {
		return p.templates.Owns(amazon.RefOf(i.LaunchTemplate)) || retyped && !slices.Contains(plan.to.launch.machineTypes, aws.ToString(i.InstanceType))
	})
}

// retypes reports whether the plan removes a machine type from a mixed instances policy.
func (p *unitPlan) retypes() bool {
	return p.to.launch.mixed && slices.ContainsFunc(p.from.launch.machineTypes, func(name string) bool { return !slices.Contains(p.to.launch.machineTypes, name) })
}

func (p *Provider) rollWarnings(plan *unitPlan, how cloud.Replacement) (warnings []string) {
	warnIf := func(holds bool, warning string) {
		if holds {
			warnings = append(warnings, warning)
		}
	}
	warnIf(how == cloud.BySurge && !p.surgesByRaising(plan.live) && plan.base.descent.Live.GuardsTermination(),
		"the template sets DisableApiTermination, so a detached machine cannot be terminated until that is turned off on it")
	warnIf(how == cloud.ByUpdater && plan.Want.Group.IsWorker(),
		"the machine types have weights, so an instance refresh replaces the nodes, and drains none")
	warnIf(how == cloud.ByUpdater && slices.Contains(plan.suspended.To, "InstanceRefresh"),
		"the InstanceRefresh process is suspended, so no machine is replaced until it is resumed")
	warnIf(how == cloud.ByUpdater && plan.template.FollowsAlias(),
		"the template names an SSM parameter as its image, so an instance refresh replaces current machines too, and new ones boot the newest image")
	return warnings
}

// blindSpots warns of what the plan cannot see or do for lack of a permission.
func (p *Provider) blindSpots() []string {
	if p.mayListInstances.Denied() && p.fleet.HasNodes() {
		return []string{"without ec2:DescribeInstances, nodes that have no load balancer cannot be rolled, and those that an unfinished roll has detached are not seen"}
	}
	return nil
}
