package sim

import "time"

// DrainPatience is how long GKE and EKS wait for a node's pods in a roll. The
// real ones wait an hour and a quarter of an hour.
const DrainPatience = time.Minute

// Host is a running machine, as a kubelet on it would see it.
type Host struct {
	// ID is new for a machine that is made anew under its name.
	ID, NodeName, ProviderID string
	Region, Zone, Type       string
	Hardware
	Image string
	// Since is when it began to run.
	Since time.Time
	// Answers means that it has booted, and Receives that a load balancer sends it new requests.
	Answers, Receives bool
	// Dark means that its zone is down.
	Dark bool
	// Startup holds its user data and metadata values.
	Startup []string
	// Labels and Taints, each as a kubelet's flags spell it, come from its group.
	Labels, Taints []string
	// Managed means that GKE or EKS keeps the labels and taints of its Node current.
	Managed bool
	// Draining means that GKE or EKS waits for World.Vacated before it ends the machine.
	Draining bool
}

// Hardware is what a machine type has.
type Hardware struct {
	MilliCPU, MemoryMiB, GPUs int
	ARM                       bool
}

// HostLister is a Service that can list its running machines, in a group or not.
type HostLister interface {
	Hosts() []Host
}
