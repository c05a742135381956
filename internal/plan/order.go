package plan

import (
	"fmt"
	"slices"
)

// order gives a group those that it follows. One of a fleet that is not in the run cannot be waited for.
func (p *Planner) order(out *Plan, g *Group) {
	if g.Spec == nil || p.Destroy {
		return
	}
	g.After = g.Spec.After
	if len(g.Spec.AfterUnknown) > 0 && len(g.Steps()) > 0 && !slices.Contains(p.Groups, g.Name) {
		out.Refuse(fmt.Sprintf("group %s: it follows %s, whose fleet is not in this run; pass that fleet's file too, or name this group with --group to go ahead alone",
			g.Name, g.Spec.AfterUnknown[0]))
	}
}
