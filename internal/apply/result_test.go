package apply

import (
	"strings"
	"testing"

	"github.com/drover-project/drover/internal/cloud"
	"github.com/drover-project/drover/internal/plan"
)

func TestFiguresAfterARollOfThePlatformsCountWhatWasReplaced(t *testing.T) {
	// Each letter is a machine.
	unit := func(machines string) *cloud.Unit {
		u := &cloud.Unit{Target: len(machines), Running: len(machines)}
		for name := range strings.SplitSeq(machines, "") {
			u.Members = append(u.Members, cloud.Machine{Name: name, State: cloud.Healthy})
		}
		return u
	}
	for after, want := range map[string]plan.MachineCounts{
		"abcdXY":   {Now: 6, After: 6, Replaced: 2},
		"abcX":     {Now: 4, After: 4, Replaced: 1},
		"abcdeXYZ": {Now: 6, After: 8, Replaced: 1},
	} {
		o := Outcome{Unit: &plan.Unit{Match: plan.Match{Have: unit("abcdef")}, AtMost: true}, Last: unit(after)}
		o.Unit.Now, o.Replaced = 6, 6
		if got := o.MachineCounts(); got != want {
			t.Errorf("abcdef became %s: got %+v, want %+v", after, got, want)
		}
	}
}
