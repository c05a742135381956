package serve_test

import (
	"bytes"
	"errors"
	"io"
	"net/http"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"google.golang.org/grpc/codes"

	"github.com/drover-project/drover/internal/sandbox"
	"github.com/drover-project/drover/internal/sandbox/sim"
	"github.com/drover-project/drover/internal/testkit/autoscaler"
)

const web = "name: web, size: {min: 0, max: 12}"

// grown starts a server, and has it grow the group web.
func (w *world) grown(group string, size int) autoscaler.Group {
	w.Helper()
	w.serve(w.apply(group))
	g := w.group("web")
	w.must(w.Increase(g.ID, size-g.Target))
	w.settle()
	w.takeCalls(true)
	return w.group("web")
}

func TestFromZeroAndBack(t *testing.T) {
	on(t, func(w *world) {
		w.serve(w.apply(web + ", labels: {team: a}, taints: ['only=web:NoSchedule']"))
		for _, w.Old = range []bool{true, false} {
			g := w.group("web")
			node := g.Template
			w.want(g.Min == 0 && g.Max == 12 && g.Target == 0 && node != nil, "got %+v", g)
			room := node.Status.Allocatable
			// Of 16,384 MiB the kernel takes its share, the kubelet 915, and 100 are kept free.
			memory := map[string]string{"gce": "14550Mi", "aws": "14141Mi", "eks": "14141Mi"}[w.name]
			w.want(room.Cpu().MilliValue() == 3920 && room.Memory().String() == memory && room.Pods().Value() == 110, "got %v", room)
			w.want(node.Labels["team"] == "a" && node.Labels["drover/group"] == "web" && node.Labels["topology.kubernetes.io/zone"] == w.zone, "got %v", node.Labels)
			w.want(len(node.Spec.Taints) == 1 && node.Spec.Taints[0].ToString() == "only=web:NoSchedule", "got %v", node.Spec.Taints)

			w.must(w.Increase(g.ID, 2))
			w.wantTarget("web", 2)
			w.want(len(w.group("web").IDs(autoscaler.Creating)) == 2, "got %+v", w.group("web"))
			w.settle()
			_, hosts := w.truth("web")
			w.want(len(hosts) == 2 && slices.Equal(w.group("web").IDs(autoscaler.Running), hosts), "want %v, got %+v", hosts, w.group("web"))
			for i, host := range hosts {
				id, err := w.GroupOf(host)
				w.want(err == nil && id == g.ID, "%s is in %q: %v", host, id, err)
				w.must(w.Delete(g.ID, host))
				w.wantTarget("web", 1-i)
				w.want(slices.Contains(w.group("web").IDs(autoscaler.Deleting), host), "got %+v", w.group("web"))
			}
			w.must(w.Cleanup())
			w.settle()
			w.want(len(w.group("web").Instances) == 0, "got %+v", w.group("web"))
		}
	}, gce, aws, eks)
}

func TestDeletionsHappenOnce(t *testing.T) {
	on(t, func(w *world) {
		g := w.grown(web, 12)
		gone, kept := g.IDs(autoscaler.Running)[:10], g.IDs(autoscaler.Running)[10:]
		// Side by side, each twice, and each within the autoscaler's deadline.
		var calls sync.WaitGroup
		errs := make([]error, 2*len(gone))
		for i := range errs {
			calls.Go(func() { errs[i] = w.Delete(g.ID, gone[i/2]) })
		}
		calls.Wait()
		w.must(errors.Join(errs...))
		w.wantTarget("web", 2)
		w.takeCalls(true)
		for range 2 {
			w.must(w.Delete(g.ID, gone...))
			w.settle()
		}
		_, hosts := w.truth("web")
		w.wantTarget("web", 2)
		w.want(slices.Equal(hosts, kept) && len(w.takeCalls(true)) == 0, "want %v and no more writes, got %v", kept, hosts)
	}, gce, aws, eks)
}

