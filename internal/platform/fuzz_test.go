package platform_test

import (
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/hashicorp/hcl/v2"
	"github.com/hashicorp/hcl/v2/hclsyntax"
	kopsyaml "sigs.k8s.io/yaml" // the reader that kops uses

	"github.com/drover-project/drover/internal/fleet"
	"github.com/drover-project/drover/internal/platform"
	"github.com/drover-project/drover/internal/render/autoscaler"
	"github.com/drover-project/drover/internal/render/kops"
	"github.com/drover-project/drover/internal/render/terraform"
	"github.com/drover-project/drover/internal/testkit/fuzzing"
)

// oneGroupEach cuts the fleets that use every field into small ones.
func oneGroupEach(f *testing.F) (texts []string) {
	files, err := filepath.Glob("../../e2e/testdata/terraform/*.yaml")
	if err != nil || len(files) == 0 {
		f.Fatal("no seeds", err)
	}
	for _, file := range files {
		text, err := os.ReadFile(file)
		if err != nil {
			f.Fatal(err)
		}
		const item = "\n  - name:"
		parts := strings.Split(string(text), item)
		for _, group := range parts[1:] {
			texts = append(texts, parts[0]+item+group+"\n")
		}
	}
	return texts
}

// The adapters' rules also see fleets with faults, and what they pass goes on to the renderers.
func FuzzValidate(f *testing.F) {
	fuzzing.Seed(f, oneGroupEach(f)...)
	f.Fuzz(func(t *testing.T, text string, edits []byte) {
		text = fuzzing.Edit(text, edits)
		fuzzing.SkipFileNames(t, text)
		fleets, report := platform.Load([]string{"-"}, strings.NewReader(text))
		fuzzing.Placed(t, report)
		if report.ForgetOpenValues(); !report.Failed() {
			var own fleet.Report
			module := terraform.Render(fleets, &own)
			fuzzing.Placed(t, &own)
			if _, faults := hclsyntax.ParseConfig([]byte(module), "main.tf", hcl.InitialPos); faults.HasErrors() && !own.Failed() {
				t.Fatalf("%v in\n%s\nfrom\n%s", faults, module, text)
			}
		}
		if report.ForgetPlan(); report.Failed() {
			return
		}
		var own fleet.Report
		for manifest := range strings.SplitSeq(kops.Render(fleets, &own), "\n---\n") {
			if _, err := kopsyaml.YAMLToJSONStrict([]byte(manifest)); err != nil && !own.Failed() {
				t.Fatalf("%v in\n%s\nfrom\n%s", err, manifest, text)
			}
		}
		autoscaler.Commands(fleets, &own)
		fuzzing.Placed(t, &own)
	})
}
