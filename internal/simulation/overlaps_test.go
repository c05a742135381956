package simulation

import (
	"slices"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"github.com/drover-project/drover/internal/fleet"
	"github.com/drover-project/drover/internal/sandbox/sim"
)

// TestRareOverlaps spells out what soaks have found, since a seed's history
// changes with every request that drover adds or saves.
func TestRareOverlaps(t *testing.T) {
	noStock := func(h *history) { h.setStock('a'); h.setStock('b') }
	large := group{name: "web", layout: fleet.Regional, zones: "a", size: fleet.Size{Min: 14, Max: 14}, surge: 1}
	spot := group{name: "web", layout: fleet.Regional, zones: "ab", size: fleet.Size{Max: 2}, surge: 1, spot: true}
	single := group{name: "web", layout: fleet.Regional, zones: "a", size: fleet.Size{Max: 1}, surge: 1}
	hooked := group{name: "web", layout: fleet.PerZone, zones: "ab", size: fleet.Size{Min: 1, Max: 2}, surge: 1, autoscaler: true, hooked: true}
	for name, c := range map[string]interruption{
		"a roll while AWS moves the group's zones": {
			platform: fleet.AWS, group: scaled(regional), edit: func(g *group) { g.zones = "bc" }, next: release,
		},
		"a zone and the template changed at once": {
			platform: fleet.AWS, group: scaled(regional), edit: func(g *group) { release(g); g.zones = "bc" },
		},
		"a handover of an unfinished roll's pairs": {
			platform: fleet.GCE, group: regional, edit: release, next: toZones,
		},
		"a roll after the autoscaler gave up on an earlier one's machines": {
			platform: fleet.AWS, group: regional, edit: release, before: noStock,
			meanwhile: func(h *history) {
				h.rest(bootTime)
				u := h.unitsOf("web")[0]
				h.moveTo(u, u.Target-1)
				noStock(h)
			},
		},
		"a roll of a unit whose autoscaler gave up on its only place": {
			platform: fleet.AWS, group: single, edit: release, before: noStock,
			meanwhile: func(h *history) {
				h.rest(bootTime)
				h.moveTo(h.unitsOf("web")[0], 0)
				noStock(h)
			},
		},
		"a new edit while an earlier roll's machine boots after a stockout": {
			platform: fleet.AWS, group: regional, edit: release, next: release,
			before: func(h *history) { startAt(h, regional, 3); noStock(h) },
			meanwhile: func(h *history) {
				h.rest(bootTime)
				noStock(h)
				awaitLaunch(h)
			},
		},
		"a pair whose old machine is repaired from the new template": {
			platform: fleet.GCE, group: spot, edit: release,
			before: func(h *history) { startAt(h, spot, 1) },
			meanwhile: func(h *history) {
				h.preempt()
				h.rest(10 * bootTime)
			},
		},
		"a new edit while a later zone is a machine short": {
			platform: fleet.AWS, group: noSurge(perZone), edit: release, next: release,
		},
		"a handover while the cloud's updater has a surge": {
			platform: fleet.GCE, group: scaled(regional), edit: release, next: toZones,
		},
		"a handover while an instance refresh has a surge": {
			platform: fleet.AWS, group: hooked, edit: release, next: toRegional,
			meanwhile: func(h *history) { h.rest(bootTime / 2) },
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

func TestANodeThatIsNotReadyKeepsNoDetachedMachineFromComingBack(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		g := regional
		g.missing = 1
		h := begin(newWorld(t, 1, 0), file{name: "shop", platform: fleet.AWS, hasCluster: true, groups: []group{g}})
		startAt(h, g, 4)
		h.change(release)
		h.setStock('a')
		h.setStock('b')
		h.after = func(r *request) {
			if h.hear(r); strings.HasSuffix(r.call.Name, "DetachInstances") {
				r.run.kill()
			}
		}
		_ = h.launch().finish()
		h.rest(bootTime)
		u := h.unitsOf("web")[0]
		h.moveTo(u, 3)
		h.cluster.byMachine[u.Machines[1].ID].broken = true
		h.survey()
		h.before, h.after = func(*request) {}, h.hear
		_ = h.launch().finish() // it fails for want of stock
		if h.survey(); len(h.cluster.byMachine) != 5 {
			t.Errorf("want the group's four machines and the stranger's, have %s", h.describe())
		}
	})
}

func TestAControlPlaneThatABadReleaseBrokeIsMended(t *testing.T) {
	inScenes(t, []scene{{fleet.GCE, true, regional, 2}, {fleet.AWS, true, regional, 2}}, func(t *testing.T, s scene) {
		s.play(t, func(h *history) {
			jobs, f := control, h.file
			jobs.name = "jobs"
			good := append(slices.Clone(f.groups), jobs)
			jobs.broken = true
			f.groups = append(slices.Clone(f.groups), jobs)
			h.setFile(f)
			_ = h.launch().finish() // no member becomes Ready
			f.groups = good
			h.setFile(f)
		})
	})
}

func TestAWSsOwnRollIsOwedMachinesThatRun(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		jobs := scaled(regional) // with it in the file, runs pass --no-drain
		jobs.name = "jobs"
		h := begin(newWorld(t, 1, 0), file{name: "shop", platform: fleet.AWS, hasCluster: true, groups: []group{regional, jobs}})
		startAt(h, regional, 2)
		h.change(func(g *group) { g.zones = "a" })
		fewest := 2
		for i := range 60 {
			h.later(time.Duration(i)*5*time.Second, func() { fewest = min(fewest, len(h.healthy("web"))) })
		}
		if h.resume("the run"); h.failed() || fewest != 1 {
			t.Errorf("want no fault, though only one Node was Ready; have %v and %d\n%s", h.faults, fewest, strings.Join(h.trace, "\n"))
		}
	})
}

// startAt opens the accounts anew, with the group's one unit below its max.
func startAt(h *history, g group, size int) {
	h.moveTo(h.unitsOf(g.name)[0], size)
	h.rest(3 * bootTime)
	clear(h.accounts)
	h.takeStock(h.file)
}

// awaitLaunch ends as soon as a machine of the group is booting.
func awaitLaunch(h *history) {
	boots := func(m sim.Machine) bool { return !m.Running }
	for began := time.Now(); !slices.ContainsFunc(h.unitsOf("web")[0].Machines, boots) && time.Since(began) < 5*bootTime; {
		h.rest(time.Second)
	}
}
