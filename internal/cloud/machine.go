package cloud

import (
	"context"
	"time"
)

// Machine is one machine of a unit, or a place that the cloud has yet to fill.
type Machine struct {
	// Name is the cloud's name or id for it.
	Name string
	// ID distinguishes the machine from an earlier one of the same name. It is empty until the cloud has made the machine.
	ID   string
	Zone string
	// ProviderID is what its Node has in spec.providerID.
	ProviderID string
	State      MachineState
	// Why tells the user which check a NotReady machine has not passed yet.
	Why string
	// WarmingUp means that it passes every check, and is NotReady only because it is younger than rollout.warmup.
	WarmingUp bool
	// Outdated means that it was not made from the unit's current template.
	Outdated bool
	// Protected means that its owner has exempted it from scale-in.
	Protected bool
	// Weight is how much the machine counts toward the unit's size, or 0 if the cloud gives no weight.
	Weight int

	// Replaces names the old machine that this one was started to replace.
	// It is set only while the unit holds both and neither is Leaving. The two count as one toward Target.
	Replaces string
	// Detached means that a roll has taken the machine out of its unit, and the unit starts another in its place.
	// The detached machine keeps running, and does not count toward Target.
	Detached bool
	// Unreplaced is set on a Detached machine if all the machines in its unit have the same template as it does.
	// None of them can then be recognised as its replacement.
	Unreplaced bool
	// Noticed means that the cloud has announced that it will reclaim this spot machine. ReclaimAt is when, if that is known.
	Noticed   bool
	ReclaimAt time.Time
	// Only WithFacts sets Facts and Requested. Requested means that the unit's RequestNote asks for this machine to be replaced.
	Facts
	Requested bool
}

// Exists reports whether the machine runs or is on its way.
func (m Machine) Exists() bool {
	return m.State == Starting || m.State == NotReady || m.State == Healthy
}

// Size returns how much the machine counts toward its unit's size.
func (m Machine) Size() int { return max(m.Weight, 1) }

// TotalWeight returns the sum of the machines' sizes.
func TotalWeight(machines []Machine) (total int) {
	for _, m := range machines {
		total += m.Size()
	}
	return total
}

// Facts are the details of a machine that its unit's listing leaves out.
type Facts struct {
	// Started is when the machine last started.
	Started time.Time
	MachineKind
	// Image is the machine's boot image. On a platform that picks the image itself, it is the version.
	Image string
}

// Describer is a Provider that can fetch the Facts of machines, at the cost of extra requests.
type Describer interface {
	// Facts returns the Facts of a unit's Members, by name. The newest machines may be missing.
	Facts(ctx context.Context, have *Unit) (map[string]Facts, error)
}

// MachineState is how far a machine is in its life.
type MachineState int

// The states.
const (
	// Starting is any machine that exists or is about to, and is not healthy.
	Starting MachineState = iota
	Healthy
	// Failed means that the cloud has tried and failed to start it.
	Failed
	// Leaving machines are being deleted, and do not count toward Target.
	Leaving
	// NotReady is a machine that the cloud calls healthy, and that does not serve: a load
	// balancer does not pass it, its Node is not Ready, or it is still warming up.
	NotReady
)

// ScalerState says what the cloud's own autoscaler of a unit may do.
type ScalerState int

// The states of an autoscaler that follows load.
// They do not describe cluster-autoscaler, or GKE's version of it, which drover holds off node by node.
const (
	// NoScaler means that there is none, or that it is off.
	NoScaler ScalerState = iota
	// Scaling means that it adds and removes machines.
	Scaling
	// ScalingOut means that its owner lets it only add machines.
	ScalingOut
	// ScaleInBlocked means that drover lets it only add machines, for a roll or a handover.
	ScaleInBlocked
	// Paused means that drover has switched it off while it starts surge machines.
	Paused
)
