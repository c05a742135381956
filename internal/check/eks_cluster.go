package check

import (
	"fmt"
	"slices"

	tfjson "github.com/hashicorp/terraform-json"
)

const autoMode = "compute_config[0].enabled"

// eksClusters checks which machines are lost along with an EKS cluster. A cluster does not count as a group: the machines that
// a plan shows belong to other resources, and the cluster owns only those of Auto Mode.
func eksClusters(inv inventory, groups []*group) (found []Finding) {
	for _, r := range inv.of(eksCluster) {
		cluster := &group{resource: r, noun: "cluster", id: awsIdentity(r.before, r.before.at("name").text())}
		switch {
		case r.destroyed():
			found = append(found, cluster.takesAlong(groups)...)
		case r.kept() && r.before.at(autoMode).isTrue() && len(r.changed(autoMode)) > 0:
			found = append(found, cluster.lose(groupDestroyed, count{}, "Switching Auto Mode off terminates all its machines, which a plan does not show.",
				"Move their work to node groups in an earlier apply.", autoMode))
		}
	}
	return found
}

// takesAlong returns the finding, if any, for an EKS cluster that the plan destroys or replaces.
func (g *group) takesAlong(groups []*group) []Finding {
	rule, why, attributes := groupDestroyed, g.whyDeleted(), []string(nil)
	if g.does(tfjson.ActionCreate) {
		rule = groupReplaced
		why, attributes = g.whyReplaced()
	}
	const fix = "Undo the change, or move the work to a new cluster and remove this one's nodes in an earlier apply."
	stranded := exactly(0)
	for _, other := range groups {
		stays := other.before.exists() && !other.destroyed()
		switch {
		case stays && other.Type == eksNodeGroup && g.id.matches(awsIdentity(other.before, other.before.at("cluster_name").text())):
			return []Finding{g.warn(applyRefused, why+" EKS refuses that while it has a managed node group, and the plan leaves one.", fix, attributes...)}
		case stays && other.Type == awsGroup && other.joins(g.id):
			stranded = stranded.plus(other.left())
		}
	}
	switch {
	case g.before.at(autoMode).isTrue():
		return []Finding{g.lose(rule, count{}, why+" That terminates all the machines of its Auto Mode, which a plan does not show.", fix, attributes...)}
	case !stranded.isZero():
		return []Finding{g.lose(rule, stranded, fmt.Sprintf("%s That leaves %s of its Auto Scaling groups without a control plane.", why, g.amount(stranded)), fix, attributes...)}
	}
	return nil
}

// joins reports whether an Auto Scaling group is tagged as holding nodes of the cluster.
func (g *group) joins(cluster identity) bool {
	return cluster.matches(awsIdentity(g.before, cluster.name)) &&
		slices.ContainsFunc(g.before.at("tag").items(), func(tag value) bool { return tag.at("key").text() == "kubernetes.io/cluster/"+cluster.name })
}

// left returns the machines of an Auto Scaling group that the plan does not take away.
func (g *group) left() count {
	if g.inUnits {
		return count{}
	}
	left := g.now
	for _, attribute := range []string{asgSizes.desired, asgSizes.max} {
		if limit := g.after.at(attribute).count(); limit.below(left) {
			left = limit
		}
	}
	return left
}
