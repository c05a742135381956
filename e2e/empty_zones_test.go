package e2e

import (
	"fmt"
	"strings"
	"testing"
)

// wantTrueFigures applies a fleet of one group, and wants the cloud to end as the plan said.
func (w *world) wantTrueFigures(fleet string, after, lost int) {
	w.t.Helper()
	w.write(fleet)
	if g := w.plan("--no-drain").Groups[0]; g.MachinesAfter != after || g.MachinesLost != lost {
		w.t.Fatalf("want %d machines after and %d lost, got %+v", after, lost, g)
	}
	w.plan("--no-drain", "--no-roll")
	if lost > 0 {
		w.run(3, "apply", "--yes", "--no-drain")
	}
	w.run(0, "apply", "--yes", "--no-drain", "--max-loss", fmt.Sprint(lost))
	w.wantMachines("web", after, nil)
	w.wantEmptyPlan()
}

func TestALayoutChangesAsZonesLoseTheirUnits(t *testing.T) {
	t.Parallel()
	for _, name := range []string{"gce", "gke", "aws", "eks"} {
		for _, c := range []struct {
			from, to, extra string
			size            int
		}{
			{"regional", "per-zone", "spot: false", 0},
			{"regional", "per-zone", "spot: false", 1},
			{"per-zone", "regional", "spot: false", 0},
			{"regional", "per-zone", "spot: {fallback: true}", 0},
			{"regional", "per-zone", "spot: {fallback: true}", 1},
			{"per-zone", "regional", "spot: {fallback: true}", 0},
		} {
			lacksFallback := strings.Contains(c.extra, "fallback") && (name == "gke" || name == "eks")
			refusesEmptyUnit := name == "eks" && c.to == "regional"
			if lacksFallback || refusesEmptyUnit {
				continue
			}
			t.Run(fmt.Sprint(name, c), func(t *testing.T) {
				t.Parallel()
				w, s := newWorld(t, quick), subjectNamed(name)
				s.extra = c.extra
				w.apply(s.fleet("name: web, size: 2, layout: " + c.from))
				w.wantTrueFigures(s.fleet(fmt.Sprintf("name: web, size: %d, layout: %s", c.size, c.to)), c.size, 2-c.size)
			})
		}
	}
}

func TestAnAdoptedUnitIsNotDeletedForLackOfASuccessor(t *testing.T) {
	t.Parallel()
	w, s := newWorld(t, quick), subjectNamed("gce")
	s.extra = "spot: false"
	w.tap.disguise(true)
	w.apply(s.fleet("name: web, size: 2, layout: regional"))
	w.tap.disguise(false)
	w.write(s.fleet("name: web, size: 0, layout: per-zone, adopt: [shop-web]"))
	wantText(t, w.run(1, "plan").stderr.String(), "does not fit")
}

func TestAnAutoscalerOnCPUKeepsAMachineInEachZone(t *testing.T) {
	t.Parallel()
	const (
		scaled  = "layout: per-zone, size: {min: 1, max: 4}, autoscaler: {cpu: 0.5}"
		resting = "layout: per-zone, size: {min: 1, max: 4}, autoscaler: {cpu: 0.5, mode: 'off'}"
	)
	for name, c := range map[string]struct {
		before, then string
		after        int
	}{
		"new":             {"", scaled, 2},
		"new and off":     {"", resting, 1},
		"new from nought": {"", "layout: regional, size: {min: 0, max: 4}, autoscaler: {cpu: 0.5}", 1},
		"added":           {"layout: per-zone, size: {min: 1, max: 4}", scaled, 2},
		"switched on":     {resting, scaled, 2},
		"handed over to":  {"layout: regional, size: 1", scaled, 2},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			w, s := newWorld(t, quick), subjectNamed("gce")
			s.extra = "name: web"
			if c.before != "" {
				w.apply(s.fleet(c.before))
			}
			w.wantTrueFigures(s.fleet(c.then), c.after, 0)
		})
	}
}
