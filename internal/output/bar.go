package output

import (
	"fmt"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/drover-project/drover/internal/cloud"
	"github.com/drover-project/drover/internal/fleet"
	"github.com/drover-project/drover/internal/plan"
	"github.com/drover-project/drover/internal/plural"
)

// barCells is the width of the longest bar. In a larger group, one cell stands for several machines.
const barCells = 24

// bar is one row of machines. Each kind has a glyph of its own, so that it
// reads without colour.
type bar struct {
	label                                string
	kept, replaced, added, lost, missing int
	bounds                               *fleet.Size
	figure, note                         string
	evacuated                            bool
}

func (b bar) length() int {
	length := b.kept + b.replaced + b.added + b.lost + b.missing
	if b.bounds != nil {
		return max(length, b.bounds.Max)
	}
	return length
}

// draw renders the bar. longest is the length of the longest bar in the group, which sets the scale and the padding.
func (b bar) draw(longest int) string {
	width := min(longest, barCells)
	cellsFor := func(machines int) int { return (machines*width + longest - 1) / max(longest, 1) }
	var cells []string
	machines := 0
	for _, part := range []struct {
		count int
		glyph string
	}{{b.kept, green("█")}, {b.replaced, yellow("▒")}, {b.added, cyan("+")}, {b.lost, red("×")}, {b.missing, yellow("░")}} {
		// Every non-empty part gets at least one cell.
		for machines += part.count; part.count > 0; {
			if cells = append(cells, part.glyph); len(cells) >= cellsFor(machines) {
				break
			}
		}
	}
	for len(cells) < cellsFor(b.length()) {
		cells = append(cells, faint("·"))
	}
	if b.bounds != nil && b.bounds.Elastic() && b.bounds.Min > 0 {
		at := cellsFor(b.bounds.Min)
		return strings.Join(cells[:at], "") + "|" + strings.Join(cells[at:], "") + strings.Repeat(" ", max(width-len(cells), 0))
	}
	return strings.Join(cells, "") + strings.Repeat(" ", max(width+1-len(cells), 0))
}

func (p *page) bars(bars []bar) {
	longest, labelWidth, figureWidth := 0, 0, 0
	for _, b := range bars {
		longest = max(longest, b.length())
		labelWidth, figureWidth = max(labelWidth, len(b.label)), max(figureWidth, len([]rune(b.figure)))
	}
	for _, b := range bars {
		tail := describeBounds(b.bounds)
		if b.evacuated {
			tail = faint("evacuated")
		}
		if b.note != "" {
			tail = strings.TrimSpace(tail + "  " + b.note)
		}
		p.line("    %-*s  %s  %-*s  %s", labelWidth, b.label, b.draw(longest), figureWidth, b.figure, tail)
	}
}

func describeBounds(bounds *fleet.Size) string {
	switch {
	case bounds == nil:
		return ""
	case bounds.Elastic():
		return faint(fmt.Sprintf("min %d, max %d", bounds.Min, bounds.Max))
	}
	return faint(fmt.Sprintf("fixed at %d", bounds.Min))
}

// unitBar returns a unit's bar with its label and bounds. The caller fills in the machines.
func unitBar(m plan.Match) bar {
	b := bar{label: plural.Of(len(m.Zones()), "zone")}
	if len(m.Zones()) == 1 {
		b.label = m.Zones()[0]
	}
	if m.IsTwin() {
		b.label += " fallback"
	}
	if m.Want != nil {
		if b.bounds = new(m.Want.BoundsAt(time.Now())); m.Want.Evacuated {
			b.bounds, b.evacuated = nil, true
		}
		if m.Want.Group.Role == fleet.ControlPlane {
			b.label = m.Want.Slot + " " + b.label
		}
	}
	return b
}

// zoneBars returns a bar for each zone of a multi-zone unit, with the machines that are there now.
func zoneBars(u *cloud.Unit) []bar {
	if u == nil || len(u.Zones) < 2 || u.ByZone == nil {
		return nil
	}
	bars := make([]bar, len(u.Zones))
	for i, zone := range u.Zones {
		count := u.ByZone[zone]
		bars[i] = bar{label: "  " + zone, kept: count.Running, missing: count.Machines - count.Running, figure: strconv.Itoa(count.Running)}
		if slices.Contains(u.Unread, zone) {
			bars[i].figure, bars[i].note = "?", yellow("unknown")
		}
	}
	return bars
}
