package cloud

import (
	"cmp"
	"fmt"
	"slices"
	"strings"

	"github.com/drover-project/drover/internal/fleet"
	"github.com/drover-project/drover/internal/plural"
	"github.com/drover-project/drover/internal/slicesx"
)

// Delta is what an adapter would do to one unit, and what that means.
type Delta struct {
	// Unit is where the unit is, or will be once created.
	Unit  Resource
	Edits []Edit
	// Sizing says what brings a size that is out of bounds back inside.
	Sizing Sizing
	// Bounds, if set, stay in place of the file's, because a schedule has set them.
	Bounds *fleet.Size
	// Floor is the size that the edits raise the unit to, even if its minimum is lower.
	Floor int
	// ZoneTargets is set if the unit keeps a target for each zone and a resize
	// sets them all to one number. It holds the targets once the edits are done.
	ZoneTargets map[string]int
	// Surge is the most by which an operation under way may have raised the size.
	Surge int
	// Outdated is the number of today's machines that the edits leave outdated.
	Outdated int
	// Spared counts those among Outdated that are Protected, and so are not replaced.
	Spared int
	// Replacement says how outdated machines are replaced once the edits are done.
	Replacement Replacement
	// RollWarnings say where that falls short of the promises. They are shown only with a roll.
	RollWarnings []string
	// RollPace says at what pace the cloud's updater works, where that is not the file's.
	RollPace string
	// PlatformRoll says where a roll that an edit starts falls short of them.
	PlatformRoll string
	// IgnoresBudgets says how the platform would pass over disruption budgets if it removed the nodes itself.
	IgnoresBudgets string
	// EvictsPods says how an edit takes pods off their nodes with no drain.
	EvictsPods string
	// Unchecked says why the verdicts of the unit's load balancers cannot be had or heeded.
	Unchecked string
	// LeftBehind names what hangs on the predecessors and cannot be carried over.
	LeftBehind []string
	// NodeRole and Senders are the unit's once the edits are done.
	NodeRole string
	Senders  []string
	// MayLeaveMachinesBehind means that the platform's roll may never move some machines that the edits leave out of place.
	MayLeaveMachinesBehind bool
	// Rezones means that the edits change the unit's zones in place, and leave it to drover to move the machines.
	Rezones bool
	// GainsBalancer means that the edits put the unit behind a load balancer.
	GainsBalancer bool
	// ApplyLast holds the unit's group back until the other groups are done.
	ApplyLast bool
	// Uses are the dependencies that the unit refers to once the edits are done.
	Uses     []Resource
	Warnings []string
}

// Sizing says how a unit's size follows its bounds.
type Sizing int

// The kinds of sizing.
const (
	// ByResize means that nothing moves the size but a resize.
	ByResize Sizing = iota
	// ByBounds means that writing the bounds drags the size inside them.
	ByBounds
	// GrowsByBounds is ByBounds for a unit that is never shrunk.
	GrowsByBounds
	// Foreign means that something which drover may not touch sets the size.
	Foreign
)

// Action is what happens to a resource.
type Action string

// The actions.
const (
	Create Action = "create"
	Update Action = "update"
	Delete Action = "delete"
	// Resize, Roll, Handover and Move come from the planner; Diff returns none.
	Resize   Action = "resize"
	Roll     Action = "roll"
	Handover Action = "handover"
	Move     Action = "move"
)

// Edit is one write to one resource.
type Edit struct {
	Action   Action
	Resource Resource
	// Part tells apart several edits of one resource that need a call each.
	Part    string
	Changes []Change
	Effect  Effect
	// SetsBounds marks an edit that may drag the size, under ByBounds.
	SetsBounds bool
	// StartsScaler marks an edit after which an autoscaler may shrink the unit.
	// A successor's waits until its predecessors have gone.
	StartsScaler bool
	// JoinsBalancer marks an edit without which a load balancer does not send to the unit.
	JoinsBalancer bool
	// LeavesBalancer marks an edit after which one no longer does.
	LeavesBalancer bool
	// NeedsEmptyUnit marks an edit that would cut short machines' connections or
	// termination hooks. It waits until the unit's machines have been ended, and have gone.
	NeedsEmptyUnit bool
	// AddsZones and DropsZones mark edits that start or remove a zone's machines.
	// A resize comes before zones are dropped.
	AddsZones, DropsZones bool
}

