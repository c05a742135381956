package google_test

import (
	"encoding/json"
	"errors"
	"io/fs"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"
)

// These tests give the sandbox what the real service was given, and look for
// every field of the real reply in the sandbox's.

const recordings = "../../../../shared/facts/google-recordings"

func recording(t *testing.T, name string) doc {
	t.Helper()
	raw, err := os.ReadFile(filepath.Join(recordings, name))
	if errors.Is(err, fs.ErrNotExist) {
		t.Skip("the recordings of the real service are not beside this checkout")
	}
	if err != nil {
		t.Fatal(err)
	}
	return doc{t, raw}
}

// shape adds each leaf of a JSON value to leaves, as "path type".
func shape(leaves map[string]bool, path string, raw json.RawMessage) map[string]bool {
	var object map[string]json.RawMessage
	var array []json.RawMessage
	switch {
	case json.Unmarshal(raw, &object) == nil:
		for key, value := range object {
			shape(leaves, strings.TrimPrefix(path+"."+key, "."), value)
		}
	case json.Unmarshal(raw, &array) == nil:
		for _, value := range array {
			shape(leaves, path+"[]", value)
		}
	case raw[0] == '"':
		leaves[path+" string"] = true
	case raw[0] == 't' || raw[0] == 'f':
		leaves[path+" boolean"] = true
	default:
		leaves[path+" number"] = true
	}
	return leaves
}

// covers fails for each leaf of recorded that d lacks, unless its path holds one of the exceptions.
func (d doc) covers(recorded doc, exceptions ...string) {
	d.t.Helper()
	if recorded.raw == nil {
		d.t.Fatal("the recording lacks this reply")
	}
	have := shape(map[string]bool{}, "", d.raw)
	for _, leaf := range slices.Sorted(maps.Keys(shape(map[string]bool{}, "", recorded.raw))) {
		if !have[leaf] && !slices.ContainsFunc(exceptions, func(e string) bool { return strings.Contains(leaf, e) }) {
			d.t.Errorf("the real reply has %s; the sandbox's is %s", leaf, d.raw)
		}
	}
}

func TestComputeRepliesHaveTheRecordedShapes(t *testing.T) {
	c := newCloud(t)
	templateList := recording(t, "06-template-list.json")
	deletion, operations := recording(t, "09-template-delete.json"), recording(t, "07-operations.json")
	zonalLists := recording(t, "10-zonal-mig-list.json")

	c.write("POST "+templates, merged(templateList.text("items.0"), `{"name":"real"}`)).covers(operations.at("0"))
	c.get(templates).covers(templateList)
	c.call("DELETE "+templates+"/real", "").covers(deletion.at("1.body"))
	c.settle()
	c.try("GET "+templates+"/real", "").covers(deletion.at("2.body"))

	c.get(zonal).covers(zonalLists.at("1.body"))
	g := c.group(zonal, 1, `{"description":"d","autoHealingPolicies":`+zonalLists.text("0.body.items.0.autoHealingPolicies")+`}`)
	c.autoscaler(g, 1, 2, "ON")
	c.get(zonal).covers(zonalLists.at("0.body"))

	aggregated, recorded := c.get("aggregated/instanceGroupManagers"), recording(t, "05-mig-aggregated-list.json")
	aggregated.covers(recorded, "zones/europe-west4-a")
	aggregated.at("items.zones/us-west1-b").covers(recorded.at("items.zones/europe-west4-a"), "satisfiesPz")

	patching := recording(t, "08-autoscaler-patch.json")
	c.call("PATCH "+autoscalersOf(g)+"?autoscaler=a", `{"autoscalingPolicy":`+patching.text("2.body.items.0.autoscalingPolicy")+`}`).covers(patching.at("1.body"))
	c.get(autoscalersOf(g)).covers(patching.at("2.body"))

	const stranger = `{"instances":["zones/us-west1-b/instances/stranger"]}`
	c.write("POST "+g+"/deleteInstances?requestId=82a1b31b-6373-4331-9530-2246f3476861", stranger).covers(operations.at("3"), "targetId")

	c.autoscaler(c.group(regional, 2, `{"namedPorts":[{"name":"https","port":443}]}`), 2, 3, "ON")
	c.get(regional).covers(recording(t, "04-regional-mig-list.json"))
}

func TestRecordedGKEExchangesReplay(t *testing.T) {
	// Fields of the beta API, and ones that drover has no use for.
	exceptions := []string{"minReadySec", "isStateful", "serviceAccount", "satisfiesPz", "nodeImageConfig", "kubeletCertInfo", "progress.metrics"}
	placeholders := strings.NewReplacer("${projectId}", "p", "${uniqueId}", "x", "${subnetworkID}", "s", "https://container.googleapis.com/v1beta1", "/v1")

	for _, name := range []string{"01-gke-pool-lifecycle.http.log", "02-gke-pool-setsize.http.log", "03-gke-pool-roll.http.log"} {
		t.Run(name, func(t *testing.T) {
			c := newCloud(t)
			var operation, backingGroup string
			for exchange := range strings.SplitSeq(placeholders.Replace(string(recording(t, name).raw)), "\n---\n") {
				request, body, recorded := parseExchange(t, exchange)
				request = strings.ReplaceAll(request, "${operationID}", operation)
				if strings.Contains(request, "/instanceGroupManagers/") {
					request = "GET " + backingGroup
				}
				got := c.try(request, body)
				got.covers(recorded, exceptions...)
				for _, path := range []string{"status", "operationType", "error.message", "targetSize", "initialNodeCount", "autoscaling.maxNodeCount", "autoscaling.locationPolicy", "networkConfig.subnetwork", "config.machineType", "config.oauthScopes.5", "config.taints.0.key"} {
					if want := recorded.text(path); !strings.HasPrefix(want, "{") {
						got.want(path, want)
					}
				}
				if got.text("operationType") != absent {
					operation = got.text("name")
				}
				if url := got.text("instanceGroupUrls.0"); url != absent {
					backingGroup = strings.TrimPrefix(url, link)
				}
				c.settle()
			}
		})
	}
}

// parseExchange reads blocks that blank lines separate: the request's head,
// perhaps its body, the reply's head and the reply's body.
func parseExchange(t *testing.T, exchange string) (request, body string, reply doc) {
	t.Helper()
	blocks := strings.Split(strings.TrimSpace(exchange), "\n\n")
	request, _, _ = strings.Cut(blocks[0], "\n")
	if second := strings.TrimSpace(blocks[1]); strings.HasPrefix(second, "{") {
		body = second
	}
	return request, body, doc{t, []byte(blocks[len(blocks)-1])}
}
