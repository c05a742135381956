package rollout

import (
	"fmt"
	"slices"

	"github.com/drover-project/drover/internal/cloud"
	"github.com/drover-project/drover/internal/layout"
	"github.com/drover-project/drover/internal/plan"
	"github.com/drover-project/drover/internal/ptr"
)

// Change sends one unit's steps, and then replaces the machines that the steps have outdated. If the unit
// also shrinks, it does so last.
type Change struct {
	Unit
	// takeover is set while the unit has predecessors.
	takeover *plan.Takeover
}

// Reads implements Strategy.
func (c Change) Reads(m *Memory) Reads {
	um := m.Unit(c.Resource)
	r, loses := ReadsOf(c.Unit), c.Lost > 0 || um.shrink.unplanned
	if !loses && c.Replaced == 0 && !c.Has(cloud.Roll) {
		r.NodesOf = nil // plain edits work while the cluster is away
	}
	c.Peers.addTo(&r, loses && !um.shrink.deferred)
	if c.mayLowerSpotTarget() && (um.stepsEnded.IsZero() || um.shrink.deferred) {
		r.Units = slices.Concat(r.Units, resourcesOf(c.Twins))
	}
	if c.Soak > 0 && !um.roll.hasOrdered() {
		r.StartTimesOf = r.Units
	}
	if um.stepsEnded.IsZero() {
		r.Slots = slotsToChange
	}
	if c.isNew(um) {
		r.Group, r.Slots = c.Group, slotsToCreate
		// Between creating a template and creating its unit, the unit need not be
		// read. If another run made it first, the create fails with a conflict.
		if len(um.Written) > 0 && um.unconfirmed == nil && len(um.Pending) > 0 && um.Pending[0].Action == cloud.Create {
			r.Units = nil
		}
	}
	return r
}

// isNew reports whether the unit has yet to be made.
func (u Unit) isNew(m *UnitMemory) bool {
	return u.Want != nil && !m.existed && !m.confirmed[plan.Key{Action: cloud.Create, Resource: u.Resource}] && (u.Have == nil || u.Have.Deleting)
}

// Next implements Strategy.
func (c Change) Next(v View, memory *Memory) Decision {
	m := memory.Unit(c.Resource)
	rolls := c.Has(cloud.Roll)
	if m.stepsEnded.IsZero() {
		// Stop the cloud's updater if rolls are halted, or before the template changes. An updater that a killed run left on
		// would roll out the new template with no canary.
		mustStop := c.LeavesMachines() || slices.ContainsFunc(c.Steps, plan.Step.ChangesTemplate) && len(m.Written) == 0 && ptr.Deref(c.Have).CloudUpdaterActive
		if rolls && mustStop && ptr.Deref(v.Units[c.Resource]).CloudUpdaterActive {
			return stopUpdater(v, c.Unit)
		}
		if d := (edit{c.Unit, c.takeover, v, m}).next(); !d.Done {
			return d
		}
		m.stepsEnded = v.Now
	}
	if !rolls {
		return done
	}
	rollStep := c.Steps[slices.IndexFunc(c.Steps, func(s plan.Step) bool { return s.Action == cloud.Roll })]
	if !c.LeavesMachines() {
		if d := c.keepMinimum(v, m); !d.Done {
			return d
		}
		m.Pending = []plan.Step{rollStep}
		if d := (roll{c.Unit, c.takeover, v, m}).next(); !d.Done {
			return d
		}
	}
	if m.shrink.deferred && c.takeover != nil {
		// A successor shrinks only after the handover. Until then, the machines that it will lose are not replaced.
		return done
	}
	if m.shrink.deferred {
		m.shrink.deferred, m.shrink.rolled = false, true
		m.reopenSteps()
		return Decision{}
	}
	// To remove a machine, the adapter may have had to lower the min. The step that sets the file's min is then due again.
	bounds := ptr.Deref(v.Units[c.Resource]).Bounds
	minIsLow := bounds != nil && bounds.Min < c.Want.Size.Min && len(m.removals) > 0
	if !m.roll.ended && (len(m.Deferred) > 0 || minIsLow) && c.takeover == nil {
		if m.roll.ended = true; minIsLow {
			m.forgetBounds()
		}
		m.reopenSteps()
		return Decision{}
	}
	m.confirm(Action{Step: rollStep})
	return done
}

// keepMinimum resizes a unit that its roll would leave below its minimum. An autoscaler that cannot tell the roll's extra
// machines from the others may have lowered the size to the minimum, with those machines in it.
func (c Change) keepMinimum(v View, m *UnitMemory) Decision {
	have := v.Staying(c.Resource)
	if have == nil || have.Surplus == 0 || have.Target >= c.Want.BoundsAt(v.Now).Min {
		return done
	}
	m.forgetResizes()
	return edit{c.Unit, c.takeover, v, m}.next()
}

// checkNoStranger refuses to create the unit if its group has gained a unit that is not in the plan. Another run made that
// unit, and creating this one as well could double the group's machines.
func (u Unit) checkNoStranger(v View) error {
	for _, found := range v.GroupUnits {
		if !slices.ContainsFunc(u.InGroup.Units, func(planned *plan.Unit) bool { return planned.Resource == found }) && (len(u.InGroup.Unknown) == 0 || u.Want.Slot == layout.RegionalSlot) {
			return fmt.Errorf("someone else has made %s since the plan; plan again", found)
		}
	}
	return nil
}
