package spot

import (
	"fmt"
	"strings"
	"testing"

	"github.com/drover-project/drover/internal/cloud"
	"github.com/drover-project/drover/internal/slicesx"
)

// nameless drops the failed members, as AWS does.
func nameless(u *cloud.Unit) {
	u.Members = slicesx.Filter(u.Members, func(m cloud.Machine) bool { return !isFailed(m) })
}

func vacanciesOf(u *cloud.Unit) (ids []string) {
	for i := range u.Target - len(slicesx.Filter(u.Members, func(m cloud.Machine) bool { return !isLeaving(m) })) {
		ids = append(ids, fmt.Sprint("vacancy", i))
	}
	return ids
}

func TestTheAutoscalerHearsOnlyOfWhatNobodyWillFill(t *testing.T) {
	for _, c := range []struct {
		name, fields string
		spot, twin   *cloud.Unit
		want         string
		extra        int
	}{
		{"about to be covered", "", unit("a", "hff"), twin("a", ""), "hss", 0},
		{"covered", "", unit("a", "hff"), twin("a", "hs"), "hhs", 0},
		{"nameless places", "", unit("a", "hfff", nameless), twin("a", "h"), "hhss", 0},
		{"past the max", "spot: {fallback: {max: 1}}", unit("a", "fff", nameless), twin("a", ""), "sff", 0},
		{"on-demand is out too", "", unit("a", "ff"), twin("a", "hf"), "hf", 0},
		{"a bad image", "", unit("a", "ff", because(cloud.Other, 0)), twin("a", ""), "ff", 0},
		{"a failure too old to cover", "", unit("a", "hff", nameless, because(cloud.Stockout, 2*staleAfter)), twin("a", ""), "hss", 0},
		{"on the way back", "", unit("a", "hsf"), twin("a", "hhl"), "hshhl", 1},
	} {
		j := groupOf(t, c.fields, c.spot, c.twin).Merged(vacanciesOf, now)[0]
		got := ""
		for _, m := range j.Members() {
			got += map[cloud.MachineState]string{cloud.Healthy: "h", cloud.Starting: "s", cloud.Failed: "f", cloud.Leaving: "l"}[m.State]
		}
		if got != c.want || j.Extra != c.extra || len(got)-strings.Count(got, "l") != c.spot.Target+j.Extra {
			t.Errorf("%s: got %q with %d extra, want %q with %d", c.name, got, j.Extra, c.want, c.extra)
		}
	}
}

func TestAHandoverOnFallbackShowsEachPlaceOnce(t *testing.T) {
	merged := groupOf(t, "", unit("a", "hhfff"), unit("a", "fffff", successor), twin("a", "hh")).Merged(vacanciesOf, now)
	size, instances := 0, 0
	for _, j := range merged {
		size, instances = size+j.Spot.Target+j.Extra, instances+len(j.Members())
		if failed := slicesx.Filter(j.Members(), isFailed); len(failed) > 0 {
			t.Errorf("%s reports %v", j.Spot.Name, failed)
		}
	}
	if size != 5 || instances != 5 {
		t.Errorf("got a size of %d and %d instances, want 5", size, instances)
	}
}

func TestAStandInTakesItsPlaceAlongUnlessSpotHasIt(t *testing.T) {
	for _, c := range []struct {
		spot, twinAfter string
		want            int
	}{{"hfff", "llh", 2}, {"hhff", "llh", 1}, {"hhhh", "llh", 0}, {"ffff", "ll", 2}} {
		if got := Vacated(unit("a", c.spot), nil, units{twin("a", c.twinAfter)}, 2); len(got) != c.want {
			t.Errorf("%+v: got %v", c, got)
		}
	}
}
