package amazon

import (
	"context"
	"errors"
	"maps"
	"slices"
	"sync"

	"github.com/aws/aws-sdk-go-v2/aws"
	"github.com/aws/aws-sdk-go-v2/service/autoscaling"
	"github.com/aws/aws-sdk-go-v2/service/autoscaling/types"
	cloudwatchtypes "github.com/aws/aws-sdk-go-v2/service/cloudwatch/types"

	"github.com/drover-project/drover/internal/cloud"
	"github.com/drover-project/drover/internal/ptr"
	"github.com/drover-project/drover/internal/slicesx"
)

// attached holds the resources that are attached to an Auto Scaling group and that DescribeAutoScalingGroups does not return.
type attached struct {
	hooks         []types.LifecycleHook
	schedules     []types.ScheduledUpdateGroupAction
	notifications []types.NotificationConfiguration
	policies      []types.ScalingPolicy
	// alarms holds the policies' alarms by name, except those of target tracking.
	alarms map[string]cloudwatchtypes.MetricAlarm
	// reads are the reads that filled this in, so that Recheck can repeat them.
	reads map[string]attachmentRead
	// denied holds the permissions that were missing.
	denied []string
}

const mayReadHooks = "autoscaling:DescribeLifecycleHooks"

// Attachments reads what is attached to Auto Scaling groups, and caches it by group. It implements most of cloud.AttachmentReader.
type Attachments struct {
	API     *API
	GroupOf GroupOf

	mu      sync.Mutex
	byGroup map[string]attached
}

func (a *Attachments) of(g *Group) attached {
	a.mu.Lock()
	defer a.mu.Unlock()
	if g == nil {
		return attached{}
	}
	return a.byGroup[g.Name()]
}

// MayHaveTerminationHooks reports whether the group has a termination hook, or drover was not allowed to read its hooks.
// It is false if nothing has tried to read them yet.
func (a *Attachments) MayHaveTerminationHooks(g *Group) bool {
	found := a.of(g)
	return slices.Contains(found.denied, mayReadHooks) || slices.ContainsFunc(found.hooks, func(hook types.LifecycleHook) bool {
		return aws.ToString(hook.LifecycleTransition) == "autoscaling:EC2_INSTANCE_TERMINATING"
	})
}

// ReadHooks implements cloud.AttachmentReader.
func (a *Attachments) ReadHooks(ctx context.Context, have *cloud.Unit) error {
	return a.read(ctx, a.GroupOf(have), map[string]attachmentRead{mayReadHooks: a.API.readHooks})
}

// ReadAttachments implements cloud.AttachmentReader.
func (a *Attachments) ReadAttachments(ctx context.Context, have *cloud.Unit) error {
	return a.read(ctx, a.GroupOf(have), map[string]attachmentRead{
		mayReadHooks:                                                 a.API.readHooks,
		"autoscaling:DescribeScheduledActions":                       a.API.readSchedules,
		"autoscaling:DescribeNotificationConfigurations":             a.API.readNotifications,
		"autoscaling:DescribePolicies and cloudwatch:DescribeAlarms": a.API.readPolicies,
	})
}

// Recheck repeats the earlier reads of a group's attachments, just before a write that takes machines out of the group.
// It fails if the group has gained a hook, a schedule or a policy since then.
func (a *Attachments) Recheck(ctx context.Context, g *Group) error {
	before := a.of(g)
	if len(before.reads) == 0 || len(g.Machines()) == 0 {
		return nil
	}
	if err := a.read(ctx, g, before.reads); err != nil {
		return err
	}
	now, call := a.of(g), "end machines of asg/"+g.Name()
	gained := len(slicesx.Without(now.identities(), before.identities())) > 0
	switch isBequeathed := len(before.reads) > 1; {
	case gained && isBequeathed:
		return &cloud.Error{Call: call, Cause: errors.New("it has gained a hook, a schedule or a policy since the plan, which the new units lack; plan again")}
	case gained:
		return &cloud.Error{Kind: cloud.Conflict, Call: call, Cause: errors.New("it has gained a hook")}
	}
	return nil
}

