package e2e

import (
	"context"
	"fmt"
	"slices"
	"strings"
	"testing"

	"github.com/drover-project/drover/internal/sandbox/sim"
)

// conformanceCase gets a fresh world, and can ask for more. On a real account,
// each takes the place of the one before.
type conformanceCase struct {
	name string
	run  func(fresh func() *world, s subject)
}

// conformance is what every adapter must do.
var conformance = []conformanceCase{
	{"create", createsAndThenPlansNothing},
	{"growth-kept", keepsGrowthThroughUpdates},
	{"growth-kept-in-roll", keepsGrowthThroughRolls},
	{"raised-min", raisesToTheMinimum},
	{"refused-loss", refusesUnapprovedLoss},
	{"grown-since-plan", refusesLossThatHasGrown},
	{"scale", scalesByHand},
	{"stockout", reportsStockouts},
	{"stranger", leavesStrangersAlone},
	{"renamed", keepsMachinesThroughARename},
	{"prune", prunesOnlyWhenAsked},
	{"destroy", destroysEverything},
	{"killed-creating", survivesKillsWhileCreating},
	{"killed-updating", survivesKillsWhileUpdating},
	{"killed-destroying", survivesKillsWhileDestroying},
	{"raced", survivesRaces},
	{"flaky-cloud", ridesOutFaults},
	{"denied-read", writesNothingAfterADeniedRead},
}

func TestConformance(t *testing.T) {
	t.Parallel()
	for _, s := range subjects {
		for _, c := range conformance {
			t.Run(s.name+"/"+c.name, func(t *testing.T) {
				t.Parallel()
				c.run(func() *world { return newWorld(t, quick) }, s)
			})
		}
	}
}

func createsAndThenPlansNothing(fresh func() *world, s subject) {
	w := fresh()
	web, jobs := group("web", 2, 4), group("jobs", 1, 1)
	w.write(s.fleet(web, jobs))
	w.run(2, "plan", "--detailed-exitcode")
	w.wantNoWrites()

	wantText(w.t, w.apply(s.fleet(web, jobs)).stdout.String(), "Done. Machines: 0 kept, 6 added, 0 replaced, 0 lost.")
	// Done means capacity, so there is nothing left to wait for.
	if groups := w.status().Groups; len(groups) != 2 || groups[0].Running != 2 || groups[1].Running != 4 || groups[1].Min != 4 || groups[1].Max != 8 {
		w.t.Fatalf("status: %+v", groups)
	}
	w.tap.take()
	w.apply(s.fleet(jobs, web))
	w.wantEmptyPlan()
	w.wantNoWrites()
}

func keepsGrowthThroughUpdates(fresh func() *world, s subject) {
	w := fresh()
	w.apply(s.fleet(group("web", 1, 4)))
	grown := w.grow("web", 3)
	w.wantEmptyPlan()
	versions := []string{group("web", 2, 4), group("web", 2, 3), group("web", 1, 9)}
	for i := range s.updates {
		versions = append(versions, group("web", 1, 9, s.updates[:i+1]...))
	}
	for i, version := range append(versions, group("web", 1, 9)) {
		w.write(s.fleet(version))
		// The first versions differ only in their bounds. Whether the last, which
		// takes everything out again, is a change depends on the platform.
		if i < len(versions) && (i >= 3 || !s.boundless) {
			w.run(2, "plan", "--detailed-exitcode", "--no-roll")
		}
		w.tap.take()
		// On GCE the last version takes the MIGs out of their target pool, which needs --no-drain.
		w.run(0, "apply", "--yes", "--no-roll", fmt.Sprint("--no-drain=", i == len(versions)))
		w.wantNoSizeWritten()
		w.wantMachines("web", 6, grown)
		w.wantEmptyPlan("--no-roll")
	}
}

func keepsGrowthThroughRolls(fresh func() *world, s subject) {
	w := fresh()
	w.apply(s.fleet(group("web", 1, 4)))
	grown := w.grow("web", 3)
	w.write(s.fleet(group("web", 1, 4, s.rolls...)))
	if p := w.plan("--no-drain"); p.Groups[0].MachinesReplaced != 6 || p.MachinesLost != 0 {
		w.t.Fatalf("plan: %+v", p)
	}
	w.tap.take()
	w.run(0, "apply", "--yes", "--no-roll")
	w.wantMachines("web", 6, grown)
	w.run(0, "apply", "--yes", "--no-drain")
	w.wantNoSizeWritten()
	if now := w.machines("web"); len(now) != 6 || slices.Contains(now, grown[0]) {
		w.t.Fatalf("want 6 new machines for %v, got %v", grown, now)
	}
	w.wantEmptyPlan()

	// Machines that the same apply adds start with the new settings.
	for lowest, want := range []string{"0 kept, 6 added, 0 replaced", "0 kept, 4 added, 2 replaced"} {
		if lowest == 0 && strings.Contains(s.extra, "autoscaler") {
			continue // on CPU, a GCE autoscaler never goes below one machine
		}
		w = fresh()
		w.apply(s.fleet(group("web", lowest, 4)))
		wantText(w.t, w.apply(s.fleet(group("web", 3, 4, s.rolls...)), "--no-drain").stdout.String(), "Done. Machines: "+want)
		w.wantEmptyPlan()
	}
}

