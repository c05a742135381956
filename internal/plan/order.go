package plan

import (
	"cmp"
	"fmt"
	"slices"

	"github.com/drover-project/drover/internal/fleet"
	"github.com/drover-project/drover/internal/slicesx"
)

// order sets the groups that a group must wait for, from rollout.after. It refuses the plan if one of them is in a fleet
// that is not in this run, unless --group names the waiting group.
func (p *Planner) order(out *Plan, g *Group) {
	if g.Spec == nil || p.Destroy || p.total != nil {
		return
	}
	g.After = g.Spec.After
	if len(g.Spec.AfterUnknown) > 0 && len(g.Steps()) > 0 && !slices.Contains(p.Groups, g.Name) {
		out.Refuse(fmt.Sprintf("group %s: it follows %s, whose fleet is not in this run; pass that fleet's file too, or name this group with --group to go ahead alone",
			g.Name, g.Spec.AfterUnknown[0]))
	}
}

// Stage applies rollout.after across all the plans of one run. It drops the changes of each group that follows a paused
// group, directly or not. It warns if --group leaves out a group that another follows.
func Stage(plans []*Plan) {
	planned := map[*fleet.Group]*Group{}
	for _, p := range plans {
		for _, g := range p.Groups {
			planned[g.Spec] = g
		}
	}
	paused := map[*Group]*fleet.Group{}
	var pausedBefore func(*Group) *fleet.Group
	pausedBefore = func(g *Group) *fleet.Group {
		if found, known := paused[g]; known {
			return found
		}
		var found *fleet.Group
		for _, spec := range g.After {
			if earlier := planned[spec]; earlier != nil && spec.Rollout.Paused && slices.ContainsFunc(earlier.Units, func(u *Unit) bool { return u.Deferred }) {
				found = spec
			} else if earlier != nil {
				found = cmp.Or(found, pausedBefore(earlier))
			}
		}
		paused[g] = found
		return found
	}
	for _, p := range plans {
		for _, g := range slicesx.Filter(p.Groups, func(g *Group) bool { return len(g.Steps()) > 0 }) {
			if earlier := pausedBefore(g); earlier != nil {
				p.leaveOut(g, fmt.Sprintf("its changes wait, because it follows %s, which is paused; name it with --group to go ahead alone", earlier.FullName()))
			} else if i := slices.IndexFunc(g.After, func(spec *fleet.Group) bool { return planned[spec] == nil }); i >= 0 {
				p.Warnings = append(p.Warnings, fmt.Sprintf("group %s: it does not wait for %s, which --group leaves out", g.Name, g.After[i].FullName()))
			}
		}
	}
}

// leaveOut takes a group out of the plan.
func (p *Plan) leaveOut(g *Group, why string) {
	p.Groups = slices.DeleteFunc(p.Groups, func(other *Group) bool { return other == g })
	p.Sweep = slices.DeleteFunc(p.Sweep, func(s Step) bool { return s.Group == g.Name })
	p.Warnings = append(p.Warnings, "group "+g.Name+": "+why)
}
