package asg

import (
	"bytes"
	"context"
	"maps"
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
)

// A schedule is two scheduled actions: one sets its bounds, and one puts the group's own back.

// actionDelay is how long after its time AWS may run a scheduled action.
const actionDelay = 2 * time.Minute

func wantedActions(u *layout.Unit) *doc.Node {
	actions := doc.Obj(nil)
	for _, s := range u.Schedules {
		action := func(cron string, bounds fleet.Size) *doc.Node {
			return doc.Obj(doc.Fields{
				"Recurrence": doc.Text(strings.Join(strings.Fields(cron), " ")), "TimeZone": doc.Text(cloud.Unless(s.TimeZone, "UTC")),
				"MinSize": doc.Count(bounds.Min), "MaxSize": doc.Count(bounds.Max),
			})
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
		action.StartTime = nil // AWS moves it on to each next run
	}
	return documentOf(action)
}

// boundsNow returns the bounds that the file's schedules give the unit now. An action that is due is left to AWS.
func boundsNow(u *layout.Unit, live *amazon.Group, actions []types.ScheduledUpdateGroupAction) fleet.Size {
	if earlier := u.BoundsAt(time.Now().Add(-actionDelay)); len(actions) > 0 && earlier == settingsOf(live).bounds {
		return earlier
	}
	return u.BoundsAt(time.Now())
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

// describeSchedules takes the group's own bounds from the actions that end a schedule, since one may be under way.
func describeSchedules(d *cloud.Description, actions []types.ScheduledUpdateGroupAction) {
	byName := map[string]types.ScheduledUpdateGroupAction{}
	for _, action := range actions {
		byName[aws.ToString(action.ScheduledActionName)] = action
	}
	for _, name := range slices.Sorted(maps.Keys(byName)) {
		s, usual, isPair := scheduleOf(name, byName[name], byName[name+fleet.EndSuffix])
		if isPair && (len(d.Schedules) == 0 || usual == *d.Size) {
			d.Schedules, d.Size = append(d.Schedules, s), &usual
			delete(byName, name)
			delete(byName, name+fleet.EndSuffix)
		}
	}
	if len(byName) > 0 {
		d.Remark("size", "these scheduled actions are not pairs of a start and its end, so they are not in the file, and stay: %s", amazon.Join(slices.Sorted(maps.Keys(byName))))
	}
}

// scheduleOf reports whether a schedule gives exactly these two actions.
func scheduleOf(name string, start, end types.ScheduledUpdateGroupAction) (s fleet.Schedule, usual fleet.Size, isPair bool) {
	usual = fleet.Size{Min: amazon.Int(end.MinSize), Max: amazon.Int(end.MaxSize)}
	bounds := fleet.Size{Min: amazon.Int(start.MinSize), Max: amazon.Int(start.MaxSize)}
	// In UTC no change of the clocks comes between the two.
	begins := fleet.Schedule{Cron: aws.ToString(start.Recurrence)}.Next(time.Now())
	ends := fleet.Schedule{Cron: aws.ToString(end.Recurrence)}.Next(begins)
	s = fleet.Schedule{
		Name: name, Cron: aws.ToString(start.Recurrence), Duration: fleet.Duration{Duration: ends.Sub(begins)},
		Min: &bounds.Min, Max: &bounds.Max, TimeZone: aws.ToString(start.TimeZone),
	}
	if begins.IsZero() || ends.IsZero() || bounds.Max > usual.Max {
		return s, usual, false
	}
	live := doc.Obj(doc.Fields{name: liveAction(start), name + fleet.EndSuffix: liveAction(end)})
	wanted := wantedActions(&layout.Unit{Size: usual, Schedules: []layout.Schedule{{Schedule: s, Size: bounds}}})
	return s, usual, bytes.Equal(awsDefaults.Live(live).JSON(), wanted.JSON())
}
