package apply

import (
	"strings"
	"testing"

	"github.com/drover-project/drover/internal/cloud"
	"github.com/drover-project/drover/internal/rollout"
)

// unitOf takes machines' names. One that ends in ? is still starting.
func unitOf(machines string) *cloud.Unit {
	u := &cloud.Unit{Members: []cloud.Machine{}}
	for word := range strings.FieldsSeq(machines) {
		name, starting := strings.CutSuffix(word, "?")
		m := cloud.Machine{Name: name, ID: name, State: cloud.Starting}
		if !starting {
			m.State = cloud.Healthy
			u.Running++
		}
		u.Members, u.Target = append(u.Members, m), u.Target+1
	}
	return u
}

func TestMachinesAreCountedByIdentity(t *testing.T) {
	for name, c := range map[string]struct {
		first, last string
		loss        givenUp
		want        MachineCounts
	}{
		"a roll":                              {"a b", "c d", givenUp{}, MachineCounts{Replaced: 2}},
		"a roll that was interrupted":         {"a b c", "b c d e?", givenUp{}, MachineCounts{Kept: 2, Replaced: 1}},
		"an autoscaler shrinks in mid-roll":   {"a b c d e f", "g h", givenUp{}, MachineCounts{Replaced: 2, Vanished: 4}},
		"an autoscaler grows in mid-roll":     {"a b", "c d e", givenUp{}, MachineCounts{Replaced: 2, Added: 1}},
		"a replacement that has yet to come":  {"a b", "b c?", givenUp{}, MachineCounts{Kept: 1, Awaited: 1}},
		"bigger and fewer":                    {"a b c d", "e f", givenUp{2, 2}, MachineCounts{Replaced: 2, Lost: 2}},
		"a loss that a rival began":           {"a b c d", "e f g", givenUp{0, 1}, MachineCounts{Replaced: 3, Lost: 1}},
		"a planned loss that did not come":    {"a b", "c d", givenUp{0, 2}, MachineCounts{Replaced: 2}},
		"a loss that the cloud did not carry": {"a b", "a b", givenUp{1, 1}, MachineCounts{Kept: 2}},
	} {
		change := compareMachines(unitOf(c.first), unitOf(c.last), &rollout.UnitMemory{})
		if got := countMachines([]unitChange{change}, c.loss); got != c.want {
			t.Errorf("%s: got %+v, want %+v", name, got, c.want)
		}
	}
}

func TestAnEmptyPlaceOfAListedUnitIsNoMachine(t *testing.T) {
	u := &cloud.Unit{Target: 4, Running: 3, ByZone: map[string]cloud.ZoneCount{"a": {Machines: 2, Running: 2}, "b": {Machines: 1, Running: 1}}}
	if got := countMachines([]unitChange{compareMachines(u, u, &rollout.UnitMemory{})}, givenUp{}); got != (MachineCounts{Kept: 3}) {
		t.Errorf("got %+v, want 3 kept", got)
	}
}

func TestAPlaceInAPlatformsRollReplacesNothing(t *testing.T) {
	first := unitOf("a b c")
	first.Members = append(first.Members, cloud.Machine{Name: "place", State: cloud.Starting})
	first.Target, first.Outdated, first.Busy = 4, 3, true
	got := countMachines([]unitChange{compareMachines(first, unitOf("a"), &rollout.UnitMemory{})}, givenUp{})
	if want := (MachineCounts{Kept: 1, Vanished: 2}); got != want {
		t.Errorf("got %+v, want %+v", got, want)
	}
}

func TestGrowthDuringTheLastReadDoomsNoMachine(t *testing.T) {
	last := unitOf("b c")
	last.Members = append(last.Members, cloud.Machine{Name: "place", State: cloud.Starting})
	got := countMachines([]unitChange{compareMachines(unitOf("a b c"), last, &rollout.UnitMemory{})}, givenUp{surely: 2})
	if want := (MachineCounts{Kept: 2, Lost: 1}); got != want {
		t.Errorf("got %+v, want %+v", got, want)
	}
}

func TestAnUpdatersCanaryThatIsCalledOffReplacesNothing(t *testing.T) {
	first := unitOf("a b c?")
	first.Target, first.Surge, first.Spare = 2, 1, 1
	got := countMachines([]unitChange{compareMachines(first, unitOf("a b"), &rollout.UnitMemory{})}, givenUp{})
	if want := (MachineCounts{Kept: 2, Spare: 1}); got != want {
		t.Errorf("got %+v, want %+v", got, want)
	}
}
