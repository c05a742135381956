package output

import (
	"fmt"
	"slices"
	"strconv"
	"strings"

	"github.com/drover-project/drover/internal/plan"
)

// plannedBar shows what becomes of a unit's machines.
func plannedBar(u *plan.Unit) bar {
	b := unitBar(u.Match)
	b.kept, b.replaced, b.added, b.lost, b.figure = u.Kept(), u.Replaced, u.Added(), u.Lost, nowAndAfter(u.MachineCounts)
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

// plannedZoneBars gives each zone's machines the fate of the unit's. Where
// those have several, the plan does not say which zone meets which, so they are only counted.
func plannedZoneBars(u *plan.Unit) []bar {
	bars := zoneBars(u.Have)
	if u.Kept() == u.Now {
		return bars
	}
	for i, zone := range bars {
		machines := zone.kept + zone.missing
		bars[i] = bar{label: zone.label, figure: fmt.Sprintf("%d now", machines)}
		switch u.Now {
		case u.Replaced:
			bars[i].replaced = machines
		case u.Lost:
			bars[i].lost = machines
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