// Effect is what an edit does to running machines.
type Effect int

// The effects, mildest first.
const (
	// InPlace leaves machines as they are.
	InPlace Effect = iota
	// Outdates reaches only machines that are made later.
	Outdates
	// Rolls makes the platform replace the machines at once. An edit that is
	// of use only to a rolling one has this effect too, so that both are deferred.
	Rolls
	// NeedsSuccessor cannot be done to an existing unit.
	NeedsSuccessor
)

// Change is one field's old and new value.
type Change struct {
	// Field is a stable id, which JSON output and approvals go by.
	Field string
	// From and To are in words for people. "" means unset.
	From, To string
	// Gradual means that it takes several requests, so that a retry may find the field on its way.
	Gradual bool
}

// The fields that every platform has.
const (
	FieldSize = "size"
	FieldMin  = "min"
)

// Changes collects the fields that differ.
type Changes []Change

// Add notes a field if its values differ, and reports whether they do.
func (c *Changes) Add(field, from, to string) bool {
	if from != to {
		*c = append(*c, Change{Field: field, From: from, To: to})
	}
	return from != to
}

// Gradually marks the changes as Gradual.
func (c Changes) Gradually() Changes {
	for i := range c {
		c[i].Gradual = true
	}
	return c
}

// Hidden returns a change that tells the sizes of two secret values and no more.
func Hidden(field, from, to string) Change {
	describe := func(value, adjective string) string {
		if value == "" {
			return ""
		}
		return fmt.Sprintf("(%s%s, hidden)", adjective, plural.Of(len(value), "byte"))
	}
	if from == "" {
		return Change{Field: field, To: describe(to, "")}
	}
	return Change{Field: field, From: describe(from, ""), To: describe(to, "other ")}
}

// EvictingTaint words Delta.EvictsPods for a new NoExecute taint.
func EvictingTaint(taint string) string {
	return "the taint " + taint + " at once evicts every pod that does not tolerate it, whatever its budget"
}

// PartJoined is the update that removes a new unit's note that it has yet to get what hangs on its siblings.
const PartJoined = "joined"

// PartGrow is the resize that raises some of a unit's zones, before another lowers the rest.
const PartGrow = "grow"

// PartOriginals is the update that notes what the other edits overwrite.
const PartOriginals = "originals"

// HandEdited is the warning for a unit that has been put on a template which drover did not write.
func HandEdited(unit, template string) string {
	return fmt.Sprintf("%s has been put on %s, which drover did not write; it goes back to drover's", unit, template)
}

// OriginGone words the withdrawal of a setting whose original cannot be known.
func OriginGone(origin, field string) string {
	return fmt.Sprintf("%s has left the file, and drover cannot tell what it was when the group was adopted, since %s is gone", field, origin)
}

// OwnTemplateGone is the warning for a hand edit that cannot be undone.
func OwnTemplateGone(unit, template string) string {
	return fmt.Sprintf("%s has been put on %s, and the template that it had is gone; so what the file leaves out now comes from that one", unit, template)
}

// UnlikePredecessor is the warning for a unit whose successor is a copy of another.
func UnlikePredecessor(unit string, changes []Change) string {
	fields := slicesx.Map(changes, func(c Change) string {
		return fmt.Sprintf("%s: %s → %s", c.Field, cmp.Or(c.From, "unset"), cmp.Or(c.To, "unset"))
	})
	return fmt.Sprintf("%s is unlike the unit that its successor is a copy of, so its machines also change in %s", unit, strings.Join(fields, "; "))
}

// MetadataChange hides the values, which may be secret, unless they only switch something on or off.
func MetadataChange(field, from, to string) Change {
	if (from == "" || isSwitch(from)) && (to == "" || isSwitch(to)) {
		return Change{Field: field, From: from, To: to}
	}
	return Hidden(field, from, to)
}

func isSwitch(value string) bool {
	return slices.Contains([]string{"true", "false", "on", "off", "yes", "no", "enabled", "disabled", "0", "1"}, strings.ToLower(value))
}
