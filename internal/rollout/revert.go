package rollout

import (
	"slices"

	"github.com/drover-project/drover/internal/cloud"
	"github.com/drover-project/drover/internal/plan"
	"github.com/drover-project/drover/internal/slicesx"
)

// WentBack reports whether the unit has been put back on the template that worked.
func (m *UnitMemory) WentBack() bool { return m.inEffect[Revert] }

// goBack puts a unit back on the template that worked, so that its autoscaler adds no more bad machines. It then removes or
// recreates the bad ones. New machines that serve stay.
func goBack(v View, u Unit, m *UnitMemory) Decision {
	have := v.Units[u.Resource]
	if u.Picks.Only && m.roll.failed == nil {
		// The roll only replaces picked machines, so there is no other template to go back to. Its replacements are the suspects.
		m.roll.failed = namesOf(slicesx.Filter(have.Members, func(machine cloud.Machine) bool { return machine.Replaces != "" }))
	}
	if !m.WentBack() && !u.Picks.Only {
		return revert(v, u, m)
	}
	if v.ClusterErr != nil {
		return done // without the cluster, good machines look unhealthy too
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
	// The remaining bad machines share their place with no other, so they are recreated. While launches are failing, a
	// machine that has started is left alone, because it may only be slow.
	doubled := doubledIn(have)
	bad := slicesx.Filter(have.Members, func(machine cloud.Machine) bool {
		return isBad(machine) && !doubled.has(machine) && !machine.Protected && (machine.State == cloud.Failed || have.Problem == nil)
	})
	if len(bad) > 0 {
		return Retire(v, u.Resource, bad, u.Drained).Decide(v, u.actionOn(v, Recreate, Replaced, nil))
	}
	return done
}

// revert sends the Revert. It is Done with no action if no template is known to have worked, or if someone
// else has changed the unit's template.
func revert(v View, u Unit, m *UnitMemory) Decision {
	have := v.Units[u.Resource]
	if tried := m.roll.failed != nil; tried && have.Revision != m.revision {
		m.inEffect[Revert] = true // the Revert took effect, but its reply was lost
		return Decision{}
	}
	hasOld := slices.ContainsFunc(Existing(have), isOutdated)
	// The old machines may all have stopped before a new one served, as a control-plane member does.
	onlyBad := have.Running == 0 && u.Have != nil && u.Have.Revision != have.Revision
	if have.Revision != m.revision || !hasOld && !onlyBad || u.earlierTemplateFails(v) {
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

// earlierTemplateFails reports whether going back would be no better, as when this run was to mend a bad release. That is so
// if the unit has outdated machines and none of them serves. With no such machines, it is so for a new successor, which has
// never served, and for a unit whose machines all failed to start before this run.
func (u Unit) earlierTemplateFails(v View) bool {
	old := slicesx.Filter(Existing(v.Units[u.Resource]), isOutdated)
	if len(old) == 0 || v.ClusterErr != nil {
		return u.IsNewSuccessor() || u.Have != nil && u.Have.Failed > 0 && u.Have.Machines() == 0
	}
	return !slices.ContainsFunc(old, IsHealthy)
}

// RevertUnproven runs after the roll of another unit in the group has failed. If no machine of this unit serves on the new
// template, as in an empty unit, it reverts the unit before an autoscaler adds a bad machine.
type RevertUnproven struct{ Unit }

// Reads implements Strategy.
func (r RevertUnproven) Reads(*Memory) Reads { return ReadsOf(r.Unit) }

// Next implements Strategy.
func (r RevertUnproven) Next(v View, m *Memory) Decision {
	have := v.Staying(r.Resource)
	if have == nil || v.ClusterErr != nil || m.Unit(r.Resource).WentBack() || r.earlierTemplateFails(v) {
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
