package plan

import (
	"fmt"
	"slices"

	"github.com/drover-project/drover/internal/cloud"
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
	// Steps may be sent, and updates that change no other field than Fields. An
	// approval goes by field, since a change can move from one step to another.
	Steps  []Key
	Fields []string
	// NewTemplate means that its template may be made, also again if a racing run
	// deletes it. That affects no machine until a step of the unit itself is sent.
	NewTemplate bool
	// MaxSize is the most that a resize may ask for. A lower size is a matter of Loss.
	MaxSize int
	// Loss is how many of its machines may go with none in their place.
	Loss int
	// Replaces means that its machines may be replaced, and Drains that their nodes may be drained.
	Replaces, Drains bool
	// HandsOver means that it may give way to a successor.
	HandsOver bool
}

// Approval returns what may be done to the unit once the plan is accepted.
func (u *Unit) Approval() UnitApproval {
	a := UnitApproval{
		Unit: u.Resource, Loss: u.Lost, Drains: u.Drained,
		NewTemplate: u.Has(cloud.Create) || slices.ContainsFunc(u.Steps, Step.ChangesTemplate),
		Replaces:    u.Replaced > 0 || u.Has(cloud.Roll), HandsOver: u.Has(cloud.Handover),
	}
	if u.Want != nil && (len(u.Steps) > 0 || u.Handover != nil) {
		a.MaxSize = max(u.Want.Size.Max, u.Target)
	}
	for _, step := range u.Steps {
		a.Steps = append(a.Steps, step.Key())
		for _, c := range step.Changes {
			a.Fields = append(a.Fields, c.Field)
		}
	}
	// A unit that takes over again is grown by raising its autoscaler's min, which is put back afterwards.
	if u.Handover != nil && u.Want != nil && u.Have != nil && u.Have.Scaler != cloud.NoScaler {
		a.Fields = append(a.Fields, cloud.FieldMin)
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
		if !slices.Contains(a.Fields, c.Field) {
			return &UnapprovedError{What: fmt.Sprintf("a change to %s of %s", c.Field, step.Resource)}
		}
	}
	return nil
}

// UnapprovedError stops a run that would have to do more than its plan showed.
type UnapprovedError struct{ What string }

func (e *UnapprovedError) Error() string {
	return fmt.Sprintf("someone else has changed it since the plan, which did not show %s; plan again", e.What)
}
