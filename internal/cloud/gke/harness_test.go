package gke_test

import (
	"context"
	"encoding/json"
	"errors"
	"io"
	"net/http"
	"net/http/httptest"
	"path"
	"slices"
	"strings"
	"testing"
	"time"

	"google.golang.org/api/container/v1"

	"github.com/drover-project/drover/internal/apply"
	"github.com/drover-project/drover/internal/cloud"
	"github.com/drover-project/drover/internal/cloud/gke"
	"github.com/drover-project/drover/internal/fleet"
	"github.com/drover-project/drover/internal/plan"
	"github.com/drover-project/drover/internal/sandbox"
	"github.com/drover-project/drover/internal/testkit/accept"
	"github.com/drover-project/drover/internal/testkit/apicheck"
)

const (
	header = `apiVersion: drover/v1
kind: Fleet
name: shop
gke: {project: demo, location: us-west1, cluster: main}
defaults: {zones: [us-west1-a, us-west1-b]}
groups:
`
	clusterPath = "/container/v1/projects/demo/locations/us-west1/clusters/main"
)

var quick = cloud.Pace{Poll: 2 * time.Millisecond, MaxPoll: 10 * time.Millisecond, Retry: 30 * time.Second, ReadLag: 3 * time.Second, LaunchFailureTimeout: 300 * time.Millisecond}

// world is a sandbox whose exchanges are held to Google's discovery documents.
type world struct {
	*testing.T
	sandbox.Client
	options plan.Options
}

// newWorld starts a sandbox. Each of wrap stands in front of it.
func newWorld(t *testing.T, wrap ...func(http.Handler) http.Handler) *world {
	t.Helper()
	t.Parallel()
	server, err := sandbox.New(sandbox.Options{BootTime: 10 * time.Millisecond, OperationTime: 5 * time.Millisecond})
	must(t, err)
	handler := apicheck.Handler(t, server)
	for _, w := range wrap {
		handler = w(handler)
	}
	listener := httptest.NewServer(handler)
	t.Cleanup(func() {
		listener.Close()
		must(t, server.Close())
	})
	return &world{T: t, Client: sandbox.Client{URL: listener.URL}}
}

