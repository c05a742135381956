package fleet

import (
	"errors"
	"slices"
	"strings"
	"time"
)

const (
	// maxSchedules keeps a group within AWS's limit of 125 scheduled actions. Each schedule needs two.
	maxSchedules     = 60
	shortestSchedule = 5 * time.Minute
	longestSchedule  = 14 * 24 * time.Hour
	// EndSuffix ends the name of the scheduled action that ends a schedule on AWS.
	EndSuffix = "-end"
)

// checkedFrom is the start of the year over which schedules are checked. It is fixed, so that a file's validity does
// not depend on today's date.
var checkedFrom = time.Date(2028, 1, 1, 0, 0, 0, 0, time.UTC)

func checkSchedules(g *Group, r *Report) {
	at := g.Source.At("schedules")
	switch platform := g.Fleet.Platform(); {
	case len(g.Schedules) == 0 || !g.Sound() && !g.LooksUpZones():
		return
	case platform.InCluster():
		r.Errorf(at, "%s has no schedules; scale the workloads on one, and the autoscaler follows", strings.ToUpper(string(platform)))
		return
	case g.Role == ControlPlane:
		r.Errorf(at, "a control plane takes no schedules")
		return
	case len(g.Schedules) > maxSchedules:
		r.Errorf(at, "a group has at most %d schedules", maxSchedules)
		return
	case slices.Contains(g.AWS.SuspendProcesses, "ScheduledActions"):
		r.Errorf(at, "no schedule runs while aws.suspendProcesses has ScheduledActions")
	}
	var sound []Schedule
	for i, s := range g.Schedules {
		checkName(s.Name, at.Index(i), r.Errorf)
		if slices.ContainsFunc(g.Schedules[:i], func(other Schedule) bool {
			return strings.TrimSuffix(other.Name, EndSuffix) == strings.TrimSuffix(s.Name, EndSuffix)
		}) {
			r.Errorf(at.Index(i).At("name"), "schedule %q is repeated, or differs from another only by %s", s.Name, EndSuffix)
		}
		if !checkSchedule(g, s, at.Index(i), r) || g.Fleet.Platform() != AWS {
			continue
		}
		if other, when := firstClash(s, sound); other != "" {
			r.Errorf(at.Index(i), "schedule %s starts while %s lasts or just as it ends, for example on %s; on AWS the first to end would end both, so leave at least a minute between them",
				s.Name, other, when.Format("Mon 2 Jan 15:04"))
		}
		sound = append(sound, s)
	}
}

// checkSchedule checks one schedule. It reports whether the schedule's starts and ends can be computed.
func checkSchedule(g *Group, s Schedule, at Source, r *Report) bool {
	usual, onAWS := g.Total(), g.Fleet.Platform() == AWS
	switch bounds := s.Bounds(usual); {
	case s.Max != nil && !onAWS:
		r.Errorf(at.At("max"), "a GCE schedule only raises the min; to have the group sleep, lower its min and add a schedule for the hours in which it works")
	case s.Min == nil && s.Max == nil:
		r.Errorf(at, "a schedule needs min, or on AWS max")
	case max(bounds.Min, bounds.Max) > usual.Max:
		r.Errorf(at, "a schedule cannot go above the group's max of %d; raise that", usual.Max)
	case bounds.Min > bounds.Max:
		r.Errorf(at.At("min"), "min %d is above max %d", bounds.Min, bounds.Max)
	case !onAWS && bounds.Min <= usual.Min:
		r.Warnf(at.At("min"), "a GCE schedule only raises the min, and the group's is %d already", usual.Min)
	case bounds.Max < usual.Max && g.IsWorker():
		r.Warnf(at.At("max"), "when this max begins, AWS removes nodes without draining them")
	}
	_, err := s.parse(s.Cron)
	switch d := s.Duration.Duration; {
	case !at.Has("cron") || !at.Has("duration"):
	case errors.Is(err, errTimeZone):
		r.Errorf(at.At("timeZone"), "%v", err)
	case err != nil:
		r.Errorf(at.At("cron"), "this is not a cron expression: %v", err)
	case s.Next(checkedFrom).IsZero():
		r.Errorf(at.At("cron"), "no day matches this")
	case d < shortestSchedule || d > longestSchedule || d%time.Minute != 0:
		r.Errorf(at.At("duration"), "a schedule lasts whole minutes, from 5m to %dh", int(longestSchedule.Hours()))
	default:
		if _, err = s.EndCron(); err != nil && onAWS {
			r.Errorf(at.At("cron"), "AWS needs a second cron expression to end a schedule, and drover cannot derive one from this cron and duration; %v", err)
		}
		return err == nil
	}
	return false
}

// firstClash finds the first run of s that overlaps or touches a run of another schedule, or the next run of s itself. It returns the
// name of that schedule, or "" if there is no clash.
func firstClash(s Schedule, others []Schedule) (name string, when time.Time) {
	const mostRuns = 400 // a year of daily ones
	start := s.Next(checkedFrom)
	for i := 0; i < mostRuns && !start.IsZero() && start.Before(checkedFrom.AddDate(1, 0, 0)); i++ {
		end, next := s.End(start, AWS), s.Next(start)
		if !next.IsZero() && !next.After(end) {
			return s.Name, next
		}
		for _, other := range others {
			if theirs, _ := other.Run(start.Add(-time.Second), AWS); !theirs.IsZero() && !theirs.After(end) {
				return other.Name, start
			}
		}
		start = next
	}
	return "", time.Time{}
}
