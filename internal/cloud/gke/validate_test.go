package gke_test

import (
	"fmt"
	"strings"
	"testing"

	"github.com/drover-project/drover/internal/cloud/gke"
	"github.com/drover-project/drover/internal/fleet"
)

func diagnose(text string) []fleet.Diagnostic {
	fleets, report := fleet.Parse("fleet.yaml", text)
	for _, f := range fleets {
		gke.Validate(f, report)
	}
	return report.Diagnostics()
}

// wantOne wants a single diagnostic, on the line that ends in "# <-".
func wantOne(t *testing.T, text, message string) {
	t.Helper()
	found := diagnose(text)
	if len(found) != 1 {
		t.Fatalf("got %d diagnostics: %v", len(found), found)
	}
	above, _, _ := strings.Cut(text, "# <-")
	wantEqual(t, "line", found[0].Line, strings.Count(above, "\n")+1)
	wantText(t, found[0].Message, message)
}

func pairs(n int, format string) string {
	texts := make([]string, n)
	for i := range texts {
		texts[i] = fmt.Sprintf(format, i)
	}
	return "{" + strings.Join(texts, ", ") + "}"
}

func TestValidatePointsAtTheFault(t *testing.T) {
	for _, c := range [][2]string{
		{"size: 3 # <-", "a fixed size must divide by the 2 zones; use 4"},
		{"zones: [us-west1-a, us-west1-b, us-west1-c]\nsize: {min: 4, max: 5} # <-", "no size from 4 to 5 divides by the 3 zones"},
		{"sizePerZone: {min: 0, max: 1001} # <-", "at most 1000 nodes in each zone"},
		{"machineTypes: [e2-small, e2-medium] # <-", "one machine type"},
		{"machineTypes: [m5.large] # <-", "not a Google machine type"},
		{"userData: echo # <-", "takes no user data"},
		{"size: {min: 0, max: 2}\nautoscaler: {cpu: 0.5} # <-", "leave autoscaler out"},
		{"spot:\n  maxPrice: 0.1 # <-", "take no cap"},
		{"spot:\n  onDemandBase: 1 # <-", "all spot or all on demand"},
		{"spot:\n  onDemandPercent: 10 # <-", "all spot or all on demand"},
		{"spot: true\ngke:\n  preemptible: true # <-", "spot or preemptible, not both"},
		{"image: COS_CONTAINER # <-", "the image is an image type"},
		{"gke: {sandbox: gvisor}\nimage: UBUNTU_CONTAINERD # <-", "needs the image COS_CONTAINERD"},
		{"gke:\n  sandbox: kata # <-", "must be one of gvisor"},
		{"disk:\n  type: pd-ssd\n  iops: 3000 # <-", "only with disk.type hyperdisk-balanced"},
		{"disk:\n  throughput: 200 # <-", "only with disk.type hyperdisk-balanced"},
		{"disk:\n  sizeGB: 9 # <-", "10 to 65536 GB"},
		{"disk:\n  type: gp3 # <-", "one of pd-standard"},
		{"adopt:\n  - fine\n  - " + strings.Repeat("a", 41) + " # <-", "a pool's name is 1 to 40"},
		{"labels:\n  a: b\n  sandbox.gke.io/runtime: gvisor # <-", "GKE sets the label"},
		{"labels:\n  node.kubernetes.io/pool: a\n  node-role.kubernetes.io/worker: '' # <-", "Kubernetes reserves"},
		{"labels: " + pairs(30, "a-label-with-a-rather-long-key-%d: value") + " # <-", "GKE takes 1024"},
		{"taints:\n  - a:NoSchedule\n  - sandbox.gke.io/runtime=gvisor:NoSchedule # <-", "refuses it as input"},
		{"tags:\n  a: b\n  drover-fleet: x # <-", "drover sets the tag drover-fleet"},
		{"tags:\n  goog-gke-node: x # <-", "Google's own"},
		{"tags:\n  a: b\n  team: Web # <-", `tag value "Web" is not valid`},
		{"tags: " + pairs(50, "k%d: v") + " # <-", "a pool has room for 54"},
		{"gke:\n  metadata:\n    a: b\n    startup-script: x # <-", "reserves the metadata key startup-script"},
		{"gke:\n  metadata:\n    big: " + strings.Repeat("x", 33<<10) + " # <-", "at most 32768"},
		{"gke:\n  networkTags: [Web] # <-", "a network tag is"},
		{"gke:\n  serviceAccount: nodes # <-", "an account's address"},
		{"gke:\n  shielded: {vtpm: false} # <-", "vTPM"},
		{"gke:\n  localSSDs: 33 # <-", "at most 32 local SSDs"},
		{"gke:\n  maxPodsPerNode: 999 # <-", "at most 512 pods"},
		{"gke:\n  locationPolicy: ANY # <-", "whose size is fixed"},
		{"gke:\n  raw:\n    confg: {} # <-", `NodePool has no field "confg"`},
		{"gke:\n  raw:\n    initialNodeCount: 3 # <-", "use size or sizePerZone"},
		{"gke:\n  raw:\n    status: RUNNING # <-", "GKE fills it in"},
		{"gke:\n  raw:\n    config:\n      resourceLabels: null # <-", "holds drover's mark"},
		{"gke:\n  raw:\n    config:\n      resourceLabels:\n        drover-slot: null # <-", "drover sets the tag"},
		{"gke:\n  raw:\n    config:\n      metadata:\n        kube-env: x # <-", "reserves the metadata key kube-env"},
		{"gke:\n  raw:\n    config:\n      taints:\n        - {key: a, effect: NoSchedule} # <-", "NO_SCHEDULE"},
		{"gke:\n  sandbox: gvisor\n  raw:\n    config:\n      imageType: UBUNTU_CONTAINERD # <-", "needs the image COS_CONTAINERD"},
		{"gke: {raw: {upgradeSettings: {strategy: BLUE_GREEN}}}\nrollout: {maxSurge: 2} # <-", "sets another strategy"},
	} {
		fields, message := c[0], c[1]
		if !strings.Contains(fields, "size:") && !strings.Contains(fields, "sizePerZone:") {
			fields = "size: 2\n" + fields
		}
		t.Run(message, func(t *testing.T) {
			wantOne(t, header+"  - name: web\n    "+strings.ReplaceAll(fields, "\n", "\n    ")+"\n", message)
		})
	}
}

