package gke

import (
	"strings"

	"github.com/drover-project/drover/internal/cloud"
	"github.com/drover-project/drover/internal/cloud/doc"
)

// The parts of a pool that need more than the table below.
const (
	partAutoscaling = "autoscaling"
	partManagement  = "management"
	partRollout     = "rollout"
	partMachine     = "machine"
	partTags        = "tags"
	// partFixed holds whatever no call changes.
	partFixed = "fixed"
)

// field is a field of a pool that some call changes.
type field struct {
	// path is where a NodePool has it, and request where the call takes it.
	path, request string
	// part names the call. GKE takes one kind of change at a time.
	part   string
	effect cloud.Effect
}

// updatable is in the order of sending, so that rolls follow the new surge
// settings. A change to any other field needs a new pool. Accelerators,
// flexStart and maxRunDuration are in the update request, but are left out
// because Google's own Terraform provider does not trust it with them.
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
