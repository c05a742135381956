package e2e

import (
	"encoding/json"
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"syscall"
	"testing"
	"time"

	"github.com/drover-project/drover/internal/testkit/plancase"
)

// largePlan writes a plan of at least 50 MB: recorded plans, again and again,
// each copy as a module of its own. It returns how many findings that makes.
func (w *world) largePlan() (text []byte, findings int) {
	var changes, drift, planned, state, calls []string
	for size := 0; size < 50e6; {
		for _, c := range plancase.Load(w.t, planCases) {
			name := fmt.Sprint("copy", len(calls))
			var plan struct {
				Changes []json.RawMessage `json:"resource_changes"`
				Drift   []json.RawMessage `json:"resource_drift"`
				Planned struct {
					Root json.RawMessage `json:"root_module"`
				} `json:"planned_values"`
				Prior struct {
					Values struct {
						Root json.RawMessage `json:"root_module"`
					}
				} `json:"prior_state"`
				Configuration struct {
					Root json.RawMessage `json:"root_module"`
				}
			}
			elsewhere := strings.NewReplacer("demo", name, "123456789012", name)
			must(w.t, json.Unmarshal([]byte(elsewhere.Replace(c.Plans[0].JSON(w.t))), &plan))
			add := func(list *[]string, parts ...json.RawMessage) {
				for _, part := range parts {
					*list = append(*list, strings.ReplaceAll(string(part), `"address":"`, `"address":"module.`+name+"."))
					size += len(part)
				}
			}
			add(&changes, plan.Changes...)
			add(&drift, plan.Drift...)
			add(&planned, plan.Planned.Root)
			add(&state, plan.Prior.Values.Root)
			calls = append(calls, fmt.Sprintf(`%q:{"module":%s}`, name, plan.Configuration.Root))
			size += len(plan.Configuration.Root)
			for _, line := range c.Plans[0].Want {
				if !strings.Contains(line, "size-pinned") {
					findings++
				}
			}
		}
	}
	list := func(items []string) string { return strings.Join(items, ",") }
	text = fmt.Appendf(nil, `{"format_version":"1.2","planned_values":{"root_module":{"child_modules":[%s]}},"resource_drift":[%s],"resource_changes":[%s],`+
		`"prior_state":{"values":{"root_module":{"child_modules":[%s]}}},"configuration":{"root_module":{"module_calls":{%s}}}}`,
		list(planned), list(drift), list(changes), list(state), list(calls))
	must(w.t, os.WriteFile(filepath.Join(w.dir, "plan.json"), text, 0o600))
	return text, findings
}

func (w *world) wantCheckUnder1GB() (peakMB float64) {
	w.t.Helper()
	if _, peakMB = w.measured(2, "check", "plan.json"); peakMB > 1000 {
		w.t.Fatalf("check took %.0f MB", peakMB)
	}
	return peakMB
}

func TestCheckOfALargePlan(t *testing.T) {
	t.Parallel()
	w := offlineWorld(t)
	_, want := w.largePlan()
	w.wantCheckUnder1GB()
	// The copies lack the root variables, by which some sizes are pinned.
	for _, f := range w.check("plan.json").Findings {
		if f.Rule != "size-pinned" {
			want--
		}
	}
	if want != 0 {
		t.Errorf("%d findings are missing", want)
	}
}

func TestCheckRefusesAPlanPastTheLimit(t *testing.T) {
	t.Parallel()
	w := offlineWorld(t)
	path := filepath.Join(w.dir, "plan.json")
	must(t, os.WriteFile(path, []byte("{"), 0o600))
	must(t, os.Truncate(path, 512<<20+1))
	stderr, peak := w.measured(1, "check", "plan.json")
	if wantText(t, stderr, "larger than 512 MiB"); peak > 200 {
		t.Errorf("took %.0f MB", peak)
	}
}

// BenchmarkCheck sets the whole command against decoding the same JSON, in CPU time.
func BenchmarkCheck(b *testing.B) {
	w := offlineWorld(b)
	text, _ := w.largePlan()
	peak := w.wantCheckUnder1GB()
	ownCPU := func() time.Duration {
		var usage syscall.Rusage
		must(b, syscall.Getrusage(syscall.RUSAGE_SELF, &usage))
		return time.Duration(usage.Utime.Nano() + usage.Stime.Nano())
	}
	var checking, decoding time.Duration
	for b.Loop() {
		run := w.run(2, "check", "plan.json").ProcessState
		checking += run.UserTime() + run.SystemTime()

		b.StopTimer()
		var decoded any
		start := ownCPU()
		must(b, json.Unmarshal(text, &decoded))
		decoding += ownCPU() - start
		b.StartTimer()
	}
	b.ReportMetric(float64(len(text))/1e6, "plan-MB")
	b.ReportMetric(checking.Seconds()/float64(b.N), "check-cpu-s")
	b.ReportMetric(decoding.Seconds()/float64(b.N), "decode-cpu-s")
	b.ReportMetric(float64(checking)/float64(decoding), "ratio")
	b.ReportMetric(peak, "peak-MB")
}
