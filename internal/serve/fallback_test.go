package serve_test

import (
	"errors"
	"io"
	"net/http"
	"strings"
	"testing"
	"time"

	"github.com/drover-project/drover/internal/sandbox"
	"github.com/drover-project/drover/internal/sandbox/sim"
	"github.com/drover-project/drover/internal/testkit/autoscaler"
)

const spotWeb = web + ", spot: {fallback: true}"

func (w *world) spotOut() {
	w.must(w.control.Stockout(w.Context(), sim.Stockout{Zone: w.zone, SpotOnly: true}))
}

func TestATwinThatTakesNoWriteLetsTheAutoscalerBackOff(t *testing.T) {
	on(t, func(w *world) {
		id := w.grown(spotWeb, 1).ID
		w.spotOut()
		w.must(w.Increase(id, 2))
		w.inject(sandbox.Fault{Kind: sandbox.FaultDenied, WritesOnly: true})
		w.settle()
		w.want(len(w.group("web").Failures()) == 2, "got %+v", w.group("web").Instances)

		w.must(w.control.ClearFaults(w.Context()))
		w.settle()
		w.want(len(w.group("web").IDs(autoscaler.Running)) == 3, "got %+v", w.group("web").Instances)
	}, gce, aws)
}

// Told of the spot unit alone, the autoscaler would give up the places that the twin fills.
func TestASpotUnitIsNotOfferedBeforeItsTwinIsRead(t *testing.T) {
	on(t, func(w *world) {
		f := w.apply(spotWeb)
		stop := w.serve(f)
		w.spotOut()
		w.must(w.Increase(w.group("web").ID, 2))
		w.settle()
		stop()

		w.setIntercept(func(r *http.Request, _ string) *http.Response {
			if !strings.Contains(r.URL.Path, "-fallback") {
				return nil
			}
			return &http.Response{StatusCode: http.StatusServiceUnavailable, Request: r, Body: io.NopCloser(strings.NewReader("{}"))}
		})
		w.serve(f)
		time.Sleep(refresh)
		w.wantOffered()
		w.setIntercept(nil)
		time.Sleep(2 * refresh)
		w.want(len(w.group("web").IDs(autoscaler.Running)) == 2, "got %+v", w.group("web").Instances)
	}, gce)
}

func TestMachinesThatLeaveFallbackShowAtOnce(t *testing.T) {
	on(t, func(w *world) {
		w.noDrain = true
		id := w.grown(spotWeb, 1).ID
		w.spotOut()
		w.must(w.Increase(id, 1))
		w.settle()
		w.must(w.control.ClearStockout(w.Context(), sim.Stockout{Zone: w.zone, SpotOnly: true}))
		for began := time.Now(); !strings.Contains(w.logged(), "others stand in for"); time.Sleep(time.Second) {
			w.want(time.Since(began) < time.Hour, "nothing came back to spot")
		}
		time.Sleep(time.Second)
		g := w.group("web")
		w.want(g.Target == 2 && len(g.IDs(autoscaler.Running)) == 2, "got %d: %+v", g.Target, g.Instances)
	}, gce, aws)
}

func TestNodesThatCannotBeDrainedStayOnFallback(t *testing.T) {
	on(t, func(w *world) {
		id := w.grown(spotWeb, 1).ID
		w.spotOut()
		w.must(w.Increase(id, 1))
		w.settle()
		w.must(w.control.ClearStockout(w.Context(), sim.Stockout{Zone: w.zone, SpotOnly: true}))
		time.Sleep(time.Hour)
		w.wantLogged("WARN", "machines stay on fallback", "--no-drain")
		w.want(!strings.Contains(w.logged(), "others stand in for"), "a node was removed undrained")
	}, gce, aws)
}

func TestTheLogWarnsOfWhatFallbackCannotDo(t *testing.T) {
	on(t, func(w *world) {
		w.apply(web + ", spot: true")
		f := w.fleet(spotWeb)
		w.serve(f)
		w.wantLogged("WARN", "no spot fallback", "drover apply")
		w.wantLogged("WARN", "cannot be drained", "kubernetes.context")

		// Until the twin exists, a stockout is an ordinary failure.
		w.spotOut()
		w.must(w.Increase(w.group("web").ID, 1))
		w.settle()
		w.want(len(w.group("web").Failures()) == 1, "got %+v", w.group("web").Instances)
		w.must(errors.Join(w.giveUp("web"), w.run(f), w.Increase(w.group("web").ID, 1)))
		w.settle()
		w.want(len(w.group("web").IDs(autoscaler.Running)) == 1, "got %+v", w.group("web").Instances)
	}, gce, aws)
}

func TestSpotReturnsWhileAZoneThatTheGroupDoesNotUseIsDown(t *testing.T) {
	on(t, func(w *world) {
		w.noDrain = true
		w.serve(w.apply("name: web, zones: [us-west1-b], sizePerZone: {min: 1, max: 5}, spot: {fallback: true}"))
		w.spotOut()
		w.must(w.Increase(w.group("web-us-west1-b").ID, 1))
		w.settle()
		w.settle()
		w.must(w.control.Outage(w.Context(), "us-west1-a", true))
		w.must(w.control.ClearStockout(w.Context(), sim.Stockout{Zone: w.zone, SpotOnly: true}))
		time.Sleep(time.Hour)
		w.want(strings.Contains(w.logged(), "others stand in for"), "the on-demand machine was not removed")
	}, gce)
}

func TestFallbackGoesOnInTheZonesThatAnswer(t *testing.T) {
	for name, startsInOutage := range map[string]bool{"running": false, "started in the outage": true} {
		t.Run(name, func(t *testing.T) {
			on(t, func(w *world) {
				w.noDrain = true
				f := w.apply("name: web, zones: [us-west1-a, us-west1-b], sizePerZone: {min: 1, max: 5}, spot: {fallback: true}")
				if !startsInOutage {
					w.serve(f)
				}
				if w.must(w.control.Outage(w.Context(), "us-west1-a", true)); startsInOutage {
					w.serve(f)
				}
				w.spotOut()
				w.must(w.Increase(w.group("web-us-west1-b").ID, 1))
				w.settle()
				w.settle()
				g := w.group("web-us-west1-b")
				w.want(len(g.IDs(autoscaler.Running)) == 2, "got %+v", g.Instances)

				// Spot returns, but the group needs every machine for as long as the zone is down.
				w.must(w.control.ClearStockout(w.Context(), sim.Stockout{Zone: w.zone, SpotOnly: true}))
				time.Sleep(time.Hour)
				w.want(!strings.Contains(w.logged(), "others stand in for"), "a machine was removed during the outage")
			}, gce)
		})
	}
}
