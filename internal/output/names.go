package output

import (
	"github.com/drover-project/drover/internal/fleet"
	"github.com/drover-project/drover/internal/plan"
	"github.com/drover-project/drover/internal/slicesx"
)

// FleetNames returns a display name for each fleet. Fleets that share a name also get their platform and place.
func FleetNames(fleets []*fleet.Fleet) map[*fleet.Fleet]string {
	count, names := map[string]int{}, map[*fleet.Fleet]string{}
	for _, f := range fleets {
		count[f.Name]++
	}
	for _, f := range fleets {
		if names[f] = f.Name; count[f.Name] > 1 {
			names[f] += " (" + string(f.Platform()) + ", " + placeOf(f, f.Access().Account) + ")"
		}
	}
	return names
}

// prefixes returns, for each plan, the prefix for the names of its groups and units: "FLEET/", or "" if there is only one fleet.
func (plans Plans) prefixes() map[*plan.Plan]string {
	names, prefixes := FleetNames(slicesx.Map(plans, func(p *plan.Plan) *fleet.Fleet { return p.Fleet })), map[*plan.Plan]string{}
	for _, p := range plans {
		if len(plans) > 1 {
			prefixes[p] = names[p.Fleet] + "/"
		}
	}
	return prefixes
}
