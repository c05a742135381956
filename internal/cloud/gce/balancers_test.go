package gce_test

import (
	"bytes"
	"fmt"
	"io"
	"net/http"
	"path"
	"testing"

	"github.com/drover-project/drover/internal/sandbox"
)

// behind puts a MIG behind a backend service, beside a stranger's that is drained.
func (w *world) behind(group string) {
	w.apply(group)
	w.legacy("c", 0, "")
	w.api(http.MethodPost, "global/backendServices", `{"name": "front", "backends": [
		{"group": "zones/us-west1-c/instanceGroups/old-c", "capacityScaler": 0},
		{"group": "zones/us-west1-b/instanceGroups/shop-web-us-west1-b", "capacityScaler": 0.5}]}`)
}

func TestAHandoverStopsBeforeItDropsThePortThatAServiceSendsTo(t *testing.T) {
	inWorld(t, func(w *world) {
		w.apply(zonal + "size: 2")
		w.api(http.MethodPost, inB+"instanceGroups/shop-web-us-west1-b/setNamedPorts", `{"namedPorts": [{"name": "http", "port": 8080}]}`)
		w.api(http.MethodPost, "global/backendServices", `{"name": "front", "portName": "http", "backends": [{"group": "zones/us-west1-b/instanceGroups/shop-web-us-west1-b"}]}`)
		before := w.running()
		_, err := w.tryPlan(regional + "size: 2")
		w.wantText(fmt.Sprint(err), "http:8080", "gce.namedPorts")
		w.apply(regional + "size: 2, gce: {namedPorts: [{name: http, port: 8080}]}")
		wantEqual(w, "kept with the port in the file", w.survivors(before), 0)
	})
}

func TestOtherBackendsKeepTheirExplicitZeros(t *testing.T) {
	inWorld(t, func(w *world) {
		w.behind(zonal + "size: 2")
		w.apply(regional + "size: 2")
		w.wantText(w.get("global/backendServices/front"), `old-c","capacityScaler":0}`, `shop-web-g2","capacityScaler":0.5}]`)
	})
}

// failChecks has load balancers find a successor's machines unhealthy.
func (w *world) failChecks() {
	w.answer = func(r *http.Request) string {
		body, err := io.ReadAll(r.Body)
		must(w.T, err)
		if r.Body = io.NopCloser(bytes.NewReader(body)); path.Base(r.URL.Path) == "getHealth" && bytes.Contains(body, []byte("-g2")) {
			return `{"healthStatus": [{"instance": "a", "healthState": "UNHEALTHY"}]}`
		}
		return ""
	}
}

func TestOldMachinesStayUntilLoadBalancersFindTheNewHealthy(t *testing.T) {
	for pools, awaited := range map[string]string{"": "backend service front does not pass shop-web-g2-", "gce: {targetPools: [pool]}": "target pool pool does not pass shop-web-g2-"} {
		inWorld(t, func(w *world) {
			w.api(http.MethodPost, inRegion+"targetPools", `{"name": "pool", "healthChecks": ["global/httpHealthChecks/alive"]}`)
			if w.apply(zonal + "size: 2, " + pools); pools == "" {
				w.behind(zonal + "size: 2")
			}
			before := w.running()
			w.failChecks()
			_, err := w.tryApply(regional+"size: 2, "+pools, 0)
			w.wantText(fmt.Sprint(err), awaited)
			wantEqual(w, "kept", w.survivors(before), 2)
			w.answer = nil
			w.apply(regional + "size: 2, " + pools)
			wantEqual(w, "running, kept", [2]int{len(w.running()), w.survivors(before)}, [2]int{2, 0})
		})
	}
}

func TestNoMachineIsReplacedWithoutAWholeListOfBackendServices(t *testing.T) {
	inWorld(t, func(w *world) {
		w.apply(zonal + "size: 2")
		must(t, w.Inject(w.Context(), sandbox.Fault{Kind: sandbox.FaultDenied, Call: "backendServices"}))
		w.apply(zonal + "size: 3")
		for _, group := range []string{regional + "size: 3", zonal + "size: 3, disk: {sizeGB: 40}", zonal + "size: 2", perZone + "size: 6"} {
			w.wantText(fmt.Sprint(w.plan(group).Refusals), "compute.backendServices.list", "--ignore-balancers")
		}
		w.options.IgnoreBalancers = true
		w.apply(regional + "size: 3")
	})
	inWorld(t, func(w *world) {
		w.apply(zonal + "size: 2")
		must(t, w.Inject(w.Context(), sandbox.Fault{Kind: sandbox.FaultUnreachable, Call: "backendServices", Scope: "regions/us-west1"}))
		_, err := w.tryPlan(regional + "size: 2")
		w.wantText(fmt.Sprint(err), "no answer from regions/us-west1")
	})
}

