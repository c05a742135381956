package amazon

import (
	"context"
	"encoding/json"
	"strings"

	"github.com/aws/aws-sdk-go-v2/aws"
	"github.com/aws/aws-sdk-go-v2/service/autoscaling"
	"github.com/aws/aws-sdk-go-v2/service/autoscaling/types"

	"github.com/drover-project/drover/internal/cloud"
)

// activityPages bounds the search for a launch in a group that has only been shrinking.
const activityPages = 5

// Short reports whether a unit has fewer machines, counting those on their
// way, than its target.
func Short(u *cloud.Unit) bool { return missing(u) > 0 }

func missing(u *cloud.Unit) int {
	count := u.Target
	for _, zone := range u.ByZone {
		count -= zone.Machines
	}
	return max(count, 0)
}

// Diagnose sets a unit's problem if the group's newest finished launch failed.
// The size says nothing: cluster-autoscaler lowers it after a stockout.
func (a *API) Diagnose(ctx context.Context, group string, u *cloud.Unit) error {
	in := &autoscaling.DescribeScalingActivitiesInput{AutoScalingGroupName: &group, MaxRecords: Int32(PageSize)}
	for range activityPages {
		out, err := Get(ctx, a.Pace, "list activities of asg/"+group, a.AutoScaling.DescribeScalingActivities, in)
		if cloud.KindOf(err) == cloud.NotFound {
			return nil
		} else if err != nil {
			return err
		}
		for _, activity := range out.Activities {
			if !strings.HasPrefix(aws.ToString(activity.Description), "Launching") {
				continue
			}
			switch activity.StatusCode {
			case types.ScalingActivityStatusCodeSuccessful:
				return nil
			case types.ScalingActivityStatusCodeFailed, types.ScalingActivityStatusCodeCancelled:
				SetProblem(u, zoneOf(activity), aws.ToString(activity.StatusMessage))
				u.Problem.At = aws.ToTime(activity.StartTime)
				return nil
			}
		}
		if in.NextToken = out.NextToken; aws.ToString(in.NextToken) == "" {
			break
		}
	}
	return nil
}

// SetProblem records why a unit's missing machines do not come. zone may be "".
func SetProblem(u *cloud.Unit, zone, message string) {
	if zone == "" && len(u.Zones) == 1 {
		zone = u.Zones[0]
	}
	u.Problem, u.Failed = &cloud.Problem{Kind: ReasonIn(message), Zone: zone, Message: message}, missing(u)
}

func zoneOf(activity types.Activity) string {
	var details struct {
		Zone string `json:"Availability Zone"`
	}
	_ = json.Unmarshal([]byte(aws.ToString(activity.Details)), &details) // the details are optional
	return details.Zone
}

// ReasonIn classifies a failed launch, which has no code, by its words.
func ReasonIn(message string) cloud.Kind {
	switch {
	case containsAny(message, "fulfillment price", "SpotMaxPriceTooLow"):
		return cloud.Price
	case containsAny(message, "vCPU limit", "are already running", "LimitExceeded", "CountExceeded", "quota"):
		return cloud.Quota
	case containsAny(message, "do not have sufficient", "no Spot capacity", "InsufficientInstanceCapacity", "UnfulfillableCapacity"):
		return cloud.Stockout
	}
	return cloud.Other
}
