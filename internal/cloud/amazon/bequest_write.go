package amazon

import (
	"context"
	"fmt"
	"maps"
	"slices"
	"time"

	"github.com/aws/aws-sdk-go-v2/aws"
	"github.com/aws/aws-sdk-go-v2/service/autoscaling"
	"github.com/aws/aws-sdk-go-v2/service/autoscaling/types"

	"github.com/drover-project/drover/internal/cloud"
	"github.com/drover-project/drover/internal/cloud/doc"
	"github.com/drover-project/drover/internal/fleet"
	"github.com/drover-project/drover/internal/ptr"
	"github.com/drover-project/drover/internal/slicesx"
)

// The parts of a Bequest's edits.
const (
	partInherit = "inherit"
	partUnpark  = "unpark"
)

// parkedTag lists the inherited policies that stay disabled until their group has taken over.
// Enabled earlier, they would shrink a group that has no load yet.
const parkedTag = OwnPrefix + "inherited"

// Edits returns the edits that give the bequest to a group. The first copies the attachments before any predecessor is deleted.
// The second enables the copied policies once the predecessors have gone.
func (b Bequest) Edits(group cloud.Resource) (edits []cloud.Edit) {
	const same = "as before"
	var changes cloud.Changes
	for _, hook := range b.Hooks {
		changes.Add("hook."+aws.ToString(hook.LifecycleHookName), "", same)
	}
	for _, action := range b.schedules {
		changes.Add("schedule."+aws.ToString(action.ScheduledActionName), "", describeSizes(action))
	}
	for _, topic := range slices.Sorted(maps.Keys(b.topics)) {
		changes.Add("notifications."+topic, "", same)
	}
	changes.Add("metrics", "", Join(b.metrics))
	if b.warmPool != nil {
		changes.Add("warmPool", "", fmt.Sprint("min ", Int(b.warmPool.MinSize)))
	}
	parks := b.parked
	for _, inherited := range b.policies {
		for _, policy := range inherited.policies {
			text := same
			if alarms := alarmNames(policy); len(alarms) > 0 {
				text += ", with a copy of alarm " + Join(alarms)
			}
			changes.Add("policy."+aws.ToString(policy.PolicyName), "", text)
			parks = true
		}
	}
	if len(changes) > 0 {
		edits = append(edits, cloud.Edit{Action: cloud.Update, Resource: group, Part: partInherit, Changes: changes})
	}
	if parks {
		edits = append(edits, cloud.Edit{
			Action: cloud.Update, Resource: group, Part: partUnpark, StartsScaler: true,
			Changes: []cloud.Change{{Field: "inherited policies", From: "off for the handover", To: "on"}},
		})
	}
	return edits
}

// IsBequest reports whether an edit is one of a Bequest's.
func IsBequest(edit cloud.Edit) bool { return edit.Part == partInherit || edit.Part == partUnpark }

// HookSpecifications returns the hooks in the form that the create call takes, so that they apply to the first machines too.
func (b Bequest) HookSpecifications() []types.LifecycleHookSpecification {
	return orNil(slicesx.Map(b.Hooks, func(h types.LifecycleHook) types.LifecycleHookSpecification {
		return types.LifecycleHookSpecification{
			LifecycleHookName: h.LifecycleHookName, LifecycleTransition: h.LifecycleTransition, DefaultResult: h.DefaultResult, HeartbeatTimeout: h.HeartbeatTimeout,
			NotificationMetadata: ptr.NonZero(aws.ToString(h.NotificationMetadata)), NotificationTargetARN: ptr.NonZero(aws.ToString(h.NotificationTargetARN)), RoleARN: ptr.NonZero(aws.ToString(h.RoleARN)),
		}
	}))
}

