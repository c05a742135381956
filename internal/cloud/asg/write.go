package asg

import (
	"context"
	"slices"

	"github.com/aws/aws-sdk-go-v2/aws"
	"github.com/aws/aws-sdk-go-v2/service/autoscaling"

	"github.com/drover-project/drover/internal/cloud"
	"github.com/drover-project/drover/internal/cloud/amazon"
	"github.com/drover-project/drover/internal/fleet"
)

const balancersPerCall = 10

// Write carries out one edit. Each of its calls can be made twice, and a run
// that stops between two leaves a group whose rest Diff finds.
func (p *Provider) Write(ctx context.Context, job cloud.Job) error {
	edit := job.Edit
	switch {
	case edit.Action == cloud.Resize:
		return p.api.Resize(ctx, edit.Resource.Name, job.Size)
	case edit.Action == cloud.Delete && edit.Resource.Kind == amazon.KindTemplate:
		return p.templates.Delete(ctx, edit.Resource)
	case edit.Action == cloud.Delete && edit.Resource.Kind == kindGroup:
		return amazon.Do(ctx, "delete "+edit.Resource.String(), p.api.AutoScaling.DeleteAutoScalingGroup,
			&autoscaling.DeleteAutoScalingGroupInput{AutoScalingGroupName: &edit.Resource.Name, ForceDelete: aws.Bool(forced(recordOf(job.Have).group))})
	}
	plan, err := p.planUnit(job.Want, job.Have)
	switch {
	case err != nil:
		return err
	case edit.Resource.Kind == amazon.KindTemplate:
		err = p.templates.Write(ctx, plan.template, job.Token)
	case edit.Action == cloud.Create && edit.Resource.Kind == kindGroup:
		err = p.create(ctx, plan, job)
	case job.Have == nil:
		err = p.complete(ctx, plan, job)
	default:
		err = p.update(ctx, plan, job)
	}
	return amazon.Conflicting(err)
}

func (p *Provider) create(ctx context.Context, plan *unitPlan, job cloud.Job) error {
	if err := plan.template.Ready(); err != nil {
		return err
	}
	set, _ := plan.from.settings.patch(plan.to.settings)
	tags, _ := plan.firstTags(job.Want)
	in := &autoscaling.CreateAutoScalingGroupInput{
		AutoScalingGroupName: &plan.unit.Name, Tags: plan.named().TagList(tags),
		MinSize: amazon.Int32(job.Want.Size.Min), MaxSize: amazon.Int32(job.Want.Size.Max), DesiredCapacity: amazon.Int32(job.Size),
		HealthCheckType: set.HealthCheckType, HealthCheckGracePeriod: set.HealthCheckGracePeriod,
		CapacityRebalance: set.CapacityRebalance, TerminationPolicies: set.TerminationPolicies,
	}
	in.LoadBalancerNames, in.TargetGroupARNs = firstBatch(plan.loadBalancers.Add), firstBatch(plan.targetGroups.Add)
	in.AvailabilityZones, in.VPCZoneIdentifier = plan.to.placement.request()
	in.LaunchTemplate, in.MixedInstancesPolicy = plan.to.launch.request(plan.template.Target, nil)
	return amazon.Do(ctx, "create "+plan.unit.String(), p.api.AutoScaling.CreateAutoScalingGroup, in)
}

// firstBatch returns the load balancers that one call has room for.
func firstBatch(balancers []string) []string {
	return balancers[:min(len(balancers), balancersPerCall)]
}

// complete sends what a create could not carry, to a group that reads do not show yet.
func (p *Provider) complete(ctx context.Context, plan *unitPlan, job cloud.Job) error {
	if job.Edit.Resource.Kind == kindPolicy {
		return p.writePolicy(ctx, plan.unit.Name, plan.policy)
	}
	_, rest := plan.firstTags(job.Want)
	if err := p.api.Tag(ctx, plan.named(), amazon.MapEdit{Put: rest}); err != nil {
		return err
	}
	return send(ctx, plan.additions(p.api.AutoScaling))
}

func (p *Provider) update(ctx context.Context, plan *unitPlan, job cloud.Job) error {
	isMain := job.Edit.Resource.Kind == kindGroup && job.Edit.Part == ""
	var tags amazon.MapEdit
	if isMain {
		tags = plan.tags
	}
	err := p.api.Tag(ctx, plan.live, plan.ledger.Opening(tags))
	switch {
	case err != nil:
	case isMain:
		err = p.updateGently(ctx, plan)
	case job.Edit.Part == partRoll:
		p.rolled.Store(plan.unit.Name, true)
		if err = p.reshape(ctx, plan, plan.gentle(), plan.to, false); err == nil && plan.rebalances {
			err = plan.resume(p.api.AutoScaling)(ctx, []string{string(fleet.AZRebalance)})
		}
	default:
		err = p.writePolicy(ctx, plan.unit.Name, plan.policy)
	}
	if err != nil || len(plan.edits(job.Want)) > 1 {
		return err
	}
	return p.api.Tag(ctx, plan.live, plan.ledger.Closing())
}

