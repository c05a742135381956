package rollout

import (
	"cmp"
	"slices"

	"github.com/drover-project/drover/internal/cloud"
	"github.com/drover-project/drover/internal/slicesx"
)

// RemovalOrder sorts the candidates so that the cheapest to remove come first:
//
//  1. machines that this run has already asked the cloud to remove, so that a retry names the same ones;
//  2. machines that are not healthy;
//  3. machines whose node is cordoned, which a drain may have emptied;
//  4. machines that are outdated;
//  5. machines in the zone that has the most of the machines in among.
//
// The last rule keeps the zones even at every step. AWS would otherwise even them out by itself, and end a node that has not
// been drained. The order is computed from the read, so a racing run and the run after a kill pick the same machines.
func RemovalOrder(v View, m *UnitMemory, candidates, among []cloud.Machine) []cloud.Machine {
	type ranked struct {
		cloud.Machine
		cost int
		// zoneCount is how many machines its zone has left when its turn comes.
		zoneCount int
	}
	all := slicesx.Map(candidates, func(machine cloud.Machine) ranked {
		traits := []bool{m.RemovalRequested(machine), isUnhealthy(machine), v.Cordoned(machine), machine.Outdated, true}
		return ranked{Machine: machine, cost: slices.Index(traits, true)}
	})
	compare := func(a, b ranked) int {
		return cmp.Or(a.cost-b.cost, b.zoneCount-a.zoneCount, cmp.Compare(a.Name, b.Name))
	}
	slices.SortFunc(all, compare)
	inZone := countByZone(among)
	for i, r := range all {
		all[i].zoneCount = inZone[r.Zone]
		inZone[r.Zone]--
	}
	slices.SortFunc(all, compare)
	return slicesx.Map(all, func(r ranked) cloud.Machine { return r.Machine })
}

func countByZone(machines []cloud.Machine) map[string]int {
	counts := map[string]int{}
	for _, m := range machines {
		counts[m.Zone]++
	}
	return counts
}
