package google_test

import (
	"fmt"
	"net/url"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/drover-project/drover/internal/sandbox"
)

func TestOperationsRunInTheirResourcesScope(t *testing.T) {
	c := newCloud(t)
	for _, step := range []struct{ collection, body, scope string }{
		{templates, templateBody("v1"), "global"},
		{zonal, groupBody(0), "zones/us-west1-b"},
		{regional, groupBody(0), "regions/us-west1"},
	} {
		op := c.call("POST "+step.collection, step.body).want("status", "RUNNING", "progress", "0", "endTime", absent)
		path := step.scope + "/operations/" + op.text("name")
		c.call("POST "+path+"/wait", "").want("status", "RUNNING", "selfLink", link+path)
		c.pass(operationTime)
		c.call("POST "+path+"/wait", "").want("status", "DONE", "progress", "100", "error", absent)
		c.get(step.scope+"/operations").want("items.0.name", op.text("name"), "items.1", absent)
		c.get(strings.TrimPrefix(op.text("targetLink"), link)).want("id", op.text("targetId"))
		c.try("GET zones/us-east1-b/operations/"+op.text("name"), "").refused(404, "notFound", "was not found")
	}
	c.get("aggregated/operations").want("items.global.operations.0.status", "DONE")
	c.pass(25 * time.Hour)
	c.get("global/operations").want("items", absent)
}

func TestARepeatedRequestIDDoesNothingNew(t *testing.T) {
	c := newCloud(t)
	g := c.group(zonal, 3)
	const id = "82a1b31b-6373-4331-9530-2246f3476861"
	request := "POST " + g + "/createInstances?requestId=" + id
	first := c.write(request, `{"instances":[{"name":"extra"}]}`).want("clientOperationId", id)
	c.call(request, `{"instances":[{"name":"extra"}]}`).want("name", first.text("name"))
	c.get(g).want("targetSize", "4")
	c.try("POST "+g+"/resize?size=1&requestId=00000000-0000-0000-0000-000000000000", "").refused(400, "invalid", "requestId")
}

func TestABusyResourceIsNotReady(t *testing.T) {
	c := newCloud(t)
	c.call("POST "+templates, templateBody("v1"))
	c.try("POST "+templates, templateBody("v1")).refused(409, "alreadyExists", "projects/p/global/instanceTemplates/v1")
	c.try("POST "+zonal, groupBody(1)).refused(400, "resourceNotReady", "instanceTemplates/v1")
	c.pass(operationTime)
	c.call("POST "+zonal, groupBody(1))
	c.try("POST "+zonal+"/g/resize?size=2", "").refused(400, "resourceNotReady", "instanceGroupManagers/g")
	c.settle()

	c.call("DELETE "+zonal+"/g", "")
	c.get(zonal+"/g").want("status.isStable", "false", "currentActions.deleting", "1")
	c.pass(operationTime)
	c.try("GET "+zonal+"/g", "").refused(404, "notFound", "was not found")
	c.get("zones/us-west1-b/instances").want("items", absent)
}

func TestPatchMergesAndHonoursTheFingerprint(t *testing.T) {
	c := newCloud(t)
	g := c.group(regional, 3, balanced, `{"targetPools":["regions/us-west1/targetPools/a","regions/us-west1/targetPools/b"],
		"instanceFlexibilityPolicy":{"instanceSelections":{"old":{"machineTypes":["n2-standard-2"]},"kept":{"machineTypes":["e2-small"],"rank":0}}}}`)
	patch := fmt.Sprintf(`{"fingerprint":%q,"targetPools":["regions/us-west1/targetPools/c"],"updatePolicy":{"maxSurge":{"fixed":0}},
		"instanceFlexibilityPolicy":{"instanceSelections":{"old":null}}}`, c.get(g).text("fingerprint"))
	c.write("PATCH "+g, patch)
	c.get(g).want(
		"targetSize", "3",
		"targetPools", `["`+link+`regions/us-west1/targetPools/c"]`,
		"updatePolicy.maxSurge.fixed", "0", "updatePolicy.maxUnavailable.fixed", "3",
		"instanceFlexibilityPolicy.instanceSelections.old", absent,
		"instanceFlexibilityPolicy.instanceSelections.kept.rank", "0")
	c.try("PATCH "+g, patch).refused(412, "conditionNotMet", "fingerprint")

	before := c.get(g)
	c.must(c.scale("g", 5))
	c.try("PATCH "+g, string(before.raw)).refused(412, "conditionNotMet", "fingerprint")
}

