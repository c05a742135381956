package google

import (
	"cmp"
	"errors"
	"fmt"
	"net/http"
	"strings"

	"github.com/googleapis/gax-go/v2/apierror"
	"google.golang.org/api/googleapi"

	"github.com/drover-project/drover/internal/cloud"
	"github.com/drover-project/drover/internal/debug"
	"github.com/drover-project/drover/internal/suggest"
)

// Wrap classifies an error of the Go client.
func Wrap(call string, err error) error {
	if err == nil {
		return nil
	}
	reply, ok := errors.AsType[*googleapi.Error](err)
	if !ok {
		kind := cloud.TransportKind(err)
		if kind == cloud.Other && strings.Contains(err.Error(), "http2:") {
			kind = cloud.Unavailable
		}
		return &cloud.Error{Kind: kind, Call: call, Cause: err}
	}
	var reasons string
	if info, ok := apierror.ParseError(reply, false); ok {
		reasons = info.Reason()
	}
	for _, item := range reply.Errors {
		reasons += " " + item.Reason
	}
	return &cloud.Error{Kind: Classify(reply.Code, reasons), Call: call, Cause: replyError{reply}}
}

// Conflict returns an error that makes the caller read again and decide again.
func Conflict(call string, cause error) error {
	return &cloud.Error{Kind: cloud.Conflict, Call: call, Cause: cause}
}

// replyError keeps the message and drops the dump of details that the client adds.
type replyError struct{ reply *googleapi.Error }

func (e replyError) Error() string {
	id := debug.RequestID(e.reply.Header)
	if info, ok := apierror.ParseError(e.reply, false); ok {
		id = cmp.Or(info.Details().RequestInfo.GetRequestId(), id)
	}
	return fmt.Sprintf("%s (HTTP %d)%s", cmp.Or(e.reply.Message, http.StatusText(e.reply.Code)), e.reply.Code, cloud.RequestNote("request", id))
}

func (e replyError) Unwrap() error { return e.reply }

// Status returns the HTTP status behind an error, or 0.
func Status(err error) int {
	if reply, ok := errors.AsType[*googleapi.Error](err); ok {
		return reply.Code
	}
	return 0
}

// reasonKinds are tried in order.
// Reasons are compared without case or underscores, because they are camelCase in HTTP errors and UPPER_SNAKE in operations.
var reasonKinds = []struct {
	fragment string
	kind     cloud.Kind
}{
	{"ratelimitexceeded", cloud.Throttled},
	{"rateexceeded", cloud.Throttled},
	{"concurrentoperations", cloud.Throttled},
	{"clusteralreadyhasoperation", cloud.Busy},
	{"resourcenotready", cloud.Conflict},
	{"alreadyexists", cloud.Conflict},
	{"resourceinuse", cloud.InUse},
	{"resourcepoolexhausted", cloud.Stockout},
	{"insufficientcapacity", cloud.Stockout},
	{"stockout", cloud.Stockout},
	{"quota", cloud.Quota},
	{"notfound", cloud.NotFound},
}

// Classify gives the kind of an HTTP error, a failed operation or a failed
// attempt to start a machine. status is 0 where there is none.
func Classify(status int, reasons string) cloud.Kind {
	if status == http.StatusTooManyRequests {
		return cloud.Throttled
	}
	folded := suggest.Fold(reasons)
	for _, known := range reasonKinds {
		if strings.Contains(folded, known.fragment) {
			return known.kind
		}
	}
	switch {
	case status == http.StatusNotFound:
		return cloud.NotFound
	case status == http.StatusConflict:
		return cloud.Conflict
	case status == http.StatusUnauthorized, status == http.StatusForbidden:
		return cloud.Denied
	case status >= 500 && status != http.StatusNotImplemented, status == http.StatusRequestTimeout:
		return cloud.Unavailable
	case status >= 400:
		return cloud.Invalid
	}
	return cloud.Other
}
