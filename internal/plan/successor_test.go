package plan

import (
	"fmt"
	"strings"
	"testing"

	"pgregory.net/rapid"

	"github.com/drover-project/drover/internal/cloud"
	"github.com/drover-project/drover/internal/layout"
)

// imageCloud is a platform on which a unit's image, kept as its revision, cannot change.
type imageCloud struct{}

func (imageCloud) Capabilities() cloud.Capabilities { return cloud.Capabilities{} }

func (imageCloud) Diff(want *layout.Unit, have *cloud.Unit, _ ...*cloud.Unit) (cloud.Delta, error) {
	switch {
	case want == nil:
		return cloud.Delta{Unit: have.Resource, Edits: []cloud.Edit{{Action: cloud.Delete, Resource: have.Resource}}}, nil
	case have == nil:
		at := cloud.Resource{Name: want.Name}
		return cloud.Delta{Unit: at, Edits: []cloud.Edit{{Action: cloud.Create, Resource: at}}}, nil
	case have.Revision != want.Group.Image:
		return cloud.Delta{Unit: have.Resource, Edits: []cloud.Edit{{Effect: cloud.NeedsSuccessor, Changes: []cloud.Change{{Field: "image"}}}}}, nil
	}
	return cloud.Delta{Unit: have.Resource}, nil
}

func generation(n int, slot, image string, target, failed int) *cloud.Unit {
	u := marked("g", slot, target)
	u.Name, u.Mark.Generation, u.Revision, u.Failed = fmt.Sprint("old", n, strings.TrimPrefix(slot, "us-west1")), n, image, failed
	return u
}

// outline gives each unit with the size that it ends at.
func outline(p *Plan) string {
	var units []string
	for _, u := range p.Groups[0].Units {
		units = append(units, fmt.Sprintf("%s=%d", u.Name(), u.Target))
	}
	return strings.Join(units, " ")
}

func TestWhoTakesOverAndAtWhatSize(t *testing.T) {
	const regional = layout.RegionalSlot
	spread := generation(1, regional, "a", 11, 0)
	spread.ByZone = map[string]cloud.ZoneCount{zones[0]: {Machines: 2}, zones[1]: {Machines: 7}, zones[2]: {Machines: 2}}
	protected, grown := generation(1, regional, "b", 2, 0), generation(1, regional, "c", 4, 0)
	protected.Spare, grown.HandoverNote = 2, "0123abcd-c2"
	for _, c := range []struct {
		name, group string
		units       []*cloud.Unit
		want        string
		lost        int
	}{
		{"zones are summed", "size: {min: 2, max: 20}", []*cloud.Unit{generation(1, zones[0], "a", 7, 0), generation(1, zones[1], "a", 4, 0)},
			"f-g-g2=11 old1-a=0 old1-b=0", 0},
		{"what the max has no room for is lost", "size: {min: 2, max: 8}", []*cloud.Unit{generation(1, zones[0], "a", 7, 0), generation(1, zones[1], "a", 4, 0)},
			"f-g-g2=8 old1-a=0 old1-b=0", 3},
		{"machines that never started are taken over, and not lost", "size: {min: 2, max: 5}", []*cloud.Unit{generation(1, zones[0], "a", 7, 3)},
			"f-g-g2=5 old1-a=0", 0},
		{"machines keep their zones as far as they can", "layout: per-zone, sizePerZone: {min: 1, max: 5}", []*cloud.Unit{spread},
			"f-g-us-west1-a-g2=3 f-g-us-west1-b-g2=5 f-g-us-west1-c-g2=3 old1regional=0", 0},
		{"a successor that has grown keeps its size", "size: {min: 2, max: 20}", []*cloud.Unit{generation(1, zones[0], "a", 4, 0), generation(2, regional, "a", 9, 0)},
			"old2regional=9 old1-a=0", 0},
		{"the old file reverses a handover", "size: {min: 2, max: 20}", []*cloud.Unit{generation(1, regional, "a", 5, 0), generation(2, regional, "b", 6, 6)},
			"old1regional=5 old2regional=0", 0},
		{"machines that both sides have are lost once", "size: {min: 2, max: 4}", []*cloud.Unit{generation(1, regional, "a", 6, 0), generation(2, regional, "b", 6, 0)},
			"old1regional=4 old2regional=0", 2},
		{"protected machines above the target are lost whatever the min", "size: {min: 4, max: 8}", []*cloud.Unit{protected},
			"f-g-g2=4 old1regional=0", 2},
		{"a third file keeps the growth of both sides", "size: {min: 2, max: 20}", []*cloud.Unit{grown, generation(2, regional, "b", 4, 0)},
			"f-g-g3=6 old1regional=0 old2regional=0", 0},
		{"a third file does not add the copies up", "size: {min: 2, max: 20}", []*cloud.Unit{generation(1, regional, "c", 5, 0), generation(2, regional, "b", 5, 0)},
			"f-g-g3=5 old1regional=0 old2regional=0", 0},
	} {
		p := planner(t, cloud.Delta{}, "{name: g, image: a, %s}", c.group)
		p.Differ = imageCloud{}
		if out := planOf(t, p, c.units...); outline(out) != c.want || out.MachineCounts().Lost != c.lost {
			t.Errorf("%s: %s, %d lost", c.name, outline(out), out.MachineCounts().Lost)
		}
		p.NoRoll = true
		if out := planOf(t, p, c.units...); out.MachineCounts().Kept() != out.MachineCounts().Now || strings.Contains(outline(out), "f-g") {
			t.Errorf("%s, with --no-roll: %v, %v", c.name, out.Steps(), out.Warnings)
		}
	}
}

