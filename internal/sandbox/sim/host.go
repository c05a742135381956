package sim

import "time"

// DrainPatience is how long the fake GKE and EKS wait for a node's pods during a roll. The real GKE waits an hour, and the
// real EKS 15 minutes.
const DrainPatience = time.Minute

// Host is a running machine, as a kubelet on it would see it.
type Host struct {
	// ID changes when a machine is recreated under the same name.
	ID, NodeName, ProviderID string
	Region, Zone, Type       string
	Hardware
	Image string
	// Since is when it began to run.
	Since time.Time
	// Answers means that the machine has booted and can answer requests. Receives means that a load balancer sends it new ones.
	Answers, Receives bool
	// Dark means that its zone is down.
	Dark bool
	// Startup holds its user data and metadata values.
	Startup []string
	// Labels and Taints come from the machine's group, in the syntax of the kubelet's flags.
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

// HostLister is a Service that can list its running machines, including those that are in no group.
type HostLister interface {
	Hosts() []Host
}
