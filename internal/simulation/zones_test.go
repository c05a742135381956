package simulation

import (
	"strings"
	"testing"
	"testing/synctest"

	"github.com/drover-project/drover/internal/fleet"
	"github.com/drover-project/drover/internal/sandbox"
)

func TestAPoolThatLeavesAZoneWithNoStockDrainsItsNodes(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		pool := group{name: "web", layout: fleet.Regional, zones: "ab", size: fleet.Size{Min: 1, Max: 3}, surge: 1}
		f := file{name: "shop", platform: fleet.GKE, hasCluster: true, groups: []group{pool}}
		h := begin(newWorld(t, 1, 0), f)
		h.setStock('b')
		h.must(h.control.Scale(t.Context(), h.unitsOf(pool.name)[0].Name, 4))
		h.rest(3 * bootTime)
		var leaving []*node
		for _, n := range h.healthy(pool.name) {
			if strings.Contains(n.ProviderID, f.zone('b')) {
				leaving = append(leaving, n)
			}
		}

		pool.zones = "a"
		f.groups = []group{pool}
		h.must(h.newRun(1, f).finish())
		if len(leaving) != 1 || !leaving[0].drained {
			t.Errorf("%d nodes were in the zone, and should have been drained:\n%s", len(leaving), strings.Join(h.trace, "\n"))
		}
	})
}

func TestAPoolThatRollsAndShrinksKeepsTheOnlyZoneWithStock(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		pool := group{name: "web", layout: fleet.Regional, zones: "abc", size: fleet.Size{Min: 2, Max: 2}, missing: 2}
		h := begin(newWorld(t, 1, 0), file{name: "shop", platform: fleet.GKE, hasCluster: true, groups: []group{pool}})
		h.setStock('a')
		h.setStock('b')
		h.change(func(g *group) { release(g); g.size = fleet.Size{Min: 1, Max: 1} })
		// The reply to the update is lost, so the run does not learn that GKE's roll has failed.
		h.must(h.control.Inject(t.Context(), sandbox.Fault{Kind: sandbox.FaultLostReply, Call: "nodePools.update", Times: 1}))
		err := h.launch().finish()
		if serving := len(h.healthy(pool.name)); err == nil || serving != 2 {
			t.Errorf("%d machines serve, want both of zone c; the run ends with %v:\n%s", serving, err, strings.Join(h.trace, "\n"))
		}
	})
}

func TestAPoolWithNoSurgeKeepsTheNewNodesOfTheOnlyZoneWithStock(t *testing.T) {
	pool := group{name: "web", layout: fleet.Regional, zones: "ab", size: fleet.Size{Min: 2, Max: 2}, missing: 2}
	scene{fleet.GKE, false, pool, 4}.play(t, func(h *history) {
		h.change(release)
		h.setStock('a')
		err := h.launch().finish()
		if h.rest(bootTime / 2); err == nil || len(h.healthy("web")) != 2 {
			h.fail("%d machines serve, want both of zone b; the run ends with %v", len(h.healthy("web")), err)
		}
	})
}
