package gce_test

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
	"sync"
	"testing"
	"testing/synctest"
	"time"

	"google.golang.org/api/compute/v1"

	"github.com/drover-project/drover/internal/apply"
	"github.com/drover-project/drover/internal/cloud"
	"github.com/drover-project/drover/internal/cloud/gce"
	"github.com/drover-project/drover/internal/fleet"
	"github.com/drover-project/drover/internal/plan"
	"github.com/drover-project/drover/internal/sandbox"
	"github.com/drover-project/drover/internal/sandbox/sim"
	"github.com/drover-project/drover/internal/testkit/accept"
	"github.com/drover-project/drover/internal/testkit/apicheck"
)

const (
	header = `apiVersion: drover/v1
kind: Fleet
name: shop
gce: {project: demo, region: us-west1}
defaults: {machineTypes: [e2-small], image: projects/debian-cloud/global/images/family/debian-12}
groups:
`
	root = "http://127.0.0.1"

	inB, inRegion = "zones/us-west1-b/", "regions/us-west1/"
	zonal         = "name: web, layout: per-zone, zones: [us-west1-b], "
	perZone       = "name: web, layout: per-zone, zones: [us-west1-b, us-west1-c], "
	regional      = "name: web, layout: regional, zones: [us-west1-b, us-west1-c], "
)

var (
	zonalMIG    = cloud.Resource{Kind: "mig", Name: "shop-web-us-west1-b", Zone: "us-west1-b"}
	regionalMIG = cloud.Resource{Kind: "mig", Name: "shop-web"}
)

// world is a sandbox on virtual time, whose exchanges are held to Google's discovery documents.
type world struct {
	*testing.T
	sandbox.Client
	handler http.Handler
	options plan.Options
	// answer, if set, may reply in the sandbox's place.
	answer func(*http.Request) (reply string)
	// rewrite, if set, alters the sandbox's replies.
	rewrite func(r *http.Request, reply *httptest.ResponseRecorder)

	mu sync.Mutex
	// lowest is the fewest machines that ran after any request of the last apply.
	lowest int
	// killAfter, if not 0, is how many more writes the run under way gets to send.
	killAfter int
	kill      context.CancelFunc
}

func inWorld(t *testing.T, test func(*world)) {
	t.Helper()
	synctest.Test(t, func(t *testing.T) {
		harmed := func(h sim.Harm) { t.Errorf("%s of %s %s", h.Machine, h.Group, h.Kind) }
		server, err := sandbox.New(sandbox.Options{BootTime: 15 * time.Second, OperationTime: time.Second, Harmed: harmed})
		must(t, err)
		test(&world{T: t, Client: sandbox.Client{URL: root, Transport: server}, handler: apicheck.Handler(t, server)})
		must(t, server.Close())
	})
}

func (w *world) RoundTrip(r *http.Request) (*http.Response, error) {
	w.mu.Lock()
	defer w.mu.Unlock()
	if err := r.Context().Err(); err != nil {
		return nil, err
	}
	recorder := httptest.NewRecorder()
	if r = r.Clone(r.Context()); r.Body == nil {
		r.Body = http.NoBody
	}
	if w.answer != nil {
		if reply := w.answer(r); reply != "" {
			_, err := recorder.WriteString(reply)
			return recorder.Result(), err
		}
	}
	if w.handler.ServeHTTP(recorder, r); w.rewrite != nil {
		w.rewrite(r, recorder)
	}
	w.lowest = min(w.lowest, len(w.running()))
	if isWrite := r.Method != http.MethodGet && !slices.Contains([]string{"wait", "listManagedInstances", "getHealth"}, path.Base(r.URL.Path)); isWrite && w.killAfter > 0 {
		if w.killAfter--; w.killAfter == 0 {
			w.kill()
		}
	}
	return recorder.Result(), nil
}

