package gke_test

import (
	"context"
	"errors"
	"fmt"
	"net/http"
	"slices"
	"strings"
	"sync/atomic"
	"testing"

	"google.golang.org/api/container/v1"

	"github.com/drover-project/drover/internal/apply"
	"github.com/drover-project/drover/internal/cloud"
	"github.com/drover-project/drover/internal/cloud/gke"
	"github.com/drover-project/drover/internal/plan"
	"github.com/drover-project/drover/internal/sandbox"
	"github.com/drover-project/drover/internal/sandbox/sim"
)

func TestFailedCreateIsFinishedByTheNextApply(t *testing.T) {
	w := newWorld(t)
	stockout := sim.Stockout{Zone: "us-west1-b"}
	must(t, w.Stockout(t.Context(), stockout))
	_, err := w.tryApply(t.Context(), "name: web, size: 4")
	wantEqual(t, "kind", cloud.KindOf(err), cloud.Stockout)
	wantText(t, fmt.Sprint(err), "create pool/web: stockout in us-west1-b", "does not have enough resources")

	_, err = w.tryApply(t.Context(), "name: web, size: 4")
	wantText(t, fmt.Sprint(err), "it runs 2 of 4 machines", "stockout in us-west1-b")
	wantEqual(t, "calls", w.calls(), "")

	must(t, w.ClearStockout(t.Context(), stockout))
	w.until(func() bool { return len(w.machines("web")) == 4 })
	p := w.apply("name: web, size: 4")
	wantEqual(t, "steps and warnings", len(p.Steps())+len(p.Warnings), 0)
	wantEqual(t, "status", w.pool("web").Status, "ERROR")
}

func TestAFailedRollIsRolledBack(t *testing.T) {
	w := newWorld(t)
	const small, large = elastic + "machineTypes: [e2-medium]", elastic + "machineTypes: [n2-standard-8]"
	w.apply(small)
	stockout := sim.Stockout{Zone: "us-west1-b", MachineType: "n2-standard-8"}
	must(t, w.Stockout(t.Context(), stockout))
	_, err := w.tryApply(t.Context(), large)
	wantText(t, fmt.Sprint(err), "stockout in us-west1-b", "back to the template that worked")
	wantEqual(t, "machine type", w.pool("web").Config.MachineType, "e2-medium")
	w.apply(small)

	must(t, w.ClearStockout(t.Context(), stockout))
	counts := w.apply(large).MachineCounts()
	wantEqual(t, "replaced by the next try", counts.Replaced, counts.Now)
}

func TestQuotaIsToldFromAStockout(t *testing.T) {
	w := newWorld(t)
	must(t, w.Quota(t.Context(), "us-west1", 4))
	_, err := w.tryApply(t.Context(), "name: web, size: 8")
	wantEqual(t, "kind", cloud.KindOf(err), cloud.Quota)
	wantText(t, fmt.Sprint(err), "GCE_QUOTA_EXCEEDED")
}

func TestWriteIsSentOnce(t *testing.T) {
	for fault, kind := range map[sandbox.FaultKind]cloud.Kind{
		sandbox.FaultThrottled: cloud.Throttled, sandbox.FaultUnavailable: cloud.Unavailable, sandbox.FaultLostReply: cloud.Unavailable,
		sandbox.FaultOperation: cloud.Conflict, sandbox.FaultDenied: cloud.Denied,
	} {
		t.Run(string(fault), func(t *testing.T) {
			w := newWorld(t)
			provider, _ := open(t, w.URL, file(elastic), plan.Options{})
			job := createJob(w.plan(elastic), 0)
			must(t, w.Inject(t.Context(), sandbox.Fault{Kind: fault, WritesOnly: true, Times: 1}))
			wantEqual(t, "kind", cloud.KindOf(provider.Write(t.Context(), job)), kind)

			w.apply(elastic)
			wantEqual(t, "machines", len(w.machines("web")), 2)
		})
	}
}