// identities names the hooks, with their events, the schedules and the policies.
func (a attached) identities() []string {
	return slices.Concat(
		slicesx.Map(a.hooks, func(h types.LifecycleHook) string {
			return "hook " + aws.ToString(h.LifecycleHookName) + " " + aws.ToString(h.LifecycleTransition)
		}),
		slicesx.Map(a.schedules, func(s types.ScheduledUpdateGroupAction) string {
			return "schedule " + aws.ToString(s.ScheduledActionName)
		}),
		slicesx.Map(a.policies, func(p types.ScalingPolicy) string { return "policy " + aws.ToString(p.PolicyName) }))
}

type attachmentRead func(ctx context.Context, group string, into *attached) error

// read runs the reads and replaces what is cached for the group. Each read is keyed by the permission that it needs.
// A denied read is recorded, and is not an error.
func (a *Attachments) read(ctx context.Context, g *Group, reads map[string]attachmentRead) error {
	if g == nil {
		return nil
	}
	found := attached{reads: reads}
	for _, permission := range slices.Sorted(maps.Keys(reads)) {
		switch err := reads[permission](ctx, g.Name(), &found); {
		case cloud.KindOf(err) == cloud.Denied:
			found.denied = append(found.denied, permission)
		case err != nil && cloud.KindOf(err) != cloud.NotFound:
			return err
		}
	}
	a.mu.Lock()
	defer a.mu.Unlock()
	if a.byGroup == nil {
		a.byGroup = map[string]attached{}
	}
	a.byGroup[g.Name()] = found
	return nil
}

func (a *API) readHooks(ctx context.Context, group string, into *attached) (err error) {
	into.hooks, err = a.Hooks(ctx, group)
	return err
}

// Hooks returns a group's lifecycle hooks.
func (a *API) Hooks(ctx context.Context, group string) ([]types.LifecycleHook, error) {
	out, err := Get(ctx, a.Pace, "list lifecycle hooks of asg/"+group, a.AutoScaling.DescribeLifecycleHooks,
		&autoscaling.DescribeLifecycleHooksInput{AutoScalingGroupName: &group})
	return ptr.Deref(out).LifecycleHooks, err
}

func (a *API) readSchedules(ctx context.Context, group string, into *attached) (err error) {
	into.schedules, err = a.ScheduledActions(ctx, group)
	return err
}

// ScheduledActions returns a group's scheduled actions, or those of all groups if group is "".
func (a *API) ScheduledActions(ctx context.Context, group string) ([]types.ScheduledUpdateGroupAction, error) {
	in := &autoscaling.DescribeScheduledActionsInput{AutoScalingGroupName: ptr.NonZero(group), MaxRecords: Int32(PageSize)}
	return List(ctx, a.Pace, "list scheduled actions", a.AutoScaling.DescribeScheduledActions, in, &in.NextToken,
		func(out *autoscaling.DescribeScheduledActionsOutput) ([]types.ScheduledUpdateGroupAction, *string) {
			return out.ScheduledUpdateGroupActions, out.NextToken
		})
}

func (a *API) readNotifications(ctx context.Context, group string, into *attached) (err error) {
	in := &autoscaling.DescribeNotificationConfigurationsInput{AutoScalingGroupNames: []string{group}, MaxRecords: Int32(PageSize)}
	into.notifications, err = List(ctx, a.Pace, "list notifications of asg/"+group, a.AutoScaling.DescribeNotificationConfigurations, in, &in.NextToken,
		func(out *autoscaling.DescribeNotificationConfigurationsOutput) ([]types.NotificationConfiguration, *string) {
			return out.NotificationConfigurations, out.NextToken
		})
	return err
}

// readPolicies keeps the policies even if their alarms cannot be read.
func (a *API) readPolicies(ctx context.Context, group string, into *attached) (err error) {
	if into.policies, err = a.Policies(ctx, group); err != nil {
		return err
	}
	var names []string
	for _, policy := range into.policies {
		names = append(names, alarmNames(policy)...)
	}
	into.alarms, err = a.alarms(ctx, slicesx.SortedSet(names))
	return err
}
