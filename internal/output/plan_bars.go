package output

import (
	"fmt"
	"slices"
	"strconv"
	"strings"

	"github.com/drover-project/drover/internal/plan"
	"github.com/drover-project/drover/internal/slicesx"
)

// plannedBar shows what becomes of a unit's machines.
func plannedBar(u *plan.Unit) bar {
	b := unitBar(u.Match)
	shown := u.Shown()
	b.kept, b.replaced, b.added, b.lost, b.figure = u.Kept(), shown.Replaced, max(u.After-u.Now, shown.Added()), shown.Lost, nowAndAfter(shown)
	// The old and the new unit of a handover may have the same label.
	switch {
	case u.Handover == nil:
	case slices.Contains(u.Handover.From, u):
		b.note = "hands over"
	default:
		b.note = "takes over"
	}
	if u.Have != nil && u.Have.Problem != nil {
		b.note = strings.TrimSpace(b.note + "  " + red(Plain(u.Have.Problem.String())))
	}
	return b
}

// plannedZoneBars gives each zone's machines the fate of the unit's. Where those have
// several, and the plan does not say which zone meets which, a zone's machines are drawn as they are now.
func plannedZoneBars(u *plan.Unit) []bar {
	if u.Have == nil || u.ZoneTargets == nil || len(u.Steps) == 0 {
		return zoneBarsOfOneFate(u)
	}
	zones := slices.Compact(slices.Sorted(slices.Values(slices.Concat(u.Have.Zones, u.Want.Zones))))
	if len(zones) < 2 {
		return nil
	}
	moved := u.Moved
	return slicesx.Map(zones, func(zone string) bar {
		if slices.Contains(u.Have.Unread, zone) {
			return bar{label: "  " + zone, figure: "?", note: yellow("unknown")}
		}
		now, after := u.Have.ByZone[zone].Machines, u.ZoneTargets[zone]
		b := bar{label: "  " + zone, kept: min(now, after), added: max(after-now, 0), figure: nowAndAfter(plan.MachineCounts{Now: now, After: after})}
		b.replaced = min(now-b.kept, moved)
		if b.lost, moved = now-b.kept-b.replaced, moved-b.replaced; u.Replaced == u.Now-u.Lost {
			b.kept, b.replaced = 0, b.replaced+b.kept
		}
		return b
	})
}

func zoneBarsOfOneFate(u *plan.Unit) []bar {
	bars := zoneBars(u.Have)
	if u.Kept() == u.Now {
		return bars
	}
	for i, zone := range bars {
		machines := zone.kept + zone.missing
		bars[i] = bar{label: zone.label, figure: fmt.Sprintf("%d now", machines)}
		switch shown := u.Shown(); {
		case u.Now == shown.Replaced, u.Picks.Misplaced && !slices.Contains(u.Want.Zones, u.Have.Zones[i]):
			bars[i].replaced = machines
		case u.Now == shown.Lost:
			bars[i].lost = machines
		default:
			bars[i].kept = machines
		}
	}
	return bars
}

func nowAndAfter(f plan.MachineCounts) string {
	if f.Now == f.After {
		return strconv.Itoa(f.Now)
	}
	return fmt.Sprintf("%d → %d", f.Now, f.After)
}
