package compute

import (
	"cmp"
	"encoding/json"
	"time"

	"github.com/robfig/cron/v3"
)

type scalingSchedule struct {
	Schedule, TimeZone               string
	DurationSec, MinRequiredReplicas int
	Disabled                         bool
}

// followSchedules sets a.Scheduled to the highest minimum among the active schedules. It also arranges an evaluation for
// when a schedule next starts or ends.
func (s *Service) followSchedules(a *autoscaler) {
	var schedules map[string]scalingSchedule
	_ = json.Unmarshal(a.Policy.ScalingSchedules, &schedules) // fails if the autoscaler has no schedules
	var next time.Time
	a.Scheduled = 0
	for _, schedule := range schedules {
		starts, err := cron.ParseStandard("CRON_TZ=" + cmp.Or(schedule.TimeZone, "UTC") + " " + schedule.Schedule)
		if err != nil || schedule.Disabled {
			continue // a schedule with a year field does not parse, so it never starts
		}
		duration := time.Duration(schedule.DurationSec) * time.Second
		edge := starts.Next(s.now.Add(-duration))
		if edge.IsZero() {
			continue
		}
		if !edge.After(s.now) {
			a.Scheduled, edge = max(a.Scheduled, schedule.MinRequiredReplicas), edge.Add(duration)
		}
		if next.IsZero() || edge.Before(next) {
			next = edge
		}
	}
	if !next.Equal(a.NextEdge) {
		a.NextEdge = next
		s.bookEdge(a)
	}
}

func (s *Service) bookEdge(a *autoscaler) {
	if edge := a.NextEdge; !edge.IsZero() {
		s.agenda.add(edge, func() {
			if a.NextEdge.Equal(edge) && s.autoscalerOf[a.Target] == a {
				s.wakeAutoscaler(a)
			}
		})
	}
}