func TestValidateChecksTheCluster(t *testing.T) {
	wantOne(t, strings.Replace(file(elastic), "cluster: main}", "cluster: Main} # <-", 1), "a cluster's name is")
	wantOne(t, file(elastic)+"kubernetes: {cluster: other} # <-\n", "the cluster in gke.cluster")
}

func TestValidateCopesWithBrokenGroups(t *testing.T) {
	for _, group := range []string{
		"", "name: a, zones: []", "name: a, size: {min: 3, max: 1}", "name: a, size: 2, role: control-plane, zones: 7",
		"name: a, size: 2, taints: [7, {key: a}], gke: {gpus: {}, shielded: 1}",
		"name: a, size: 2, gke: {raw: {config: 7}}",
		"name: a, size: 2, gke: {raw: {config: {taints: [null, 7], tags: [null, {}], oauthScopes: [null], bootDisk: [], labels: [], accelerators: [7]}}}",
	} {
		if len(diagnose(file(group))) == 0 {
			t.Errorf("nothing is reported of {%s}", group)
		}
	}
}

func TestADiskThatOnlyOlderImagesFitIsNoError(t *testing.T) {
	fleets, report := fleet.Parse("fleet.yaml", `{apiVersion: drover/v1, kind: Fleet, name: f, gke: {project: p, location: us-west1, cluster: c},
groups: [{name: g, zones: [us-west1-a], size: 1, machineTypes: [e2-small], disk: {sizeGB: 10}}]}`)
	if gke.Validate(fleets[0], report); report.Failed() {
		t.Fatal(report.Diagnostics())
	}
	wantText(t, fmt.Sprint(report.Diagnostics()), "at least 12 GB")
}