func createJob(p *plan.Plan, group int) cloud.Job {
	u := p.Groups[group].Units[0]
	return cloud.Job{Edit: u.Steps[0].Edit, Want: u.Want, Size: u.Target}
}

func TestTwoPoolsAreWrittenAtOnce(t *testing.T) {
	arrived, release := make(chan struct{}, 2), make(chan struct{})
	w := newWorld(t, func(next http.Handler) http.Handler {
		return http.HandlerFunc(func(rw http.ResponseWriter, r *http.Request) {
			if r.Method == http.MethodPost && strings.HasSuffix(r.URL.Path, "/nodePools") {
				arrived <- struct{}{}
				<-release
			}
			next.ServeHTTP(rw, r)
		})
	})
	groups := []string{"name: a, size: 2", "name: b, size: 2"}
	provider, _ := open(t, w.URL, file(groups...), plan.Options{})
	p, done := w.plan(groups...), make(chan error)
	for i := range groups {
		go func() { done <- provider.Write(t.Context(), createJob(p, i)) }()
		<-arrived
	}
	close(release)
	must(t, errors.Join(<-done, <-done))
}

func TestOperationsOfGKEAreWaitedOut(t *testing.T) {
	var refusals atomic.Int32
	w := newWorld(t, func(next http.Handler) http.Handler {
		return http.HandlerFunc(func(rw http.ResponseWriter, r *http.Request) {
			// The older wording, which has no reason code.
			if strings.HasSuffix(r.URL.Path, "/nodePools") && r.Method == http.MethodPost && refusals.Add(1) == 1 {
				http.Error(rw, `{"error": {"code": 400, "message": "Cluster is running incompatible operation operation-1."}}`, http.StatusBadRequest)
				return
			}
			next.ServeHTTP(rw, r)
		})
	})
	call[container.Operation](w, http.MethodPost, clusterPath+":updateMaster", `{"masterVersion": "latest"}`)
	w.apply(elastic)
	wantEqual(t, "calls", w.calls(), "create")
	wantEqual(t, "machines", len(w.machines("web")), 2)
}

func TestEveryWordingOfABusyClusterIsWaitedOut(t *testing.T) {
	for message, status := range map[string]int{
		"Cluster is currently being created, deleted, updated or repaired and cannot be updated.":              http.StatusBadRequest,
		"Operation operation-1 is currently upgrading cluster main. Please wait and try again once it is done": http.StatusBadRequest,
		"Too many operations: cluster main hits the concurrent operations quota 5":                             http.StatusTooManyRequests,
	} {
		t.Run(message, func(t *testing.T) {
			w := newWorld(t, func(next http.Handler) http.Handler {
				return http.HandlerFunc(func(rw http.ResponseWriter, r *http.Request) {
					if strings.HasSuffix(r.URL.Path, "/nodePools") && r.Method == http.MethodPost {
						http.Error(rw, fmt.Sprintf(`{"error": {"code": %d, "message": %q}}`, status, message), status)
						return
					}
					next.ServeHTTP(rw, r)
				})
			})
			provider, _ := open(t, w.URL, file(elastic), plan.Options{})
			wantEqual(t, "kind", cloud.KindOf(provider.Write(t.Context(), createJob(w.plan(elastic), 0))), cloud.Busy)
		})
	}
}

func TestRunAfterAKillWaitsForTheRoll(t *testing.T) {
	killed, kill := context.WithCancel(t.Context())
	defer kill()
	w := newWorld(t, func(next http.Handler) http.Handler {
		return http.HandlerFunc(func(rw http.ResponseWriter, r *http.Request) {
			if next.ServeHTTP(rw, r); r.Method == http.MethodPut {
				kill()
			}
		})
	})
	w.apply("name: web, sizePerZone: 8")
	before, changed := w.machines("web"), "name: web, sizePerZone: 8, disk: {sizeGB: 20}"
	if _, err := w.tryApply(killed, changed); !errors.Is(err, context.Canceled) {
		t.Fatalf("the run was not cut short: %v", err)
	}
	w.apply(changed)
	wantEqual(t, "calls", w.calls(), "")
	wantEqual(t, "status", w.pool("web").Status, "RUNNING")
	wantEqual(t, "old machines", w.survivors("web", before), 0)
	wantEqual(t, "machines", len(w.machines("web")), 16)
}

