package google_test

import (
	"fmt"
	"strings"
	"testing"

	"github.com/drover-project/drover/internal/sandbox"
)

const (
	cluster = "/v1/projects/p/locations/us-west1/clusters/c"
	pools   = cluster + "/nodePools"
	pool    = pools + "/n"

	gVisor      = `{"config":{"sandboxConfig":{"type":"GVISOR"}}}`
	gVisorTaint = `{"key":"sandbox.gke.io/runtime","value":"gvisor","effect":"NO_SCHEDULE"}`
)

func poolBody(perZone int, patches ...string) string {
	return `{"nodePool":` + merged(fmt.Sprintf(`{"name":"n","initialNodeCount":%d}`, perZone), patches...) + `}`
}

// operate sends a GKE write and returns its operation after all has settled.
func (c *cloud) operate(request, body string) doc {
	c.t.Helper()
	op := c.call(request, body).want("status", "PENDING")
	c.settle()
	return c.poll(op).want("status", "DONE")
}

func (c *cloud) pool(perZone int, patches ...string) {
	c.t.Helper()
	c.operate("POST "+pools, poolBody(perZone, patches...)).want("error", absent)
}

func (c *cloud) backingGroup(index int) doc {
	c.t.Helper()
	return c.get(strings.TrimPrefix(c.get(pool).text(fmt.Sprint("instanceGroupUrls.", index)), link))
}

func TestAClusterExistsOnFirstMention(t *testing.T) {
	c := newCloud(t)
	c.get("/v1/projects/p/locations/-/clusters").want("clusters", absent)
	c.get("/container"+cluster).want("locations", `["us-west1-a","us-west1-b","us-west1-c"]`, "nodePools.0.status", "RUNNING", "currentNodeCount", "3")
	c.get(cluster).want("legacyAbac", "{}", "shieldedNodes.enabled", "true", "nodeConfig.machineType", "e2-medium",
		"networkConfig.network", "projects/p/global/networks/default", "networkConfig.subnetwork", "projects/p/regions/us-west1/subnetworks/default")
	c.wantZones("default-pool", "abc")
	c.wantResources("clusters/c", "nodePools/default-pool")

	c.get("/v1/projects/p/locations/us-east1-b/clusters/z/nodePools").want("nodePools.0.locations", `["us-east1-b"]`)
	c.get("/v1/projects/p/locations/-/clusters").want("clusters.1.name", "z")
	c.get("/v1/projects/p/locations/us-west1/clusters").want("clusters.1", absent)
	wantError(t, c.scale("default-pool", 2), "pick one")
	c.must(c.scale("z/default-pool", 2))

	c.try("GET "+pool, "").refused(404, "notFound", `node pool "n" not found`).want("error.status", "NOT_FOUND")
	c.try("GET /v1/projects/p/locations/nowhere/clusters/c", "").refused(400, "badRequest", "nowhere")
	c.try("DELETE "+cluster, "").refused(400, "badRequest", "does not implement")
}

func TestPoolLifecycle(t *testing.T) {
	c := newCloud(t)
	op := c.call("POST "+pools, poolBody(2, `{"locations":["us-west1-c","us-west1-b"]}`)).want("operationType", "CREATE_NODE_POOL")
	c.try("POST "+pools, poolBody(2)).refused(409, "alreadyExists", "nodePools/n")
	c.pass(operationTime)
	c.poll(op).want("status", "RUNNING")
	c.get(pool).want("status", "PROVISIONING")
	c.pass(bootTime)
	c.poll(op).want("status", "DONE", "error", absent)
	c.wantZones("n", "bbcc")
	c.get(pool).want("status", "RUNNING", "management.autoRepair", "true", "upgradeSettings.maxSurge", "1", "autoscaling", absent).at("config").want(
		"machineType", "e2-medium", "diskSizeGb", "100", "bootDisk.sizeGb", "100", "diskType", "pd-balanced", "imageType", "COS_CONTAINERD",
		"metadata.disable-legacy-endpoints", "true", "resourceLabels.goog-gke-node-pool-provisioning-model", "on-demand", "spot", absent)

	backing := c.backingGroup(0).want("targetSize", "2", "zone", link+"zones/us-west1-c")
	c.get("aggregated/instanceGroupManagers").mentions("items.zones/us-west1-c", backing.text("name"))
	if units, _ := c.control.Units(t.Context()); len(units) != 2 || units[1].Platform != "gke" || units[1].Target != 4 {
		t.Errorf("units are %v, want two pools and none of their groups", units)
	}

	c.operate("POST "+pool+":setSize", `{"nodeCount":1}`).want("operationType", "SET_NODE_POOL_SIZE")
	c.wantZones("n", "bc")
	c.operate("POST "+pool+":setManagement", `{"management":{"autoUpgrade":true,"autoRepair":false}}`)
	c.get(pool).want("initialNodeCount", "1", "management", `{"autoUpgrade":true}`)

	c.operate("PUT "+pool, `{"locations":["us-west1-a","us-west1-b"]}`)
	c.wantZones("n", "ab")

	op = c.call("DELETE "+pool, "")
	c.get(pool).want("status", "STOPPING")
	c.settle()
	c.poll(op).want("status", "DONE")
	c.wantResources("clusters/c", "nodePools/default-pool")
	for _, left := range []string{"aggregated/instanceGroupManagers", "aggregated/instanceTemplates", "aggregated/instances"} {
		if list := c.get(left); strings.Contains(string(list.raw), "gke-c-n-") {
			t.Errorf("the pool left something behind: %s", list.raw)
		}
	}
	c.get("/v1/projects/p/locations/us-west1/operations").want("operations.4.operationType", "DELETE_NODE_POOL")
}

