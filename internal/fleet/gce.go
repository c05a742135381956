package fleet

import (
	"reflect"

	"go.yaml.in/yaml/v4"
)

// GCEFleet says where a fleet of managed instance groups lives.
type GCEFleet struct {
	Project string `json:"project" jsonschema:"required" doc:"The project's id."`
	Region  string `json:"region" jsonschema:"required" doc:"The region that holds the groups' zones."`
}

// GCEGroup holds what only a managed instance group has.
type GCEGroup struct {
	NICs           []NIC     `json:"nics" doc:"Network interfaces, nic0 first. Default: the default network, with no public address."`
	CanIPForward   *bool     `json:"canIpForward" doc:"Let the machines route packets."`
	NetworkTags    []string  `json:"networkTags" doc:"Network tags of the machines, for firewall rules and routes."`
	ServiceAccount string    `json:"serviceAccount" doc:"A service account's email address. The word default means the project's Compute Engine account. Without this key the machines have no account."`
	Scopes         []string  `json:"scopes" doc:"OAuth scopes of the service account, as URLs or their last parts. Default: cloud-platform."`
	Preemptible    *bool     `json:"preemptible" doc:"Use the older kind of spot machine, which lives 24 hours at most."`
	GPUs           *GPUs     `json:"gpus" doc:"The GPUs of each machine."`
	LocalSSDs      int       `json:"localSSDs" doc:"The number of NVMe scratch disks."`
	MinCPUPlatform string    `json:"minCpuPlatform" doc:"The oldest processor to run on, such as Intel Cascade Lake."`
	Shielded       *Shielded `json:"shielded" doc:"Shielded VM options."`
	Reservation    string    `json:"reservation" doc:"Which reservation to use: any, none, or a reservation's name."`
	DiskKMSKey     string    `json:"diskKmsKey" doc:"The Cloud KMS key of the boot disk."`
	Metadata       Labels    `json:"metadata" doc:"Instance metadata. A plan hides the values, except switches such as true, off or 1."`
	UserDataKey    string    `json:"userDataKey" doc:"The metadata key of userData. Default: user-data for cloud-init and Ignition, windows-startup-script-ps1 on Windows, and otherwise startup-script."`

	Shape             Shape        `json:"shape" doc:"How a regional group spreads over its zones. Sole-tenant nodes need EVEN, and Google may refuse an autoscaler with ANY or ANY_SINGLE_ZONE. Default: BALANCED."`
	Redistribute      *bool        `json:"redistribute" doc:"Let Google delete running machines to even out the zones. Needs shape EVEN. Default: false."`
	RepairChangesZone *bool        `json:"repairChangesZone" doc:"Let a repair move a machine to a zone that has stock. A repaired machine then also gets the newest template. Default: true with shapes BALANCED and ANY."`
	NamedPorts        []NamedPort  `json:"namedPorts" doc:"Ports that a backend service can find by name."`
	AutoHealing       *AutoHealing `json:"autoHealing" doc:"Have Google recreate machines that fail a health check."`
	TargetPools       []string     `json:"targetPools" doc:"Existing target pools, by name or link."`

	BackendServices []BackendService `json:"backendServices" doc:"Existing backend services that every unit joins."`

	Raw      Raw `json:"raw" doc:"A merge patch on the instance template's properties, in the API's spelling. It replaces lists whole, except that metadata.items merge by key."`
	GroupRaw Raw `json:"groupRaw" doc:"A merge patch on the MIG, for fields that have no key."`
}

// BackendService is an existing service, with the settings of the group's backends in it. In the file it is a name or a map.
type BackendService struct {
	Name                      string        `json:"name" jsonschema:"required" doc:"A name or a link. drover looks for a global service of that name first, and then for one in the fleet's region."`
	BalancingMode             BalancingMode `json:"balancingMode" doc:"What counts as a machine's load. Default: Google's."`
	MaxUtilization            float64       `json:"maxUtilization" jsonschema:"exclusiveMinimum=0,maximum=1" doc:"The CPU use at which a backend is full."`
	MaxRatePerInstance        float64       `json:"maxRatePerInstance" jsonschema:"exclusiveMinimum=0" doc:"The requests a second at which a machine is full."`
	MaxConnectionsPerInstance int           `json:"maxConnectionsPerInstance" jsonschema:"minimum=1" doc:"The connections at which a machine is full."`
	CapacityScaler            *float64      `json:"capacityScaler" jsonschema:"maximum=1" doc:"The fraction of its capacity that a backend offers. Default: 1."`
}

func (s *BackendService) decode(d *decoder, at Source) {
	if at.node.Kind == yaml.ScalarNode {
		s.Name = d.text(at)
	} else {
		d.fields(at, reflect.ValueOf(s).Elem())
	}
}

// BalancingMode says what a load balancer counts as load.
type BalancingMode string

func (BalancingMode) choices() []string { return []string{"UTILIZATION", "RATE", "CONNECTION"} }

// NIC is one network interface.
type NIC struct {
	Network    string `json:"network" doc:"The network's name or link. Default: the subnetwork's network."`
	Subnetwork string `json:"subnetwork" doc:"The subnetwork's name or link."`
	PublicIP   *bool  `json:"publicIP" doc:"Give the interface an ephemeral public address. Default: false."`
}

// GPUs are the accelerators attached to each machine.
type GPUs struct {
	Type  string `json:"type" jsonschema:"required" doc:"The accelerator type, such as nvidia-tesla-t4."`
	Count int    `json:"count" jsonschema:"required,minimum=1" doc:"The number of GPUs on each machine."`
}

// Shielded holds the Shielded VM options.
type Shielded struct {
	SecureBoot          *bool `json:"secureBoot" doc:"Boot only signed software, which rules out unsigned drivers. Default: true on GKE with Container-Optimized OS, otherwise false."`
	VTPM                *bool `json:"vtpm" doc:"Give each machine a virtual TPM. GKE cannot turn it off. Default: true."`
	IntegrityMonitoring *bool `json:"integrityMonitoring" doc:"Check each boot against a baseline. Needs the vTPM. Default: true."`
}

// NamedPort lets a backend service find a port by name.
type NamedPort struct {
	Name string `json:"name" jsonschema:"required" doc:"The name that a backend service sends to."`
	Port int    `json:"port" jsonschema:"required,minimum=1,maximum=65535" doc:"The port's number, from 1 to 65535."`
}

// AutoHealing recreates machines that fail an existing health check.
type AutoHealing struct {
	HealthCheck  string    `json:"healthCheck" jsonschema:"required" doc:"A global health check's name, or a link."`
	InitialDelay *Duration `json:"initialDelay" doc:"How long a new machine may fail the health check. Default: 5m."`
}

// Shape is a regional group's target distribution shape.
type Shape string

// The shapes, spelt as Compute Engine spells them.
const (
	ShapeBalanced   Shape = "BALANCED"
	ShapeEven       Shape = "EVEN"
	ShapeAny        Shape = "ANY"
	ShapeSingleZone Shape = "ANY_SINGLE_ZONE"
)

func (Shape) choices() []string { return names(ShapeBalanced, ShapeEven, ShapeAny, ShapeSingleZone) }
