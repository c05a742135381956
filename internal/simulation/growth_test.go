package simulation

import (
	"testing"

	"github.com/drover-project/drover/internal/fleet"
)

func TestAHandoverKeepsTheGrowthOfBothSides(t *testing.T) {
	g := group{name: "web", layout: fleet.Regional, zones: "a", size: fleet.Size{Min: 2, Max: 12}, surge: 1, spot: true}
	for name, goesBack := range map[string]bool{"onward": false, "back": true} {
		t.Run(name, func(t *testing.T) {
			inScenes(t, []scene{{fleet.GCE, true, g, 2}, {fleet.GKE, true, g, 2}, {fleet.EKS, true, g, 2}}, func(t *testing.T, s scene) {
				s.play(t, func(h *history) {
					h.callForSuccessor()
					r := h.launch()
					h.after = func(sent *request) {
						if h.judge(sent); len(h.unitsOf("web")) == 2 {
							r.kill()
						}
					}
					_ = r.finish() // it is killed
					h.after = h.judge
					h.rest(3 * bootTime)
					for _, u := range h.unitsOf("web") {
						h.moveTo(u, 5)
					}
					if h.rest(3 * bootTime); goesBack {
						h.setFile(h.previous)
					}
					if h.resume("the run after the growth"); h.target("web") != 8 {
						h.fail("the group had 2 machines and grew by 3 on each side, and it ends with %d", h.target("web"))
					}
				})
			})
		})
	}
}

func TestARollEndsWithTheMinThatItsFileRaised(t *testing.T) {
	g := scaled(regional)
	g.balanced = true
	scene{fleet.GCE, true, g, 2}.play(t, func(h *history) {
		h.poll = quickPoll
		h.change(func(g *group) { release(g); g.size = fleet.Size{Min: 2, Max: 5} })
		h.resume("the roll")
	})
}
