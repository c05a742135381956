package rollout

import (
	"fmt"
	"slices"

	"github.com/drover-project/drover/internal/cloud"
	"github.com/drover-project/drover/internal/plan"
)

// Sweep deletes the dependencies that nothing uses once a plan has been run. It goes by a fresh read, because steps may have
// failed and another run may be under way. It leaves any dependency that the plan did not know of, because another run may
// have just made it and be about to use it.
type Sweep struct {
	Plan    *plan.Plan
	Planner *plan.Planner
}

// Reads implements Strategy.
func (s Sweep) Reads(*Memory) Reads { return Reads{Snapshot: new(s.Planner.Purpose())} }

// Next implements Strategy.
func (s Sweep) Next(v View, m *Memory) Decision {
	fresh, err := s.Planner.Plan(v.Snapshot)
	if err != nil {
		return fail(err)
	}
	// The fresh plan assumes that its own steps will be done, but this run does not send them. So keep whatever is in use now.
	inUse := map[cloud.Resource]bool{}
	for _, u := range v.Snapshot.Units {
		for _, r := range slices.Concat(u.Uses, u.MachinesUse) {
			inUse[r] = true
		}
	}
	// Keep the dependencies of a group whose roll is unfinished. A list does not show a roll's extra machines, and it is the
	// unused template that makes the next run look for them.
	unfinished := map[string]bool{}
	for _, g := range fresh.Groups {
		unfinished[g.Name] = slices.ContainsFunc(g.Units, func(u *plan.Unit) bool { return u.Have != nil && u.Have.Surplus > 0 })
	}
	d, known := Decision{Done: true}, s.Plan.Resources()
	for _, step := range fresh.Sweep {
		if known[step.Resource] && !inUse[step.Resource] && !unfinished[step.Group] && !m.Unit(step.Resource).inEffect[DeleteUnused] {
			d.Do = append(d.Do, Action{Verb: DeleteUnused, Unit: step.Resource, Step: step})
		}
	}
	d.Err = s.checkNoStranger(fresh)
	return d
}

// checkNoStranger fails the run if a racing run has added a unit to one of the groups that this run changed.
func (s Sweep) checkNoStranger(fresh *plan.Plan) error {
	planned, changed := map[cloud.Resource]bool{}, map[string]bool{}
	for _, g := range s.Plan.Groups {
		for _, u := range g.Units {
			planned[u.Resource], changed[g.Name] = true, changed[g.Name] || len(u.Steps) > 0 && len(g.Unknown) == 0
		}
	}
	for _, g := range fresh.Groups {
		for _, u := range g.Units {
			if changed[g.Name] && u.Have != nil && !u.Have.Deleting && !planned[u.Resource] {
				return fmt.Errorf("someone else has made %s during this run; plan again", u.Resource)
			}
		}
	}
	return nil
}
