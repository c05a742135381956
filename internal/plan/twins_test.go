package plan

import (
	"testing"

	"github.com/drover-project/drover/internal/cloud"
	"github.com/drover-project/drover/internal/layout"
)

// onFallback returns a spot unit that lacks so many machines, and a twin that runs so many.
func onFallback(target, failed, onDemand int) []*cloud.Unit {
	spot, twin := marked("g", layout.RegionalSlot, target), marked("g", layout.TwinSlot(layout.RegionalSlot), onDemand)
	spot.Failed, twin.Zones = failed, zones
	return []*cloud.Unit{spot, twin}
}

func TestMachinesOnFallbackAreCountedOnceAndLostWithTheirPlace(t *testing.T) {
	for _, c := range []struct {
		name, fields string
		units        []*cloud.Unit
		want         MachineCounts
	}{
		{"covered", "size: 6, spot: {fallback: true}", onFallback(6, 4, 4), MachineCounts{Now: 6, After: 6}},
		{"partly covered", "size: 6, spot: {fallback: true}", onFallback(6, 4, 1), MachineCounts{Now: 3, After: 6}},
		{"on the way back", "size: 6, spot: {fallback: true}", onFallback(6, 0, 4), MachineCounts{Now: 10, After: 10}},
		{"a smaller size", "size: 4, spot: {fallback: true}", onFallback(6, 4, 4), MachineCounts{Now: 6, After: 4, Lost: 2}},
		{"a size below both", "size: 1, spot: {fallback: true}", onFallback(6, 4, 4), MachineCounts{Now: 6, After: 1, Lost: 5}},
		{"a lower max", "size: 6, spot: {fallback: {max: 3}}", onFallback(6, 4, 4), MachineCounts{Now: 6, After: 6, Lost: 1}},
		{"no spot unit", "size: {min: 2, max: 8}, spot: {fallback: true}", onFallback(6, 6, 6)[1:], MachineCounts{Now: 6, After: 6}},
		{"no spot unit, and a lower max", "size: {min: 2, max: 4}, spot: {fallback: {max: 8}}", onFallback(6, 6, 6)[1:], MachineCounts{Now: 6, After: 4, Lost: 2}},
		{"no more fallback", "size: 6, spot: true", onFallback(6, 4, 4), MachineCounts{Now: 6, After: 6, Lost: 4}},
	} {
		if got := planOf(t, planner(t, cloud.Delta{}, "{name: g, %s}", c.fields), c.units...).MachineCounts(); got != c.want {
			t.Errorf("%s: got %+v, want %+v", c.name, got, c.want)
		}
	}
}

func TestScaleLeavesAnEmptyTwinAloneAndCountsOnIt(t *testing.T) {
	p := planner(t, cloud.Delta{}, "{name: g, size: {min: 0, max: 9}, spot: {fallback: true}}")
	out, err := p.Scale(&cloud.Snapshot{Units: onFallback(1, 0, 0)}, p.Fleet.Groups[0], 5)
	if err != nil {
		t.Fatal(err)
	}
	g := out.Groups[0]
	if spot := g.Units[0]; spot.Target != 5 || len(out.Steps()) != 1 || len(g.OnDemandUnits(spot)) != 1 {
		t.Errorf("got steps %v, and %d stand-ins", out.Steps(), len(g.OnDemandUnits(spot)))
	}
}