func TestPoolThatIsBeingDeletedIsMadeAnew(t *testing.T) {
	w := newWorld(t)
	w.apply(elastic)
	before := w.machines("web")
	call[container.Operation](w, http.MethodDelete, clusterPath+"/nodePools/web", "")
	w.apply(elastic)
	wantEqual(t, "calls", w.calls(), "create")
	wantEqual(t, "old machines", w.survivors("web", before), 0)
}

func TestUpdateFromAStaleReadIsAConflict(t *testing.T) {
	w := newWorld(t)
	w.apply(elastic)
	changed := elastic + "labels: {a: b}"
	provider, _ := open(t, w.URL, file(changed), plan.Options{})
	u := w.plan(changed).Groups[0].Units[0]
	w.byHand(http.MethodPut, "/nodePools/web", `{"labels": {"labels": {"c": "d"}}}`)
	err := provider.Write(t.Context(), cloud.Job{Edit: u.Steps[0].Edit, Want: u.Want, Have: u.Have})
	wantEqual(t, "kind", cloud.KindOf(err), cloud.Conflict)
}

func TestUnreachableZoneMakesThePoolUnknown(t *testing.T) {
	w := newWorld(t)
	w.apply(elastic)
	must(t, w.Inject(t.Context(), sandbox.Fault{Kind: sandbox.FaultUnreachable, Scope: "zones/us-west1-b"}))
	p, err := w.tryPlan(elastic)
	must(t, err)
	wantEqual(t, "unknown and planned units", [2]int{len(p.Groups[0].Unknown), len(p.Groups[0].Units)}, [2]int{1, 0})
}

func TestPlanWithoutChangesTakesThreeRequests(t *testing.T) {
	w := newWorld(t)
	var groups []string
	for i := range 12 {
		groups = append(groups, fmt.Sprintf("name: g%d, size: 2", i))
	}
	w.apply(groups...)
	must(t, w.ClearRequests(t.Context()))
	f := load(t, file(groups...))
	provider, err := gke.Open(t.Context(), f, cloud.Options{Endpoint: w.URL, Pace: quick, Preview: true})
	must(t, err)
	_, err = (&apply.Executor{Provider: provider, Planner: &plan.Planner{Fleet: f, Differ: provider}}).Prepare(t.Context())
	must(t, err)
	requests, err := w.Requests(t.Context())
	must(t, err)
	wantEqual(t, "requests", len(requests), 3)
}

func TestAnOlderCopyOfANoteNeverCountsAgain(t *testing.T) {
	w := newWorld(t)
	w.apply("name: web, sizePerZone: 1")
	// note fails after so many writes, and returns the note that the pool then has.
	note := func(text string, writes int) string {
		provider, _ := open(t, w.URL, file("name: web, sizePerZone: 1"), plan.Options{})
		read := func() *cloud.Unit {
			snapshot, err := provider.Read(t.Context(), cloud.ForPlan)
			must(t, err)
			return snapshot.Units[slices.IndexFunc(snapshot.Units, func(u *cloud.Unit) bool { return u.Name == "web" })]
		}
		must(t, w.Inject(t.Context(), sandbox.Fault{Kind: sandbox.FaultDenied, Call: "setNamedPorts", Skip: writes, Times: 1}))
		wantEqual(t, "the write fails", provider.(*gke.Provider).Note(t.Context(), read(), cloud.OfMove, text) != nil, true)
		return read().MoveNote
	}
	note("1", 1)
	note("2", 1)
	wantEqual(t, "the note after half of its copies are cleared", note("", 1), "2")
}
