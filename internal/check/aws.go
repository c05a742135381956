package check

import (
	"cmp"
	"fmt"
	"slices"
)

// awsSizes names the size attributes of a resource type.
type awsSizes struct{ desired, min, max string }

var (
	asgSizes = awsSizes{"desired_capacity", "min_size", "max_size"}
	eksSizes = awsSizes{"scaling_config[0].desired_size", "scaling_config[0].min_size", "scaling_config[0].max_size"}
)

func awsGroups(inv inventory) []*group {
	before, after := awsScalers(inv, func(r *resource) value { return r.before }), awsScalers(inv, (*resource).outcome)
	var groups []*group
	for _, r := range inv.of(awsGroup) {
		groups = append(groups, asgGroup(r, before, after))
	}
	for _, r := range inv.of(eksNodeGroup) {
		groups = append(groups, eksGroup(r, before, after))
	}
	return groups
}

func newAWSGroup(r *resource, sizes awsSizes) *group {
	return &group{
		resource: r, size: sizes.desired, startsBy: sizes.desired, zones: oneZone,
		now: r.before.at(sizes.desired).count(), floor: r.after.at(sizes.min).count(),
	}
}

// findOwners works out what scales the group before and after the apply, and sets grownBy and scaledBy. It looks at the group's
// tags first, and then at the resources that refer to its Auto Scaling group.
func (g *group) findOwners(sizes awsSizes, asg identity, before, after scalers) {
	tagged := func(object value) string {
		return cmp.Or(scalerInTags(object.at("tag")), scalerInTags(object.at("tags")), scalerInTags(object.at("tags_all")))
	}
	if !fixedAt(g.before, sizes.min, sizes.max) {
		if g.grownBy = cmp.Or(tagged(g.before), before.of(asg)); g.grownBy == "" && g.grewOutside(g.size) {
			g.grownBy = outsideTerraform
		}
	} else if g.grewOutside(g.size) {
		// Equal bounds do not prove a fixed size, because a scheduled action moves the bounds along with the size.
		g.grownBy = before.of(asg)
	}
	if !fixedAt(g.after, sizes.min, sizes.max) {
		g.scaledBy = cmp.Or(tagged(g.after), after.of(asg))
	}
}

// refuseOutOfBounds records a refusal if the planned desired size lies outside the planned bounds. It applies only to an update
// in which the provider sends the desired size.
func (g *group) refuseOutOfBounds(sizes awsSizes, service, fix string) {
	desired, low, high := g.after.at(sizes.desired).count(), g.after.at(sizes.min).count(), g.after.at(sizes.max).count()
	bound, side := sizes.min, "above"
	switch {
	case high.below(desired):
		bound, side = sizes.max, "below"
	case !desired.below(low):
		return
	}
	g.refusal = new(g.warn(applyRefused,
		fmt.Sprintf("`%s` of %s is %s `%s` of %s, which %s refuses.", bound, g.after.at(bound).count(), side, sizes.desired, desired, service), fix, bound))
}

func asgGroup(r *resource, before, after scalers) *group {
	g := newAWSGroup(r, asgSizes)
	g.noun, g.inUnits = "group", countsUnits(r.before)
	g.id, g.newID = awsIdentity(r.before, r.before.at("name").text()), awsIdentity(r.after, r.after.at("name").text())
	if g.start = r.startValue(g.size); g.start.isZero() {
		g.start = g.floor
	}
	if !r.kept() {
		return g
	}
	g.findOwners(asgSizes, g.id, before, after)
	// The provider sends the desired size only when it changes. Otherwise AWS moves the size into the new bounds by itself.
	if len(r.changed(g.size)) > 0 {
		g.refuseOutOfBounds(asgSizes, "AWS", "Bring `desired_capacity` within the bounds, or remove it.")
	}
	aboveMin := r.before.at(asgSizes.min).count().below(g.now)
	if len(r.changed(asgSizes.max)) > 0 && g.refusal == nil && (g.grownBy != "" || aboveMin) {
		g.ceiling = &ceiling{holder: r, attribute: asgSizes.max, max: r.after.at(asgSizes.max).count(), min: g.floor}
	}
	g.rolledBy, g.rollFix = refreshTriggers(r), "Check the pace in `instance_refresh`, and that a lifecycle hook drains the machines."
	if len(g.rolledBy) == 0 {
		g.rolledBy, g.rollFix = r.swapped("vpc_zone_identifier", "availability_zones"), "Add the new subnets or zones in one apply, and remove the old ones in later ones."
	}
	if split := r.changedSplit(); len(g.rolledBy) == 0 && len(split) > 0 && !g.now.isZero() {
		g.own = append(g.own, g.warn(machinesRolled,
			fmt.Sprintf("Changing %s makes the group replace up to %s, until spot and on-demand have their new shares.", listed(split), g.amount(g.now)),
			"Move the share in small steps, and check that a lifecycle hook drains the machines.", split...))
	}
	return g
}

