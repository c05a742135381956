package gke_test

import (
	"fmt"
	"net/http"
	"strings"
	"testing"

	"github.com/drover-project/drover/internal/plan"
)

const elastic = "name: web, sizePerZone: {min: 1, max: 4}, "

type update struct{ from, to, changes, calls string }

// check applies an update to a pool that has grown, and counts the machines that it replaces.
func (u update) check(t *testing.T, replaced int) {
	w := newWorld(t)
	w.apply(elastic + u.from)
	before := w.grow("web", 5)
	p := w.apply(elastic + u.to)
	wantEqual(t, "changes", changes(p), u.changes)
	// A setting that has no default is first noted on the pool's two MIGs.
	wantEqual(t, "calls", strings.TrimPrefix(w.calls(), "setNamedPorts setNamedPorts "), u.calls)
	wantEqual(t, "figures", p.MachineCounts(), plan.MachineCounts{Now: 5, After: 5, Replaced: replaced})
	wantEqual(t, "machines", len(w.machines("web")), 5)
	wantEqual(t, "machines kept", w.survivors("web", before), 5-replaced)
}

func TestUpdatesInPlaceKeepEveryMachine(t *testing.T) {
	for _, u := range []update{
		{"labels: {a: x, b: x}", "labels: {a: z, c: x}", "labels.a: x → z; labels.b: x →; labels.c: → x", "update"},
		{"taints: ['a=b:NoSchedule']", "taints: ['a=c:NoSchedule']", "taints: a=b:NoSchedule → a=c:NoSchedule", "update"},
		{"taints: ['a=b:NoSchedule']", "", "taints: a=b:NoSchedule →", "update"},
		{"gke: {networkTags: [a, b]}", "gke: {networkTags: [c, b]}", "networkTags: a →; networkTags: → c", "update"},
		{"gke: {networkTags: [a]}", "", "networkTags: a →", "update"},
		{"", "rollout: {maxSurge: 0, maxUnavailable: 1}", "rollout.maxSurge: 1 → 0; rollout.maxUnavailable: → 1", "update"},
		{"", "gke: {raw: {upgradeSettings: {strategy: BLUE_GREEN}}}", "upgradeSettings.strategy: SURGE → BLUE_GREEN", "update"},
		{"", "gke: {autoUpgrade: false}", "autoUpgrade: true → false", "setManagement"},
		{"gke: {autoRepair: false}", "", "autoRepair: false → true", "setManagement"},
		{"", "gke: {locationPolicy: ANY}", "locationPolicy: BALANCED → ANY", "setAutoscaling"},
		{"", "gke: {raw: {config: {resourceManagerTags: {tags: {a/b: c}}}}}", "config.resourceManagerTags.tags.a/b: → c", "update"},
		{"gke: {sandbox: gvisor}", "gke: {sandbox: gvisor}, labels: {a: b}, taints: ['a:NoExecute']", "taints: → a=:NoExecute; labels.a: → b", "update update"},
		{"disk: {sizeGB: 50}, machineTypes: [n2-standard-2]", "", "", ""},
		{"gke: {raw: {version: '1.34.4-gke.1000000'}}", "gke: {raw: {version: '1.33'}}", "", ""},
	} {
		t.Run(u.from+" to "+u.to, func(t *testing.T) { u.check(t, 0) })
	}
}

func TestRollingUpdatesAreAnnounced(t *testing.T) {
	for _, u := range []update{
		{"", "machineTypes: [e2-small], disk: {sizeGB: 20, type: pd-ssd}", "disk.sizeGB: 100 → 20; disk.type: pd-balanced → pd-ssd; machineType: e2-medium → e2-small", "update"},
		{"disk: {type: hyperdisk-balanced}", "disk: {type: hyperdisk-balanced, iops: 5000}", "disk.iops: → 5000", "update"},
		{"", "image: UBUNTU_CONTAINERD, labels: {a: b}, tags: {c: d}", "labels.a: → b; tags.c: → d; image: COS_CONTAINERD → UBUNTU_CONTAINERD", "update update update"},
		{"tags: {a: b}", "", "tags.a: b →", "update"},
		{"", "gke: {workloadMetadata: GCE_METADATA}", "workloadMetadata: GKE_METADATA → GCE_METADATA", "update"},
		{"", "gke: {respectPDBs: true}", "respectPDBs: → true", "update"},
		{"gke: {raw: {version: '1.34'}}", "gke: {raw: {version: '1.35'}}", "version: 1.34.4-gke.1000000 → 1.35", "update"},
		{"", "gke: {raw: {config: {kubeletConfig: {cpuCfsQuota: false}}}}", "config.kubeletConfig.cpuCfsQuota: true → false", "update"},
		{"", "gke: {raw: {networkConfig: {enablePrivateNodes: true}}}", "networkConfig.enablePrivateNodes: → true", "update"},
		{"", "gke: {raw: {config: {consolidationDelay: 600s}}}", "config.consolidationDelay: → 600s", "update"},
		{"gke: {raw: {config: {gvnic: {enabled: true}}}}", "gke: {raw: {config: {gvnic: null}}}", "config.gvnic.enabled: true →", "update"},
	} {
		t.Run(u.from+" to "+u.to, func(t *testing.T) { u.check(t, 5) })
	}
}

