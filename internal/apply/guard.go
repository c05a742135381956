package apply

import (
	"errors"
	"fmt"
	"slices"

	"github.com/drover-project/drover/internal/cloud"
	"github.com/drover-project/drover/internal/plan"
)

// guard stops a run whose steps are no longer the ones that were approved.
func (r *unitRun) guard(fresh *plan.Unit) error {
	if r.grewFrom != nil {
		r.started, r.grewFrom = r.started+max(fresh.Now-*r.grewFrom, 0), nil
		if fresh.Lost > 0 && fresh.After < r.Unit.After {
			return fmt.Errorf("its new zones have fewer machines than planned, so it would end with %d, not %d; plan again", fresh.After, r.Unit.After)
		}
	}
	if err := r.slack.cover(&r.approvedLoss, fresh.Lost+r.removed()-r.started); err != nil {
		return err
	}
	if fresh.Replaced > r.started && r.Unit.Replaced == 0 && slices.ContainsFunc(r.Pending, func(s plan.Step) bool { return s.Effect == cloud.Rolls }) {
		return errors.New("it has changed since the plan, and its machines would now be replaced; run the command again")
	}
	// A racing run of the same file leaves no template step; one of another file does.
	ownChange := slices.ContainsFunc(r.Written, func(s plan.Step) bool { return s.Resource == r.Unit.Resource && s.Action != cloud.Resize })
	// An operation that the plan saw under way is an earlier run's, whose template shows only at its end.
	if have := r.Unit.Have; retemplates(r.Pending) && !ownChange && r.Last != nil && (have == nil || r.Last.Revision != have.Revision && !have.Busy) {
		return errTemplateChanged
	}
	if unseen := r.unapproved(); unseen != "" {
		return fmt.Errorf("someone else has changed it since the plan, which did not show %s; plan again", unseen)
	}
	return r.checkReopened()
}

// unapproved names a change that the first fresh read calls for and the plan
// did not show. Sizes are left to the loss rule.
func (r *unitRun) unapproved() string {
	if len(r.Written) > 0 || r.Unit.Have == nil || r.Unit.Have.Deleting {
		return ""
	}
	keys, fields := map[plan.Key]bool{}, map[string]bool{}
	for _, step := range r.Unit.Steps {
		keys[step.Key()] = true
		for _, c := range step.Changes {
			fields[c.Field] = true
		}
	}
	for _, step := range r.Pending {
		if step.Action == cloud.Delete && !keys[step.Key()] {
			return "the deletion of " + step.Resource.String()
		}
		for _, c := range step.Changes {
			if step.Action == cloud.Update && !fields[c.Field] {
				return fmt.Sprintf("a change to %s of %s", c.Field, step.Resource)
			}
		}
	}
	return ""
}

// checkTemplate notices a template that somebody else put on the unit after
// this run's steps were done.
func (r *unitRun) checkTemplate() error {
	if r.revision == "" {
		r.revision = r.Last.Revision
	}
	return r.acceptRevision()
}

// acceptRevision takes the template of the last read for this run's, if the file asks for no other.
func (r *unitRun) acceptRevision() error {
	if r.Last.Revision == r.revision {
		return nil
	}
	fresh, err := r.Planner.Replan(r.Unit, r.Last, r.takeover)
	if err != nil {
		return err
	}
	if have := r.Unit.Have; retemplates(fresh.Steps) && have != nil && have.Busy && len(r.Written) == 0 {
		return errors.New("the update that was under way has left it on another template than the file's; apply again to move it back")
	} else if retemplates(fresh.Steps) {
		return errTemplateChanged
	}
	r.revision = r.Last.Revision
	return nil
}

func retemplates(steps []plan.Step) bool {
	return slices.ContainsFunc(steps, func(s plan.Step) bool { return s.Effect != cloud.InPlace })
}

var errTemplateChanged = errors.New("someone else changed its template during this run; plan again, and let one apply run at a time")
