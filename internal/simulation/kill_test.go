package simulation

import (
	"context"
	"strings"
	"testing"
	"testing/synctest"

	"github.com/drover-project/drover/internal/fleet"
)

func TestKilledAfterEveryWriteTheNextRunFinishes(t *testing.T) {
	var (
		release    = func(g *group) { g.release++ }
		identity   = func(g *group) { g.identity++ }
		toRegional = func(g *group) { g.layout = fleet.Regional }
		toZones    = func(g *group) { g.layout = fleet.PerZone }

		size     = fleet.Size{Min: 1, Max: 2}
		regional = group{name: "web", layout: fleet.Regional, zones: "ab", size: size, surge: 2}
		perZone  = group{name: "web", layout: fleet.PerZone, zones: "ab", size: size, surge: 2}
		control  = group{name: "web", controlPlane: true, zones: "abc", surge: 1}
	)
	scaled := func(g group) group { g.autoscaler = true; return g }
	noSurge := func(g group) group { g.surge, g.missing = 0, 1; return g }
	for _, c := range []struct {
		name     string
		platform fleet.Platform
		group    group
		edit     func(*group)
	}{
		{"roll", fleet.GCE, regional, release},
		{"roll-autoscaled", fleet.GCE, scaled(regional), release},
		{"roll-no-surge", fleet.GCE, noSurge(regional), release},
		{"roll-control-plane", fleet.GCE, control, release},
		{"to-regional", fleet.GCE, perZone, toRegional},
		{"to-regional-autoscaled", fleet.GCE, scaled(perZone), toRegional},
		{"to-zones-autoscaled", fleet.GCE, scaled(regional), toZones},
		{"nics-control-plane", fleet.GCE, control, identity},
		{"roll", fleet.AWS, regional, release},
		{"roll-autoscaled", fleet.AWS, scaled(regional), release},
		{"roll-control-plane", fleet.AWS, control, release},
		{"to-zones", fleet.AWS, regional, toZones},
		{"to-regional-autoscaled", fleet.AWS, scaled(perZone), toRegional},
		{"roll", fleet.GKE, regional, release},
		{"handover", fleet.GKE, regional, identity},
		{"roll", fleet.EKS, regional, release},
		{"handover", fleet.EKS, regional, identity},
	} {
		t.Run(string(c.platform)+"/"+c.name, func(t *testing.T) {
			t.Parallel()
			before := file{name: "shop", platform: c.platform, hasCluster: !c.group.autoscaler, groups: []group{c.group}}
			after := before
			after.groups = []group{c.group}
			c.edit(&after.groups[0])
			n, killed := 0, true
			for killed && !t.Failed() {
				n++
				synctest.Test(t, func(t *testing.T) { killed = killAtWrite(t, before, after, n) })
			}
			if n == 1 {
				t.Error("the edit led to no write")
			}
		})
	}
}

// killAtWrite edits a group that has grown to its max, and reports whether the run had an n-th write to be killed after.
func killAtWrite(t *testing.T, before, after file, n int) (killed bool) {
	h := begin(newWorld(t, 1, 0), before)
	g := before.groups[0]
	for _, u := range h.unitsOf(g.name) {
		h.must(h.control.Scale(context.Background(), u.Name, g.unitBounds().Max))
	}
	h.rest(3 * bootTime)
	h.takeStock(before)
	size := h.target(g.name)
	h.setFile(after)

	h.after = func(r *request) {
		if h.judge(r); r.call.Write {
			if n--; n == 0 {
				r.run.kill()
				killed = true
			}
		}
	}
	if err := h.launch().finish(); err != nil && !killed {
		h.fail("an unbroken run fails: %v", err)
	}
	h.after = h.judge
	h.resume("the run after the kill")
	if now := h.target(g.name); now != size {
		h.fail("the size was %d, and is %d", size, now)
	}
	if h.failed() {
		t.Errorf("%s\n%s", h.faults[0], strings.Join(h.trace, "\n"))
	}
	return killed
}
