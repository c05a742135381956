package saved

import (
	"cmp"
	"errors"
	"fmt"
	"slices"

	"github.com/drover-project/drover/internal/cloud"
	"github.com/drover-project/drover/internal/plan"
	"github.com/drover-project/drover/internal/plural"
	"github.com/drover-project/drover/internal/ptr"
	"github.com/drover-project/drover/internal/slicesx"
)

// Touches reports whether the plan has a step for a unit of the group.
func (part *Fleet) Touches(group string) bool {
	return slices.ContainsFunc(part.Units, func(u Unit) bool { return u.Group == group })
}

// Hold checks a fresh plan against the saved one. It fails if the fresh plan does something that the saved plan did not show, or if a
// unit that the saved plan touches has changed since. It also drops from fresh.Sweep the deletions that the saved plan does not cover.
func (p *Plan) Hold(part *Fleet, fresh *plan.Plan) error {
	if part.Account != "" && fresh.Account != "" && part.Account != fresh.Account {
		return fmt.Errorf("the plan was saved for account %s, and the credentials are for account %s", part.Account, fresh.Account)
	}
	byGroup := map[string][]Unit{}
	for _, u := range part.Units {
		byGroup[u.Group] = append(byGroup[u.Group], u)
	}
	var errs []error
	for _, g := range fresh.Groups {
		if err := p.holdGroup(byGroup[g.Name], g); err != nil {
			if byGroup[g.Name] == nil {
				err = fmt.Errorf("%w, and a group that the saved plan changes must wait for this group", err)
			}
			errs = append(errs, fmt.Errorf("group %s has changed since the plan was saved: %w; plan again", g.Name, err))
		}
	}
	// Keep every deletion in a group that the saved plan touches. An interrupted run may have left a template there that the
	// saved plan could not foresee.
	fresh.Sweep = slices.DeleteFunc(fresh.Sweep, func(s plan.Step) bool {
		return byGroup[s.Group] == nil && !slices.Contains(part.Unused, s.Resource.String())
	})
	return errors.Join(errs...)
}

func (p *Plan) holdGroup(saved []Unit, g *plan.Group) error {
	find := func(u *plan.Unit) *Unit {
		if i := slices.IndexFunc(saved, func(s Unit) bool { return s.Resource == u.Resource.String() && s.Zone == u.Resource.Zone }); i >= 0 {
			return &saved[i]
		}
		return nil
	}
	// An earlier run of the saved plan may have been interrupted. Its writes have changed the units, and must not count as drift.
	left := map[*Unit]*plan.Unit{}
	for _, u := range g.Units {
		left[find(u)] = u
	}
	begun := false
	for i := range saved {
		begun = begun || saved[i].hasBegun(left[&saved[i]])
	}
	for _, u := range g.Units {
		was := find(u)
		if err := ptr.Deref(was).allows(u, saved, begun); err != nil {
			return err
		}
		if was != nil && was.Settings != "" && was.Settings != p.settingsOf(u.Have) && !was.hasBegun(u) {
			return fmt.Errorf("a setting of %s is not what it was", u.Resource)
		}
	}
	return nil
}

// hasBegun reports whether some of the saved steps are done or under way. fresh is nil if the unit has gone.
func (was *Unit) hasBegun(fresh *plan.Unit) bool {
	if fresh == nil || fresh.Have == nil {
		return was.Settings != ""
	}
	if have := fresh.Have; was.Settings == "" || have.Deleting || have.Busy || have.Surplus > 0 || have.CloudUpdaterActive || have.HandoverNote != "" || have.Held ||
		have.Scaler == cloud.ScaleInBlocked || have.Scaler == cloud.Paused {
		return true
	}
	steps := slicesx.Map(fresh.Steps, stepOf)
	return slices.ContainsFunc(was.Steps, func(s Step) bool {
		if s.Action == cloud.Create || s.Action == cloud.Delete {
			return !slices.ContainsFunc(steps, func(now Step) bool { return now.Resource == s.Resource })
		}
		return s.Action != cloud.Resize && slices.ContainsFunc(s.Changes, func(c Change) bool { return changeTo(c.Field, steps) == nil })
	})
}

func changeTo(field string, steps []Step) *Change {
	for _, s := range steps {
		if i := slices.IndexFunc(s.Changes, func(c Change) bool { return c.Field == field }); i >= 0 {
			return &s.Changes[i]
		}
	}
	return nil
}

