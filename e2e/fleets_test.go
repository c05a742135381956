package e2e

import (
	"bufio"
	"encoding/json"
	"os"
	"path/filepath"
	"strings"
	"testing"
)

func TestExamplesApplyAndThenPlanAsEmpty(t *testing.T) {
	t.Parallel()
	examples, err := filepath.Abs("../examples")
	must(t, err)
	applyEach(t, examples)
}

func TestRealFleetsApplyAndThenPlanAsEmpty(t *testing.T) {
	t.Parallel()
	applyEach(t, sharedPath(t, "fleets"))
}

// applyEach uses the embedded sandbox, as a new user does.
func applyEach(t *testing.T, dir string) {
	files, err := filepath.Glob(filepath.Join(dir, "*.yaml"))
	if must(t, err); len(files) == 0 {
		t.Fatalf("%s has no fleet files", dir)
	}
	for _, file := range files {
		t.Run(filepath.Base(file), func(t *testing.T) {
			t.Parallel()
			w := offlineWorld(t)
			wantText(t, w.run(0, "apply", "--sandbox", "--yes", "-f", file).stdout.String(), "Done.", " running")
			w.wantEmptyPlan("--sandbox", "-f", file)
			w.run(0, "destroy", "--sandbox", "--yes", "--allow-loss", "-f", file)
			w.run(2, "plan", "--sandbox", "--detailed-exitcode", "-f", file)
		})
	}
}

// offlineWorld is a folder to run drover in, with no cloud.
func offlineWorld(t testing.TB) *world {
	dir := t.TempDir()
	return &world{t: t, dir: dir, env: sealedEnv(dir)}
}

// The marks and the state in testdata/format-1 were written by the first
// release. They must always open whole.
func TestStoredFormatsStillOpen(t *testing.T) {
	t.Parallel()
	w := offlineWorld(t)
	must(t, os.CopyFS(w.dir, os.DirFS("testdata/format-1")))
	must(t, os.Rename(filepath.Join(w.dir, "state"), filepath.Join(w.dir, ".drover")))
	w.wantEmptyPlan("--sandbox", "-f", "fleets", "--prune")
	var status statusResult
	must(t, json.Unmarshal(w.run(0, "status", "--sandbox", "-f", "fleets", "-o", "json").stdout.Bytes(), &status))
	if len(status.Groups) == 0 {
		t.Fatal("no group")
	}
	for _, g := range status.Groups {
		for _, u := range g.Units {
			if u.Running < max(u.Min, u.Target) || u.Outdated > 0 {
				t.Errorf("want no machine missing or outdated, got %+v", u)
			}
		}
	}
}

func TestServedSandbox(t *testing.T) {
	t.Parallel()
	w := offlineWorld(t)
	server := w.command("sandbox", "serve", "--listen", "127.0.0.1:0", "--latency", "1ms")
	server.Stdout = nil
	stdout, err := server.StdoutPipe()
	must(t, err)
	must(t, server.Start())
	line, err := bufio.NewReader(stdout).ReadString('\n')
	must(t, err)
	flag := "--sandbox=" + strings.TrimSpace(line[strings.Index(line, "http://"):])

	w.apply(subjectNamed("gce").fleet(group("web", 1, 4)), flag)
	w.run(0, "sandbox", "scale", "shop-web-us-west1-b", "3", flag)
	wantText(t, w.run(0, "plan", flag).stdout.String(), "No changes. Machines: 4 kept")

	must(t, server.Process.Signal(os.Interrupt))
	if server.finish() != 0 {
		t.Fatalf("want a clean stop from %v", server)
	}
	wantText(t, w.run(1, "plan", flag).stderr.String(), "no drover sandbox answers")
}
