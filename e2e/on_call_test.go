package e2e

import (
	"encoding/json"
	"net/http"
	"os"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"testing"

	"github.com/drover-project/drover/internal/sandbox"
	"github.com/drover-project/drover/internal/sandbox/sim"
)

// inThreeZones runs a test on each platform, in each of its layouts. The zone that it is given
// comes second by name. On Google that is where the lock is kept.
func inThreeZones(t *testing.T, test func(t *testing.T, s subject, zones [3]string)) {
	t.Parallel()
	for _, name := range []string{"gce per-zone", "gce regional", "gke per-zone", "gke regional", "aws per-zone", "aws regional", "eks per-zone", "eks regional"} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			platform, layout, _ := strings.Cut(name, " ")
			s, zones := subjectNamed(platform), [3]string{"us-west1-a", "us-west1-b", "us-west1-c"}
			if s.zones == awsZones {
				zones = [3]string{"us-east-1a", "us-east-1b", "us-east-1c"}
			}
			s.header = strings.Replace(s.header, "us-east-1b: subnet-0000000b", "us-east-1b: subnet-0000000b, us-east-1c: subnet-0000000c", 1)
			s.extra = "layout: " + layout + ", zones: [" + strings.Join(zones[:], ", ") + "]"
			test(t, s, zones)
		})
	}
}

// running returns the ids of the machines that run, by zone. It leaves out the nodes that a cluster comes with.
func (w *world) running() map[string][]string {
	byZone := map[string][]string{}
	for _, u := range slices.Concat(w.units("web"), w.units("jobs"), w.units("solo")) {
		for _, m := range u.Machines {
			if m.Running {
				byZone[m.Zone] = append(byZone[m.Zone], m.ID)
			}
		}
	}
	return byZone
}

// fewestRunning counts the machines after each of the action's requests.
func (w *world) fewestRunning(act func()) int {
	var mu sync.Mutex
	var counts []int
	w.tap.setHook(func(_ request, pass func()) {
		pass()
		count := 0
		for _, ids := range w.running() {
			count += len(ids)
		}
		mu.Lock()
		defer mu.Unlock()
		counts = append(counts, count)
	})
	act()
	w.tap.setHook(nil)
	mu.Lock()
	defer mu.Unlock()
	return slices.Min(counts)
}

func (w *world) wantByZone(zones [3]string, want [3]int) {
	w.t.Helper()
	w.machines("")
	now := w.running()
	wantEqual(w.t, "machines by zone", want, [3]int{len(now[zones[0]]), len(now[zones[1]]), len(now[zones[2]])})
}

func TestEvacuationOfAZoneThatIsDownAndTheWayBack(t *testing.T) {
	inThreeZones(t, func(t *testing.T, s subject, zones [3]string) {
		w, dark := newWorld(t, quick), zones[1]
		w.apply(s.fleet("name: web, size: 9"))
		before := w.running()
		must(t, w.sandbox.Outage(t.Context(), dark, true))
		if s.zones == gceZones { // AWS answers for the zone, and nothing here asks its machines
			w.run(2, "status", "--detailed-exitcode")
		}

		done := w.run(0, "apply", "--yes", "--no-drain", "--evacuate", dark)
		now := w.running()
		healthy := slices.Concat(now[zones[0]], now[zones[2]])
		wantEqual(t, "machines in the other zones", 9, len(healthy))
		touched := slices.ContainsFunc(slices.Concat(before[zones[0]], before[zones[2]]), func(id string) bool { return !slices.Contains(healthy, id) })
		if handsOver := strings.Contains(done.stdout.String(), "hands over"); touched && !handsOver || handsOver && strings.Contains(s.extra, "per-zone") {
			t.Fatalf("want the other zones' machines untouched by %v", done)
		}

		must(t, w.sandbox.Outage(t.Context(), dark, false))
		w.eventually("the zone to be back", func() bool {
			return len(w.running()[dark]) > 0 || !strings.Contains(done.stdout.String(), "Left to do")
		})
		for _, step := range []struct {
			flags []string
			want  [3]int
		}{{nil, [3]int{3, 3, 3}}, {[]string{"--evacuate", dark}, [3]int{5, 0, 4}}, {nil, [3]int{3, 3, 3}}} {
			fewest := w.fewestRunning(func() { done = w.run(0, append([]string{"apply", "--yes", "--no-drain"}, step.flags...)...) })
			if w.machines(""); fewest < 9 {
				t.Fatalf("only %d machines ran during %v", fewest, done)
			}
			if now = w.running(); len(now[zones[0]]) < len(now[zones[2]]) {
				step.want[0], step.want[2] = step.want[2], step.want[0] // either may get the odd machine
			}
			w.wantByZone(zones, step.want)
			w.wantEmptyPlan(step.flags...)
		}
		w.run(0, "status", "--detailed-exitcode")
	})
}

