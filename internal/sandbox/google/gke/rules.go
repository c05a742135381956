package gke

import (
	"bytes"
	"maps"
	"regexp"
	"slices"
	"strings"
	"sync"

	"github.com/drover-project/drover/internal/sandbox/google/compute"
	"github.com/drover-project/drover/internal/sandbox/google/wire"
)

const (
	maxNodesPerZone = 1000
	// A new pool has a higher minimum disk size than an update does.
	minDiskSizeGB, minNewDiskSizeGB = 10, 12
	maxLabelText                    = 1024
	maxMetadataValue                = 32 << 10
)

var (
	namePattern = sync.OnceValue(func() *regexp.Regexp { return regexp.MustCompile(`^[a-z](?:[-a-z0-9]{0,38}[a-z0-9])?$`) })
	tagPattern  = sync.OnceValue(func() *regexp.Regexp { return regexp.MustCompile(`^[a-z](?:[-a-z0-9]{0,61}[a-z0-9])?$`) })

	imageTypes       = []string{imageCOS, "UBUNTU_CONTAINERD", "WINDOWS_LTSC_CONTAINERD", "CUSTOM_CONTAINERD"}
	reservedMetadata = []string{
		"cluster-location", "cluster-name", "cluster-uid", "configure-sh", "containerd-configure-sh", "enable-os-login",
		"gci-ensure-gke-docker", "gci-metrics-enabled", "gci-update-strategy", "instance-template", "kube-env", "startup-script", "user-data",
		"common-psm1", "disable-address-manager", "install-ssh-psm1", "k8s-node-setup-psm1", "user-profile-psm1", "windows-startup-script-ps1",
	}
)

func checkName(field, name string) error {
	if !namePattern().MatchString(name) {
		return invalid("%s must be a match of regex '%s', and %q is not.", field, namePattern(), name)
	}
	return nil
}

func checkCount(field string, count int) error {
	if count < 0 || count > maxNodesPerZone {
		return invalid("%s must be between 0 and %d.", field, maxNodesPerZone)
	}
	return nil
}

// completeNew checks a pool that is to be created and fills in its defaults.
func (p *pool) completeNew(c *cluster) (err error) {
	if err := checkNodeEntries(p.Config.Labels, p.Config.Taints); err != nil {
		return err
	}
	if p.Config.isGVisor() && len(c.Pools) == 0 {
		return invalid("A cluster needs a node pool without a sandbox before it can have one with it.")
	}
	if p.Version != "" {
		if p.Version, err = c.nodeVersion(p.Version); err != nil {
			return err
		}
	}
	if link := p.NetworkConfig.Subnetwork; link != "" {
		var ok bool
		if p.NetworkConfig.Subnetwork, ok = compute.SubnetPath(link, c.Project, c.region()); !ok {
			return invalid("Subnetwork %q is not a subnetwork in %s.", link, c.region())
		}
	}
	if err := p.Autoscaling.check(); err != nil {
		return err
	}
	switch p.fillDefaults(c); {
	case p.Config.DiskSizeGB < minNewDiskSizeGB:
		return invalid("The boot disk must have at least %d GB.", minNewDiskSizeGB)
	case !wire.IsEmpty(p.Config.NodeImageConfig) && !strings.HasPrefix(p.Config.ImageType, "CUSTOM"): // a guess: it may be ignored
		return invalid("node_image_config is only for a custom image type.")
	}
	return p.check(c)
}

// checkNodeEntries validates the node labels and taints of a request.
// Guess: GKE refuses its own gVisor label in any request, and its gVisor taint in an update too.
func checkNodeEntries(labels map[string]string, taints []taint) error {
	const refused = "Node %s with key %q are managed by GKE and must not be manually specified."
	if slices.ContainsFunc(taints, isGVisorTaint) {
		return invalid(refused, "taints", gVisorKey)
	}
	if _, ok := labels[gVisorKey]; ok {
		return invalid(refused, "labels", gVisorKey)
	}
	length := 0
	for key, value := range labels {
		length += len(key) + len(value)
	}
	if length > maxLabelText {
		return invalid("Node labels can have at most %d characters in all.", maxLabelText)
	}
	return nil
}

