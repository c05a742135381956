package rollout

import (
	"time"

	"github.com/drover-project/drover/internal/cloud"
	"github.com/drover-project/drover/internal/plan"
	"github.com/drover-project/drover/internal/ptr"
)

// notes keeps two runs of different files from each deleting the unit that the other relies on. No cloud offers a
// conditional delete, so each run announces what it is about to do:
//
//   - It writes a note that names its successors on every predecessor.
//   - It removes a machine only if a later View shows that note on the predecessors, and no
//     note on the successors.
//
// If two runs go in opposite directions, at least one sees the other's note and stops.
//
// A run whose plan already saw the other's note takes over instead. It removes that note, which stops the other run if that
// is still working. It then waits for ReadLag, because the other run's last request may still be on its way.
type notes struct {
	Handover
	v View
	m *Memory
}

type noteMemory struct {
	// seen holds the predecessors on which this run has seen its own note.
	seen map[cloud.Resource]bool
	// quietAt is the end of the wait for the last request of the run that this one has taken over from.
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
			// This run noted the unit's size before it removed machines, and the size has gone from the note. So another run
			// has called the handover off, and may have begun it again.
			return fail(ErrRivalHandover)
		case note == own:
			m.seen[u.Resource] = true
			if update, isDue := n.updateCovered(u); isDue {
				writes = append(writes, update)
			}
		case note != plan.NoteOn(u.Have).Successors:
			return fail(ErrRivalHandover)
		case m.seen[u.Resource] && um.mayTrail(n.v):
			return waitFor("reads of " + u.Name() + " have yet to show the last write")
		case m.seen[u.Resource], um.inEffect[NoteHandover]:
			return fail(ErrRivalHandover)
		default:
			write := u.action(n.v, NoteHandover)
			earlier := plan.NoteOn(write.Have)
			earlier.Successors, earlier.Covered = own, new(write.Have.Target)
			write.Note = earlier.String()
			writes = append(writes, write)
		}
	}
	if len(writes) > 0 {
		return Decision{Do: writes, KeepDraining: true}
	}
	return done
}

// updateCovered returns the write that brings the note's Covered up to date, after the unit has grown or given up machines.
// It comes before the successors are resized, so a kill in between cannot make the next run add the growth twice.
// Covered falls only with this run's removals. So an autoscaler that shrinks the unit and grows it again adds nothing.
func (n notes) updateCovered(u Unit) (write Action, isDue bool) {
	write = u.action(n.v, NoteHandover)
	note, m := plan.NoteOn(write.Have), n.m.Unit(u.Resource)
	if note.Covered == nil || write.Have.Busy || m.Emptied {
		return write, false
	}
	before := *note.Covered
	note.Covered = new(max(before-(m.removed(Replaced)-m.removedAtNote), write.Have.Target))
	write.Note = note.String()
	return write, *note.Covered != before
}
