package e2e

import (
	"encoding/json"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/drover-project/drover/internal/fleet"
)

type importResult struct {
	File    string
	Notes   []struct{ Group, Field, Message string }
	LeftOut []struct{ Name, Reason string }
}

// importFlags returns the arguments that import a fleet's place.
func importFlags(f *fleet.Fleet) []string {
	switch f.Platform() {
	case fleet.GCE:
		return []string{"gce", "--project", f.GCE.Project, "--region", f.Region()}
	case fleet.GKE:
		return []string{"gke", "--project", f.GKE.Project, "--location", f.GKE.Location, "--cluster", f.Cluster()}
	case fleet.EKS:
		return []string{"eks", "--region", f.Region(), "--cluster", f.Cluster()}
	}
	return []string{"aws", "--region", f.Region()}
}

// importLive makes what it imports the fleet file, and wants it whole and its plan empty.
func (w *world) importLive(args ...string) (result importResult) {
	w.t.Helper()
	w.tap.take()
	p := w.run(0, append([]string{"import", "-o", "json"}, args...)...)
	must(w.t, json.Unmarshal(p.stdout.Bytes(), &result))
	if notes := p.stderr.String(); strings.Contains(notes, "stays as it is") || strings.Contains(notes, "not empty") {
		w.t.Fatalf("want every setting carried over by %v", p)
	}
	w.write(result.File)
	w.wantEmptyPlan()
	w.wantNoWrites()
	return result
}

func TestExamplesImportAndPlanAsEmpty(t *testing.T) {
	t.Parallel()
	importEach(t, "../examples")
}

func TestRealFleetsImportAndPlanAsEmpty(t *testing.T) {
	t.Parallel()
	importEach(t, sharedPath(t, "fleets"))
}

// importEach imports each file's units as drover made them, and as another tool would have.
func importEach(t *testing.T, dir string) {
	files, err := filepath.Glob(filepath.Join(dir, "*.yaml"))
	if must(t, err); len(files) == 0 {
		t.Fatalf("%s has no fleet files", dir)
	}
	for _, file := range files {
		for _, maker := range []string{"drover", "stranger"} {
			t.Run(filepath.Base(file)+"/"+maker, func(t *testing.T) {
				t.Parallel()
				text, err := os.ReadFile(file)
				must(t, err)
				w := newWorld(t, quick)
				w.tap.disguise(maker == "stranger")
				w.apply(string(text))
				w.tap.disguise(false)
				originals, _ := fleet.Parse(file, string(text))
				for _, original := range originals {
					w.importLive(importFlags(original)...)
					result := w.importLive(append(importFlags(original), "--name", original.Name, "--include-secrets")...)
					imported, _ := fleet.Parse("imported", result.File)
					if maker == "drover" {
						wantSameGroups(t, original, imported[0])
					} else if left := fmt.Sprint(result.LeftOut); len(result.LeftOut) > strings.Count(left, "{eks-first-nodes-") {
						t.Errorf("left out: %v", result.LeftOut)
					}
				}
			})
		}
	}
}

func wantSameGroups(t *testing.T, original, imported *fleet.Fleet) {
	t.Helper()
	for _, want := range original.Groups {
		i := slices.IndexFunc(imported.Groups, func(g *fleet.Group) bool { return g.Name == want.Name })
		if i < 0 {
			t.Fatalf("group %s did not come back", want.Name)
		}
		got := imported.Groups[i]
		boundless := original.GCE != nil && want.Autoscaler == nil
		if !slices.Equal(got.MachineTypes, want.MachineTypes) || got.IsSpot() != want.IsSpot() || len(got.Adopt) > 0 ||
			!boundless && got.Total().Max != want.Total().Max {
			t.Errorf("group %s came back as %+v", want.Name, got)
		}
	}
}
