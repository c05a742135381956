package amazon

import (
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/aws/aws-sdk-go-v2/aws"
	"github.com/aws/aws-sdk-go-v2/service/autoscaling/types"

	"github.com/drover-project/drover/internal/fleet"
	"github.com/drover-project/drover/internal/slicesx"
)

// share is an Heir's part of sizes that its predecessors have between them.
type share struct {
	// from has one predecessor for each place of the oldest's layout.
	from      []*Group
	index, of int
}

func keepsLayout(heir Heir) bool {
	oldest := heir.Predecessors[0]
	return heir.OfSibling || len(heir.Want.Group.Zones) == 1 && len(heir.Predecessors) == 1 || slices.Equal(oldest.Zones, heir.Want.Zones) || oldest.Mark.Slot == heir.Want.Slot ||
		len(oldest.Zones) > 1 && len(heir.Want.Zones) > 1
}

func (a *Attachments) shareOf(heir Heir) share {
	s, zones := share{of: 1}, map[string]bool{}
	for _, u := range heir.Predecessors {
		overlaps := slices.ContainsFunc(u.Zones, func(zone string) bool { return zones[zone] })
		if g := a.GroupOf(u); g != nil && !u.Deleting && !overlaps {
			s.from = append(s.from, g)
			for _, zone := range u.Zones {
				zones[zone] = true
			}
		}
	}
	if g := heir.Want.Group; len(s.from) > 0 && g.Layout == fleet.PerZone && !keepsLayout(heir) {
		s.index, s.of = max(slices.Index(g.Zones, heir.Want.Zones[0]), 0), len(g.Zones)
	}
	return s
}

// size returns the share of the sum, or nil unless all the sizes are given.
func (s share) size(sizes []*int32) *int32 {
	total := 0
	for _, size := range sizes {
		if size == nil || *size < 0 {
			return nil
		}
		total += int(*size)
	}
	return Int32((total + s.of - 1 - s.index) / s.of)
}

// timing is the same for the scheduled actions that set the same sizes at the same times, whatever their names.
func timing(s types.ScheduledUpdateGroupAction) string {
	when := aws.ToString(s.Recurrence)
	if when == "" {
		when = aws.ToTime(s.StartTime).String()
	}
	return fmt.Sprint(when, aws.ToString(s.TimeZone), aws.ToTime(s.EndTime), s.MinSize == nil, s.MaxSize == nil, s.DesiredCapacity == nil)
}

func (b *Bequest) addSchedules(s share, own []types.ScheduledUpdateGroupAction, theirs [][]types.ScheduledUpdateGroupAction) {
	for _, action := range slices.Concat(theirs...) {
		isAlike := func(other types.ScheduledUpdateGroupAction) bool { return timing(other) == timing(action) }
		hasBegun := !aws.ToTime(action.StartTime).After(time.Now())
		if slices.ContainsFunc(slices.Concat(own, b.schedules), isAlike) || hasBegun && aws.ToString(action.Recurrence) == "" {
			continue
		}
		// A predecessor that lacks the action would have kept its sizes.
		var alike []types.ScheduledUpdateGroupAction
		for i, g := range s.from {
			kept := types.ScheduledUpdateGroupAction{MinSize: g.MinSize, MaxSize: g.MaxSize, DesiredCapacity: g.DesiredCapacity}
			alike = append(alike, append(slicesx.Filter(theirs[i], isAlike), kept)[0])
		}
		if hasBegun {
			action.StartTime = nil // AWS takes none in the past
		}
		if action.MinSize != nil {
			action.MinSize = s.size(slicesx.Map(alike, func(a types.ScheduledUpdateGroupAction) *int32 { return a.MinSize }))
		}
		if action.MaxSize != nil {
			action.MaxSize = s.size(slicesx.Map(alike, func(a types.ScheduledUpdateGroupAction) *int32 { return a.MaxSize }))
		}
		if action.DesiredCapacity != nil {
			action.DesiredCapacity = s.size(slicesx.Map(alike, func(a types.ScheduledUpdateGroupAction) *int32 { return a.DesiredCapacity }))
		}
		b.schedules = append(b.schedules, action)
	}
}

func (b *Bequest) addWarmPool(s share, obstacle string) {
	var least, prepared []*int32
	for _, g := range s.from {
		if pool := g.WarmPoolConfiguration; pool != nil {
			b.warmPool, least, prepared = new(*pool), append(least, Int32(Int(pool.MinSize))), append(prepared, pool.MaxGroupPreparedCapacity)
		}
	}
	switch {
	case b.warmPool == nil:
	case obstacle != "":
		b.warmPool = nil
		b.leave("the warm pool, %s", obstacle)
	default:
		b.warmPool.MinSize, b.warmPool.MaxGroupPreparedCapacity = s.size(least), s.size(prepared)
	}
}

func describeSizes(s types.ScheduledUpdateGroupAction) string {
	var words []string
	for i, size := range []*int32{s.MinSize, s.DesiredCapacity, s.MaxSize} {
		if size != nil {
			words = append(words, fmt.Sprint([]string{"min ", "size ", "max "}[i], *size))
		}
	}
	return strings.Join(words, ", ")
}
