package rollout

import (
	"slices"

	"github.com/drover-project/drover/internal/cloud"
	"github.com/drover-project/drover/internal/plan"
	"github.com/drover-project/drover/internal/slicesx"
)

// predecessor ends one unit whose successors serve: its nodes are drained and removed
// a batch at a time, it leaves its load balancers, and it is deleted with what is left.
type predecessor struct {
	Unit
	v            View
	m            *Memory
	hasBalancers bool
}

func (p predecessor) retire() Decision {
	if quietAt := p.m.handover.notes.quietAt; p.v.Now.Before(quietAt) {
		return Decision{Wait: &Wait{For: "the run that began the opposite handover may still have a request on its way", Until: quietAt}}
	}
	have := p.v.Units[p.Resource]
	machines := Existing(have)
	all := Retire(p.v, p.Resource, machines, p.Drained)
	if len(all.Empty) == len(machines) {
		d := p.delete(have, machines)
		d.Drain = all.Drain
		return d
	}
	// An autoscaler that follows load would only start the machines again, so under one they wait for the unit's deletion.
	// So do those of a unit that has left its load balancers, whose connections may not have ended.
	empty := namesOf(all.Empty)
	waitsForUnit := func(m cloud.Machine) bool {
		_, joined := p.v.Nodes[m.ProviderID]
		return empty.has(m) && (!joined || m.Protected || have.Scaler != cloud.NoScaler || plan.NoteOn(have).Detached)
	}
	ordered := RemovalOrder(p.v, p.m.Unit(p.Resource), machines, machines)
	spec := p.InGroup.Spec
	batch := slicesx.First(slices.DeleteFunc(ordered, waitsForUnit), max(spec.MaxSurge(), spec.MaxUnavailable(), 1))

	r := Retire(p.v, p.Resource, batch, true)
	d := r.Decide(p.v, p.actionOn(p.v, Remove, Replaced, nil))
	// Going back to the old file must find out how large the unit was.
	if note := plan.NoteOn(have); len(d.Do) > 0 && note.Size == 0 && have.Target > 0 {
		write := p.action(p.v, NoteHandover)
		note.Size = have.Target
		write.Note = note.String()
		d.Do = []Action{write}
	}
	d.Drain = append(d.Drain, Retire(p.v, p.Resource, slicesx.Filter(machines, waitsForUnit), true).Drain...)
	return d
}

func (p predecessor) delete(have *cloud.Unit, machines []cloud.Machine) Decision {
	m := p.m.Unit(p.Resource)
	if p.hasBalancers {
		if note := plan.NoteOn(have); p.v.Traffic.Attached[p.Resource] && !note.Detached {
			// The run after a kill must know that it may have to put the unit back.
			write := p.action(p.v, NoteHandover)
			note.Detached = true
			write.Note = note.String()
			return do(write)
		}
		if m.detach != detached {
			return do(p.action(p.v, Detach))
		}
		if balancer := p.v.Traffic.Draining[p.Resource]; balancer != "" {
			return Decision{Wait: &Wait{For: balancer + " still has connections to " + p.Name(), Connections: true}}
		}
	}
	if have.Busy {
		d := waitFor("an operation on " + p.Name() + " has not ended")
		d.Progress = m.platformProgressed(have)
		return d
	}
	fresh, err := p.Planner.Replan(p.Unit.Unit, have, nil)
	if err != nil {
		return fail(err)
	}
	m.Pending = edit{Unit: p.Unit, v: p.v, m: m}.pending(fresh)
	if len(m.Pending) == 0 {
		return waitFor(p.Name() + " still exists")
	}
	write := p.actionOn(p.v, WriteStep, Replaced, machines)
	write.Step = m.Pending[0]
	d := do(write)
	d.Pending = slicesx.Map(m.Pending, func(step plan.Step) PendingStep { return PendingStep{Unit: p.Resource, Step: step} })
	return d
}

// undoRetirement returns the actions that put units back to work whose deletion has begun.
// With successors, it also undoes what an earlier run did.
func undoRetirement(v View, m *Memory, units []Unit, successors []*cloud.Unit) (undo []Action) {
	for _, u := range units {
		um := m.Unit(u.Resource)
		if v.Staying(u.Resource) == nil || um.HasDeleted(u.Resource) {
			continue
		}
		byEarlierRun := len(successors) > 0 && plan.NoteOn(u.Have).Detached && !um.inEffect[Reattach]
		if um.detach != attached || byEarlierRun {
			reattach := u.action(v, Reattach)
			if byEarlierRun {
				reattach.Successors = successors
			}
			undo = append(undo, reattach)
		} else if um.hasDeletedScaler(u.Resource) {
			undo = append(undo, u.action(v, RestoreScaler))
		}
	}
	return undo
}
