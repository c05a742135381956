package asg

import (
	"bytes"
	"context"
	"fmt"
	"maps"
	"math"
	"slices"
	"strings"
	"time"

	"github.com/aws/aws-sdk-go-v2/aws"
	"github.com/aws/aws-sdk-go-v2/service/autoscaling"
	"github.com/aws/aws-sdk-go-v2/service/autoscaling/types"

	"github.com/drover-project/drover/internal/cloud"
	"github.com/drover-project/drover/internal/cloud/amazon"
	"github.com/drover-project/drover/internal/cloud/doc"
	"github.com/drover-project/drover/internal/fleet"
	"github.com/drover-project/drover/internal/layout"
	"github.com/drover-project/drover/internal/ptr"
	"github.com/drover-project/drover/internal/slicesx"
)

// Each schedule in the file becomes two scheduled actions. One sets the schedule's bounds, and the other restores the group's own.

// actionDelay is how long after its time AWS may run a scheduled action.
const actionDelay = 2 * time.Minute

func wantedActions(u *layout.Unit) *doc.Node {
	actions := doc.Obj(nil)
	for _, s := range u.Schedules {
		action := func(cron string, bounds fleet.Size) *doc.Node {
			fields := doc.Fields{
				"Recurrence": doc.Text(strings.Join(strings.Fields(cron), " ")), "TimeZone": doc.Text(cloud.Unless(s.TimeZone, "UTC")), "MinSize": doc.Count(bounds.Min),
			}
			// Set the max only if the schedule has one. Setting it takes away the room that a roll has made for its extra machines.
			if s.Max != nil {
				fields["MaxSize"] = doc.Count(bounds.Max)
			}
			return doc.Obj(fields)
		}
		end, _ := s.EndCron() // it has been validated
		actions.Set(action(s.Cron, s.Size), s.Name)
		actions.Set(action(end, u.Size), s.Name+fleet.EndSuffix)
	}
	return actions
}

func liveAction(action types.ScheduledUpdateGroupAction) *doc.Node {
	action.AutoScalingGroupName, action.ScheduledActionName, action.ScheduledActionARN, action.Time = nil, nil, nil, nil
	if aws.ToString(action.Recurrence) != "" {
		action.StartTime = nil // AWS advances it to the next run each time
	}
	return documentOf(action)
}

// boundsNow returns the bounds that the file's schedules give the unit now.
// If an action is due and AWS has not run it yet, boundsNow returns the earlier bounds and leaves the change to AWS.
func boundsNow(u *layout.Unit, live *amazon.Group, actions []types.ScheduledUpdateGroupAction) fleet.Size {
	isDue := func(a types.ScheduledUpdateGroupAction) bool {
		return a.StartTime != nil && !a.StartTime.After(time.Now())
	}
	if earlier := u.BoundsAt(time.Now().Add(-actionDelay)); slices.ContainsFunc(actions, isDue) && earlier == settingsOf(live).bounds {
		return earlier
	}
	return u.BoundsAt(time.Now())
}

// cutSoon returns a scheduled action that will lower the group's max below size within the given time, or nil.
func (r *record) cutSoon(size int, within time.Duration) *types.ScheduledUpdateGroupAction {
	if slices.Contains(r.group.Suspended(), scheduledActions) {
		return nil
	}
	for _, a := range r.actions {
		isAhead := a.StartTime != nil && time.Since(*a.StartTime) < actionDelay
		if a.MaxSize != nil && int(*a.MaxSize) < size && isAhead && time.Until(*a.StartTime) < within {
			return &a
		}
	}
	return nil
}

// awaitCut returns Busy if a scheduled action is about to lower the max below what the batch needs.
// AWS would meet the lower max by terminating old machines while their replacements are still booting.
func (p *Provider) awaitCut(ctx context.Context, order cloud.Order) error {
	const batchTime = 10 * time.Minute
	r := *recordOf(order.Have)
	// A read of the unit has its actions only if the file declares schedules, but anyone may have made one.
	if !p.declares(order.Have, Schedules) {
		err := p.mayListActions.Try(func() (err error) {
			r.actions, err = p.api.ScheduledActions(ctx, order.Have.Name)
			return err
		})
		if err != nil {
			return amazon.Conflicting(err)
		}
	}
	within := min(batchTime, order.Want.Group.Rollout.Timeout.Or(batchTime))
	if cut := r.cutSoon(order.Have.Target+order.Have.Surplus+len(order.Machines), within); cut != nil && *cut.MaxSize > 0 {
		return &cloud.Error{Kind: cloud.Busy, Call: "add machines to " + order.Have.String(),
			Cause: fmt.Errorf("scheduled action %s lowers its max at %s", *cut.ScheduledActionName, cut.StartTime.Format(time.RFC3339))}
	}
	return nil
}

