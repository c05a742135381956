package rollout

import (
	"time"

	"github.com/drover-project/drover/internal/cloud"
	"github.com/drover-project/drover/internal/plan"
	"github.com/drover-project/drover/internal/ptr"
)

// notes keeps two runs of different files from each deleting the unit that the other
// relies on. No cloud can delete on a condition, but a run can say what it is about to do:
//
//   - It writes a note that names its successors on every predecessor.
//   - It removes a machine only on a View, read after that, in which the predecessors
//     have that note and the successors have none.
//
// Of two runs in opposite directions, at least one sees the other's note, and stops.
// A run whose plan saw the note takes over instead: it calls the old handover off,
// which stops a run that is still at it, and waits out that run's last request.
type notes struct {
	Handover
	v View
	m *Memory
}

type noteMemory struct {
	// seen holds the predecessors on which this run has seen its own note.
	seen map[cloud.Resource]bool
	// quietAt is when a request of the run that this one has taken over from can no longer be on its way.
	quietAt time.Time
}

// next is Done once the predecessors bear this handover's note. Change takes the notes off the successors.
func (n notes) next(left []Unit) Decision {
	m, own := &n.m.handover.notes, n.Plan.Note().Successors
	if m.seen == nil {
		m.seen = map[cloud.Resource]bool{}
	}
	for _, u := range n.To {
		if u.meetsRival(n.v, n.m.Unit(u.Resource)) {
			return fail(ErrRivalHandover)
		}
		if ptr.Deref(n.v.Units[u.Resource]).HandoverNote != "" {
			m.quietAt = n.v.Now.Add(n.v.ReadLag)
		}
	}
	var writes []Action
	for _, u := range left {
		um := n.m.Unit(u.Resource)
		switch note := plan.NoteOn(n.v.Units[u.Resource]).Successors; {
		case um.removed(Replaced) > 0 && plan.NoteOn(n.v.Units[u.Resource]).Size == 0 && !um.mayTrail(n.v):
			return fail(ErrRivalHandover) // it has been called off, and begun again
		case note == own:
			m.seen[u.Resource] = true
		case note != plan.NoteOn(u.Have).Successors:
			return fail(ErrRivalHandover)
		case m.seen[u.Resource] && um.mayTrail(n.v):
			return waitFor("reads of " + u.Name() + " have yet to show the last write")
		case m.seen[u.Resource], um.inEffect[NoteHandover]:
			return fail(ErrRivalHandover)
		default:
			write := u.action(n.v, NoteHandover)
			earlier := plan.NoteOn(write.Have)
			earlier.Successors = own
			write.Note = earlier.String()
			writes = append(writes, write)
		}
	}
	if len(writes) > 0 {
		return do(writes...)
	}
	return done
}
