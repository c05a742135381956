package asg

import (
	"cmp"
	"context"
	"slices"

	"github.com/aws/aws-sdk-go-v2/aws"
	"github.com/aws/aws-sdk-go-v2/service/autoscaling"
	"github.com/aws/aws-sdk-go-v2/service/autoscaling/types"

	"github.com/drover-project/drover/internal/cloud"
	"github.com/drover-project/drover/internal/cloud/amazon"
	"github.com/drover-project/drover/internal/fleet"
	"github.com/drover-project/drover/internal/layout"
)

// A group's extras are named in a plan and never copied to a successor. Alarms and
// event rules know the group by name, and a schedule's sizes are those of the old layout.

// readExtras looks only at the units that a change of layout or zones may hand over.
func (p *Provider) readExtras(ctx context.Context, owned []*cloud.Unit) error {
	groups := map[string]*fleet.Group{}
	for _, g := range p.fleet.Groups {
		groups[g.Name] = g
	}
	outgoing := slices.DeleteFunc(slices.Clone(owned), func(u *cloud.Unit) bool { return !mayBeHandedOver(groups[p.owner.GroupOf(u)], u) })
	return amazon.Each(ctx, outgoing, func(ctx context.Context, u *cloud.Unit) error {
		err := p.mayListExtras.Try(func() (err error) {
			recordOf(u).extras, err = p.listExtras(ctx, u.Name)
			return err
		})
		if cloud.KindOf(err) == cloud.NotFound {
			return nil
		}
		return err
	})
}

func mayBeHandedOver(g *fleet.Group, u *cloud.Unit) bool {
	switch {
	case g == nil || g.Role == fleet.ControlPlane:
		return false
	case g.Layout == fleet.PerZone:
		return len(u.Zones) > 1 || u.Mark.Slot == layout.RegionalSlot
	case len(g.Zones) > 0 && runsOutside(recordOf(u).group, g.Zones):
		return true
	}
	return len(u.Zones) == 1 && (len(g.Zones) > 1 || u.Mark.Slot == u.Zones[0])
}

func (p *Provider) listExtras(ctx context.Context, group string) ([]string, error) {
	api, pace, page := p.api.AutoScaling, p.api.Pace, amazon.Int32(amazon.PageSize)
	hooks, hooksErr := amazon.Get(ctx, pace, "list lifecycle hooks of asg/"+group, api.DescribeLifecycleHooks,
		&autoscaling.DescribeLifecycleHooksInput{AutoScalingGroupName: &group})
	scheduled := &autoscaling.DescribeScheduledActionsInput{AutoScalingGroupName: &group, MaxRecords: page}
	actions, actionsErr := amazon.List(ctx, pace, "list scheduled actions of asg/"+group, api.DescribeScheduledActions, scheduled, &scheduled.NextToken,
		func(out *autoscaling.DescribeScheduledActionsOutput) ([]types.ScheduledUpdateGroupAction, *string) {
			return out.ScheduledUpdateGroupActions, out.NextToken
		})
	notified := &autoscaling.DescribeNotificationConfigurationsInput{AutoScalingGroupNames: []string{group}, MaxRecords: page}
	topics, topicsErr := amazon.List(ctx, pace, "list notifications of asg/"+group, api.DescribeNotificationConfigurations, notified, &notified.NextToken,
		func(out *autoscaling.DescribeNotificationConfigurationsOutput) ([]types.NotificationConfiguration, *string) {
			return out.NotificationConfigurations, out.NextToken
		})
	policies, policiesErr := p.api.Policies(ctx, group)
	if err := cmp.Or(hooksErr, actionsErr, topicsErr, policiesErr); err != nil {
		return nil, err
	}

	extras := []string{}
	for _, hook := range hooks.LifecycleHooks {
		extras = append(extras, "lifecycle hook "+aws.ToString(hook.LifecycleHookName))
	}
	for _, action := range actions {
		extras = append(extras, "scheduled action "+aws.ToString(action.ScheduledActionName))
	}
	for _, topic := range topics {
		extras = append(extras, "notifications to "+aws.ToString(topic.TopicARN))
	}
	for _, policy := range policies {
		if aws.ToString(policy.PolicyType) != targetTracking {
			extras = append(extras, "scaling policy "+aws.ToString(policy.PolicyName))
		}
	}
	return extras, nil
}

// ownExtras are those that the group's own description shows.
func ownExtras(g *amazon.Group) (extras []string) {
	if g.WarmPoolConfiguration != nil {
		extras = append(extras, "warm pool")
	}
	if len(g.EnabledMetrics) > 0 {
		extras = append(extras, "group metrics")
	}
	for _, source := range g.TrafficSources {
		if aws.ToString(source.Type) == "vpc-lattice" {
			extras = append(extras, "VPC Lattice target group "+aws.ToString(source.Identifier))
		}
	}
	return extras
}

// notInherited warns of what a new successor does not get from its predecessors.
func notInherited(predecessors []*cloud.Unit) (warnings []string) {
	for _, u := range predecessors {
		r := recordOf(u)
		if r.group == nil || u.Deleting {
			continue
		}
		if r.version == nil {
			warnings = append(warnings, u.Name+" has no launch template to copy, so its successor gets nothing from it but its load balancers")
		}
		if extras := amazon.Sorted(append(ownExtras(r.group), r.extras...)); len(extras) > 0 {
			warnings = append(warnings, "these go with "+u.Name+", and a successor does not get them: "+amazon.Join(extras))
		}
		if r.extras == nil {
			warnings = append(warnings, "if "+u.Name+" has lifecycle hooks, scheduled actions, notifications or scaling policies other than target tracking, a successor does not get them")
		}
	}
	return warnings
}
