package simulation

import (
	"testing"

	"github.com/drover-project/drover/internal/fleet"
	"github.com/drover-project/drover/internal/sandbox/sim"
)

// loseSpot takes all the machines of a spot group, whose zones then have no spot stock.
func (h *history) loseSpot() {
	for _, letter := range h.file.groups[0].zones {
		h.must(h.control.Stockout(h.t.Context(), sim.Stockout{Zone: h.file.zone(letter), SpotOnly: true}))
	}
	for _, m := range h.machinesOf("web") {
		h.take(m)
	}
	h.rest(3 * bootTime)
}

func onSpot(g group) group {
	g.spot = true
	return g
}

func leaveSpot(g *group) { g.spot = false }

func TestAGroupThatLeavesSpotInASpotStockoutGetsItsMachines(t *testing.T) {
	spot, balanced := onSpot(regional), onSpot(regional)
	balanced.balanced = true
	for _, g := range []group{spot, scaled(spot), noSurge(spot), balanced, scaled(balanced)} {
		scene{fleet.GCE, false, g, 4}.play(t, func(h *history) {
			h.loseSpot()
			h.change(leaveSpot)
			if h.resume("the run in the stockout"); len(h.healthy("web")) != 4 {
				h.fail("%d machines serve, want 4", len(h.healthy("web")))
			}
		})
	}
}

func TestAGroupWithNoMachineDoesNotGoBackToItsStockout(t *testing.T) {
	scene{fleet.GCE, false, onSpot(perZone), 2}.play(t, func(h *history) {
		h.loseSpot()
		h.change(leaveSpot)
		h.setStock('a')
		err := h.launch().finish()
		h.must(h.control.ClearStockout(t.Context(), sim.Stockout{Zone: h.file.zone('a')}))
		h.must(h.control.Stockout(t.Context(), sim.Stockout{Zone: h.file.zone('a'), SpotOnly: true}))
		if h.rest(10 * bootTime); err == nil || len(h.healthy("web")) != 4 {
			h.fail("%d machines serve once on-demand stock is back, want 4; the run ended with %v", len(h.healthy("web")), err)
		}
	})
}

func TestAnEmptyAutoScalingGroupLeavesSpotInTheRequestThatChangesItsTemplate(t *testing.T) {
	scene{fleet.AWS, false, onSpot(regional), 4}.play(t, func(h *history) {
		h.loseSpot()
		h.change(func(g *group) { leaveSpot(g); release(g) })
		updates := 0
		h.after = func(r *request) {
			if h.judge(r); r.method() == "UpdateAutoScalingGroup" {
				updates++
			}
		}
		if h.resume("the run in the stockout"); updates != 1 {
			h.fail("it takes %d updates, between which spot machines could start", updates)
		}
	})
}
