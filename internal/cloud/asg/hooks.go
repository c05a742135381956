package asg

import (
	"context"
	"fmt"
	"regexp"
	"slices"
	"strings"
	"sync"
	"time"

	"github.com/aws/aws-sdk-go-v2/aws"
	"github.com/aws/aws-sdk-go-v2/service/autoscaling"
	"github.com/aws/aws-sdk-go-v2/service/autoscaling/types"

	"github.com/drover-project/drover/internal/cloud"
	"github.com/drover-project/drover/internal/cloud/amazon"
	"github.com/drover-project/drover/internal/cloud/doc"
	"github.com/drover-project/drover/internal/fleet"
)

// Auto Scaling's limits on hooks.
const (
	maxHooks            = 50
	shortestHookTimeout = 30 * time.Second
	longestHookTimeout  = 2 * time.Hour
	defaultHookTimeout  = time.Hour
)

var transitions = map[fleet.HookEvent]string{fleet.OnLaunch: "autoscaling:EC2_INSTANCE_LAUNCHING", fleet.OnTerminate: "autoscaling:EC2_INSTANCE_TERMINATING"}

var hookName = sync.OnceValue(func() *regexp.Regexp { return regexp.MustCompile(`^[-\w/]{1,255}$`) })

func wantedHooks(g *fleet.Group) *doc.Node {
	hooks := doc.Obj(nil)
	for _, h := range g.AWS.Hooks {
		hooks.Set(completeHook(doc.Obj(doc.Fields{
			"LifecycleTransition": doc.Text(transitions[h.Event]), "HeartbeatTimeout": doc.Int(int(h.Timeout.Or(0).Seconds())), "DefaultResult": doc.Text(string(h.DefaultResult)),
			"NotificationTargetARN": doc.Text(h.NotificationTarget), "RoleARN": doc.Text(h.Role), "NotificationMetadata": doc.Text(h.Metadata),
		})), h.Name)
	}
	return hooks
}

// completeHook fills in a hook's defaults, because PutLifecycleHook keeps the old value of any field that the request leaves out.
func completeHook(hook *doc.Node) *doc.Node {
	defaults := doc.Obj(doc.Fields{"HeartbeatTimeout": doc.Int(int(defaultHookTimeout.Seconds())), "DefaultResult": doc.Text(awsDefaults["DefaultResult"])})
	return doc.Patch(defaults, awsDefaults.Live(hook))
}

func liveHook(hook types.LifecycleHook) *doc.Node {
	hook.AutoScalingGroupName, hook.LifecycleHookName, hook.GlobalTimeout = nil, nil, nil
	return documentOf(hook)
}

func (p *Provider) putHook(ctx context.Context, group, name string, hook *doc.Node) error {
	isDropped := func(field string) bool { return hook.Get(field) != nil && hook.Get(field).Kind == doc.Null }
	if isDropped("NotificationTargetARN") || isDropped("RoleARN") || isDropped("NotificationMetadata") {
		// PutLifecycleHook cannot clear these fields, so the hook is deleted and created again.
		if err := p.deleteHook(ctx, group, name); err != nil && cloud.KindOf(err) != cloud.NotFound {
			return err
		}
	}
	in := requestOf[autoscaling.PutLifecycleHookInput](completeHook(hook))
	in.AutoScalingGroupName, in.LifecycleHookName = &group, &name
	return amazon.Do(ctx, "put hook "+name, p.api.AutoScaling.PutLifecycleHook, in)
}

func (p *Provider) deleteHook(ctx context.Context, group, name string) error {
	return amazon.Do(ctx, "delete hook "+name, p.api.AutoScaling.DeleteLifecycleHook, &autoscaling.DeleteLifecycleHookInput{AutoScalingGroupName: &group, LifecycleHookName: &name})
}

// unhooked warns of termination hooks that the file has and a predecessor lacks. They do not run for that predecessor's machines.
func unhooked(g *fleet.Group, predecessors []*cloud.Unit) (warnings []string) {
	for _, old := range predecessors {
		for _, h := range g.AWS.Hooks {
			isIt := func(live types.LifecycleHook) bool { return aws.ToString(live.LifecycleHookName) == h.Name }
			if h.Event == fleet.OnTerminate && old.Machines() > 0 && !slices.ContainsFunc(recordOf(old).hooks, isIt) {
				warnings = append(warnings, fmt.Sprintf("hook %s is new, so it will not run for the machines of %s; to run it for them, apply the hook first and the other changes afterwards", h.Name, old.Name))
			}
		}
	}
	return warnings
}

func checkHooks(g *fleet.Group, r *fleet.Report) {
	if len(g.AWS.Hooks) > maxHooks {
		r.Errorf(g.Source.At("aws", "hooks"), "a group takes at most %d hooks", maxHooks)
		return
	}
	for i, h := range g.AWS.Hooks {
		at, timeout := g.Source.At("aws", "hooks").Index(i), h.Timeout.Or(defaultHookTimeout)
		needsRole := strings.Contains(h.NotificationTarget, ":sns:") || strings.Contains(h.NotificationTarget, ":sqs:")
		switch {
		case at.Has("name") && !hookName().MatchString(h.Name):
			r.Errorf(at.At("name"), "a hook's name has letters, digits, hyphens, underscores and slashes")
		case slices.ContainsFunc(g.AWS.Hooks[:i], func(other fleet.Hook) bool { return other.Name == h.Name }):
			r.Errorf(at.At("name"), "hook %s is repeated", h.Name)
		case timeout < shortestHookTimeout || timeout > longestHookTimeout || timeout%time.Second != 0:
			r.Errorf(at.At("timeout"), "a hook's timeout is whole seconds, from 30s to 2h")
		case h.NotificationTarget != "" && !strings.HasPrefix(h.NotificationTarget, "arn:"):
			r.Errorf(at.At("notificationTarget"), "this must be the ARN of a topic, a queue or a function")
		case needsRole && !strings.HasPrefix(h.Role, "arn:"):
			r.Errorf(at, "a hook that notifies a topic or a queue needs role: the ARN of an IAM role that may write to it")
		case h.Role != "" && h.NotificationTarget == "":
			r.Errorf(at.At("role"), "role is for a hook with a notificationTarget")
		}
	}
}

func describeHooks(d *cloud.Description, hooks []types.LifecycleHook, wording cloud.Wording) {
	for _, live := range hooks {
		h := fleet.Hook{
			Name: aws.ToString(live.LifecycleHookName), Event: fleet.OnLaunch, DefaultResult: fleet.HookResult(cloud.Unless(aws.ToString(live.DefaultResult), awsDefaults["DefaultResult"])),
			NotificationTarget: aws.ToString(live.NotificationTargetARN), Role: aws.ToString(live.RoleARN), Metadata: aws.ToString(live.NotificationMetadata),
		}
		if aws.ToString(live.LifecycleTransition) == transitions[fleet.OnTerminate] {
			h.Event = fleet.OnTerminate
		}
		if timeout := time.Duration(amazon.Int(live.HeartbeatTimeout)) * time.Second; timeout != defaultHookTimeout {
			h.Timeout = &fleet.Duration{Duration: timeout}
		}
		if h.Metadata != "" && !wording.Secrets {
			d.Withhold("aws.hooks."+h.Name, h.Metadata) // a hook is written as a whole, so the whole hook is left out of the file
			continue
		}
		d.AWS.Hooks = append(d.AWS.Hooks, h)
	}
	slices.SortFunc(d.AWS.Hooks, func(a, b fleet.Hook) int { return strings.Compare(a.Name, b.Name) })
}
