package terraform

import (
	"slices"
	"strings"

	"github.com/drover-project/drover/internal/cloud/doc"
	"github.com/drover-project/drover/internal/cloud/gke"
	"github.com/drover-project/drover/internal/fleet"
	"github.com/drover-project/drover/internal/layout"
)

const poolResource = "google_container_node_pool"

func renderGKE(m *module, f *fleet.Fleet) {
	if slices.ContainsFunc(f.Groups, func(g *fleet.Group) bool { return g.GKE.Version == fleet.ControlPlaneVersion }) {
		cluster := m.data(f.Source.At("gke"), "google_container_cluster", f.Name)
		cluster.set("project", text(f.GKE.Project))
		cluster.set("location", text(f.GKE.Location))
		cluster.set("name", text(f.GKE.Cluster))
		f.Found.Cluster.Version = m.standIns.add(cluster.address + ".master_version")
	}
	var ordinary *block
	var late []*block
	for _, u := range layout.Units(f, nil) {
		pool := gke.BlueprintOf(&u)
		if b := gkePool(m, &u, pool); pool.ApplyLast {
			late = append(late, b)
		} else if ordinary == nil {
			ordinary = b
		}
	}
	if ordinary == nil {
		return
	}
	for _, b := range late {
		b.comment("depends_on", "GKE's own pods need an ordinary pool before there can be a sandboxed one.")
		b.set("depends_on", list(ordinary.ref()))
	}
}

func gkePool(m *module, u *layout.Unit, pool gke.Blueprint) *block {
	g, cluster := u.Group, u.Group.Fleet.GKE
	b := m.resource(g.Source, poolResource, g.Fleet.Name+"-"+u.Name)
	b.set("project", text(cluster.Project))
	b.set("location", text(cluster.Location))
	b.set("cluster", text(cluster.Cluster))
	b.set("name", text(u.Name))
	b.set("node_locations", texts(u.Zones))

	var ignored, reasons []string
	if scaling := pool.Scaling; scaling == nil {
		b.set("node_count", number(pool.NodesPerZone))
	} else {
		b.set("initial_node_count", number(pool.NodesPerZone))
		ignored, reasons = append(ignored, "initial_node_count"), append(reasons, "GKE's autoscaler owns the size, and another initial size would replace the pool.")
		bounds := b.block("autoscaling")
		if scaling.TotalMaxNodeCount > 0 {
			bounds.set("total_min_node_count", number(scaling.TotalMinNodeCount))
			bounds.set("total_max_node_count", number(scaling.TotalMaxNodeCount))
		} else {
			bounds.set("min_node_count", number(scaling.MinNodeCount))
			bounds.set("max_node_count", number(scaling.MaxNodeCount))
		}
		bounds.set("location_policy", optional(text, scaling.LocationPolicy))
	}
	if pool.Settings.Get("version") != nil && g.GKE.Version != fleet.ControlPlaneVersion && pool.Settings.Get("management", "autoUpgrade").String() == "true" {
		ignored, reasons = append(ignored, "version"), append(reasons, "GKE upgrades the nodes by itself.")
	}

	respellPool(pool.Settings)
	poolForm.fill(b, pool.Settings)
	warnOfLeftovers(m.report, g.Source.At("gke", "raw"), poolResource, pool.Settings)
	setTimeouts(b, g)
	lifecycle := b.block("lifecycle")
	lifecycle.comment("ignore_changes", strings.Join(reasons, "\n"))
	lifecycle.set("ignore_changes", ignoreChanges(ignored...))
	return b
}

// respellPool adjusts the pool's settings where the provider and the API differ in defaults or format.
func respellPool(pool *doc.Node) {
	config := pool.Get("config")
	dropDefault(config, "spot", "false")
	dropDefault(config, "preemptible", "false")
	// GKE adds this metadata key by itself. If the module omitted it, the provider would see a change and replace the pool.
	if legacy := []string{"metadata", "disable-legacy-endpoints"}; config.Get("metadata") != nil && config.Get(legacy...) == nil {
		config.Set(doc.Text("true"), legacy...)
	}
	if port := config.Get("kubeletConfig", "insecureKubeletReadonlyPortEnabled"); port != nil {
		*port = *doc.Text(strings.ToUpper(port.Text))
	}
}
