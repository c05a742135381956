package plan

import (
	"flag"
	"fmt"
	"os"
	"slices"
	"strings"
	"testing"

	"pgregory.net/rapid"

	"github.com/drover-project/drover/internal/cloud"
	"github.com/drover-project/drover/internal/fleet"
	"github.com/drover-project/drover/internal/layout"
)

func TestMain(m *testing.M) {
	if err := flag.Set("rapid.seed", "1"); err != nil {
		panic(err)
	}
	os.Exit(m.Run())
}

// fixedDelta is a cloud that answers every Diff alike.
type fixedDelta cloud.Delta

func (d fixedDelta) Capabilities() cloud.Capabilities {
	return cloud.Capabilities{PerZoneSize: d.ZoneTargets != nil}
}

func (d fixedDelta) Diff(*layout.Unit, *cloud.Unit, ...*cloud.Unit) (cloud.Delta, error) {
	return cloud.Delta(d), nil
}

var zones = []string{"us-west1-a", "us-west1-b", "us-west1-c"}

func planner(t rapid.TB, delta cloud.Delta, groups string, args ...any) *Planner {
	t.Helper()
	fleets, report := fleet.Parse("f.yaml", "apiVersion: drover/v1\nkind: Fleet\nname: f\ngce: {project: p, region: us-west1}\n"+
		"defaults: {zones: ["+strings.Join(zones, ",")+"]}\ngroups: ["+fmt.Sprintf(groups, args...)+"]")
	if report.Failed() {
		t.Fatalf("%v", report.Diagnostics())
	}
	return &Planner{Fleet: fleets[0], Differ: fixedDelta(delta)}
}

func marked(group, slot string, target int) *cloud.Unit {
	u := &cloud.Unit{Resource: cloud.Resource{Name: "f-" + group + "-" + slot}, Zones: []string{slot}, Target: target}
	if u.Mark = (cloud.Mark{Fleet: "f", Group: group, Slot: slot, Generation: 1}); slot == layout.RegionalSlot {
		u.Zones = zones
	}
	return u
}

func planOf(t rapid.TB, p *Planner, units ...*cloud.Unit) *Plan {
	t.Helper()
	out, err := p.Plan(&cloud.Snapshot{Units: units})
	if err != nil {
		t.Fatalf("%v", err)
	}
	return out
}

func resizes(p *Plan) bool {
	return slices.ContainsFunc(p.Steps(), func(s Step) bool { return s.Action == cloud.Resize })
}

func TestSizeIsWrittenOnlyOutOfBoundsAndEveryLossIsCounted(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		lowest := rapid.IntRange(0, 9).Draw(t, "min")
		highest, live := rapid.IntRange(lowest, 12).Draw(t, "max"), rapid.IntRange(0, 15).Draw(t, "live")
		sizing := rapid.SampledFrom([]cloud.Sizing{cloud.ByResize, cloud.ByBounds, cloud.GrowsByBounds, cloud.Foreign}).Draw(t, "sizing")
		have := marked("g", layout.RegionalSlot, live)
		have.Failed = rapid.IntRange(0, live).Draw(t, "failed")
		delta := cloud.Delta{Sizing: sizing, Edits: []cloud.Edit{{Action: cloud.Update, SetsBounds: true}}}
		p := planOf(t, planner(t, delta, "{name: g, size: {min: %d, max: %d}}", lowest, highest), have)

		if inside := lowest <= live && live <= highest; resizes(p) != (!inside && sizing == cloud.ByResize) {
			t.Fatalf("steps: %v", p.Steps())
		}
		wantLost := 0
		if sizing == cloud.ByResize || sizing == cloud.ByBounds {
			wantLost = max(live-have.Failed-highest, 0)
		}
		if f := p.MachineCounts(); f.Lost != wantLost || f.Added() < 0 || f.Kept()+f.Added()+f.Replaced != f.After {
			t.Fatalf("%+v, want %d lost", f, wantLost)
		}
	})
}

func TestOneSizeForAllZonesCountsEachZoneThatShrinks(t *testing.T) {
	for _, c := range []struct {
		size        string
		live        [3]int
		after, lost int
		resize      bool
	}{
		{"sizePerZone: {min: 1, max: 9}", [3]int{5, 1, 1}, 7, 0, false},
		{"sizePerZone: {min: 1, max: 50}", [3]int{40, 0, 1}, 41, 0, false},
		{"sizePerZone: {min: 3, max: 9}", [3]int{5, 1, 1}, 15, 0, true},
		{"sizePerZone: {min: 3, max: 4}", [3]int{5, 1, 1}, 12, 1, true},
		{"sizePerZone: {min: 1, max: 4}", [3]int{5, 1, 1}, 6, 1, false},
		{"size: {min: 7, max: 7}", [3]int{5, 1, 1}, 7, 0, false},
		{"size: 9", [3]int{5, 1, 1}, 9, 2, true},
	} {
		have, targets := marked("g", layout.RegionalSlot, sum(c.live[:])), map[string]int{}
		have.ByZone = map[string]cloud.ZoneCount{}
		for i, zone := range zones {
			have.ByZone[zone], targets[zone] = cloud.ZoneCount{Machines: c.live[i]}, c.live[i]
		}
		p := planOf(t, planner(t, cloud.Delta{ZoneTargets: targets, Edits: []cloud.Edit{{SetsBounds: true}}}, "{name: g, %s}", c.size), have)
		if f := p.MachineCounts(); f.After != c.after || f.Lost != c.lost || resizes(p) != c.resize {
			t.Errorf("%s from %v: %+v, %v", c.size, c.live, f, p.Steps())
		}
	}
}