func (c *cloud) listNames(path, itemsKey string) (names []string, pages int) {
	c.t.Helper()
	for token := ""; token != absent; pages++ {
		page := c.get(path + "pageToken=" + token)
		for _, item := range page.list(itemsKey) {
			names = append(names, item.text("name"))
		}
		token = page.text("nextPageToken")
	}
	return names, pages
}

func TestListsArePagedAndFiltered(t *testing.T) {
	c := newCloudWith(t, sandbox.Options{PageSize: 2})
	c.get(templates).want("items", absent, "kind", "compute#instanceTemplateList")
	all := []string{"a1", "a2", "b1", "b2", "c1"}
	for _, name := range slices.Backward(all) {
		c.template(name)
	}
	c.write("POST /compute/v1/projects/p/regions/us-west1/instanceTemplates", templateBody("regional"))
	c.call("POST /compute/v1/projects/p2/"+templates, templateBody("foreign"))

	if names, pages := c.listNames(templates+"?", "items"); !slices.Equal(names, all) || pages != 3 {
		t.Errorf("got %v in %d pages", names, pages)
	}
	if names, pages := c.listNames("aggregated/instanceTemplates?maxResults=1&", "items.global.instanceTemplates"); !slices.Equal(names, all) || pages != 6 {
		t.Errorf("aggregated: got %v in %d pages", names, pages)
	}
	for filter, want := range map[string]string{`name eq a.*`: "a1 a2", `name eq 1`: "", `(name = "b1")`: "b1", `name!=b1`: "a1 a2 b2 c1", `name ne '.1'`: "a2 b2"} {
		if names, _ := c.listNames(templates+"?filter="+url.QueryEscape(filter)+"&", "items"); strings.Join(names, " ") != want {
			t.Errorf("filter %s: got %v, want %s", filter, names, want)
		}
	}
	for _, query := range []string{"filter=labels.a%3Db", "filter=name%3Da*", "filter=name+eq+a+OR+name+eq+b", "filter=name+eq+(", "orderBy=creationTimestamp+desc", "maxResults=501", "pageToken=junk"} {
		c.try("GET "+templates+"?"+query, "").refused(400, "invalid", "Invalid value")
	}
}

func TestAggregatedListsOwnUpToUnreachableScopes(t *testing.T) {
	c := newCloud(t)
	c.group(zonal, 1)
	c.group(regional, 1)
	c.get("aggregated/instanceGroupManagers").want(
		"items.zones/us-west1-b.instanceGroupManagers.0.name", "g",
		"items.regions/us-west1.instanceGroupManagers.0.name", "g",
		"items.zones/us-central1-a.warning.code", "NO_RESULTS_ON_PAGE",
		"unreachables", absent)

	c.inject(sandbox.Fault{Kind: sandbox.FaultUnreachable, Scope: "regions/us-west1"})
	c.get("aggregated/instanceGroupManagers").want(
		"items.zones/us-west1-b.instanceGroupManagers.0.name", "g",
		"items.regions/us-west1.instanceGroupManagers", absent,
		"items.regions/us-west1.warning.code", "UNREACHABLE",
		"unreachables", `["regions/us-west1"]`)
	c.get("aggregated/instanceTemplates").want("warning.code", "PARTIAL_SUCCESS", "items.regions/us-west1.warning.code", "UNREACHABLE")
}