func TestPoolRules(t *testing.T) {
	c := newCloud(t)
	for want, patch := range map[string]string{
		"Node_pool.name":          `{"name":"` + strings.Repeat("n", 41) + `"}`,
		"initial_node_count":      `{"initialNodeCount":-1}`,
		"distinct zones":          `{"locations":["us-east1-b"]}`,
		"exclude the per-zone":    `{"autoscaling":{"enabled":true,"maxNodeCount":2,"totalMaxNodeCount":6}}`,
		"at least the minimum":    `{"autoscaling":{"enabled":true,"minNodeCount":3,"maxNodeCount":2}}`,
		"at least one must":       `{"upgradeSettings":{"maxSurge":0}}`,
		"NO_SCHEDULE":             `{"config":{"taints":[{"key":"a","effect":"NoSchedule"}]}}`,
		`"user-data" is reserved`: `{"config":{"metadata":{"user-data":"x"}}}`,
		"resource labels":         `{"config":{"resourceLabels":{"A":"b"}}}`,
		"spot and preemptible":    `{"config":{"spot":true,"preemptible":true}}`,
		"needs the image type":    merged(gVisor, `{"config":{"imageType":"UBUNTU_CONTAINERD"}}`),
		"are managed by GKE":      merged(gVisor, `{"config":{"taints":[`+gVisorTaint+`]}}`),
		"not a subnetwork in":     `{"networkConfig":{"subnetwork":"regions/us-east1/subnetworks/s"}}`,
		`"description"`:           `{"description":"mine"}`,
	} {
		c.try("POST "+pools, poolBody(1, patch)).want("error.code", "400", "error.status", "INVALID_ARGUMENT").mentions("error.message", want)
	}
	c.wantResources("clusters/c", "nodePools/default-pool")

	c.pool(0)
	c.try("PUT "+pool, `{}`).refused(400, "badRequest", "At least one field")
	c.try("PUT "+pool, `{"spot":true}`).refused(400, "invalid", `"spot"`)
	c.try("PUT "+pool, `{"labels":{"labels":{"a":"b"}},"machineType":"e2-small"}`).refused(400, "badRequest", "one kind of change")
	stale := fmt.Sprintf(`{"etag":%q,"tags":{"tags":["web"]}}`, c.get(pool).text("etag"))
	c.operate("PUT "+pool, stale)
	c.try("PUT "+pool, stale).want("error.code", "409", "error.status", "ABORTED")
}

func TestGKEKeepsItsOwnLabelsAndTaints(t *testing.T) {
	c := newCloud(t)
	c.pool(0, gVisor, `{"config":{"spot":true,"labels":{"a":"b"},"taints":[{"key":"a","effect":"NO_EXECUTE"}]},"autoscaling":{"enabled":true,"maxNodeCount":1}}`)
	c.get(pool).want("config.taints.1", gVisorTaint, "autoscaling.locationPolicy", "ANY")
	c.try("PUT "+pool, `{"taints":{"taints":[`+gVisorTaint+`]}}`).refused(400, "badRequest", "managed by GKE")
	for _, clearing := range []string{`{"taints":{}}`, `{"labels":{}}`, `{"resourceLabels":{}}`} {
		c.operate("PUT "+pool, clearing)
	}
	c.get(pool).at("config").want(
		"taints", "["+gVisorTaint+"]", "labels", `{"sandbox.gke.io/runtime":"gvisor"}`, "resourceLabels", `{"goog-gke-node-pool-provisioning-model":"spot"}`)
}