func raisesToTheMinimum(fresh func() *world, s subject) {
	w := fresh()
	w.apply(s.fleet(group("web", 1, 4)))
	first := w.machines("web")
	w.write(s.fleet(group("web", 3, 4)))
	if g := w.plan().Groups[0]; g.MachinesNow != 2 || g.MachinesAfter != 6 {
		w.t.Fatalf("plan: %+v", g)
	}
	w.run(0, "apply", "--yes")
	if running := w.status().Groups[0].Running; running != 6 {
		w.t.Fatalf("apply ended with %d of 6 running", running)
	}
	w.wantMachines("web", 6, first)
	w.wantEmptyPlan()
}

func refusesUnapprovedLoss(fresh func() *world, s subject) {
	w := fresh()
	w.apply(s.fleet(group("web", 1, 4)))
	grown := w.grow("web", 4)
	w.write(s.fleet(group("web", 1, 3), group("jobs", 1, 1)))
	w.tap.take()
	if p := w.plan(); p.MachinesLost != 2 || p.Groups[1].MachinesLost != 2 || p.Groups[1].MachinesAfter != 6 {
		w.t.Fatalf("plan: %+v", p)
	}
	w.run(3, "apply", "--yes")
	w.run(3, "apply", "--yes", "--max-loss", "1")
	w.wantNoWrites()
	w.wantMachines("web", 8, grown)

	wantText(w.t, w.run(0, "apply", "--yes", "--max-loss", "2", "--no-drain").stdout.String(), "Done. Machines: 6 kept, 2 added, 0 replaced, 2 lost.")
	w.wantMachines("web", 6, nil)
	w.wantEmptyPlan()
}

// approveLate runs a command that asks, and calls meanwhile before it answers.
func (w *world) approveLate(meanwhile func(), args ...string) *process {
	w.t.Helper()
	p := w.command(args...)
	asked := make(chan struct{})
	p.Stderr = writerFunc(func(text []byte) (int, error) {
		if strings.Contains(string(text), "Type yes") {
			close(asked)
		}
		return p.stderr.Write(text)
	})
	stdin, err := p.StdinPipe()
	must(w.t, err)
	must(w.t, p.Start())
	ended := make(chan int)
	go func() { ended <- p.finish() }()
	select {
	case <-ended:
		w.t.Fatalf("want a question from %v", p)
	case <-asked:
	}
	meanwhile()
	_, err = fmt.Fprintln(stdin, "yes")
	must(w.t, err)
	<-ended
	return p
}

type writerFunc func([]byte) (int, error)

func (f writerFunc) Write(p []byte) (int, error) { return f(p) }

func refusesLossThatHasGrown(fresh func() *world, s subject) {
	w := fresh()
	w.apply(s.fleet(group("web", 1, 5)))
	w.grow("web", 3)
	w.write(s.fleet(group("web", 1, 2)))
	var grown []string
	p := w.approveLate(func() { grown = w.grow("web", 4); w.tap.take() }, "apply", "--allow-loss", "--no-drain")
	if p.ProcessState.ExitCode() != 3 {
		w.t.Fatalf("want exit 3 from %v", p)
	}
	w.wantOnlyLockWrites()
	w.wantMachines("web", 8, grown)

	// A limit with room to spare covers the growth.
	if p := w.approveLate(func() { w.grow("web", 5) }, "apply", "--max-loss", "6", "--no-drain"); p.ProcessState.ExitCode() != 0 {
		w.t.Fatalf("want exit 0 from %v", p)
	}
	w.wantMachines("web", 4, nil)
}

func scalesByHand(fresh func() *world, s subject) {
	w := fresh()
	w.apply(s.fleet(group("web", 1, 4)))
	web, first := s.groupPrefix+"web", w.machines("web")
	w.tap.take()
	wantText(w.t, w.run(1, "scale", web, "9").stderr.String(), "above the max of 8")
	if s.unscalable {
		wantText(w.t, w.run(1, "scale", web, "6").stderr.String(), "while its autoscaler is on")
		w.wantNoWrites()
		return
	}
	w.run(0, "scale", web, "6")
	w.wantMachines("web", 6, first)
	w.wantEmptyPlan()
	w.tap.take()
	w.run(3, "scale", web, "4")
	w.wantNoWrites()
	w.run(0, "scale", web, "4", "--allow-loss", "--no-drain")
	w.wantMachines("web", 4, nil)
}

