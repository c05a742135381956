package output

import (
	"strings"

	"github.com/drover-project/drover/internal/fleet"
	"github.com/drover-project/drover/internal/plan"
	"github.com/drover-project/drover/internal/slicesx"
)

// order returns the groups that have steps, stage by stage, or nil if none waits for another.
func (plans Plans) order() (stages [][]string) {
	planned, depths := map[*fleet.Group]*plan.Group{}, map[*plan.Group]int{}
	for _, p := range plans {
		for _, g := range p.Groups {
			planned[g.Spec] = g
		}
	}
	// depth returns a group's stage: the largest number of groups with steps on any chain of groups that it waits for.
	var depth func(*plan.Group) int
	depth = func(g *plan.Group) int {
		if _, known := depths[g]; !known {
			depths[g] = 0
			for _, spec := range g.After {
				if earlier := planned[spec]; earlier != nil {
					depths[g] = max(depths[g], depth(earlier)+min(len(earlier.Steps()), 1))
				}
			}
		}
		return depths[g]
	}
	prefixes := plans.prefixes()
	for _, p := range plans {
		for _, g := range p.Groups {
			if g.Spec == nil || len(g.Steps()) == 0 {
				continue
			}
			for len(stages) <= depth(g) {
				stages = append(stages, nil)
			}
			stages[depth(g)] = append(stages[depth(g)], prefixes[p]+g.Name)
		}
	}
	if len(stages) < 2 {
		return nil
	}
	return stages
}

func describeOrder(stages [][]string) string {
	return strings.Join(slicesx.Map(stages, func(groups []string) string { return strings.Join(groups, ", ") }), "; then ")
}