func TestNoRollDefersOnlyWhatRolls(t *testing.T) {
	w := newWorld(t)
	w.apply(elastic)
	before, changed := w.machines("web"), elastic+"labels: {a: b}, tags: {a: b}, disk: {sizeGB: 20}"
	wantText(t, strings.Join(w.plan(changed).Warnings, "\n"), "roll the nodes of web 2 times")
	w.options.NoRoll = true
	wantEqual(t, "changes", changes(w.apply(changed)), "labels.a: → b")
	wantEqual(t, "machines kept", w.survivors("web", before), 2)
}

func TestTagsOfOthersSurviveAndOursGo(t *testing.T) {
	w := newWorld(t)
	var many []string // more than one label holds the claims of
	for i := range 20 {
		many = append(many, fmt.Sprintf("k%d: v", i))
	}
	first := "name: web, size: 0, tags: {" + strings.Join(many, ", ") + "}"
	w.apply(first)
	labels := []string{`"billing": "finance"`}
	for key, value := range w.pool("web").Config.ResourceLabels {
		labels = append(labels, fmt.Sprintf("%q: %q", key, value))
	}
	w.byHand(http.MethodPut, "/nodePools/web", `{"resourceLabels": {"labels": {`+strings.Join(labels, ", ")+`}}}`)
	wantEqual(t, "changes", changes(w.plan(first)), "")

	w.apply("name: web, size: 0, tags: {later: v}")
	wantEqual(t, "changes", changes(w.apply("name: web, size: 0")), "tags.later: v →")
	wantEqual(t, "resource labels", fmt.Sprint(w.pool("web").Config.ResourceLabels),
		"map[billing:finance drover-fleet:shop drover-generation:1 drover-group:web drover-slot:regional goog-gke-node-pool-provisioning-model:on-demand]")
}

func TestTaintsOfOthersAreShownAsRemovedButGKEsStay(t *testing.T) {
	w, withGPU := newWorld(t), elastic+"machineTypes: [g2-standard-4]"
	w.apply(withGPU)
	w.byHand(http.MethodPut, "/nodePools/web", `{"taints": {"taints": [
		{"key": "nvidia.com/gpu", "value": "present", "effect": "NO_SCHEDULE"}, {"key": "by-hand", "effect": "NO_SCHEDULE"}]}}`)
	wantEqual(t, "changes", changes(w.apply(withGPU)), "taints: by-hand=:NoSchedule →")
	wantText(t, w.poolJSON("web"), `"taints":[{"key":"nvidia.com/gpu","value":"present","effect":"NO_SCHEDULE"}]`)
}

func TestAdoptedPoolKeepsWhatTheFileLeavesOut(t *testing.T) {
	w := newWorld(t)
	w.byHand(http.MethodPost, "/nodePools", `{"nodePool": {"name": "old", "initialNodeCount": 2, "locations": ["us-west1-b", "us-west1-a"],
		"upgradeSettings": {"maxSurge": 5}, "management": {"autoRepair": true},
		"config": {"spot": true, "labels": {"theirs": "x"}, "tags": ["theirs"], "resourceLabels": {"theirs": "x"},
			"taints": [{"key": "theirs", "effect": "NO_SCHEDULE"}], "kubeletConfig": {"cpuCfsQuota": false}}}}`)
	before, adopting := w.machines("old"), "name: web, size: 4, adopt: [old], "
	wantEqual(t, "changes", changes(w.apply(adopting)), "")

	w.apply(adopting + "labels: {ours: x}, taints: ['ours:NoSchedule'], gke: {networkTags: [ours]}, rollout: {maxUnavailable: 1}")
	wantEqual(t, "machines kept", w.survivors("old", before), 4)
	w.apply(adopting + "tags: {ours: x}, gke: {raw: {config: {kubeletConfig: {podPidsLimit: 2048}, labels: {ours: null}}}}")
	pool := w.poolJSON("old")
	wantText(t, pool, `"labels":{"theirs":"x"}`, `"tags":["theirs"]`, `{"key":"theirs","effect":"NO_SCHEDULE"}`, `"ours":"x","theirs":"x"`,
		`"maxSurge":5,"strategy"`, `"management":{"autoRepair":true}`, `"cpuCfsQuota":false`, `"podPidsLimit":"2048"`)
	if strings.Contains(pool, "drover") {
		t.Errorf("an adopted pool was marked: %s", pool)
	}
}

func TestAnAdoptedPoolsOriginalsOutliveItsFirstZone(t *testing.T) {
	w := newWorld(t)
	w.byHand(http.MethodPost, "/nodePools", `{"nodePool": {"name": "old", "initialNodeCount": 1, "locations": ["us-west1-a"], "config": {"labels": {"team": "theirs"}}}}`)
	const adopting = "name: web, sizePerZone: 1, adopt: [old], "
	w.apply(adopting + "zones: [us-west1-a], labels: {team: ours}")
	w.apply(adopting + "zones: [us-west1-a, us-west1-b], labels: {team: ours}")
	w.apply(adopting + "zones: [us-west1-b], labels: {team: ours}")
	w.apply(adopting + "zones: [us-west1-b]")
	wantText(t, w.poolJSON("old"), `"labels":{"team":"theirs"}`)
}

func TestAutoProvisionedPoolIsNotAdopted(t *testing.T) {
	w := newWorld(t)
	w.byHand(http.MethodPost, "/nodePools", `{"nodePool": {"name": "nap", "autoscaling": {"enabled": true, "maxNodeCount": 9, "autoprovisioned": true}}}`)
	_, err := w.tryPlan(elastic + "adopt: [nap]")
	wantText(t, fmt.Sprint(err), "cannot adopt nap: GKE runs it")
}
