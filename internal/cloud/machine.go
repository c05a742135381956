package cloud

import (
	"context"
	"time"
)

// Machine is one machine of a unit, or a place that the cloud has yet to fill.
type Machine struct {
	// Name is the cloud's name or id for it.
	Name string
	// ID tells it from an earlier machine of the same name. It is empty until the cloud has made the machine.
	ID   string
	Zone string
	// ProviderID is what its Node has in spec.providerID.
	ProviderID string
	State      MachineState
	// Why says, for people, which check a machine that is NotReady has yet to pass.
	Why string
	// Outdated means that it was not made from the unit's current template.
	Outdated bool
	// Protected means that its owner has exempted it from scale-in.
	Protected bool
	// Weight is how much of the unit's size it stands for, if the cloud says.
	Weight int

	// Replaces names the machine that this one was started for, while the unit
	// holds both and neither is Leaving. The two count as one toward Target.
	Replaces string
	// Detached means that a roll has taken the machine out of its unit, which
	// starts another in its place. It runs on, and does not count toward Target.
	Detached bool
	// Unreplaced is set on a Detached machine if all its unit's machines have its template, so that none is seen to stand in for it.
	Unreplaced bool
	// Noticed means that the cloud has said that it is about to take the spot machine back.
	// ReclaimAt is when, if that is known.
	Noticed   bool
	ReclaimAt time.Time
	// Facts and Requested are set only by WithFacts. Requested means that the unit's RequestNote covers it.
	Facts
	Requested bool
}

// Exists reports whether the machine runs or is on its way.
func (m Machine) Exists() bool {
	return m.State == Starting || m.State == NotReady || m.State == Healthy
}

// Size returns how much of its unit's size the machine stands for.
func (m Machine) Size() int { return max(m.Weight, 1) }

// TotalWeight returns how much of a size the machines stand for together.
func TotalWeight(machines []Machine) (total int) {
	for _, m := range machines {
		total += m.Size()
	}
	return total
}

// Facts are what a unit's own listing does not say of a machine.
type Facts struct {
	// Started is when it last started.
	Started time.Time
	MachineKind
	// Image is its boot image or, where the platform picks that, its version.
	Image string
}

// Describer is a Provider that can tell, at the cost of a request, what machines are.
type Describer interface {
	// Facts returns those of a unit's Members, by name. It may lack the newest.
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

// The states of an autoscaler that follows load. cluster-autoscaler, GKE's
// included, is none of these: it is held off node by node.
const (
	// NoScaler means that there is none, or that it is off.
	NoScaler ScalerState = iota
	// Scaling means that it adds and removes machines.
	Scaling
	// ScalingOut means that its owner lets it only add machines.
	ScalingOut
	// ScaleInBlocked means that drover lets it only add machines, for a roll or a handover.
	ScaleInBlocked
	// Paused means that drover has switched it off, for as long as it takes to order a surge.
	Paused
)