func must(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func wantEqual[T comparable](t *testing.T, what string, got, want T) {
	t.Helper()
	if got != want {
		t.Errorf("%s: got %v, want %v", what, got, want)
	}
}

func wantText(t *testing.T, got string, parts ...string) {
	t.Helper()
	for _, part := range parts {
		if !strings.Contains(got, part) {
			t.Errorf("%q is missing from: %s", part, got)
		}
	}
}

// file returns a fleet file. Each group is the inside of a flow map.
func file(groups ...string) string {
	if len(groups) == 0 {
		return strings.TrimSpace(header) + " []\n"
	}
	return header + "  - {" + strings.Join(groups, "}\n  - {") + "}\n"
}

func load(t *testing.T, text string) *fleet.Fleet {
	t.Helper()
	fleets, report := fleet.Parse("fleet.yaml", text)
	for _, f := range fleets {
		gke.Validate(f, report)
	}
	if report.Failed() {
		t.Fatal(report.Diagnostics())
	}
	return fleets[0]
}

// open makes a provider as a new run would.
func open(t *testing.T, url, text string, options plan.Options) (cloud.Provider, *plan.Planner) {
	t.Helper()
	f := load(t, text)
	provider, err := gke.Open(t.Context(), f, cloud.Options{Endpoint: url, Pace: quick})
	must(t, err)
	return provider, &plan.Planner{Fleet: f, Differ: provider, Options: options}
}

func (w *world) tryPlan(groups ...string) (*plan.Plan, error) {
	provider, planner := open(w.T, w.URL, file(groups...), w.options)
	return (&apply.Executor{Provider: provider, Planner: planner}).Prepare(w.Context())
}

func (w *world) plan(groups ...string) *plan.Plan {
	w.Helper()
	p, err := w.tryPlan(groups...)
	must(w.T, err)
	return p
}

func (w *world) tryApply(ctx context.Context, groups ...string) (*plan.Plan, error) {
	w.Helper()
	provider, planner := open(w.T, w.URL, file(groups...), w.options)
	p, err := (&apply.Executor{Provider: provider, Planner: planner}).Prepare(ctx)
	must(w.T, err)
	must(w.T, w.ClearRequests(ctx))
	result := (&apply.Executor{Provider: provider, Planner: planner, Pace: quick}).Run(ctx, accept.AsPlanned(p))
	for _, outcome := range result.Outcomes {
		err = errors.Join(err, outcome.Err)
	}
	return p, errors.Join(err, result.SweepErr)
}

// apply applies a file, checks that a second plan is empty, and returns the first.
func (w *world) apply(groups ...string) *plan.Plan {
	w.Helper()
	p, err := w.tryApply(w.Context(), groups...)
	must(w.T, err)
	if again := w.plan(groups...); len(again.Steps()) > 0 {
		w.Fatalf("a second plan is not empty: %s", changes(again))
	}
	return p
}

// changes words a plan's changes as "field: from → to", joined by semicolons.
func changes(p *plan.Plan) string {
	var texts []string
	for _, step := range p.Steps() {
		for _, c := range step.Changes {
			texts = append(texts, strings.Join(strings.Fields(c.Field+": "+c.From+" → "+c.To), " "))
		}
	}
	return strings.Join(texts, "; ")
}

// writes returns the writes that GKE accepted since the last apply began, as "method body".
func (w *world) writes() []string {
	requests, err := w.Requests(w.Context())
	must(w.T, err)
	var writes []string
	for _, r := range requests {
		if r.Write && r.Status == http.StatusOK {
			writes = append(writes, strings.TrimSpace(path.Ext(r.Call)[1:]+" "+r.Body))
		}
	}
	return writes
}

func (w *world) calls() string {
	writes := w.writes()
	for i, write := range writes {
		writes[i], _, _ = strings.Cut(write, " ")
	}
	return strings.Join(writes, " ")
}

// machines returns a pool's running machines as "zone/id", sorted.
func (w *world) machines(pool string) []string {
	units, err := w.Units(w.Context())
	must(w.T, err)
	var ids []string
	for _, u := range units {
		for _, m := range u.Machines {
			if u.Name == pool && m.Running {
				ids = append(ids, m.Zone+"/"+m.ID)
			}
		}
	}
	slices.Sort(ids)
	return ids
}

// survivors counts those of the machines that still run.
func (w *world) survivors(pool string, machines []string) int {
	return len(slices.DeleteFunc(w.machines(pool), func(id string) bool { return !slices.Contains(machines, id) }))
}

// grow plays the autoscaler, and returns the machines once they run.
func (w *world) grow(pool string, total int) []string {
	must(w.T, w.Scale(w.Context(), pool, total))
	w.until(func() bool { return len(w.machines(pool)) == total })
	return w.machines(pool)
}

func (w *world) until(done func() bool) {
	w.Helper()
	ctx, cancel := context.WithTimeout(w.Context(), time.Minute)
	defer cancel()
	for waiter := quick.Waiter(); !done(); {
		must(w.T, waiter.Pause(ctx))
	}
}

func call[T any](w *world, method, path, body string) *T {
	w.Helper()
	request, err := http.NewRequestWithContext(w.Context(), method, w.URL+path, strings.NewReader(body))
	must(w.T, err)
	request.Header.Set("Content-Type", "application/json")
	reply, err := http.DefaultClient.Do(request)
	must(w.T, err)
	data, err := io.ReadAll(reply.Body)
	must(w.T, errors.Join(err, reply.Body.Close()))
	if reply.StatusCode != http.StatusOK {
		w.Fatalf("%s %s: %s", method, path, data)
	}
	value := new(T)
	must(w.T, json.Unmarshal(data, value))
	return value
}

func (w *world) pool(name string) *container.NodePool {
	w.Helper()
	return call[container.NodePool](w, http.MethodGet, clusterPath+"/nodePools/"+name, "")
}

func (w *world) poolJSON(name string) string {
	w.Helper()
	return string(*call[json.RawMessage](w, http.MethodGet, clusterPath+"/nodePools/"+name, ""))
}

// byHand changes the cluster as another client would, and waits for the operation.
func (w *world) byHand(method, below, body string) {
	w.Helper()
	op := call[container.Operation](w, method, clusterPath+below, body)
	w.until(func() bool {
		return call[container.Operation](w, http.MethodGet, path.Join(clusterPath, "../../operations", op.Name), "").Status == "DONE"
	})
}