func TestAZoneThatCannotBeReadHindersOnlyItsOwnUnits(t *testing.T) {
	t.Parallel()
	w, s := newWorld(t, quick), subjectNamed("gce")
	elsewhere := "name: jobs, zones: [us-west1-c], size: {min: 1, max: 5}"
	w.apply(s.fleet(group("web", 1, 4), elsewhere))
	w.inject(sandbox.Fault{Kind: sandbox.FaultUnreachable, Scope: "zones/us-west1-b"})
	must(t, w.sandbox.Stockout(t.Context(), sim.Stockout{Zone: "us-west1-b"}))

	wantText(t, w.run(0, "status").stdout.String(), "unknown", "jobs")
	w.run(0, "status", "--detailed-exitcode", "--group", "jobs")
	w.run(0, "scale", "jobs", "3")
	w.run(0, "scale", "web", "4")
	wantEqual(t, "machines in the zone that answers", 7, len(w.running()["us-west1-c"]))

	w.write(s.fleet(group("web", 1, 4, "tags: {team: a}"), elsewhere+", tags: {team: a}"))
	w.run(0, "apply", "--yes", "--group", "jobs")
	wantText(t, w.run(1, "apply", "--yes").String(), "us-west1-b does not answer", "--evacuate us-west1-b")
	wantEqual(t, "units in the zone that does not answer", 1, len(w.units("web-us-west1-b")))

	w.run(1, "destroy", "--yes", "--allow-loss")
	wantEqual(t, "units after a destroy", 1, len(w.units("")))
}

func TestAnEvacuationInTheFileKeepsTheTotalsAndNamesWhatStays(t *testing.T) {
	t.Parallel()
	w, s := newWorld(t, quick), subjectNamed("gce-autoscaled")
	file := s.fleet(group("web", 1, 4), "name: solo, zones: [us-west1-b], size: {min: 1, max: 2}")
	w.apply(file)
	w.grow("web", 3)
	wantText(t, w.apply(file+"evacuate: [US-West1-B]\n").stdout.String(), "no other zone")
	web := w.status().Groups[1]
	wantEqual(t, "min, max and machines", [3]int{2, 8, 6}, [3]int{web.Min, web.Max, web.Running})
	wantEqual(t, "machines in the zone", 1, len(w.running()["us-west1-b"]))
	wantText(t, w.run(1, "plan", "--evacuate", "us-east1-b").stderr.String(), "us-east1-b")
}

func TestAZoneLeavesAndJoinsWithNoLoss(t *testing.T) {
	inThreeZones(t, func(t *testing.T, s subject, zones [3]string) {
		w, file := newWorld(t, quick), s.fleet("name: web, size: {min: 3, max: 12}")
		w.apply(file)
		w.run(0, "scale", "web", "6")
		fewest := w.fewestRunning(func() {
			w.apply(strings.Replace(file, zones[1]+", "+zones[2]+"]}", zones[2]+"]}", 1), "--no-drain")
			w.wantByZone(zones, [3]int{3, 0, 3})
			w.apply(file, "--no-drain")
		})
		wantEqual(t, "fewest and last count of machines", [2]int{6, 6}, [2]int{fewest, len(w.machines("web"))})
		if s.name != "aws" || strings.Contains(s.extra, "per-zone") { // AWS uses a new zone only for new machines
			w.wantByZone(zones, [3]int{2, 2, 2})
		}
	})
}

type listedMachine struct {
	Name, Zone, Type, Image string
	Serving                 bool
}

func (w *world) listMachines() (machines []listedMachine) {
	w.t.Helper()
	var status struct {
		Groups []struct {
			Units []struct{ Machines []listedMachine }
		}
	}
	must(w.t, json.Unmarshal(w.run(0, "status", "--machines", "-o", "json").stdout.Bytes(), &status))
	for _, u := range status.Groups[0].Units {
		machines = append(machines, u.Machines...)
	}
	return machines
}

