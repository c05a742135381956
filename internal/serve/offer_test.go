package serve_test

import (
	"context"
	"errors"
	"io"
	"net/http"
	"slices"
	"strconv"
	"strings"
	"testing"
	"time"

	"google.golang.org/grpc/codes"

	"github.com/drover-project/drover/internal/sandbox"
	"github.com/drover-project/drover/internal/serve"
	"github.com/drover-project/drover/internal/testkit/autoscaler"
)

// one is a group with one unit that has the group's name.
func one(name string, fields ...string) string {
	return strings.Join(append([]string{"name: " + name + ", layout: regional, size: {min: 0, max: 5}"}, fields...), ", ")
}

func TestOnlyElasticNodeGroupsAreOffered(t *testing.T) {
	on(t, func(w *world) {
		f := w.apply(one("web"), "name: fixed, layout: regional, size: 1", one("driven", "autoscaler: {cpu: 0.5}"), one("gate", "role: bastion"))
		// The flags match them all, and the file still has the say.
		w.serve(f, map[string]string{"gce": "mig:namePrefix=shop,max=9", "aws": "asg:tag=drover/fleet"}[w.name])
		w.settle()
		w.wantOffered("shop-web")
		w.want(w.group("web").Max == 5, "got %+v", w.group("web"))
		w.wantLogged("not offered", "shop-fixed", "its size is fixed")
		w.wantLogged("not offered", "shop-driven", "own autoscaler")
		w.wantLogged("not offered", "shop-gate", "role is bastion")
	}, gce, aws)
}

func TestSelectorsAreORed(t *testing.T) {
	on(t, func(w *world) {
		w.apply(one("a", "tags: {team: a}"), one("b", "tags: {team: b}", "labels: {tier: b}"), one("c", "tags: {team: c}"),
			one("driven", "tags: {team: a}", "autoscaler: {cpu: 0.5}"), one("named"))
		w.serve(nil, "asg:tag=team=a", "asg:tag=team=b", "1:9:shop-named", "0:1:absent")
		w.settle()
		w.wantOffered("shop-a", "shop-b", "shop-named")
		w.wantLogged("would not have matched", "shop-a")
		w.want(!strings.Contains(w.logged(), `matched" source="flags in us-east-1" group=aws/us-east-1/shop-b`), "the stock autoscaler finds b")
		w.wantLogged("not offered", "shop-driven", "own autoscaler")
		w.wantLogged("absent", "does not exist")
		named, b := w.group("named"), w.group("shop-b")
		w.want(named.Min == 1 && named.Max == 5 && b.Max == 5 && b.Template.Labels["tier"] == "b", "got %+v and %+v", named, b)
	}, aws)
}

func TestMIGsAreFoundByPrefixAndURL(t *testing.T) {
	on(t, func(w *world) {
		w.apply(one("web"), "name: wide, size: {min: 0, max: 2}", one("weighed", "autoscaler: {cpu: 0.5}"), one("batch"), one("other"))
		w.serve(nil, "mig:namePrefix=shop-w,min=0,max=7", "0:3:https://www.googleapis.com/compute/v1/projects/demo-project/regions/us-west1/instanceGroups/shop-batch")
		w.wantOffered("shop-batch", "shop-web", "shop-wide-us-west1-b")
		w.want(w.group("web").Max == 7 && w.group("batch").Max == 3, "got %+v", w.groups(""))
		w.wantLogged("would not have matched", "shop-web", "regional MIG")
		w.must(w.Increase(w.group("wide").ID, 7))
		w.wantTarget("wide", 7)
	}, gce)
}

func TestANodeGroupIsOfferedOnce(t *testing.T) {
	on(t, func(w *world) {
		f := w.apply(one("web", "labels: {team: a}"))
		stop := w.serve(f, "asg:tag=eks:cluster-name=main")
		w.want(len(w.groups("web")) == 1 && w.group("web").ID == "eks/us-east-1/main/web", "got %+v", w.groups(""))
		stop()
		w.serve(nil, "asg:tag=eks:cluster-name=main")
		labels := w.group("web").Template.Labels
		w.want(labels["team"] == "a" && labels["eks.amazonaws.com/nodegroup"] == "web", "got %v", labels)
	}, eks)
}

