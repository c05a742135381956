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
	// The old and the new unit of a handover may have the same label, so a note tells them apart.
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

// plannedZoneBars shows what becomes of each zone's machines.
func plannedZoneBars(u *plan.Unit) []bar {
	if u.Have == nil || u.ZoneTargets == nil || len(u.Steps) == 0 {
		return dealtZoneBars(u)
	}
	zones := slicesx.SortedSet(slices.Concat(u.Have.Zones, u.Want.Zones))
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

// dealtZoneBars returns the zone bars of a unit for which the plan sets no size per zone. It first marks the machines that are
// already picked for replacement. It takes the rest from the fullest zone first, which is the order in which they go.
func dealtZoneBars(u *plan.Unit) []bar {
	bars := zoneBars(u.Have)
	if u.Kept() == u.Now || len(bars) == 0 {
		return bars
	}
	shown, at := u.Shown(), map[string]*bar{}
	for i, zone := range bars {
		machines := zone.kept + zone.missing
		bars[i] = bar{label: zone.label, kept: machines, figure: fmt.Sprintf("%d now", machines)}
		at[u.Have.Zones[i]] = &bars[i]
	}
	for _, m := range u.Have.Members {
		isPicked := m.Requested || m.Outdated && m.Exists() && !u.Picks.Only && shown.Lost == 0 || u.Picks.Misplaced && !slices.Contains(u.Want.Zones, m.Zone)
		if b := at[m.Zone]; isPicked && b != nil && b.kept > 0 && shown.Replaced > 0 {
			b.kept, b.replaced, shown.Replaced = b.kept-1, b.replaced+1, shown.Replaced-1
		}
	}
	for n := range shown.Lost + shown.Replaced {
		zone := slices.MaxFunc(u.Have.Zones, func(a, b string) int { return at[a].kept - at[b].kept })
		switch b := at[zone]; {
		case b.kept == 0:
		case n < shown.Lost:
			b.kept, b.lost = b.kept-1, b.lost+1
		default:
			b.kept, b.replaced = b.kept-1, b.replaced+1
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
