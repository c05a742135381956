package fleet_test

import (
	"bytes"
	"encoding/json"
	"fmt"
	"slices"
	"strconv"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"
	"github.com/google/go-cmp/cmp/cmpopts"
	"k8s.io/apimachinery/pkg/util/validation"

	"github.com/drover-project/drover/internal/fleet"
	"github.com/drover-project/drover/internal/layout"
	"github.com/drover-project/drover/internal/testkit/fuzzing"
)

const head = "apiVersion: drover/v1\nkind: Fleet\nname: f\n"

var fleetSeeds = []string{
	head + `gce: {project: p, region: us-west1}
kubernetes: {requireOneNode: true}
defaults:
  zones: [us-west1-b, us-west1-c]
  size: {min: 0, max: 3}
  tags: {a: 1.10, b: no}
  gce:
    raw: {a: [1, null], b: {c: d}}
groups:
  - &a
    name: a
    taints: ["k=v:NoSchedule"]
    spot: {onDemandBase: 1, fallback: true}
    rollout: {timeout: 90s}
    userData: |
      #!/bin/sh
      echo {{drover.taints}}
  - <<: *a
    name: b
    tags: {a: null}
    gce: {raw: {b: null, e: f}}
`,
	head + `aws: {region: us-east-1, subnets: {private: {us-east-1a: s}}}
groups:
  - {name: a, role: control-plane, size: 3, zones: [us-east-1a, us-east-1b], kops: {subnets: {us-east-1a: s}, raw: {a: b}}}
  - {name: b, layout: per-zone, sizePerZone: 1, zones: [us-east-1a], labels: {a.b/c: d}, aws: {suspendProcesses: []}, kops: {raw: {a: b, c: d}}}
---
` + head + "gke: {project: p, location: us-west1-a, cluster: c}\ngroups: []\n",
	`{"apiVersion": "drover/v1", "kind": "Fleet", "name": "f", "eks": {"region": "us-east-1", "cluster": "c"},
"groups": [{"name": "a", "zones": ["us-east-1a"], "size": 2, "userData": "\ud83d\ude00\n", "eks": {"raw": {"a": 1e3}}}]}`,
}

// sameGroups takes an empty map for none, and a patch for what it means.
var sameGroups = cmp.Options{
	cmpopts.IgnoreTypes(fleet.Source{}), cmpopts.IgnoreFields(fleet.Group{}, "Fleet"), cmpopts.IgnoreFields(fleet.Fleet{}, "Defaults"),
	cmp.Transformer("pairs", func(l fleet.Labels) string { return strconv.Itoa(len(l)) + l.String() }),
	cmp.FilterValues(func(a, b fleet.SubnetSets) bool { return len(a)+len(b) == 0 }, cmp.Ignore()),
	cmp.FilterValues(func(a, b fleet.SubnetSet) bool { return len(a.ByZone)+len(a.Tags)+len(b.ByZone)+len(b.Tags) == 0 }, cmp.Ignore()),
	cmp.Transformer("meaning", func(r fleet.Raw) map[string]any {
		meaning, decoder := map[string]any{}, json.NewDecoder(bytes.NewReader(r))
		if decoder.UseNumber(); len(r) > 0 && decoder.Decode(&meaning) != nil {
			panic("not JSON: " + string(r))
		}
		return meaning
	}),
}

func FuzzFleet(f *testing.F) {
	for _, seed := range fleetSeeds {
		if _, report := fleet.Parse("f.yaml", seed); report.Failed() {
			f.Fatal("a seed never gets written back:", report.Diagnostics())
		}
	}
	fuzzing.Seed(f, append(fleetSeeds, head+"defaults: &d {size: {min: 1, max: 2}}\ngroups: [*d, {<<: [*d], name: b}, 3, null]")...)
	f.Fuzz(func(t *testing.T, text string, edits []byte) {
		text = fuzzing.Edit(text, edits)
		fuzzing.SkipFileNames(t, text)
		fleets, report := fleet.Parse("f.yaml", text)
		resaved, second := fleet.Parse("f.yaml", fuzzing.Resaved(text))
		a, b := fuzzing.Placed(t, report), fuzzing.Placed(t, second)
		// YAML is read ahead, so it depends on offsets whether a bad byte is met before another fault.
		if badByte := strings.Contains(fmt.Sprint(a, b), "control characters"); report.Failed() != second.Failed() || !badByte && !slices.Equal(a, b) {
			t.Fatalf("saved on Windows, %q becomes %q:\n%s", a, b, text)
		}
		if report.Failed() {
			return
		}
		if diff := cmp.Diff(fleets, resaved, sameGroups); diff != "" || len(fleets) == 0 {
			t.Fatalf("%d fleets; saved on Windows: %s\n%s", len(fleets), diff, text)
		}
		for _, f := range fleets {
			wantLaidOut(t, f)
			written, err := fleet.Marshal(f, nil)
			again, report := fleet.Parse("f.yaml", string(written))
			if diff := cmp.Diff([]*fleet.Fleet{f}, again, sameGroups); err != nil || report.Failed() || diff != "" {
				t.Fatalf("%v %v %s\n%s\nwas written as\n%s", err, report.Diagnostics(), diff, text, written)
			}
		}
	})
}

// wantLaidOut wants each group's units to add up to it.
func wantLaidOut(t *testing.T, f *fleet.Fleet) {
	most := map[*fleet.Group]int{}
	for _, u := range layout.Units(f, nil) {
		if most[u.Group] += u.Size.Max; u.Size.Min < 0 || u.Size.Min > u.Size.Max || len(u.Zones) == 0 {
			t.Errorf("unit %s has the size %s in %v", u.Name, u.Size, u.Zones)
		}
	}
	for _, g := range f.Groups {
		if !g.Sound() || most[g] != g.Total().Max {
			t.Errorf("group %s of %s has units for %d", g.Name, g.Total(), most[g])
		}
	}
}

// Kubernetes' own validation is the judge of what a taint may hold.
func FuzzTaint(f *testing.F) {
	for _, text := range []string{"a=b:NoSchedule", "a.b-c/D_e:NoExecute", "a=:PreferNoSchedule", "a=b:no_schedule", "a=b=c:d:NoExecute", "=:", "a", "a.-b/c:NoExecute"} {
		f.Add(text)
	}
	for _, length := range []int{63, 64, 253, 254} {
		long := strings.Repeat("a", length)
		f.Add(long + ":NoExecute")
		f.Add(long + "/a:NoExecute")
		f.Add("a=" + long + ":NoExecute")
	}
	f.Fuzz(func(t *testing.T, text string) {
		quoted, _ := json.Marshal(text) // a string always marshals
		fleets, report := fleet.Parse("f.yaml", head+"gke: {project: p, location: us-west1, cluster: c}\n"+
			"groups: [{name: a, zones: [us-west1-a], size: 1, taints: ["+string(quoted)+"]}]")
		taint, parsed := fleet.ParseTaint(text)
		if !parsed && report.Failed() {
			return
		}
		if !parsed {
			taint = fleets[0].Groups[0].Taints[0] // a file may spell the effect loosely
		}
		faults := append(validation.IsQualifiedName(taint.Key), validation.IsValidLabelValue(taint.Value)...)
		if report.Failed() != (len(faults) > 0) {
			t.Fatalf("%q: drover says %v, and Kubernetes %q", text, report.Diagnostics(), faults)
		}
		if again, ok := fleet.ParseTaint(taint.String()); !ok || again != taint || !report.Failed() && fleets[0].Groups[0].Taints[0] != taint {
			t.Errorf("%q is read as %+v, and then as %+v", text, taint, again)
		}
	})
}
