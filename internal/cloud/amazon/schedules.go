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

// ReadSchedules lists the scheduled actions of all the region's groups at once.
func (s *Schedules) ReadSchedules(ctx context.Context) error {
	return s.mayList.Try(func() error {
		actions, err := s.API.ScheduledActions(ctx, "")
		s.mu.Lock()
		defer s.mu.Unlock()
		s.byGroup = slicesx.GroupBy(actions, func(a types.ScheduledUpdateGroupAction) string { return aws.ToString(a.AutoScalingGroupName) })
		return err
	})
}

// boundsClaim is in a ledger that records the min and max which the file had when it was last applied.
const boundsClaim = "bounds"

// Bounds returns the bounds that a group should have, which are normally the file's. It keeps a live
// min or max, with a warning, if a scheduled action has set that bound and the file has not changed it
// since the last apply. g may be nil. isDeclared is like Heir.IsDeclared, and may be nil too.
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
		// The ledger may have no record of the file's earlier bounds.
		// The file then counts as edited if its bound is higher than the live one, and no action sets that value.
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
