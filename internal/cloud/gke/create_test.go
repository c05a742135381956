package gke_test

import (
	"fmt"
	"net/http"
	"slices"
	"strings"
	"testing"

	"github.com/drover-project/drover/internal/plan"

	"github.com/drover-project/drover/internal/sandbox"
)

func TestNewPoolIsMarkedHardenedAndAtItsMinimum(t *testing.T) {
	w := newWorld(t)
	w.apply("name: web, sizePerZone: {min: 5, max: 9}")
	wantEqual(t, "calls", w.calls(), "create")
	wantEqual(t, "machines", len(w.machines("web")), 10)
	wantEqual(t, "resource labels", fmt.Sprint(w.pool("web").Config.ResourceLabels),
		"map[drover-fleet:shop drover-generation:1 drover-group:web drover-slot:regional goog-gke-node-pool-provisioning-model:on-demand]")
	wantText(t, w.poolJSON("web"),
		`"enableSecureBoot":true`, `"enableIntegrityMonitoring":true`, `"mode":"GKE_METADATA"`, `"disable-legacy-endpoints":"true"`,
		`"oauthScopes":["https://www.googleapis.com/auth/cloud-platform"]`, `"autoRepair":true`, `"autoUpgrade":true`,
		`"labels":{"drover/group":"web"}`, `"minNodeCount":5,"maxNodeCount":9`, `"maxSurge":2`)
}

func TestEverySettingReachesThePool(t *testing.T) {
	for settings, parts := range map[string][]string{
		"spot: true":               {`"spot":true`, `"locationPolicy":"ANY"`},
		"gke: {preemptible: true}": {`"preemptible":true`},
		"machineTypes: [n2-standard-8], image: ubuntu_containerd":                 {`"machineType":"n2-standard-8"`, `"imageType":"UBUNTU_CONTAINERD"`},
		"disk: {sizeGB: 50, type: hyperdisk-balanced, iops: 4000, throughput: 9}": {`"sizeGb":"50","provisionedIops":"4000","provisionedThroughput":"9"`},
		"labels: {a: 'false', b: ''}, tags: {team: '0', empty: ''}":               {`"a":"false","b":""`, `"team":"0"`, `"empty":""`},
		"taints: ['a:NoExecute', 'a=b:PreferNoSchedule']":                         {`{"key":"a","effect":"NO_EXECUTE"}`, `{"key":"a","value":"b","effect":"PREFER_NO_SCHEDULE"}`},
		"rollout: {maxSurge: 0, maxUnavailable: 2}":                               {`"upgradeSettings":{"maxUnavailable":2,"strategy":"SURGE"}`},
		"gke: {gpus: {type: nvidia-l4, count: 2}, localSSDs: 3}":                  {`"acceleratorCount":"2","acceleratorType":"nvidia-l4"`, `"localSsdCount":3`},
		"gke: {minCpuPlatform: AMD Milan, maxPodsPerNode: 32, diskKmsKey: k}":     {`"minCpuPlatform":"AMD Milan"`, `"maxPodsPerNode":"32"`, `"bootDiskKmsKey":"k"`},
		"gke: {serviceAccount: a@b.c, scopes: [monitoring, compute]}":             {`"serviceAccount":"a@b.c"`, `auth/compute","https://www.googleapis.com/auth/monitoring"]`},
		"gke: {sandbox: gVisor, networkTags: [b, a]}":                             {`"type":"GVISOR"`, `"tags":["a","b"]`},
		"gke: {autoRepair: false, autoUpgrade: false, locationPolicy: any}":       {`"management":{}`, `"locationPolicy":"ANY"`},
		"gke: {shielded: {secureBoot: false}, workloadMetadata: GCE_METADATA}":    {`"shieldedInstanceConfig":{"enableIntegrityMonitoring":true}`, `"GCE_METADATA"`},
		"gke: {reservation: held, respectPDBs: true, metadata: {a: b}}":           {`"SPECIFIC_RESERVATION"`, `"values":["held"]`, `"respectPdbDuringNodePoolDeletion":true`, `"a":"b"`},
		"gke: {reservation: none}":                                                {`{"consumeReservationType":"NO_RESERVATION"}`},

		"gke: {raw: {config: {oauthScopes: null, bootDisk: {sizeGb: 20}}}}":                                                 {`auth/trace.append`, `"diskSizeGb":20`},
		"gke: {raw: {config: {kubeletConfig: {cpuCfsQuota: false}}}}":                                                       {`"cpuCfsQuota":false`},
		"gke: {raw: {networkConfig: {subnetwork: projects/demo/regions/us-west1/subnetworks/nodes, createPodRange: true}}}": {`/subnetworks/nodes"`},
		"gke: {raw: {version: latest, upgradeSettings: {strategy: BLUE_GREEN}}}":                                            {`"upgradeSettings":{"strategy":"BLUE_GREEN"}`},
		"gke: {raw: {config: {taints: [{key: a, effect: NO_SCHEDULE}], spot: true}}}":                                       {`"taints":[{"key":"a","effect":"NO_SCHEDULE"}]`, `"spot":true`},
	} {
		t.Run(settings, func(t *testing.T) {
			w := newWorld(t)
			w.apply("name: web, size: {min: 0, max: 4}, " + settings)
			wantText(t, w.poolJSON("web"), parts...)
		})
	}
}

