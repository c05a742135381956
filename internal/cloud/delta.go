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

// Delta holds the edits that an adapter would make to one unit, and their consequences for the plan.
type Delta struct {
	// Unit is where the unit is, or will be once created.
	Unit  Resource
	Edits []Edit
	// Sizing says what brings the unit's size back inside its bounds.
	Sizing Sizing
	// Bounds, if set, are the bounds that a schedule has set. The planner uses them instead of the file's.
	Bounds *fleet.Size
	// Floor is the size that the edits raise the unit to, even if its minimum is lower.
	Floor int
	// ZoneTargets is set if the unit keeps a target for each zone, and a resize sets them all to one number.
	// It holds each zone's target after the edits.
	ZoneTargets map[string]int
	// Surge is the most machines that an operation in progress may have added to the unit's size.
	Surge int
	// Outdated is how many of the existing machines will be outdated after the edits.
	Outdated int
	// Stuck counts the places that the cloud keeps trying to fill from an earlier template.
	Stuck int
	// Spared is how many of the Outdated machines are Protected, and so will not be replaced.
	Spared int
	// Replacement says how outdated machines are replaced once the edits are done.
	Replacement Replacement
	// RollWarnings tell the user where that Replacement falls short of drover's promises. They are shown only if the plan has a roll.
	RollWarnings []string
	// RollPace describes the pace of the cloud's updater, which may differ from the pace that the file asks for.
	RollPace string
	// PlatformRoll tells the user where the platform's own roll, if an edit starts one, falls short of drover's promises.
	PlatformRoll string
	// IgnoresBudgets tells the user how the platform would ignore disruption budgets if it removed the nodes itself.
	IgnoresBudgets string
	// EvictsPods tells the user how an edit evicts pods without a drain.
	EvictsPods string
	// Unchecked says why the unit's load balancers cannot be asked which machines serve, or why their answers would be ignored.
	Unchecked string
	// LeftBehind names the things that are attached to the predecessors and cannot be carried over to this unit.
	LeftBehind []string
	// NodeRole and Senders are the values that those fields of the Unit will have after the edits.
	// For a deletion, Senders are the load balancers that the group's other units should take over.
	NodeRole string
	Senders  []string
	// MayLeaveMachinesBehind means that the edits put some machines out of place, and the platform's own roll may never move them.
	MayLeaveMachinesBehind bool
	// Rezones means that the edits change the unit's zones in place. drover must then move the machines itself.
	Rezones bool
	// GainsBalancer means that the edits put the unit behind a load balancer.
	GainsBalancer bool
	// ApplyLast makes the unit's group wait until the other groups are done.
	ApplyLast bool
	// Uses are the dependencies that the unit refers to once the edits are done.
	Uses     []Resource
	Warnings []string
}

// Sizing says how a unit's size follows its bounds.
type Sizing int

// The kinds of sizing.
const (
	// ByResize means that only a resize changes the size.
	ByResize Sizing = iota
	// ByBounds means that the cloud moves the size inside the bounds when they are written.
	ByBounds
	// GrowsByBounds is ByBounds for a unit that is never shrunk.
	GrowsByBounds
	// Foreign means that the size is set by something that drover may not touch, such as someone else's autoscaler.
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
	// Part distinguishes the edits of one resource when each needs its own call.
	Part    string
	Changes []Change
	Effect  Effect
	// SetsBounds marks an edit that may change the size of a unit whose Sizing is ByBounds.
	SetsBounds bool
	// StartsScaler marks an edit after which an autoscaler may shrink the unit.
	// On a successor, such an edit waits until the predecessors have gone.
	StartsScaler bool
	// JoinsBalancer marks an edit that a load balancer needs before it sends traffic to the unit.
	JoinsBalancer bool
	// LeavesBalancer marks an edit that stops a load balancer from sending traffic to the unit.
	LeavesBalancer bool
	// CutsConnections, if set, says why the cloud does not drain the connections that this edit ends.
	CutsConnections string
	// NeedsEmptyUnit marks an edit that would cut short the machines' connections or termination hooks.
	// drover first removes the unit's machines, and sends the edit once they have gone.
	NeedsEmptyUnit bool
	// AddsZones and DropsZones mark edits that start or remove a zone's machines. drover resizes the unit before it drops zones.
	AddsZones, DropsZones bool
}

// Effect is what an edit does to running machines.
type Effect int

// The effects, mildest first.
const (
	// InPlace leaves machines as they are.
	InPlace Effect = iota
	// Outdates applies only to machines that are made later, so the running ones become outdated.
	Outdates
	// Rolls makes the platform replace the machines at once.
	// An edit that only prepares for such an edit has this effect too, so that the two are deferred together.
	Rolls
	// NeedsSuccessor cannot be done to an existing unit.
	NeedsSuccessor
)

// Change is one field's old and new value.
type Change struct {
	// Field is a stable id. JSON output and approvals identify the change by it.
	Field string
	// From and To are display text. "" means unset.
	From, To string
	// Gradual means that the change takes several requests, so a retry may find a value that is neither From nor To.
	Gradual bool
}

// The fields that every platform has.
const (
	FieldSize = "size"
	FieldMin  = "min"
)

// Changes collects the fields that differ.
type Changes []Change

// Add records a change if from and to differ, and reports whether they do.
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

// Hidden returns a change to a secret. It shows only the lengths of the two values.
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

// EvictingTaint returns the text of Delta.EvictsPods for a new NoExecute taint.
func EvictingTaint(taint string) string {
	return "the taint " + taint + " at once evicts every pod that does not tolerate it, whatever its budget"
}

// PartJoined is the update that removes a new unit's join note.
// That note says that the unit still lacks what is attached to its siblings, such as load balancers.
const PartJoined = "joined"

// PartGrow is the resize that grows some of a unit's zones. It comes before the resize that shrinks the others.
const PartGrow = "grow"

// PartOriginals is the update that stores the values which the unit's other edits are about to overwrite.
const PartOriginals = "originals"

// HandEdited is the warning for a unit that has been put on a template which drover did not write.
func HandEdited(unit, template string) string {
	return fmt.Sprintf("%s has been put on %s, which drover did not write; it goes back to drover's", unit, template)
}

// OriginGone is the message for a setting that has left the file, when drover can no longer find its original value.
func OriginGone(origin, field string) string {
	return fmt.Sprintf("%s has left the file, and drover cannot tell what it was when the group was adopted, since %s is gone", field, origin)
}

// OwnTemplateGone is the warning for a hand edit that cannot be undone.
func OwnTemplateGone(unit, template string) string {
	return fmt.Sprintf("%s was switched to %s outside drover, and its previous template no longer exists; settings that the file omits now come from the new template", unit, template)
}

// UnlikePredecessor is the warning for a predecessor that differs from the one that the successor was copied from.
func UnlikePredecessor(unit string, changes []Change) string {
	fields := slicesx.Map(changes, func(c Change) string {
		return fmt.Sprintf("%s: %s → %s", c.Field, cmp.Or(c.From, "unset"), cmp.Or(c.To, "unset"))
	})
	return fmt.Sprintf("the successor of %s copies another unit's settings, so these also change for its machines: %s", unit, strings.Join(fields, "; "))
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
