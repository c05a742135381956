package plan

import (
	"cmp"
	"fmt"
	"slices"

	"github.com/drover-project/drover/internal/cloud"
	"github.com/drover-project/drover/internal/ptr"
)

// Approval is what a plan showed, and so all that a run of it may do. It is plain data.
type Approval struct {
	Units []UnitApproval
	// Sweeps means that the fleet's dependencies may be deleted once nothing uses them.
	Sweeps bool
}

// UnitApproval is what may be done to one unit.
type UnitApproval struct {
	Unit cloud.Resource
	// Steps are the planned steps. A create or a delete must be among them. An update is allowed if all its changes are in
	// Changes, because a fresh plan may move a change from one step to another.
	Steps   []Key
	Changes []ApprovedChange
	// NewTemplate means that the unit's template may be created, and created again if a racing run deletes it. A template
	// affects no machine until a step on the unit itself is sent.
	NewTemplate bool
	// MaxSize is the largest size that a resize may ask for. Loss limits how far a resize may shrink the unit.
	MaxSize int
	// Loss is how many of its machines may go with none in their place.
	Loss int
	// Replaces means that its machines may be replaced, and Drains that their nodes may be drained.
	Replaces, Drains bool
	// HandsOver means that it may give way to a successor.
	HandsOver bool
	// Notes means that drover may write move and request notes on the unit, and keep the cloud from moving its machines.
	Notes bool
}

// ApprovedChange lets a field be changed from the value that the plan showed. Any other value means that someone has edited
// the field since, and the user has not agreed to overwrite that edit.
type ApprovedChange struct {
	Field, From string
	// FromAny allows any current value. It is for a field that this run, or an operation that the plan saw under way,
	// changes before the step is sent.
	FromAny bool
}

// Approval returns what may be done to the unit once the plan is accepted.
func (u *Unit) Approval() UnitApproval {
	a := UnitApproval{
		Unit: u.Resource, Loss: u.Lost + u.MovedUnfilled, Drains: u.Drained,
		NewTemplate: u.Has(cloud.Create) || slices.ContainsFunc(u.Steps, Step.ChangesTemplate),
		Replaces:    u.Replaced > 0 || u.Has(cloud.Roll), HandsOver: u.Has(cloud.Handover), Notes: len(u.Notes) > 0,
	}
	if u.Want != nil && (len(u.Steps) > 0 || u.Handover != nil) {
		a.MaxSize = max(u.Want.Size.Max, u.Target)
	}
	for _, step := range u.Steps {
		a.Steps = append(a.Steps, step.Key())
		for _, c := range step.Changes {
			underWay := step.ChangesTemplate() && ptr.Deref(u.Have).Busy
			a.Changes = append(a.Changes, ApprovedChange{Field: c.Field, From: c.From, FromAny: c.Gradual || underWay})
		}
	}
	// Under an autoscaler, drover grows or shrinks a unit by changing its min. A later step restores the file's min.
	if u.Want != nil && ptr.Deref(u.Have).Scaler != cloud.NoScaler && (u.Handover != nil || u.Lost > 0 || u.Has(cloud.Roll) && u.Target > u.Have.Target) {
		a.Changes = append(a.Changes, ApprovedChange{Field: cloud.FieldMin, FromAny: true})
	}
	return a
}

// Of returns the unit's approval, or one that allows nothing.
func (a Approval) Of(unit cloud.Resource) UnitApproval {
	if i := slices.IndexFunc(a.Units, func(u UnitApproval) bool { return u.Unit == unit }); i >= 0 {
		return a.Units[i]
	}
	return UnitApproval{Unit: unit}
}

// AllowsStep checks a step that was worked out from a fresh read.
func (a UnitApproval) AllowsStep(step Step) error {
	if a.NewTemplate && step.ChangesTemplate() && step.Resource != a.Unit {
		return nil
	}
	shown := slices.Contains(a.Steps, step.Key())
	switch step.Action {
	case cloud.Resize:
		return nil
	case cloud.Delete:
		if !shown {
			return &UnapprovedError{What: "the deletion of " + step.Resource.String()}
		}
		return nil
	case cloud.Create:
		if !shown {
			return &UnapprovedError{What: "the creation of " + step.Resource.String()}
		}
		return nil
	}
	for _, c := range step.Changes {
		allows := func(approved ApprovedChange) bool {
			return approved.Field == c.Field && (approved.FromAny || approved.From == c.From)
		}
		if !slices.ContainsFunc(a.Changes, allows) {
			return &UnapprovedError{What: fmt.Sprintf("a change to %s of %s from %s", c.Field, step.Resource, cmp.Or(c.From, "unset"))}
		}
	}
	return nil
}

// UnapprovedError stops a run that would have to do more than its plan showed.
type UnapprovedError struct{ What string }

func (e *UnapprovedError) Error() string {
	return fmt.Sprintf("someone else has changed it since the plan, which did not show %s; plan again", e.What)
}
