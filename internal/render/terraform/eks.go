package terraform

import (
	"github.com/drover-project/drover/internal/cloud/amazon"
	"github.com/drover-project/drover/internal/cloud/eks"
	"github.com/drover-project/drover/internal/fleet"
	"github.com/drover-project/drover/internal/layout"
)

func renderEKS(m *module, f *fleet.Fleet) {
	e := newEC2Fleet(m, f)

	for _, units := range e.groups() {
		g, blueprint := units[0].Group, eks.BlueprintOf(units[0])
		var machineType, securityGroups expr
		if blueprint.TypeIsInTemplate {
			machineType = e.machineTypes(g)[0]
		}
		// If the template names no security group, EKS tries the VPC's default one. Use the cluster's instead.
		if len(g.SecurityGroups()) == 0 {
			securityGroups = list(e.cluster().ref("vpc_config[0]", "cluster_security_group_id"))
		}
		// Launch template names are unique within a region, so this one includes the cluster's name.
		template := e.template(f.Cluster()+"."+g.Name, blueprint.Template, machineType, securityGroups)
		for _, u := range units {
			nodeGroup := e.nodeGroup(u, template)
			propagated, rest := amazon.SplitGroupTags(u)
			e.backingTags(u, nodeGroup, propagated, true)
			e.backingTags(u, nodeGroup, rest, false)
		}
		for _, key := range []string{"version", "releaseVersion"} {
			if at := g.Source.At("eks"); at.Has(key) && g.EKS.Version != fleet.ControlPlaneVersion {
				m.report.Warnf(at.At(key), "eks.%s is ignored when the launch template changes: the provider omits it from that update, "+
					"and EKS rolls to the cluster's version and the newest release", key)
			}
		}
	}
}

func (e *ec2Fleet) nodeGroup(u *layout.Unit, template *block) *block {
	g, blueprint := u.Group, eks.BlueprintOf(u)
	n := e.inRegion(e.resource(g.Source, "aws_eks_node_group", e.fleet.Name+"-"+u.Name))
	n.set("cluster_name", text(e.fleet.Cluster()))
	n.set("node_group_name", text(u.Name))
	n.set("node_role_arn", e.given(blueprint.NodeRole, e.fleet.Source.At("eks"), e.fleet.Name+"-node-role", "the ARN of the nodes' IAM role"))
	n.set("subnet_ids", e.subnets(u))
	if !blueprint.TypeIsInTemplate {
		n.set("instance_types", list(e.machineTypes(g)...))
	}
	n.set("capacity_type", text(blueprint.CapacityType))
	n.set("ami_type", optional(text, blueprint.AMIType))
	n.set("version", optional(text, blueprint.Version))
	if blueprint.Version == fleet.ControlPlaneVersion {
		n.set("version", e.cluster().ref("version"))
	}
	n.set("release_version", optional(text, blueprint.ReleaseVersion))
	n.set("labels", textMap(blueprint.Labels))
	n.set("tags", textMap(g.Tags))

	sizes := n.block("scaling_config")
	sizes.set("min_size", number(u.Size.Min))
	sizes.set("max_size", number(u.Size.Max))
	sizes.set("desired_size", number(u.Size.Min))
	useTemplate(n.block("launch_template"), "id", template)
	for _, t := range blueprint.Taints {
		taint := n.block("taint")
		taint.set("key", text(t.Key))
		taint.set("value", optional(text, t.Value))
		taint.set("effect", text(t.Effect))
	}
	limit := "max_unavailable"
	if blueprint.MaxUnavailable.Percent {
		limit += "_percentage"
	}
	n.block("update_config").set(limit, number(max(blueprint.MaxUnavailable.N, 1)))
	if g.EKS.AutoRepair != nil {
		n.block("node_repair_config").set("enabled", boolean(*g.EKS.AutoRepair))
	}
	setTimeouts(n, g)
	if u.Size.Elastic() {
		lifecycle := n.block("lifecycle")
		lifecycle.comment("ignore_changes", "EKS needs a first size. From then on it is the autoscaler's.")
		lifecycle.set("ignore_changes", ignoreChanges("scaling_config[0].desired_size"))
	}
	return n
}

// backingTags tags the Auto Scaling group behind a node group. EKS does not copy the node group's tags to it.
func (e *ec2Fleet) backingTags(u *layout.Unit, nodeGroup *block, tags fleet.Labels, propagated bool) {
	if len(tags) == 0 {
		return
	}
	suffix, why := "-autoscaler", "cluster-autoscaler reads these to scale from zero."
	if propagated {
		suffix, why = "-nodes", "Nodes get their tags from the Auto Scaling group."
	}
	b := e.resource(u.Group.Source, "aws_autoscaling_group_tag", e.fleet.Name+"-"+u.Name+suffix)
	b.comment("", why)
	b.set("for_each", textMap(tags))
	e.inRegion(b).set("autoscaling_group_name", nodeGroup.ref("resources[0]", "autoscaling_groups[0]", "name"))
	groupTag(b, code("each.key"), code("each.value"), propagated)
}
