package simulation

import (
	"testing"
	"testing/synctest"

	"github.com/drover-project/drover/internal/fleet"
)

var (
	someSize = fleet.Size{Min: 1, Max: 2}
	regional = group{name: "web", layout: fleet.Regional, zones: "ab", size: someSize, surge: 2}
	perZone  = group{name: "web", layout: fleet.PerZone, zones: "ab", size: someSize, surge: 2}
	control  = group{name: "web", controlPlane: true, zones: "abc", surge: 1}
)

func scaled(g group) group  { g.autoscaler = true; return g }
func noSurge(g group) group { g.surge, g.missing = 0, 1; return g }

func TestKilledAfterEveryWriteTheNextRunFinishes(t *testing.T) {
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
			interruption{platform: c.platform, group: c.group, edit: c.edit}.atEveryWrite(t)
		})
	}
}

// interruption is an edit of a group that has grown to its max, whose apply is killed.
type interruption struct {
	platform fleet.Platform
	group    group
	edit     func(*group)
	// before and meanwhile, if set, are what happens ahead of that run and after it.
	before, meanwhile func(*history)
	// next, if set, is a second edit, for the run that has to finish both.
	next func(*group)
}

func (c interruption) atEveryWrite(t *testing.T) {
	n, killed := 0, true
	for killed && !t.Failed() {
		n++
		synctest.Test(t, func(t *testing.T) { killed = c.atWrite(t, n) })
	}
	if n == 1 && !t.Failed() {
		t.Error("the edit led to no write")
	}
}

// atWrite reports whether the run had an n-th write to be killed after.
func (c interruption) atWrite(t *testing.T, n int) (killed bool) {
	g := c.group
	h := begin(newWorld(t, 1, 0), file{name: "shop", platform: c.platform, hasCluster: !g.autoscaler, groups: []group{g}})
	for _, u := range h.unitsOf(g.name) {
		h.moveTo(u, g.unitBounds().Max)
	}
	h.rest(3 * bootTime)
	h.takeStock(h.file)
	size := h.target(g.name)
	if h.change(c.edit); c.before != nil {
		c.before(h)
	}

	h.after = func(r *request) {
		if h.judge(r); r.call.Write {
			if n--; n == 0 {
				r.run.kill()
				killed = true
			}
		}
	}
	if err := h.launch().finish(); err != nil && !killed && c.before == nil {
		h.fail("an unbroken run fails: %v", err)
	}
	if h.after = h.judge; c.meanwhile != nil {
		c.meanwhile(h)
	}
	if c.next != nil {
		h.change(c.next)
	}
	h.resume("the run after the kill")
	if now := h.target(g.name); now != size && c.meanwhile == nil {
		h.fail("the size was %d, and is %d", size, now)
	}
	if h.failed() {
		t.Errorf("%s\n%s", h.faults[0], h.story())
	}
	return killed
}