func TestOnlyRollingFieldsReplaceNodes(t *testing.T) {
	for _, tc := range []struct {
		update, path, want string
		rolls              bool
	}{
		{`{"labels":{"labels":{"a":"b"}}}`, "config.labels.a", "b", false},
		{`{"taints":{"taints":[{"key":"a","effect":"NO_SCHEDULE"}]}}`, "config.taints.0.key", "a", false},
		{`{"tags":{"tags":["web"]},"imageType":"COS_CONTAINERD","nodeVersion":"-"}`, "config.tags.0", "web", false},
		{`{"resourceManagerTags":{"tags":{"a":"b"}}}`, "config.resourceManagerTags.tags.a", "b", false},
		{`{"resourceLabels":{"labels":{"a":"b"}}}`, "config.resourceLabels.a", "b", true},
		{`{"machineType":"e2-small","diskSizeGb":"50"}`, "config.bootDisk.sizeGb", "50", true},
		{`{"imageType":"ubuntu_containerd"}`, "config.imageType", "UBUNTU_CONTAINERD", true},
		{`{"nodeVersion":"1.34.4-gke.1000000"}`, "version", "1.34.4-gke.1000000", true},
		{`{"kubeletConfig":{"podPidsLimit":"2048"}}`, "config.kubeletConfig.podPidsLimit", "2048", true},
		{`{"linuxNodeConfig":{"cgroupMode":"CGROUP_MODE_V2"}}`, "config.linuxNodeConfig.cgroupMode", "CGROUP_MODE_V2", true},
		{`{"workloadMetadataConfig":{"mode":"GKE_METADATA"}}`, "config.workloadMetadataConfig.mode", "GKE_METADATA", true},
	} {
		t.Run(tc.path, func(t *testing.T) {
			c := newCloud(t)
			c.pool(2)
			before, template := c.running("n"), c.backingGroup(0).text("instanceTemplate")
			replaced := map[bool]int{true: 6}[tc.rolls]
			c.operate("PUT "+pool, tc.update).want("operationType", "UPGRADE_NODES", "error", absent,
				"progress.metrics.0.intValue", fmt.Sprint(replaced), "progress.metrics.3.intValue", fmt.Sprint(replaced))
			c.get(pool).want(tc.path, tc.want, "status", "RUNNING")
			c.wantZones("n", "aabbcc")
			if got := 6 - c.survivors("n", before); got != replaced {
				t.Errorf("%d nodes were replaced, want %d", got, replaced)
			}
			c.backingGroup(0).want("status.versionTarget.isReached", "true")
			c.try("GET "+strings.TrimPrefix(template, link), "").refused(404, "notFound", "")

			before = c.running("n")
			c.operate("PUT "+pool, tc.update)
			if c.survivors("n", before) != 6 {
				t.Error("repeating the update replaced nodes")
			}
		})
	}
}

func TestAPoolRollsWithinItsUpgradeSettings(t *testing.T) {
	c := newCloud(t)
	c.pool(4, `{"locations":["us-west1-a"]}`)
	c.operate("PUT "+pool, `{"upgradeSettings":{"maxSurge":2}}`)
	c.call("PUT "+pool, `{"machineType":"e2-small"}`)
	c.get(pool).want("status", "RECONCILING")
	if fewest, most := c.watch("n"); fewest != 4 || most != 6 {
		t.Errorf("the pool had between %d and %d nodes, want 4 and 6", fewest, most)
	}
	if got := c.running("n")[0].Type; got != "e2-small" {
		t.Errorf("a new node is %s", got)
	}
}

