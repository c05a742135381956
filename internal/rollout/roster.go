package rollout

import (
	"slices"

	"github.com/drover-project/drover/internal/cloud"
	"github.com/drover-project/drover/internal/slicesx"
)

// roster sorts a unit's machines by their part in a roll. It is computed from one read, so a run that takes over from a
// killed run gets the same roster.
type roster struct {
	// surplus machines have had another started for them, and are to go.
	surplus []cloud.Machine
	// due machines are to be replaced, and nothing has been started for them.
	due []cloud.Machine
	// current machines stay.
	current []cloud.Machine
	// old counts outdated machines that are not surplus, due or not.
	old     int
	healthy int
	target  int
}

// rosterOf returns a unit's roster, with surplus and due in RemovalOrder.
func rosterOf(v View, m *UnitMemory, u *cloud.Unit) roster {
	spare := names{}
	for _, pair := range Pairs(u) {
		spare[pair.Spare().Name] = true
	}
	doubled := doubledIn(u)
	r := roster{target: u.Target, healthy: slicesx.Count(u.Members, IsHealthy)}
	for _, machine := range slicesx.Filter(u.Members, isStaying) {
		switch {
		case machine.Detached || spare.has(machine):
			r.surplus = append(r.surplus, machine)
		case !machine.Outdated:
			r.current = append(r.current, machine)
		case machine.Protected || doubled.has(machine):
			r.old++
		default:
			r.old, r.due = r.old+1, append(r.due, machine)
		}
	}
	r.surplus, r.due = RemovalOrder(v, m, r.surplus, r.surplus), RemovalOrder(v, m, r.due, r.due)
	// Where machines have weights, the target is not a number of machines.
	if slices.ContainsFunc(u.Members, func(m cloud.Machine) bool { return m.Size() > 1 }) {
		r.target = r.old + len(r.current) + min(u.Failed, 1)
	}
	return r
}

// missing counts the places that have neither an old machine nor a current one that runs or is starting.
func (r roster) missing() int {
	return max(r.target-r.old-slicesx.Count(r.current, cloud.Machine.Exists), 0)
}

// owed counts the places that have neither an old machine nor a healthy current one.
func (r roster) owed() int { return max(r.target-r.old-slicesx.Count(r.current, IsHealthy), 0) }

// affordable returns those of the machines that can go while the unit keeps at least target - unavailable healthy machines.
// An unhealthy machine can always go.
func (r roster) affordable(machines []cloud.Machine, unavailable int) []cloud.Machine {
	spare := r.healthy - r.target + unavailable
	return slicesx.Filter(machines, func(m cloud.Machine) bool {
		if IsHealthy(m) {
			spare--
		}
		return isUnhealthy(m) || spare >= 0
	})
}

// removable returns the surplus machines that can go because their replacements serve. Even an unhealthy machine waits for
// its replacement, because a machine whose Node is not Ready may still be serving traffic.
func (r roster) removable(unavailable int) []cloud.Machine {
	return slicesx.First(r.affordable(r.surplus, unavailable), len(r.surplus)-max(r.owed()-unavailable, 0))
}
