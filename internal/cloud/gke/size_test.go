package gke_test

import (
	"fmt"
	"strings"
	"testing"

	"github.com/drover-project/drover/internal/plan"
	"github.com/drover-project/drover/internal/sandbox/sim"
)

func TestSizesAndZones(t *testing.T) {
	const perZone = "sizePerZone: {min: 1, max: 4}"
	for _, c := range []struct {
		name, from string
		grownTo    int
		to, calls  string
		want       plan.MachineCounts
	}{
		{"per-zone to total bounds", perZone, 5, "size: {min: 2, max: 9}", "setAutoscaling", plan.MachineCounts{Now: 5, After: 5}},
		{"total to per-zone bounds", "size: {min: 2, max: 9}", 5, perZone, "setAutoscaling", plan.MachineCounts{Now: 5, After: 5}},
		{"min above the size", perZone, 3, "sizePerZone: {min: 3, max: 4}", "setAutoscaling setSize", plan.MachineCounts{Now: 3, After: 6}},
		{"total min rounds up", perZone, 2, "size: {min: 3, max: 8}", "setAutoscaling setSize", plan.MachineCounts{Now: 2, After: 4}},
		{"max below the size", perZone, 8, "sizePerZone: {min: 1, max: 3}", "setAutoscaling", plan.MachineCounts{Now: 8, After: 6, Lost: 2}},
		{"elastic to fixed", perZone, 5, "size: 4", "setAutoscaling setSize", plan.MachineCounts{Now: 5, After: 4, Lost: 1}},
		{"fixed to elastic", "size: 4", 4, perZone, "setAutoscaling", plan.MachineCounts{Now: 4, After: 4}},
		{"fixed to none", "size: 4", 4, "size: 0", "setSize", plan.MachineCounts{Now: 4, Lost: 4}},
		{"a zone more", perZone, 6, perZone + ", zones: [us-west1-a, us-west1-b, us-west1-c]", "update", plan.MachineCounts{Now: 6, After: 9}},
		{"a zone less", perZone, 5, perZone + ", zones: [us-west1-a]", "update", plan.MachineCounts{Now: 5, After: 3, Lost: 2}},
		{"a zone less, at a fixed total", "size: 4", 4, "size: 4, zones: [us-west1-a]", "setNamedPorts setNamedPorts resize update setNamedPorts", plan.MachineCounts{Now: 4, After: 4, Replaced: 2}},
		{"another zone", "size: 4", 4, "size: 4, zones: [us-west1-a, us-west1-c]", "setNamedPorts setNamedPorts update setNamedPorts update setNamedPorts setNamedPorts", plan.MachineCounts{Now: 4, After: 4, Replaced: 2}},
	} {
		t.Run(c.name, func(t *testing.T) {
			w := newWorld(t)
			w.apply("name: web, " + c.from)
			before := w.grow("web", c.grownTo)
			wantEqual(t, "figures", w.apply("name: web, "+c.to).MachineCounts(), c.want)
			wantEqual(t, "calls", w.calls(), c.calls)
			w.until(func() bool { return len(w.machines("web")) == c.want.After })
			wantEqual(t, "machines kept", w.survivors("web", before), c.want.Kept())
		})
	}
}

func TestOldZoneStaysWhileTheNewOneIsOutOfStock(t *testing.T) {
	w := newWorld(t)
	w.apply("name: web, size: 4")
	before, moved := w.machines("web"), "name: web, size: 4, zones: [us-west1-a, us-west1-c]"
	stockout := sim.Stockout{Zone: "us-west1-c"}
	must(t, w.Stockout(t.Context(), stockout))
	for _, reason := range []string{"update pool/web: stockout in us-west1-c", "its nodes stay until the zones that grow run theirs: stockout in us-west1-c"} {
		_, err := w.tryApply(t.Context(), moved)
		wantText(t, fmt.Sprint(err), reason)
		wantEqual(t, "machines kept", w.survivors("web", before), 4)
	}
	must(t, w.ClearStockout(t.Context(), stockout))
	w.until(func() bool { return len(w.machines("web")) == 6 })
	w.apply(moved)
	wantEqual(t, "zones", strings.Join(w.pool("web").Locations, " "), "us-west1-a us-west1-c")
}