func TestReplaceAndRollBringNewMachinesFirst(t *testing.T) {
	inThreeZones(t, func(t *testing.T, s subject, zones [3]string) {
		w := newWorld(t, quick)
		w.apply(s.fleet("name: web, size: 3"))
		before := w.listMachines()
		for _, m := range before {
			if len(before) != 3 || m.Name == "" || m.Type == "" || m.Image == "" || !slices.Contains(zones[:], m.Zone) || !m.Serving {
				t.Fatalf("want 3 machines that serve, each with its facts, got %+v", before)
			}
		}
		kept := func() []listedMachine {
			w.machines("")
			return slices.DeleteFunc(w.listMachines(), func(m listedMachine) bool { return !slices.Contains(before, m) })
		}
		w.tap.take()
		wantText(t, w.run(1, "replace", "--yes", "--no-drain", before[0].Name, "no-such-machine").stderr.String(), "no-such-machine")
		w.wantOnlyLockWrites()

		fewest := w.fewestRunning(func() {
			wantText(t, w.run(0, "replace", "--yes", "--no-drain", before[0].Name).stdout.String(), "2 kept, 0 added, 1 replaced, 0 lost")
			wantEqual(t, "machines kept", before[1:], kept())
			wantText(t, w.run(0, "roll", "--yes", "--no-drain", "web").stdout.String(), "0 kept, 0 added, 3 replaced, 0 lost")
		})
		wantEqual(t, "fewest machines, and old ones left", [2]int{3, 0}, [2]int{fewest, len(kept())})
		w.wantByZone(zones, [3]int{1, 1, 1})
		w.wantEmptyPlan()
	})
}

func TestWatchShowsEachNewState(t *testing.T) {
	t.Parallel()
	w := newWorld(t, quick)
	w.apply(subjectNamed("gce").fleet(group("web", 1, 4)))
	p := w.command("status", "--watch", "-o", "json")
	p.Stdout = nil
	states, err := p.StdoutPipe()
	must(t, err)
	must(t, p.Start())
	var status statusResult
	decoder := json.NewDecoder(states)
	must(t, decoder.Decode(&status))
	wantEqual(t, "machines at first", 2, status.Groups[0].Running)
	for w.grow("web", 3); status.Groups[0].Running != 6; {
		must(t, decoder.Decode(&status))
	}
	must(t, p.Process.Signal(os.Interrupt))
	wantEqual(t, "exit code", 0, p.finish())
}

// inOutage starts an elastic group of nine, and takes a zone down.
func inOutage(t *testing.T, s subject, zone string) (w *world, file string) {
	w, file = newWorld(t, quick), s.fleet("name: web, size: {min: 3, max: 30}")
	w.apply(file)
	w.run(0, "scale", "web", "9")
	must(t, w.sandbox.Outage(t.Context(), zone, true))
	return w, file
}

func TestASecondEventDuringAnOutageKeepsTheSize(t *testing.T) {
	inThreeZones(t, func(t *testing.T, s subject, zones [3]string) {
		if s.zones != gceZones || s.name == "gce" && strings.Contains(s.extra, "regional") {
			t.Skip("its units answer, whatever their zones do")
		}
		apply := func(w *world, flags ...string) {
			w.run(0, append([]string{"apply", "--yes", "--no-drain"}, flags...)...)
		}
		back := func(w *world, zone string) { must(w.t, w.sandbox.Outage(w.context(), zone, false)) }

		t.Run("a healthy zone is left too", func(t *testing.T) {
			w, _ := inOutage(t, s, zones[2])
			apply(w, "--evacuate", zones[1]+","+zones[2])
			apply(w, "--evacuate", zones[1]+","+zones[2])
			w.wantByZone(zones, [3]int{9, 0, 3})
		})
		t.Run("the outage moves", func(t *testing.T) {
			w, _ := inOutage(t, s, zones[1])
			apply(w, "--evacuate", zones[1])
			back(w, zones[1])
			must(t, w.sandbox.Outage(t.Context(), zones[2], true))
			apply(w, "--evacuate", zones[2])
			back(w, zones[2])
			apply(w)
			w.wantByZone(zones, [3]int{3, 3, 3})
		})
		t.Run("the zone leaves the file", func(t *testing.T) {
			w, file := inOutage(t, s, zones[1])
			apply(w, "--evacuate", zones[1])
			w.write(strings.Replace(file, zones[1]+", "+zones[2]+"]}", zones[2]+"]}", 1))
			w.start("apply", "--yes", "--no-drain").finish() // a pool cannot drop the zone yet
			back(w, zones[1])
			apply(w)
			w.wantByZone(zones, [3]int{5, 0, 4})
		})
		t.Run("the group is scaled down", func(t *testing.T) {
			w, _ := inOutage(t, s, zones[1])
			apply(w, "--evacuate", zones[1])
			w.run(0, "scale", "web", "4", "--allow-loss", "--no-drain")
			back(w, zones[1])
			apply(w, "--evacuate", zones[1])
			w.wantByZone(zones, [3]int{2, 0, 2})
		})
	})
}

