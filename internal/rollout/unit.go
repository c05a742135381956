package rollout

import (
	"errors"
	"slices"
	"time"

	"github.com/drover-project/drover/internal/cloud"
	"github.com/drover-project/drover/internal/fleet"
	"github.com/drover-project/drover/internal/plan"
)

// Unit is a planned unit, with what its strategies need to know beside it. Its
// Have is the plan's read; the fresh one is in each View.
type Unit struct {
	*plan.Unit
	InGroup *plan.Group
	Planner *plan.Planner
	// SeesNodes means that its machines are healthy only once their Nodes are Ready.
	SeesNodes bool
	// Warmup, if not 0, is how old they must be.
	Warmup time.Duration
	// Soak, if not 0, is how long its first new machines must serve before an old one goes.
	Soak time.Duration
	// Twins hold the on-demand machines that stand in for those that it cannot get.
	Twins []Unit
	// Peers must serve while it loses machines.
	Peers Peers
}

// IsControlPlane reports whether the unit is a member of a control plane that is in the file.
func (u Unit) IsControlPlane() bool {
	return u.InGroup.Spec != nil && u.InGroup.Spec.Role == fleet.ControlPlane
}

// LeavesMachines reports whether no machine of its group is to be replaced for now.
func (u Unit) LeavesMachines() bool { return u.Planner.LeavesMachines(u.InGroup.Spec) }

// ReadsOf asks for the units, and for the Nodes of those that have some.
func ReadsOf(units ...Unit) Reads {
	r := Reads{Warmups: map[cloud.Resource]time.Duration{}}
	for _, u := range units {
		r.Units = append(r.Units, u.Resource)
		if u.SeesNodes {
			r.NodesOf = append(r.NodesOf, u.Resource)
		}
		if u.Warmup > 0 {
			r.Warmups[u.Resource] = u.Warmup
		}
	}
	return r
}

// action starts an Action on the unit as the View shows it.
func (u Unit) action(v View, verb Verb) Action {
	return Action{Verb: verb, Unit: u.Resource, Have: v.Units[u.Resource], Want: u.Want}
}

func (u Unit) actionOn(v View, verb Verb, why RemovalReason, machines []cloud.Machine) Action {
	a := u.action(v, verb)
	a.Why, a.Machines = why, machines
	return a
}

// The ways in which another run shows itself.
var (
	ErrTemplateChanged = errors.New("someone else changed its template during this run; plan again")
	ErrRivalHandover   = errors.New("another run is handing its machines over by a different file; plan again")
	errDeleted         = errors.New("someone else has deleted it; plan again")
)

// checkStillOurs stops a run on a unit whose steps are done, if someone else has
// since deleted it, begun to hand it over or given it another template.
func (u Unit) checkStillOurs(v View, m *UnitMemory, takeover *plan.Takeover) (ok bool, stop Decision) {
	have := v.Staying(u.Resource)
	switch {
	case have == nil && m.mayTrail(v):
		return false, waitFor("reads do not show it yet")
	case have == nil:
		return false, fail(errDeleted)
	case u.meetsRival(v, m):
		return false, fail(ErrRivalHandover)
	case have.Revision == m.revision:
		return true, Decision{}
	}
	fresh, err := u.Planner.Replan(u.Unit, have, takeover)
	switch {
	case err != nil:
		return false, fail(err)
	case !slices.ContainsFunc(fresh.Steps, plan.Step.ChangesTemplate):
		m.revision = have.Revision
		return true, Decision{}
	case u.Have != nil && have.Revision == u.Have.Revision && m.mayTrail(v):
		return false, waitFor("it still shows its old template")
	case u.Have != nil && u.Have.Busy && len(m.Written) == 0:
		return false, fail(errors.New("the update that was under way has left it on another template than the file's; apply again to move it back"))
	}
	return false, fail(ErrTemplateChanged)
}

// meetsRival reports whether the unit bears a handover note that the plan did not
// see, or that this run has already taken off.
func (u Unit) meetsRival(v View, m *UnitMemory) bool {
	note := plan.NoteOn(v.Units[u.Resource]).Successors
	calledOff := m.confirmed[plan.Key{Action: cloud.Update, Resource: u.Resource, Part: plan.PartHandoverNote}]
	return note != "" && (calledOff || note != plan.NoteOn(u.Have).Successors)
}