func TestRefusedCallsWriteNothing(t *testing.T) {
	on(t, func(w *world) {
		w.serve(w.apply("name: web, size: {min: 2, max: 4}", "name: batch, size: {min: 1, max: 4}"))
		g, other := w.group("web"), w.group("batch")
		own := g.IDs(autoscaler.Running)[0]
		w.wantRefusal(w.Increase(g.ID, 3), codes.FailedPrecondition, "its max is 4")
		w.wantRefusal(w.Increase(g.ID, 0), codes.InvalidArgument, "positive")
		w.wantRefusal(w.Increase("nothing", 1), codes.NotFound, "nothing")
		w.wantRefusal(w.Decrease(g.ID, 1), codes.InvalidArgument, "negative")
		w.wantRefusal(w.Decrease(g.ID, -1), codes.FailedPrecondition, "without losing a machine")
		w.wantRefusal(w.Delete(g.ID, own), codes.FailedPrecondition, "its min is 2")
		w.wantRefusal(w.Delete(g.ID, other.IDs(autoscaler.Running)[0]), codes.FailedPrecondition, "belongs to")
		w.wantRefusal(w.Delete(g.ID, "aws:///us-east-1a/i-stranger"), codes.FailedPrecondition, "is no machine of")
		w.wantRefusal(w.Delete(g.ID, ""), codes.FailedPrecondition, "is no machine of")
		for _, stranger := range []string{"", "kind://docker/a/b", "placeholder://", "gce://p/z/other"} {
			id, err := w.GroupOf(stranger)
			w.want(id == "" && err == nil, "%q is in %q: %v", stranger, id, err)
		}
		w.want(len(w.takeCalls(true)) == 0, "a refused call wrote")
	}, gce, aws, eks)
}

func TestLaunchFailuresTriggerTheFastBackoff(t *testing.T) {
	on(t, func(w *world) {
		id := w.grown(web, 1).ID
		fail := func(code string) []autoscaler.Instance {
			w.must(w.Increase(id, 3))
			// A MIG of the sandbox takes a while to try.
			if time.Sleep(4 * time.Second); w.name == "gce" {
				time.Sleep(bootTime / 2)
			}
			failed := w.group("web").Failures()
			w.want(len(failed) == 3 && failed[0].ErrorCode == code && failed[0].ErrorClass == 1 && failed[0].ErrorMessage != "", "want %s, got %+v", code, w.group("web"))
			return failed
		}
		stockout := sim.Stockout{Zone: w.zone}
		w.must(w.control.Stockout(w.Context(), stockout))
		failed := fail("RESOURCE_POOL_EXHAUSTED")
		for i, instance := range failed {
			owner, err := w.GroupOf(instance.ID)
			w.want(owner == id && err == nil, "%s is in %q: %v", instance.ID, owner, err)
			w.must(errors.Join(w.Delete(id, instance.ID), w.Delete(id, instance.ID)))
			w.wantTarget("web", 3-i)
		}

		w.must(errors.Join(w.control.ClearStockout(w.Context(), stockout), w.control.Quota(w.Context(), w.region, 1)))
		w.settle()
		fail("QUOTA_EXCEEDED")
		w.wantRefusal(w.Decrease(id, -4), codes.FailedPrecondition, "lacks only 3")
		w.must(w.Decrease(id, -3))
		w.wantTarget("web", 1)

		// An old failure is not held against the next growth.
		w.must(w.control.Quota(w.Context(), w.region, -1))
		w.settle()
		w.must(w.Increase(id, 1))
		w.want(len(w.group("web").Failures()) == 0, "got %+v", w.group("web"))
		w.settle()
		w.want(len(w.group("web").IDs(autoscaler.Running)) == 2, "got %+v", w.group("web"))
	}, gce, aws, eks)
}

