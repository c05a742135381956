package cloud

import "context"

// NoteKind tells apart the notes that let a later run finish what an earlier one began.
type NoteKind string

// The kinds of note.
const (
	OfHandover NoteKind = "handover"
	OfMove     NoteKind = "move"
	OfRequest  NoteKind = "request"
)

// Note returns one of the unit's notes, or "". The unit may be nil.
func (u *Unit) Note(kind NoteKind) string {
	switch {
	case u == nil:
		return ""
	case kind == OfMove:
		return u.MoveNote
	case kind == OfRequest:
		return u.RequestNote
	}
	return u.HandoverNote
}

// Holder is a Provider whose cloud may move a unit's machines by itself, with no drain and no word from a load balancer.
type Holder interface {
	// Hold stops that, also for the machines in zones that the unit is about to drop.
	Hold(ctx context.Context, have *Unit, dropped []string) error
	// EndHold puts back what Hold has changed.
	EndHold(ctx context.Context, have *Unit) error
}
