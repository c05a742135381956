package simulation

import (
	"testing"

	"github.com/drover-project/drover/internal/fleet"
)

// TestRareOverlaps spells out what soaks have found, since a seed's history
// changes with every request that drover adds or saves.
func TestRareOverlaps(t *testing.T) {
	noStock := func(h *history) { h.setStock('a'); h.setStock('b') }
	large := group{name: "web", layout: fleet.Regional, zones: "a", size: fleet.Size{Min: 14, Max: 14}, surge: 1}
	for name, c := range map[string]interruption{
		"a roll while AWS moves the group's zones": {
			platform: fleet.AWS, group: scaled(regional), edit: func(g *group) { g.zones = "bc" }, next: release,
		},
		"a handover of an unfinished roll's pairs": {
			platform: fleet.GCE, group: regional, edit: release, next: toZones,
		},
		"a roll after the autoscaler gave up on an earlier one's machines": {
			platform: fleet.AWS, group: regional, edit: release, before: noStock,
			meanwhile: func(h *history) {
				h.rest(bootTime)
				u := h.unitsOf("web")[0]
				h.moveTo(regional, u, u.Target-1)
				noStock(h)
			},
		},
		"a new edit while a later zone is a machine short": {
			platform: fleet.AWS, group: noSurge(perZone), edit: release, next: release,
		},
		"a handover while the cloud's updater has a surge": {
			platform: fleet.GCE, group: scaled(regional), edit: release, next: toZones,
		},
		"an EKS roll that outlasts the timeout": {platform: fleet.EKS, group: large, edit: release, next: release},
		"a GKE roll that outlasts the timeout":  {platform: fleet.GKE, group: large, edit: release},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			c.atEveryWrite(t)
		})
	}
}
