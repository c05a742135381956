package e2e

import (
	"encoding/json"
	"os"
	"path/filepath"
	"slices"
	"testing"

	"github.com/google/go-cmp/cmp"
	"github.com/google/go-cmp/cmp/cmpopts"

	"github.com/drover-project/drover/internal/testkit/plancase"
)

const planCases = "../internal/check/testdata"

type checkFinding struct {
	Address, Severity, Rule, Message, Fix string
	MachinesLost                          *int
}

func (f checkFinding) line() string {
	if f.MachinesLost == nil {
		return plancase.Line(f.Address, f.Rule, 0, false)
	}
	return plancase.Line(f.Address, f.Rule, *f.MachinesLost, true)
}

type checkResult struct {
	FormatVersion int
	Findings      []checkFinding
	code          int
}

// check runs drover check, and wants exit code 2 exactly if it finds an error.
func (w *world) check(plan string) checkResult {
	w.t.Helper()
	p := w.start("check", plan, "-o", "json")
	result, want := checkResult{code: p.finish()}, 0
	must(w.t, json.Unmarshal(p.stdout.Bytes(), &result))
	if slices.ContainsFunc(result.Findings, func(f checkFinding) bool { return f.Severity == "error" }) {
		want = 2
	}
	if result.code != want || result.FormatVersion != 1 {
		w.t.Fatalf("want exit %d and format 1 from %v", want, p)
	}
	return result
}

func TestCheckAgreesWithTheCorpus(t *testing.T) {
	t.Parallel()
	type verdict struct {
		Address, Severity string
		Lost              *int `json:"machines_lost"`
	}
	type answer struct {
		Exit     int
		Findings []verdict
	}
	plans, err := filepath.Glob(filepath.Join(sharedPath(t, "corpus/plans"), "*", "plan.json"))
	if must(t, err); len(plans) == 0 {
		t.Fatal("the corpus has no plans")
	}
	for _, plan := range plans {
		t.Run(filepath.Base(filepath.Dir(plan)), func(t *testing.T) {
			text, err := os.ReadFile(filepath.Join(filepath.Dir(plan), "expect.json"))
			must(t, err)
			var want answer
			must(t, json.Unmarshal(text, &want))
			result := offlineWorld(t).check(plan)
			got := answer{Exit: result.code}
			for _, f := range result.Findings {
				got.Findings = append(got.Findings, verdict{f.Address, f.Severity, f.MachinesLost})
			}
			byAddress := cmpopts.SortSlices(func(a, b verdict) bool { return a.Address < b.Address })
			if diff := cmp.Diff(want, got, byAddress, cmpopts.EquateEmpty()); diff != "" {
				t.Errorf("(-want +got):\n%s", diff)
			}
		})
	}
}