// allows checks a unit's fresh steps against its saved ones. was is zero if the saved plan had no steps for the unit. group holds the
// saved units of the same group, and begun means that an earlier run has started on one of them. Resizes may differ from the saved plan,
// because the limit on lost machines covers them.
func (was Unit) allows(fresh *plan.Unit, group []Unit, begun bool) error {
	// Units share some steps, such as the making of their template.
	shows := func(step plan.Step) bool {
		return slices.ContainsFunc(group, func(u Unit) bool {
			return slices.ContainsFunc(u.Steps, func(s Step) bool {
				return s.Resource == step.Resource.String() && (s.Action == step.Action || step.Resource != fresh.Resource && step.Action != cloud.Delete)
			})
		})
	}
	madeByPlan := was.Resource != "" && was.Settings == "" && fresh.Have != nil
	for _, step := range fresh.Steps {
		switch {
		case step.Action == cloud.Move && begun:
		case step.Action == cloud.Resize && fresh.Handover == nil && !fresh.Want.Size.Elastic() && fresh.Shown().Lost > was.Lost:
			return fmt.Errorf("someone has raised the fixed size of %s", step.Resource)
		case step.Action == cloud.Resize && len(group) > 0:
		case step.Action == cloud.Roll && (was.Replaces || begun && fresh.Replaced == 0):
		case step.Action == cloud.Update && madeByPlan && !step.ChangesTemplate():
			if err := was.allowsCompletion(step, fresh.Handover != nil); err != nil {
				return err
			}
		case step.Action == cloud.Update && len(group) > 0:
			if err := was.allowsChanges(step, begun); err != nil {
				return err
			}
		case !shows(step):
			return fmt.Errorf("the saved plan did not show the need to %s %s", step.Action, step.Resource)
		}
	}
	return nil
}

// allowsChanges checks that the saved plan showed each change of an update, from the same old value.
func (was Unit) allowsChanges(step plan.Step, begun bool) error {
	for _, c := range step.Changes {
		shown := changeTo(c.Field, was.Steps)
		// An interrupted run may have left these fields at an intermediate value.
		inPassing := begun && (c.Gradual || c.Field == cloud.FieldMin || step.StartsScaler && !step.SetsBounds)
		if !inPassing && (shown == nil || shown.From != c.From) {
			return fmt.Errorf("the saved plan did not show a change to %s of %s from %s", c.Field, step.Resource, cmp.Or(c.From, "unset"))
		}
	}
	return nil
}

// GrownLoss returns an error if a group would now lose more machines than the saved plan showed.
func (part *Fleet) GrownLoss(fresh *plan.Plan) error {
	shown := map[string]int{}
	for _, u := range part.Units {
		shown[u.Group] += u.Lost
	}
	for _, g := range fresh.Groups {
		if lost := g.MachineCounts().Lost; lost > shown[g.Name] {
			return fmt.Errorf("refused: group %s would now lose %s, and the saved plan showed %d. Nothing was changed; plan again, or pass --max-loss", g.Name, plural.Machines(lost), shown[g.Name])
		}
	}
	return nil
}

// allowsCompletion checks an update to a unit that the saved plan creates, and that exists by now. The update may add the settings that
// the create request could not carry. It may not change a field that the creation sets: that field differs only if someone else created
// the unit, or changed it afterwards.
func (was Unit) allowsCompletion(step plan.Step, takesOver bool) error {
	created := slicesx.Filter(was.Steps, func(s Step) bool { return s.Action == cloud.Create && s.Resource == step.Resource.String() })
	for _, c := range step.Changes {
		inPassing := c.From == "" || c.Gradual || takesOver && c.Field == cloud.FieldMin
		if !inPassing && (step.SetsBounds || changeTo(c.Field, created) != nil) {
			return fmt.Errorf("the saved plan did not show a change to %s of %s from %s", c.Field, step.Resource, c.From)
		}
	}
	return nil
}

// PastLoss counts the machines that the saved plan showed as lost and that are already gone, as after an interrupted run.
func (part *Fleet) PastLoss(fresh *plan.Plan) (machines int) {
	left := map[string]int{}
	for _, u := range part.Units {
		left[u.Group] += u.Lost
	}
	for _, g := range fresh.Groups {
		left[g.Name] -= g.MachineCounts().Lost
	}
	for _, n := range left {
		machines += max(n, 0)
	}
	return machines
}
