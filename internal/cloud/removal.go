package cloud

import (
	"errors"
	"slices"

	"github.com/drover-project/drover/internal/slicesx"
)

// PartialRemoval is the error of a Remove that sends one request for each machine and fails partway.
// Names are the machines whose removal the cloud confirmed. A later read could not tell, because reads may lag.
type PartialRemoval struct {
	Names []string
	Cause error
}

func (e *PartialRemoval) Error() string { return e.Cause.Error() }
func (e *PartialRemoval) Unwrap() error { return e.Cause }

// Removed returns the ordered machines whose removal is confirmed. err is what Remove returned for the order.
func Removed(ordered []Machine, err error) []Machine {
	partial, some := errors.AsType[*PartialRemoval](err)
	return slicesx.Filter(ordered, func(m Machine) bool { return err == nil || some && slices.Contains(partial.Names, m.Name) })
}

// PartialWrite is the error of a Write that fails after its main request has taken effect.
// Whatever its Cause, machines that the step was to remove may then have gone.
type PartialWrite struct{ Cause error }

func (e *PartialWrite) Error() string { return e.Cause.Error() }
func (e *PartialWrite) Unwrap() error { return e.Cause }

// AfterMainRequest returns err as a PartialWrite, or nil.
func AfterMainRequest(err error) error {
	if err == nil {
		return nil
	}
	return &PartialWrite{err}
}
