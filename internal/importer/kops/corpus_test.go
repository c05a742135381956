package kops

import (
	"encoding/json"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"testing"

	"github.com/google/go-cmp/cmp"
	"github.com/google/go-cmp/cmp/cmpopts"

	"github.com/drover-project/drover/internal/fleet"
	"github.com/drover-project/drover/internal/layout"
	"github.com/drover-project/drover/internal/render/kops"
)

func corpusFile(t *testing.T, name string) string {
	data, err := os.ReadFile(filepath.Join("../../../../shared/corpus/kops", name))
	if err != nil {
		t.Skip("the corpus is not in the repository")
	}
	return string(data)
}

func expectations[T any](t *testing.T, name string) (byFile map[string][]T) {
	if err := json.Unmarshal([]byte(corpusFile(t, name)), &byFile); err != nil || len(byFile) == 0 {
		t.Fatal(name, err)
	}
	return byFile
}

func TestCorpus(t *testing.T) {
	type expected struct {
		Name, Role   string
		Min, Max     int
		MachineTypes []string `json:"machine_types"`
		Places       []string `json:"zones_or_subnets"`
		Spot         bool
	}
	roles := map[fleet.Role]string{fleet.Node: "Node", fleet.ControlPlane: "Master", fleet.Bastion: "Bastion"}
	for name, want := range expectations[expected](t, "expected.json") {
		t.Run(name, func(t *testing.T) {
			text := corpusFile(t, name)
			trip := roundTrip(t, text)
			wantSame(t, text, trip)
			var got []expected
			for _, g := range trip.fleets[0].Groups {
				places := g.Zones
				if g.Fleet.AWS != nil && g.Kops.Subnets != nil {
					places = g.Kops.Subnets.Names
				}
				got = append(got, expected{g.Name, roles[g.Role], g.Size.Min, g.Size.Max, g.MachineTypes, places, g.IsSpot()})
			}
			if diff := cmp.Diff(want, got, cmpopts.SortSlices(func(a, b expected) bool { return a.Name < b.Name })); diff != "" {
				t.Error(diff)
			}
		})
	}
}

func TestSplitByZoneIsThatOfKops(t *testing.T) {
	type mig struct {
		Name, Group, Zone string
		Size              int `json:"target_size"`
	}
	for name, want := range expectations[mig](t, "expected-migs.json") {
		f := roundTrip(t, corpusFile(t, name)).fleets[0]
		var got []mig
		for g, units := range kops.Resources(f) {
			for _, u := range units {
				got = append(got, mig{u.Name, g.Name, u.Zones[0], u.Size.Min})
			}
		}
		if diff := cmp.Diff(want, got, cmpopts.SortSlices(func(a, b mig) bool { return a.Name < b.Name })); diff != "" {
			t.Error(name, diff)
		}
		// drover's own units are the same, but that a zone of none gets no unit.
		var own, theirs []string
		for _, u := range layout.Units(f, nil) {
			own = append(own, fmt.Sprint(u.Group.Name, u.Zones[0], u.Size.Min))
		}
		for _, m := range slices.DeleteFunc(want, func(m mig) bool { return m.Size == 0 }) {
			theirs = append(theirs, fmt.Sprint(m.Group, m.Zone, m.Size))
		}
		if slices.Sort(theirs); !slices.Equal(own, theirs) {
			t.Error(name, own, theirs)
		}
	}
}
