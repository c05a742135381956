package e2e

import (
	"fmt"
	"os"
	"os/exec"
	"runtime"
	"strings"
	"syscall"
	"testing"
	"time"

	"github.com/drover-project/drover/internal/sandbox"
)

// peakMB returns the most memory that a finished run held.
func (p *process) peakMB() float64 {
	peak := float64(p.ProcessState.SysUsage().(*syscall.Rusage).Maxrss)
	if runtime.GOOS == "darwin" {
		return peak / 1e6
	}
	return peak * 1024 / 1e6
}

// measured runs drover from a small process of its own. Linux counts a child's
// peak from its parent's size at the fork, and the tests' own is large.
func (w *world) measured(code int, args ...string) (stderr string, peakMB float64) {
	w.t.Helper()
	self, err := os.Executable()
	must(w.t, err)
	p := w.command(args...)
	p.Path, p.Args, p.Env = self, append([]string{self}, p.Args...), append([]string{measureVariable + "=1"}, p.Env...)
	must(w.t, p.Start())
	if p.finish() != code {
		w.t.Fatalf("want exit %d from %v", code, p)
	}
	stderr, peak, _ := strings.Cut(p.stderr.String(), measureVariable)
	_, err = fmt.Sscan(peak, &peakMB)
	must(w.t, err)
	return stderr, peakMB
}

const measureVariable = "E2E_MEASURE"

// measure is the small process: it runs its arguments and appends their peak to standard error.
func measure() (int, error) {
	p := &process{Cmd: exec.Command(os.Args[1], os.Args[2:]...)}
	p.Stdout, p.Stderr = os.Stdout, os.Stderr
	if err := p.Start(); err != nil {
		return 0, err
	}
	code := p.finish()
	_, err := fmt.Fprint(os.Stderr, measureVariable, " ", p.peakMB())
	return code, err
}

// badFiles must each be refused by a message that names the cause.
func badFiles() []struct{ name, text, cause string } {
	s := subjectNamed("gce")
	good := s.fleet(group("web", 1, 4))
	bomb := good + "a0: &a0 [x, x, x, x, x, x, x, x, x]\n"
	for i := 1; i < 30; i++ {
		bomb += fmt.Sprintf("a%d: &a%d [%s]\n", i, i, strings.Repeat(fmt.Sprintf("*a%d, ", i-1), 9))
	}
	return []struct{ name, text, cause string }{
		{"misspelt-key", strings.Replace(good, "machineTypes", "machinTypes", 1), `drover.yaml:7:3: unknown key "machinTypes"; did you mean "machineTypes"?`},
		{"repeated-key", good + "name: again\n", `key "name" is repeated; it was first given on line 3`},
		{"repeated-group", s.fleet(group("web", 1, 4), group("web", 1, 2)), `group "web" is repeated`},
		{"foreign-zone", strings.Replace(good, "us-west1-c", "us-east1-c", 1), `zone "us-east1-c" is not in region us-west1`},
		{"min-above-max", s.fleet(group("web", 6, 4)), "min 6 is above max 4"},
		{"empty", "", "the file is empty"},
		{"runaway-aliases", bomb, "aliases and defaults expand to more than"},
		{"deep-brackets", "a: " + strings.Repeat("[", 15<<20), "nesting is more than 64 deep"},
		{"deep-dashes", strings.Repeat("- ", 7<<20), "nesting is more than 64 deep"},
		{"too-large", good + strings.Repeat("#", 16<<20), "larger than 16 MiB"},
		{"too-many-groups", manyGroups(s, 10_001), "more than 10000 groups"},
	}
}

func manyGroups(s subject, count int) string {
	var text strings.Builder
	text.WriteString(s.fleet())
	for i := range count {
		fmt.Fprintf(&text, "  - {%s, %s}\n", group(fmt.Sprint("g", i), 1, 4), s.extra)
	}
	return text.String()
}

func TestBadFilesAreRefusedInLittleMemory(t *testing.T) {
	t.Parallel()
	for _, bad := range badFiles() {
		t.Run(bad.name, func(t *testing.T) {
			w := newWorld(t, quick)
			w.write(bad.text)
			stderr, peak := w.measured(1, "apply", "--yes")
			wantText(t, stderr, bad.cause)
			if requests := w.tap.take(); peak > 200 || len(requests) > 0 {
				t.Fatalf("took %.0f MB and made %d requests", peak, len(requests))
			}
		})
	}
}

func BenchmarkRefusal(b *testing.B) {
	for _, bad := range badFiles() {
		b.Run(bad.name, func(b *testing.B) {
			w := offlineWorld(b)
			w.write(bad.text)
			_, peak := w.measured(1, "validate")
			for b.Loop() {
				w.run(1, "validate")
			}
			b.ReportMetric(peak, "peak-MB")
		})
	}
}

// largePlan is a no-change plan whose cost is promised. Each of its fleets has so many groups.
type largePlan struct {
	name                     string
	subject                  subject
	fleets, groups, requests int
}

var largePlans = []largePlan{
	{"gce-1000-regional", subjectNamed("gce-regional"), 1, 1000, 15},
	{"gce-100-fleets-of-10", subjectNamed("gce-regional"), 100, 10, 15},
	{"gce-1000-in-3-zones", subjectNamed("gce-autoscaled").with("zones: [us-west1-a, us-west1-b, us-west1-c]"), 1, 1000, 15},
	{"aws-500", subjectNamed("aws").with("zones: [us-east-1a]"), 1, 500, 20},
	{"aws-50-fleets-of-10", subjectNamed("aws").with("zones: [us-east-1a]"), 50, 10, 20},
	{"aws-500-autoscaled", subjectNamed("aws").with("zones: [us-east-1a], autoscaler: {cpu: 0.5}"), 1, 500, 20},
}

// world applies the fleets on a sandbox with the real page sizes.
func (l largePlan) world(t testing.TB) *world {
	w := offlineWorld(t)
	cloud, err := sandbox.New(sandbox.Options{BootTime: time.Millisecond, OperationTime: time.Millisecond})
	must(t, err)
	w.serve(cloud, cloud)
	documents := make([]string, l.fleets)
	for i := range documents {
		l.subject.fleetName = fmt.Sprint("shop", i)
		documents[i] = manyGroups(l.subject, l.groups)
	}
	w.apply(strings.Join(documents, "---\n"))
	w.tap.take()
	return w
}

func (w *world) wantCheapPlan(limit int) (requests int, peakMB float64) {
	w.t.Helper()
	_, peakMB = w.measured(0, "plan", "--detailed-exitcode")
	if requests = len(w.tap.take()); requests > limit || peakMB > 300 {
		w.t.Fatalf("the plan took %d requests and %.0f MB; the limits are %d and 300", requests, peakMB, limit)
	}
	return requests, peakMB
}

func TestLargePlansAreCheap(t *testing.T) {
	t.Parallel()
	for _, large := range largePlans {
		t.Run(large.name, func(t *testing.T) {
			large.world(t).wantCheapPlan(large.requests)
		})
	}
}

func BenchmarkNoChangePlan(b *testing.B) {
	for _, large := range largePlans {
		b.Run(large.name, func(b *testing.B) {
			w := large.world(b)
			w.tap.setHook(func(_ request, pass func()) {
				time.Sleep(50 * time.Millisecond)
				pass()
			})
			requests, peak := w.wantCheapPlan(large.requests)
			for b.Loop() {
				w.wantEmptyPlan()
			}
			b.ReportMetric(float64(requests), "requests")
			b.ReportMetric(peak, "peak-MB")
		})
	}
}
