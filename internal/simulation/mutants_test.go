//go:build integration

package simulation

import (
	"encoding/json"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"
)

// TestClassicBugsAreCaught proves that the simulation can fail. It builds it
// again with one line of drover changed, and wants the right promise broken.
func TestClassicBugsAreCaught(t *testing.T) {
	for _, bug := range []struct{ name, file, right, wrong, verdict string }{
		{
			"write the size on update", "../cloud/gce/write.go",
			"	if plan.retemplate {\n", "	if body.TargetSize = mig.TargetSize; plan.retemplate {\n",
			"promise 1: a request carries the size",
		},
		{
			"start the successor at min", "../plan/handover.go",
			"	needed := min(", "	for i := range sizes {\n		sizes[i] = limits[i].Min\n	}\n	needed := min(",
			"and the file asks for no fewer",
		},
		{
			"delete before Ready", "../apply/roll.go",
			"	r.now = rosterOf(r.Last, r.isCordoned)\n", "",
			"healthy machines, and is owed",
		},
		{
			"trust a partial list", "../cloud/google/lists.go",
			"if len(silent) == 0 {", "if len(silent) >= 0 {",
			"promise 6: a plan was made from lists that lack",
		},
	} {
		t.Run(bug.name, func(t *testing.T) {
			original, err := filepath.Abs(bug.file)
			must(t, err)
			source, err := os.ReadFile(original)
			must(t, err)
			if strings.Count(string(source), bug.right) != 1 {
				t.Fatalf("%s should have %q once; move the bug to where that code went", bug.file, bug.right)
			}
			mutant, overlay := filepath.Join(t.TempDir(), "mutant.go"), filepath.Join(t.TempDir(), "overlay.json")
			must(t, os.WriteFile(mutant, []byte(strings.Replace(string(source), bug.right, bug.wrong, 1)), 0o600))
			replacements, err := json.Marshal(struct{ Replace map[string]string }{map[string]string{original: mutant}})
			must(t, err)
			must(t, os.WriteFile(overlay, replacements, 0o600))

			out, err := exec.CommandContext(t.Context(), "go", "test", "-vet=off", "-overlay", overlay, "-run", "TestHistories", ".", "-stop-at", bug.verdict).CombinedOutput()
			if err == nil || !strings.Contains(string(out), bug.verdict) {
				t.Errorf("want a history that ends in %q, got %v:\n%s", bug.verdict, err, out)
			}
		})
	}
}

func must(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}
