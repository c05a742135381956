package simulation

import (
	"fmt"
	"net/http"
	"net/url"
	"regexp"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/drover-project/drover/internal/fleet"
	"github.com/drover-project/drover/internal/sandbox"
)

var removesMachines = regexp.MustCompile(`^DELETE .*/(instanceGroupManagers|nodePools|node-groups)/|/deleteInstances|DeleteAutoScalingGroup|TerminateInstance|MaxSize=0`)

func TestOldMachinesStayIfTheSuccessorFailsWhileTheirRemovalIsThrottled(t *testing.T) {
	inScenes(t, append(handovers(), behindBalancers()...), func(t *testing.T, s scene) {
		s.play(t, func(h *history) {
			h.callForSuccessor()
			began := h.throttle(removesMachines, time.Minute, h.takeSuccessors)
			if _ = h.launch().finish(); began.IsZero() { // it may fail for want of stock
				h.fail("the handover removed nothing")
			}
		})
	})
}

func TestASuccessorThatIsDetachedByHandIsAttachedBeforeTheOldUnitGoes(t *testing.T) {
	g := regional
	g.balanced = true
	scene{fleet.AWS, false, g, 4}.play(t, func(h *history) {
		h.callForSuccessor()
		detached := 0
		h.later(30*time.Second, func() {
			for _, u := range h.unitsOf("-g2") {
				for _, balancer := range u.Balancers {
					form := "Action=DetachLoadBalancerTargetGroups&Version=2011-01-01&AutoScalingGroupName=" + u.Name
					if h.call(http.MethodPost, "/", form+"&TargetGroupARNs.member.1="+url.QueryEscape(balancer)) {
						detached++
					}
				}
			}
		})
		if h.apply("the handover"); detached == 0 {
			h.fail("no successor was detached")
		}
	})
}

func TestTheOldFileAppliedDuringAHandoverCostsNoMachine(t *testing.T) {
	inScenes(t, handovers(), func(t *testing.T, s scene) {
		for _, lag := range []time.Duration{5 * time.Second, 50 * time.Second, 70 * time.Second} {
			s.atEveryWrite(t, func(h *history, n int) bool {
				h.callForSuccessor()
				first := h.launch()
				reached := h.afterWrite(first, n, func(*request) {
					h.later(lag, func() {
						h.setFile(h.previous)
						h.launch().start()
					})
				})
				first.start()
				h.serve(h.applying)
				return *reached
			})
		}
	})
}

var setsTemplate = regexp.MustCompile(`^PATCH .*/instanceGroupManagers/|setInstanceTemplate|CreateLaunchTemplateVersion|^PUT .*/nodePools/|/update-version`)

func TestAMaxRaisedByHandWhileAWriteIsRetriedIsNotReset(t *testing.T) {
	scenes := []scene{{fleet.GCE, false, scaled(regional), 0}, {fleet.AWS, false, scaled(regional), 0}, {fleet.GKE, false, regional, 0}, {fleet.EKS, false, regional, 0}}
	inScenes(t, scenes, func(t *testing.T, s scene) {
		for _, edit := range []func(*group){release, func(g *group) { g.release++; g.size.Max++ }} {
			s.play(t, func(h *history) {
				h.change(edit)
				h.throttle(setsTemplate, 30*time.Second, func() { h.raiseMax(h.unitsIn("web")[0], 41) })
				if _ = h.launch().finish(); h.counts.handEdits == 0 { // it may stop at the edit
					h.fail("the max was not raised")
				}
			})
		}
	})
}

func TestAMaxRaisedByHandAfterAnyWriteIsNotReset(t *testing.T) {
	scenes := []scene{{fleet.GCE, false, scaled(regional), 0}, {fleet.AWS, true, regional, 0}, {fleet.GKE, false, regional, 0}, {fleet.EKS, false, regional, 0}}
	inScenes(t, scenes, func(t *testing.T, s scene) {
		s.atEveryWrite(t, func(h *history, n int) bool {
			h.change(func(g *group) { g.release++; g.size.Max++ })
			r := h.launch()
			// The reply is held, so that the edit cannot pass for a race.
			reached := h.afterWrite(r, n, func(sent *request) {
				sent.delay = 20 * time.Second
				h.later(10*time.Second, func() { h.raiseMax(h.unitsIn("web")[0], 41) })
			})
			_ = r.finish() // it may stop at the edit
			return *reached
		})
	})
}

