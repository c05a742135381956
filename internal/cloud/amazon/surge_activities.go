package amazon

import (
	"context"
	"fmt"
	"slices"
	"strings"

	"github.com/aws/aws-sdk-go-v2/aws"
	"github.com/aws/aws-sdk-go-v2/service/autoscaling"
	"github.com/aws/aws-sdk-go-v2/service/autoscaling/types"

	"github.com/drover-project/drover/internal/cloud"
	"github.com/drover-project/drover/internal/slicesx"
)

// terminatedOnRequest follows the instance id in the cause of an activity.
const terminatedOnRequest = " was taken out of service in response to a user request"

// ExplainSurge reads the group's activities if its sizes and its surge note leave a doubt. There are two: whether the raise that
// the note announces was made, and whether a machine that the note names took its place with it when it went.
func (a *API) ExplainSurge(ctx context.Context, g *Group) error {
	note := g.SurgeNote()
	if note == nil || Int(g.DesiredCapacity) <= note.Size {
		return nil
	}
	members := slicesx.Map(g.Machines(), func(i types.Instance) string { return ShortID(aws.ToString(i.InstanceId)) })
	gone := slicesx.Without(note.Old, slices.Concat(members, note.Ending))
	ended := slicesx.Without(note.Ending, members)
	raiseInDoubt := note.Added > 0 && Int(g.MaxSize) != note.MaxAfter
	if !raiseInDoubt && len(gone)+len(ended) == 0 {
		return nil
	}
	activities, err := a.latestActivities(ctx, g)
	causes := slicesx.Map(activities, func(activity types.Activity) string { return aws.ToString(activity.Cause) })
	g.raiseLogged = raiseInDoubt && logsRaise(causes, note)
	g.decremented = slicesx.Count(gone, func(id string) bool {
		return slices.ContainsFunc(causes, func(cause string) bool { return strings.Contains(cause, id+terminatedOnRequest+", shrinking") })
	})
	g.notDecremented = slicesx.Count(ended, func(id string) bool { return keptItsPlace(activities, id) })
	if cloud.KindOf(err) == cloud.NotFound {
		return nil
	}
	return err
}

// latestActivities returns the group's last PageSize activities, newest first. AWS may send fewer in a page than were asked for.
func (a *API) latestActivities(ctx context.Context, g *Group) (activities []types.Activity, _ error) {
	in := &autoscaling.DescribeScalingActivitiesInput{AutoScalingGroupName: g.AutoScalingGroupName, MaxRecords: Int32(PageSize)}
	for {
		out, err := Get(ctx, a.Pace, "list activities of asg/"+g.Name(), a.AutoScaling.DescribeScalingActivities, in)
		if err != nil {
			return nil, err
		}
		activities, in.NextToken = append(activities, out.Activities...), out.NextToken
		if aws.ToString(out.NextToken) == "" || len(activities) >= PageSize {
			return activities, nil
		}
	}
}

// logsRaise reports whether the causes, newest first, show the raise that the note announces.
func logsRaise(causes []string, note *SurgeNote) bool {
	raise := fmt.Sprintf("max: %d, desired: %d changing", note.MaxAfter, note.Size+len(note.Old))
	for _, cause := range causes {
		if strings.Contains(cause, raise) {
			return true
		}
		// An earlier batch may have had the same sizes. It ended with a termination on request.
		if strings.Contains(cause, terminatedOnRequest) {
			break
		}
	}
	return false
}

// keptItsPlace reports whether the activities show that a machine went without a decrement, so that AWS starts another for it.
func keptItsPlace(activities []types.Activity, id string) bool {
	own := slicesx.Filter(activities, func(activity types.Activity) bool {
		description := aws.ToString(activity.Description)
		return strings.HasPrefix(description, "Terminating") && strings.Contains(description, id)
	})
	return len(own) > 0 && !slices.ContainsFunc(own, func(activity types.Activity) bool {
		cause := aws.ToString(activity.Cause)
		return strings.Contains(cause, "shrinking") || strings.Contains(cause, "difference between desired and actual capacity")
	})
}
