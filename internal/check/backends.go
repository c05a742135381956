package check

import (
	"slices"

	"github.com/drover-project/drover/internal/plural"
)

// backends checks the backend services that the plan keeps. A backend's group may be outside the plan, for example because
// drover manages it. The size of such a group is unknown, so it is assumed to have machines.
func backends(inv inventory, groups []*group) (found []Finding) {
	migs := links[*group]{}
	for _, g := range groups {
		if g.Type == zonalMIG || g.Type == regionalMIG {
			migs.add(g.id, g)
		}
	}
	for _, service := range inv.of(serviceTypes...) {
		if !service.kept() {
			continue
		}
		before, _ := backendsOf(service.before)
		after, allKnown := backendsOf(service.after)
		recorded, _ := backendsOf(service.recorded)
		removed, gone := 0, 0
		for _, id := range before {
			planned := migs.to(id)
			isIdle := len(planned) > 0 && (planned[0].destroyed() || planned[0].now == exactly(0))
			// A backend whose link is unknown until apply refers to a group that the plan creates. So it cannot stand for a
			// group that the plan keeps or does not cover.
			if !slices.ContainsFunc(after, id.matches) && !isIdle && (allKnown || len(planned) == 0 || planned[0].kept()) && !service.after.at("backend").unknown() {
				removed++
			}
		}
		for _, id := range after {
			planned := migs.to(id)
			isDestroyed := len(planned) > 0 && !slices.ContainsFunc(planned, func(g *group) bool { return g.outcome().exists() })
			// Google deletes a group only after it has left its backend services. So a group outside the plan that has left
			// this service since the last apply may no longer exist.
			hasLeft := len(planned) == 0 && slices.ContainsFunc(recorded, id.matches) && !slices.ContainsFunc(before, id.matches)
			if isDestroyed || hasLeft {
				gone++
			}
		}
		report := func(rule Rule, message, fix string) {
			found = append(found, Finding{Rule: rule, Address: service.Address, Cause: service.Address, Attributes: []string{"backend"}, Message: message, Fix: fix, lost: exactly(0)})
		}
		const leaveToDrover = "If drover manages its backends, add `backend` to `lifecycle.ignore_changes`."
		if removed > 0 {
			report(backendRemoved, "The plan removes "+plural.Of(removed, "backend")+" whose machines may be serving, and their traffic stops.", leaveToDrover)
		}
		if gone > 0 {
			report(backendGone, "The plan points "+plural.Of(gone, "backend")+" at a group that is destroyed, or that has left the service since the last apply.", leaveToDrover)
		}
	}
	return found
}

func backendsOf(service value) (groups []identity, allKnown bool) {
	allKnown = true
	for _, backend := range service.at("backend").items() {
		if id := linkedIdentity(backend, "group"); id.name != "" {
			groups = append(groups, id)
		} else {
			allKnown = false
		}
	}
	return groups, allKnown
}
