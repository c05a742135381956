package amazon_test

import (
	"fmt"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/aws/aws-sdk-go-v2/service/autoscaling"
	"github.com/aws/aws-sdk-go-v2/service/autoscaling/types"
	"github.com/aws/aws-sdk-go-v2/service/cloudwatch"
	cloudwatchtypes "github.com/aws/aws-sdk-go-v2/service/cloudwatch/types"

	"github.com/drover-project/drover/internal/cloud"
	"github.com/drover-project/drover/internal/cloud/amazon"
	"github.com/drover-project/drover/internal/sandbox"
	"github.com/drover-project/drover/internal/sandbox/sim"
)

// addHook holds each machine that goes until it times out. The world fails a test in which one goes without that.
func (w *world) addHook(group string) {
	must(w.asg.PutLifecycleHook(w.Context(), &autoscaling.PutLifecycleHookInput{
		AutoScalingGroupName: &group, LifecycleHookName: new("drain"), LifecycleTransition: new("autoscaling:EC2_INSTANCE_TERMINATING"), HeartbeatTimeout: amazon.Int32(30),
	}))
	w.step.Store(int64(time.Second / 2))
}

func (w *world) addAttachments(group string) {
	ctx := w.Context()
	w.addHook(group)
	must(w.asg.PutScheduledUpdateGroupAction(ctx, &autoscaling.PutScheduledUpdateGroupActionInput{
		AutoScalingGroupName: &group, ScheduledActionName: new("day"), Recurrence: new("0 8 * * *"), MinSize: amazon.Int32(5),
	}))
	policy := must(w.asg.PutScalingPolicy(ctx, &autoscaling.PutScalingPolicyInput{
		AutoScalingGroupName: &group, PolicyName: new("queue"), PolicyType: new("StepScaling"), AdjustmentType: new("ChangeInCapacity"),
		StepAdjustments: []types.StepAdjustment{{MetricIntervalLowerBound: new(0.0), ScalingAdjustment: amazon.Int32(1)}},
	}))
	must(w.cloudwatch.PutMetricAlarm(ctx, &cloudwatch.PutMetricAlarmInput{
		AlarmName: new("busy"), AlarmActions: []string{*policy.PolicyARN}, Namespace: new("AWS/EC2"), MetricName: new("CPUUtilization"),
		Dimensions: []cloudwatchtypes.Dimension{{Name: new("AutoScalingGroupName"), Value: &group}}, Statistic: cloudwatchtypes.StatisticAverage,
		Period: amazon.Int32(60), EvaluationPeriods: amazon.Int32(2), Threshold: new(70.0), ComparisonOperator: cloudwatchtypes.ComparisonOperatorGreaterThanThreshold,
	}))
	must(w.asg.PutNotificationConfiguration(ctx, &autoscaling.PutNotificationConfigurationInput{
		AutoScalingGroupName: &group, TopicARN: new("arn:aws:sns:us-east-1:1:ops"), NotificationTypes: []string{"autoscaling:EC2_INSTANCE_LAUNCH"},
	}))
	must(w.asg.EnableMetricsCollection(ctx, &autoscaling.EnableMetricsCollectionInput{AutoScalingGroupName: &group, Granularity: new("1Minute"), Metrics: []string{"GroupMinSize"}}))
}

// attachments words what hangs on a group.
func (w *world) attachments(group string) string {
	ctx := w.Context()
	var words []string
	add := func(format string, args ...any) { words = append(words, fmt.Sprintf(format, args...)) }
	for _, h := range must(w.asg.DescribeLifecycleHooks(ctx, &autoscaling.DescribeLifecycleHooksInput{AutoScalingGroupName: &group})).LifecycleHooks {
		add("hook %s of %d s", *h.LifecycleHookName, *h.HeartbeatTimeout)
	}
	for _, s := range must(w.asg.DescribeScheduledActions(ctx, &autoscaling.DescribeScheduledActionsInput{AutoScalingGroupName: &group})).ScheduledUpdateGroupActions {
		add("min %d at %s", *s.MinSize, *s.Recurrence)
	}
	for _, p := range must(w.api.Policies(ctx, group)) {
		for _, named := range p.Alarms {
			alarm := must(w.cloudwatch.DescribeAlarms(ctx, &cloudwatch.DescribeAlarmsInput{AlarmNames: []string{*named.AlarmName}})).MetricAlarms[0]
			add("policy %s on=%t above %v own=%t", *p.PolicyName, *p.Enabled, *alarm.Threshold, *alarm.Dimensions[0].Value == group)
		}
	}
	in := &autoscaling.DescribeNotificationConfigurationsInput{AutoScalingGroupNames: []string{group}}
	for _, n := range must(w.asg.DescribeNotificationConfigurations(ctx, in)).NotificationConfigurations {
		add("%s", *n.TopicARN)
	}
	for _, m := range w.group(group).EnabledMetrics {
		add("%s", *m.Metric)
	}
	return strings.Join(words, ", ")
}

