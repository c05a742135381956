package amazon

import (
	"testing"

	"github.com/aws/aws-sdk-go-v2/service/elasticloadbalancingv2/types"
)

func TestAnUnusedTargetServesOnlyIfNoLoadBalancerUsesItsGroup(t *testing.T) {
	for description, want := range map[string]targetState{
		"Target group is not configured to receive traffic from the load balancer":    targetUnchecked,
		"Target is in an Availability Zone that is not enabled for the load balancer": targetFailing,
	} {
		if got := stateOf(types.TargetHealth{State: types.TargetHealthStateEnumUnused, Description: &description}); got != want {
			t.Errorf("%s: got state %d, want %d", description, got, want)
		}
	}
}
