package check

import (
	"cmp"
	"fmt"
	"slices"
)

const (
	nodeCount    = "node_count"
	initialCount = "initial_node_count"
	nodeZones    = "node_locations"
	gkeRollFix   = "Check the pace in `upgrade_settings` and apply at a quiet time: GKE starts at once, whatever the maintenance window."
)

// rollingNodeConfig lists the node_config settings that GKE changes by recreating the pool's nodes.
var rollingNodeConfig = []string{
	"machine_type", "disk_type", "disk_size_gb", "boot_disk", "storage_pools", "image_type", "node_image_config",
	"resource_labels", "kubelet_config", "linux_node_config", "windows_node_config", "containerd_config",
	"gvnic", "fast_socket", "gcfs_config", "confidential_nodes", "workload_metadata_config", "logging_variant",
}

func gkeGroups(inv inventory) []*group {
	var groups []*group
	pools := links[*group]{}
	for _, r := range inv.of(gkePool) {
		g := poolGroup(r, "")
		g.id, g.newID = poolIdentity(r.before), poolIdentity(r.after)
		g.start = r.poolStart("", r.startZones(nodeZones, exactly(g.zones.now)))
		groups = append(groups, g)
		pools.add(linkedIdentity(r.before, "cluster"), g)
	}
	for _, r := range inv.of(gkeCluster) {
		groups = append(groups, clusterGroups(r, pools)...)
	}
	return groups
}

func poolIdentity(pool value) identity {
	id, name := linkedIdentity(pool, "cluster"), pool.at("name").text()
	if id.name == "" || name == "" {
		return identity{}
	}
	id.name += "/" + name
	return id
}

// poolGroup returns the group for a node pool resource. With a prefix such as "node_pool[1].", it returns the group for a pool
// that is declared inside a cluster resource.
func poolGroup(r *resource, prefix string) *group {
	before, after := r.before.at(prefix), r.after.at(prefix)
	g := &group{resource: r, noun: "pool", size: prefix + nodeCount, startsBy: initialCount, rollFix: gkeRollFix}
	// node_count is the mean size of the pool's instance groups. There is one per zone, or two during a blue-green upgrade.
	g.zones.now = cmp.Or(len(before.at("instance_group_urls").items()), len(before.at(nodeZones).items()), 1)
	const unread = "ignore_node_count_changes"
	if !before.at(unread).isTrue() && !r.before.at(unread).isTrue() {
		g.now = before.at(nodeCount).count().times(exactly(g.zones.now))
	}
	if g.now.isZero() && g.zones.now > 1 && autoscaled(before) {
		// The mean is rounded down, so a pool with fewer nodes than zones shows as empty. If its total minimum is above 0 and
		// below the number of zones, the pool does have nodes, but their number is unknown.
		least := before.at("autoscaling[0].total_min_node_count").count().n
		if g.sparse = least == 0 || least >= g.zones.now; !g.sparse {
			g.now = count{}
		}
	}
	if !r.kept() {
		return g
	}
	if autoscaled(before) {
		g.grownBy = "GKE's autoscaler"
	}
	if autoscaled(after) {
		g.scaledBy = "GKE's autoscaler"
	}
	g.rolledBy = append(r.changed(prefix+"version"), r.rollingChanges(prefix)...)
	g.moveZones(before, prefix+nodeZones)
	g.lowerPoolMax(prefix)
	return g
}

func sparsePools(groups []*group) []string {
	var addresses []string
	for _, g := range groups {
		if g.sparse && g.destroyed() {
			addresses = append(addresses, g.Address)
		}
	}
	return note("A pool with fewer nodes than zones shows as empty in a plan, so make sure that what is destroyed here runs none", addresses)
}

func (r *resource) rollingChanges(prefix string) []string {
	if r.after.at(prefix + "node_config").unknown() {
		return []string{prefix + "node_config"}
	}
	var paths []string
	for _, name := range rollingNodeConfig {
		paths = append(paths, prefix+"node_config[0]."+name)
	}
	return r.changed(paths...)
}

// autoscaled reports whether GKE's autoscaler can change the pool's size. A pool whose minimum equals its maximum counts as
// fixed. The pair of limits that is not in use is 0 and 0.
func autoscaled(pool value) bool {
	limits := pool.at("autoscaling[0]")
	return limits.exists() && (differs(limits.at("min_node_count"), limits.at("max_node_count")) ||
		differs(limits.at("total_min_node_count"), limits.at("total_max_node_count")))
}

// moveZones records how a change to the list of zones at attribute affects the pool. The list is the pool's own or its cluster's.
func (g *group) moveZones(pool value, attribute string) {
	old, _ := g.before.at(attribute).texts()
	next, known := g.after.at(attribute).texts()
	if !known {
		return
	}
	own, _ := pool.at(nodeZones).texts()
	g.zones.attribute, g.zones.holder = attribute, g.resource
	for _, zone := range old {
		if !slices.Contains(next, zone) && slices.Contains(own, zone) {
			g.zones.removed++
		}
	}
	moved := pool.at(nodeCount).count().times(exactly(g.zones.removed))
	if g.grownBy == "" && !moved.isZero() && len(next) >= len(old) {
		g.own = append(g.own, g.warn(machinesRolled, fmt.Sprintf("Changing `%s` moves %s to other zones.", attribute, g.amount(moved)),
			"Add the new zones in one apply, and remove the old ones in the next.", attribute))
	}
}

// lowerPoolMax warns if the plan lowers the pool's maximum below its size. That is no loss, because GKE's autoscaler removes a
// node only when its pods can move.
func (g *group) lowerPoolMax(prefix string) {
	sizes := map[string]count{"max_node_count": g.after.at(g.size).count(), "total_max_node_count": g.after.at(g.size).count().times(exactly(g.zones.now - g.zones.removed))}
	for _, name := range []string{"max_node_count", "total_max_node_count"} {
		attribute := prefix + "autoscaling[0]." + name
		if limit := g.after.at(attribute).count(); limit.n > 0 && g.now.known && limit.below(sizes[name]) && len(g.changed(attribute)) > 0 {
			g.own = append(g.own, g.warn(aboveMax,
				fmt.Sprintf("`%s` of %s is below the %s that it limits. GKE removes the rest only as their pods can move.", attribute, limit, g.amount(sizes[name])),
				fmt.Sprintf("Keep `%s` at %s or more until the load has fallen.", attribute, sizes[name]), attribute))
		}
	}
}

// poolStart returns the number of nodes that a new pool starts with. GKE does not raise it to the autoscaler's minimum.
func (r *resource) poolStart(prefix string, zones count) count {
	// The provider accepts only one of the two attributes, so if one is known, the other is unset.
	initial, size := r.startValue(prefix+initialCount), r.startValue(prefix+nodeCount)
	startsEmpty := r.after.at(prefix+initialCount).count().known && r.inputs(prefix+nodeCount).mixed
	if perZone := max(initial.n, size.n); perZone > 0 || startsEmpty {
		return exactly(perZone).times(zones)
	}
	return initial.plus(size).times(zones)
}

// startZones returns the number of zones of a new pool or cluster. If the attribute is unset, it returns inherited.
func (r *resource) startZones(attribute string, inherited count) count {
	switch planned, from := r.after.at(attribute), r.inputs(attribute); {
	case len(planned.items()) > 0:
		return exactly(len(planned.items()))
	case planned.unknown() && from.opaque && !from.mixed:
		return count{}
	}
	return inherited
}
