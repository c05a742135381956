package gke

import (
	"strings"

	"github.com/drover-project/drover/internal/cloud"
	"github.com/drover-project/drover/internal/cloud/doc"
)

// The parts that are handled by code beyond the table below.
const (
	partAutoscaling = "autoscaling"
	partManagement  = "management"
	partRollout     = "rollout"
	partMachine     = "machine"
	partTags        = "tags"
	// partFixed holds the fields that no call can change.
	partFixed = "fixed"
)

// field is a field of a pool that can be updated.
type field struct {
	// path is the field's path in a NodePool, and request is its path in the update request.
	path, request string
	// part names the call. GKE takes one kind of change at a time.
	part   string
	effect cloud.Effect
}

// updatable is in the order of sending, so that rolls use the new surge settings. A change to any other field needs a new pool.
// The update request also has accelerators, flexStart and maxRunDuration.
// They are left out because Google's own Terraform provider does not update them that way.
var updatable = []field{
	{"upgradeSettings", "upgradeSettings", partRollout, cloud.InPlace},
	{"management", "management", partManagement, cloud.InPlace},
	{"config.taints", "taints.taints", "taints", cloud.InPlace},
	{"config.labels", "labels.labels", "labels", cloud.InPlace},
	{"config.tags", "tags.tags", "networkTags", cloud.InPlace},
	{"config.resourceManagerTags", "resourceManagerTags", "resourceManagerTags", cloud.InPlace},

	{"config.taintConfig", "taintConfig", "taintConfig", cloud.InPlace},
	{"config.machineType", "machineType", partMachine, cloud.Rolls},
	{"config.diskType", "diskType", partMachine, cloud.Rolls},
	{"config.diskSizeGb", "diskSizeGb", partMachine, cloud.Rolls},
	{"config.bootDisk", "bootDisk", partMachine, cloud.Rolls},
	{"config.storagePools", "storagePools", partMachine, cloud.Rolls},
	{"config.resourceLabels", "resourceLabels.labels", partTags, cloud.Rolls},
	{"config.imageType", "imageType", "image", cloud.Rolls},
	{"version", "nodeVersion", "version", cloud.Rolls},
	rolling("config.kubeletConfig"),
	rolling("config.linuxNodeConfig"),
	rolling("config.containerdConfig"),
	rolling("config.gvnic"),
	rolling("config.gcfsConfig"),
	rolling("config.confidentialNodes"),

	{"networkConfig.networkPerformanceConfig", "nodeNetworkConfig.networkPerformanceConfig", "networkPerformance", cloud.Rolls},
	// Google does not say what these do to running nodes, so the plan expects the worst.
	{"networkConfig.enablePrivateNodes", "nodeNetworkConfig.enablePrivateNodes", "privateNodes", cloud.Rolls},
	rolling("config.workloadMetadataConfig"),
	rolling("config.loggingConfig"),
	rolling("config.fastSocket"),
	rolling("config.windowsNodeConfig"),
	rolling("config.consolidationDelay"),
	rolling("nodeDrainConfig"),
	rolling("maintenancePolicy"),
}

// rolling returns a field that is sent alone, under its own name, and replaces the nodes.
func rolling(path string) field {
	name := strings.TrimPrefix(path, "config.")
	return field{path: path, request: name, part: name, effect: cloud.Rolls}
}

func (f field) in(pool *doc.Node) *doc.Node { return pool.Get(strings.Split(f.path, ".")...) }

// holds reports whether a path is the field's or lies inside it.
func (f field) holds(path string) bool {
	rest, ok := strings.CutPrefix(path, f.path)
	return ok && (rest == "" || rest[0] == '.' || rest[0] == '[')
}