// twoBackends puts the zones of a per-zone group behind a backend service, each with its settings.
func (w *world) twoBackends(b, c string) {
	w.apply(perZone + "sizePerZone: 2")
	w.api(http.MethodPost, "global/backendServices", `{"name": "front", "backends": [
		{"group": "zones/us-west1-b/instanceGroups/shop-web-us-west1-b", `+b+`},
		{"group": "zones/us-west1-c/instanceGroups/shop-web-us-west1-c", `+c+`}]}`)
}

func TestADrainedZoneDoesNotDrainTheSuccessor(t *testing.T) {
	inWorld(t, func(w *world) {
		w.twoBackends(`"capacityScaler": 0`, `"capacityScaler": 0.8`)
		w.wantText(fmt.Sprint(w.plan(regional+"size: 4").Warnings), "sends no traffic to shop-web-us-west1-b")
		w.apply(regional + "size: 4")
		w.wantText(w.get("global/backendServices/front"), `"backends":[{"group":"https://www.googleapis.com/compute/v1/projects/demo/regions/us-west1/instanceGroups/shop-web-g2","capacityScaler":0.8}]`)
	})
}

func TestBackendsThatHaveNoMiddleWayStopThePlan(t *testing.T) {
	inWorld(t, func(w *world) {
		w.twoBackends(`"failover": true`, `"failover": false`)
		_, err := w.tryPlan(regional + "size: 4")
		w.wantText(fmt.Sprint(err), "differ in failover")
	})
}

func TestEveryChangeToABackendServiceIsAStep(t *testing.T) {
	inWorld(t, func(w *world) {
		w.behind(zonal + "size: 2")
		var changes []string
		for _, step := range w.plan(regional + "size: 2").Steps() {
			if step.Resource.Name == "front" {
				changes = append(changes, step.Changes[0].Field+": "+step.Changes[0].To)
			}
		}
		w.wantText(fmt.Sprint(changes), "backends.shop-web-g2: added, with capacityScaler 0.5", "backends.shop-web-us-west1-b: removed")
		w.apply(regional + "size: 2")
		wantEqual(w, "patches", w.calls("backendServices.patch"), len(changes))
	})
}

func TestANewZoneAndAFallbackUnitJoinTheirSiblingsWhereverTheRunIsKilled(t *testing.T) {
	for group, unit := range map[string]string{
		perZone + "sizePerZone: 2, spot: true":    "shop-web-us-west1-c",
		zonal + "size: 2, spot: {fallback: true}": "shop-web-us-west1-b-fallback",
	} {
		killedAtEveryWrite(t, func(w *world, interrupted func(string)) {
			w.behind(zonal + "size: 2, spot: true")
			interrupted(group)
			settle()
			w.apply(group)
			w.wantText(w.get("global/backendServices/front"), unit+`","capacityScaler":0.5}`)
		})
	}
}

func TestAZoneThatSomeoneHasTakenOutOfTheServiceStaysOut(t *testing.T) {
	inWorld(t, func(w *world) {
		w.behind(perZone + "sizePerZone: 2")
		w.wantEmptyPlan(perZone + "sizePerZone: 2")
	})
}

func TestAFailedRollPutsBackTheTemplateAndTheAutoscaler(t *testing.T) {
	inWorld(t, func(w *world) {
		const group = zonal + scaled
		w.behind(group)
		before, template := w.running(), w.mig(inB, zonalMIG.Name).InstanceTemplate
		for range 2 {
			_, err := w.tryApply(group+"userData: never-serves", 0)
			w.wantText(fmt.Sprint(err), "does not pass", "back to the template that worked")
			settle()
			wantEqual(w, "template", w.mig(inB, zonalMIG.Name).InstanceTemplate, template)
			wantEqual(w, "running, kept", [2]int{len(w.running()), w.survivors(before)}, [2]int{len(before), len(before)})
			w.wantText(w.get(inB+"autoscalers/"+zonalMIG.Name), `"mode":"ON"`)
			wantEqual(w, "machines that the old file replaces", w.plan(group).MachineCounts().Replaced, 0)
		}
		w.apply(group)
	})
}

