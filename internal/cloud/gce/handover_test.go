package gce_test

import (
	"fmt"
	"net/http"
	"slices"
	"strings"
	"testing"

	"github.com/drover-project/drover/internal/cloud"
	"github.com/drover-project/drover/internal/sandbox"
)

// legacy makes a zonal MIG as another tool would, with an autoscaler if it is given a policy.
func (w *world) legacy(zone string, size int, policy string) (name string) {
	name, scope := "old-"+zone, "zones/us-west1-"+zone+"/"
	w.api(http.MethodPost, "global/instanceTemplates", `{"name": "`+name+`", "properties": {"machineType": "e2-small",
		"disks": [{"boot": true, "autoDelete": true, "initializeParams": {"sourceImage": "projects/debian-cloud/global/images/debian-12-v20260101"}}],
		"networkInterfaces": [{"subnetwork": "regions/us-west1/subnetworks/old", "accessConfigs": [{"type": "ONE_TO_ONE_NAT"}]}],
		"advancedMachineFeatures": {"threadsPerCore": 1}}}`)
	w.api(http.MethodPost, scope+"instanceGroupManagers", fmt.Sprintf(`{"name": %q, "targetSize": %d, "instanceTemplate": "global/instanceTemplates/%[1]s",
		"namedPorts": [{"name": "http", "port": 8080}], "targetPools": ["regions/us-west1/targetPools/pool-%[3]s"],
		"autoHealingPolicies": [{"healthCheck": "global/healthChecks/alive", "initialDelaySec": 42}],
		"allInstancesConfig": {"properties": {"labels": {"team": "net"}}}, "updatePolicy": {"minimalAction": "RESTART"}}`, name, size, zone))
	if policy != "" {
		w.api(http.MethodPost, scope+"autoscalers", `{"name": "scaler", "description": "theirs", "target": "`+scope+`instanceGroupManagers/`+name+`", "autoscalingPolicy": `+policy+`}`)
	}
	return name
}

const theirPolicy = `{"minNumReplicas": 1, "maxNumReplicas": 5, "coolDownPeriodSec": 90, "loadBalancingUtilization": {"utilizationTarget": 0.8}}`

func (w *world) kinds(kind string) []string {
	all, err := w.Resources(w.Context())
	must(w.T, err)
	return slices.DeleteFunc(all, func(name string) bool { return !strings.HasPrefix(name, kind+"/") })
}

func TestHoldIsRecognisedAndReleasedByALaterRun(t *testing.T) {
	for _, whose := range []string{"drover", "adopted", "foreign"} {
		t.Run(whose, func(t *testing.T) {
			inWorld(t, func(w *world) {
				group, mig, scaler := zonal+"size: {min: 1, max: 5}, ", zonalMIG, inB+"autoscalers/scaler"
				switch whose {
				case "drover":
					group, scaler = group+"autoscaler: {cpu: 0.5}", inB+"autoscalers/"+mig.Name
					w.apply(group)
				case "adopted":
					mig.Name = w.legacy("b", 2, theirPolicy)
					group += "adopt: [old-b]"
				case "foreign":
					w.apply(group)
					w.api(http.MethodPost, inB+"autoscalers", `{"name": "scaler", "target": "`+inB+`instanceGroupManagers/`+mig.Name+`", "autoscalingPolicy": `+theirPolicy+`}`)
				}
				before := w.get(scaler)
				for _, byPlan := range []bool{true, false} {
					p, u := w.unit(group, mig)
					wantEqual(w, "state", u.Scaler, cloud.Scaling)
					must(t, p.BlockScaleIn(w.Context(), u, true))
					w.wantText(w.get(scaler), "ONLY_SCALE_OUT")
					p, u = w.unit(group, mig)
					wantEqual(w, "state", u.Scaler, cloud.ScaleInBlocked)
					if steps := w.plan(group).Steps(); len(steps) != 1 || !steps[0].StartsScaler {
						t.Fatalf("want one step that releases it, got %+v", steps)
					}
					if byPlan {
						w.apply(group)
					} else {
						must(t, p.BlockScaleIn(w.Context(), u, false))
					}
					wantEqual(w, "the autoscaler", w.get(scaler), before)
				}
			})
		})
	}
}

const adoptsBoth = "adopt: [old-b, old-c], size: {min: 2, max: 10}, "

func (w *world) legacyPair() {
	w.legacy("b", 3, theirPolicy)
	w.legacy("c", 2, theirPolicy)
	w.api(http.MethodPost, "global/backendServices", `{"name": "front", "timeoutSec": 7, "backends": [
		{"group": "zones/us-west1-b/instanceGroups/old-b", "balancingMode": "RATE", "maxRate": 100},
		{"group": "zones/us-west1-c/instanceGroups/old-c", "balancingMode": "RATE", "maxRate": 50}]}`)
}

func TestNoSuccessorIsPlannedInAZoneThatDoesNotAnswer(t *testing.T) {
	inWorld(t, func(w *world) {
		w.legacy("c", 0, "")
		w.api(http.MethodPost, inRegion+"instanceGroupManagers", `{"name": "old", "targetSize": 1, "instanceTemplate": "global/instanceTemplates/old-c",
			"distributionPolicy": {"zones": [{"zone": "zones/us-west1-b"}]}}`)
		const group = zonal + "size: 1, adopt: [old], gce: {nics: [{subnetwork: other}]}"
		w.wantText(fmt.Sprint(w.plan(group).Steps()), "shop-web-us-west1-b-g2")
		must(t, w.Inject(w.Context(), sandbox.Fault{Kind: sandbox.FaultUnreachable, Scope: "zones/us-west1-b"}))
		wantEqual(w, "steps", len(w.plan(group).Steps()), 0)
	})
}

