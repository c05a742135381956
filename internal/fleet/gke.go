package fleet

import "strings"

// GKEFleet names the cluster that a fleet of node pools belongs to.
type GKEFleet struct {
	Project  string `json:"project" jsonschema:"required" doc:"The id of the cluster's project."`
	Location string `json:"location" jsonschema:"required" doc:"The cluster's region or zone."`
	Cluster  string `json:"cluster" jsonschema:"required" doc:"The name of an existing Standard cluster."`
}

// Region returns the region of the cluster's location.
func (g *GKEFleet) Region() string {
	if parts := strings.Split(g.Location, "-"); len(parts) == 3 {
		return parts[0] + "-" + parts[1]
	}
	return g.Location
}

// GKEGroup holds what only a node pool has.
type GKEGroup struct {
	ServiceAccount   string           `json:"serviceAccount" doc:"The email address of the nodes' service account. Default: the project's Compute Engine account, which you can also write as default."`
	Scopes           []string         `json:"scopes" doc:"OAuth scopes of the service account. Default: cloud-platform."`
	WorkloadMetadata WorkloadMetadata `json:"workloadMetadata" doc:"Which metadata server pods see. Default: GKE_METADATA, if the cluster has Workload Identity."`
	NetworkTags      []string         `json:"networkTags" doc:"Network tags of the nodes, for firewall rules."`
	Preemptible      *bool            `json:"preemptible" doc:"Use the older kind of spot machine, which lives 24 hours at most. It cannot be combined with spot. Default: false."`
	GPUs             *GPUs            `json:"gpus" doc:"The accelerators of each node."`
	LocalSSDs        int              `json:"localSSDs" doc:"The number of scratch disks of each node. For the NVMe kinds, use raw."`
	MinCPUPlatform   string           `json:"minCpuPlatform" doc:"The oldest processor to run on, such as Intel Cascade Lake."`
	Shielded         *Shielded        `json:"shielded" doc:"Shielded VM options."`
	Reservation      string           `json:"reservation" doc:"Which reservation to use: any, none, or a reservation's name."`
	DiskKMSKey       string           `json:"diskKmsKey" doc:"The Cloud KMS key of the boot disk."`
	Metadata         Labels           `json:"metadata" doc:"Instance metadata. A plan hides the values, except switches such as true, off or 1. By default, drover sets disable-legacy-endpoints."`
	Sandbox          Sandbox          `json:"sandbox" doc:"Run pods in GKE Sandbox, which needs the image COS_CONTAINERD. drover creates such pools after the others, and deletes them first."`
	MaxPodsPerNode   int              `json:"maxPodsPerNode" jsonschema:"minimum=8" doc:"The most pods that a node runs, from 8 to 512. Default: the cluster's."`

	Version        string         `json:"version" doc:"The nodes' minimum version. Write control-plane to follow the cluster's version. drover leaves a newer pool alone."`
	AutoRepair     *bool          `json:"autoRepair" doc:"Let GKE recreate unhealthy nodes. A release channel requires it. Default: true."`
	AutoUpgrade    *bool          `json:"autoUpgrade" doc:"Let GKE upgrade the nodes. A release channel requires it. Default: true."`
	LocationPolicy LocationPolicy `json:"locationPolicy" doc:"Where GKE's autoscaler adds nodes. Default: ANY for spot, else BALANCED."`
	RespectPDBs    *bool          `json:"respectPDBs" doc:"Honour PodDisruptionBudgets, for up to an hour, when the pool is deleted. Default: false."`

	Raw Raw `json:"raw" doc:"A merge patch on the API's NodePool."`
}

// Sandbox is a runtime that isolates pods from the node's kernel.
type Sandbox string

// GVisor is the runtime of GKE Sandbox.
const GVisor Sandbox = "gvisor"

func (Sandbox) choices() []string { return names(GVisor) }

// WorkloadMetadata says which metadata server answers pods.
type WorkloadMetadata string

// The metadata servers, spelt as GKE spells them.
const (
	GKEMetadata WorkloadMetadata = "GKE_METADATA"
	GCEMetadata WorkloadMetadata = "GCE_METADATA"
)

func (WorkloadMetadata) choices() []string { return names(GKEMetadata, GCEMetadata) }

// LocationPolicy says in which zones GKE's autoscaler adds nodes.
type LocationPolicy string

// The location policies, spelt as GKE spells them.
const (
	LocationBalanced LocationPolicy = "BALANCED"
	LocationAny      LocationPolicy = "ANY"
)

func (LocationPolicy) choices() []string { return names(LocationBalanced, LocationAny) }
