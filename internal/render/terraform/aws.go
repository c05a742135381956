package terraform

import (
	"slices"

	"github.com/drover-project/drover/internal/cloud/amazon"
	"github.com/drover-project/drover/internal/cloud/asg"
	"github.com/drover-project/drover/internal/fleet"
	"github.com/drover-project/drover/internal/layout"
)

func renderAWS(m *module, f *fleet.Fleet) {
	e := newEC2Fleet(m, f)
	for _, units := range e.groups() {
		g := units[0].Group
		// A mixed instances policy overrides the template's machine type. The template still needs one if it has a
		// CreditSpecification, which the provider sends only together with a type.
		var machineType expr
		if amazon.RawPatch(g, nil).Get("CreditSpecification") != nil || slices.ContainsFunc(units, func(u *layout.Unit) bool { return asg.BlueprintOf(u).Mixed == nil }) {
			machineType = e.machineTypes(g)[0]
		}
		template := e.template(e.nameOf(g), amazon.TemplateSpec{Unit: units[0]}, machineType, nil)
		for _, u := range units {
			e.autoScalingGroup(u, template)
		}
		for _, key := range []string{"maxSurge", "maxUnavailable"} {
			if g.Source.Has("rollout", key) {
				m.report.Warnf(g.Source.At("rollout", key), "rollout.%s is left out: Terraform gives a new template only to new machines", key)
			}
		}
	}
}

func (e *ec2Fleet) autoScalingGroup(u *layout.Unit, template *block) {
	g, blueprint := u.Group, asg.BlueprintOf(u)
	group := e.inRegion(e.resource(g.Source, "aws_autoscaling_group", u.Name))
	if u.Size.Elastic() {
		group.comment("", "There is no desired_capacity, so an apply never undoes an autoscaler's work.")
	}
	group.set("name", text(u.Name))
	group.set("min_size", number(u.Size.Min))
	group.set("max_size", number(u.Size.Max))
	group.set("vpc_zone_identifier", e.subnets(u))
	group.set("load_balancers", texts(blueprint.LoadBalancers))
	group.set("target_group_arns", texts(blueprint.TargetGroups))
	group.set("health_check_type", text(string(blueprint.HealthCheck)))
	group.set("health_check_grace_period", number(blueprint.Grace.Seconds()))
	group.set("capacity_rebalance", optional(boolean, blueprint.CapacityRebalance))
	group.set("termination_policies", texts(blueprint.TerminationPolicies))
	group.set("suspended_processes", texts(blueprint.Suspended))
	if g.Rollout.Timeout != nil {
		group.set("wait_for_capacity_timeout", text(g.Rollout.Timeout.String()))
	}
	if blueprint.Mixed == nil {
		useTemplate(group.block("launch_template"), "id", template)
	} else {
		e.mixedInstances(group.block("mixed_instances_policy"), g, blueprint.Mixed, template)
	}
	propagated, rest := amazon.SplitGroupTags(u)
	for i, tags := range []fleet.Labels{propagated, rest} {
		for _, key := range tags.Keys() {
			groupTag(group, quoted(key), quoted(tags[key]), i == 0)
		}
	}
	e.declared(u, blueprint.Declared, group)
	if blueprint.Policy != nil {
		e.trackingPolicy(g, blueprint.Policy, group)
	}
}

func useTemplate(b *block, idAttribute string, template *block) {
	b.set(idAttribute, template.ref("id"))
	b.set("version", template.ref("latest_version"))
}

func groupTag(parent *block, key, value expr, propagated bool) {
	tag := parent.block("tag")
	tag.set("key", key)
	tag.set("value", value)
	tag.set("propagate_at_launch", boolean(propagated))
}

func (e *ec2Fleet) mixedInstances(policy *block, g *fleet.Group, mixed *asg.Distribution, template *block) {
	launch := policy.block("launch_template")
	useTemplate(launch.block("launch_template_specification"), "launch_template_id", template)
	for _, machineType := range e.machineTypes(g) {
		launch.block("override").set("instance_type", machineType)
	}
	// Zeros are written explicitly, because the provider keeps the old value of an omitted attribute.
	distribution := policy.block("instances_distribution")
	distribution.set("on_demand_base_capacity", number(mixed.OnDemandBase))
	distribution.set("on_demand_percentage_above_base_capacity", number(mixed.OnDemandPercent))
	distribution.set("spot_allocation_strategy", optional(text, string(mixed.Strategy)))
	if mixed.Strategy != "" && mixed.Strategy != fleet.LowestPrice {
		distribution.set("spot_instance_pools", number(0))
	}
	distribution.set("spot_max_price", optional(text, mixed.MaxPrice))
}

func (e *ec2Fleet) trackingPolicy(g *fleet.Group, tracking *asg.Tracking, group *block) {
	policy := e.inRegion(e.resource(g.Source.At("autoscaler"), "aws_autoscaling_policy", tracking.Name))
	policy.set("name", text(tracking.Name))
	policy.set("autoscaling_group_name", group.ref("name"))
	policy.set("policy_type", text("TargetTrackingScaling"))
	if tracking.WarmupSeconds != nil {
		policy.set("estimated_instance_warmup", number(*tracking.WarmupSeconds))
	}
	if tracking.Mode == fleet.ScalerOff {
		policy.set("enabled", boolean(false))
	}
	target := policy.block("target_tracking_configuration")
	target.set("target_value", number(tracking.Percent))
	target.set("disable_scale_in", optional(boolean, tracking.Mode == fleet.ScalerOutOnly))
	target.block("predefined_metric_specification").set("predefined_metric_type", text("ASGAverageCPUUtilization"))
}
