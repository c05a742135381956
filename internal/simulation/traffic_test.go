package simulation

import (
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"github.com/drover-project/drover/internal/fleet"
)

func TestNoMachineIsCutOffWhereverARunIsKilled(t *testing.T) {
	hooked := regional
	hooked.hooked = true
	scenes := append(behindBalancers(), scene{fleet.AWS, true, hooked, 2})
	for name, edit := range map[string]func(*history){
		"roll":     func(h *history) { h.change(release) },
		"handover": (*history).callForSuccessor,
	} {
		t.Run(name, func(t *testing.T) {
			inScenes(t, scenes, func(t *testing.T, s scene) {
				s.size = 2
				s.atEveryWrite(t, func(h *history, n int) bool {
					edit(h)
					r := h.launch()
					killed := h.afterWrite(r, n, func(*request) { r.kill() })
					_ = r.finish() // it is killed
					h.resume("the run after the kill")
					return *killed
				})
			})
		})
	}
}

func TestAnImageThatNeverServesCostsNoMachineAndIsTakenBack(t *testing.T) {
	inScenes(t, append(behindBalancers(), scene{fleet.GCE, true, regional, 4}, scene{fleet.AWS, true, regional, 4}), func(t *testing.T, s scene) {
		s.play(t, func(h *history) {
			good := h.file
			h.change(func(g *group) { g.broken = true })
			if err := h.launch().finish(); err == nil || !strings.Contains(err.Error(), "back to the template that worked") {
				h.fail("the roll ends with %v", err)
			}
			h.rest(3 * bootTime)
			h.checkWentBack(h.records[len(h.records)-1])
			if all, serving := len(h.machinesOf("web")), len(h.serving("web", time.Now())); serving < s.size || all != serving {
				h.fail("%d of %d machines serve", serving, all)
			}
			h.setFile(good)
		})
	})
}

func TestAControlPlaneWithoutClusterAccessGivesEachMemberAWarmUp(t *testing.T) {
	for _, platform := range []fleet.Platform{fleet.GCE, fleet.AWS} {
		synctest.Test(t, func(t *testing.T) {
			h := begin(newWorld(t, 1, 0), file{name: "shop", platform: platform, groups: []group{{name: "web", controlPlane: true, zones: "abc", surge: 1}}})
			h.change(release)
			h.rest(pace.Warmup)
			var stopped []time.Time
			h.after = func(r *request) {
				if h.judge(r); strings.Contains(r.text, "recreateInstances") || strings.Contains(r.text, "TerminateInstance") {
					stopped = append(stopped, time.Now())
				}
			}
			h.apply("the roll")
			if h.failed() || len(stopped) != 3 || min(stopped[1].Sub(stopped[0]), stopped[2].Sub(stopped[1])) < pace.Warmup {
				t.Errorf("%s: members stopped at %v; %v", platform, stopped, h.faults)
			}
		})
	}
}

func TestABalancedRollGivesAWSNoCauseToEvenOutTheZones(t *testing.T) {
	g := group{name: "web", layout: fleet.Regional, zones: "abc", size: fleet.Size{Min: 1, Max: 3}, surge: 1, balanced: true}
	for size := 3; size <= 8; size++ {
		scene{fleet.AWS, false, g, size}.play(t, func(h *history) {
			h.change(release)
			h.after = func(r *request) {
				if h.judge(r); h.outsideTarget(h.unitNamed("shop-web")) > 0 {
					h.fail("AWS is replacing one of %d machines itself", size)
				}
			}
			h.apply("the roll")
		})
	}
}
