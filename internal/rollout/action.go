package rollout

import (
	"cmp"

	"github.com/drover-project/drover/internal/cloud"
	"github.com/drover-project/drover/internal/layout"
	"github.com/drover-project/drover/internal/nodes"
	"github.com/drover-project/drover/internal/plan"
)

// Action is one call to an adapter.
type Action struct {
	Verb Verb
	// Unit is what it acts on, and Have the read that it was decided from.
	Unit cloud.Resource
	Have *cloud.Unit
	Want *layout.Unit

	// Step and the sizes are set for WriteStep and DeleteUnused, as in a cloud.Job.
	Step      plan.Step
	Size      int
	ZoneSizes map[string]int
	// BesideOthers means that the unit's group already had units when the plan was made.
	BesideOthers bool
	// Loss is how many machines the unit will have lost in total once the step is done. On a Remove, it is the Loss of the
	// step that the removal prepares.
	Loss int

	// Machines are set for the verbs that act on single machines. Nodes are those machines' Nodes.
	Machines []cloud.Machine
	Nodes    []nodes.Node
	// Why is set on every action that removes machines.
	Why RemovalReason

	// Limits are set for StartUpdater, Note for NoteHandover and WriteNote, and Zones for Hold.
	Limits   cloud.UpdaterLimits
	Note     string
	NoteKind cloud.NoteKind
	Zones    []string
	// Predecessors are set on a successor's steps.
	Predecessors []*cloud.Unit
	// Before is set for Revert. It is the unit as the plan read it.
	Before *cloud.Unit
	// Problem is why on-demand machines are requested.
	Problem *cloud.Problem
}

// Verb is the kind of an Action.
type Verb string

// The verbs.
const (
	WriteStep    Verb = "write"
	DeleteUnused Verb = "delete-unused"

	// Remove ends machines, and lowers the size with them.
	Remove Verb = "remove"
	// Empty ends all the machines of a unit that is to be deleted.
	Empty Verb = "empty"
	// Surge starts a replacement beside each machine.
	Surge Verb = "surge"
	// Recreate ends machines, and has the unit start the same number of new ones.
	Recreate Verb = "recreate"
	// Restore puts back machines that a Surge has detached.
	Restore Verb = "restore"
	// Revert puts a unit back on the template that worked. Its Machines are the new ones that do not serve.
	Revert Verb = "revert"

	StartUpdater Verb = "start-updater"
	StopUpdater  Verb = "stop-updater"

	NoteHandover  Verb = "note-handover"
	WriteNote     Verb = "write-note"
	Hold          Verb = "hold"
	EndHold       Verb = "end-hold"
	BlockScaleIn  Verb = "block-scale-in"
	AllowScaleIn  Verb = "allow-scale-in"
	RestoreScaler Verb = "restore-autoscaler"
	PauseScaler   Verb = "pause-autoscaler"
)

// RemovalReason says why machines go.
type RemovalReason string

// The reasons.
const (
	// Replaced machines have a replacement.
	Replaced RemovalReason = "replaced"
	// Lost machines have no replacement.
	Lost RemovalReason = "lost"
	// Unstarted machines are only requests, which the cloud has failed to fill.
	Unstarted RemovalReason = "unstarted"
)

// purposes say what each verb is sent for.
var purposes = map[Verb]string{
	Empty: "its unit is to be deleted", Surge: "they are outdated", Recreate: "they are outdated or unhealthy, and there is no room beside them",
	Restore: "their replacements have not come", Revert: "its new machines do not serve",
	StartUpdater: "it has outdated machines", StopUpdater: "the roll is over or halted", NoteHandover: "other runs must know of the handover",
	BlockScaleIn: "its autoscaler would take machines that are needed", AllowScaleIn: "its autoscaler need no longer be held",
	WriteNote: "a later run must know what this one has begun", Hold: "the cloud would move its machines itself", EndHold: "its machines have moved",
	RestoreScaler: "its deletion is called off", PauseScaler: "no machine can be started by name under its autoscaler",
}

// Reason says why the action is sent, for the debug log.
func (a Action) Reason() string {
	if a.Verb == Remove {
		return "they are " + string(a.Why)
	}
	return cmp.Or(purposes[a.Verb], a.Step.Why)
}

// StartsPlatformRoll reports whether the platform replaces the unit's machines
// within the action, which may then take hours.
func (a Action) StartsPlatformRoll() bool {
	return a.Verb == WriteStep && a.Step.IsPlatformRoll() && a.Step.Resource == a.Unit
}

// NeedsFreshRead reports whether the action is unsafe after an old read, because it could then cost a machine, double a
// surge or undo someone's change.
func (a Action) NeedsFreshRead() bool {
	switch a.Verb {
	case WriteStep:
		// A create needs no fresh read, because it fails with a conflict if another run was quicker. The exception is a new
		// unit in an existing group: another run may have handed the group's units over since the read.
		return a.Step.Action != cloud.Create || a.BesideOthers && a.Step.Resource == a.Unit
	case Remove, Empty, Surge, Recreate, Restore, Revert, NoteHandover, WriteNote, DeleteUnused:
		return true
	}
	return false
}
