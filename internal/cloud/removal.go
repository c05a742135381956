package cloud

import (
	"errors"
	"slices"

	"github.com/drover-project/drover/internal/slicesx"
)

// PartialRemoval is the error of a Remove that takes a request for each machine.
// Reads may lag, so they cannot tell which had been confirmed by then.
type PartialRemoval struct {
	Names []string
	Cause error
}

func (e *PartialRemoval) Error() string { return e.Cause.Error() }
func (e *PartialRemoval) Unwrap() error { return e.Cause }

// Removed returns the machines whose removal is confirmed, given what Remove returned for them.
func Removed(ordered []Machine, err error) []Machine {
	partial, some := errors.AsType[*PartialRemoval](err)
	return slicesx.Filter(ordered, func(m Machine) bool { return err == nil || some && slices.Contains(partial.Names, m.Name) })
}
