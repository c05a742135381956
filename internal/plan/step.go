package plan

import "github.com/drover-project/drover/internal/cloud"

// Step is one write, with its reason.
type Step struct {
	cloud.Edit
	Group string
	// Unit is empty for a step of the sweep.
	Unit string
	Reason
	// Shrinks marks a step at which the unit's loss takes place.
	Shrinks bool
}

// Reason says why a step is needed. Cause is for code to test, and Why is for the user to read.
type Reason struct {
	Cause Cause
	Why   string
}

// Cause is the kind of a Reason.
type Cause string

// The causes.
const (
	CauseNew             Cause = "new"
	CauseDiffers         Cause = "differs"
	CauseNewMachinesOnly Cause = "new-machines-only"
	CauseRemoved         Cause = "removed"
	CauseSize            Cause = "size"
	CauseRoll            Cause = "roll"
	CauseHandover        Cause = "handover"
	CauseMove            Cause = "move"
	CauseTraffic         Cause = "traffic"
	CauseNote            Cause = "note"
	CauseUnused          Cause = "unused"
)

var (
	reasonNew        = Reason{CauseNew, "the unit does not exist yet"}
	reasonDiffers    = Reason{CauseDiffers, "the file differs"}
	reasonRemoved    = Reason{CauseRemoved, "the file no longer asks for it"}
	reasonSuperseded = Reason{CauseHandover, "it goes once its successor's machines are healthy"}
)

const movesBetweenZones = "machines move between zones"

// PartHandoverNote is the Part of the step that takes the note of an unfinished
// handover off a unit that is to stay. It comes from the planner, not from an adapter.
const PartHandoverNote = "handover note"

// Key identifies a step across plans. Units may share a step, such as the
// making of their template.
type Key struct {
	Action   cloud.Action
	Resource cloud.Resource
	Part     string
}

// Key returns the step's identity.
func (s Step) Key() Key { return Key{s.Action, s.Resource, s.Part} }

// ChangesTemplate reports whether machines that are made after the step differ from those before.
func (s Step) ChangesTemplate() bool { return s.Effect != cloud.InPlace }

// IsPlatformRoll reports whether the platform itself replaces machines within the step.
func (s Step) IsPlatformRoll() bool { return s.Effect == cloud.Rolls }
