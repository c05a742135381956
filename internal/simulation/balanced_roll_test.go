package simulation

import (
	"net/http"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/drover-project/drover/internal/fleet"
	"github.com/drover-project/drover/internal/sandbox"
)

// inBalancedGroups runs a test on Auto Scaling groups of nodes behind a load balancer:
// one of a single node, one with room to grow, and one at its max.
func inBalancedGroups(t *testing.T, test func(*testing.T, scene)) {
	single := group{name: "web", layout: fleet.Regional, zones: "a", size: fleet.Size{Min: 1, Max: 1}, surge: 1, balanced: true}
	several := regional
	several.balanced = true
	for name, s := range map[string]scene{
		"single":     {fleet.AWS, true, single, 1},
		"below-max":  {fleet.AWS, true, several, 3},
		"at-its-max": {fleet.AWS, true, several, 4},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			test(t, s)
		})
	}
}

func (h *history) wantSizes(size, highest int) {
	if u := h.unitsOf("web")[0]; u.Target != size || u.Max != highest {
		h.fail("the size is %d and the max %d, want %d and %d", u.Target, u.Max, size, highest)
	}
}

func TestABalancedRollThatIsKilledAfterAnyWriteIsFinished(t *testing.T) {
	for name, meanwhile := range map[string]func(h *history, first file){
		"same-file": func(*history, file) {},
		"old-file":  func(h *history, first file) { h.rest(bootTime + joinTime); h.setFile(first) },
		"next-file": func(h *history, _ file) { h.change(release) },
	} {
		t.Run(name, func(t *testing.T) {
			inBalancedGroups(t, func(t *testing.T, s scene) {
				s.atEveryWrite(t, func(h *history, n int) bool {
					first := h.file
					first.groups = slices.Clone(first.groups)
					h.change(release)
					r := h.launch()
					killed := h.afterWrite(r, n, func(*request) { r.kill() })
					_ = r.finish() // it is killed
					meanwhile(h, first)
					h.resume("the run after the kill")
					h.wantSizes(s.size, s.group.unitBounds().Max)
					return *killed
				})
			})
		})
	}
}

func TestABalancedRollKeepsTheSizeWhenAMachineIsTakenBesideItsReplacement(t *testing.T) {
	inBalancedGroups(t, func(t *testing.T, s scene) {
		for victim := range s.size + 1 {
			s.play(t, func(h *history) {
				h.change(release)
				h.later(30*time.Second, func() { h.take(h.machinesOf("web")[victim]) })
				h.apply("the roll")
				h.wantSizes(s.size, s.group.unitBounds().Max)
			})
		}
	})
}

func TestABalancedRollIsCalledOffInAStockout(t *testing.T) {
	inBalancedGroups(t, func(t *testing.T, s scene) {
		s.play(t, func(h *history) {
			h.setStock('a')
			h.setStock('b')
			h.change(release)
			if h.launch().finish() == nil {
				h.fail("the roll ends well without stock")
			}
			h.wantSizes(s.size, s.group.unitBounds().Max)
		})
	})
}

func TestABalancedRollSurvivesALostReplyToAnyWrite(t *testing.T) {
	inBalancedGroups(t, func(t *testing.T, s scene) {
		s.atEveryWrite(t, func(h *history, n int) (reached bool) {
			h.change(release)
			h.before = func(r *request) {
				if h.interfere(r); r.kind != toCloud || strings.Contains(r.text, "Describe") {
					return
				}
				if n--; n == 0 {
					reached = true
					h.must(h.control.Inject(t.Context(), sandbox.Fault{Kind: sandbox.FaultLostReply, Times: 1}))
				}
			}
			h.apply("the roll")
			h.wantSizes(s.size, s.group.unitBounds().Max)
			return reached
		})
	})
}

func TestABalancedRollBesideARunOfTheSameFile(t *testing.T) {
	inBalancedGroups(t, func(t *testing.T, s scene) {
		s.atEveryWrite(t, func(h *history, n int) bool {
			h.change(release)
			r := h.launch()
			reached := h.afterWrite(r, n, func(*request) { h.launch().start() })
			r.start()
			h.awaitRuns()
			h.wantSizes(s.size, s.group.unitBounds().Max)
			return *reached
		})
	})
}

func TestABalancedRollKeepsAnAutoscalersMove(t *testing.T) {
	g := regional
	g.balanced, g.size.Max = true, 4
	// The moves are to a desired capacity, while one extra machine is part of it.
	for desired, want := range map[int]int{2: 2, 7: 6} {
		scene{fleet.AWS, true, g, 4}.play(t, func(h *history) {
			h.change(release)
			h.later(30*time.Second, func() { h.moveTo(h.unitsOf("web")[0], desired) })
			h.apply("the roll")
			h.wantSizes(want, 8)
		})
	}
}

