//go:build integration

package e2e

import (
	"context"
	"fmt"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"testing"

	"github.com/drover-project/drover/internal/fleet"
	"github.com/drover-project/drover/internal/layout"
)

func TestTofuRunsSharedGoogleFleets(t *testing.T) {
	t.Parallel()
	files, err := filepath.Glob(filepath.Join(sharedPath(t, "fleets"), "*.yaml"))
	must(t, err)
	for _, file := range files {
		text := readFile(t, file)
		if f := parseFleet(t, text); f.GCE == nil && f.GKE == nil {
			continue
		}
		t.Run(filepath.Base(file), func(t *testing.T) {
			t.Parallel()
			runsGoogleFleet(t, text)
		})
	}
}

func TestTofuRunsEveryGCEField(t *testing.T) {
	t.Parallel()
	text := terraformFleet(t, "gce")
	w := runsGoogleFleet(t, text)
	w.wantWhatDroverMakes(text)
	w.wantMetadata("boot", "#!/bin/sh\necho \"${HOME}\" '%{ if x }' $${twice} \\n é 日本 🐑\n"+
		"\tkubelet --node-labels=drover/group=nodes,team=ml --register-with-taints=gpu=true:NoSchedule\n\ncat <<EOT\nEOT\n")
	w.wantMetadata("windows", "say \"hi\"\r\n${var.x} %{y}\\")
	w.keepsMachinesThrough(strings.NewReplacer("n1-standard-4", "n1-standard-8", "{min: 1, max: 8}", "{min: 2, max: 8}", "cpu: 0.75", "cpu: 0.5").Replace(text))
}

func TestTofuRunsEveryGKEField(t *testing.T) {
	t.Parallel()
	text := terraformFleet(t, "gke")
	w := runsGoogleFleet(t, text)
	w.wantWhatDroverMakes(text)
	w.wantMetadata("motd", "é 日本 🐑\n${HOME}\n")
	w.wantMetadata("windows", "say \"hi\"\r\n${var.x} %{y}\\")
	w.keepsMachinesThrough(strings.Replace(text, "{min: 3, max: 12}", "{min: 5, max: 14}", 1))
}

func TestTofuHandsOverToDrover(t *testing.T) {
	t.Parallel()
	runsGoogleFleet(t, readFile(t, "../examples/routers.yaml")).handsOver()
}

// runsGoogleFleet applies the rendered fleet, grows each elastic unit to its max, and wants an
// empty plan from OpenTofu, and from drover for what it imports as imported.yaml.
func runsGoogleFleet(t *testing.T, text string) *tofuWorld {
	w, f := newTofuWorld(t), parseFleet(t, text)
	w.write(text)
	w.render()
	w.tofu(0, "fmt", "-check", "-diff", "main.tf")
	w.tofuApply()
	for _, u := range layout.Units(f, nil) {
		if started := len(w.machines(u.Name)); started < u.Size.Min {
			t.Errorf("%s started with %d machines, below its min of %d", u.Name, started, u.Size.Min)
		}
		if u.Size.Elastic() {
			must(t, w.cloud.Scale(context.Background(), u.Name, u.Size.Max))
		}
		if running := len(w.machines(u.Name)); running != u.Size.Max {
			t.Errorf("%s runs %d machines, want %d", u.Name, running, u.Size.Max)
		}
	}
	w.wantHarmlessPlan("-detailed-exitcode")

	place := []string{"import", string(f.Platform())}
	if c := f.GKE; c != nil {
		place = append(place, "--project", c.Project, "--location", c.Location, "--cluster", c.Cluster)
	} else {
		place = append(place, "--project", f.GCE.Project, "--region", f.GCE.Region)
	}
	imported := w.run(0, place...)
	w.file("imported.yaml", imported.stdout.String())
	var adopted []string
	fleets, _ := fleet.Parse("imported.yaml", imported.stdout.String()) // plan reports its faults
	for _, one := range fleets {
		for _, g := range one.Groups {
			adopted = append(adopted, g.Adopt...)
		}
	}
	for _, u := range layout.Units(f, nil) {
		if !slices.Contains(adopted, u.Name) {
			t.Errorf("%s is not adopted by %v", u.Name, imported)
		}
	}
	w.wantEmptyPlan("-f", "imported.yaml")
	return w
}

// wantHarmlessPlan saves plan.bin, and wants drover check to find nothing in it.
func (w *tofuWorld) wantHarmlessPlan(args ...string) {
	w.t.Helper()
	wantText(w.t, w.run(0, "check", w.tofuPlan(args...), "-o", "json").stdout.String(), `"findings": []`)
}

var resourceHeader = regexp.MustCompile(`(?m)^resource "(\w+)" "(\w+)"`)

// handsOver has OpenTofu forget the module, as docs/guides/terraform.md describes, and wants the cloud untouched.
func (w *tofuWorld) handsOver() {
	w.t.Helper()
	module := readFile(w.t, filepath.Join(w.dir, "main.tf"))
	removed := module[:resourceHeader.FindStringIndex(module)[0]]
	for _, header := range resourceHeader.FindAllStringSubmatch(module, -1) {
		removed += fmt.Sprintf("removed {\n  from = %s.%s\n  lifecycle {\n    destroy = false\n  }\n}\n", header[1], header[2])
	}
	w.module(removed)
	w.tap.take()
	w.wantHarmlessPlan()
	w.tofu(0, "apply", "plan.bin")
	wantText(w.t, readFile(w.t, filepath.Join(w.dir, "terraform.tfstate")), `"resources":[]`)
	w.run(0, "apply", "--yes", "-f", "imported.yaml")
	w.wantNoWrites()
}

// keepsMachinesThrough applies a changed fleet, and wants that to cost no machine.
func (w *tofuWorld) keepsMachinesThrough(text string) {
	w.t.Helper()
	before := w.machines("")
	w.write(text)
	w.render()
	w.wantHarmlessPlan()
	if out := w.tofu(0, "apply", "plan.bin"); strings.Contains(out, " 0 changed") {
		w.t.Fatalf("want a change from:\n%s", out)
	}
	if after := w.machines(""); !slices.Equal(before, after) {
		w.t.Errorf("machines were %v, and are %v", before, after)
	}
}
