package e2e

import (
	"context"
	"fmt"
	"slices"
	"strings"
	"sync/atomic"

	"github.com/drover-project/drover/internal/sandbox"
)

// scenario is a command, and what the cloud holds before it.
type scenario struct {
	prepare func(*world)
	args    []string
}

func creating(s subject) scenario {
	return scenario{
		prepare: func(w *world) { w.write(s.fleet(group("web", 1, 4, s.updates...))) },
		args:    []string{"apply", "--yes"},
	}
}

func updating(s subject) scenario {
	return scenario{
		prepare: func(w *world) {
			w.apply(s.fleet(group("web", 1, 4), group("jobs", 1, 1, "zones: ["+s.zones[0]+"]")))
			w.grow("web", 2)
			w.write(s.fleet(group("web", 3, 5, s.updates...)))
		},
		args: []string{"apply", "--yes", "--prune", "--allow-loss", "--no-roll", "--no-drain"},
	}
}

func destroying(s subject) scenario {
	return scenario{
		prepare: func(w *world) { w.apply(s.fleet(group("web", 1, 4))) },
		args:    []string{"destroy", "--yes", "--allow-loss"},
	}
}

// ending describes all that a cloud holds, but for the ids that it picks itself.
func (w *world) ending() string {
	w.t.Helper()
	w.machines("")
	var lines []string
	for _, resource := range w.resources() {
		if strings.HasSuffix(resource, "lock") {
			continue // a killed run's ends by itself, and the next change takes it over
		}
		if kind, _, _ := strings.Cut(resource, "/"); strings.Contains(resource, "gke-") || strings.HasPrefix(strings.ToLower(kind), "instance") && !strings.Contains(kind, "Template") && !strings.Contains(kind, "Group") {
			resource = kind
		}
		lines = append(lines, resource)
	}
	for _, u := range w.units("") {
		lines = append(lines, fmt.Sprintf("%s runs %d", u.Name, len(u.Machines)))
	}
	slices.Sort(lines)
	return strings.Join(lines, "\n")
}

// unbroken returns where the scenario ends when nothing goes wrong.
func (sc scenario) unbroken(w *world) string {
	sc.prepare(w)
	w.run(0, sc.args...)
	return w.ending()
}

func (sc scenario) wantEnding(w *world, want, after string) {
	w.t.Helper()
	if got := w.ending(); got != want {
		w.t.Fatalf("%s the cloud holds\n%s\nand after an unbroken run\n%s", after, got, want)
	}
	if sc.args[0] == "apply" {
		w.wantEmptyPlan("--prune", "--no-roll")
	}
}

// killAtEachWrite kills drover once its first write has landed and before it
// hears so, then its second, until a run has no more to kill at.
func (sc scenario) killAtEachWrite(fresh func() *world) {
	want := sc.unbroken(fresh())
	for n := int32(1); ; n++ {
		w := fresh()
		sc.prepare(w)
		p, started := w.command(sc.args...), make(chan struct{})
		var writes atomic.Int32
		w.tap.setHook(func(r request, pass func()) {
			if r.write && writes.Add(1) == n {
				<-started
				_ = p.Process.Kill() // if it is too late, the exit code tells
			}
			pass()
		})
		must(w.t, p.Start())
		close(started)
		if code := p.finish(); code == 0 && n > 1 {
			return
		} else if code != -1 {
			w.t.Fatalf("want a kill at write %d of %v", n, p)
		}
		w.tap.setHook(nil)
		w.run(0, sc.args...)
		sc.wantEnding(w, want, fmt.Sprint("after a kill at write ", n))
	}
}

func survivesKillsWhileCreating(fresh func() *world, s subject) { creating(s).killAtEachWrite(fresh) }
func survivesKillsWhileUpdating(fresh func() *world, s subject) { updating(s).killAtEachWrite(fresh) }
func survivesKillsWhileDestroying(fresh func() *world, s subject) {
	destroying(s).killAtEachWrite(fresh)
}

func survivesRaces(fresh func() *world, s subject) {
	for _, sc := range []scenario{creating(s), updating(s)} {
		want := sc.unbroken(fresh())
		w := fresh()
		sc.prepare(w)
		before := w.machines("web")
		// Writes wait until both runs have planned, so that the two do collide.
		gate := make(chan struct{})
		w.tap.setHook(func(r request, pass func()) {
			if r.write {
				select {
				case <-gate:
				case <-w.t.Context().Done():
				}
			}
			pass()
		})
		var planned atomic.Int32
		runs := []*process{w.command(append(sc.args, "--lock=false")...), w.command(append(sc.args, "--lock=false")...)}
		for _, p := range runs {
			p.Stdout = writerFunc(func(text []byte) (int, error) {
				if p.stdout.Len() == 0 && planned.Add(1) == 2 {
					close(gate)
				}
				return p.stdout.Write(text)
			})
			must(w.t, p.Start())
		}
		for _, p := range runs {
			if p.finish() != 0 {
				w.t.Fatalf("want both racing runs to succeed: %v", p)
			}
		}
		sc.wantEnding(w, want, "after a race")
		w.wantMachines("web", len(w.machines("web")), before)
	}
}

func ridesOutFaults(fresh func() *world, s subject) {
	for _, sc := range []scenario{creating(s), updating(s)} {
		want := sc.unbroken(fresh())
		w := fresh()
		sc.prepare(w)
		w.inject(sandbox.Fault{Kind: sandbox.FaultThrottled, Every: 5})
		w.inject(sandbox.Fault{Kind: sandbox.FaultUnavailable, Every: 7})
		w.inject(sandbox.Fault{Kind: sandbox.FaultLostReply, WritesOnly: true, Every: 2})
		w.inject(sandbox.Fault{Kind: sandbox.FaultLostReply, ReadsOnly: true, Every: 11})
		wantText(w.t, w.run(0, sc.args...).stderr.String(), "retrying")
		must(w.t, w.sandbox.ClearFaults(context.Background()))
		sc.wantEnding(w, want, "after faults")
	}
}

func writesNothingAfterADeniedRead(fresh func() *world, s subject) {
	w, sc := fresh(), updating(s)
	sc.prepare(w)
	w.tap.take()
	w.plan("--prune")
	// Each read that a plan makes is denied in turn, later pages too.
	for n := range len(w.tap.take()) {
		w.inject(sandbox.Fault{Kind: sandbox.FaultDenied, ReadsOnly: true, Skip: n})
		wantText(w.t, w.run(1, sc.args...).stderr.String(), "denied")
		w.wantNoWrites()
		must(w.t, w.sandbox.ClearFaults(context.Background()))
	}
}
