package fleet

import "time"

// DefaultTimeout is how long a unit may take to get its machines.
const DefaultTimeout = 45 * time.Minute

// gkeTimeout outlasts the hour for which GKE waits on a node's disruption budgets.
const gkeTimeout = 75 * time.Minute

// DefaultTimeout returns the timeout of a group that gives none.
func (f *Fleet) DefaultTimeout() time.Duration {
	if f.Platform() == GKE {
		return gkeTimeout
	}
	return DefaultTimeout
}

// Group is what the user thinks of as one set of like machines.
type Group struct {
	Name string `json:"name" jsonschema:"required" doc:"Names the group in marks and unit names."`
	Settings
	Adopt []string `json:"adopt" doc:"Existing units that this group owns from now on."`
	// Enabled is never false in a fleet that has been loaded.
	Enabled *bool `json:"enabled" doc:"false switches the group off, as if it were not in the file."`

	// After holds the groups that rollout.after names, and AfterUnknown its entries whose fleet has not been loaded.
	After        []*Group `json:"-"`
	AfterUnknown []string `json:"-"`

	Fleet  *Fleet `json:"-"`
	Source Source `json:"-"`
	// Blanks are keys that Marshal writes even without a value, for the user to fill in.
	Blanks []string `json:"-"`
}

// Settings are the group fields that defaults may hold too. An optional value
// is nil or zero when the file leaves it out.
type Settings struct {
	Zones        []string    `json:"zones" doc:"The zones, in any order."`
	Role         Role        `json:"role" doc:"What the machines are for. Default: node."`
	Layout       Layout      `json:"layout" doc:"One unit over all zones, or one in each."`
	Size         *Size       `json:"size" doc:"Machines in the whole group."`
	SizePerZone  *Size       `json:"sizePerZone" doc:"Machines in each zone."`
	Autoscaler   *Autoscaler `json:"autoscaler" doc:"Attaches the cloud's own autoscaler."`
	Schedules    []Schedule  `json:"schedules" doc:"Times at which the group has other bounds."`
	MachineTypes []string    `json:"machineTypes" doc:"Machine types, in order of preference."`
	Spot         *Spot       `json:"spot" doc:"Use spot machines."`
	Image        string      `json:"image" doc:"The boot image. A family or alias is pinned when first used."`
	Disk         Disk        `json:"disk" doc:"The boot disk."`
	Labels       Labels      `json:"labels" doc:"Labels of the Kubernetes nodes."`
	Taints       []Taint     `json:"taints" doc:"Taints of the Kubernetes nodes."`
	Tags         Labels      `json:"tags" doc:"The cloud's labels or tags."`
	// UserData also holds the content of UserDataFile once loaded.
	UserData     *string `json:"userData" doc:"Boot data. {{drover.labels}}, {{drover.taints}} and {{drover.group}} are filled in."`
	UserDataFile string  `json:"userDataFile" doc:"A file of boot data, relative to the fleet file."`
	Rollout      Rollout `json:"rollout" doc:"Limits on replacing and waiting for machines."`

	GCE  GCEGroup  `json:"gce" doc:"What only GCE has."`
	GKE  GKEGroup  `json:"gke" doc:"What only GKE has."`
	AWS  AWSGroup  `json:"aws" doc:"What only Auto Scaling groups have."`
	EKS  EKSGroup  `json:"eks" doc:"What only EKS has."`
	Kops KopsGroup `json:"kops" doc:"What only kops has."`
}

// Role says what a group's machines are for.
type Role string

// The roles.
const (
	Node         Role = "node"
	ControlPlane Role = "control-plane"
	Bastion      Role = "bastion"
)

func (Role) choices() []string { return names(Node, ControlPlane, Bastion) }

// Layout says how a group is cut into units.
type Layout string

// The layouts.
const (
	Regional Layout = "regional"
	PerZone  Layout = "per-zone"
)

func (Layout) choices() []string { return names(Regional, PerZone) }

// Disk is the boot disk.
type Disk struct {
	SizeGB     int    `json:"sizeGB" jsonschema:"minimum=1"`
	Type       string `json:"type"`
	IOPS       int    `json:"iops" jsonschema:"minimum=1"`
	Throughput int    `json:"throughput" jsonschema:"minimum=1" doc:"MiB a second."`
}

// Total returns the bounds of the whole group.
func (g *Group) Total() Size {
	switch {
	case g.Size != nil:
		return *g.Size
	case g.SizePerZone != nil:
		return Size{Min: g.SizePerZone.Min * len(g.Zones), Max: g.SizePerZone.Max * len(g.Zones)}
	}
	return Size{}
}

// Elastic reports whether something other than drover owns the size.
func (g *Group) Elastic() bool { return g.Total().Elastic() }

// IsWorker reports whether the machines are ordinary Kubernetes nodes.
func (g *Group) IsWorker() bool { return g.Role == Node && g.Fleet.HasNodes() }

func (g *Group) isSwitchedOff() bool { return g.Enabled != nil && !*g.Enabled }

// IsSpot reports whether the group asks for spot machines.
func (g *Group) IsSpot() bool { return g.Spot != nil && g.Spot.Enabled }

// SizeSource points at whichever of size and sizePerZone the group has.
func (g *Group) SizeSource() Source {
	if g.SizePerZone != nil {
		return g.Source.At("sizePerZone")
	}
	return g.Source.At("size")
}

// UserDataSource points at whichever of userData and userDataFile the group has.
func (g *Group) UserDataSource() Source {
	if g.UserDataFile != "" {
		return g.Source.At("userDataFile")
	}
	return g.Source.At("userData")
}

func ceilDiv(a, b int) int { return (a + b - 1) / b }
