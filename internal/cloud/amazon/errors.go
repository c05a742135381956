package amazon

import (
	"cmp"
	"errors"
	"fmt"
	"net/http"
	"strings"

	awshttp "github.com/aws/aws-sdk-go-v2/aws/transport/http"

	"github.com/aws/aws-sdk-go-v2/aws/retry"
	"github.com/aws/smithy-go"
	smithyhttp "github.com/aws/smithy-go/transport/http"

	"github.com/drover-project/drover/internal/cloud"
	"github.com/drover-project/drover/internal/debug"
)

// Wrap classifies the error of an AWS call. It returns nil for nil.
func Wrap(call string, err error) error {
	if err == nil {
		return nil
	}
	status, id := 0, ""
	if reply, ok := errors.AsType[*smithyhttp.ResponseError](err); ok && reply.Response != nil && reply.Response.Response != nil {
		status, id = reply.HTTPStatusCode(), debug.RequestID(reply.Response.Header)
	}
	if reply, ok := errors.AsType[*awshttp.ResponseError](err); ok {
		id = cmp.Or(reply.RequestID, id)
	}
	// The SDK has no error type for missing credentials. This check comes first because the cause may be
	// another service's reply, or a failure to reach instance metadata, and would be classified as that.
	if strings.Contains(err.Error(), "get identity:") {
		return &cloud.Error{Kind: cloud.Denied, Call: call, Cause: fmt.Errorf(
			"no AWS credentials (set AWS_PROFILE, run `aws sso login`, or try --sandbox): %w", err)}
	}
	if refusal, ok := errors.AsType[smithy.APIError](err); ok {
		return &cloud.Error{Kind: kindOf(refusal.ErrorCode(), refusal.ErrorMessage(), status), Call: call, Cause: apiError{refusal, id}}
	}
	kind := cloud.TransportKind(err)
	if kind == cloud.Other && status >= http.StatusInternalServerError {
		kind = cloud.Unavailable
	}
	return &cloud.Error{Kind: kind, Call: call, Cause: err}
}

// apiError formats a service's reply without the SDK's preamble.
type apiError struct {
	reply     smithy.APIError
	requestID string
}

func (e apiError) Error() string {
	return e.reply.ErrorMessage() + " (" + e.reply.ErrorCode() + ")" + cloud.RequestNote("request", e.requestID)
}

func (e apiError) Unwrap() error { return e.reply }

func kindOf(code, message string, status int) cloud.Kind {
	_, throttled := retry.DefaultThrottleErrorCodes[code]
	_, timedOut := retry.DefaultRetryableErrorCodes[code]
	switch {
	case status == http.StatusTooManyRequests, throttled, containsAny(code, "Throttl"):
		return cloud.Throttled
	case status >= http.StatusInternalServerError, timedOut, code == "ResourceContention":
		return cloud.Unavailable
	case status == http.StatusUnauthorized, status == http.StatusForbidden,
		containsAny(code, "AccessDenied", "Unauthorized", "AuthFailure", "ExpiredToken", "UnrecognizedClient", "InvalidSignature"):
		return cloud.Denied
	case containsAny(message, "pending delete"),
		containsAny(code, "ScalingActivityInProgress", "InstanceRefreshInProgress"):
		return cloud.Busy
	case containsAny(code, "AlreadyExists", "IdempotentParameterMismatch"),
		code == "ResourceInUseException" && containsAny(message, "already exists"),
		// A profile or template that was only just made may not have reached Auto Scaling or EKS.
		containsAny(message, "Invalid IAM Instance Profile"),
		// The machine's state or the group's size has changed since drover read it.
		containsAny(message, "is not part of Auto Scaling group", "already part of", "is not in InService", "min size constraint", "not part of the group"),
		!containsAny(code, "NotFound") && containsAny(message, "specified launch template", "launch template version") && containsAny(message, "does not exist"):
		return cloud.Conflict
	case code == "ResourceInUseException":
		return cloud.Busy
	case code == "ResourceInUse":
		return cloud.InUse
	// Auto Scaling has no code for a missing group or policy.
	case containsAny(code, "NotFound"), code == "ValidationError" && containsAny(message, " not found"):
		return cloud.NotFound
	case containsAny(code, "LimitExceeded"):
		return cloud.Quota
	case status == http.StatusBadRequest:
		return cloud.Invalid
	}
	return cloud.Other
}

// containsAny reports whether the text holds one of the fragments, in any case.
func containsAny(text string, fragments ...string) bool {
	text = strings.ToLower(text)
	for _, fragment := range fragments {
		if strings.Contains(text, strings.ToLower(fragment)) {
			return true
		}
	}
	return false
}
