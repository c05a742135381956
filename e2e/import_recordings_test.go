package e2e

import (
	"fmt"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/drover-project/drover/internal/cloud/doc"
)

// googleRecording returns replies of the real services, which lie beside the checkout.
func googleRecording(t *testing.T, number string) string {
	names, err := filepath.Glob(filepath.Join(sharedPath(t, "facts/google-recordings"), number+"-*"))
	must(t, err)
	data, err := os.ReadFile(names[0])
	must(t, err)
	return strings.NewReplacer("${projectId}", "demo", "${uniqueId}", "x", "${subnetworkID}", "nodes", `"000000000000000000000"`, `"1"`).Replace(string(data))
}

func recordedJSON(t *testing.T, number string, path ...string) string {
	n, err := doc.Parse([]byte(googleRecording(t, number)))
	must(t, err)
	return string(n.Get(path...).JSON())
}

// recordedGets returns the bodies of a log's successful GETs whose URL holds part.
func recordedGets(t *testing.T, number, part string) (bodies []string) {
	for exchange := range strings.SplitSeq(googleRecording(t, number), "\n---\n") {
		request, reply, ok := strings.Cut(strings.TrimSpace(exchange), "\n\n200 OK\n")
		if _, body, _ := strings.Cut(reply, "\n\n"); ok && strings.HasPrefix(request, "GET ") && strings.Contains(request, part) {
			bodies = append(bodies, body)
		}
	}
	return bodies
}

func aggregated(kind, items string) string {
	return fmt.Sprintf(`{"items": {"global": {%q: %s}}}`, kind, items)
}

// replayWorld answers a request by the end of its path. Other lists are empty, and other resources absent.
func replayWorld(t *testing.T, replies map[string]string) *world {
	w := offlineWorld(t)
	w.tap = &tap{cloud: http.HandlerFunc(func(out http.ResponseWriter, r *http.Request) {
		reply, ok := "{}", false
		for end, recorded := range replies {
			if strings.HasSuffix(r.URL.Path, end) {
				reply, ok = recorded, true
			}
		}
		if !ok && r.Method == http.MethodGet && !strings.Contains(r.URL.Path, "/aggregated/") {
			out.WriteHeader(http.StatusNotFound)
		}
		_, _ = fmt.Fprint(out, reply) // a failure shows in the client
	})}
	server := httptest.NewServer(w.tap)
	t.Cleanup(server.Close)
	w.env = append(w.env, "GOOGLE_OAUTH_ACCESS_TOKEN=made-up",
		"CLOUDSDK_API_ENDPOINT_OVERRIDES_COMPUTE="+server.URL, "CLOUDSDK_API_ENDPOINT_OVERRIDES_CONTAINER="+server.URL)
	return w
}

// wantOneChange edits the imported file, and wants the plan to change that field alone.
func (w *world) wantOneChange(file, old, with, field string) {
	w.t.Helper()
	wantText(w.t, file, old)
	w.write(strings.Replace(file, old, with, 1))
	var fields []string
	for _, step := range w.plan().Steps {
		for _, change := range step.Changes {
			if change.Field != "template" {
				fields = append(fields, change.Field)
			}
		}
	}
	if len(fields) != 1 || fields[0] != field {
		w.t.Errorf("%q changes %v", with, fields)
	}
}

func TestRecordedRegionalMIGImports(t *testing.T) {
	t.Parallel()
	w := replayWorld(t, map[string]string{
		"instanceGroupManagers":                   aggregated("instanceGroupManagers", recordedJSON(t, "04", "items")),
		"instanceTemplates":                       aggregated("instanceTemplates", recordedJSON(t, "06", "items")),
		"Managers/mig-bridge-manager-us-central1": recordedJSON(t, "04", "items", "0"),
		"machineTypes/e2-medium":                  `{"name": "e2-medium"}`,
	})
	file := w.importLive("gce", "--project", "gcpdiag-apigee1-aaaa", "--region", "us-central1").File
	w.wantOneChange(file, "sizeGB: 20", "sizeGB: 30", "disk.sizeGB")
	w.wantOneChange(file, "e2-small", "e2-medium", "machineType")
	w.wantOneChange(file, "https-server", "ssh", "networkTags")
	w.wantOneChange(file, "port: 443", "port: 8443", "namedPorts")
}

func TestRecordedZonalMIGImportsWithItsOldAutoscaler(t *testing.T) {
	t.Parallel()
	template := strings.ReplaceAll(recordedJSON(t, "09", "0", "body", "items"), "instance-template-to-delete", "instance-template-1")
	w := replayWorld(t, map[string]string{
		"instanceGroupManagers": aggregated("instanceGroupManagers", recordedJSON(t, "10", "0", "body", "items")),
		"instanceTemplates":     aggregated("instanceTemplates", template),
		"autoscalers":           recordedJSON(t, "08", "0", "body"),
	})
	file := w.importLive("gce", "--project", "cloud-custodian", "--region", "us-central1").File
	w.wantOneChange(file, "max: 10", "max: 4", "max")
	w.wantOneChange(file, "sizeGB: 10", "sizeGB: 30", "disk.sizeGB")
}

func TestRecordedPoolsImport(t *testing.T) {
	t.Parallel()
	flags := []string{"gke", "--project", "demo", "--location", "us-central1-a", "--cluster", "main"}
	for _, number := range []string{"01", "02", "03"} {
		for read := range 2 {
			w := replayWorld(t, map[string]string{
				"nodePools":             `{"nodePools": [` + recordedGets(t, number, "/nodePools/")[read] + `]}`,
				"instanceGroupManagers": aggregated("instanceGroupManagers", "["+recordedGets(t, number, "/instanceGroupManagers/")[read]+"]"),
			})
			if number == "01" {
				// GKE made this pool with a min of 1 and no nodes.
				wantText(t, w.run(0, append([]string{"import"}, flags...)...).stderr.String(), "the plan is not empty: apply would resize", "0 is below the min of 1")
				continue
			}
			file := w.importLive(flags...).File
			w.wantOneChange(file, "sizeGB: 100", "sizeGB: 50", "disk.sizeGB")
			w.wantOneChange(file, "maxSurge: 1", "maxSurge: 2", "rollout.maxSurge")
		}
	}
}
