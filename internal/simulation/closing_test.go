package simulation

import (
	"testing"
	"testing/synctest"
	"time"

	"github.com/drover-project/drover/internal/fleet"
	"github.com/drover-project/drover/internal/sandbox"
)

// rolls has a group of four on each platform, for each way to roll it.
func rolls() []scene {
	return []scene{
		{fleet.GCE, true, regional, 4}, {fleet.GCE, false, scaled(regional), 4},
		{fleet.AWS, true, regional, 4}, {fleet.AWS, false, scaled(regional), 4},
		{fleet.GKE, false, regional, 4}, {fleet.EKS, false, regional, 4},
	}
}

func TestClosingFiguresAreTrueWhenAnAutoscalerShrinksTheGroupInARoll(t *testing.T) {
	inScenes(t, rolls(), func(t *testing.T, s scene) {
		for _, after := range []time.Duration{30 * time.Second, 100 * time.Second} {
			s.play(t, func(h *history) {
				h.change(release)
				h.later(after, func() { h.moveTo(h.unitsOf("web")[0], 2) })
				h.apply("the roll")
			})
		}
	})
}

func TestClosingFiguresAreTrueAfterCtrlC(t *testing.T) {
	inScenes(t, rolls(), func(t *testing.T, s scene) {
		s.group.surge = 1
		for _, after := range []time.Duration{2 * time.Second, 30 * time.Second, 100 * time.Second, 150 * time.Second} {
			s.play(t, func(h *history) {
				h.change(release)
				r := h.launch()
				h.later(after, func() {
					r.interrupt()
					// What the cloud has done since the run's last write counts too.
					g := h.records[len(h.records)-1].group("web")
					g.ends = g.ends[len(g.ends)-1:]
				})
				_ = r.finish() // it is stopped
			})
		}
	})
}

func TestClosingFiguresAreTrueOnAResumedRun(t *testing.T) {
	resume := func(edit func(*history)) func(*testing.T, scene) {
		return func(t *testing.T, s scene) {
			s.atEveryWrite(t, func(h *history, n int) bool {
				edit(h)
				r := h.launch()
				killed := h.afterWrite(r, n, func(*request) { r.kill() })
				_ = r.finish() // it is killed
				h.rest(bootTime + joinTime)
				h.apply("the resumed run")
				return *killed
			})
		}
	}
	t.Run("roll", func(t *testing.T) { inScenes(t, rolls(), resume(func(h *history) { h.change(release) })) })
	t.Run("handover", func(t *testing.T) { inScenes(t, handovers(), resume((*history).callForSuccessor)) })
}

func TestClosingFiguresCountMachinesOnFallback(t *testing.T) {
	inEachMarket(t, func(t *testing.T, f file) {
		inMarket(t, f, 30*time.Second, func(m *market) {
			m.setSpot(false, "ab")
			m.change(func(g *group) { g.size.Min = 2 })
			m.demand = fleet.Size{Min: 2, Max: 4}
			// The first run sees the twins start their machines, and the second finds them running.
			for range 2 {
				r := m.launch()
				_ = r.finish() // spot falls short
				if c := r.closing; len(m.onFallback()) != 2 || c.kept+c.added+c.replaced != len(m.healthy("web")) {
					m.fail("promise 11: %d machines serve, %d of them on fallback, and the run closes with %s", len(m.healthy("web")), len(m.onFallback()), c.line)
				}
				m.change(func(g *group) { g.size.Max++ })
			}
		})
	})
}

func TestAZoneWhoseAutoscalerHasAMinimumOfNoneRunsWhatWasPlanned(t *testing.T) {
	g := scaled(group{name: "web", layout: fleet.PerZone, zones: "abc", size: fleet.Size{Max: 2}, total: fleet.Size{Min: 2, Max: 6}, surge: 1})
	synctest.Test(t, func(t *testing.T) {
		h := begin(newWorld(t, 1, 0), file{name: "shop", platform: fleet.GCE, groups: []group{g}})
		if planned, running := h.runs[0].plan.group("web").MachinesAfter, len(h.healthy("web")); planned != running {
			h.fail("promise 2: the plan shows %d machines, and %d run", planned, running)
		}
		if h.failed() {
			t.Errorf("%s\n%s", h.faults[0], h.story())
		}
	})
}

func TestTheClosingLineMayGoOn(t *testing.T) {
	got, err := parseClosing("web 3 running\n\x1b[32mDone.\x1b[m Machines: 4 kept (1 outdated), 3 added, 2 replaced, 1 lost. An autoscaler has 5 added.\n")
	if want := (figures{kept: 4, added: 3, replaced: 2, lost: 1}); err != nil || !got.done || got.figures != want {
		t.Errorf("got %+v and %v, want %v", got, err, want)
	}
}

func TestALossIsCountedIfItsStepIsRefusedAfterTheMachinesHaveGone(t *testing.T) {
	scene{fleet.AWS, false, scaled(regional), 4}.play(t, func(h *history) {
		h.change(func(g *group) { g.size.Max = 1 })
		r := h.launch()
		h.after = func(sent *request) {
			if h.judge(sent); sent.method() == "UpdateAutoScalingGroup" {
				h.must(h.control.Inject(t.Context(), sandbox.Fault{Kind: sandbox.FaultDenied, WritesOnly: true}))
			}
		}
		if err := r.finish(); err == nil || r.closing.lost != 2 {
			h.fail("want an error and 2 lost, got %v and %s", err, r.closing.line)
		}
	})
}
