package cloud

import "context"

// NoteKind identifies a kind of note. Notes let a later run finish what an earlier run began.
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

// Holder is a Provider whose cloud may move a unit's machines by itself, without draining them or asking a load balancer.
type Holder interface {
	// Hold stops the cloud from moving the unit's machines, including those in the zones that the unit is about to drop.
	Hold(ctx context.Context, have *Unit, dropped []string) error
	// EndHold puts back what Hold has changed.
	EndHold(ctx context.Context, have *Unit) error
}
