package cloud

import (
	"context"

	"github.com/drover-project/drover/internal/fleet"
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
type UpdaterLimits struct {
	Surge, Unavailable int
	// Warmup is the file's, if it gives one.
	Warmup *fleet.Duration
}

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

// Reverter is a Provider that can undo a roll whose new machines have failed.
type Reverter interface {
	// Revert puts the unit back on the template that most of its outdated machines were
	// made from, or else on that of before, an earlier read. It gets before's machine types.
	Revert(ctx context.Context, have, before *Unit) error
}

// NewMachinesError ends a change whose new machines do not start, or do not serve.
type NewMachinesError struct{ Cause error }

func (e *NewMachinesError) Error() string { return e.Cause.Error() }
func (e *NewMachinesError) Unwrap() error { return e.Cause }

// Restorer is a Roller whose Surge detaches machines.
type Restorer interface {
	// Restore puts Detached machines back, and raises Target by as many.
	Restore(ctx context.Context, order Order) error
}

// ScaleInBlocker is a Provider whose units may have an autoscaler that follows load.
type ScaleInBlocker interface {
	// BlockScaleIn lets a unit's autoscaler only add machines, or gives it back to its owner.
	BlockScaleIn(ctx context.Context, have *Unit, blocked bool) error
}

// ScalerPauser is a ScaleInBlocker whose units may have SurgeNeedsPause.
type ScalerPauser interface {
	// PauseScaler makes a unit Paused. BlockScaleIn ends that, either way.
	PauseScaler(ctx context.Context, have *Unit) error
}

// ScalerRestorer is a Provider that must delete a unit's autoscaler before the unit.
type ScalerRestorer interface {
	// RestoreScaler puts back the autoscaler that this Provider deleted, if the unit lacks one.
	RestoreScaler(ctx context.Context, have *Unit) error
}

// Emptier is a Provider whose edits may have NeedsEmptyUnit.
type Emptier interface {
	// Empty ends all of a unit's machines in good order, and has it start no more.
	Empty(ctx context.Context, have *Unit) error
}

// AttachmentReader is a Provider whose lists leave out what hangs on a unit. Diff and
// later reads go by what it has fetched.
type AttachmentReader interface {
	// ReadHooks fetches what runs when a machine of the unit goes.
	ReadHooks(ctx context.Context, have *Unit) error
	// ReadSchedules fetches the schedules that may have set any unit's bounds.
	ReadSchedules(ctx context.Context) error
	// ReadAttachments fetches all that a successor of the unit is to get.
	ReadAttachments(ctx context.Context, have *Unit) error
}

// BalancerFinder is a Provider that must make a list to learn which units have load balancers, and in a Preview puts that off.
type BalancerFinder interface {
	// FindBalancers makes up for that in a snapshot, if its plan has steps or could have some then. It reports whether it did.
	FindBalancers(ctx context.Context, snapshot *Snapshot, hasSteps bool) (bool, error)
}
