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

// Kind classifies an error. An adapter sets it once, where the error enters drover.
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

	// After Throttled, Unavailable and Unreachable, the same request is worth sending again.
	Throttled   Kind = "throttled"
	Unavailable Kind = "unavailable"
	Unreachable Kind = "unreachable"
	// Conflict means that the resource has changed since it was read, or that the operation had a transient failure.
	// The caller must read again and decide again.
	Conflict Kind = "conflict"
	// Busy is a Conflict with another operation, which may run for a long time.
	Busy Kind = "busy"
	// Stale means that drover did not send a write, because the read that it was based on had become too old.
	Stale Kind = "stale read"
)

// Error is a failed call to a cloud.
type Error struct {
	Kind Kind
	// Call says what was tried: "resize mig/batch-a".
	Call  string
	Cause error
	// Passing marks a Conflict that is only a transient failure. The message then does not call it a conflict.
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

// Passes reports whether the error is transient: another try, after a fresh read, may work.
func (k Kind) Passes() bool {
	return slices.Contains([]Kind{Throttled, Unavailable, Unreachable, Conflict, Busy, Stale}, k)
}

// RequestNote returns a suffix for an error message with the id under which the cloud's logs and support know the request.
// It returns "" if there is no id.
func RequestNote(kind, id string) string {
	if id == "" {
		return ""
	}
	return " [" + kind + " " + id + "]"
}

// ZonesError is the cause of a Partial error that can say what the read lacks.
type ZonesError interface {
	error
	// SilentZones returns the zones that did not answer, or nil if the read lacks more than zones.
	SilentZones() []string
}

// SilentZones returns the zones that did not answer, if err says that nothing else is missing from a read.
func SilentZones(err error) []string {
	if cause, ok := errors.AsType[ZonesError](err); ok {
		return cause.SilentZones()
	}
	return nil
}