func TestTemplatesHaveTheLeastOfTheMachineTypes(t *testing.T) {
	on(t, func(w *world) {
		types := map[string][]string{"gce": {"n2-highmem-8, n2-standard-4", "a2-highgpu-2g", "t2a-standard-4"}, "aws": {"r5.xlarge, m5.xlarge", "g5.xlarge", "m6g.xlarge"}}[w.name]
		var groups []string
		for i, name := range []string{"mixed", "gpu", "arm"} {
			groups = append(groups, one(name, "disk: {sizeGB: 50}", "machineTypes: ["+types[i]+"]"))
		}
		w.serve(w.apply(groups...))
		mixed, gpus := w.group("mixed").Template.Status.Capacity, w.group("gpu").Template.Status.Allocatable["nvidia.com/gpu"]
		w.want(mixed.Cpu().Value() == 4 && mixed.Memory().String() == "16Gi" && mixed.StorageEphemeral().String() == "50Gi", "got %v", mixed)
		w.want(gpus.Value() == map[string]int64{"gce": 2, "aws": 1}[w.name], "got %v GPUs", &gpus)
		w.want(w.group("-arm").Template.Labels["kubernetes.io/arch"] == "arm64", "got %v", w.group("-arm").Template.Labels)
		label, err := w.GPULabel()
		w.want(err == nil && strings.Contains(label, map[string]string{"gce": "google", "aws": "amazonaws"}[w.name]), "got %q: %v", label, err)
	}, gce, aws)
}

func TestABadFileKeepsTheLastGoodOne(t *testing.T) {
	on(t, func(w *world) {
		w.serve(w.apply(one("web")))
		w.reload(w.apply(one("web"), one("batch")), nil)
		w.wantOffered("shop-batch", "shop-web")
		w.reload(nil, errors.New("min 6 is above max 4"))
		w.wantOffered("shop-batch", "shop-web")
		w.wantLogged("last good", "min 6 is above max 4")
		id := w.group("batch").ID
		w.reload(w.fleet(one("web")), nil)
		w.wantOffered("shop-web")
		// A loop that was under way must not end on the group that has gone.
		_, err := w.Target(id)
		w.must(err)
	}, gce, aws)
}

func TestAnOutageFailsNoRead(t *testing.T) {
	on(t, func(w *world) {
		before := w.grown(web, 2)
		w.inject(sandbox.Fault{Kind: sandbox.FaultUnavailable})
		w.settle()
		during := w.group("web")
		w.want(during.Target == 2 && slices.Equal(during.Instances, before.Instances) && during.Template != nil && w.server.Ready(), "got %+v", during)
		w.want(w.Increase(before.ID, 1) != nil, "a write worked in an outage")
		w.must(w.control.ClearFaults(w.Context()))
		w.settle()
		w.wantTarget("web", 2)
	}, gce, aws, eks)
}

func TestAZoneThatDoesNotAnswerFreezesNoOther(t *testing.T) {
	on(t, func(w *world) {
		w.serve(w.apply("name: web, zones: [us-west1-a, us-west1-b], sizePerZone: {min: 1, max: 5}"))
		w.inject(sandbox.Fault{Kind: sandbox.FaultUnreachable, Scope: "zones/us-west1-a"})
		w.must(errors.Join(w.control.Scale(w.Context(), "shop-web-us-west1-b", 3), w.Increase(w.group("web-us-west1-a").ID, 1)))
		w.settle()
		for zone, want := range map[string]int{"a": 2, "b": 3} {
			g := w.group("web-us-west1-" + zone)
			w.want(g.Target == want && len(g.IDs(autoscaler.Running)) == want, "got %d: %+v", g.Target, g.Instances)
		}
		w.wantLogged("list incomplete", "zones/us-west1-a")
	}, gce)
}

func TestAServerThatStartsInAnOutageRecovers(t *testing.T) {
	on(t, func(w *world) {
		f := w.apply(one("web"))
		w.inject(sandbox.Fault{Kind: sandbox.FaultDenied})
		w.serve(f)
		w.want(!w.server.Ready() && len(w.groups("")) == 0, "it is ready with nothing read")
		w.must(w.control.ClearFaults(w.Context()))
		ctx, cancel := context.WithTimeout(w.Context(), 2*refresh)
		defer cancel()
		w.server.AwaitReady(ctx)
		w.want(ctx.Err() == nil && w.server.Ready(), "it is not ready")
		w.wantOffered("shop-web")
	}, gce, aws)
}

func TestAnUnreadableFleetHoldsUpNoOtherSource(t *testing.T) {
	on(t, func(w *world) {
		w.apply(one("web"))
		silent := w.fleet(one("batch"))
		silent.Name, w.unreadable = "silent", "silent"
		w.must(w.run(silent))
		flag := map[string]string{"gce": "mig:namePrefix=s,max=9", "aws": "asg:tag=drover/fleet"}[w.name]

		began := time.Now()
		stop := w.serve(silent, flag)
		w.want(time.Since(began) < refresh && w.server.Ready(), "it led after %s", time.Since(began))
		w.wantOffered("shop-web")
		stop()

		// Nor does one that is added take away what is being served.
		w.serve(nil, flag)
		w.reload(silent, nil)
		w.wantOffered("shop-web", "silent-batch")
	}, gce, aws)
}