// changedSplit returns the changed attributes that divide the group between spot and on-demand. AWS replaces
// running machines to reach the new split.
func (r *resource) changedSplit() []string {
	const (
		shares  = "mixed_instances_policy[0].instances_distribution[0]."
		base    = shares + "on_demand_base_capacity"
		percent = shares + "on_demand_percentage_above_base_capacity"
	)
	from, to := r.before.at(percent).count(), r.after.at(percent).count()
	if !from.known || !to.known || from.n == 100 && to.n == 100 {
		return nil
	}
	return r.changed(base, percent)
}

func countsUnits(asg value) bool {
	overrides := asg.at("mixed_instances_policy[0].launch_template[0].override").items()
	return slices.Contains([]string{"vcpu", "memory-mib"}, asg.at("desired_capacity_type").text()) ||
		slices.ContainsFunc(overrides, func(o value) bool { return o.at("weighted_capacity").count().n > 1 })
}

// refreshTriggers returns the changes for which the provider starts an instance refresh.
func refreshTriggers(r *resource) []string {
	if len(r.after.at("instance_refresh").items()) == 0 {
		return nil
	}
	triggers := []string{"launch_configuration", "launch_template", "mixed_instances_policy"}
	for _, trigger := range r.after.at("instance_refresh[0].triggers").items() {
		if name := trigger.text(); schemaName.MatchString(name) && !slices.Contains(triggers, name) {
			triggers = append(triggers, name)
		}
	}
	return r.changed(triggers...)
}

// swapped returns the list attributes whose old and new values have no member in common.
func (r *resource) swapped(lists ...string) []string {
	return slices.DeleteFunc(lists, func(list string) bool {
		old, _ := r.before.at(list).texts()
		next, known := r.after.at(list).texts()
		return !known || len(old) == 0 || len(next) == 0 || slices.ContainsFunc(old, func(member string) bool { return slices.Contains(next, member) })
	})
}

func eksGroup(r *resource, before, after scalers) *group {
	g := newAWSGroup(r, eksSizes)
	g.noun, g.sizeRequired, g.start = "node group", true, r.after.at(g.size).count()
	g.id, g.newID = nodeGroupIdentity(r.before), nodeGroupIdentity(r.after)
	if !r.kept() {
		return g
	}
	g.findOwners(eksSizes, awsIdentity(r.before, r.before.at("resources[0].autoscaling_groups[0].name").text()), before, after)
	// EKS itself tags every node group for cluster-autoscaler, so a plan can never show that no autoscaler is at work.
	if g.grownBy == "" && !fixedAt(r.before, eksSizes.min, eksSizes.max) {
		g.grownBy = "any autoscaler that runs in the cluster"
	}
	// The provider sends all three sizes together, even if ignore_changes covers desired_size.
	if len(r.changed("scaling_config")) > 0 {
		g.refuseOutOfBounds(eksSizes, "EKS",
			"Bring the desired size within the new bounds. If `ignore_changes` holds it, do that first with `aws eks update-nodegroup-config`.")
	}
	g.rolledBy = r.changed("version", "release_version", "launch_template[0].version")
	g.rollFix = "Check the pace in `update_config`, and that disruption budgets let each node drain."
	return g
}

func nodeGroupIdentity(object value) identity {
	cluster, name := object.at("cluster_name").text(), object.at("node_group_name").text()
	if cluster == "" || name == "" {
		return identity{}
	}
	return awsIdentity(object, cluster+"/"+name)
}
