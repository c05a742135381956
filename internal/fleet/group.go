package fleet

import "time"

// DefaultTimeout is how long a unit may take to get its machines.
const DefaultTimeout = 45 * time.Minute

// gkeTimeout is longer than the hour for which GKE waits on a node's disruption budgets.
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
	Name string `json:"name" jsonschema:"required" doc:"The group's name: up to 63 lower-case letters, digits and hyphens. On GKE it must start with a letter."`
	Settings
	Adopt []string `json:"adopt" doc:"The names of existing units that this group takes over."`
	// Enabled is never false after loading, because the loader drops disabled groups.
	Enabled *bool `json:"enabled" doc:"Set it to false to treat the group as if it had been removed from the file. Default: true."`

	// After holds the groups that rollout.after names. AfterUnknown holds the entries whose fleet is not among the loaded files.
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
	Zones        []string    `json:"zones" doc:"The zones to run in, in any order. Required, unless the group is regional and drover looks up its subnets."`
	Role         Role        `json:"role" doc:"What the machines are for. GKE and EKS take only node. Default: node."`
	Layout       Layout      `json:"layout" doc:"Whether the group has one unit over all its zones, or one unit in each. Default: per-zone for Kubernetes node groups on GCE, AWS and EKS, otherwise regional."`
	Size         *Size       `json:"size" doc:"The number of machines in the whole group. Give one number for a fixed size, or a min and max between which an autoscaler sets the size. Give either size or sizePerZone."`
	SizePerZone  *Size       `json:"sizePerZone" doc:"The number of machines in each zone, written in the same way as size."`
	Autoscaler   *Autoscaler `json:"autoscaler" doc:"Attaches the cloud's own autoscaler. GCE and AWS only."`
	Schedules    []Schedule  `json:"schedules" doc:"Recurring periods in which the group has a different min or max. GCE and AWS only."`
	MachineTypes []string    `json:"machineTypes" doc:"Machine types, in order of preference. Required for a new group, except on GKE. GKE takes only one type, and chooses it if you give none."`
	Spot         *Spot       `json:"spot" doc:"Uses spot machines. Write true, or a map of options."`
	Image        string      `json:"image" doc:"The boot image. On GKE it is an image type, such as COS_CONTAINERD, and on EKS a custom AMI. drover pins an image family or SSM alias to the image that it first resolves to."`
	Disk         Disk        `json:"disk" doc:"The boot disk."`
	Labels       Labels      `json:"labels" doc:"Labels of the Kubernetes nodes. In the units that drover creates, nodes also get the label drover/group. On GCE and AWS, labels reach the nodes only through the boot data."`
	Taints       []Taint     `json:"taints" doc:"Taints of the Kubernetes nodes. Write each as key=value:Effect, or as a map."`
	Tags         Labels      `json:"tags" doc:"Resource labels on Google Cloud, or tags on AWS."`
	// UserData also holds the content of UserDataFile once loaded.
	UserData     *string `json:"userData" doc:"The boot data. drover fills in {{drover.labels}}, {{drover.taints}} and {{drover.group}}, and leaves every other byte as it is. Not on GKE."`
	UserDataFile string  `json:"userDataFile" doc:"The path of a file to use in place of userData, relative to the fleet file."`
	Rollout      Rollout `json:"rollout" doc:"How drover replaces machines, and how long it waits for them."`

	GCE  GCEGroup  `json:"gce" doc:"Settings for GCE only."`
	GKE  GKEGroup  `json:"gke" doc:"Settings for GKE only."`
	AWS  AWSGroup  `json:"aws" doc:"Settings for Auto Scaling groups only."`
	EKS  EKSGroup  `json:"eks" doc:"Settings for EKS only."`
	Kops KopsGroup `json:"kops" doc:"Settings for drover render kops."`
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
	SizeGB     int    `json:"sizeGB" jsonschema:"minimum=1" doc:"The disk's size in GB. Default on AWS: the AMI's size."`
	Type       string `json:"type" doc:"The cloud's disk type, such as pd-balanced on Google Cloud. AWS takes gp3 (the default), gp2, io1, io2 or standard."`
	IOPS       int    `json:"iops" jsonschema:"minimum=1" doc:"Provisioned I/O operations a second. It needs pd-extreme or a hyperdisk on GCE, and hyperdisk-balanced on GKE. On AWS it is optional for gp3, and required for io1 and io2."`
	Throughput int    `json:"throughput" jsonschema:"minimum=1" doc:"Provisioned throughput, in MiB a second. It needs gp3 on AWS, and the same disk types as iops on GCE and GKE."`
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