// updateGently adds before it removes: AZRebalance is suspended before a zone
// is added, and machines join a new load balancer before they leave the old.
func (p *Provider) updateGently(ctx context.Context, plan *unitPlan) error {
	api := p.api.AutoScaling
	if err := send(ctx, plan.additions(api)); err != nil {
		return err
	}
	if err := p.reshape(ctx, plan, plan.from, plan.gentle(), plan.template.Moves()); err != nil {
		return err
	}
	return send(ctx, plan.removals(api))
}

// reshape sends what differs between two shapes, if anything does.
func (p *Provider) reshape(ctx context.Context, plan *unitPlan, from, to shape, retemplate bool) error {
	in, changes := from.settings.patch(to.settings)
	moves := len(from.placement.changes(to.placement)) > 0
	if moves {
		in.AvailabilityZones, in.VPCZoneIdentifier = to.placement.request()
	}
	relaunches := retemplate || len(from.launch.changes(to.launch))+len(from.launch.splitChanges(to.launch)) > 0
	if relaunches {
		template := plan.live.Template()
		if plan.template.Moves() {
			template = plan.template.Target
		}
		if err := plan.template.Ready(); err != nil {
			return err
		}
		in.LaunchTemplate, in.MixedInstancesPolicy = to.launch.request(template, plan.live)
	}
	if len(changes) == 0 && !moves && !relaunches {
		return nil
	}
	in.AutoScalingGroupName = &plan.unit.Name
	return amazon.Do(ctx, "update "+plan.unit.String(), p.api.AutoScaling.UpdateAutoScalingGroup, &in)
}

// setCall is a call that adds members to one of a group's sets, or removes some.
type setCall struct {
	members []string
	send    func(ctx context.Context, batch []string) error
}

// send makes no call for an empty list, which to SuspendProcesses would mean all.
func send(ctx context.Context, calls []setCall) error {
	for _, call := range calls {
		for batch := range slices.Chunk(call.members, balancersPerCall) {
			if err := call.send(ctx, batch); err != nil {
				return err
			}
		}
	}
	return nil
}

func (p *unitPlan) additions(api *autoscaling.Client) []setCall {
	name, unit := &p.unit.Name, p.unit.String()
	return []setCall{
		{p.suspended.Add, func(ctx context.Context, batch []string) error {
			return amazon.Do(ctx, "suspend processes of "+unit, api.SuspendProcesses,
				&autoscaling.SuspendProcessesInput{AutoScalingGroupName: name, ScalingProcesses: batch})
		}},
		{p.loadBalancers.Add, func(ctx context.Context, batch []string) error {
			return amazon.Do(ctx, "attach load balancers to "+unit, api.AttachLoadBalancers,
				&autoscaling.AttachLoadBalancersInput{AutoScalingGroupName: name, LoadBalancerNames: batch})
		}},
		{p.targetGroups.Add, func(ctx context.Context, batch []string) error {
			return amazon.Do(ctx, "attach target groups to "+unit, api.AttachLoadBalancerTargetGroups,
				&autoscaling.AttachLoadBalancerTargetGroupsInput{AutoScalingGroupName: name, TargetGroupARNs: batch})
		}},
	}
}

func (p *unitPlan) removals(api *autoscaling.Client) []setCall {
	name, unit := &p.unit.Name, p.unit.String()
	return []setCall{
		{p.loadBalancers.Remove, func(ctx context.Context, batch []string) error {
			return amazon.Do(ctx, "detach load balancers from "+unit, api.DetachLoadBalancers,
				&autoscaling.DetachLoadBalancersInput{AutoScalingGroupName: name, LoadBalancerNames: batch})
		}},
		{p.targetGroups.Remove, func(ctx context.Context, batch []string) error {
			return amazon.Do(ctx, "detach target groups from "+unit, api.DetachLoadBalancerTargetGroups,
				&autoscaling.DetachLoadBalancerTargetGroupsInput{AutoScalingGroupName: name, TargetGroupARNs: batch})
		}},
		{p.suspended.Remove, p.resume(api)},
	}
}

func (p *unitPlan) resume(api *autoscaling.Client) func(context.Context, []string) error {
	return func(ctx context.Context, processes []string) error {
		return amazon.Do(ctx, "resume processes of "+p.unit.String(), api.ResumeProcesses,
			&autoscaling.ResumeProcessesInput{AutoScalingGroupName: &p.unit.Name, ScalingProcesses: processes})
	}
}
