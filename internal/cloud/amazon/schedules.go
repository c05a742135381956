package amazon

import (
	"context"
	"fmt"
	"slices"
	"strconv"
	"sync"
	"time"

	"github.com/aws/aws-sdk-go-v2/aws"
	"github.com/aws/aws-sdk-go-v2/service/autoscaling/types"

	"github.com/drover-project/drover/internal/fleet"
	"github.com/drover-project/drover/internal/slicesx"
)

// Schedules knows the scheduled actions that may have set a group's bounds.
type Schedules struct {
	API *API

	mayList Permission
	mu      sync.Mutex
	byGroup map[string][]types.ScheduledUpdateGroupAction
}

// ReadSchedules lists those of the whole region at once.
func (s *Schedules) ReadSchedules(ctx context.Context) error {
	return s.mayList.Try(func() error {
		actions, err := s.API.ScheduledActions(ctx, "")
		s.mu.Lock()
		defer s.mu.Unlock()
		s.byGroup = slicesx.GroupBy(actions, func(a types.ScheduledUpdateGroupAction) string { return aws.ToString(a.AutoScalingGroupName) })
		return err
	})
}

// boundsClaim says that a ledger holds the bounds that the file had at the last write.
const boundsClaim = "bounds"

// Bounds returns the file's, but for a min or max that a scheduled action has set and that the
// file has not changed since it was last applied. The warnings say so. g may be nil, and so may isDeclared, which is as in Heir.
func (s *Schedules) Bounds(g *Group, live, file fleet.Size, ledger *Ledger, isDeclared func(path ...string) bool) (fleet.Size, []string) {
	if g == nil || live == file {
		return file, nil
	}
	if s.mayList.Denied() {
		return file, []string{"without autoscaling:DescribeScheduledActions drover cannot tell whether a schedule has set the bounds of " + g.Name()}
	}
	s.mu.Lock()
	actions := slicesx.Filter(s.byGroup[g.Name()], func(a types.ScheduledUpdateGroupAction) bool {
		return isDeclared == nil || !isDeclared(ScheduledActions, aws.ToString(a.ScheduledActionName))
	})
	s.mu.Unlock()
	var warnings []string
	pick := func(bound string, live, file int, setBy func(types.ScheduledUpdateGroupAction) *int32) int {
		if live == file || ledger.Claimed(boundsClaim) && !ledger.Claimed(bound+"="+strconv.Itoa(file)) {
			return file
		}
		// With no record of what the file last said, a higher bound that no action sets is taken for an edit.
		isScheduled := func(a types.ScheduledUpdateGroupAction) bool { return setBy(a) != nil && Int(setBy(a)) == file }
		if !ledger.Claimed(boundsClaim) && file > live && !slices.ContainsFunc(actions, isScheduled) {
			return file
		}
		for _, action := range actions {
			mayHaveRun := aws.ToString(action.Recurrence) != "" || aws.ToTime(action.StartTime).Before(time.Now())
			if mayHaveRun && setBy(action) != nil && Int(setBy(action)) == live {
				warnings = append(warnings, fmt.Sprintf("%s keeps the %s of %d that scheduled action %s has set; the file has %d",
					g.Name(), bound, live, aws.ToString(action.ScheduledActionName), file))
				return live
			}
		}
		return file
	}
	bounds := fleet.Size{
		Min: pick("min", live.Min, file.Min, func(a types.ScheduledUpdateGroupAction) *int32 { return a.MinSize }),
		Max: pick("max", live.Max, file.Max, func(a types.ScheduledUpdateGroupAction) *int32 { return a.MaxSize }),
	}
	if bounds.Min > bounds.Max {
		return file, nil
	}
	return bounds, warnings
}
