package aws

import (
	"cmp"
	"slices"
	"time"

	"github.com/robfig/cron/v3"
)

// schedule is a scheduled action. A recurring action runs at its times. A one-off action is stored but never runs.
type schedule struct {
	AutoScalingGroupName, ScheduledActionName, ScheduledActionARN string
	Recurrence, TimeZone, StartTime, EndTime                      string `json:",omitempty"`
	MinSize, MaxSize, DesiredCapacity                             *int   `json:",omitempty"`
}

// next returns the action's first run after the given time, or the zero time if it has no valid recurrence or has expired.
func (s *schedule) next(after time.Time) time.Time {
	runs, err := cron.ParseStandard("CRON_TZ=" + cmp.Or(s.TimeZone, "UTC") + " " + s.Recurrence)
	if err != nil {
		return time.Time{}
	}
	if start, err := time.Parse(time.RFC3339, s.StartTime); err == nil && start.After(after) {
		after = start.Add(-time.Second)
	}
	next := runs.Next(after)
	if end, err := time.Parse(time.RFC3339, s.EndTime); err == nil && next.After(end) {
		return time.Time{}
	}
	return next
}

// runSchedules runs the actions that have come due since SchedulesRunTo, and schedules a turn for each action's next run.
func (t *turn) runSchedules() {
	g := t.g
	for _, s := range g.Schedules {
		isDue := !g.SchedulesRunTo.IsZero() && !s.next(g.SchedulesRunTo).IsZero() && !s.next(g.SchedulesRunTo).After(t.now)
		if least, most := valueOr(s.MinSize, g.Min), valueOr(s.MaxSize, g.Max); isDue && least <= most && !slices.Contains(g.Suspended, "ScheduledActions") {
			g.Min, g.Max = least, most
			g.setDesired(min(max(valueOr(s.DesiredCapacity, g.Desired), least), most))
		}
		if next := s.next(t.now); !next.IsZero() {
			g.wake(next)
		}
	}
	if len(g.Schedules) > 0 {
		g.SchedulesRunTo = t.now
	}
}

func (r *region) putSchedule(in schedule) (none, error) {
	g, err := r.groupToChange(in.AutoScalingGroupName)
	switch {
	case err != nil:
		return none{}, err
	case in.ScheduledActionName == "":
		return none{}, validationError("ScheduledActionName is required.")
	case in.MinSize == nil && in.MaxSize == nil && in.DesiredCapacity == nil:
		return none{}, validationError("At least one of MinSize, MaxSize and DesiredCapacity is required.")
	case in.Recurrence == "" && in.StartTime == "":
		return none{}, validationError("Either StartTime or Recurrence is required.")
	}
	for _, at := range []string{in.StartTime, in.EndTime} {
		if _, err := time.Parse(time.RFC3339, at); at != "" && err != nil {
			return none{}, validationError("'%s' is not a valid time.", at)
		}
	}
	g.SchedulesRunTo = r.now
	g.wake(r.now)
	if at := g.findSchedule(in.ScheduledActionName); at >= 0 {
		in.ScheduledActionARN, g.Schedules[at] = g.Schedules[at].ScheduledActionARN, &in
		return none{}, nil
	}
	in.ScheduledActionARN = r.arn("autoscaling", "scheduledUpdateGroupAction:"+r.newUUID()+":autoScalingGroupName/"+g.Name+":scheduledActionName/"+in.ScheduledActionName)
	g.Schedules = append(g.Schedules, &in)
	return none{}, nil
}

func (g *group) findSchedule(name string) int {
	return slices.IndexFunc(g.Schedules, func(s *schedule) bool { return s.ScheduledActionName == name })
}

type describeSchedulesInput struct {
	autoScalingPage
	AutoScalingGroupName string
	ScheduledActionNames []string
}

type schedulesOutput struct {
	ScheduledUpdateGroupActions []*schedule
	NextToken                   string
}

func (r *region) describeSchedules(in describeSchedulesInput) (*schedulesOutput, error) {
	groups, err := r.groupsToRead(in.AutoScalingGroupName)
	if err != nil {
		return nil, err
	}
	var found []*schedule
	for _, g := range groups {
		for _, s := range where(g.Schedules, func(s *schedule) bool { return selected(in.ScheduledActionNames, s.ScheduledActionName) }) {
			// AWS shows the next run of a recurring action as its start.
			shown := *s
			if next := s.next(r.now); !next.IsZero() {
				shown.StartTime = max(s.StartTime, next.UTC().Format(time.RFC3339))
			}
			found = append(found, &shown)
		}
	}
	key := func(s *schedule) string { return s.AutoScalingGroupName + " " + s.ScheduledActionName }
	found, next, err := paginate(r, found, key, in.page(), pageSizes{1, 50, 100})
	return &schedulesOutput{found, next}, err
}

func (r *region) deleteSchedule(in struct{ AutoScalingGroupName, ScheduledActionName string }) (none, error) {
	g, err := r.groupToChange(in.AutoScalingGroupName)
	if err != nil {
		return none{}, err
	}
	at := g.findSchedule(in.ScheduledActionName)
	if at < 0 {
		return none{}, validationError("Scheduled Update Group Action name not found - no such Scheduled Update Group Action: %s", in.ScheduledActionName)
	}
	g.Schedules = slices.Delete(g.Schedules, at, at+1)
	return none{}, nil
}