func TestInjectedFaultsAreWordedAsEachAPIWordsThem(t *testing.T) {
	c := newCloud(t)
	for _, tc := range []struct {
		kind    sandbox.FaultKind
		request string
		status  int
		reason  string
	}{
		{sandbox.FaultThrottled, "POST " + templates, 403, "rateLimitExceeded"},
		{sandbox.FaultDenied, "POST " + templates, 403, "forbidden"},
		{sandbox.FaultUnavailable, "POST " + templates, 503, "backendError"},
		{sandbox.FaultThrottled, "GET " + pools, 429, "rateLimitExceeded"},
		{sandbox.FaultDenied, "GET " + pools, 403, "forbidden"},
		{sandbox.FaultUnavailable, "GET " + pools, 503, "backendError"},
	} {
		c.inject(sandbox.Fault{Kind: tc.kind, Times: 1})
		c.try(tc.request, templateBody("v1")).refused(tc.status, tc.reason, "")
	}
	c.inject(sandbox.Fault{Kind: sandbox.FaultOperation, Times: 1})
	c.write("POST "+templates, templateBody("v1")).want("error.errors.0.code", "INTERNAL_ERROR", "httpErrorStatusCode", "503", "targetLink", link+templates+"/v1")
	c.wantResources()

	c.inject(sandbox.Fault{Kind: sandbox.FaultLostReply, Times: 1})
	if reply, err := c.send("POST "+templates, templateBody("v1")); err == nil {
		t.Errorf("got %s, want a dropped connection", reply.raw)
	}
	c.wantResources("instanceTemplates/v1")
}

func TestTheUnknownFailsLoudly(t *testing.T) {
	c := newCloud(t)
	g := c.group(zonal, 1)
	for _, request := range []string{
		"PUT " + g, "POST " + g + "/stopInstances", "GET " + g + "/resize", "POST " + g + "/delete", "PATCH " + templates + "/v1",
		"GET global/instanceGroupManagers", "GET global/firewalls", "PATCH zones/us-west1-b/autoscalers/a", "GET /compute/v1/projects",
	} {
		c.try(request, "").refused(400, "badRequest", "does not implement")
	}
	c.try("GET zones/nowhere/instances", "").refused(400, "invalid", "Unknown zone")
	for body, want := range map[string]string{
		`{"labels":{"a":"b"}}`: `"labels"`, `{"updatePolicy":{"minReadySec":1}}`: `"minReadySec"`, `{"targetSize":"x"}`: "targetSize", `[]`: "not a JSON object", `{`: "not a JSON object",
	} {
		c.try("PATCH "+g, body).refused(400, "invalid", want)
	}
}

func TestCallsAreNamedAsInTheDiscoveryDocuments(t *testing.T) {
	c := newCloud(t)
	for request, want := range map[string]string{
		"POST " + regional + "/g/listManagedInstances": "compute.regionInstanceGroupManagers.listManagedInstances read",
		"POST " + zonal + "/g/resize?size=1":           "compute.instanceGroupManagers.resize write",
		"PATCH regions/us-west1/autoscalers":           "compute.regionAutoscalers.patch write",
		"POST zones/us-west1-b/operations/o/wait":      "compute.zoneOperations.wait read",
		"GET aggregated/operations":                    "compute.globalOperations.aggregatedList read",
		"GET regions/us-west1/subnetworks/s":           "compute.subnetworks.get read",
		"POST " + pools + "/n:setSize":                 "container.projects.locations.clusters.nodePools.setSize write",
	} {
		c.try(request, "")
		log, err := c.control.Requests(t.Context())
		c.must(err)
		last := log[len(log)-1]
		if got := last.Call + map[bool]string{true: " write", false: " read"}[last.Write]; got != want {
			t.Errorf("%s is logged as %s, want %s", request, got, want)
		}
	}
}

func TestThingsExistOnFirstMention(t *testing.T) {
	c := newCloud(t)
	for _, path := range []string{"global/networks/n", "regions/us-west1/subnetworks/n", "global/healthChecks/n", "regions/us-west1/targetPools/n", "global/images/n", "zones/us-west1-b", "regions/us-west1"} {
		c.get(path).want("selfLink", link+path)
	}
	c.get("/compute/v1/projects/other").want("name", "other")

	dated := c.get("global/images/family/debian-12").want("family", "debian-12").text("name")
	c.get("global/images/"+dated).want("family", "debian-12", "status", "READY")
	c.wantResources()
	c.call("POST global/images", `{"name":"z-newer","family":"debian-12"}`)
	c.call("POST global/images", `{"name":"a-newest","family":"debian-12"}`)
	c.get("global/images/family/debian-12").want("name", "a-newest")
	c.get("global/images").want("items.1.name", "z-newer")
}
