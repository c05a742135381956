package terraform

import (
	"cmp"
	"slices"
	"strings"

	"github.com/drover-project/drover/internal/cloud/asg"
	"github.com/drover-project/drover/internal/cloud/doc"
	"github.com/drover-project/drover/internal/fleet"
	"github.com/drover-project/drover/internal/layout"
)

var (
	hookForm     = form{attributes: "LifecycleTransition HeartbeatTimeout DefaultResult NotificationTargetARN RoleARN NotificationMetadata"}
	groupRawForm = form{
		attributes: "DefaultCooldown DefaultInstanceWarmup MaxInstanceLifetime NewInstancesProtectedFromScaleIn=protect_from_scale_in PlacementGroup",
		blocks: []form{
			{block: "InstanceMaintenancePolicy", attributes: "MinHealthyPercentage MaxHealthyPercentage"},
			{block: "AvailabilityZoneDistribution", attributes: "CapacityDistributionStrategy"},
		},
	}
	warmPoolForm = form{
		attributes: "MinSize MaxGroupPreparedCapacity PoolState", meansSomethingEmpty: true,
		blocks: []form{{block: "InstanceReusePolicy", attributes: "ReuseOnScaleIn"}},
	}
	// A size of -1 tells the provider to leave that size unchanged.
	scheduleForm     = form{attributes: "Recurrence TimeZone MinSize MaxSize", otherwise: []field{{"desired_capacity", number(-1)}, {"max_size", number(-1)}}}
	predefinedMetric = "PredefinedMetricType ResourceLabel"
	policyForm       = form{attributes: "PolicyType Enabled EstimatedInstanceWarmup", blocks: []form{
		{block: "TargetTrackingConfiguration", attributes: "TargetValue DisableScaleIn", blocks: []form{
			{block: "PredefinedMetricSpecification", attributes: predefinedMetric},
			{block: "CustomizedMetricSpecification", attributes: "MetricName Namespace Statistic Unit Period", blocks: []form{
				{block: "Dimensions=metric_dimension", attributes: "Name Value"},
				{block: "Metrics", attributes: "Id Expression Label ReturnData", blocks: []form{
					{block: "MetricStat", attributes: "Stat Unit Period", blocks: []form{
						{block: "Metric", attributes: "MetricName Namespace", blocks: []form{{block: "Dimensions", attributes: "Name Value"}}},
					}},
				}},
			}},
		}},
		{block: "PredictiveScalingConfiguration", attributes: "Mode SchedulingBufferTime MaxCapacityBreachBehavior MaxCapacityBuffer", blocks: []form{
			{block: "MetricSpecifications=metric_specification", attributes: "TargetValue", blocks: []form{
				{block: "PredefinedMetricPairSpecification", attributes: predefinedMetric},
				{block: "PredefinedLoadMetricSpecification", attributes: predefinedMetric},
				{block: "PredefinedScalingMetricSpecification", attributes: predefinedMetric},
			}},
		}},
	}}
)

// declared writes a group's hooks, schedules, policies, warm pool and raw fields.
func (e *ec2Fleet) declared(u *layout.Unit, wanted *doc.Node, group *block) {
	g := u.Group
	attach := func(kind, nameAttribute, name string, item *doc.Node, f form) {
		b := e.inRegion(e.resource(g.Source, kind, u.Name+"-"+name))
		b.set(nameAttribute, text(name))
		b.set("autoscaling_group_name", group.ref("name"))
		f.fill(b, item)
	}
	groupRawForm.fill(group, wanted.Get(asg.GroupRaw))
	warnOfLeftovers(e.report, g.Source.At("aws", "groupRaw"), "aws_autoscaling_group", cmp.Or(wanted.Get(asg.GroupRaw), doc.Obj(nil)))
	if pool := wanted.Get(asg.WarmPool); pool != nil {
		warmPoolForm.fill(group.block("warm_pool"), pool)
	}
	for _, name := range wanted.Get(asg.Hooks).Names() {
		// Each hook is written twice. Only an inline hook applies to the group's first machines, and only a
		// separate resource can be updated later.
		initial := group.block("initial_lifecycle_hook")
		initial.set("name", text(name))
		hookForm.fill(initial, wanted.Get(asg.Hooks, name).Clone())
		attach("aws_autoscaling_lifecycle_hook", "name", name, wanted.Get(asg.Hooks, name), hookForm)
	}
	for _, name := range wanted.Get(asg.Schedules).Names() {
		attach("aws_autoscaling_schedule", "scheduled_action_name", name, wanted.Get(asg.Schedules, name), scheduleForm)
	}
	for _, name := range wanted.Get(asg.Policies).Names() {
		policy := wanted.Get(asg.Policies, name)
		if asg.CountsMachines(policy) {
			group.set("enabled_metrics", texts([]string{"GroupInServiceInstances"}))
		}
		attach("aws_autoscaling_policy", "name", name, policy, policyForm)
		warnOfLeftovers(e.report, g.Source.At("autoscaler", "raw", name), "aws_autoscaling_policy", policy)
	}
	var ignored, reasons []string
	if len(g.AWS.Hooks) > 0 {
		ignored, reasons = append(ignored, "initial_lifecycle_hook"), append(reasons, "Another initial hook would replace the group.")
	}
	if len(u.Schedules) > 0 {
		ignored, reasons = append(ignored, "min_size"), append(reasons, "The schedules own these bounds; they take effect when a schedule next starts or ends.")
	}
	if slices.ContainsFunc(g.Schedules, func(s fleet.Schedule) bool { return s.Max != nil }) {
		ignored = append(ignored, "max_size")
	}
	if len(ignored) > 0 {
		lifecycle := group.block("lifecycle")
		lifecycle.comment("ignore_changes", strings.Join(reasons, "\n"))
		lifecycle.set("ignore_changes", ignoreChanges(ignored...))
	}
}
