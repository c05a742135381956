package layout

import (
	"time"

	"github.com/drover-project/drover/internal/fleet"
)

// Schedule is one of a group's schedules, as it applies to one unit.
type Schedule struct {
	fleet.Schedule
	// Size is the unit's bounds while the schedule is on.
	Size fleet.Size
}

func (u *Unit) takeShare(of, index int) {
	u.share.of, u.share.index = of, index
	for _, s := range u.Group.Schedules {
		total := s.Bounds(u.Group.Total())
		u.Schedules = append(u.Schedules, Schedule{s, fleet.Size{Min: u.ShareOf(total.Min), Max: u.ShareOf(total.Max)}})
	}
}

// ShareOf returns the unit's share of a count for the whole group, split in the same way as the group's
// size. It is 0 in an evacuated zone.
func (u *Unit) ShareOf(total int) int {
	if u.share.of == 0 {
		return 0
	}
	return Share(total, u.share.of, u.share.index)
}

// BoundsAt returns the unit's bounds at a time. On GCE, where schedules may overlap, the highest min counts.
func (u *Unit) BoundsAt(now time.Time) fleet.Size {
	bounds := u.Size
	for _, s := range u.Schedules {
		switch platform := u.Group.Fleet.Platform(); {
		case !s.IsOn(now, platform):
		case platform == fleet.AWS:
			return s.Size
		default:
			bounds.Min = max(bounds.Min, s.Size.Min)
		}
	}
	return bounds
}