func TestPerZoneLayoutMakesAPoolInEachZone(t *testing.T) {
	w := newWorld(t)
	w.apply("name: web, layout: per-zone, size: {min: 1, max: 3}")
	a, b := w.pool("web-us-west1-a"), w.pool("web-us-west1-b")
	wantEqual(t, "zones", fmt.Sprint(a.Locations, b.Locations), "[us-west1-a] [us-west1-b]")
	wantEqual(t, "slot", b.Config.ResourceLabels["drover-slot"], "us-west1-b")
	wantEqual(t, "sizes", fmt.Sprint(a.InitialNodeCount, a.Autoscaling.TotalMaxNodeCount, b.InitialNodeCount, b.Autoscaling.TotalMaxNodeCount), "1 2 0 1")
}

func TestSandboxedPoolsAreMadeLast(t *testing.T) {
	w := newWorld(t)
	w.byHand(http.MethodDelete, "/nodePools/default-pool", "")
	w.apply("name: a, size: 2, gke: {sandbox: gvisor}", "name: b, size: 2", "name: c, size: 2")
	wantEqual(t, "calls", w.calls(), "create create create")
	wantText(t, w.writes()[2], `"name":"a"`)
}

func TestDeletionWarnsOfDisruptionBudgets(t *testing.T) {
	w := newWorld(t)
	groups := []string{"name: careful, size: 2, gke: {respectPDBs: true}", "name: rash, size: 2"}
	w.apply(groups...)
	w.options = plan.Options{Destroy: true}
	p := w.apply(groups...)
	wantEqual(t, "warnings", len(p.Warnings), 1)
	wantText(t, strings.Join(p.Warnings, "\n"), "group rash: GKE ignores PodDisruptionBudgets")
	wantEqual(t, "lost", p.MachineCounts().Lost, 4)
	wantEqual(t, "machines", len(w.machines("careful"))+len(w.machines("rash")), 0)
	wantEqual(t, "the cluster's own machines", len(w.machines("default-pool")), 3)
}

func TestSandboxedPoolsAreDeletedFirst(t *testing.T) {
	for name, options := range map[string]plan.Options{"prune": {Prune: true}, "destroy": {Destroy: true}} {
		t.Run(name, func(t *testing.T) {
			w := newWorld(t)
			groups := []string{"name: a, size: 2", "name: b, size: 2, gke: {sandbox: gvisor}", "name: c, size: 2"}
			w.apply(groups...)
			if w.options = options; options.Prune {
				groups = nil
			}
			w.apply(groups...)
			requests, err := w.Requests(t.Context())
			must(t, err)
			first := slices.IndexFunc(requests, func(r sandbox.Request) bool { return r.Write })
			wantText(t, fmt.Sprint(requests[first]), "nodePools/b")
		})
	}
}
