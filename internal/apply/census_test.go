package apply

import (
	"testing"

	"github.com/drover-project/drover/internal/cloud"
	"github.com/drover-project/drover/internal/layout"
	"github.com/drover-project/drover/internal/plan"
	"github.com/drover-project/drover/internal/rollout"
)

func TestAPredecessorThatHasLeftItsLoadBalancerServesNothing(t *testing.T) {
	for size, want := range map[int]int{0: 3, 2: 1} {
		old, successor := unitOf("a b"), unitOf("c")
		old.HandoverNote = plan.HandoverNote{Successors: "g2", Size: size}.String()
		successor.Balanced, successor.Mark.Generation = true, 2
		g := &plan.Group{Units: []*plan.Unit{
			{Match: plan.Match{Have: old, Superseded: true}, Resource: cloud.Resource{Name: "old"}},
			{Match: plan.Match{Have: successor, Want: &layout.Unit{}}, Resource: cloud.Resource{Name: "g2"}},
		}}
		if got := newCensus(g, func(*plan.Unit) bool { return false }).healthyAtStart; got != want {
			t.Errorf("with size %d in the note, %d machines are healthy, want %d", size, got, want)
		}
	}
}

func TestABusyUnitWhoseLaunchesFailStartsWithNoMachines(t *testing.T) {
	unit := cloud.Resource{Name: "web"}
	g := &plan.Group{Units: []*plan.Unit{{Match: plan.Match{Have: &cloud.Unit{Target: 2}}, Resource: unit}}}
	for failed, want := range map[int]int{0: 2, 2: 0} {
		c := newCensus(g, func(*plan.Unit) bool { return false })
		for _, read := range []*cloud.Unit{{Target: 2, Failed: failed, Busy: true, Members: []cloud.Machine{}}, unitOf("a b")} {
			c.note(rollout.Reads{}, rollout.View{Units: map[cloud.Resource]*cloud.Unit{unit: read}})
		}
		if got := len(c.units[unit].first.Members); got != want {
			t.Errorf("with %d failed launches, it starts with %d machines, want %d", failed, got, want)
		}
	}
}
