package gke_test

import (
	"encoding/json"
	"fmt"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/drover-project/drover/internal/apply"
	"github.com/drover-project/drover/internal/cloud"
	"github.com/drover-project/drover/internal/cloud/gke"
	"github.com/drover-project/drover/internal/plan"
)

// recorded returns the bodies of a recording's successful GETs whose URL holds part.
func recorded(t *testing.T, number, part string) []string {
	t.Helper()
	names, err := filepath.Glob("../../../../shared/facts/google-recordings/" + number + "-*")
	must(t, err)
	if len(names) == 0 {
		t.Skip("the recordings of the real service are absent")
	}
	data, err := os.ReadFile(names[0])
	must(t, err)
	var bodies []string
	for exchange := range strings.SplitSeq(strings.NewReplacer("${projectId}", "demo", "${uniqueId}", "x", "${subnetworkID}", "nodes").Replace(string(data)), "\n---\n") {
		request, reply, ok := strings.Cut(strings.TrimSpace(exchange), "\n\n200 OK\n")
		if _, body, _ := strings.Cut(reply, "\n\n"); ok && strings.HasPrefix(request, "GET ") && strings.Contains(request, part) {
			bodies = append(bodies, strings.ReplaceAll(body, `"000000000000000000000"`, `"1"`))
		}
	}
	return bodies
}

// replay serves one pool and the MIGs given, and nothing else.
func replay(t *testing.T, pool string, migs ...string) string {
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		switch {
		case strings.HasSuffix(r.URL.Path, "/nodePools"):
			_, _ = fmt.Fprintf(w, `{"nodePools": [%s]}`, pool)
		case strings.Contains(r.URL.Path, "/nodePools/"):
			_, _ = fmt.Fprint(w, pool)
		case strings.HasSuffix(r.URL.Path, "/aggregated/instanceGroupManagers"):
			_, _ = fmt.Fprintf(w, `{"items": {"zones/us-central1-a": {"instanceGroupManagers": [%s]}}}`, strings.Join(migs, ","))
		case strings.HasSuffix(r.URL.Path, "/aggregated/backendServices"):
			_, _ = fmt.Fprint(w, "{}")
		default:
			http.NotFound(w, r)
		}
	}))
	t.Cleanup(server.Close)
	return server.URL
}

func planAdopted(t *testing.T, url, pool, settings string) (*plan.Plan, error) {
	var named struct{ Name string }
	must(t, json.Unmarshal([]byte(pool), &named))
	text := strings.ReplaceAll(file("name: web, zones: [us-west1-a], adopt: ["+named.Name+"], "+settings), "us-west1", "us-central1")
	provider, planner := open(t, url, text, plan.Options{})
	return (&apply.Executor{Provider: provider, Planner: planner}).Prepare(t.Context())
}

func TestRecordingsShowNoFalseDrift(t *testing.T) {
	const (
		logging = "loggingConfig: {variantConfig: {variant: DEFAULT}}"
		first   = "sizePerZone: {min: 1, max: 3}, taints: ['originalKey=originalValue:NoSchedule'], gke: {raw: {config: {" + logging + "}}}"
		subnet  = "gke: {scopes: [trace.append, servicecontrol, service.management.readonly, devstorage.read_only], raw: {networkConfig: " +
			"{enablePrivateNodes: false, subnetwork: 'https://www.googleapis.com/compute/v1/projects/demo/regions/us-central1/subnetworks/nodes'}}}"
		swapOn  = "size: 1, machineTypes: [e2-medium], gke: {raw: {config: {linuxNodeConfig: {swapConfig: {enabled: true, bootDiskProfile: {swapSizePercent: 10}}}}}}"
		swapOff = "size: 1, disk: {sizeGB: 100, type: pd-balanced}, image: cos_containerd, gke: {raw: {config: {linuxNodeConfig: {swapConfig: {enabled: false}}}}}"
	)
	for _, c := range []struct {
		recording string
		read      int
		settings  string
		changes   string
	}{
		// GKE made this pool with a min of 1 and no nodes.
		{"01", 0, first, "size: 0 → 1"},
		{"01", 1, "sizePerZone: {min: 1, max: 5}, taints: ['newKey=newValue:NoSchedule'], rollout: {maxSurge: 1, maxUnavailable: 0}", "size: 0 → 1"},
		{"02", 0, "size: 1, " + subnet, ""},
		{"02", 1, "size: 2, " + subnet, ""},
		{"03", 0, swapOn, ""},
		{"03", 0, swapOff, "config.linuxNodeConfig.swapConfig.enabled: true → false"},
		{"03", 1, swapOff, ""},
	} {
		t.Run(fmt.Sprint(c.recording, "/", c.read), func(t *testing.T) {
			pool, mig := recorded(t, c.recording, "/nodePools/")[c.read], recorded(t, c.recording, "/instanceGroupManagers/")[c.read]
			p, err := planAdopted(t, replay(t, pool, mig), pool, c.settings)
			must(t, err)
			wantEqual(t, "changes", changes(p), c.changes)
		})
	}
}

func TestMissingMIGIsAnErrorUnlessThePoolIsGoing(t *testing.T) {
	const pool = `{"name": "old", "status": "RUNNING", "locations": ["us-central1-a"],
		"instanceGroupUrls": ["https://www.googleapis.com/compute/v1/projects/demo/zones/us-central1-a/instanceGroupManagers/gke-old-grp"]}`
	_, err := planAdopted(t, replay(t, pool), pool, "size: 1")
	wantEqual(t, "kind", cloud.KindOf(err), cloud.Partial)
	wantText(t, fmt.Sprint(err), "gke-old-grp in us-central1-a does not exist")

	p, err := planAdopted(t, replay(t, strings.Replace(pool, "RUNNING", "STOPPING", 1)), pool, "size: 1")
	must(t, err)
	wantEqual(t, "deleting", p.Groups[0].Units[0].Have.Deleting, true)
}

func TestEndpointAndTokenComeFromTheEnvironment(t *testing.T) {
	asked := make(chan string, 4)
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		asked <- r.URL.Path + " " + r.Header.Get("Authorization")
		_, _ = fmt.Fprint(w, "{}")
	}))
	defer server.Close()
	t.Setenv("GOOGLE_OAUTH_ACCESS_TOKEN", "made-up")
	t.Setenv("GCE_METADATA_HOST", "127.0.0.1:1")
	t.Setenv("CLOUDSDK_API_ENDPOINT_OVERRIDES_COMPUTE", server.URL+"/compute/v1/")
	t.Setenv("CLOUDSDK_API_ENDPOINT_OVERRIDES_CONTAINER", server.URL)
	f := load(t, file(elastic))
	provider, err := gke.Open(t.Context(), f, cloud.Options{Pace: quick})
	must(t, err)
	_, err = provider.Read(t.Context(), cloud.ForPlan)
	must(t, err)
	wantEqual(t, "request", <-asked, "/v1/projects/demo/locations/us-west1/clusters/main Bearer made-up")
	wantEqual(t, "request", <-asked, "/compute/v1/projects/demo/aggregated/backendServices Bearer made-up")
	wantEqual(t, "request", <-asked, "/v1/projects/demo/locations/us-west1/clusters/main/nodePools Bearer made-up")
}