func TestWhatAnEvacuationCannotDoIsNeverCalledDone(t *testing.T) {
	t.Parallel()
	const dark = "us-west1-b"
	w, file := inOutage(t, subjectNamed("gce"), dark)
	wantText(t, w.run(1, "plan", "--evacuate", "us-west1-c").stderr.String(), "which does not answer")
	w.write(file + "evacuate: [" + dark + "]\n")
	wantText(t, w.run(2, "status", "--detailed-exitcode").stdout.String(), "not yet evacuated")

	w, regional := newWorld(t, quick), subjectNamed("gce-regional")
	w.apply(regional.fleet(group("web", 1, 2, "rollout: {paused: true}")))
	wantText(t, w.run(1, "apply", "--yes", "--evacuate", dark).stderr.String(), "rolls are halted")

	w, pool := newWorld(t, quick), subjectNamed("gke")
	w.apply(pool.fleet(group("web", 1, 2)))
	must(t, w.sandbox.Outage(t.Context(), dark, true))
	w.write(pool.fleet(group("web", 1, 2, pool.rolls...)))
	wantText(t, w.run(1, "apply", "--yes", "--evacuate", dark).stderr.String(), "waits until "+dark+" answers", "disk.sizeGB")
	wantEqual(t, "nodes in the other zone", 2, len(w.running()["us-west1-c"]))
}

func TestAGroupThatCannotLeaveADeadZoneHoldsNoOtherThere(t *testing.T) {
	t.Parallel()
	w, s := newWorld(t, quick), subjectNamed("gce")
	w.apply(s.fleet("name: solo, zones: [us-west1-b], size: 1", "name: web, size: 4, rollout: {after: [solo]}"))
	must(t, w.sandbox.Outage(t.Context(), "us-west1-b", true))
	p := w.start("apply", "--yes", "--evacuate", "us-west1-b")
	p.finish()
	wantText(t, p.String(), "no other zone")
	wantEqual(t, "machines in the zone that answers", 4, len(w.running()["us-west1-c"]))
}

func TestAdviceToApplyKeepsAZoneEvacuated(t *testing.T) {
	t.Parallel()
	w, s := newWorld(t, quick), subjectNamed("gce")
	w.apply(s.fleet("name: web, size: {min: 2, max: 6}"))
	w.run(0, "apply", "--yes", "--evacuate", "us-west1-b")
	w.write(s.fleet("name: web, size: {min: 2, max: 6}, zones: [us-west1-a, us-west1-b, us-west1-c]"))
	wantText(t, w.run(1, "scale", "web", "4").stderr.String(), "apply first, with --evacuate us-west1-b")
}

func TestAUnitThatSomeoneDeletesDuringTheRunIsNotCalledDone(t *testing.T) {
	t.Parallel()
	w, s := newWorld(t, quick), subjectNamed("gce")
	w.apply(s.fleet(group("web", 0, 2)))
	w.write(s.fleet(group("web", 0, 2, "zones: [us-west1-a, us-west1-b, us-west1-c]")))
	var isDeleted atomic.Bool
	w.tap.setHook(func(r request, pass func()) {
		if r.write && strings.Contains(r.url, "/zones/us-west1-a/instanceGroupManagers") && !isDeleted.Swap(true) {
			const mig = "/compute/v1/projects/demo-project/zones/us-west1-b/instanceGroupManagers/shop-web-us-west1-b"
			w.callAPI(http.MethodDelete, mig, "")
			w.eventually("the deletion", func() bool { return len(w.units("web")) == 1 })
		}
		pass()
	})
	wantText(t, w.run(1, "apply", "--yes").stderr.String(), "shop-web-us-west1-b", "someone else has deleted it")
}
