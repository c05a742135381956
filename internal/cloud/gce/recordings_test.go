package gce

import (
	"context"
	"encoding/json"
	"fmt"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"google.golang.org/api/compute/v1"

	"github.com/drover-project/drover/internal/cloud"
	"github.com/drover-project/drover/internal/cloud/google"
	"github.com/drover-project/drover/internal/fleet"
	"github.com/drover-project/drover/internal/plan"
	"github.com/drover-project/drover/internal/slicesx"
)

func must(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

// recording returns replies of the real service, which lie beside the checkout.
func recording(t *testing.T, name string) json.RawMessage {
	t.Helper()
	data, err := os.ReadFile(filepath.Join("../../../../shared/facts/google-recordings", name))
	if os.IsNotExist(err) {
		t.Skip("the recordings are absent")
	}
	must(t, err)
	return data
}

func exchanges(t *testing.T, name string) (bodies []json.RawMessage) {
	var all []struct{ Body json.RawMessage }
	must(t, json.Unmarshal(recording(t, name), &all))
	for _, exchange := range all {
		bodies = append(bodies, exchange.Body)
	}
	return bodies
}

// aggregate puts a plain list's items where an aggregated list has them.
func aggregate(t *testing.T, list json.RawMessage, scope, kind string) json.RawMessage {
	var plain struct{ Items json.RawMessage }
	must(t, json.Unmarshal(list, &plain))
	return fmt.Appendf(nil, `{"items": {%q: {%q: %s}}}`, scope, kind, plain.Items)
}

// replay answers each request whose path holds a key with that reply, other
// lists with nothing, and the rest with Compute's recorded 404.
func replay(t *testing.T, place, groups string, replies map[string]json.RawMessage) (cloud.Provider, *fleet.Fleet) {
	notFound := exchanges(t, "09-template-delete.json")[2]
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		reply := json.RawMessage(nil)
		if strings.Contains(r.URL.Path, "/aggregated/") || strings.HasSuffix(r.URL.Path, "/listManagedInstances") {
			reply = json.RawMessage("{}")
		}
		for key, recorded := range replies {
			if strings.Contains(r.URL.Path, key) {
				reply = recorded
			}
		}
		if reply == nil {
			w.WriteHeader(http.StatusNotFound)
			reply = notFound
		}
		_, _ = w.Write(reply) // a failure shows in the client
	}))
	t.Cleanup(server.Close)
	fleets, report := fleet.Parse("f.yaml", "apiVersion: drover/v1\nkind: Fleet\nname: f\ngce: "+place+"\ngroups: ["+groups+"]")
	if Validate(fleets[0], report); report.Failed() {
		t.Fatal(report.Diagnostics())
	}
	provider, err := Open(context.Background(), fleets[0], cloud.Options{Endpoint: server.URL, Pace: cloud.SandboxPace})
	must(t, err)
	return provider, fleets[0]
}

func read(t *testing.T, provider cloud.Provider) *cloud.Snapshot {
	snapshot, err := provider.Read(context.Background(), cloud.ForPlan)
	must(t, err)
	return snapshot
}

func TestRecordedRegionalMIGIsAdoptedWithoutFalseChanges(t *testing.T) {
	const group = `{name: g, adopt: [mig-bridge-manager-us-central1], zones: [us-central1-b, us-central1-c, us-central1-f], size: 2,
  machineTypes: [e2-small], image: projects/centos-cloud/global/images/family/centos-7, disk: {sizeGB: %d, type: pd-standard}, spot: false,
  gce: {nics: [{subnetwork: apigee-subnetwork, publicIP: false}], networkTags: [mig-bridge, https-server], canIpForward: false, shape: EVEN,
        serviceAccount: default, scopes: [devstorage.read_only], metadata: {ENDPOINT: 10.25.116.2}, namedPorts: [{name: apigee-https, port: 443}]}}`
	for sizeGB, want := range map[int]string{20: "[]", 30: "[{disk.sizeGB 20 30}]"} {
		provider, f := replay(t, "{project: gcpdiag-apigee1-aaaa, region: us-central1}", fmt.Sprintf(group, sizeGB), map[string]json.RawMessage{
			"aggregated/instanceGroupManagers": aggregate(t, recording(t, "04-regional-mig-list.json"), "regions/us-central1", "instanceGroupManagers"),
			"aggregated/instanceTemplates":     aggregate(t, recording(t, "06-template-list.json"), "global", "instanceTemplates"),
		})
		p, err := (&plan.Planner{Fleet: f, Differ: provider}).Plan(read(t, provider))
		must(t, err)
		var changes []cloud.Change
		if steps := p.Steps(); len(steps) > 0 {
			changes = steps[0].Changes
		}
		if changesText(changes) != want || p.MachineCounts().Now != 2 || p.Groups[0].Units[0].Have.Running != 2 {
			t.Errorf("%d GB: %v, %+v", sizeGB, p.Steps(), p.MachineCounts())
		}
	}
}

