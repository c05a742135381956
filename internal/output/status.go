package output

import (
	"fmt"
	"slices"
	"time"

	"github.com/drover-project/drover/internal/fleet"
	"github.com/drover-project/drover/internal/plan"
)

// FleetStatus is one fleet's units as they are.
type FleetStatus struct {
	Fleet  *fleet.Fleet
	Groups plan.Matching
	// FallbackSince holds, by group, when its oldest machine on fallback started.
	FallbackSince map[string]time.Time
	// SinceErr is why it lacks some.
	SinceErr error
}

// Status is the status of every fleet of a run.
type Status []FleetStatus

// Text returns the status for a terminal.
func (s Status) Text() string {
	var out page
	var running, missing, outdated int
	for _, f := range s {
		out.fleetStatus(f, false)
		for _, g := range f.Groups {
			status := groupStatusOf(f, g)
			running, missing = running+status.Running, missing+status.missing()
			for _, u := range status.Units {
				outdated += u.Outdated
			}
		}
	}
	out.warnings(s.warnings())
	out.line("%s %d running, %d missing, %d outdated.", bold("Machines:"), running, missing, outdated)
	return out.String()
}

func (s Status) warnings() []string {
	warnings := []string{}
	for _, f := range s {
		if f.SinceErr != nil {
			warnings = append(warnings, fmt.Sprintf("fleet %s: cannot tell since when machines are on fallback: %v", f.Fleet.Name, f.SinceErr))
		}
		for _, g := range f.Groups {
			if g.Spec == nil {
				warnings = append(warnings, fmt.Sprintf("group %s is not in the file; apply --prune deletes it", g.Name))
			}
			for _, err := range slices.Concat(g.Unsafe, g.Unsupported) {
				warnings = append(warnings, fmt.Sprintf("group %s: %v", g.Name, err))
			}
		}
	}
	return slices.Compact(warnings)
}

// fleetStatus draws a fleet's groups. A brief one leaves problems to the caller,
// and a long list of healthy groups out.
func (p *page) fleetStatus(f FleetStatus, brief bool) {
	p.fleetHeading(f.Fleet, f.Fleet.Access().Account)
	groups, hidden := []*plan.MatchedGroup(f.Groups), 0
	if brief {
		groups, hidden = worthShowing(groups, func(g *plan.MatchedGroup) bool {
			return groupStatusOf(f, g).missing() == 0
		})
	}
	for _, g := range groups {
		status := groupStatusOf(f, g)
		p.line("  %s  %d running", bold(Plain(g.Name)), status.Running)
		var bars []bar
		for i, u := range status.Units {
			b := unitBar(g.Matches[i])
			b.kept, b.missing = u.Running, max(u.Target-u.Running, 0)
			if b.figure, b.note = fmt.Sprint(u.Running), Plain(u.Name); u.Target != u.Running {
				b.figure = fmt.Sprintf("%d of %d", u.Running, u.Target)
			}
			if !u.Exists && brief {
				b.note += yellow(" not seen")
			} else if !u.Exists {
				b.note += yellow(" does not exist")
			} else if u.Outdated > 0 {
				b.note += yellow(fmt.Sprintf("  %d outdated", u.Outdated))
			}
			bars = append(append(bars, b), zoneBars(g.Matches[i].Have)...)
		}
		p.bars(bars)
		p.fallback(status.Fallback)
		for _, u := range status.Units {
			if u.Problem != "" && !brief {
				p.line("    %s %s: %s", red("!"), Plain(u.Name), Plain(u.Problem))
			}
		}
		p.line("")
	}
	if hidden > 0 {
		p.line("  %s running as planned\n", Count(hidden, "group"))
	}
}