func must(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func wantEqual[T comparable](w *world, what string, got, want T) {
	w.Helper()
	if got != want {
		w.Errorf("%s: got %v, want %v", what, got, want)
	}
}

func (w *world) wantText(got string, parts ...string) {
	w.Helper()
	for _, part := range parts {
		if !strings.Contains(got, part) {
			w.Errorf("%q is missing from: %s", part, got)
		}
	}
}

// open makes a provider as a new run would. The group is the inside of a flow map.
func (w *world) open(group string) (*gce.Provider, *plan.Planner) {
	w.Helper()
	fleets, report := fleet.Parse("fleet.yaml", header+"  - {"+group+"}\n")
	if report.Failed() {
		w.Fatal(report.Diagnostics())
	}
	provider, err := gce.Open(w.Context(), fleets[0], cloud.Options{Endpoint: root, Transport: w, Pace: cloud.CloudPace})
	must(w.T, err)
	return provider.(*gce.Provider), &plan.Planner{Fleet: fleets[0], Differ: provider, Options: w.options}
}

func (w *world) tryPlan(group string) (*plan.Plan, error) {
	provider, planner := w.open(group)
	return (&apply.Executor{Provider: provider, Planner: planner}).Prepare(w.Context())
}

func (w *world) plan(group string) *plan.Plan {
	w.Helper()
	p, err := w.tryPlan(group)
	must(w.T, err)
	return p
}

// tryApply applies a file. If writes is not 0, the run is killed as that many have been sent.
func (w *world) tryApply(group string, writes int) (killed bool, err error) {
	w.Helper()
	provider, planner := w.open(group)
	p, err := (&apply.Executor{Provider: provider, Planner: planner}).Prepare(w.Context())
	must(w.T, errors.Join(err, w.ClearRequests(w.Context())))
	if len(p.Refusals) > 0 {
		return false, errors.New(p.Refusals[0])
	}
	if p.MachineCounts().Lost > 0 {
		w.Fatalf("the plan loses machines: %+v", p.MachineCounts())
	}
	ctx, cancel := context.WithCancel(w.Context())
	defer cancel()
	w.lowest, w.killAfter, w.kill = len(w.running()), writes, cancel
	result := (&apply.Executor{Provider: provider, Planner: planner, Pace: cloud.CloudPace, Timeout: 10 * time.Minute}).Run(ctx, accept.AsPlanned(p))
	for _, outcome := range result.Outcomes {
		err = errors.Join(err, outcome.Err)
	}
	w.killAfter = 0
	return ctx.Err() != nil, errors.Join(err, result.SweepErr)
}

// apply applies a file, and checks that a second plan is empty.
func (w *world) apply(group string) {
	w.Helper()
	_, err := w.tryApply(group, 0)
	must(w.T, err)
	w.wantEmptyPlan(group)
}

// outdate applies a file but leaves the machines.
func (w *world) outdate(group string) {
	w.Helper()
	w.options.NoRoll = true
	w.apply(group)
	w.options.NoRoll = false
}

func (w *world) wantEmptyPlan(group string) {
	w.Helper()
	if steps := w.plan(group).Steps(); len(steps) > 0 {
		w.Fatalf("the plan is not empty: %+v", steps)
	}
}

// unit reads a MIG as a new run would.
func (w *world) unit(group string, mig cloud.Resource) (*gce.Provider, *cloud.Unit) {
	w.Helper()
	provider, _ := w.open(group)
	_, err := provider.Read(w.Context(), cloud.ForPlan)
	must(w.T, err)
	u, err := provider.Refresh(w.Context(), mig)
	must(w.T, err)
	return provider, u
}

// running returns the ids of all machines that run.
func (w *world) running() []string {
	units, err := w.Units(w.Context())
	must(w.T, err)
	var ids []string
	for _, u := range units {
		for _, m := range u.Machines {
			if m.Running {
				ids = append(ids, m.ID)
			}
		}
	}
	return ids
}

func (w *world) survivors(machines []string) int {
	return len(slices.DeleteFunc(w.running(), func(id string) bool { return !slices.Contains(machines, id) }))
}

func settle() { time.Sleep(time.Minute) }

func (w *world) grow(unit string, total int) {
	must(w.T, w.Scale(w.Context(), unit, total))
	settle()
}

// calls counts the requests since the last apply began whose method's name ends so.
func (w *world) calls(method string) int {
	requests, err := w.Requests(w.Context())
	must(w.T, err)
	return len(slices.DeleteFunc(requests, func(r sandbox.Request) bool { return !strings.HasSuffix(r.Call, method) }))
}

// api calls Compute as another client would, and lets what it starts come to rest.
func (w *world) api(method, below, body string) string {
	w.Helper()
	request := httptest.NewRequest(method, root+path.Join("/compute/v1/projects/demo", below), strings.NewReader(body))
	request.Header.Set("Content-Type", "application/json")
	reply, err := w.RoundTrip(request)
	must(w.T, err)
	data, err := io.ReadAll(reply.Body)
	if must(w.T, errors.Join(err, reply.Body.Close())); reply.StatusCode != http.StatusOK {
		w.Fatalf("%s %s: %s", method, below, data)
	}
	if method != http.MethodGet {
		settle()
	}
	return strings.Join(strings.Fields(string(data)), "")
}

func (w *world) get(below string) string { w.Helper(); return w.api(http.MethodGet, below, "") }

func (w *world) mig(scope, name string) (mig compute.InstanceGroupManager) {
	w.Helper()
	must(w.T, json.Unmarshal([]byte(w.get(scope+"instanceGroupManagers/"+name)), &mig))
	return mig
}

// killedAtEveryWrite runs the story once for each write of the apply that it tells,
// and lets the story finish the job.
func killedAtEveryWrite(t *testing.T, story func(w *world, interrupted func(group string))) {
	t.Helper()
	for writes, killed := 1, true; killed && !t.Failed(); writes++ {
		inWorld(t, func(w *world) {
			w.Logf("killed after write %d", writes)
			story(w, func(group string) {
				var err error
				before := len(w.running())
				if killed, err = w.tryApply(group, writes); !killed {
					must(w.T, err)
					wantEqual(w, "the apply was killed at least once", writes > 1, true)
				}
				wantEqual(w, "fewest machines before the kill", w.lowest, before)
			})
		})
	}
}