// Bequeath carries out one of a Bequest's edits. Each of its calls is safe to repeat.
func (a *API) Bequeath(ctx context.Context, g *Group, b Bequest, edit cloud.Edit) error {
	// No call here removes a machine, and there may be many calls, so the age of the last read is not checked.
	ctx = cloud.FreshUntil(ctx, time.Time{})
	if edit.Part == partUnpark {
		return a.unpark(ctx, g)
	}
	name, api := g.AutoScalingGroupName, a.AutoScaling
	var err error
	send := func(do func() error) {
		if err == nil {
			err = do()
		}
	}
	for _, h := range b.HookSpecifications() {
		send(func() error {
			return Do(ctx, "put hook "+aws.ToString(h.LifecycleHookName), api.PutLifecycleHook, &autoscaling.PutLifecycleHookInput{
				AutoScalingGroupName: name, LifecycleHookName: h.LifecycleHookName, LifecycleTransition: h.LifecycleTransition, DefaultResult: h.DefaultResult,
				HeartbeatTimeout: h.HeartbeatTimeout, NotificationMetadata: h.NotificationMetadata, NotificationTargetARN: h.NotificationTargetARN, RoleARN: h.RoleARN,
			})
		})
	}
	for _, s := range b.schedules {
		send(func() error {
			return Do(ctx, "put scheduled action "+aws.ToString(s.ScheduledActionName), api.PutScheduledUpdateGroupAction, &autoscaling.PutScheduledUpdateGroupActionInput{
				AutoScalingGroupName: name, ScheduledActionName: s.ScheduledActionName, Recurrence: ptr.NonZero(aws.ToString(s.Recurrence)), TimeZone: ptr.NonZero(aws.ToString(s.TimeZone)),
				StartTime: s.StartTime, EndTime: s.EndTime, MinSize: s.MinSize, MaxSize: s.MaxSize, DesiredCapacity: s.DesiredCapacity,
			})
		})
	}
	for _, topic := range slices.Sorted(maps.Keys(b.topics)) {
		send(func() error {
			return Do(ctx, "put notifications to "+topic, api.PutNotificationConfiguration,
				&autoscaling.PutNotificationConfigurationInput{AutoScalingGroupName: name, TopicARN: &topic, NotificationTypes: b.topics[topic]})
		})
	}
	if len(b.metrics) > 0 {
		send(func() error {
			return Do(ctx, "enable metrics of asg/"+g.Name(), api.EnableMetricsCollection,
				&autoscaling.EnableMetricsCollectionInput{AutoScalingGroupName: name, Granularity: aws.String("1Minute"), Metrics: b.metrics})
		})
	}
	if pool := b.warmPool; pool != nil {
		send(func() error {
			return Do(ctx, "put the warm pool of asg/"+g.Name(), api.PutWarmPool, &autoscaling.PutWarmPoolInput{
				AutoScalingGroupName: name, MinSize: pool.MinSize, MaxGroupPreparedCapacity: pool.MaxGroupPreparedCapacity,
				PoolState: pool.PoolState, InstanceReusePolicy: pool.InstanceReusePolicy,
			})
		})
	}
	send(func() error { return a.park(ctx, g, b.policies) })
	for _, inherited := range b.policies {
		send(func() error { return a.copyPolicies(ctx, g, inherited) })
	}
	return err
}

// park records in parkedTag which copies are to be enabled later. It runs before any copy is made.
func (a *API) park(ctx context.Context, g *Group, all []inheritedPolicies) error {
	parked := doc.ParseClaims(g.TagValues()[parkedTag])
	for _, inherited := range all {
		for _, policy := range inherited.policies {
			// Adding "" keeps the tag from being empty when no policy is enabled, so that the edit which removes the tag is still planned.
			if parked.Add(""); policy.Enabled == nil || *policy.Enabled {
				parked.Add(aws.ToString(policy.PolicyName))
			}
		}
	}
	if len(parked) == 0 {
		return nil
	}
	return a.Tag(ctx, g, MapEdit{Put: fleet.Labels{parkedTag: parked.String()}})
}

func (a *API) copyPolicies(ctx context.Context, g *Group, inherited inheritedPolicies) error {
	alarms := alarmCopy{from: inherited.from, to: g.Name(), policyARNs: map[string]string{}}
	var names []string
	for _, policy := range inherited.policies {
		policy.Enabled = aws.Bool(false)
		arn, err := a.PutPolicy(ctx, g.Name(), Retarget(policy, inherited.from, g.Name()))
		if err != nil {
			return err
		}
		alarms.policyARNs[aws.ToString(policy.PolicyARN)], names = arn, append(names, alarmNames(policy)...)
	}
	for _, name := range slicesx.SortedSet(names) {
		if err := a.copyAlarm(ctx, inherited.attached.alarms[name], alarms); err != nil {
			return err
		}
	}
	return nil
}

func (a *API) unpark(ctx context.Context, g *Group) error {
	policies, err := a.Policies(ctx, g.Name())
	if err != nil {
		return err
	}
	parked := doc.ParseClaims(g.TagValues()[parkedTag])
	for _, policy := range policies {
		if policy.Enabled = aws.Bool(true); parked.Has(aws.ToString(policy.PolicyName)) {
			if _, err := a.PutPolicy(ctx, g.Name(), policy); err != nil {
				return err
			}
		}
	}
	return a.Tag(ctx, g, MapEdit{Remove: []string{parkedTag}})
}
