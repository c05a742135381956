package e2e

import (
	"bytes"
	"cmp"
	"context"
	"encoding/json"
	"fmt"
	"net/http"
	"net/http/httptest"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/drover-project/drover/internal/sandbox"
	"github.com/drover-project/drover/internal/sandbox/sim"
	"github.com/drover-project/drover/internal/testkit/apicheck"
)

// backend is the cloud behind a world, as a test sees it past drover.
type backend interface {
	Units(ctx context.Context) ([]sim.Unit, error)
	Resources(ctx context.Context) ([]string, error)
	Scale(ctx context.Context, unit string, total int) error
}

// world is a cloud of a test's own, and a folder to run drover in.
type world struct {
	t     testing.TB
	url   string
	dir   string
	env   []string
	tap   *tap
	cloud backend
	// sandbox is the same cloud, with the controls that only a sandbox has.
	sandbox sandbox.Client

	// On a real account, interrupt ends commands and waits, and they have another pace.
	interrupt      context.Context
	poll, patience time.Duration
}

func (w *world) context() context.Context { return cmp.Or(w.interrupt, context.Background()) }

// quick has small pages, so that every test crosses a page boundary.
var quick = sandbox.Options{BootTime: 20 * time.Millisecond, OperationTime: 5 * time.Millisecond, PageSize: 3}

// newWorld starts a sandbox. Every exchange with its Google APIs is checked
// against the discovery documents.
func newWorld(t testing.TB, options sandbox.Options) *world {
	t.Helper()
	cloud, err := sandbox.New(options)
	must(t, err)
	w := offlineWorld(t)
	w.serve(cloud, apicheck.Handler(t, cloud))
	return w
}

// serve gives the world a sandbox, which drover reaches through front.
func (w *world) serve(cloud *sandbox.Server, front http.Handler) {
	w.tap = &tap{cloud: front}
	server := httptest.NewServer(w.tap)
	w.t.Cleanup(func() {
		server.Close()
		must(w.t, cloud.Close())
	})
	w.url, w.sandbox = server.URL, sandbox.Client{URL: server.URL}
	w.cloud, w.env = w.sandbox, append(w.env, "DROVER_SANDBOX="+w.url)
}

// write puts the fleet file where drover looks by default.
func (w *world) write(fleet string) {
	w.t.Helper()
	must(w.t, os.WriteFile(filepath.Join(w.dir, "drover.yaml"), []byte(fleet), 0o600))
}

// process is one run of drover.
type process struct {
	*exec.Cmd
	stdout, stderr bytes.Buffer
}

func (p *process) String() string {
	return fmt.Sprintf("drover %s: %v\n%s%s", strings.Join(p.Args[1:], " "), p.ProcessState, &p.stdout, &p.stderr)
}

// finish waits for the run and returns its exit code; -1 if it was killed.
func (p *process) finish() int {
	_ = p.Wait() // the code says it all
	return p.ProcessState.ExitCode()
}

func (w *world) command(args ...string) *process {
	ctx, cancel := context.WithTimeout(w.context(), cmp.Or(w.patience, 4*time.Minute))
	w.t.Cleanup(cancel)
	p := &process{Cmd: exec.CommandContext(ctx, binary, args...)}
	p.Dir, p.Env, p.Stdout, p.Stderr = w.dir, w.env, &p.stdout, &p.stderr
	return p
}

func (w *world) start(args ...string) *process {
	w.t.Helper()
	p := w.command(args...)
	must(w.t, p.Start())
	return p
}

// run runs drover and wants it to exit with the code.
func (w *world) run(code int, args ...string) *process {
	w.t.Helper()
	p := w.start(args...)
	if p.finish() != code {
		w.t.Fatalf("want exit %d from %v", code, p)
	}
	return p
}

// apply writes the fleet file and applies it.
func (w *world) apply(fleet string, args ...string) *process {
	w.t.Helper()
	w.write(fleet)
	return w.run(0, append([]string{"apply", "--yes"}, args...)...)
}

// The keys that scripts may rely on, spelt out apart from drover's own types.
type (
	planResult struct {
		FormatVersion, MachinesLost int
		Steps                       []struct {
			Action, Group, Resource string
			Changes                 []struct{ Field, From, To string }
		}
		Groups []struct {
			Name                                                       string
			MachinesNow, MachinesAfter, MachinesReplaced, MachinesLost int
		}
		Warnings []string
	}
	statusResult struct {
		Groups []struct {
			Name              string
			Min, Max, Running int
			Units             []struct {
				Name, Problem                       string
				Zones                               []string
				Min, Max, Target, Running, Outdated int
			}
		}
	}
)

func (w *world) plan(args ...string) (result planResult) {
	w.t.Helper()
	must(w.t, json.Unmarshal(w.run(0, append([]string{"plan", "-o", "json"}, args...)...).stdout.Bytes(), &result))
	return result
}

func (w *world) status() (result statusResult) {
	w.t.Helper()
	must(w.t, json.Unmarshal(w.run(0, "status", "-o", "json").stdout.Bytes(), &result))
	return result
}

func (w *world) wantEmptyPlan(args ...string) {
	w.t.Helper()
	w.run(0, append([]string{"plan", "--detailed-exitcode"}, args...)...)
}

func (w *world) wantNoWrites() {
	w.t.Helper()
	if writes := w.tap.takeWrites(); len(writes) > 0 {
		w.t.Fatalf("want no writes, got %v", writes)
	}
}

func (w *world) wantOnlyLockWrites() {
	w.t.Helper()
	if writes := w.tap.takeFleetWrites(); len(writes) > 0 {
		w.t.Fatalf("want no writes but for the lock, got %v", writes)
	}
}

// units returns the units whose name holds the text.
func (w *world) units(name string) []sim.Unit {
	w.t.Helper()
	units, err := w.cloud.Units(w.context())
	must(w.t, err)
	return slices.DeleteFunc(units, func(u sim.Unit) bool { return !strings.Contains(u.Name, name) })
}

// machines waits until the units whose name holds the text have settled, and
// returns the ids of their machines.
func (w *world) machines(name string) []string {
	w.t.Helper()
	var ids []string
	w.eventually("the machines to settle", func() bool {
		ids = nil
		for _, u := range w.units(name) {
			if len(u.Machines) != u.Target || slices.ContainsFunc(u.Machines, func(m sim.Machine) bool { return !m.Running }) {
				return false
			}
			for _, m := range u.Machines {
				ids = append(ids, m.ID)
			}
		}
		return true
	})
	slices.Sort(ids)
	return ids
}

func (w *world) resources() []string {
	w.t.Helper()
	resources, err := w.cloud.Resources(w.context())
	must(w.t, err)
	return resources
}

func (w *world) inject(fault sandbox.Fault) {
	w.t.Helper()
	must(w.t, w.sandbox.Inject(context.Background(), fault))
}

func (w *world) eventually(what string, holds func() bool) {
	w.t.Helper()
	for deadline := time.Now().Add(cmp.Or(w.patience, time.Minute)); !holds(); time.Sleep(cmp.Or(w.poll, 10*time.Millisecond)) {
		if time.Now().After(deadline) {
			w.t.Fatalf("gave up waiting for %s", what)
		}
	}
}
