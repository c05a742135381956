package aws

import (
	"errors"
	"fmt"
	"net/http"
	"strings"

	"github.com/drover-project/drover/internal/sandbox/sim"
)

// apiError is an error as a client sees it, before a protocol wraps it.
type apiError struct {
	status  int
	code    string
	message string
}

func (e *apiError) Error() string { return e.message }

func asAPIError(err error) *apiError {
	if known, ok := errors.AsType[*apiError](err); ok {
		return known
	}
	return &apiError{http.StatusInternalServerError, "InternalFailure", err.Error()}
}

func badRequest(code, format string, args ...any) error {
	return &apiError{http.StatusBadRequest, code, fmt.Sprintf(format, args...)}
}

// validationError is Auto Scaling's answer to nearly all bad input.
func validationError(format string, args ...any) error {
	return badRequest("ValidationError", format, args...)
}

// invalidValue is EC2's error for bad input.
func invalidValue(format string, args ...any) error {
	return badRequest("InvalidParameterValue", format, args...)
}

// invalidParameter is EKS's error for bad input.
func invalidParameter(format string, args ...any) error {
	return badRequest("InvalidParameterException", format, args...)
}

func resourceNotFound(format string, args ...any) error {
	return &apiError{http.StatusNotFound, "ResourceNotFoundException", fmt.Sprintf(format, args...)}
}

func resourceInUse(format string, args ...any) error {
	return &apiError{http.StatusConflict, "ResourceInUseException", fmt.Sprintf(format, args...)}
}

func unknownAction(code string, call sim.Call) error {
	return badRequest(code, "The sandbox does not serve %s.", call.Name)
}

// refusals is how one service words the errors that can be injected.
type refusals struct {
	throttled, unavailable, denied apiError
}

var (
	autoScalingRefusals = refusals{
		throttled:   apiError{http.StatusBadRequest, "Throttling", "Rate exceeded"},
		unavailable: apiError{http.StatusServiceUnavailable, "ServiceUnavailable", "Service is unavailable. Try again later."},
		denied:      apiError{status: http.StatusForbidden, code: "AccessDenied"},
	}
	// Guess: the HTTP statuses of EC2's and EKS's throttling.
	ec2Refusals = refusals{
		throttled:   apiError{http.StatusServiceUnavailable, "RequestLimitExceeded", "Request limit exceeded."},
		unavailable: apiError{http.StatusServiceUnavailable, "Unavailable", "The service is unavailable. Please try again shortly."},
		denied:      apiError{status: http.StatusForbidden, code: "UnauthorizedOperation"},
	}
	eksRefusals = refusals{
		throttled:   apiError{http.StatusTooManyRequests, "TooManyRequestsException", "Too Many Requests"},
		unavailable: apiError{http.StatusServiceUnavailable, "ServiceUnavailableException", "The service is unavailable."},
		denied:      apiError{status: http.StatusForbidden, code: "AccessDeniedException"},
	}
	ssmRefusals = refusals{
		throttled:   apiError{http.StatusBadRequest, "ThrottlingException", "Rate exceeded"},
		unavailable: apiError{http.StatusInternalServerError, "InternalServerError", "An error occurred on the server side."},
		denied:      apiError{status: http.StatusBadRequest, code: "AccessDeniedException"},
	}
)

const callerARN = "arn:aws:iam::" + accountID + ":user/sandbox"

func (r refusals) word(why sim.Refusal, call sim.Call) *apiError {
	switch why {
	case sim.Throttled:
		return &r.throttled
	case sim.Denied:
		r.denied.message = fmt.Sprintf("User: %s is not authorized to perform: %s", callerARN, strings.Replace(call.Name, ".", ":", 1))
		return &r.denied
	default:
		return &r.unavailable
	}
}