// check validates a pool. Call fillDefaults first.
func (p *pool) check(c *cluster) error {
	for i, zone := range p.Locations {
		if !wire.IsZone(zone) || wire.RegionOf(zone) != c.region() || slices.Contains(p.Locations[:i], zone) {
			return invalid("Node locations must be distinct zones of %s, and %q is not.", c.region(), zone)
		}
	}
	switch u := p.UpgradeSettings; {
	case !slices.Contains([]string{strategySurge, "BLUE_GREEN", "SHORT_LIVED"}, u.Strategy):
		return invalid("Upgrade strategy %q is unknown.", u.Strategy)
	case u.MaxSurge < 0 || u.MaxUnavailable < 0 || (u.Strategy == strategySurge && u.MaxSurge+u.MaxUnavailable == 0):
		return invalid("max_surge and max_unavailable cannot be negative, and at least one must be above 0.")
	}
	if c.NoWorkloadIdentity && bytes.Contains(p.Config.WorkloadMetadataConfig, []byte("GKE_METADATA")) {
		return invalid("Workload Identity must be enabled on the cluster before GKE_METADATA can be used.")
	}
	if err := c.checkManagement(p.Management); err != nil {
		return err
	}
	if err := checkName("Node_pool.name", p.Name); err != nil {
		return err
	}
	if err := checkCount("initial_node_count", p.InitialNodeCount); err != nil {
		return err
	}
	return p.Config.check()
}

func (c *cluster) checkManagement(m *management) error {
	if c.Channel != "" && (!m.AutoUpgrade || !m.AutoRepair) {
		return invalid("Auto_upgrade and auto_repair cannot be false when release_channel %s is set.", c.Channel)
	}
	return nil
}

func (n *nodeConfig) check() error {
	switch {
	case !tagPattern().MatchString(n.MachineType):
		return invalid("Machine type %q is unknown.", n.MachineType)
	case !slices.Contains(imageTypes, n.ImageType):
		return invalid("Image type %q is not supported.", n.ImageType)
	case n.isGVisor() && n.ImageType != imageCOS:
		return invalid("GKE Sandbox needs the image type %s.", imageCOS)
	case compute.NeedsHyperdisk(n.MachineType) && strings.HasPrefix(n.DiskType, "pd-"): // a guess: GKE may fail only the machines
		return invalid("Disk type %s cannot be used by machine type %s.", n.DiskType, n.MachineType)
	case n.Spot && n.Preemptible:
		return invalid("A node pool cannot be both spot and preemptible.")
	case n.DiskSizeGB < minDiskSizeGB:
		return invalid("The boot disk must have at least %d GB.", minDiskSizeGB)
	}
	for _, t := range n.Taints {
		if t.Key == "" || kubernetesEffects[t.Effect] == "" {
			return invalid("Taint %q needs a key and the effect NO_SCHEDULE, PREFER_NO_SCHEDULE or NO_EXECUTE.", t.Key+"="+t.Value+":"+t.Effect)
		}
	}
	for _, tag := range n.Tags {
		if !tagPattern().MatchString(tag) {
			return invalid("Network tag %q must be a match of regex '%s'.", tag, tagPattern())
		}
	}
	for _, key := range slices.Sorted(maps.Keys(n.Metadata)) {
		if slices.Contains(reservedMetadata, key) {
			return invalid("Metadata key %q is reserved by GKE.", key)
		}
		if len(n.Metadata[key]) > maxMetadataValue {
			return invalid("The value of metadata key %q can have at most %d bytes.", key, maxMetadataValue)
		}
	}
	if err := compute.CheckLabels(n.ResourceLabels); err != nil {
		return invalid("Invalid resource labels: %v", err)
	}
	_, err := wire.Decode[wire.Opaque](n.KubeletConfig)
	return err
}

func (a *autoscaling) check() error {
	if a == nil || !a.Enabled {
		return nil
	}
	low, high := a.MinNodeCount+a.TotalMinNodeCount, a.MaxNodeCount+a.TotalMaxNodeCount
	switch {
	case (a.MinNodeCount != 0 || a.MaxNodeCount != 0) && (a.TotalMinNodeCount != 0 || a.TotalMaxNodeCount != 0):
		return invalid("The total node counts of autoscaling exclude the per-zone ones.")
	case low < 0 || high < max(low, 1):
		return invalid("The maximum node count of autoscaling must be at least 1 and at least the minimum, which cannot be negative.")
	case !slices.Contains([]string{"", "BALANCED", "ANY"}, a.LocationPolicy):
		return invalid("Location policy %q is unknown.", a.LocationPolicy)
	}
	return checkCount("max_node_count", a.MaxNodeCount)
}