const attachedText = "hook drain of 30 s, min %d at 0 8 * * *, policy queue on=true above 70 own=true, arn:aws:sns:us-east-1:1:ops, GroupMinSize"

func TestSuccessorsGetWhatHungOnTheirPredecessors(t *testing.T) {
	w := newWorld(t)
	const size = "size: {min: 2, max: 9}"
	w.apply(web(onAWS, twoZones, size))
	w.addAttachments("shop-web")
	must(w.asg.PutWarmPool(w.Context(), &autoscaling.PutWarmPoolInput{AutoScalingGroupName: new("shop-web"), MinSize: amazon.Int32(4)}))

	w.contains(steps(w.apply(web(onAWS, twoZones, size, "layout: per-zone"))), "hook.drain", "schedule.day", "policy.queue", "warmPool")
	for name, share := range map[string]int{"shop-web-us-east-1a-g2": 3, "shop-web-us-east-1b-g2": 2} {
		equal(w, name, w.attachments(name), fmt.Sprintf(attachedText, share))
		equal(w, "warm pool", *w.group(name).WarmPoolConfiguration.MinSize, 2)
	}
	w.apply(web(onAWS, twoZones, size))
	equal(w, "joined again", w.attachments("shop-web-g3"), fmt.Sprintf(attachedText, 5))
	equal(w, "warm pool", *w.group("shop-web-g3").WarmPoolConfiguration.MinSize, 4)
}

func TestANodeGroupsSuccessorGetsWhatHungBehindIt(t *testing.T) {
	w := newWorld(t)
	w.apply(web(onEKS))
	w.addAttachments(w.backing("web").Name())
	must(w.asg.PutWarmPool(w.Context(), &autoscaling.PutWarmPoolInput{AutoScalingGroupName: w.backing("web").AutoScalingGroupName, MinSize: amazon.Int32(2)}))
	w.contains(fmt.Sprint(w.plan(web(onEKS, "spot: true")).Refusals), "the warm pool", "--allow-left-behind")
	w.apply(web(onEKS, "machineTypes: [m6i.large]"))
	equal(w, "warm pool", *w.backing("web-g2").WarmPoolConfiguration.MinSize, 2)
	equal(w, "attachments", w.attachments(w.backing("web-g2").Name()), fmt.Sprintf(attachedText, 5))
}

func TestWhatCannotBeCarriedOverStopsThePlan(t *testing.T) {
	w := newWorld(t)
	w.apply(web(onAWS, twoZones))
	w.addAttachments("shop-web")
	perZone := web(onAWS, twoZones, "layout: per-zone")
	w.ok(w.control.Inject(w.Context(), sandbox.Fault{Kind: sandbox.FaultDenied, Call: "DescribeAlarms"}))
	w.settled(web(onAWS, twoZones))
	w.contains(fmt.Sprint(w.plan(perZone).Refusals), "cloudwatch:DescribeAlarms", "scaling policy queue", "--allow-left-behind")
	w.AllowLeftBehind = true
	equal(w, "refusals", w.apply(perZone).Refusals, nil)
}

func TestAHookThatTakesAnothersPlaceAfterThePlanIsNoticed(t *testing.T) {
	w := newWorld(t)
	w.apply(web(onAWS))
	w.addHook("shop-web")
	group := w.group("shop-web")
	attachments := &amazon.Attachments{API: w.api, GroupOf: func(*cloud.Unit) *amazon.Group { return group }}
	w.ok(attachments.ReadAttachments(w.Context(), nil))
	w.ok(attachments.Recheck(w.Context(), group))

	must(w.asg.DeleteLifecycleHook(w.Context(), &autoscaling.DeleteLifecycleHookInput{AutoScalingGroupName: new("shop-web"), LifecycleHookName: new("drain")}))
	must(w.asg.PutLifecycleHook(w.Context(), &autoscaling.PutLifecycleHookInput{
		AutoScalingGroupName: new("shop-web"), LifecycleHookName: new("flush"), LifecycleTransition: new("autoscaling:EC2_INSTANCE_TERMINATING"),
	}))
	w.contains(fmt.Sprint(attachments.Recheck(w.Context(), group)), "gained a hook", "plan again")
}

