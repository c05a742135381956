package amazon

import (
	"context"
	"encoding/json"
	"slices"
	"strings"

	"github.com/aws/aws-sdk-go-v2/aws"
	"github.com/aws/aws-sdk-go-v2/service/autoscaling"
	"github.com/aws/aws-sdk-go-v2/service/autoscaling/types"

	"github.com/drover-project/drover/internal/cloud"
	"github.com/drover-project/drover/internal/ptr"
	"github.com/drover-project/drover/internal/slicesx"
)

// activityPages limits how many pages Diagnose searches for a launch. A group that has only been shrinking has no recent one.
const activityPages = 5

// Short reports whether a unit lacks machines. It should have its target plus the replacements that a roll has ordered.
// Machines that are still starting count as present.
func Short(u *cloud.Unit) bool { return missing(u) > 0 }

func missing(u *cloud.Unit) int {
	count := u.Target + slicesx.Count(u.Members, func(m cloud.Machine) bool { return m.Replaces != "" })
	for _, zone := range u.ByZone {
		count -= zone.Machines
	}
	return max(count, 0)
}

// Diagnose sets a unit's problem if the group's newest finished launch failed.
// It does so even if the unit is at its target, because cluster-autoscaler lowers the target after a stockout.
func (a *API) Diagnose(ctx context.Context, group string, u *cloud.Unit) error {
	var token *string
	for range activityPages {
		launches, next, err := a.finishedLaunches(ctx, group, token)
		switch {
		case cloud.KindOf(err) == cloud.NotFound:
			return nil
		case len(launches) > 0:
			noteFailure(u, launches[0])
			return nil
		case aws.ToString(next) == "":
			return err
		}
		token = next
	}
	return nil
}

// finishedLaunches returns the finished launches on one page of a group's scaling activities, newest first.
func (a *API) finishedLaunches(ctx context.Context, group string, token *string) (launches []types.Activity, next *string, err error) {
	out, err := Get(ctx, a.Pace, "list activities of asg/"+group, a.AutoScaling.DescribeScalingActivities,
		&autoscaling.DescribeScalingActivitiesInput{AutoScalingGroupName: &group, MaxRecords: Int32(PageSize), NextToken: token})
	for _, activity := range ptr.Deref(out).Activities {
		if strings.HasPrefix(aws.ToString(activity.Description), "Launching") && slices.Contains(finished, activity.StatusCode) {
			launches = append(launches, activity)
		}
	}
	return launches, ptr.Deref(out).NextToken, err
}

var finished = []types.ScalingActivityStatusCode{
	types.ScalingActivityStatusCodeSuccessful, types.ScalingActivityStatusCodeFailed, types.ScalingActivityStatusCodeCancelled,
}

// noteFailure makes a finished launch the unit's problem if it failed, and reports whether it did.
func noteFailure(u *cloud.Unit, launch types.Activity) bool {
	if launch.StatusCode == types.ScalingActivityStatusCodeSuccessful {
		return false
	}
	SetProblem(u, zoneOf(launch), aws.ToString(launch.StatusMessage))
	u.Problem.At = aws.ToTime(launch.StartTime)
	return true
}

// SetProblem records why a unit's missing machines do not come. zone may be "".
func SetProblem(u *cloud.Unit, zone, message string) {
	if zone == "" && len(u.Zones) == 1 {
		zone = u.Zones[0]
	}
	u.Problem, u.Failed = &cloud.Problem{Kind: ReasonIn(message), Zone: zone, Message: message}, missing(u)
	u.Members = slices.Clone(u.Members) // a watcher's last listing may share this slice
	for i, m := range u.Members {
		if Unstarted(m) {
			u.Members[i].State = cloud.Failed
		}
	}
}

func zoneOf(activity types.Activity) string {
	var details struct {
		Zone string `json:"Availability Zone"`
	}
	_ = json.Unmarshal([]byte(aws.ToString(activity.Details)), &details) // the details are optional
	return details.Zone
}

// ReasonIn classifies a failed launch by its message, because a scaling activity has no error code.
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
