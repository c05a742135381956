package fleet

import (
	"cmp"
	"errors"
	"fmt"
	"math/bits"
	"strconv"
	"strings"
	"sync"
	"time"
	_ "time/tzdata" // a container image may have no time zones

	"github.com/robfig/cron/v3"
)

// Schedule gives a group different bounds during a recurring period. One such period is called a run.
type Schedule struct {
	Name     string   `json:"name" jsonschema:"required" doc:"The schedule's name in the cloud and in plans."`
	Cron     string   `json:"cron" jsonschema:"required" doc:"When each period starts: minute, hour, day of the month, month and day of the week."`
	Duration Duration `json:"duration" jsonschema:"required" doc:"How long each period lasts."`
	Min      *int     `json:"min" doc:"The whole group's minimum size while the schedule is active."`
	Max      *int     `json:"max" doc:"The whole group's maximum size while the schedule is active. AWS only."`
	TimeZone string   `json:"timeZone" doc:"A name such as Europe/Berlin. Default: UTC."`
}

// Bounds returns the bounds of the whole group during a run, given its usual bounds.
func (s Schedule) Bounds(usual Size) Size {
	most := *cmp.Or(s.Max, &usual.Max)
	return Size{Min: *cmp.Or(s.Min, new(min(usual.Min, most))), Max: most}
}

func (s Schedule) parse(expression string) (*cron.SpecSchedule, error) {
	zone, err := loadZone(s.TimeZone)
	if err != nil || s.TimeZone == "Local" {
		return nil, errTimeZone
	}
	if len(strings.Fields(expression)) != 5 || strings.ContainsAny(expression, "@=?") {
		return nil, errors.New("it has five fields, as in \"0 8 * * MON-FRI\"")
	}
	parsed, err := cron.ParseStandard(expression)
	if err != nil {
		return nil, err
	}
	spec := parsed.(*cron.SpecSchedule) // only an expression with @ is of another type
	spec.Location = zone
	return spec, nil
}

// zones caches each *time.Location by name, because loading one reads the disk.
var zones sync.Map

func loadZone(name string) (*time.Location, error) {
	if zone, known := zones.Load(name); known {
		return zone.(*time.Location), nil
	}
	zone, err := time.LoadLocation(name)
	if err == nil {
		zones.Store(name, zone)
	}
	return zone, err
}

var errTimeZone = errors.New("this is not a time zone; one looks like Europe/Berlin, and letter case matters")

// Next returns the first start after a time, in the schedule's zone. It is zero if there is none.
func (s Schedule) Next(after time.Time) time.Time {
	spec, err := s.parse(s.Cron)
	if err != nil {
		return time.Time{}
	}
	return spec.Next(after.In(spec.Location))
}

// End returns the end of the run that has this start. AWS ends a run by wall-clock time, so there a change of daylight saving time makes
// the run an hour longer or shorter.
func (s Schedule) End(start time.Time, platform Platform) time.Time {
	if platform != AWS {
		return start.Add(s.Duration.Duration)
	}
	return time.Date(start.Year(), start.Month(), start.Day(), start.Hour(), start.Minute()+int(s.Duration.Minutes()), 0, 0, start.Location())
}

// Run returns the run that is under way at a time, or else the next. Both are zero if there is none.
func (s Schedule) Run(now time.Time, platform Platform) (start, end time.Time) {
	for start = s.Next(now.Add(-s.Duration.Duration - 2*time.Hour)); !start.IsZero(); start = s.Next(start) {
		if end = s.End(start, platform); end.After(now) {
			return start, end
		}
	}
	return time.Time{}, time.Time{}
}

// IsOn reports whether a run is under way.
func (s Schedule) IsOn(now time.Time, platform Platform) bool {
	start, _ := s.Run(now, platform)
	return !start.IsZero() && !start.After(now)
}

// EndCron returns a cron expression that matches the end of each run. It fails if it cannot express the ends as one.
func (s Schedule) EndCron() (string, error) {
	spec, err := s.parse(s.Cron)
	if err != nil {
		return "", err
	}
	fields, carry := strings.Fields(s.Cron), int(s.Duration.Minutes())
	for i, unit := range []struct {
		values uint64
		count  int
	}{{spec.Minute, 60}, {spec.Hour, 24}} {
		if carry == 0 {
			break
		}
		if bits.OnesCount64(unit.values) != 1 {
			return "", errors.New("give it one minute and one hour")
		}
		sum := bits.TrailingZeros64(unit.values) + carry
		fields[i], carry = strconv.Itoa(sum%unit.count), sum/unit.count
	}
	if carry > 0 && (fields[2] != "*" || fields[3] != "*") {
		return "", errors.New("end it before midnight, or give it only days of the week")
	}
	if carry > 0 && fields[4] != "*" {
		var days []string
		for day := range 7 {
			if spec.Dow&(1<<((day+7-carry%7)%7)) != 0 {
				days = append(days, strconv.Itoa(day))
			}
		}
		fields[4] = strings.Join(days, ",")
	}
	return strings.Join(fields, " "), nil
}

// Describe says in words what bounds the schedule sets, and when it next applies.
func (s Schedule) Describe(g *Group, now time.Time) string {
	const layout = "Mon 2 Jan 15:04"
	bounds := s.Bounds(g.Total())
	what := fmt.Sprint("min ", bounds.Min)
	if s.Max != nil {
		what += fmt.Sprint(", max ", bounds.Max)
	}
	start, end := s.Run(now, g.Fleet.Platform())
	if s.IsOn(now, g.Fleet.Platform()) {
		return fmt.Sprintf("%s now, until %s (%s); next from %s", what, end.Format(layout), end.Location(), s.Next(now).Format(layout))
	}
	return fmt.Sprintf("%s next from %s to %s (%s)", what, start.Format(layout), end.Format(layout), end.Location())
}