func TestSurgeOfAnOperationUnderWayIsNoLoss(t *testing.T) {
	have := marked("g", layout.RegionalSlot, 9)
	have.ByZone = map[string]cloud.ZoneCount{zones[0]: {Machines: 4}}
	for size, wantLost := range map[int]bool{6: false, 3: true} {
		p := planOf(t, planner(t, cloud.Delta{ZoneTargets: evenly(zones, 3), Surge: 3}, "{name: g, size: %d}", size), have)
		if (p.MachineCounts().Lost > 0) != wantLost || resizes(p) != wantLost || p.Groups[0].Units[0].Unsettled == wantLost {
			t.Errorf("size %d: %+v, %v", size, p.MachineCounts(), p.Steps())
		}
	}
}

func TestASurgeThatBeginsBetweenTwoReadsIsNoLoss(t *testing.T) {
	have := marked("g", layout.RegionalSlot, 6)
	have.ByZone = map[string]cloud.ZoneCount{zones[0]: {Machines: 3}, zones[1]: {Machines: 2}, zones[2]: {Machines: 2}}
	delta := cloud.Delta{ZoneTargets: evenly(zones, 2), Edits: []cloud.Edit{{SetsBounds: true}}}
	if f := planOf(t, planner(t, delta, "{name: g, sizePerZone: {min: 1, max: 3}}"), have).MachineCounts(); f.Lost != 0 || f.After != 6 {
		t.Errorf("%+v", f)
	}
}

func TestScaleReachesTheTotalAndLosesNoMoreThanItMust(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		p := planner(t, cloud.Delta{}, "{name: g, layout: per-zone, sizePerZone: {min: 1, max: 6}}")
		snapshot, now := &cloud.Snapshot{}, 0
		for _, zone := range zones {
			u := marked("g", zone, rapid.IntRange(1, 6).Draw(t, zone))
			snapshot.Units, now = append(snapshot.Units, u), now+u.Target
		}
		total := rapid.IntRange(3, 18).Draw(t, "total")
		scaled, err := p.Scale(snapshot, p.Fleet.Groups[0], total)
		if err != nil {
			t.Fatal(err)
		}
		if f := scaled.MachineCounts(); f.After != total || f.Lost != max(now-total, 0) {
			t.Fatalf("%+v", f)
		}
		for _, u := range scaled.Groups[0].Units {
			if u.Target < 1 || u.Target > 6 {
				t.Fatalf("%s goes to %d", u.Name(), u.Target)
			}
		}
	})
}

func TestOwnershipFaults(t *testing.T) {
	edit := func(u *cloud.Unit, change func(*cloud.Unit)) *cloud.Unit { change(u); return u }
	old := func(mark cloud.Mark) *cloud.Unit {
		return &cloud.Unit{Resource: cloud.Resource{Name: "old"}, Zones: zones, Mark: mark}
	}
	for _, c := range []struct {
		groups string
		units  []*cloud.Unit
		want   string
	}{
		{"{name: g, size: 1}", []*cloud.Unit{edit(old(cloud.Mark{}), func(u *cloud.Unit) { u.Name = "f-g" })}, "add `adopt: [f-g]`"},
		{"{name: g, size: 1, adopt: [old]}", []*cloud.Unit{old(cloud.Mark{Fleet: "other", Group: "x"})}, "belongs to group x of fleet other"},
		{"{name: g, size: 1, adopt: [old]}, {name: h, size: 1}", []*cloud.Unit{old(cloud.Mark{Fleet: "f", Group: "h"})}, "belongs to group h"},
		{"{name: g, size: 1, adopt: [old]}", []*cloud.Unit{old(cloud.Mark{}), marked("g", layout.RegionalSlot, 1)}, "both cover"},
		{"{name: g, size: 3, layout: per-zone, adopt: [old]}", []*cloud.Unit{edit(old(cloud.Mark{}), func(u *cloud.Unit) { u.Zones = []string{"us-west1-z"} })}, "does not fit"},
		{"{name: g, size: 3, role: control-plane}", []*cloud.Unit{marked("g", zones[0], 1)}, "cannot change its role"},
	} {
		if _, err := planner(t, cloud.Delta{}, "%s", c.groups).Plan(&cloud.Snapshot{Units: c.units}); err == nil || !strings.Contains(err.Error(), c.want) {
			t.Errorf("%s: want %q, got %v", c.groups, c.want, err)
		}
	}
}

func TestRenamedGroupKeepsItsUnitByAdoptingIt(t *testing.T) {
	p := planner(t, cloud.Delta{}, "{name: new, size: 3, adopt: [f-old-regional]}")
	p.Prune = true
	if out := planOf(t, p, marked("old", layout.RegionalSlot, 3)); len(out.Groups) != 1 || out.MachineCounts() != (MachineCounts{Now: 3, After: 3}) {
		t.Errorf("%d groups, %+v", len(out.Groups), out.MachineCounts())
	}
}

func TestDeletionCountsMachinesBeyondTheTarget(t *testing.T) {
	p, have := planner(t, cloud.Delta{}, "{name: g, size: 0}"), marked("g", layout.RegionalSlot, 0)
	have.Spare, p.Destroy = 3, true
	if lost := planOf(t, p, have).MachineCounts().Lost; lost != 3 {
		t.Errorf("%d lost", lost)
	}
}
