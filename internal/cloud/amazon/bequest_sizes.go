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

// share says how to turn the sizes in the predecessors' schedules and warm pools into an Heir's.
// The predecessors' sizes are added up, and the heir gets part number index out of `of` even parts.
type share struct {
	// from holds the predecessors whose sizes are added up. No two of them share a zone.
	from      []*Group
	index, of int
}

// keepsLayout reports whether the heir covers the same part of the group as its oldest predecessor.
// It is false, for example, when a regional unit is split into one unit for each zone.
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

// size returns the heir's part of the sum of the sizes. It returns nil if any of them is unset.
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

// timing returns a key for matching scheduled actions, whatever their names.
// Two actions have the same key if they run at the same times and set the same fields among min, max and desired capacity.
func timing(s types.ScheduledUpdateGroupAction) string {
	when := aws.ToString(s.Recurrence)
	if when == "" {
		when = aws.ToTime(s.StartTime).String()
	}
	return fmt.Sprint(when, aws.ToString(s.TimeZone), aws.ToTime(s.EndTime), s.MinSize == nil, s.MaxSize == nil, s.DesiredCapacity == nil)
}

// addSchedules adds the predecessors' scheduled actions that the heir lacks, with the heir's share of their sizes.
// Actions with the same timing merge into one. theirs[i] holds the actions of s.from[i].
func (b *Bequest) addSchedules(s share, own []types.ScheduledUpdateGroupAction, theirs [][]types.ScheduledUpdateGroupAction) {
	for _, action := range slices.Concat(theirs...) {
		isAlike := func(other types.ScheduledUpdateGroupAction) bool { return timing(other) == timing(action) }
		hasBegun := !aws.ToTime(action.StartTime).After(time.Now())
		if slices.ContainsFunc(slices.Concat(own, b.schedules), isAlike) || hasBegun && aws.ToString(action.Recurrence) == "" {
			continue
		}
		// A predecessor that lacks the action contributes its current sizes, since it would have kept them.
		var alike []types.ScheduledUpdateGroupAction
		for i, g := range s.from {
			kept := types.ScheduledUpdateGroupAction{MinSize: g.MinSize, MaxSize: g.MaxSize, DesiredCapacity: g.DesiredCapacity}
			alike = append(alike, append(slicesx.Filter(theirs[i], isAlike), kept)[0])
		}
		if hasBegun {
			action.StartTime = nil // AWS refuses a start time in the past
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