func TestFailedPlacesAreGivenUpAsFarAsTheMinimum(t *testing.T) {
	on(t, func(w *world) {
		w.must(w.control.Stockout(w.Context(), sim.Stockout{Zone: w.zone}))
		f := w.fleet("name: web, size: {min: 1, max: 4}")
		w.want(w.run(f) != nil, "the apply found machines")
		w.serve(f)
		id := w.group("web").ID
		w.must(w.Increase(id, 2))
		w.settle()
		for range 2 {
			w.want(len(w.group("web").Failures()) >= 2, "got %+v", w.group("web"))
			w.must(w.giveUp("web"))
			w.settle()
			w.wantTarget("web", 1)
			// Were it still a failure, the autoscaler would try to lower the size in each loop, and end the loop on the refusal.
			w.want(len(w.group("web").IDs(autoscaler.Creating)) == 1, "got %+v", w.group("web"))
			w.must(w.Increase(id, 2))
			w.settle()
		}
	}, gce, aws)
}

// giveUp deletes a group's failed places, as the autoscaler does in each loop.
func (w *world) giveUp(text string) error {
	g := w.group(text)
	var ids []string
	for _, instance := range g.Failures() {
		ids = append(ids, instance.ID)
	}
	return w.Delete(g.ID, ids...)
}

func TestFailedPlacesThatCannotBeGivenUpHaltNoLoop(t *testing.T) {
	on(t, func(w *world) {
		id := w.grown(web, 1).ID
		w.must(errors.Join(w.control.Stockout(w.Context(), sim.Stockout{Zone: w.zone}), w.Increase(id, 2)))
		w.settle()
		w.inject(sandbox.Fault{Kind: sandbox.FaultDenied, WritesOnly: true})
		for range 2 {
			w.wantRefusal(w.giveUp("web"), codes.PermissionDenied, "")
			time.Sleep(3 * time.Minute)
		}
		w.want(len(w.group("web").IDs(autoscaler.Creating)) == 2, "got %+v", w.group("web"))
	}, gce, aws)
}

func TestAPlaceIsGivenUpOnceWhenTheReplyIsLost(t *testing.T) {
	on(t, func(w *world) {
		id := w.grown(web, 1).ID
		w.must(errors.Join(w.control.Stockout(w.Context(), sim.Stockout{Zone: w.zone}), w.Increase(id, 3)))
		w.settle()
		place := w.group("web").Failures()[0].ID
		w.inject(sandbox.Fault{Kind: sandbox.FaultLostReply, WritesOnly: true, Times: 1})
		// The read that would show that the write has landed fails too.
		w.inject(sandbox.Fault{Kind: sandbox.FaultDenied, Call: "DescribeAutoScalingGroups", Skip: 1, Times: 1})
		w.Timeout = 30 * time.Second
		w.must(errors.Join(w.Delete(id, place), w.Delete(id, place)))
		w.wantTarget("web", 3)
	}, aws)
}

func TestAGrowthOfUnknownOutcomeIsNotRepeated(t *testing.T) {
	on(t, func(w *world) {
		id := w.grown(web, 1).ID
		// The operation cannot be found, and the read that would show its effect fails.
		var lost atomic.Bool
		w.setIntercept(func(r *http.Request, _ string) *http.Response {
			code := http.StatusForbidden
			if strings.HasSuffix(r.URL.Path, "/wait") && lost.CompareAndSwap(false, true) {
				code = http.StatusNotFound
			} else if !lost.Load() {
				return nil
			} else {
				w.setIntercept(nil)
			}
			return &http.Response{StatusCode: code, Request: r, Body: io.NopCloser(strings.NewReader("{}"))}
		})
		w.Timeout = 30 * time.Second
		err := w.Increase(id, 2)
		w.settle()
		w.wantTarget("web", 3)
		w.must(err)
	}, gce)
}

