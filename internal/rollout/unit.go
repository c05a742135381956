package rollout

import (
	"errors"
	"slices"
	"time"

	"github.com/drover-project/drover/internal/cloud"
	"github.com/drover-project/drover/internal/fleet"
	"github.com/drover-project/drover/internal/plan"
)

// Unit is a planned unit, with the context that its strategies need. Its Have is the read that the plan was made from. The
// current state is in each View.
type Unit struct {
	*plan.Unit
	InGroup *plan.Group
	Planner *plan.Planner
	// SeesNodes means that its machines are healthy only once their Nodes are Ready.
	SeesNodes bool
	// Warmup, if not 0, is how old its machines must be to count as healthy.
	Warmup time.Duration
	// Soak, if not 0, is how long its first new machines must serve before an old one goes.
	Soak time.Duration
	// Twins hold the on-demand machines that stand in for missing spot machines: first the unit's twin,
	// then the twin's predecessors.
	Twins []Unit
	// Peers must serve before any of its machines is removed.
	Peers Peers
}

// IsControlPlane reports whether the unit is a member of a control plane that is in the file.
func (u Unit) IsControlPlane() bool {
	return u.InGroup.Spec != nil && u.InGroup.Spec.Role == fleet.ControlPlane
}

// LeavesMachines reports whether --no-roll or rollout.paused forbids replacing the machines of the unit's group.
func (u Unit) LeavesMachines() bool { return u.Planner.LeavesMachines(u.InGroup.Spec) }

// ReadsOf asks for the units, and for their Nodes and warm-ups where those apply.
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

// action returns an Action on the unit, with Have taken from the View.
func (u Unit) action(v View, verb Verb) Action {
	return Action{Verb: verb, Unit: u.Resource, Have: v.Units[u.Resource], Want: u.Want}
}

func (u Unit) actionOn(v View, verb Verb, why RemovalReason, machines []cloud.Machine) Action {
	a := u.action(v, verb)
	a.Why, a.Machines = why, machines
	return a
}

// These errors stop a run that finds someone else's change to one of its units.
var (
	ErrTemplateChanged = errors.New("someone else changed its template during this run; plan again")
	ErrRivalHandover   = errors.New("another run is handing its machines over by a different file; plan again")
	errDeleted         = errors.New("someone else has deleted it; plan again")
)

// checkStillOurs checks a unit whose steps are done. It stops the run if someone else has since deleted the unit, begun to
// hand it over or given it another template.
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

// meetsRival reports whether another run has begun a handover from the unit. The sign is a handover note that the plan did
// not see, or one that is back after this run removed it.
func (u Unit) meetsRival(v View, m *UnitMemory) bool {
	note := plan.NoteOn(v.Units[u.Resource]).Successors
	calledOff := m.confirmed[plan.Key{Action: cloud.Update, Resource: u.Resource, Part: plan.PartHandoverNote}]
	return note != "" && (calledOff || note != plan.NoteOn(u.Have).Successors)
}
