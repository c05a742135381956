package output

import (
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/drover-project/drover/internal/cloud"
	"github.com/drover-project/drover/internal/fleet"
	"github.com/drover-project/drover/internal/nodes"
	"github.com/drover-project/drover/internal/plan"
	"github.com/drover-project/drover/internal/plural"
	"github.com/drover-project/drover/internal/price"
	"github.com/drover-project/drover/internal/ptr"
	"github.com/drover-project/drover/internal/slicesx"
)

// FleetStatus is one fleet's units as they are.
type FleetStatus struct {
	Fleet  *fleet.Fleet
	Groups plan.Matching
	// FallbackSince holds, for each group, the start time of its oldest machine on fallback.
	FallbackSince map[string]time.Time
	// SinceErr says why FallbackSince is incomplete.
	SinceErr error
	// Nodes is keyed by provider ID. If the file names a cluster that did not answer, ClusterErr says why.
	Nodes      map[string]nodes.Node
	ClusterErr error
	// Unchecked says, for each group whose load balancers cannot be asked which machines serve, why not.
	Unchecked map[string]string
	// ListsMachines means that each machine is to be listed, and that its Facts have been read. Ages are relative to ReadAt.
	ListsMachines bool
	ReadAt        time.Time
	// Costs is keyed by group, and set only with --cost. PriceNote says where the prices come from.
	// CostWarning says why some are unknown.
	Costs                  map[string]*price.Monthly
	PriceNote, CostWarning string
}

// Status is the status of every fleet of a run.
type Status []FleetStatus

// Text returns the status for a terminal.
func (s Status) Text() string {
	var out page
	var running, missing, outdated, unknown int
	for _, f := range s {
		out.fleetStatus(f, false)
		for _, g := range f.Groups {
			status := groupStatusOf(f, g)
			running, missing = running+status.Running, missing+status.missing()
			for _, u := range status.Units {
				if outdated += u.Outdated; u.Unknown {
					unknown++
				}
			}
		}
	}
	if total := s.totalCost(); total != "" {
		out.line("%s\n", total)
	}
	out.warnings(s.warnings())
	summary := fmt.Sprintf("%s %d running, %d missing, %d outdated.", bold("Machines:"), running, missing, outdated)
	if unknown > 0 {
		summary += " " + yellow("Unknown: "+plural.Of(unknown, "unit")+".")
	}
	out.line("%s", summary)
	return out.String()
}

// IsShort reports whether a group lacks machines, or may lack some because one of its zones could not be read.
func (s Status) IsShort() bool {
	return slices.ContainsFunc(s.JSON().Groups, func(g groupStatus) bool {
		return g.Missing > 0 || len(g.Unread) > 0 && g.Moving || len(slicesx.Without(g.Unread, g.Evacuated)) > 0
	})
}

func (s Status) warnings() []string {
	warnings := []string{}
	fleetNames := FleetNames(slicesx.Map(s, func(f FleetStatus) *fleet.Fleet { return f.Fleet }))
	for _, f := range s {
		prefix := ""
		if len(s) > 1 {
			prefix = fleetNames[f.Fleet] + "/"
		}
		if f.CostWarning != "" {
			warnings = append(warnings, fmt.Sprintf("fleet %s: %s", f.Fleet.Name, f.CostWarning))
		}
		if f.SinceErr != nil {
			warnings = append(warnings, fmt.Sprintf("fleet %s: cannot tell since when machines are on fallback: %v", f.Fleet.Name, f.SinceErr))
		}
		if f.ClusterErr != nil {
			warnings = append(warnings, fmt.Sprintf("fleet %s: cannot reach the cluster, so Node readiness is not checked; check kubernetes.context: %v", f.Fleet.Name, f.ClusterErr))
		}
		var unread []string
		for _, g := range f.Groups {
			if g.Spec != nil {
				unread = append(unread, slicesx.Within(slicesx.Without(g.Unread, g.Evacuated), g.Spec.Zones)...)
			}
		}
		if unread = slicesx.SortedSet(unread); len(unread) > 0 {
			zones := strings.Join(unread, ",")
			warnings = append(warnings, fmt.Sprintf("fleet %s: %s does not answer; `drover apply --evacuate %s` moves its share to the other zones", f.Fleet.Name, zones, zones))
		}
		for _, g := range f.Groups {
			name := prefix + g.Name
			if g.Moves() {
				warnings = append(warnings, fmt.Sprintf("group %s: its machines have yet to move between zones; run `drover apply`", name))
			} else if zone := idleZone(g); zone != "" {
				warnings = append(warnings, fmt.Sprintf("group %s: no machine serves in %s; if that zone is down, run `drover apply --evacuate %[2]s`", name, zone))
			}
			if slices.ContainsFunc(g.Matches, func(m plan.Match) bool { return ptr.Deref(m.Have).HandoverNote != "" }) {
				warnings = append(warnings, fmt.Sprintf("group %s: its handover is not finished; unless an apply is under way, run `drover apply`", name))
			}
			if why := f.Unchecked[g.Name]; why != "" {
				warnings = append(warnings, fmt.Sprintf("group %s: its machines may not serve: %s", name, why))
			}
			if g.Spec == nil {
				warnings = append(warnings, fmt.Sprintf("group %s is not in the file; apply --prune deletes it", name))
			}
			for _, err := range slices.Concat(g.Unsafe, g.Unsupported) {
				warnings = append(warnings, fmt.Sprintf("group %s: %v", name, err))
			}
		}
	}
	return slices.Compact(warnings)
}