func TestASuccessorKeepsWhatAdoptedUnitsHadWhereverTheRunIsKilled(t *testing.T) {
	killedAtEveryWrite(t, func(w *world, interrupted func(string)) {
		w.legacyPair()
		w.wantEmptyPlan(perZone + adoptsBoth)
		interrupted(regional + adoptsBoth)
		w.apply(regional + adoptsBoth)
		wantEqual(w, "running, lowest", [2]int{len(w.running()), min(w.lowest, 5)}, [2]int{5, 5})
		w.api(http.MethodDelete, "global/instanceTemplates/old-b", "")
		w.wantEmptyPlan(regional + adoptsBoth)
		w.wantEmptyPlan(regional + "size: {min: 2, max: 10}")

		w.wantText(w.get(inRegion+"instanceGroupManagers/shop-web-g2"), `"port":8080`, "pool-b", "pool-c", `"initialDelaySec":42`, `"team":"net"`, "RESTART", "BALANCED")
		w.wantText(w.get("global/instanceTemplates?filter=name+ne+old-c"), "ONE_TO_ONE_NAT", `"threadsPerCore":1`, "subnetworks/old")
		scaler := w.get(inRegion + "autoscalers/shop-web-g2")
		w.wantText(scaler, `"mode":"ON"`, `"maxNumReplicas":10`, `"coolDownPeriodSec":90`, `"loadBalancingUtilization":{"utilizationTarget":0.8}`)
		wantEqual(w, "a note or a CPU signal", strings.Contains(scaler, "resume") || strings.Contains(scaler, "cpuUtilization"), false)
		w.wantText(w.get("global/backendServices/front"), `"timeoutSec":7`,
			`"backends":[{"group":"https://www.googleapis.com/compute/v1/projects/demo/regions/us-west1/instanceGroups/shop-web-g2","balancingMode":"RATE","maxRatePerInstance":30}]`)
		wantEqual(w, "MIGs, autoscalers", [2]int{len(w.kinds("instanceGroupManagers")), len(w.kinds("autoscalers"))}, [2]int{1, 1})
	})
}

func TestAHandoverCanBeReversedWhereverItWasKilled(t *testing.T) {
	const first, second = regional + scaled, "name: web, layout: regional, zones: [us-west1-a, us-west1-b], " + scaled
	killedAtEveryWrite(t, func(w *world, interrupted func(string)) {
		w.apply(first)
		w.grow("shop-web", 5)
		w.api(http.MethodPost, inRegion+"backendServices", `{"name": "front", "backends": [{"group": "regions/us-west1/instanceGroups/shop-web"}]}`)
		interrupted(second)
		settle()
		w.apply(first)
		wantEqual(w, "running, lowest", [2]int{len(w.running()), min(w.lowest, 5)}, [2]int{5, 5})
		migs := w.kinds("instanceGroupManagers")
		wantEqual(w, "MIGs, autoscalers", [2]int{len(migs), len(w.kinds("autoscalers"))}, [2]int{1, 1})
		name := strings.TrimPrefix(migs[0], "instanceGroupManagers/")
		w.wantText(w.get(inRegion+"autoscalers/"+name), `"mode":"ON"`, `"minNumReplicas":2`)
		w.wantText(w.get(inRegion+"backendServices/front"), "/instanceGroups/"+name+`"}]`)
	})
}

func TestAHeldRegionalMIGGrowsByItsMinimum(t *testing.T) {
	inWorld(t, func(w *world) {
		const group = regional + scaled
		w.apply(group)
		p, u := w.unit(group, regionalMIG)
		must(t, p.BlockScaleIn(w.Context(), u, true))
		p, u = w.unit(group, regionalMIG)
		must(t, p.Write(w.Context(), cloud.Job{Edit: cloud.Edit{Action: cloud.Resize, Resource: regionalMIG}, Have: u, Size: 6}))
		settle()
		w.apply(group)
		wantEqual(w, "running", len(w.running()), 6)
		w.wantText(w.get(inRegion+"autoscalers/shop-web"), `"mode":"ON"`, `"minNumReplicas":2`)
	})
}

func TestANewSubnetDoesNotKeepTheOldOnesNetwork(t *testing.T) {
	inWorld(t, func(w *world) {
		w.apply(zonal + "size: 1, gce: {nics: [{subnetwork: inside}]}")
		w.apply(zonal + "size: 1, gce: {nics: [{subnetwork: outside}]}")
		wantEqual(w, "the old network", strings.Contains(w.get("global/instanceTemplates"), "inside"), false)
	})
}

func TestAnAdoptedZonalMIGOutgrowsItsKind(t *testing.T) {
	inWorld(t, func(w *world) {
		w.apply("name: web, layout: regional, zones: [us-west1-b], size: 2, machineTypes: [e2-small, e2-medium], adopt: [" + w.legacy("b", 2, "") + "]")
		w.wantText(w.get(inRegion+"instanceGroupManagers/shop-web-g2"), "e2-medium", `"targetSize":2`)
	})
}

func TestAStatefulMIGIsNotHandedOver(t *testing.T) {
	inWorld(t, func(w *world) {
		w.apply(zonal + "size: 1")
		w.api(http.MethodPatch, inB+"instanceGroupManagers/"+zonalMIG.Name, `{"statefulPolicy": {"preservedState": {"disks": {"data": {"autoDelete": "NEVER"}}}}}`)
		_, err := w.tryPlan(regional + "size: 1")
		w.wantText(fmt.Sprint(err), "is stateful")
	})
}