func TestTroubleOnTheWayDoublesNothing(t *testing.T) {
	on(t, func(w *world) {
		g := w.grown(web, 3)
		for i, kind := range []sandbox.FaultKind{sandbox.FaultLostReply, sandbox.FaultThrottled} {
			w.Timeout = 30 * time.Second
			w.inject(sandbox.Fault{Kind: kind, WritesOnly: true, Times: 1})
			w.must(w.Increase(g.ID, 2))
			w.wantTarget("web", 5+i)
			w.inject(sandbox.Fault{Kind: kind, WritesOnly: true, Times: 1})
			w.must(w.Delete(g.ID, g.IDs(autoscaler.Running)[i]))
			w.wantTarget("web", 4+i)
		}
		// A caller that has given up is not served later.
		w.Timeout = 0
		w.inject(sandbox.Fault{Kind: sandbox.FaultThrottled, WritesOnly: true})
		w.wantRefusal(w.Increase(g.ID, 1), codes.DeadlineExceeded, "")
		time.Sleep(2 * latency) // a try that left just before the deadline cannot be called back
		w.must(w.control.ClearFaults(w.Context()))
		w.settle()
		w.wantTarget("web", 5)
	}, gce, aws)
}

func TestGrowthAddsToWhatOthersDid(t *testing.T) {
	on(t, func(w *world) {
		g := w.grown(web, 1)
		w.must(w.control.Scale(w.Context(), g.ID[strings.LastIndex(g.ID, "/")+1:], 4))
		w.must(w.Increase(g.ID, 2))
		w.wantTarget("web", 6)
	}, gce, aws, eks)
}

func TestStaleReadsDoNotHideOwnWrites(t *testing.T) {
	on(t, func(w *world) {
		g := w.grown(web, 2)
		// Every read of the groups now gets the answer that the first one got.
		var mu sync.Mutex
		var first []byte
		w.setIntercept(func(r *http.Request, body string) *http.Response {
			if !strings.Contains(body, "DescribeAutoScalingGroups") {
				return nil
			}
			mu.Lock()
			defer mu.Unlock()
			response, _, err := w.cloud.Exchange(r, []byte(body))
			if err == nil && first == nil {
				first, _ = io.ReadAll(response.Body)
			}
			response.Body, response.ContentLength = io.NopCloser(bytes.NewReader(first)), -1
			return response
		})
		w.must(errors.Join(w.Increase(g.ID, 1), w.Increase(g.ID, 2)))
		time.Sleep(refresh)
		w.wantTarget("web", 5)
		gone := g.IDs(autoscaler.Running)[0]
		w.must(errors.Join(w.Delete(g.ID, gone), w.Delete(g.ID, gone)))
		time.Sleep(refresh)
		w.wantTarget("web", 4)
	}, aws)
}

func TestARegionalMIGGrowsInTheZonesThatHaveSpot(t *testing.T) {
	on(t, func(w *world) {
		stockout := sim.Stockout{Zone: "us-west1-a", SpotOnly: true}
		w.must(w.control.Stockout(w.Context(), stockout))
		// The second kind takes no machine by name, and cannot do without a zone.
		for _, options := range []string{"{}", "{shape: EVEN, redistribute: true}"} {
			stop := w.serve(w.apply(web + ", layout: regional, spot: true, zones: [us-west1-a, us-west1-b, us-west1-c], gce: " + options))
			g := w.group("gce/demo-project/us-west1/shop-web")
			w.must(w.Increase(g.ID, 4))
			w.settle()
			_, hosts := w.truth("web")
			w.want(len(hosts) == 4 && slices.Equal(slices.Sorted(slices.Values(w.group("web").IDs(autoscaler.Running))), hosts), "want %v, got %+v", hosts, w.group("web"))
			w.must(w.Delete(g.ID, hosts...))
			w.wantTarget("web", 0)
			w.must(w.control.ClearStockout(w.Context(), stockout))
			stop()
		}
	}, gce)
}