func TestAnEmptyZoneGoesBackWithItsSibling(t *testing.T) {
	inWorld(t, func(w *world) {
		const group, empty = perZone + "size: {min: 1, max: 4}", "shop-web-us-west1-c"
		w.behind(group)
		template := w.mig("zones/us-west1-c/", empty).InstanceTemplate
		_, err := w.tryApply(group+", userData: never-serves", 0)
		w.wantText(fmt.Sprint(err), "new machines have failed elsewhere")
		wantEqual(w, "template", w.mig("zones/us-west1-c/", empty).InstanceTemplate, template)
	})
}

func TestALoadBalancerIsNotLeftWithNothingToSendTo(t *testing.T) {
	inWorld(t, func(w *world) {
		w.twoBackends(`"capacityScaler": 0`, `"capacityScaler": 1`)
		w.wantText(fmt.Sprint(w.plan(zonal+"size: 4").Refusals), "backend service front will send to none", "--allow-left-behind")
	})
	inWorld(t, func(w *world) {
		w.api(http.MethodPost, inRegion+"targetPools", `{"name": "pool"}`)
		w.apply(zonal + "size: 2, gce: {targetPools: [pool]}")
		w.wantText(fmt.Sprint(w.plan(regional+"size: 2").Refusals), "target pool pool will send to none")
	})
}

func TestAMIGLeavesABackendServiceOnlyOnceItIsDrained(t *testing.T) {
	inWorld(t, func(w *world) {
		w.api(http.MethodPost, "global/backendServices", `{"name": "front"}`)
		const group = zonal + "size: 2, gce: {namedPorts: [{name: http, port: 80}]"
		w.apply(group + ", backendServices: [{name: front}]}")
		w.wantText(fmt.Sprint(w.plan(group+"}").Refusals), "does not drain the connections", "capacityScaler", "--no-drain")
		w.apply(group + ", backendServices: [{name: front, capacityScaler: 0}]}")
		wantEqual(w, "refusals once drained", len(w.plan(group+"}").Refusals), 0)
	})
}

func TestAMIGJoinsItsNewTargetPoolBeforeItLeavesTheOld(t *testing.T) {
	inWorld(t, func(w *world) {
		w.apply(zonal + "size: 2, gce: {targetPools: [blue]}")
		p := w.plan(zonal + "size: 2, gce: {targetPools: [green]}")
		w.wantText(fmt.Sprint(p.Refusals), "when it leaves target pool", "--no-drain")
		steps := p.Groups[0].Units[0].Steps
		if len(steps) != 2 || !steps[0].JoinsBalancer || steps[0].LeavesBalancer || !steps[1].LeavesBalancer {
			t.Errorf("want a step that joins and then one that leaves, got %+v", steps)
		}
	})
}

func TestThePortThatAServiceSendsToIsNotRenamed(t *testing.T) {
	inWorld(t, func(w *world) {
		w.apply(zonal + "size: 1, gce: {namedPorts: [{name: http, port: 80}]}")
		w.api(http.MethodPost, "global/backendServices", `{"name": "front", "portName": "http", "backends": [{"group": "zones/us-west1-b/instanceGroups/shop-web-us-west1-b"}]}`)
		_, err := w.tryPlan(zonal + "size: 1, gce: {namedPorts: [{name: web, port: 80}]}")
		w.wantText(fmt.Sprint(err), "sends to the named port http:80")
	})
}

func TestATwinJoinsAServiceThatItsSpotUnitWasGivenLater(t *testing.T) {
	inWorld(t, func(w *world) {
		const group = zonal + "size: 1, spot: {fallback: true}"
		w.behind(group)
		w.apply(group)
		w.wantText(w.get("global/backendServices/front"), "shop-web-us-west1-b-fallback")
	})
}
