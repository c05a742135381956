package check

import (
	"fmt"
	"slices"
	"strings"

	tfjson "github.com/hashicorp/terraform-json"
)

const (
	defaultPool   = "default-pool"
	removeDefault = "remove_default_node_pool"
)

// rollingClusterSettings lists the cluster settings whose change recreates the nodes of every pool.
var rollingClusterSettings = []string{
	"enable_shielded_nodes", "enable_intranode_visibility", "network_policy[0].enabled", "addons_config[0].dns_cache_config[0].enabled",
}

// clusterGroups returns a group for the cluster and, if the plan keeps the cluster, one for each of its inline pools. The
// cluster's node_pool attribute also lists the pools that are separate resources. Those are skipped, so that no machine is
// counted under two addresses.
func clusterGroups(r *resource, resources links[*group]) []*group {
	cluster := &group{
		resource: r, noun: "cluster", startsBy: initialCount, now: exactly(0), start: r.clusterStart(),
		id: googleIdentity(r.before, r.before.at("name").text()), newID: googleIdentity(r.after, r.after.at("name").text()),
	}
	separate := resources.to(cluster.id)
	var inline []*group
	for i, pool := range r.before.at("node_pool").items() {
		name := pool.at("name").text()
		if slices.ContainsFunc(separate, func(g *group) bool { return g.before.at("name").text() == name }) {
			continue
		}
		g := poolGroup(r, fmt.Sprintf("node_pool[%d].", i))
		cluster.now, cluster.sparse = cluster.now.plus(g.now), cluster.sparse || g.sparse
		if !r.kept() || r.after.at("node_pool").unknown() {
			continue
		}
		if name == defaultPool {
			g.noun, g.rolledBy = "default pool", slices.Concat(g.rolledBy, r.changed("node_version"), r.rollingChanges(""))
			if r.after.at(removeDefault).isTrue() && !r.before.at(removeDefault).isTrue() {
				cluster.removeDefaultPool(g)
				continue
			}
		}
		if g.zones.removed == 0 {
			g.moveZones(pool, nodeZones)
		}
		inline = append(inline, g)
	}
	for _, pool := range separate {
		// The plan may keep a pool whose cluster it replaces, if the pool refers to the cluster by name. The pool is still
		// destroyed with the cluster.
		if !pool.destroyed() {
			cluster.now, cluster.sparse = cluster.now.plus(pool.now), cluster.sparse || pool.sparse
		}
		if r.kept() && pool.kept() && pool.zones.removed == 0 {
			pool.followClusterZones(cluster)
		}
	}
	if r.hidesNodes() {
		cluster.now = count{}
	}
	if r.kept() {
		cluster.rolledBy, cluster.rollFix = r.changed(rollingClusterSettings...), "Check each pool's `upgrade_settings`. GKE waits for the maintenance window, if there is one."
	}
	return append([]*group{cluster}, inline...)
}

// hidesNodes reports whether the provider does not read some of the cluster's nodes.
func (r *resource) hidesNodes() bool {
	unlisted := r.before.at("skip_node_pool_refresh").isTrue() && !r.before.at(removeDefault).isTrue()
	return unlisted || r.before.at("enable_autopilot").isTrue()
}

func (g *group) removeDefaultPool(pool *group) {
	if !pool.now.isZero() {
		g.own = append(g.own, g.lose(groupDestroyed, pool.now, fmt.Sprintf("`%s` deletes the default pool, with %s.", removeDefault, g.amount(pool.now)),
			"Move its work to another pool and empty it in an earlier apply.", removeDefault))
	}
}

// followClusterZones records how a change to the cluster's zones affects this pool. GKE applies such a change to every pool.
func (g *group) followClusterZones(cluster *group) {
	change := group{resource: cluster.resource, grownBy: g.grownBy, zones: g.zones}
	change.moveZones(g.before, nodeZones)
	g.zones, cluster.own = change.zones, append(cluster.own, change.own...)
}

func (r *resource) clusterStart() count {
	if !r.does(tfjson.ActionCreate) {
		return count{}
	}
	// A regional cluster has three zones by default. For a zonal cluster, node_locations lists only the additional zones.
	zones := r.startZones(nodeZones, exactly(3))
	if zonal := strings.Count(r.after.at("location").text(), "-") == 2; zonal {
		zones = r.startZones(nodeZones, exactly(0)).plus(exactly(1))
	}
	pools := r.after.at("node_pool").items()
	if len(pools) == 0 && !r.after.at(removeDefault).isTrue() {
		return r.startValue(initialCount).times(zones)
	}
	start := exactly(0)
	for i := range pools {
		prefix := fmt.Sprintf("node_pool[%d].", i)
		start = start.plus(r.poolStart(prefix, r.startZones(prefix+nodeZones, zones)))
	}
	return start
}
