package cloud

import (
	"context"

	"github.com/drover-project/drover/internal/layout"
)

// Replacement is how a unit's outdated machines can be replaced.
type Replacement int

// The ways.
const (
	// NotByDrover leaves them: the platform rolls them as an edit lands, or the
	// template that outdated them is an adopted unit's own.
	NotByDrover Replacement = iota
	// BySurge starts a machine for each old one, which is then removed by name.
	BySurge
	// ByUpdater leaves the order to the cloud's own updater, which drains nothing.
	ByUpdater
	// ByRecreation removes a machine before it starts another in its place.
	ByRecreation
	// BySuccessor hands the whole unit over to a new one.
	BySuccessor
)

// Order names machines of one unit, from the read that is in Have.
type Order struct {
	// Want is nil for a unit that is on its way out.
	Want     *layout.Unit
	Have     *Unit
	Machines []Machine
	// Token is as in Job.
	Token string
}

// UpdaterLimits bound the cloud's own updater.
type UpdaterLimits struct{ Surge, Unavailable int }

// Roller is a Provider whose machines drover replaces. Like Write, its methods
// do not retry and do not wait for machines. None of them sends a size. Each is
// safe to repeat after a kill or a lost reply, and beside a racing run.
type Roller interface {
	// Surge starts one machine for each of the order's, and leaves Target as it
	// is. The next read shows each old one as Detached or in another's Replaces.
	Surge(ctx context.Context, order Order) error
	// Recreate ends the machines, and has the unit start as many in their place.
	Recreate(ctx context.Context, order Order) error
	// SetUpdater has the cloud's updater replace the outdated machines, as near to
	// the limits as it allows. Nil stops it, and puts back its owner's settings.
	SetUpdater(ctx context.Context, have *Unit, limits *UpdaterLimits) error
}

// Restorer is a Roller whose Surge detaches machines.
type Restorer interface {
	// Restore puts Detached machines back, and raises Target by as many.
	Restore(ctx context.Context, order Order) error
}

// ScaleInBlocker is a Provider whose units may have an autoscaler that follows load.
type ScaleInBlocker interface {
	// BlockScaleIn turns a unit that is Scaling into one that is ScaleInBlocked, or back.
	BlockScaleIn(ctx context.Context, have *Unit, blocked bool) error
}

// ScalerRestorer is a Provider that must delete a unit's autoscaler before the unit.
type ScalerRestorer interface {
	// RestoreScaler puts back the autoscaler that this Provider deleted, if the unit lacks one.
	RestoreScaler(ctx context.Context, have *Unit) error
}

// Balancer is a Provider whose units may stand behind load balancers. Only
// ReadTraffic reads their verdicts, and none of the methods waits.
type Balancer interface {
	// ReadTraffic also covers the balancers that Detach has taken a predecessor out of.
	ReadTraffic(ctx context.Context, predecessors, successors []*Unit) (Traffic, error)
	// AttachSuccessors has whatever sends traffic to a predecessor send it to the successors too.
	AttachSuccessors(ctx context.Context, predecessors, successors []*Unit) error
	// Detach takes a predecessor out of its load balancers, which then let its connections end.
	Detach(ctx context.Context, predecessor *Unit) error
	// Reattach undoes this Provider's Detach. After another process's, it gives the predecessor the successors' balancers.
	Reattach(ctx context.Context, predecessor *Unit, successors []*Unit) error
}

// Traffic is where the load balancers of a handover stand.
type Traffic struct {
	// Unattached means that a predecessor's balancer lacks a successor.
	Unattached bool
	// Unhealthy says, for people, which balancer finds too few of the successors'
	// machines healthy to do without the old ones. It is "" if none does.
	Unhealthy string
	// Attached holds the predecessors that Detach would take out of a balancer.
	Attached map[Resource]bool
	// Draining names, for each predecessor that was detached, a balancer that may
	// still hold connections to it.
	Draining map[Resource]string
}