func TestAProtectedMachineStopsAHandover(t *testing.T) {
	w := newWorld(t)
	w.apply(web(onAWS, twoZones))
	w.addHook("shop-web")
	must(w.asg.SetInstanceProtection(w.Context(), &autoscaling.SetInstanceProtectionInput{
		AutoScalingGroupName: new("shop-web"), InstanceIds: []string{w.machines("shop-web")[0].ID}, ProtectedFromScaleIn: new(true),
	}))
	perZone := web(onAWS, twoZones, "layout: per-zone")
	w.contains(fmt.Sprint(w.plan(perZone).Refusals), "protected from scale-in (1)", "--allow-protected")
	w.AllowProtected = true
	equal(w, "refusals", w.apply(perZone).Refusals, nil)
}

func TestTerminationHooksRunHoweverAMachineGoes(t *testing.T) {
	const size, other = "size: 2", "  - {name: other, size: 1}\n"
	for name, text := range map[string]string{
		"roll": web(onAWS, size, "disk: {sizeGB: 40}") + other, "shrink": web(onAWS, "size: 1") + other,
		"handover": web(onAWS, size, twoZones, "layout: per-zone") + other, "prune": onAWS + other, "destroy": web(onAWS, size) + other,
	} {
		t.Run(name, func(t *testing.T) {
			w := newWorld(t)
			w.apply(web(onAWS, size) + other)
			w.addHook("shop-web")
			w.Prune, w.Destroy = name == "prune", name == "destroy"
			counts := w.apply(text).MachineCounts()
			equal(w, "some machine goes", counts.Lost+counts.Replaced > 0, true)
			equal(w, "calls that skip a hook", len(w.sent("DetachInstances"))+len(w.sent("ec2:TerminateInstances")), 0)
		})
	}
}

func TestAFailedRollPutsBackTheTemplate(t *testing.T) {
	const behind = "aws: {targetGroups: ['" + front + "']}"
	for name, c := range map[string]struct{ fields, edit, reason string }{
		"never serves":             {behind, "userData: never-serves", "does not pass"},
		"never starts, balanced":   {behind, "machineTypes: [c5.large]", "stockout"},
		"never starts, detached":   {"role: node", "machineTypes: [c5.large]", "stockout"},
		"never starts, by refresh": {"role: bastion", "machineTypes: [c5.large]", "stockout"},
	} {
		t.Run(name, func(t *testing.T) {
			w := newWorld(t)
			const fields = "size: 1, rollout: {timeout: 300ms}"
			w.options.Pace.ReadLag = 0
			w.apply(web(onAWS, "size: 1", c.fields))
			w.ok(w.control.Stockout(w.Context(), sim.Stockout{Zone: "us-east-1a", MachineType: "c5.large"}))
			before, template := w.machines("shop-web"), w.group("shop-web").Template()
			_, failures := w.try(web(onAWS, fields, c.fields, c.edit))
			w.contains(failures, c.reason, "back to the template that worked")
			equal(w, "template", w.group("shop-web").Template(), template)
			equal(w, "the old machine runs", slices.Contains(w.machines("shop-web"), before[0]), true)
			// A detached machine goes only once its group has filled its place.
			if old := web(onAWS, "size: 1", c.fields); len(w.sent("DetachInstances")) > 0 {
				w.apply(old)
			} else {
				w.settled(old)
			}
			equal(w, "machines", len(w.machines("shop-web")), 1)
		})
	}
}