func TestRecordedAggregatedListTellsGKEsGroupsApart(t *testing.T) {
	provider, _ := replay(t, "{project: gcpdiag-gce1-aaaa, region: europe-west4}", "", map[string]json.RawMessage{
		"aggregated/instanceGroupManagers": recording(t, "05-mig-aggregated-list.json"),
	})
	var got []string
	for _, u := range read(t, provider).Units {
		got = append(got, fmt.Sprintf("%s %v %d/%d %s", u.Name, u.Zones, u.Running, u.Target, u.Manager))
	}
	if want := "[gke-gke1-default-pool-35923fbc-grp [europe-west4-a] 1/1 GKE mig [europe-west4-a] 2/2 ]"; fmt.Sprint(got) != want {
		t.Error(got)
	}
}

func TestRecordedUnstableMIGAndOldAutoscalers(t *testing.T) {
	patch := exchanges(t, "08-autoscaler-patch.json")
	template := strings.ReplaceAll(string(exchanges(t, "09-template-delete.json")[0]), "instance-template-to-delete", "instance-template-1")
	provider, f := replay(t, "{project: cloud-custodian, region: us-central1}",
		"{name: g, adopt: [instance-group-2], zones: [us-central1-a], size: {min: 1, max: 4}, autoscaler: {cpu: 0.6, mode: on}}", map[string]json.RawMessage{
			"aggregated/instanceGroupManagers": aggregate(t, exchanges(t, "10-zonal-mig-list.json")[0], "zones/us-central1-a", "instanceGroupManagers"),
			"aggregated/instanceTemplates":     aggregate(t, json.RawMessage(template), "global", "instanceTemplates"),
			"aggregated/autoscalers":           patch[0],
			"us-central1-a/autoscalers":        patch[1],
			"us-central1-a/operations/operation-1563886722451-58e58c08f870c-6f2f6ae3-9bbce770/wait": json.RawMessage(strings.Replace(string(patch[1]), "RUNNING", "DONE", 1)),
		})
	snapshot := read(t, provider)
	p, err := (&plan.Planner{Fleet: f, Differ: provider}).Plan(snapshot)
	must(t, err)
	// The orphans are not drover's to sweep, and a machine that is being verified does not run yet.
	u, steps := p.Groups[0].Units[0], p.Steps()
	if len(steps) != 1 || changesText(steps[0].Changes) != "[{max 10 4}]" || u.Have.Running != 0 || u.Have.Target != 1 {
		t.Fatalf("%v, %+v", steps, u.Have)
	}
	must(t, provider.Write(context.Background(), cloud.Job{Edit: steps[0].Edit, Want: u.Want, Have: u.Have}))

	gone := cloud.Job{Edit: cloud.Edit{Action: cloud.Delete, Resource: cloud.Resource{Kind: kindTemplate, Name: "gone"}}}
	if err := provider.Write(context.Background(), gone); cloud.KindOf(err) != cloud.NotFound {
		t.Errorf("the recorded 404 gives %v", err)
	}
}

func TestRecordedOperations(t *testing.T) {
	var operations []*compute.Operation
	must(t, json.Unmarshal(recording(t, "07-operations.json"), &operations))
	var failures []string
	for _, op := range operations {
		if err := google.OperationError(op.OperationType, op); err != nil {
			failures = append(failures, err.Error())
		}
	}
	if len(failures) != 1 || !strings.HasPrefix(failures[0], "stop: not found: The resource ") {
		t.Error(failures)
	}
}

func changesText(changes []cloud.Change) string {
	return fmt.Sprint(slicesx.Map(changes, func(c cloud.Change) string { return "{" + c.Field + " " + c.From + " " + c.To + "}" }))
}
