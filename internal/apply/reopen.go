package apply

import (
	"fmt"
	"slices"

	"github.com/drover-project/drover/internal/cloud"
	"github.com/drover-project/drover/internal/plan"
	"github.com/drover-project/drover/internal/slicesx"
)

// A change can move between a unit's steps during a run: a dropped zone needs no
// roll once a scale-in has emptied it. The step that it joins may be done by then.

// due returns the steps that are not done, or have taken in such a change.
func (r *unitRun) due(steps []plan.Step) []plan.Step {
	open := slicesx.Filter(steps, func(s plan.Step) bool { return !r.done[s.Key()] })
	isAdrift := func(approved plan.Step) bool {
		return slices.ContainsFunc(r.unsent(approved), func(c cloud.Change) bool { return !carry(open, approved.Resource, c) })
	}
	return slicesx.Filter(steps, func(s plan.Step) bool {
		return !r.done[s.Key()] || len(r.unsent(s)) > 0 &&
			slices.ContainsFunc(r.Unit.Writes(), func(approved plan.Step) bool { return approved.Resource == s.Resource && isAdrift(approved) })
	})
}

// checkReopened lets a step be sent again only with changes that were approved and have yet to be made.
func (r *unitRun) checkReopened() error {
	for _, step := range r.Pending {
		for _, c := range step.Changes {
			if r.done[step.Key()] && (!carry(r.Unit.Steps, step.Resource, c) || carry(r.Written, step.Resource, c)) {
				return fmt.Errorf("it has changed during this run, and now needs a change to %s of %s; plan again", c.Field, step.Resource)
			}
		}
	}
	return nil
}

// unsent returns the step's changes that no write has carried.
func (r *unitRun) unsent(step plan.Step) []cloud.Change {
	return slicesx.Filter(step.Changes, func(c cloud.Change) bool { return !carry(r.Written, step.Resource, c) })
}

// remains reports whether any of a step that was tried is still among the steps.
func remains(tried plan.Step, steps []plan.Step) bool {
	same := slicesx.Filter(steps, func(s plan.Step) bool { return s.Key() == tried.Key() })
	if len(same) == 0 || len(tried.Changes) == 0 || len(same[0].Changes) == 0 {
		return len(same) > 0
	}
	return slices.ContainsFunc(tried.Changes, func(c cloud.Change) bool { return carry(same, tried.Resource, c) })
}

// carry reports whether one of the steps sets the change's field of the resource.
func carry(steps []plan.Step, resource cloud.Resource, change cloud.Change) bool {
	return slices.ContainsFunc(steps, func(s plan.Step) bool {
		return s.Resource == resource && slices.ContainsFunc(s.Changes, func(c cloud.Change) bool { return c.Field == change.Field })
	})
}
