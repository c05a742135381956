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
	// NotByDrover means that drover does not replace them. Either the platform rolls them when an edit is
	// written, or the unit is adopted and the template that outdated them is its owner's.
	NotByDrover Replacement = iota
	// BySurge starts a new machine for each old one, and then removes the old one by name.
	BySurge
	// ByUpdater lets the cloud's own updater replace them, in its own order. The updater does not drain nodes.
	ByUpdater
	// ByRecreation removes a machine before it starts another in its place.
	ByRecreation
	// BySuccessor hands the whole unit over to a new one.
	BySuccessor
)

// Order names some machines of one unit. Have is the read in which they were found.
type Order struct {
	// Want is nil for a unit that is being deleted.
	Want     *layout.Unit
	Have     *Unit
	Machines []Machine
	// Token is as in Job.
	Token string
}

// UpdaterLimits bound the cloud's own updater.
type UpdaterLimits struct {
	Surge, Unavailable int
	// Warmup is the warm-up time from the fleet file, if the file gives one.
	Warmup *fleet.Duration
}

// Roller is a Provider whose machines drover replaces. Like Write, its methods do not retry and do not wait for machines.
// None of them sends a size. Each is safe to repeat after a kill or a lost reply, and safe to call while another run is active.
type Roller interface {
	// Surge starts one new machine for each machine in the order, and leaves Target as it is.
	// In the next read, each old machine is either Detached or named in a new machine's Replaces.
	Surge(ctx context.Context, order Order) error
	// Recreate stops the order's machines, and has the unit start as many in their place.
	Recreate(ctx context.Context, order Order) error
	// SetUpdater has the cloud's updater replace the outdated machines, as close to the limits as the cloud allows.
	// Nil limits stop the updater and restore its owner's settings.
	SetUpdater(ctx context.Context, have *Unit, limits *UpdaterLimits) error
}

// Reverter is a Provider that can undo a roll whose new machines have failed.
type Reverter interface {
	// Revert puts the unit back on the template that most of its outdated machines were made from. Failing that, it uses the
	// template of before, which is an earlier read of the unit. It also restores the machine types of before.
	Revert(ctx context.Context, have, before *Unit) error
}

// NewMachinesError is the error of a change whose new machines do not start, or do not serve.
type NewMachinesError struct{ Cause error }

func (e *NewMachinesError) Error() string { return e.Cause.Error() }
func (e *NewMachinesError) Unwrap() error { return e.Cause }

// Restorer is a Roller whose Surge detaches machines.
type Restorer interface {
	// Restore attaches Detached machines to the unit again, and raises Target by their number.
	Restore(ctx context.Context, order Order) error
}

// ScaleInBlocker is a Provider whose units may have an autoscaler that follows load.
type ScaleInBlocker interface {
	// BlockScaleIn lets a unit's autoscaler only add machines. With blocked false, it restores the owner's setting.
	BlockScaleIn(ctx context.Context, have *Unit, blocked bool) error
}

// ScalerPauser is a ScaleInBlocker whose units may have SurgeNeedsPause.
type ScalerPauser interface {
	// PauseScaler puts the unit's autoscaler in the state Paused. Any call of BlockScaleIn ends the pause.
	PauseScaler(ctx context.Context, have *Unit) error
}

// ScalerRestorer is a Provider that must delete a unit's autoscaler before the unit.
type ScalerRestorer interface {
	// RestoreScaler puts back the autoscaler that this Provider deleted, if the unit lacks one.
	RestoreScaler(ctx context.Context, have *Unit) error
}

// Emptier is a Provider whose edits may have NeedsEmptyUnit.
type Emptier interface {
	// Empty removes all of a unit's machines gracefully, and the unit starts none in their place.
	Empty(ctx context.Context, have *Unit) error
}

// AttachmentReader is a Provider whose lists leave out what is attached to a unit, such as hooks and schedules.
// Diff and later reads use what these methods have fetched.
type AttachmentReader interface {
	// ReadHooks fetches the hooks that run when a machine of the unit is removed.
	ReadHooks(ctx context.Context, have *Unit) error
	// ReadSchedules fetches the schedules that may have set any unit's bounds.
	ReadSchedules(ctx context.Context) error
	// ReadAttachments fetches everything that a successor of the unit must inherit.
	ReadAttachments(ctx context.Context, have *Unit) error
}

// BalancerFinder is a Provider that needs an extra list to learn which units have load balancers.
// In a Preview, its Read skips that list.
type BalancerFinder interface {
	// FindBalancers makes the skipped list and updates the snapshot, if the plan has steps or the list could add some.
	// It reports whether it made the list.
	FindBalancers(ctx context.Context, snapshot *Snapshot, hasSteps bool) (bool, error)
}
