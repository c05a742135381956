package apply

import (
	"slices"

	"github.com/drover-project/drover/internal/cloud"
	"github.com/drover-project/drover/internal/slicesx"
)

// roster sorts a unit's machines by their part in a roll. It follows from one
// read, so a run that takes over from a killed one sees what that one saw.
type roster struct {
	// surplus machines have had another started for them, and are to go.
	surplus []cloud.Machine
	// due machines are outdated, and nothing has been started for them.
	due []cloud.Machine
	// current machines stay.
	current []cloud.Machine
	// old counts outdated machines that are not surplus, due or not.
	old     int
	healthy int
	target  int
}

// rosterOf puts first, in each list, the machines whose going costs least.
func rosterOf(u *cloud.Unit, cordoned func(cloud.Machine) bool) roster {
	members := slicesx.Filter(u.Members, func(m cloud.Machine) bool { return m.State != cloud.Leaving })
	byName := map[string]cloud.Machine{}
	for _, m := range members {
		byName[m.Name] = m
	}
	spare, paired := nameSet{}, nameSet{}
	for _, m := range members {
		if elder, ok := byName[m.Replaces]; ok && !paired.has(m) && !paired.has(elder) {
			paired.add([]cloud.Machine{m, elder})
			spare.add([]cloud.Machine{worse(elder, m)})
		}
	}
	cost := func(m cloud.Machine) int { return slices.Index([]bool{isUnhealthy(m), cordoned(m), true}, true) }
	slices.SortStableFunc(members, func(a, b cloud.Machine) int { return cost(a) - cost(b) })
	r := roster{target: u.Target, healthy: len(slicesx.Filter(members, isHealthy))}
	for _, m := range members {
		switch {
		case m.Detached || spare.has(m):
			r.surplus = append(r.surplus, m)
		case !m.Outdated:
			r.current = append(r.current, m)
		case m.Protected || paired.has(m):
			r.old++
		default:
			r.old, r.due = r.old+1, append(r.due, m)
		}
	}
	// Where machines have weights, the target is not a number of machines.
	if placed := r.old + len(r.current); u.Running > r.healthy {
		r.target = placed + min(u.Failed, 1)
	}
	return r
}

// worse returns the one of a pair that is to go. After a change of mind that is the younger.
func worse(elder, younger cloud.Machine) cloud.Machine {
	if elder.Outdated && !younger.Outdated || elder.Outdated == younger.Outdated && isUnhealthy(elder) && isHealthy(younger) {
		return elder
	}
	return younger
}

// missing counts the places that no machine fills or is about to.
func (r roster) missing() int {
	return max(r.target-r.old-len(slicesx.Filter(r.current, cloud.Machine.Exists)), 0)
}

// owed counts the places that are neither an old machine's nor a healthy new one's.
func (r roster) owed() int { return max(r.target-r.old-len(slicesx.Filter(r.current, isHealthy)), 0) }

// affordable returns as many of the machines as can go while the unit keeps
// its target less unavailable. One that is not healthy costs nothing.
func (r roster) affordable(machines []cloud.Machine, unavailable int) []cloud.Machine {
	return first(machines, len(slicesx.Filter(machines, isUnhealthy))+max(r.healthy-r.target+unavailable, 0))
}

// removable returns the surplus machines whose replacements have come. Even an
// unhealthy one waits for that: a Node that is not Ready may still serve.
func (r roster) removable(unavailable int) []cloud.Machine {
	return first(r.affordable(r.surplus, unavailable), len(r.surplus)-max(r.owed()-unavailable, 0))
}
