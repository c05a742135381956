package e2e

import (
	"bufio"
	"encoding/json"
	"fmt"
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

func TestRealFleetsRollAndHandOver(t *testing.T) {
	t.Parallel()
	type edit struct {
		from, to string
		replaced int
	}
	for file, c := range map[string]struct {
		group, size    string
		roll, handover edit
	}{
		"aws-cluster.yaml":   {"general", "4", edit{"abcdef0", "abcdef1", 9}, edit{"layout: per-zone", "layout: regional", 4}},
		"eks-nodes.yaml":     {"jobs", "3", edit{"labels: {pool: jobs}", "labels: {pool: jobs}\n    disk: {sizeGB: 77}", 3}, edit{"layout: per-zone", "layout: regional", 3}},
		"gke-pools.yaml":     {"apps", "20", edit{"n2-standard-4", "n2-standard-8", 24}, edit{"spot: true", "spot: false", 20}},
		"routers.yaml":       {"router", "5", edit{"n1-highcpu-2", "n1-highcpu-4", 5}, edit{"layout: per-zone", "layout: regional", 5}},
		"spot-regional.yaml": {"", "", edit{"e2-standard-2", "e2-standard-4", 4}, edit{"layout: per-zone", "layout: regional", 4}},
	} {
		t.Run(file, func(t *testing.T) {
			t.Parallel()
			content, err := os.ReadFile(filepath.Join(sharedPath(t, "fleets"), file))
			must(t, err)
			w, text := offlineWorld(t), string(content)
			w.apply(text, "--sandbox")
			if c.group != "" {
				w.run(0, "scale", c.group, c.size, "--sandbox")
			}
			for _, e := range []edit{c.roll, c.handover} {
				text = strings.Replace(text, e.from, e.to, 1)
				wantText(t, w.apply(text, "--sandbox", "--no-drain").stdout.String(), fmt.Sprintf("0 added, %d replaced, 0 lost", e.replaced))
				w.wantEmptyPlan("--sandbox")
			}
		})
	}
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