func TestPoolAutoscaling(t *testing.T) {
	c := newCloud(t)
	c.pool(0, `{"locations":["us-west1-c","us-west1-a","us-west1-b"],"autoscaling":{"enabled":true,"minNodeCount":1,"maxNodeCount":3}}`)
	c.wantZones("n", "")
	wantError(t, c.scale("n", 10), "between 3 and 9")
	c.must(c.scale("n", 7))
	c.settle()
	c.wantZones("n", "aaabbcc")
	wantError(t, c.scale("n", 2), "between 3 and 9")
	c.must(c.scale(c.backingGroup(0).text("name"), 3))
	c.settle()
	c.wantZones("n", "aaabbccc")
	c.get(pool).want("initialNodeCount", absent)

	c.operate("POST "+pool+":setAutoscaling", `{"autoscaling":{"enabled":true,"totalMaxNodeCount":6}}`)
	c.wantZones("n", "aabbcc")
	c.operate("PUT "+cluster, `{"update":{"desiredNodePoolId":"n","desiredNodePoolAutoscaling":{"enabled":true,"minNodeCount":4,"maxNodeCount":5}}}`)
	c.get(pool).want("autoscaling", `{"enabled":true,"minNodeCount":4,"maxNodeCount":5,"locationPolicy":"BALANCED"}`)
	c.wantZones("n", "aabbcc")
	c.operate("POST "+pool+":setAutoscaling", `{"autoscaling":{"enabled":false}}`)
	c.get(pool).want("autoscaling", `{}`)
}

func TestAClusterRunsOneOperationAtATime(t *testing.T) {
	c := newCloud(t)
	upgrade := c.call("POST "+cluster+":updateMaster", `{"masterVersion":"1.36"}`)
	c.pass(2 * bootTime)
	c.try("POST "+pools, poolBody(1)).refused(400, "failedPrecondition", upgrade.text("name")).want("error.details.0.reason", "CLUSTER_ALREADY_HAS_OPERATION")
	c.get(cluster).want("status", "RECONCILING")
	c.call("POST /v1/projects/p/locations/us-west1/clusters/other/nodePools", poolBody(1))
	c.settle()
	c.pool(1)
	c.get(pool).want("version", "1.36")
}

func TestAFailedCreateLeavesThePoolTrying(t *testing.T) {
	for code, limit := range map[string]func(*cloud){
		"GCE_STOCKOUT":       func(c *cloud) { c.stockout(zoneC) },
		"GCE_QUOTA_EXCEEDED": func(c *cloud) { c.must(c.control.Quota(t.Context(), "us-west1", 5)) },
	} {
		t.Run(code, func(t *testing.T) {
			c := newCloud(t)
			limit(c)
			c.operate("POST "+pools, poolBody(1)).want("error.code", "8").mentions("error.message", "Not all instances running in IGM").mentions("error.message", "["+code+"]")
			c.wantZones("n", "ab")

			c.restock(zoneC)
			c.must(c.control.Quota(t.Context(), "us-west1", -1))
			c.settle()
			c.wantZones("n", "abc")
			c.get(pool).want("status", "ERROR", "conditions.0.code", code)
			c.operate("DELETE "+pool, "").want("error", absent)
		})
	}
}

func TestAStockoutFailsARollAndSparesTheOldNodes(t *testing.T) {
	c := newCloud(t)
	c.pool(1)
	c.stockout(zoneA)
	c.operate("PUT "+pool, `{"machineType":"e2-small"}`).mentions("error.message", "GCE_STOCKOUT").want("progress.metrics.1", `{"name":"NODES_FAILED","intValue":"1"}`)
	c.wantZones("n", "abc")
	c.backingGroup(0).want("status.versionTarget.isReached", "false")
}

func TestAnInjectedFailureChangesNoPool(t *testing.T) {
	c := newCloud(t)
	c.inject(sandbox.Fault{Kind: sandbox.FaultOperation, Call: "nodePools.create"})
	c.operate("POST "+pools, poolBody(1)).want("error.code", "13")
	c.wantResources("clusters/c", "nodePools/default-pool")
}

func TestPoolLimits(t *testing.T) {
	c := newCloud(t)
	for want, config := range map[string]string{
		"at least 12 GB":      `{"diskSizeGb":11}`,
		"custom image type":   `{"nodeImageConfig":{"image":"gke-1349-cos","imageProject":"gke-node-images"}}`,
		"1024 characters":     `{"labels":{"a":"` + strings.Repeat("x", 1024) + `"}}`,
		"at most 32768 bytes": `{"metadata":{"a":"` + strings.Repeat("x", 32<<10+1) + `"}}`,
	} {
		c.try("POST "+pools, poolBody(1, `{"config":`+config+`}`)).refused(400, "badRequest", want)
	}
}
