package amazon_test

import (
	"errors"
	"net/http"
	"testing"

	"github.com/aws/aws-sdk-go-v2/service/autoscaling"
	"github.com/aws/smithy-go"
	smithyhttp "github.com/aws/smithy-go/transport/http"

	"github.com/drover-project/drover/internal/cloud"
	"github.com/drover-project/drover/internal/cloud/amazon"
	"github.com/drover-project/drover/internal/sandbox"
)

func TestErrorKinds(t *testing.T) {
	for _, c := range []struct {
		status        int
		code, message string
		want          cloud.Kind
	}{
		{400, "Throttling", "Rate exceeded", cloud.Throttled},
		{503, "RequestLimitExceeded", "", cloud.Throttled},
		{429, "", "", cloud.Throttled},
		{500, "ResourceContention", "", cloud.Unavailable},
		{400, "PriorRequestNotComplete", "", cloud.Throttled},
		{400, "RequestTimeout", "", cloud.Unavailable},
		{400, "UnrecognizedClientException", "The security token included in the request is invalid.", cloud.Denied},
		{400, "ResourceLimitExceededException", "", cloud.Quota},
		{400, "AccessDeniedException", "", cloud.Denied},
		{400, "AlreadyExists", "A group with the name a already exists", cloud.Conflict},
		{400, "AlreadyExists", "A group with the name a already exists and is pending delete", cloud.Busy},
		{409, "ResourceInUseException", "NodeGroup already exists with name a", cloud.Conflict},
		{409, "ResourceInUseException", "Nodegroup cannot be updated as it is currently not in Active State", cloud.Busy},
		{400, "ValidationError", "AutoScalingGroup name not found", cloud.NotFound},
		{400, "ValidationError", "The specified launch template, with template ID lt-1, does not exist.", cloud.Conflict},
		{400, "InvalidLaunchTemplateName.NotFoundException", "The specified launch template does not exist.", cloud.NotFound},
		{400, "ValidationError", "The subnet ID 'a' does not exist", cloud.Invalid},
		{400, "LimitExceeded", "", cloud.Quota},
	} {
		reply := &smithyhttp.ResponseError{
			Response: &smithyhttp.Response{Response: &http.Response{StatusCode: c.status}},
			Err:      &smithy.GenericAPIError{Code: c.code, Message: c.message},
		}
		if err := amazon.Wrap("call", reply); cloud.KindOf(err) != c.want || !errors.Is(err, reply.Err) {
			t.Errorf("got %v, want kind %q with its cause", err, c.want)
		}
	}
}

func TestLaunchFailureReasons(t *testing.T) {
	for message, want := range map[string]cloud.Kind{
		"We currently do not have sufficient m5.large capacity":                        cloud.Stockout,
		"There is no Spot capacity available that matches your request.":               cloud.Stockout,
		"Your price is lower than the minimum required Spot request fulfillment price": cloud.Price,
		"You have requested more vCPU capacity than your current vCPU limit":           cloud.Quota,
		"The key pair 'a' does not exist":                                              cloud.Other,
	} {
		if got := amazon.ReasonIn(message); got != want {
			t.Errorf("%s: got %q, want %q", message, got, want)
		}
	}
}

func TestTheSDKRepeatsNoRequest(t *testing.T) {
	w := newWorld(t)
	w.ok(w.control.Inject(w.Context(), sandbox.Fault{Kind: sandbox.FaultUnavailable}))
	err := amazon.Do(w.Context(), "delete", w.asg.DeleteAutoScalingGroup, &autoscaling.DeleteAutoScalingGroupInput{AutoScalingGroupName: new("a")})
	equal(w, "kind", cloud.KindOf(err), cloud.Unavailable)
	equal(w, "requests", len(w.sent("")), 1)
}
