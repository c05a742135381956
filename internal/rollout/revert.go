package rollout

import (
	"slices"

	"github.com/drover-project/drover/internal/cloud"
	"github.com/drover-project/drover/internal/plan"
	"github.com/drover-project/drover/internal/slicesx"
)

// WentBack reports whether the unit has been put back on the template that worked.
func (m *UnitMemory) WentBack() bool { return m.inEffect[Revert] }

// goBack puts a unit back on the template that worked, so that its autoscaler adds no
// more bad machines, and then takes away the bad ones. New machines that serve stay.
func goBack(v View, u Unit, m *UnitMemory) Decision {
	have := v.Units[u.Resource]
	if u.Picks.Only && m.roll.failed == nil {
		// Its template has not changed, so there is none to go back to.
		m.roll.failed = namesOf(slicesx.Filter(have.Members, func(machine cloud.Machine) bool { return machine.Replaces != "" }))
	}
	if !m.WentBack() && !u.Picks.Only {
		return revert(v, u, m)
	}
	if v.ClusterErr != nil {
		return done // no machine can be told from a bad one
	}
	isBad := func(machine cloud.Machine) bool {
		return m.roll.failed.has(machine) && isStaying(machine) && isUnhealthy(machine)
	}
	var extra []cloud.Machine
	for _, pair := range Pairs(have) {
		if pair.New.Exists() && isBad(pair.New) {
			extra = append(extra, pair.New)
		}
	}
	if len(extra) > 0 {
		return Retire(v, u.Resource, extra, u.Drained).Decide(v, u.actionOn(v, Remove, Replaced, nil))
	}
	// The others hold a place of their own. While launches fail, one that has started may only be slow.
	doubled := doubledIn(have)
	bad := slicesx.Filter(have.Members, func(machine cloud.Machine) bool {
		return isBad(machine) && !doubled.has(machine) && !machine.Protected && (machine.State == cloud.Failed || have.Problem == nil)
	})
	if len(bad) > 0 {
		return Retire(v, u.Resource, bad, u.Drained).Decide(v, u.actionOn(v, Recreate, Replaced, nil))
	}
	return done
}

// revert is Done if no template is known to have worked, or if someone else has changed it.
func revert(v View, u Unit, m *UnitMemory) Decision {
	have := v.Units[u.Resource]
	if tried := m.roll.failed != nil; tried && have.Revision != m.revision {
		m.inEffect[Revert] = true // its reply was lost
		return Decision{}
	}
	hasOld := slices.ContainsFunc(Existing(have), isOutdated)
	// The old machines may all have stopped before a new one served, as a control-plane member does.
	onlyBad := have.Running == 0 && u.Have != nil && u.Have.Revision != have.Revision
	if have.Revision != m.revision || !hasOld && !onlyBad {
		return done
	}
	back := u.action(v, Revert)
	back.Before = u.Have
	if v.ClusterErr == nil {
		back.Machines = slicesx.Filter(have.Members, func(machine cloud.Machine) bool {
			return !machine.Outdated && isStaying(machine) && isUnhealthy(machine)
		})
	}
	return do(back)
}

// RevertUnproven follows a failed roll of a sibling. It takes the new template off a unit in which
// no machine has served on it, such as one that is empty, before its autoscaler adds a bad one.
type RevertUnproven struct{ Unit }

// Reads implements Strategy.
func (r RevertUnproven) Reads(*Memory) Reads { return ReadsOf(r.Unit) }

// Next implements Strategy.
func (r RevertUnproven) Next(v View, m *Memory) Decision {
	have := v.Staying(r.Resource)
	if have == nil || v.ClusterErr != nil || m.Unit(r.Resource).WentBack() {
		return done
	}
	fresh, err := r.Planner.Replan(r.Unit.Unit, have, nil)
	onNew := err == nil && !slices.ContainsFunc(fresh.Steps, plan.Step.ChangesTemplate)
	proven := slices.ContainsFunc(have.Members, func(machine cloud.Machine) bool { return !machine.Outdated && IsHealthy(machine) })
	if knowsOld := have.Outdated > 0 || have.Revision != r.Have.Revision; !onNew || proven || !knowsOld || have.Surplus > 0 || have.CloudUpdaterActive {
		return done
	}
	back := r.action(v, Revert)
	back.Before = r.Have
	return do(back)
}
