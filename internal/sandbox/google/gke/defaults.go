package gke

import (
	"cmp"
	"maps"
	"slices"
	"strings"

	"github.com/drover-project/drover/internal/sandbox/google/compute"
	"github.com/drover-project/drover/internal/sandbox/google/wire"
)

const (
	imageCOS      = "COS_CONTAINERD"
	strategySurge = "SURGE"
	gVisorKey     = "sandbox.gke.io/runtime"
	modelLabel    = "goog-gke-node-pool-provisioning-model"

	kubeletDefaults = `{"insecureKubeletReadonlyPortEnabled":false,"maxParallelImagePulls":2}`
)

var defaultScopes = []string{
	"https://www.googleapis.com/auth/devstorage.read_only",
	"https://www.googleapis.com/auth/logging.write",
	"https://www.googleapis.com/auth/monitoring",
	"https://www.googleapis.com/auth/service.management.readonly",
	"https://www.googleapis.com/auth/servicecontrol",
	"https://www.googleapis.com/auth/trace.append",
}

// fillDefaults fills in GKE's defaults. It is idempotent.
func (p *pool) fillDefaults(c *cluster) {
	if len(p.Locations) == 0 {
		p.Locations = c.zones()
	}
	p.Version, p.PodIPv4CIDRSize = cmp.Or(p.Version, c.Version), 24
	wire.Default(&p.Management, management{AutoRepair: true, AutoUpgrade: true})
	wire.Default(&p.MaxPods, maxPods{MaxPodsPerNode: 110})
	wire.Default(&p.UpgradeSettings, upgradeSettings{MaxSurge: 1})
	p.UpgradeSettings.Strategy = cmp.Or(p.UpgradeSettings.Strategy, strategySurge)

	n := &p.NetworkConfig
	n.Subnetwork = cmp.Or(n.Subnetwork, "projects/"+c.Project+"/regions/"+c.region()+"/subnetworks/default")
	n.PodRange, n.PodIPv4CIDRBlock = cmp.Or(n.PodRange, "gke-"+c.Name+"-pods"), cmp.Or(n.PodIPv4CIDRBlock, "10.88.0.0/14")
	if n.NetworkTierConfig == nil {
		n.NetworkTierConfig = wire.Opaque(`{"networkTier":"NETWORK_TIER_DEFAULT"}`)
	}
	p.Config.fillDefaults()
	p.fillLocationPolicy()
}

func (p *pool) fillLocationPolicy() {
	a := p.Autoscaling
	switch {
	case a == nil:
	case !a.Enabled:
		*a = autoscaling{}
	case a.LocationPolicy == "" && p.Config.Spot:
		a.LocationPolicy = "ANY"
	case a.LocationPolicy == "":
		a.LocationPolicy = "BALANCED"
	}
}

func (n *nodeConfig) fillDefaults() {
	n.MachineType, n.ServiceAccount = cmp.Or(n.MachineType, "e2-medium"), cmp.Or(n.ServiceAccount, "default")
	n.ImageType, n.CgroupMode = strings.ToUpper(cmp.Or(n.ImageType, imageCOS)), "EFFECTIVE_CGROUP_MODE_V2"
	usualDisk := "pd-balanced"
	if compute.NeedsHyperdisk(n.MachineType) {
		usualDisk = "hyperdisk-balanced"
	}
	n.DiskType, n.DiskSizeGB = cmp.Or(n.DiskType, n.BootDisk.DiskType, usualDisk), cmp.Or(n.DiskSizeGB, int(n.BootDisk.SizeGB), 100)
	n.BootDisk.DiskType, n.BootDisk.SizeGB = n.DiskType, wire.Int64(n.DiskSizeGB)
	if len(n.OAuthScopes) == 0 {
		n.OAuthScopes = slices.Clone(defaultScopes)
	}
	wire.Default(&n.Shielded, shieldedConfig{EnableIntegrityMonitoring: true})
	if merged, err := wire.Patch(wire.Opaque(kubeletDefaults), n.KubeletConfig); err == nil { // check reports the error
		n.KubeletConfig = merged
	}
	if n.WindowsNodeConfig == nil {
		n.WindowsNodeConfig = wire.Opaque(`{}`)
	}
	n.Metadata = with(n.Metadata, "disable-legacy-endpoints", cmp.Or(n.Metadata["disable-legacy-endpoints"], "true"))

	model := "on-demand"
	if n.Spot {
		model = "spot"
	} else if n.Preemptible {
		model = "preemptible"
	}
	n.ResourceLabels = with(n.ResourceLabels, modelLabel, model)

	if n.isGVisor() {
		n.Labels = with(n.Labels, gVisorKey, "gvisor")
		if !slices.ContainsFunc(n.Taints, isGVisorTaint) {
			n.Taints = append(n.Taints, taint{Key: gVisorKey, Value: "gvisor", Effect: "NO_SCHEDULE"})
		}
	}
}

func (n *nodeConfig) isGVisor() bool { return wire.Value(n.Sandbox).Type == "GVISOR" }

func isGVisorTaint(t taint) bool { return t.Key == gVisorKey }

// with returns a copy of labels that has one more entry.
func with(labels map[string]string, key, value string) map[string]string {
	out := map[string]string{}
	maps.Copy(out, labels)
	out[key] = value
	return out
}
