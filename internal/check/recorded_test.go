package check

import (
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"

	"github.com/drover-project/drover/internal/testkit/plancase"
)

func must(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func recording(t *testing.T, name string) string {
	t.Helper()
	return plancase.Plan{Recording: "testdata/" + name + ".json.gz"}.JSON(t)
}

func checked(t *testing.T, text string) (*Plan, Report) {
	t.Helper()
	plan, err := Read(strings.NewReader(text))
	must(t, err)
	report, err := plan.Check()
	must(t, err)
	return plan, report
}

func wantFindings(t *testing.T, report Report, want ...string) {
	t.Helper()
	var got []string
	for _, f := range report.Findings {
		got = append(got, plancase.Line(f.Address, f.Rule.ID, f.lost.n, f.lost.known))
		if f.Message == "" || f.Fix == "" || f.lost.isZero() != (f.Rule.Severity == Warning) {
			t.Errorf("incomplete or inconsistent: %+v", f)
		}
		if text := f.Message + f.Fix + strings.Join(f.Attributes, " "); strings.Contains(text, "s3cret") {
			t.Errorf("a value of the plan shows in %q", text)
		}
	}
	if slices.Sort(got); !slices.Equal(want, got) {
		t.Errorf("findings (-want +got):\n%s", cmp.Diff(want, got))
	}
}

// The plans are OpenTofu's and the real providers'; the answers are model-labelled.
func TestRecordedPlans(t *testing.T) {
	for _, c := range plancase.Load(t, "testdata") {
		for _, plan := range c.Plans {
			t.Run(filepath.Base(plan.Recording), func(t *testing.T) {
				text := plan.JSON(t)
				_, report := checked(t, text)
				wantFindings(t, report, plan.Want...)

				_, report = checked(t, strings.ReplaceAll(text, "hashicorp/google", "hashicorp/google-beta"))
				wantFindings(t, report, plan.Want...)
			})
		}
	}
}

func TestMessagesNameTheCause(t *testing.T) {
	for _, c := range []struct{ plan, address, want string }{
		{"lifecycle", ".tainted", "terraform untaint"},
		{"lifecycle", ".requested", "`-replace` asks for it"},
		{"lifecycle", ".triggered", "`replace_triggered_by`"},
		{"lifecycle", ".counted[2]", "`count` no longer reaches"},
		{"lifecycle", ".old_label", "Add a `moved` block"},
		{"lifecycle", ".same_name", "Changing `base_instance_name` replaces the group. Its successor has the same name"},
		{"modes", ".this", "undoing the work of an autoscaler"},
		{"gce", `["r-reset-and-capped"]`, "HTTP 412"},
		{"gke", `["spot"]`, "Changing `node_config[0].spot` replaces the pool"},
		{"gke", `["metadata"]`, "Changing `node_config[0].metadata` replaces the pool"},
		{"gke", `["reset"]`, "from 4 to 2 in each of 3 zones"},
		{"aws", `["eks-raised"]`, "`scaling_config[0].min_size` of 4 is above `scaling_config[0].desired_size` of 2"},
		{"aws", `["by-schedule"]`, "a scheduled action"},
		{"aws", `["by-others"]`, "something outside Terraform"},
	} {
		_, report := checked(t, recording(t, c.plan))
		if f := findingAt(t, report, c.address); !strings.Contains(f.Message+f.Fix, c.want) {
			t.Errorf("%s: want %q in %q", f.Address, c.want, f.Message+f.Fix)
		}
	}
}

func findingAt(t *testing.T, report Report, part string) Finding {
	t.Helper()
	i := slices.IndexFunc(report.Findings, func(f Finding) bool { return strings.Contains(f.Address, part) })
	if i < 0 {
		t.Fatalf("no finding at %s", part)
	}
	return report.Findings[i]
}

func TestTargetedPlanSaysWhatItLeavesOut(t *testing.T) {
	_, report := checked(t, recording(t, "modes"))
	if report.Groups != 1 || len(report.Notes) != 1 || !strings.Contains(report.Notes[0], "leaves out 1 of") {
		t.Errorf("got %d groups and the notes %q", report.Groups, report.Notes)
	}
}

func TestSourcesFindTheLineAtFault(t *testing.T) {
	cases := plancase.Load(t, "testdata")
	for _, c := range []struct{ plan, address, file, line string }{
		{"gce", ".constant", "main.tf", `target_size        = "2"`},
		{"gce", `["r-capped"]`, "regional/main.tf", "max_replicas = var.group.max"},
		{"lifecycle", `module.outer["a.b]"]`, "inner/main.tf", "target_size        = var.machines"},
		{"lifecycle", ".keyed", "main.tf", `resource "google_compute_instance_group_manager" "keyed" {`},
		{"lifecycle", "module.gone", "", ""},
	} {
		dir, files := t.TempDir(), cases[slices.IndexFunc(cases, func(other plancase.Case) bool { return other.Name == c.plan })].After
		for name, text := range files {
			must(t, os.MkdirAll(filepath.Join(dir, filepath.Dir(name)), 0o700))
			must(t, os.WriteFile(filepath.Join(dir, name), []byte(text), 0o600))
		}
		must(t, os.WriteFile(filepath.Join(dir, "broken.tf"), []byte("resource {{ \xff"), 0o600))
		plan, report := checked(t, recording(t, c.plan))
		at, found := plan.Sources().Find(findingAt(t, report, c.address), dir)
		if found != (c.file != "") || found && (at.File != filepath.Join(dir, c.file) || strings.TrimSpace(strings.Split(files[c.file], "\n")[at.Line-1]) != c.line) {
			t.Errorf("%s: got %v, want %q in %s", c.address, at, c.line, c.file)
		}
	}
}