func TestAZoneThatHasNoMachinesMakesUpForNoLoss(t *testing.T) {
	p := planner(t, cloud.Delta{}, "{name: g, image: a, layout: per-zone, zones: [us-west1-a, us-west1-b], size: {min: 0, max: 4}}")
	p.Differ = imageCloud{}
	if out := planOf(t, p, generation(1, zones[0], "b", 4, 0), generation(1, zones[1], "b", 2, 2)); out.MachineCounts().Lost != 2 {
		t.Errorf("%s, with %d lost", outline(out), out.MachineCounts().Lost)
	}
}

func TestAHandoverKeepsEveryMachineThatTheBoundsAllow(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		lowest := rapid.IntRange(0, 3).Draw(t, "min")
		highest, live := rapid.IntRange(max(lowest, 1), 6).Draw(t, "max"), rapid.IntRange(0, 20).Draw(t, "live")
		p := planner(t, cloud.Delta{}, "{name: g, layout: per-zone, sizePerZone: {min: %d, max: %d}}", lowest, highest)
		p.Differ = imageCloud{}
		f := planOf(t, p, generation(1, layout.RegionalSlot, "", live, 0)).MachineCounts()
		if after := min(max(live, 3*lowest), 3*highest); f.After != after || f.Lost != max(live-after, 0) || f.Replaced != live-f.Lost || f.Kept() != 0 {
			t.Fatalf("%+v", f)
		}
	})
}

func TestReplacingNodesNeedsADrainOrLeaveToGoWithout(t *testing.T) {
	for _, c := range []struct {
		how              cloud.Replacement
		cluster, noDrain bool
		refused, warned  bool
	}{
		{cloud.BySurge, true, false, false, false},
		{cloud.BySurge, false, false, true, true},
		{cloud.BySurge, false, true, false, true},
		{cloud.BySurge, true, true, false, true},
		{cloud.ByUpdater, true, false, true, true},
	} {
		p := planner(t, cloud.Delta{Outdated: 3, Replacement: c.how}, "{name: g, layout: regional, size: 3}]\nkubernetes: {cluster: c}\n#")
		p.HasCluster, p.NoDrain = c.cluster, c.noDrain
		out := planOf(t, p, marked("g", layout.RegionalSlot, 3))
		warns := func(text string) bool { return strings.Contains(strings.Join(out.Warnings, "\n"), text) }
		if warns("before the new one is Ready") != (c.how == cloud.ByUpdater) {
			t.Errorf("%+v: %v", c, out.Warnings)
		}
		if len(out.Refusals) > 0 != c.refused || warns("not drained") != c.warned || out.MachineCounts().Replaced != 3 {
			t.Errorf("%+v: %v, %v", c, out.Refusals, out.Warnings)
		}
	}
}