func reportsStockouts(fresh func() *world, s subject) {
	w := fresh()
	dry := sim.Stockout{Zone: s.zones[1]}
	must(w.t, w.sandbox.Stockout(context.Background(), dry))
	w.write(s.fleet(group("stuck", 2, 4, "zones: ["+s.zones[1]+"]"), group("fine", 2, 4, "zones: ["+s.zones[0]+"]")))
	// The second run has nothing to change, and still must not call it done.
	for range 2 {
		wantText(w.t, w.run(1, "apply", "--yes", "--timeout", "2s").stderr.String(), "stockout in "+dry.Zone, s.reason)
	}
	groups := w.status().Groups
	if groups[0].Running != 2 || groups[0].Units[0].Problem != "" || groups[1].Running != 0 {
		w.t.Fatalf("status: %+v", groups)
	}
	wantText(w.t, groups[1].Units[0].Problem, "stockout", dry.Zone)

	must(w.t, w.sandbox.ClearStockout(context.Background(), dry))
	w.run(0, "apply", "--yes")
	w.wantMachines("stuck", 2, nil)
	w.wantEmptyPlan()
}

func leavesStrangersAlone(fresh func() *world, s subject) {
	w := fresh()
	// Another tool made these: the requests are drover's, with its marks spoilt.
	w.tap.disguise(true)
	w.apply(s.fleet(group("web", 1, 4)))
	w.tap.disguise(false)
	theirs := w.grow("web", 2)
	w.tap.take()

	wantText(w.t, w.run(1, "apply", "--yes").stderr.String(), "adopt: [")
	w.run(0, "destroy", "--yes", "--allow-loss")
	w.wantOnlyLockWrites()
	w.apply(s.fleet(group("jobs", 1, 1)), "--prune", "--allow-loss", "--no-drain")
	w.wantMachines("web", 4, theirs)

	w.tap.take()
	w.apply(s.fleet(group("jobs", 1, 1), group("web", 2, 5, w.adopt("web"))), "--no-roll")
	w.wantNoSizeWritten()
	w.wantMachines("web", 4, theirs)
	w.wantEmptyPlan("--no-roll")
}

func keepsMachinesThroughARename(fresh func() *world, s subject) {
	w := fresh()
	w.apply(s.fleet(group("web", 1, 4, s.updates...)))
	grown := w.grow("web", 2)
	// What the old group set, drover's defaults too, stays unless the new one spells out otherwise.
	w.write(s.fleet(group("front", 1, 4, w.adopt("web"), "userData: null, machineTypes: null, taints: null")))
	w.wantEmptyPlan("--prune")
	for _, renamed := range []string{group("front", 1, 4, append([]string{w.adopt("web")}, s.updates...)...), group("front", 2, 5, w.adopt("web"))} {
		w.tap.take()
		w.apply(s.fleet(renamed), "--prune", "--no-roll")
		w.wantNoSizeWritten()
		w.wantMachines("web", 4, grown)
		w.wantEmptyPlan("--prune", "--no-roll")
	}
}

// adopt returns the field that adopts the units whose name holds the text.
func (w *world) adopt(name string) string {
	var names []string
	for _, u := range w.units(name) {
		names = append(names, u.Name)
	}
	return "adopt: [" + strings.Join(names, ", ") + "]"
}

func prunesOnlyWhenAsked(fresh func() *world, s subject) {
	w := fresh()
	w.apply(s.fleet(group("web", 1, 4), group("jobs", 1, 2)))
	web, jobs := w.machines("web"), w.machines("jobs")
	w.tap.take()
	wantText(w.t, w.apply(s.fleet(group("web", 1, 4)), "--allow-loss").stdout.String(), "group "+s.groupPrefix+"jobs is not in the file", "--prune")
	w.run(3, "apply", "--yes", "--prune")
	w.wantNoWrites()
	w.wantMachines("jobs", 2, jobs)

	w.run(0, "apply", "--yes", "--prune", "--max-loss", "2", "--no-drain")
	w.wantNoResources("jobs")
	w.wantMachines("web", 2, web)
	w.wantEmptyPlan("--prune")
}

func destroysEverything(fresh func() *world, s subject) {
	w := fresh()
	w.apply(s.fleet(group("web", 1, 4)))
	w.apply(s.fleet(group("web", 1, 4, s.updates...)), "--no-roll")
	w.tap.take()
	w.run(3, "destroy", "--yes")
	w.run(1, "destroy")
	w.wantNoWrites()
	wantText(w.t, w.run(0, "destroy", "--yes", "--allow-loss").stdout.String(), "Done. Machines: 0 kept, 0 added, 0 replaced, 2 lost.")
	w.wantNoResources("web")
	wantText(w.t, w.run(0, "destroy", "--yes").stdout.String(), "No changes.")
}

func (w *world) wantNoResources(name string) {
	w.t.Helper()
	if all := w.resources(); slices.ContainsFunc(all, func(r string) bool { return strings.Contains(r, name) }) {
		w.t.Fatalf("want nothing of %s left, got %v", name, all)
	}
}
