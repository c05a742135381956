package e2e

import (
	"context"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/drover-project/drover/internal/sandbox"
	"github.com/drover-project/drover/internal/sandbox/sim"
)

// A resize that is throttled must not be repeated blindly: an autoscaler may
// have grown the group past it meanwhile.
func TestRetriedResizeDoesNotUndoGrowth(t *testing.T) {
	t.Parallel()
	w, s := newWorld(t, quick), subjectNamed("gce")
	const zone = "zones: [us-west1-b]"
	w.apply(s.fleet(group("web", 1, 9, zone)))
	w.inject(sandbox.Fault{Kind: sandbox.FaultThrottled, Call: "resize", Times: 1})
	grow := sync.OnceFunc(func() {
		if err := w.cloud.Scale(context.Background(), "shop-web-us-west1-b", 7); err != nil {
			t.Error(err)
		}
	})
	w.tap.setHook(func(r request, pass func()) {
		if strings.Contains(r.url, "/resize") {
			grow()
		}
		pass()
	})
	w.apply(s.fleet(group("web", 3, 9, zone)))
	w.wantMachines("web", 7, nil)
}

func TestRunStopsWhenSomeoneElseChangesTheTemplate(t *testing.T) {
	t.Parallel()
	w, s := newWorld(t, quick), subjectNamed("gce")
	w.apply(s.fleet(group("web", 1, 4)))
	w.write(s.fleet(group("web", 1, 4, "tags: {by: first}")))
	p := w.approveLate(func() {
		w.apply(s.fleet(group("web", 1, 4, "tags: {by: second}")))
		w.tap.take()
	}, "apply", "--lock=false")
	if p.ProcessState.ExitCode() != 1 {
		t.Fatalf("want exit 1 from %v", p)
	}
	wantText(t, p.stderr.String(), "someone else changed its template")
	w.wantNoWrites()
	w.wantEmptyPlan()
}

func TestStrangerThatTakesTheNameAfterThePlanIsLeftAlone(t *testing.T) {
	t.Parallel()
	w, s := newWorld(t, quick), subjectNamed("gce")
	w.write(s.fleet(group("web", 3, 4)))
	p := w.approveLate(func() {
		w.tap.disguise(true)
		w.apply(s.fleet(group("web", 1, 4)))
		w.tap.disguise(false)
		w.tap.take()
	}, "apply", "--lock=false")
	wantText(t, p.stderr.String(), "exists and drover did not make it")
	w.wantNoWrites()
}

func TestPruneLooksAgainAtTheGroupsThatStay(t *testing.T) {
	t.Parallel()
	w, s := newWorld(t, quick), subjectNamed("gce").with("zones: [us-west1-b]")
	w.apply(s.fleet(group("old", 3, 3), group("new", 3, 3)))
	old := w.machines("old")
	w.write(s.fleet(group("new", 3, 3)))
	p := w.approveLate(func() {
		must(t, w.sandbox.Stockout(t.Context(), sim.Stockout{Zone: "us-west1-b"}))
		must(t, w.cloud.Scale(t.Context(), "shop-new-us-west1-b", 0))
		must(t, w.cloud.Scale(t.Context(), "shop-new-us-west1-b", 3))
	}, "apply", "--prune", "--allow-loss", "--timeout", "1s")
	wantText(t, p.stderr.String(), "its machines stay, because shop-new-us-west1-b is not running")
	w.wantMachines("old", 3, old)
}

func TestChangeThatThePlanDidNotShowIsNotMade(t *testing.T) {
	t.Parallel()
	w, s := newWorld(t, quick), subjectNamed("gce")
	w.apply(s.fleet(group("web", 1, 4, "autoscaler: {cpu: 0.3}")))
	w.write(s.fleet(group("web", 1, 4, "autoscaler: {cpu: 0.4}")))
	p := w.approveLate(func() {
		w.apply(s.fleet(group("web", 1, 20, "autoscaler: {cpu: 0.3}")))
		w.tap.take()
	}, "apply", "--lock=false")
	wantText(t, p.stderr.String(), "which did not show a change to max of autoscaler/shop-web-us-west1-b")
	w.wantNoWrites()
}

func TestTemplateOfMachinesThatAreSlowToGoIsSweptInTheSameRun(t *testing.T) {
	t.Parallel()
	w, s := newWorld(t, sandbox.Options{BootTime: 400 * time.Millisecond}), subjectNamed("gce")
	w.apply(s.fleet(group("web", 1, 1)))
	w.apply(s.fleet(group("web", 0, 0, "tags: {a: b}")), "--allow-loss")
	w.wantEmptyPlan()
}

func TestQuotaIsNamed(t *testing.T) {
	t.Parallel()
	w, s := newWorld(t, quick), subjectNamed("gce-regional")
	must(t, w.sandbox.Quota(context.Background(), "us-west1", 3))
	w.write(s.fleet(group("web", 2, 4, "rollout: {timeout: 2s}")))
	wantText(t, w.run(1, "apply", "--yes").stderr.String(), "it runs 3 of 4 machines", "quota in us-west1-", "Quota '")
}

// Without --sandbox the same code runs, with credentials and endpoints taken
// as gcloud takes them.
func TestGoogleEnvironment(t *testing.T) {
	t.Parallel()
	const token = "very-secret-token"
	w, s := newWorld(t, quick), subjectNamed("gce-autoscaled")
	w.env = sealedEnv(w.dir)
	w.write(s.fleet(group("web", 1, 4)))
	w.env = append(w.env, "GOOGLE_OAUTH_ACCESS_TOKEN="+token, "CLOUDSDK_API_ENDPOINT_OVERRIDES_COMPUTE="+w.url+"/compute/v1")
	if p := w.run(0, "apply", "--yes"); strings.Contains(p.String(), token) {
		t.Fatalf("the token is in the output of %v", p)
	}
	for _, r := range w.tap.take() {
		if r.authorization != "Bearer "+token {
			t.Fatalf("%v came with %q", r, r.authorization)
		}
	}
	w.wantMachines("web", 2, nil)

	w.run(0, "plan", "--detailed-exitcode", "--sandbox="+w.url)
	for _, r := range w.tap.take() {
		if r.authorization != "" {
			t.Fatalf("a credential was sent to the sandbox with %v", r)
		}
	}
}