// idleZone looks for a zone that may be down: the group has running machines there and none serves, while machines serve in
// another zone. It returns "" unless there is exactly one such zone.
func idleZone(g *plan.MatchedGroup) string {
	var idle, serving []string
	for _, match := range g.Matches {
		for _, m := range ptr.Deref(match.Have).Members {
			switch m.State {
			case cloud.NotReady:
				idle = append(idle, m.Zone)
			case cloud.Healthy:
				serving = append(serving, m.Zone)
			}
		}
	}
	idle = slicesx.SortedSet(slicesx.Without(idle, slices.Concat(serving, g.Evacuated, g.Unread)))
	if len(idle) != 1 || len(serving) == 0 || g.Spec == nil || g.Spec.Role == fleet.ControlPlane {
		return ""
	}
	return idle[0]
}

// fleetStatus draws a fleet's groups. With brief, it leaves the units' problems for the caller to report, and omits the healthy
// groups if there are many.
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
		heading := fmt.Sprintf("  %s  %d running", bold(Plain(g.Name)), status.Running)
		if !slices.ContainsFunc(status.Units, func(u unitStatus) bool { return !u.Unknown || u.Running > 0 }) && len(status.Units) > 0 {
			heading = fmt.Sprintf("  %s  %s", bold(Plain(g.Name)), yellow("unknown"))
		}
		if len(g.Evacuated) > 0 && g.Moves() {
			heading += ", " + red("not yet evacuated from "+strings.Join(g.Evacuated, ", "))
		} else if len(g.Evacuated) > 0 {
			heading += ", " + yellow("evacuated from "+strings.Join(g.Evacuated, ", "))
		}
		p.line("%s", heading)
		var bars []bar
		for i, u := range status.Units {
			b := unitBar(g.Matches[i])
			b.kept, b.missing = u.Running, max(u.Target-u.Running, 0)
			if b.figure, b.note = fmt.Sprint(u.Running), Plain(u.Name); u.Target != u.Running {
				b.figure = fmt.Sprintf("%d of %d", u.Running, u.Target)
			}
			if u.Unknown && u.Running+u.Target == 0 {
				b.figure, b.bounds, b.note = "?", nil, yellow("unknown  ")+b.note
			} else if !u.Exists && brief {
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
		p.cost(status.MonthlyCost, func(c *price.Monthly) string { return money(c.Now) })
		for _, u := range status.Units {
			if u.Problem != "" && !brief {
				p.line("    %s %s: %s", red("!"), Plain(u.Name), Plain(u.Problem))
			}
		}
		if f.ListsMachines {
			p.machines(status, f.ReadAt)
		} else if !brief {
			p.idleMachines(g)
		}
		p.line("")
	}
	if hidden > 0 {
		p.line("  %s running as planned\n", plural.Of(hidden, "group"))
	}
}

// idleMachines says why running machines do not serve, for the first few of them.
func (p *page) idleMachines(g *plan.MatchedGroup) {
	const most = 3
	var idle []cloud.Machine
	for _, m := range g.Matches {
		idle = append(idle, slicesx.Filter(ptr.Deref(m.Have).Members, func(m cloud.Machine) bool { return m.State == cloud.NotReady })...)
	}
	for _, m := range slicesx.First(idle, most) {
		p.line("    %s %s", red("!"), Plain(m.Why))
	}
	if len(idle) > most {
		p.line("    %s %d more do not serve; --machines lists them", red("!"), len(idle)-most)
	}
}
