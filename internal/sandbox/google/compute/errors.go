package compute

import (
	"fmt"
	"net/http"
	"slices"
	"strings"

	"github.com/drover-project/drover/internal/sandbox/google/wire"
)

func refusal(status int, reason, format string, args ...any) *wire.Error {
	return &wire.Error{Code: status, Reason: reason, Message: fmt.Sprintf(format, args...)}
}

func notFound(r ref) error {
	return refusal(http.StatusNotFound, "notFound", "The resource '%s' was not found", r.path())
}

func alreadyExists(r ref) error {
	return refusal(http.StatusConflict, "alreadyExists", "The resource '%s' already exists", r.path())
}

func notReady(r ref) error {
	return refusal(http.StatusBadRequest, "resourceNotReady", "The resource '%s' is not ready", r.path())
}

func inUse(what string, r, by ref) error {
	return refusal(http.StatusBadRequest, "resourceInUseByAnotherResource",
		"The %s resource '%s' is already being used by '%s'", what, r.path(), by.path())
}

func required(field string) error {
	return refusal(http.StatusBadRequest, "required", "Required field '%s' not specified", field)
}

func invalid[T any](field string, value T, why string) error {
	return refusal(http.StatusBadRequest, "invalid", "Invalid value for field '%s': '%v'. %s", field, value, why)
}

func conditionNotMet(message string) error {
	return refusal(http.StatusPreconditionFailed, "conditionNotMet", "%s", message)
}

// checkFingerprint lets a missing fingerprint through, as Compute does.
func checkFingerprint(sent, current string) error {
	if sent != "" && sent != current {
		return conditionNotMet("Supplied fingerprint does not match current metadata fingerprint.")
	}
	return nil
}

// oneOf checks an optional enum field.
func oneOf[T ~string](field string, value T, allowed ...T) error {
	if value == "" || slices.Contains(allowed, value) {
		return nil
	}
	return invalid(field, value, "Must be one of "+strings.Trim(fmt.Sprint(allowed), "[]")+".")
}

// firstError returns the first error that is not nil. All its arguments are evaluated, so a check must be safe to run
// after an earlier one has failed.
func firstError(errs ...error) error {
	for _, err := range errs {
		if err != nil {
			return err
		}
	}
	return nil
}
