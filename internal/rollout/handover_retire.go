package rollout

import (
	"slices"

	"github.com/drover-project/drover/internal/cloud"
	"github.com/drover-project/drover/internal/plan"
	"github.com/drover-project/drover/internal/slicesx"
)

// predecessor retires one unit whose successors serve. It drains and removes the nodes a batch at a time. Once all the
// remaining machines are empty, it deletes the unit together with them.
type predecessor struct {
	Unit
	v View
	m *Memory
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
		return p.notingSize(d)
	}
	// Some empty machines are not removed one by one, and stay until the unit is deleted: those with no Node, those that are
	// protected, and all of them if the unit's own autoscaler would start them again.
	empty := namesOf(all.Empty)
	waitsForUnit := func(m cloud.Machine) bool {
		_, joined := p.v.Nodes[m.ProviderID]
		return empty.has(m) && (!joined || m.Protected || have.Scaler != cloud.NoScaler)
	}
	ordered := RemovalOrder(p.v, p.m.Unit(p.Resource), machines, machines)
	spec := p.InGroup.Spec
	batch := slicesx.First(slices.DeleteFunc(ordered, waitsForUnit), max(spec.MaxSurge(p.Now), spec.MaxUnavailable(p.Now), 1))

	r := Retire(p.v, p.Resource, batch, true)
	d := r.Decide(p.v, p.actionOn(p.v, Remove, Replaced, nil))
	d.Drain = append(d.Drain, Retire(p.v, p.Resource, slicesx.Filter(machines, waitsForUnit), true).Drain...)
	return p.notingSize(d)
}

// notingSize adds the unit's size to its handover note before the first removal. If the user goes back to the old file, the
// unit gets that size back.
func (p predecessor) notingSize(d Decision) Decision {
	have := p.v.Units[p.Resource]
	if note := plan.NoteOn(have); len(d.Do) > 0 && d.Do[0].Verb != WriteStep && note.Size == 0 && have.Target > 0 {
		write := p.action(p.v, NoteHandover)
		note.Size = have.Target
		write.Note = note.String()
		d.Do = []Action{write}
	}
	return d
}

func (p predecessor) delete(have *cloud.Unit, machines []cloud.Machine) Decision {
	m := p.m.Unit(p.Resource)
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
	d := onceEmpty(write)
	d.Pending = slicesx.Map(m.Pending, func(step plan.Step) PendingStep { return PendingStep{Unit: p.Resource, Step: step} })
	return d
}

// undoRetirement restores the autoscalers of units whose deletion this run has begun but not completed.
func undoRetirement(v View, m *Memory, units []Unit) (undo []Action) {
	for _, u := range units {
		if um := m.Unit(u.Resource); v.Staying(u.Resource) != nil && !um.HasDeleted(u.Resource) && um.hasDeletedScaler(u.Resource) && !um.Emptied {
			undo = append(undo, u.action(v, RestoreScaler))
		}
	}
	return undo
}
