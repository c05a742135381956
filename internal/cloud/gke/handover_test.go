package gke_test

import (
	"io"
	"net/http"
	"net/http/httptest"
	"strings"
	"testing"

	"github.com/drover-project/drover/internal/cloud"
	"github.com/drover-project/drover/internal/plan"
)

func TestFixedFieldsChangeByASuccessorOfTheLiveSize(t *testing.T) {
	for _, u := range []update{
		{to: "spot: true", changes: "spot: → true"},
		{from: "spot: true", changes: "spot: true → false"},
		{from: "gke: {sandbox: gvisor}", changes: "sandbox: GVISOR →"},
		{from: "gke: {serviceAccount: a@b.c}", changes: "serviceAccount: a@b.c → default"},
		{from: "gke: {gpus: {type: nvidia-l4, count: 1}}", changes: "gpus.count: 1 →; gpus.type: nvidia-l4 →"},
		{from: "machineTypes: [n2-standard-2], gke: {localSSDs: 1}", to: "machineTypes: [n2-standard-2], gke: {localSSDs: 2}", changes: "localSSDs: 1 → 2"},
		{from: "gke: {metadata: {key: hunter2}}", changes: "metadata.key: (7 bytes, hidden) →"},
		{to: "gke: {raw: {placementPolicy: {type: COMPACT}}}", changes: "placementPolicy.type: → COMPACT"},
		{to: "gke: {raw: {config: {machineType: null}}}", changes: "machineType: e2-medium →"},
	} {
		t.Run(u.changes, func(t *testing.T) {
			w := newWorld(t)
			w.apply(elastic + u.from)
			w.grow("web", 6)
			p := w.apply(elastic + u.to)
			wantText(t, changes(p), u.changes)
			wantEqual(t, "figures", p.MachineCounts(), plan.MachineCounts{Now: 6, After: 6, Replaced: 6})
			// The successor's MIGs are given the note of what raw overwrites.
			wantEqual(t, "calls", strings.Replace(w.calls(), "create setNamedPorts setNamedPorts", "create", strings.Count(u.to, "COMPACT")), "setNamedPorts create delete setAutoscaling")
			wantEqual(t, "it starts with an autoscaler", strings.Contains(w.writes()[0], "autoscaling"), false)
			wantEqual(t, "machines", len(w.machines("web-g2")), 6)
		})
	}
}

func TestASuccessorKeepsWhatAnAdoptedPoolHad(t *testing.T) {
	w := newWorld(t)
	w.byHand(http.MethodPost, "/nodePools", `{"nodePool": {"name": "old", "initialNodeCount": 2, "locations": ["us-west1-a", "us-west1-b"],
		"autoscaling": {"enabled": true, "minNodeCount": 1, "maxNodeCount": 4, "locationPolicy": "ANY"}, "management": {"autoRepair": true},
		"config": {"preemptible": false, "labels": {"theirs": "yes"}, "resourceLabels": {"cost": "ops"}, "tags": ["ssh"],
			"taints": [{"key": "own", "value": "x", "effect": "NO_SCHEDULE"}], "kubeletConfig": {"cpuCfsQuota": false}}}}`)
	version := w.pool("old").Version
	const moved = elastic + "gke: {serviceAccount: a@b.c}"
	w.apply(moved + ", adopt: [old]")
	wantEqual(t, "changes once adopt is dropped", changes(w.plan(moved)), "")
	// The next generation is as much the adopted pool's descendant.
	w.apply(moved + ", spot: true")
	pool := w.pool("web-g3")
	wantText(t, w.poolJSON("web-g3"), "theirs", "cost", "ssh", "own", "cpuCfsQuota", "devstorage.read_only", version)
	wantEqual(t, "location policy", pool.Autoscaling.LocationPolicy, "ANY")
	wantEqual(t, "drover's defaults", pool.Management.AutoUpgrade || pool.Config.ShieldedInstanceConfig.EnableSecureBoot, false)
	wantEqual(t, "CFS quota", pool.Config.KubeletConfig.CpuCfsQuota, false)
}

func TestASuccessorDoesNotAskForTheImageThatGKEPicked(t *testing.T) {
	w := newWorld(t, func(next http.Handler) http.Handler {
		return http.HandlerFunc(func(rw http.ResponseWriter, r *http.Request) {
			reply := httptest.NewRecorder()
			next.ServeHTTP(reply, r)
			rw.WriteHeader(reply.Code)
			const picked = `"nodeImageConfig": {"image": "gke-1349-cos", "imageProject": "gke-node-images"}, "imageType":`
			_, _ = io.WriteString(rw, strings.ReplaceAll(reply.Body.String(), `"imageType":`, picked)) // a failure shows in the client
		})
	})
	w.apply(elastic)
	wantText(t, w.poolJSON("web"), "gke-node-images")
	w.apply(elastic + "spot: true")
	wantEqual(t, "calls", w.calls(), "setNamedPorts create delete setAutoscaling")
}

func TestRemoveTakesNamedNodesOnce(t *testing.T) {
	w := newWorld(t)
	w.apply(elastic)
	w.grow("web", 6)
	provider, _ := open(t, w.URL, file(elastic), w.options)
	pool := cloud.Resource{Kind: "pool", Name: "web"}
	before, err := provider.Refresh(t.Context(), pool)
	must(t, err)
	first, last := before.Members[0], before.Members[5]
	wantEqual(t, "provider id", first.ProviderID, "gce://demo/"+first.Zone+"/"+first.Name)
	wantEqual(t, "both are in one zone", first.Zone == last.Zone, false)
	for range 2 {
		must(t, provider.Remove(t.Context(), cloud.Order{Have: before, Machines: []cloud.Machine{first, last}}))
	}
	after, err := provider.Refresh(t.Context(), pool)
	must(t, err)
	wantEqual(t, "target", after.Target, 4)
	for _, m := range after.Members {
		wantEqual(t, m.Name+" is leaving", m.State == cloud.Leaving, m.Name == first.Name || m.Name == last.Name)
	}
}
