package asg

import (
	"context"
	"errors"
	"slices"

	"github.com/aws/aws-sdk-go-v2/service/autoscaling"

	"github.com/drover-project/drover/internal/cloud"
	"github.com/drover-project/drover/internal/cloud/amazon"
	"github.com/drover-project/drover/internal/fleet"
)

// Write carries out one edit. Each of its calls is safe to repeat. If a run stops between two calls, the next Diff finds what is left.
func (p *Provider) Write(ctx context.Context, job cloud.Job) error {
	edit := job.Edit
	switch {
	case edit.Action == cloud.Resize && job.Have != nil:
		return p.api.SetTarget(ctx, recordOf(job.Have).surge, job.Have, job.Size)
	case edit.Action == cloud.Resize:
		return p.api.Resize(ctx, edit.Resource.Name, job.Size)
	case edit.Action == cloud.Delete && edit.Resource.Kind == amazon.KindTemplate:
		return p.templates.Delete(ctx, edit.Resource)
	case edit.Action == cloud.Delete && edit.Resource.Kind != kindPolicy:
		return p.delete(ctx, job.Have)
	case edit.Part == partWarmMachines:
		return p.SetUpdater(ctx, job.Have, &cloud.UpdaterLimits{Surge: 1})
	}
	plan, err := p.planUnit(job.Want, job.Have, job.Predecessors)
	switch {
	case err != nil:
		return err
	case edit.Resource.Kind == amazon.KindTemplate:
		err = p.templates.Write(ctx, plan.template, job.Token)
	case edit.Action == cloud.Create && edit.Resource.Kind == kindGroup:
		err = p.create(ctx, plan, job)
	case (amazon.IsBequest(edit) || slices.Contains([]string{cloud.PartJoined, partDeclared, partPolicies}, edit.Part)) && plan.live == nil:
		err = &cloud.Error{Kind: cloud.Conflict, Call: "update " + plan.unit.String(), Cause: errors.New("it is not listed yet")}
	case edit.Part == cloud.PartMark:
		err = p.api.Tag(ctx, plan.live, plan.AdoptionTags(plan.template))
	case amazon.IsBequest(edit):
		err = p.api.Bequeath(ctx, plan.live, plan.bequest, edit)
	case edit.Part == partCopy:
		err = p.copyPolicy(ctx, plan, edit.Resource.Name)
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
	tags, _ := plan.firstTags()
	bounds := plan.to.settings.bounds
	in := &autoscaling.CreateAutoScalingGroupInput{
		AutoScalingGroupName: &plan.unit.Name, Tags: plan.named().TagList(tags),
		MinSize: amazon.Int32(bounds.Min), MaxSize: amazon.Int32(bounds.Max), DesiredCapacity: amazon.Int32(bounds.Clamp(job.Size)),
		HealthCheckType: set.HealthCheckType, HealthCheckGracePeriod: set.HealthCheckGracePeriod,
		CapacityRebalance: set.CapacityRebalance, TerminationPolicies: set.TerminationPolicies,
	}
	in.LoadBalancerNames, in.TargetGroupARNs = firstBatch(plan.loadBalancers.Add), firstBatch(plan.targetGroups.Add)
	in.AvailabilityZones, in.VPCZoneIdentifier = plan.to.placement.request()
	in.LaunchTemplate, in.MixedInstancesPolicy = plan.to.launch.request(plan.template.Target, plan.base.group)
	in.LifecycleHookSpecificationList = plan.bequest.HookSpecifications()
	copyUnmodelled(in, plan.base.group)
	plan.declared.addTo(in)
	return amazon.Do(ctx, "create "+plan.unit.String(), p.api.AutoScaling.CreateAutoScalingGroup, in)
}

// firstBatch returns the load balancers that one call has room for.
func firstBatch(balancers []string) []string {
	return balancers[:min(len(balancers), amazon.BalancersPerCall)]
}

// complete sends what did not fit in the create call, while reads do not show the new group yet.
func (p *Provider) complete(ctx context.Context, plan *unitPlan, job cloud.Job) error {
	if job.Edit.Resource.Kind == kindPolicy {
		return p.writePolicy(ctx, plan.unit.Name, plan.policy)
	}
	_, rest := plan.firstTags()
	if err := p.api.Tag(ctx, plan.named(), amazon.MapEdit{Put: rest}); err != nil {
		return err
	}
	return p.add(ctx, plan)
}

// update carries out one edit of an existing group. It stores the ledger's new claims first, and drops the old ones after the last edit.
func (p *Provider) update(ctx context.Context, plan *unitPlan, job cloud.Job) error {
	isMain := job.Edit.Resource.Kind == kindGroup && job.Edit.Part == ""
	var tags amazon.MapEdit
	if isMain {
		tags = plan.tags
	}
	err := p.api.Tag(ctx, plan.named(), plan.ledger.Opening(tags))
	switch {
	case err != nil:
	case isMain:
		err = p.updateGently(ctx, plan)
	case job.Edit.Part == partBounds:
		shrunk := plan.gentle()
		shrunk.settings = plan.to.settings
		err = p.reshape(ctx, plan, plan.gentle(), shrunk, false)
	case job.Edit.Part == partDetach:
		err = p.api.DetachBalancers(ctx, plan.unit.Name, amazon.BalancersOf(plan.loadBalancers.Remove, plan.targetGroups.Remove))
	case job.Edit.Part == cloud.PartJoined:
		err = p.api.Tag(ctx, plan.live, amazon.MapEdit{Remove: []string{amazon.JoinsTag}})
	case job.Edit.Part == partRoll:
		p.rolled.Store(plan.unit.Name, true)
		rolled := plan.to
		rolled.settings = plan.gentle().settings
		if err = p.reshape(ctx, plan, plan.gentle(), rolled, false); err == nil && plan.rebalances {
			err = p.api.Resume(ctx, plan.unit.Name, string(fleet.AZRebalance))
		}
	case job.Edit.Part == partDeclared, job.Edit.Part == partPolicies, job.Edit.Part == partWarmPool:
		err = p.writeDeclared(ctx, plan, job.Edit.Part)
	case job.Edit.Part == partRelease:
		err = p.release(ctx, plan.base, plan.Want.Group.CPUTarget() > 0)
	default:
		err = p.writePolicy(ctx, plan.unit.Name, plan.policy)
	}
	if err != nil || len(plan.edits()) > 1 {
		return err
	}
	return cloud.AfterMainRequest(p.api.Tag(ctx, plan.live, plan.ledger.Closing()))
}

// updateGently sends the changes that replace no machine.
// It suspends processes first and resumes them last, so that AZRebalance is already suspended when a zone is added.
func (p *Provider) updateGently(ctx context.Context, plan *unitPlan) error {
	// Clear a surge note that has no extra machines. If this edit goes back to the old template, no roll follows that would clear it.
	if s := plan.base.surge; s.Note != nil && s.Extra == 0 && plan.outdates() {
		if err := p.api.EndSurge(ctx, s); err != nil {
			return err
		}
	}
	if err := p.add(ctx, plan); err != nil {
		return err
	}
	if err := p.reshape(ctx, plan, plan.from, plan.gentle(), plan.template.Moves()); err != nil {
		return err
	}
	return cloud.AfterMainRequest(p.api.Resume(ctx, plan.unit.Name, plan.suspended.Remove...))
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
			template = plan.templateRef
		}
		if err := plan.template.Ready(); err != nil {
			return err
		}
		in.LaunchTemplate, in.MixedInstancesPolicy = to.launch.request(template, plan.live)
	}
	if len(changes) == 0 && !moves && !relaunches {
		return nil
	}
	if plan.base.surge.Note != nil && from.settings.bounds != to.settings.bounds {
		return p.api.Rebound(ctx, plan.base.surge, plan.have, to.settings.bounds, &in)
	}
	in.AutoScalingGroupName = &plan.unit.Name
	return amazon.Do(ctx, "update "+plan.unit.String(), p.api.AutoScaling.UpdateAutoScalingGroup, &in)
}

func (p *Provider) add(ctx context.Context, plan *unitPlan) error {
	if err := p.api.Suspend(ctx, plan.unit.Name, plan.suspended.Add...); err != nil {
		return err
	}
	if err := p.KeepSuspended(ctx, plan.live, plan.suspended.Add); err != nil {
		return err
	}
	return p.api.AttachBalancers(ctx, plan.unit.Name, amazon.BalancersOf(plan.loadBalancers.Add, plan.targetGroups.Add))
}