// checkCuts refuses a handover if a schedule that the file has dropped or changed would shrink the predecessors in the meantime.
// A handover does not edit the predecessors, so their old scheduled actions still run.
func checkCuts(want *layout.Unit, predecessors []*cloud.Unit) error {
	const handoverTime = 2 * time.Hour
	for _, old := range predecessors {
		cut := recordOf(old).cutSoon(old.Target, handoverTime)
		if cut == nil || !declared.IsNoted(amazon.LedgerOf(want.Group.Name, tagsOf(old)).Originals, Schedules, *cut.ScheduledActionName) {
			continue
		}
		allowed, wanted := 0, want.Group.Total().Max
		for _, u := range predecessors {
			allowed += amazon.Int(ptr.Deref(recordOf(u).cutSoon(math.MaxInt, time.Until(*cut.StartTime)+time.Second)).MaxSize)
		}
		for _, s := range want.Group.Schedules {
			if s.IsOn(*cut.StartTime, fleet.AWS) {
				wanted = s.Bounds(want.Group.Total()).Max
			}
		}
		if old.Mark.Slot == want.Slot {
			wanted = want.BoundsAt(*cut.StartTime).Max
		}
		if allowed < wanted {
			return fmt.Errorf("schedule %q would still shrink %s at %s, while it hands over; apply the change of schedules by itself first",
				*cut.ScheduledActionName, old.Name, cut.StartTime.Format(time.RFC3339))
		}
	}
	return nil
}

func (p *Provider) putAction(ctx context.Context, group, name string, action *doc.Node) error {
	in := requestOf[autoscaling.PutScheduledUpdateGroupActionInput](action)
	in.AutoScalingGroupName, in.ScheduledActionName = &group, &name
	return amazon.Do(ctx, "put scheduled action "+name, p.api.AutoScaling.PutScheduledUpdateGroupAction, in)
}

func (p *Provider) deleteAction(ctx context.Context, group, name string) error {
	return amazon.Do(ctx, "delete scheduled action "+name, p.api.AutoScaling.DeleteScheduledAction,
		&autoscaling.DeleteScheduledActionInput{AutoScalingGroupName: &group, ScheduledActionName: &name})
}

// describeSchedules imports each pair of a start action and its end action as a schedule. The end action gives the group's usual size.
func describeSchedules(d *cloud.Description, actions []types.ScheduledUpdateGroupAction) {
	byName := map[string]types.ScheduledUpdateGroupAction{}
	for _, action := range actions {
		byName[aws.ToString(action.ScheduledActionName)] = action
	}
	// Actions that set a max come first, because their end actions show the group's own max.
	names := slices.Sorted(maps.Keys(byName))
	slices.SortStableFunc(names, func(a, b string) int { return slicesx.TrueFirst(byName[a].MaxSize != nil, byName[b].MaxSize != nil) })
	for _, name := range names {
		s, usual, isPair := scheduleOf(name, byName[name], byName[name+fleet.EndSuffix], d.Size.Max)
		if isPair && (len(d.Schedules) == 0 || usual == *d.Size) {
			d.Schedules, d.Size = append(d.Schedules, s), &usual
			delete(byName, name)
			delete(byName, name+fleet.EndSuffix)
		}
	}
	slices.SortFunc(d.Schedules, func(a, b fleet.Schedule) int { return strings.Compare(a.Name, b.Name) })
	if len(byName) > 0 {
		d.Remark("size", "these scheduled actions are not pairs of a start and its end, so they are not in the file, and stay: %s", amazon.Join(slices.Sorted(maps.Keys(byName))))
	}
}

// scheduleOf turns a start and an end action into a schedule and the group's usual bounds.
// isPair reports whether applying that schedule would produce exactly these two actions.
func scheduleOf(name string, start, end types.ScheduledUpdateGroupAction, liveMax int) (s fleet.Schedule, usual fleet.Size, isPair bool) {
	usual = fleet.Size{Min: amazon.Int(end.MinSize), Max: amazon.Int(end.MaxSize)}
	bounds := fleet.Size{Min: amazon.Int(start.MinSize), Max: amazon.Int(start.MaxSize)}
	// The duration is computed in UTC, so that no daylight saving change falls between the two times.
	begins := fleet.Schedule{Cron: aws.ToString(start.Recurrence)}.Next(time.Now())
	ends := fleet.Schedule{Cron: aws.ToString(end.Recurrence)}.Next(begins)
	s = fleet.Schedule{
		Name: name, Cron: aws.ToString(start.Recurrence), Duration: fleet.Duration{Duration: ends.Sub(begins)},
		Min: &bounds.Min, Max: &bounds.Max, TimeZone: aws.ToString(start.TimeZone),
	}
	if start.MaxSize == nil {
		s.Max, bounds.Max, usual.Max = nil, liveMax, liveMax
	}
	if begins.IsZero() || ends.IsZero() || bounds.Max > usual.Max {
		return s, usual, false
	}
	live := doc.Obj(doc.Fields{name: liveAction(start), name + fleet.EndSuffix: liveAction(end)})
	wanted := wantedActions(&layout.Unit{Size: usual, Schedules: []layout.Schedule{{Schedule: s, Size: bounds}}})
	return s, usual, bytes.Equal(awsDefaults.Live(live).JSON(), wanted.JSON())
}
