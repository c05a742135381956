package rollout

import (
	"errors"
	"slices"
	"time"

	"github.com/drover-project/drover/internal/cloud"
	"github.com/drover-project/drover/internal/plan"
	"github.com/drover-project/drover/internal/ptr"
	"github.com/drover-project/drover/internal/slicesx"
)

// ErrRivalMove stops a run that finds another run's move note or request note on one of its units.
var ErrRivalMove = errors.New("another run is moving the group's machines, or replacing them on request; plan again")

// Open writes a unit's notes before any step of its group is sent. If this run is killed, the notes tell the next run what
// was begun. Open then sends a Hold where needed, so that the cloud does not move the machines by itself.
type Open struct{ Unit }

// Reads implements Strategy.
func (o Open) Reads(*Memory) Reads { return Reads{Units: []cloud.Resource{o.Resource}} }

// Next implements Strategy.
func (o Open) Next(v View, memory *Memory) Decision {
	have, m := v.Staying(o.Resource), memory.Unit(o.Resource)
	if have == nil {
		return done // the unit's later strategies deal with its absence
	}
	for _, note := range o.Notes {
		switch now := have.Note(note.Kind); {
		case now == note.Opening:
		case note.TakesOver && have.Target > o.Have.Target:
			// Under this run's note, what the other run has added since the plan would pass for an autoscaler's growth.
			return fail(ErrRivalMove)
		case now != note.Before || m.noted[note.Kind] == note.Opening:
			return fail(ErrRivalMove)
		default:
			return do(o.note(v, note.Kind, note.Opening))
		}
	}
	dropped := slicesx.Without(have.Zones, ptr.Deref(o.Want).Zones)
	if !o.Picks.Misplaced {
		dropped = nil
	}
	if o.Picks.Requested && have.MovesItself || o.Picks.Misplaced && (!have.Held || have.MovesItself || len(slicesx.Without(dropped, have.HeldZones)) > 0) {
		hold := o.action(v, Hold)
		hold.Zones = dropped
		return do(hold)
	}
	// A request covers machines by their start times, which are in whole seconds. Wait a second, so that
	// it cannot cover a replacement machine too.
	if until := m.notedAt.Add(time.Second); o.Picks.Requested && v.Now.Before(until) {
		return Decision{Wait: &Wait{For: "the request has just been noted", Until: until}}
	}
	return done
}

func (u Unit) note(v View, kind cloud.NoteKind, text string) Action {
	a := u.action(v, WriteNote)
	a.NoteKind, a.Note = kind, text
	return a
}

// meetsRivalMove reports whether another run has replaced or removed the note of this run's move. A node pool that has none
// of its original zones left is exempt, because its note went with those zones.
func (u Unit) meetsRivalMove(have *cloud.Unit) bool {
	return u.Have != nil && !u.Have.Deleting && have != nil && len(slicesx.Within(have.Zones, u.Have.Zones)) > 0 &&
		slices.ContainsFunc(u.Notes, func(note plan.Note) bool {
			return note.Kind == cloud.OfMove && note.Opening != note.Closing && have.MoveNote != note.Opening && have.MoveNote != note.Closing
		})
}

// checkMoveNote lets a move remove machines only while the unit has this run's note. If two runs move in opposite
// directions, the later run overwrites the note on every unit, which stops the earlier run. The later run then waits for
// ReadLag, because the earlier run's last request may still be on its way.
func (u Unit) checkMoveNote(v View, m *UnitMemory) (ok bool, stop Decision) {
	for _, note := range u.Notes {
		switch quietAt := m.notedAt.Add(v.ReadLag); {
		case note.Kind != cloud.OfMove || u.Have == nil || note.Opening == note.Closing:
		case v.Units[u.Resource].Note(note.Kind) != note.Opening:
			return false, fail(ErrRivalMove)
		case note.Before != "" && v.Now.Before(quietAt):
			return false, Decision{Wait: &Wait{For: "an earlier run may still have a request on its way", Until: quietAt}}
		}
	}
	return true, Decision{}
}

// Close undoes Open once all work on the unit's group has ended. After a failure it leaves the notes for the next run.
type Close struct {
	Unit
	Failed bool
	// Withdraws means that new machines of the group have failed. Close then removes a request note in spite of Failed, so
	// that the next run does not repeat the request unasked.
	Withdraws bool
}

// Reads implements Strategy.
func (c Close) Reads(*Memory) Reads { return Reads{Units: []cloud.Resource{c.Resource}} }

// Next implements Strategy.
func (c Close) Next(v View, memory *Memory) Decision {
	have, m := v.Staying(c.Resource), memory.Unit(c.Resource)
	if have == nil {
		return done
	}
	if c.receives() && restrained(have) && c.Handover == nil && have.Surplus == 0 {
		return do(c.action(v, AllowScaleIn))
	}
	// The move is over, so send the steps that waited for it, such as starting the autoscaler. Clearing Share releases them.
	if m.closing = m.closing || len(m.Deferred) > 0 && c.receives() && !c.Failed; m.closing {
		moved := c.Unit
		moved.Unit = new(*c.Unit.Unit)
		moved.Share = nil
		if d := (edit{moved, nil, v, m}).next(); !d.Done {
			return d
		}
		m.closing = false
	}
	notes := slicesx.Filter(c.Notes, func(note plan.Note) bool {
		now := have.Note(note.Kind)
		isOwn := now == note.Opening || now == "" && (c.Have == nil || c.Have.Deleting)
		return isOwn && now != note.Closing && (!c.Failed || c.Withdraws && note.Kind == cloud.OfRequest && have.Surplus == 0)
	})
	switch {
	case len(notes) == 0:
		return done
	case have.Held && (!c.Failed || !c.Picks.Misplaced):
		return do(c.action(v, EndHold))
	}
	return do(c.note(v, notes[0].Kind, notes[0].Closing))
}

// receives reports whether the unit must serve its share of a move before machines of other zones go.
func (u Unit) receives() bool { return u.Share != nil && u.Share.Min > 0 }

// hasLostShare reports whether a unit that receives machines in a move has been resized to below its share. Waiting would
// not bring those machines back.
func (u Unit) hasLostShare(have *cloud.Unit, target int) bool {
	return u.receives() && have.Target < min(target, u.Share.Min) && have.Target >= u.Want.Size.Min
}

// TakesOverMove reports whether the run continues or reverses a move that another run has begun. That run may have
// changed the unit since the plan, so the unit is planned again even if it has no steps.
func (u Unit) TakesOverMove() bool {
	return u.Want != nil && slices.ContainsFunc(u.Notes, func(note plan.Note) bool { return note.TakesOver })
}
