package layout

import (
	"flag"
	"fmt"
	"os"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"
	"pgregory.net/rapid"

	"github.com/drover-project/drover/internal/fleet"
)

func TestMain(m *testing.M) {
	if err := flag.Set("rapid.seed", "1"); err != nil {
		panic(err)
	}
	os.Exit(m.Run())
}

func parse(t rapid.TB, top, groups string) *fleet.Fleet {
	t.Helper()
	fleets, report := fleet.Parse("f.yaml", "apiVersion: drover/v1\nkind: Fleet\nname: f\n"+top+
		"\ndefaults: {zones: [us-west1-c, us-west1-a, us-west1-b]}\ngroups: ["+groups+"]")
	if report.Failed() {
		t.Fatalf("%v", report.Diagnostics())
	}
	return fleets[0]
}

const gce = "gce: {project: p, region: us-west1}"

func describe(units []Unit) []string {
	var lines []string
	for _, u := range units {
		line := fmt.Sprint(u.Name, " ", u.Size)
		if u.Spot {
			line += fmt.Sprint(" spot+", u.OnDemandBase)
		}
		lines = append(lines, strings.ReplaceAll(line, "us-west1-", ""))
	}
	return lines
}

func TestUnits(t *testing.T) {
	const nodes = gce + "\nkubernetes: {requireOneNode: true}"
	for _, c := range []struct {
		top, groups string
		placed      Placement
		want        []string
	}{
		{gce, "{name: g, size: {min: 1, max: 5}}", nil, []string{"f-g 1..5"}},
		{gce, "{name: g, sizePerZone: {min: 1, max: 5}}", nil, []string{"f-g 3..15"}},
		{gce, "{name: g, layout: per-zone, size: {min: 1, max: 5}, spot: {onDemandBase: 2}}", nil, []string{"f-g-a 1..2 spot+1", "f-g-b 0..2 spot+1", "f-g-c 0..1 spot+0"}},
		{gce, "{name: g, layout: per-zone, size: 2}", nil, []string{"f-g-a 1", "f-g-b 1"}},
		{gce, "{name: g, role: control-plane, size: 1}", nil, []string{"f-g 1"}},
		{gce, "{name: g, role: control-plane, size: 4, spot: {onDemandBase: 2}}", nil, []string{"f-g-0-a 1", "f-g-1-b 1", "f-g-2-c 1 spot+0", "f-g-3-a 1 spot+0"}},
		{gce, "{name: g, role: control-plane, size: 3}", Placement{{"g", "0"}: "us-west1-b", {"g", "1"}: "us-west1-c"}, []string{"f-g-0-b 1", "f-g-1-c 1", "f-g-2-a 1"}},
		{nodes, "{name: z, layout: regional, size: {min: 0, max: 2}}, {name: g, size: {min: 0, max: 2}}, {name: a, role: bastion, size: 1}", nil,
			[]string{"f-a 1", "f-g-a 1", "f-g-b 0..1", "f-z 0..2"}},
		{nodes, "{name: g, size: {min: 0, max: 1}}, {name: z, size: 1}", nil, []string{"f-g-a 0..1", "f-z-a 1"}},
		{"gke: {project: p, location: us-west1, cluster: c}", "{name: g, sizePerZone: 1}", nil, []string{"g 3"}},
	} {
		if diff := cmp.Diff(c.want, describe(Units(parse(t, c.top, c.groups), c.placed))); diff != "" {
			t.Errorf("%s:\n%s", c.groups, diff)
		}
	}
}

func TestSplitKeepsTheTotals(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		zones := rapid.SliceOfNDistinct(rapid.StringMatching("us-west1-[a-f]"), 1, 6, rapid.ID).Draw(t, "zones")
		lowest := rapid.IntRange(0, 20).Draw(t, "min")
		want := fleet.Size{Min: lowest, Max: rapid.IntRange(lowest, 40).Draw(t, "max")}
		var got fleet.Size
		group := fmt.Sprintf("{name: g, layout: per-zone, zones: [%s], size: {min: %d, max: %d}}", strings.Join(zones, ","), want.Min, want.Max)
		for _, u := range Units(parse(t, gce, group), nil) {
			if u.Size.Max == 0 || u.Size.Min > u.Size.Max || u.Size.Max > want.Max/len(zones)+1 {
				t.Fatalf("%s has bounds %v", u.Name, u.Size)
			}
			got = fleet.Size{Min: got.Min + u.Size.Min, Max: got.Max + u.Size.Max}
		}
		if got != want {
			t.Fatalf("the units come to %v", got)
		}
	})
}

// Whichever members a killed run has made, the rest go where they would have.
func TestHalfMadeControlPlaneEndsAsAWholeOne(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		f := parse(t, gce, fmt.Sprintf("{name: g, role: control-plane, size: %d}", rapid.IntRange(1, 9).Draw(t, "size")))
		whole, placed := Units(f, nil), Placement{}
		for _, u := range whole {
			if rapid.Bool().Draw(t, u.Name) {
				placed[Member{"g", u.Slot}] = u.Zones[0]
			}
		}
		if diff := cmp.Diff(describe(whole), describe(Units(f, placed))); diff != "" {
			t.Fatal(diff)
		}
	})
}

// Names are stored in clouds, so these values must never change.
func TestLongNamesAreCutAndStayDistinct(t *testing.T) {
	units := Units(parse(t, gce, "{name: "+strings.Repeat("x", 60)+", layout: per-zone, size: 2}"), nil)
	stem := "f-" + strings.Repeat("x", 52)
	if diff := cmp.Diff([]string{stem + "-0cf96da8", stem + "-70b18b4c"}, []string{units[0].Name, units[1].Name}); diff != "" {
		t.Error(diff)
	}
}

func TestCheckFindsBareZonesAndSharedUnits(t *testing.T) {
	var report fleet.Report
	Check([]*fleet.Fleet{parse(t, gce, "{name: g, layout: per-zone, size: 1, adopt: [x]}, {name: g-us-west1-a, size: 1}"),
		parse(t, gce, "{name: h, size: 1, adopt: [x]}")}, &report)
	got := fmt.Sprint(report.Diagnostics())
	if !strings.Contains(got, "gets no unit in us-west1-b, us-west1-c") || !strings.Contains(got, `"x" is already adopted by group "g"`) ||
		!strings.Contains(got, "both have a unit named f-g-us-west1-a") {
		t.Error(got)
	}
}
