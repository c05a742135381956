package cloud

import (
	"context"
	"errors"
	"io"
	"net"
	"slices"
	"syscall"

	"github.com/drover-project/drover/internal/cloud/limits"
)

// Kind classifies an error, once, where it enters.
type Kind string

// The kinds of error.
const (
	Other    Kind = ""
	NotFound Kind = "not found"
	Denied   Kind = "denied"
	Invalid  Kind = "refused"
	InUse    Kind = "in use"
	Partial  Kind = "incomplete read"
	Stockout Kind = "stockout"
	Quota    Kind = "quota"
	Price    Kind = "price"

	// Throttled, Unavailable and Unreachable are worth repeating as they are.
	Throttled   Kind = "throttled"
	Unavailable Kind = "unavailable"
	Unreachable Kind = "unreachable"
	// Conflict means that things are not as they were read, or that the
	// operation failed in passing: read again and decide anew.
	Conflict Kind = "conflict"
	// Busy is a Conflict with another operation, which may run for long.
	Busy Kind = "busy"
	// Stale means that a write was not sent, because the read behind it had grown old.
	Stale Kind = "stale read"
)

// Error is a failed call to a cloud.
type Error struct {
	Kind Kind
	// Call says what was tried: "resize mig/batch-a".
	Call  string
	Cause error
	// Passing marks a Conflict that is only a failure in passing, so that it is not worded as one.
	Passing bool
}

func (e *Error) Error() string {
	if e.Kind == Other || e.Passing {
		return e.Call + ": " + e.Cause.Error()
	}
	return e.Call + ": " + string(e.Kind) + ": " + e.Cause.Error()
}

func (e *Error) Unwrap() error { return e.Cause }

// KindOf returns the kind of the outermost Error in err's chain.
func KindOf(err error) Kind {
	if e, ok := errors.AsType[*Error](err); ok {
		return e.Kind
	}
	return Other
}

// TransportKind classifies an error that came with no reply from the service.
func TransportKind(err error) Kind {
	op, isOp := errors.AsType[*net.OpError](err)
	timeout, isNet := errors.AsType[net.Error](err)
	switch {
	case errors.Is(err, context.Canceled):
		return Other
	case errors.Is(err, limits.ErrSpent):
		return Throttled
	case isOp && op.Op == "dial":
		return Unreachable
	case isOp, isNet && timeout.Timeout(), errors.Is(err, io.EOF), errors.Is(err, io.ErrUnexpectedEOF), errors.Is(err, syscall.ECONNRESET):
		return Unavailable
	}
	return Other
}

// Passes reports whether another try, after a fresh read, may work.
func (k Kind) Passes() bool {
	return slices.Contains([]Kind{Throttled, Unavailable, Unreachable, Conflict, Busy, Stale}, k)
}

// RequestNote ends an error with what the cloud's logs and its support know the request by, if there is an id.
func RequestNote(kind, id string) string {
	if id == "" {
		return ""
	}
	return " [" + kind + " " + id + "]"
}
