package price

import (
	"math"
	"slices"
	"testing"

	"github.com/drover-project/drover/internal/cloud"
	"github.com/drover-project/drover/internal/fleet"
	"github.com/drover-project/drover/internal/layout"
)

func TestAfterKeepsEachMarketsShare(t *testing.T) {
	onDemand, spot := cloud.MachineKind{Type: "m"}, cloud.MachineKind{Type: "m", Spot: true}
	list := List{onDemand: 10.0 / hoursAMonth, spot: 1.0 / hoursAMonth}
	based := &layout.Unit{Group: &fleet.Group{Settings: fleet.Settings{MachineTypes: []string{"m"}, Spot: &fleet.Spot{}}}, Spot: true, OnDemandBase: 4}
	preemptible := &layout.Unit{Group: &fleet.Group{Settings: fleet.Settings{MachineTypes: []string{"m"}, GCE: fleet.GCEGroup{Preemptible: new(true)}}}}
	four := slices.Repeat([]cloud.MachineKind{onDemand}, 4)
	for name, c := range map[string]struct {
		unit Unit
		want float64
	}{
		"growth beyond the base is spot":     {Unit{Want: based, Machines: four, After: 6, Kept: 4}, 42},
		"a shrink keeps the base":            {Unit{Want: based, Machines: append([]cloud.MachineKind{spot, spot}, four...), After: 4, Kept: 4}, 40},
		"kept machines stay in their market": {Unit{Want: based, Machines: append([]cloud.MachineKind{onDemand}, four...), After: 5, Kept: 5}, 50},
		"preemptible is priced as spot":      {Unit{Want: preemptible, After: 3}, 3},
		"a unit that is not pruned stays":    {Unit{Machines: four, After: 4, Kept: 4}, 40},
	} {
		if got := list.Cost([]Unit{c.unit}).After; got.Unknown || math.Abs(got.Amount-c.want) > 1e-6 {
			t.Errorf("%s: got %v, want %v", name, got, c.want)
		}
	}
}
