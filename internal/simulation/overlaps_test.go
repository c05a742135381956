package simulation

import (
	"slices"
	"testing"
	"time"

	"github.com/drover-project/drover/internal/fleet"
	"github.com/drover-project/drover/internal/sandbox/sim"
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
		"a new edit while an earlier roll's machine boots after a stockout": {
			platform: fleet.AWS, group: regional, edit: release, next: release,
			before: func(h *history) { leaveRoom(h); noStock(h) },
			meanwhile: func(h *history) {
				h.rest(bootTime)
				noStock(h)
				awaitLaunch(h)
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

// leaveRoom starts the accounts anew with the group one below its max.
func leaveRoom(h *history) {
	u := h.unitsOf("web")[0]
	h.moveTo(regional, u, u.Target-1)
	h.rest(3 * bootTime)
	clear(h.accounts)
	h.takeStock(h.file)
}

// awaitLaunch ends as soon as a machine of the group is booting.
func awaitLaunch(h *history) {
	booting := func(m sim.Machine) bool { return !m.Running }
	for began := time.Now(); !slices.ContainsFunc(h.unitsOf("web")[0].Machines, booting) && time.Since(began) < 5*bootTime; {
		h.rest(time.Second)
	}
}