func TestGrowthThatARaiseOverwritesIsCountedAsOneRace(t *testing.T) {
	g := regional
	g.balanced, g.size.Max = true, 4
	for _, growth := range []int{1, 3} {
		scene{fleet.AWS, true, g, 2}.play(t, func(h *history) {
			h.change(release)
			h.before = func(r *request) {
				if strings.Contains(r.text, "&DesiredCapacity=") {
					h.before = h.interfere
					h.moveTo(h.unitsOf("web")[0], 2+growth)
				}
			}
			h.apply("the roll")
			if granted := h.counts.grants[autoscalerMove] + h.counts.grants[machineStart]; granted != 1 {
				h.fail("%d races are granted, want 1", granted)
			}
		})
	}
}

func TestGrowthAfterARollWasKilledBeforeItsRaiseIsNoSurge(t *testing.T) {
	g := regional
	g.balanced = true
	for _, editsMax := range []bool{false, true} {
		scene{fleet.AWS, true, g, 3}.play(t, func(h *history) {
			h.change(release)
			r := h.launch()
			h.after = func(sent *request) {
				if h.judge(sent); strings.Contains(sent.text, "drover%2Fsurge") {
					r.kill()
				}
			}
			_ = r.finish() // it is killed
			if h.after = h.judge; editsMax {
				h.raiseMax(h.unitNamed("shop-web"), 41)
			}
			h.moveTo(h.unitsOf("web")[0], 4)
			h.rest(3 * bootTime)
			h.resume("the run after the kill")
			h.wantSizes(4, 4)
		})
	}
}

func TestARaiseIsFoundAfterAKillAndAnEditOfTheMax(t *testing.T) {
	g := regional
	g.balanced = true
	scene{fleet.AWS, true, g, 3}.play(t, func(h *history) {
		h.change(release)
		r := h.launch()
		h.after = func(sent *request) {
			if h.judge(sent); strings.Contains(sent.text, "&DesiredCapacity=") {
				r.kill()
			}
		}
		_ = r.finish() // it is killed
		h.after = h.judge
		h.raiseMax(h.unitNamed("shop-web"), 41)
		h.rest(3 * bootTime)
		h.resume("the run after the kill")
		h.wantSizes(3, 4)
	})
}

func TestABalancedRollLeavesAMaxThatWasRaisedByHand(t *testing.T) {
	inBalancedGroups(t, func(t *testing.T, s scene) {
		s.play(t, func(h *history) {
			h.change(release)
			h.later(30*time.Second, func() { h.raiseMax(h.unitNamed(h.unitsOf("web")[0].Name), 41) })
			h.apply("the roll")
			h.wantSizes(s.size, 41)
		})
	})
}

func TestAKilledBalancedRollTakesNewBounds(t *testing.T) {
	g := regional
	g.balanced = true
	for _, bounds := range []fleet.Size{{Min: 1, Max: 1}, {Min: 1, Max: 3}, {Min: 3, Max: 3}} {
		s := scene{fleet.AWS, true, g, 4}
		s.atEveryWrite(t, func(h *history, n int) bool {
			h.change(release)
			r := h.launch()
			killed := h.afterWrite(r, n, func(*request) { r.kill() })
			_ = r.finish() // it is killed
			h.change(func(g *group) { g.size = bounds })
			h.resume("the run after the kill")
			total := h.file.groups[0].unitBounds()
			h.wantSizes(total.Clamp(s.size), total.Max)
			return *killed
		})
	}
}

func TestAKilledBalancedRollAtItsMinIsHandedOver(t *testing.T) {
	g := group{name: "web", layout: fleet.Regional, zones: "ab", size: fleet.Size{Min: 1, Max: 1}, surge: 1, balanced: true}
	scene{fleet.AWS, true, g, 2}.atEveryWrite(t, func(h *history, n int) bool {
		h.change(release)
		r := h.launch()
		killed := h.afterWrite(r, n, func(*request) { r.kill() })
		_ = r.finish() // it is killed
		h.rest(3 * bootTime)
		h.change(func(g *group) { toZones(g); g.zones = "a" })
		h.resume("the handover")
		return *killed
	})
}

func TestABalancedRollWaitsForAScheduledActionThatSomeoneElseMade(t *testing.T) {
	g := regional
	g.balanced = true
	scene{fleet.AWS, true, g, 4}.play(t, func(h *history) {
		soon := time.Now().UTC().Add(70 * time.Second).Format("4+15+*+*+*")
		if !h.call(http.MethodPost, "/", "Action=PutScheduledUpdateGroupAction&Version=2011-01-01&AutoScalingGroupName=shop-web&ScheduledActionName=morning&MaxSize=4&Recurrence="+soon) {
			t.Fatal("the action was refused")
		}
		h.change(release)
		h.apply("the roll")
	})
}