func TestANewZoneGetsWhatHangsOnItsSiblingsAndATwinTheHooks(t *testing.T) {
	w := newWorld(t)
	const perZone, size = "layout: per-zone", "sizePerZone: {min: 1, max: 9}"
	w.apply(web(onAWS, perZone, size, "spot: true"))
	w.addAttachments("shop-web-us-east-1a")
	moved := web(onAWS, perZone, size, "zones: [us-east-1b]", "spot: {fallback: true}")
	w.ok(w.control.Inject(w.Context(), sandbox.Fault{Kind: sandbox.FaultDenied, Call: "PutMetricAlarm", Times: 1}))
	_, failures := w.try(moved)
	w.contains(failures, "PutMetricAlarm")
	w.apply(moved)
	equal(w, "the new zone's", w.attachments("shop-web-us-east-1b"), fmt.Sprintf(attachedText, 5))
	equal(w, "its twin's", w.attachments("shop-web-us-east-1b-fallback"), "hook drain of 30 s, arn:aws:sns:us-east-1:1:ops, GroupMinSize")
	equal(w, "the note", w.group("shop-web-us-east-1b").TagValues()[amazon.JoinsTag], "")
}

func TestAScheduleThatOneZoneLacksIsCarriedOverWithThatZonesOwnSize(t *testing.T) {
	w := newWorld(t)
	const size = "sizePerZone: {min: 2, max: 9}"
	w.apply(web(onAWS, twoZones, size, "layout: per-zone"))
	w.addAttachments("shop-web-us-east-1b")
	w.apply(web(onAWS, twoZones, size))
	equal(w, "attachments", w.attachments("shop-web-g2"), fmt.Sprintf(attachedText, 5+2))
}

func TestAHookThatComesAfterThePlanIsNotSkipped(t *testing.T) {
	for name, field := range map[string]string{"roll": "disk: {sizeGB: 40}", "handover": "size: 2, layout: per-zone, " + twoZones, "destroy": "role: node"} {
		t.Run(name, func(t *testing.T) {
			w := newWorld(t)
			w.apply(web(onAWS))
			w.Destroy, w.atPrompt = name == "destroy", func() { w.addHook("shop-web") }
			_, failures := w.try(web(onAWS, field))
			equal(w, "the successor's new step stops the run: "+failures, failures != "", name == "handover")
			equal(w, "detachments", w.sent("DetachInstances"), nil)
		})
	}
}

func TestABalancerThatComesAfterThePlanStopsAnInstanceRefresh(t *testing.T) {
	w := newWorld(t)
	w.apply(web(onAWS, "role: bastion"))
	w.atPrompt = func() { w.ok(w.api.AttachBalancers(w.Context(), "shop-web", []amazon.Balancer{front})) }
	_, failures := w.try(web(onAWS, "role: bastion", "userData: never-serves"))
	w.contains(failures, "behind a load balancer since the plan")
	equal(w, "refreshes", w.sent("StartInstanceRefresh"), nil)
}

func TestAGroupLeavesATargetGroupOnlyOnceItServesInTheNext(t *testing.T) {
	w := newWorld(t)
	w.apply(web(onAWS, "aws: {targetGroups: ['"+front+"']}"))
	w.held.Store(true) // so no target group passes a new target
	_, failures := w.try(web(onAWS, "rollout: {timeout: 200ms}", "aws: {targetGroups: ['"+back+"']}"))
	w.contains(failures, "stays behind its old load balancers")
	w.held.Store(false)
	w.pass(time.Second)
	w.apply(web(onAWS, "aws: {targetGroups: ['"+back+"']}"))
	equal(w, "target groups", w.group("shop-web").TargetGroupARNs, []string{back})
}

func TestNoMachineGoesWhileItsBalancersCannotBeHeeded(t *testing.T) {
	const behind = "aws: {targetGroups: ['" + front + "']}"
	for reason, hinder := range map[string]func(*world){
		"DescribeTargetHealth": func(w *world) {
			w.ok(w.control.Inject(w.Context(), sandbox.Fault{Kind: sandbox.FaultDenied, Call: "DescribeTargetHealth"}))
		},
		"AddToLoadBalancer": func(w *world) {
			must(w.asg.SuspendProcesses(w.Context(), &autoscaling.SuspendProcessesInput{AutoScalingGroupName: new("shop-web"), ScalingProcesses: []string{"AddToLoadBalancer"}}))
		},
	} {
		t.Run(reason, func(t *testing.T) {
			w := newWorld(t)
			w.apply(web(onAWS, "size: 2", behind))
			hinder(w)
			for _, text := range []string{web(onAWS, "size: 1", behind), web(onAWS, "size: 2", "userData: v2", behind)} {
				w.contains(fmt.Sprint(w.plan(text).Refusals), reason, "--ignore-balancers")
			}
		})
	}
}