func TestAHandoverPlanThatWentStaleAtThePromptMakesNoDuplicates(t *testing.T) {
	meanwhile := map[string]func(*history){
		"the same file is applied": func(*history) {},
		"another successor is made": func(h *history) {
			h.setFile(h.previous)
			if h.file.platform == fleet.GKE {
				h.change(func(g *group) { g.identity += 2 })
			} else {
				h.change(func(g *group) { g.identity += 2; g.layout = fleet.PerZone; g.zones = "abc" })
			}
		},
		"the group is handed over and back": func(h *history) {
			h.must(h.launch().finish())
			h.setFile(h.previous)
		},
	}
	for name, prepare := range meanwhile {
		t.Run(name, func(t *testing.T) {
			inScenes(t, slices.DeleteFunc(handovers(), func(s scene) bool { return s.hasCluster }), func(t *testing.T, s scene) {
				s.play(t, func(h *history) {
					h.callForSuccessor()
					stale := h.launch()
					h.before = func(r *request) {
						if h.interfere(r); r.run == stale && r.kind == atPrompt {
							r.delay = time.Hour
						}
					}
					stale.start()
					h.pass(time.Minute)
					prepare(h)
					h.must(h.launch().finish())
				})
			})
		})
	}
}

func TestBiggerAndFewerMachinesComeBeforeTheSmallOnesGo(t *testing.T) {
	four := group{name: "web", layout: fleet.Regional, zones: "a", size: fleet.Size{Min: 4, Max: 4}, surge: 1}
	scenes := []scene{{fleet.GCE, true, four, 0}, {fleet.AWS, true, four, 0}, {fleet.GCE, false, four, 0}, {fleet.AWS, false, four, 0}}
	inScenes(t, scenes, func(t *testing.T, s scene) {
		s.play(t, func(h *history) {
			h.change(func(g *group) { g.release++; g.size = fleet.Size{Min: 2, Max: 2} })
			// A drain blocks while its pods have nowhere to go, so it must not come first either.
			h.after = func(r *request) {
				isNew := func(m *machine) bool { return h.recipes[m.Template].release == 1 }
				if h.judge(r); strings.HasPrefix(r.text, "evict") && !slices.ContainsFunc(h.serving("web", time.Now()), isNew) {
					h.fail("promise 3: a node is drained before any new machine serves")
				}
			}
			h.apply("the shrink")
		})
	})
}

func TestARollLeavesTheZonesOfARegionalMIGEven(t *testing.T) {
	three := group{name: "web", layout: fleet.Regional, zones: "abc", size: fleet.Size{Min: 1, Max: 1}, surge: 1}
	even := three
	even.even = true
	inScenes(t, []scene{{fleet.GCE, false, three, 0}, {fleet.GCE, true, three, 0}, {fleet.GCE, false, even, 0}}, func(t *testing.T, s scene) {
		s.play(t, func(h *history) {
			// The order of a roll follows the machines' names, which differ each time.
			for i := range 8 {
				h.takeStock(h.file)
				h.change(release)
				h.apply(fmt.Sprint("roll ", i+1))
			}
		})
	})
}

func TestAMIGThatCannotBeDeletedGetsItsAutoscalerBack(t *testing.T) {
	g := regional
	g.autoscaler = true
	const deletion = "regionInstanceGroupManagers.delete"
	for name, c := range map[string]struct {
		fault     sandbox.FaultKind
		interrupt bool
	}{
		"denied": {fault: sandbox.FaultDenied}, "failed": {fault: sandbox.FaultOperation}, "throttled": {fault: sandbox.FaultThrottled},
		"interrupted": {fault: sandbox.FaultThrottled, interrupt: true},
	} {
		t.Run(name, func(t *testing.T) {
			scene{fleet.GCE, false, g, 4}.play(t, func(h *history) {
				h.callForSuccessor()
				h.must(h.control.Inject(t.Context(), sandbox.Fault{Kind: c.fault, Call: deletion}))
				r, tried := h.launch(), false
				h.after = func(sent *request) {
					if h.judge(sent); strings.HasSuffix(sent.call.Name, deletion) {
						if tried = true; c.interrupt {
							r.interrupt()
						}
					}
				}
				err := r.finish()
				if err == nil || !tried || !h.call(http.MethodGet, "/compute/v1/projects/demo-project/regions/us-west1/autoscalers/shop-web", "") {
					h.fail("the run should fail to delete shop-web, and leave it its autoscaler; it ends with %v", err)
				}
			})
		})
	}
}