func TestOneBrokenGroupHoldsUpNoOther(t *testing.T) {
	on(t, func(w *world) {
		w.serve(w.apply(one("web"), one("broken")))
		w.setIntercept(func(r *http.Request, _ string) *http.Response {
			if !strings.Contains(r.URL.Path, "shop-broken") {
				return nil
			}
			return &http.Response{StatusCode: http.StatusServiceUnavailable, Request: r, Body: io.NopCloser(strings.NewReader("{}"))}
		})
		w.must(errors.Join(w.control.Scale(w.Context(), "shop-broken", 1), w.control.Scale(w.Context(), "shop-web", 2)))
		w.settle()
		w.want(len(w.group("web").IDs(autoscaler.Running)) == 2, "got %+v", w.group("web"))
		w.must(w.Increase(w.group("web").ID, 1))
		w.wantOffered("shop-broken", "shop-web")
		w.want(strings.Contains(w.logged(), "group not read"), "nothing was logged")
		w.wantRefusal(w.Increase(w.group("broken").ID, 1), codes.DeadlineExceeded, "")
	}, gce)
}

func TestALargeMIGMayTakeLongerToRead(t *testing.T) {
	on(t, func(w *world) {
		f := w.apply("name: web, size: {min: 150, max: 200}")
		w.setIntercept(func(r *http.Request, _ string) *http.Response {
			if strings.HasSuffix(r.URL.Path, "/listManagedInstances") {
				time.Sleep(6 * time.Second)
			}
			return nil
		})
		w.serve(f)
		w.want(len(w.group("web").Instances) == 150, "got %d machines", len(w.group("web").Instances))
	}, gce)
}

func TestASteadyRefreshFollowsPagesAndChanges(t *testing.T) {
	on(t, func(w *world) {
		var groups []string
		for i := range 20 {
			groups = append(groups, "name: g"+strconv.Itoa(i)+", layout: regional, size: {min: 1, max: 3}")
		}
		w.serve(w.apply(groups...))
		time.Sleep(refresh + 3*time.Second)
		cost := func() []string {
			w.takeCalls(false)
			time.Sleep(serve.DefaultInterval)
			return w.takeCalls(false)
		}
		steady := cost()
		w.want(len(steady) <= 4, "a refresh took %v", steady)
		w.must(w.control.Scale(w.Context(), map[bool]string{true: "g7", false: "shop-g7"}[w.name == "eks"], 2))
		changed := cost()
		w.want(len(changed) <= len(steady)+1 && w.group("g7").Target == 2, "a refresh took %v", changed)
	}, gce, aws, eks)
}

// A refresh cannot see from a MIG's own fields that one machine has taken another's place.
func TestAnUnknownNodeSendsItsMIGToBeReadAgain(t *testing.T) {
	on(t, func(w *world) {
		g := w.grown(web, 1)
		name := g.ID[strings.LastIndex(g.ID, "/")+1:]
		w.setIntercept(func(r *http.Request, _ string) *http.Response {
			return &http.Response{StatusCode: http.StatusForbidden, Request: r, Body: io.NopCloser(strings.NewReader("{}"))}
		})
		for size := range 2 {
			w.must(w.control.Scale(w.Context(), name, size))
			time.Sleep(bootTime + refresh)
		}
		w.setIntercept(nil)
		time.Sleep(refresh)
		_, hosts := w.truth("web")
		_, err := w.GroupOf(hosts[0])
		w.must(err)
		time.Sleep(refresh)
		w.want(slices.Equal(w.group("web").IDs(autoscaler.Running), hosts), "want %v, got %+v", hosts, w.group("web").Instances)
	}, gce)
}

func TestNodesFlags(t *testing.T) {
	for text, cause := range map[string]string{
		"1:2:web": "", "0:0:a:b": "", "0:2:projects/p/zones/us-west1-b/instanceGroupManagers/web": "",
		"web": "MIN:MAX:NAME", "1:2:": "MIN:MAX:NAME", "3:2:web": "MIN <= MAX", "-1:2:web": "0 <= MIN", "0:99999999999:web": "whole numbers",
		"0:2:https://example.com/web": "URL ends in", "0:2:projects/p/zones/us-west1/instanceGroups/web": "no valid zone",
	} {
		if _, err := serve.ParseNodes(text); (err == nil) != (cause == "") || err != nil && !strings.Contains(err.Error(), cause) {
			t.Errorf("%s: want %q, got %v", text, cause, err)
		}
	}
}
