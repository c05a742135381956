package kops

import (
	"cmp"
	"fmt"
	"math/rand/v2"
	"strings"
	"testing"

	kopsyaml "sigs.k8s.io/yaml" // the reader that kops uses

	"github.com/drover-project/drover/internal/cloud/doc"
	"github.com/drover-project/drover/internal/fleet"
	"github.com/drover-project/drover/internal/platform"
	"github.com/drover-project/drover/internal/render/kops"
)

// trip is a file after import, validate and render.
type trip struct {
	fleets          []*fleet.Fleet
	file, notes, to string
}

func roundTrip(t *testing.T, text string) trip {
	t.Helper()
	documents, report := fleet.ReadForeign("-", strings.NewReader(text))
	result := Import(documents, report)
	file, err := result.File()
	if err != nil || report.Failed() {
		t.Fatal(err, report.Diagnostics(), text)
	}
	fleets, report := platform.Load([]string{"-"}, strings.NewReader(file))
	if report.TolerateGaps(); report.Failed() {
		t.Fatal(report.Diagnostics(), file)
	}
	to := kops.Render(fleets, report)
	if report.Failed() {
		t.Fatal(report.Diagnostics(), file)
	}
	return trip{fleets: fleets, file: file, notes: fmt.Sprint(result.Notes, result.LeftOut), to: to}
}

// instanceGroups reads a file as kops does, and returns its groups by cluster and name.
func instanceGroups(t *testing.T, text string) map[string]*doc.Node {
	t.Helper()
	groups := map[string]*doc.Node{}
	for document := range strings.SplitSeq(text, "\n---\n") {
		data, err := kopsyaml.YAMLToJSON([]byte(document + "\n"))
		if err != nil {
			t.Fatal(err, document)
		}
		n, _ := doc.Parse(data)
		if metadata := n.Get("metadata"); n.Get("kind").String() == "InstanceGroup" {
			n.Remove("apiVersion")
			metadata.Remove("creationTimestamp")
			groups[metadata.Get("labels", kops.ClusterLabel).String()+"/"+metadata.Get("name").String()] = n
		}
	}
	return groups
}

func wantSame(t *testing.T, want string, got trip) {
	t.Helper()
	before, after := instanceGroups(t, want), instanceGroups(t, got.to)
	if len(before) != len(after) || len(before) == 0 {
		t.Fatalf("%d groups became %d:\n%s", len(before), len(after), got.file)
	}
	for name, n := range before {
		if string(n.JSON()) != string(after[name].JSON()) {
			t.Fatalf("%s\nbecame\n%s\nthrough\n%s", n.JSON(), after[name].JSON(), got.file)
		}
	}
}

func manifest(cluster, name, spec string) string {
	return fmt.Sprintf("\n---\napiVersion: kops.k8s.io/v1alpha2\nkind: InstanceGroup\nmetadata: {name: %s, labels: {kops.k8s.io/cluster: %s}}\nspec: {%s}", name, cluster, spec)
}

// oddities holds, for some fields, values that kops takes and a fleet file may not.
var oddities = [][]string{
	{"minSize: 0, maxSize: 0", "minSize: 0, maxSize: 1", "minSize: 1, maxSize: 1", "minSize: 3", "maxSize: 1", "minSize: 2, maxSize: 500000"},
	{"machineType: m5.large", "machineType: e2-medium", `machineType: "m5.large,m5.xlarge"`, "machineType: Standard_D2s_v3", `machineType: ""`},
	{"subnets: [us-east-1b, utility-us-east-1a]", "subnets: [main]", "subnets: []", "subnets: [eu-west-1a, us-east-1a]"},
	{"zones: [us-west1-c, us-west1-a]", "zones: [us-east-1a]", "zones: [nova]"},
	{"image: ami-1", "image: 099720109477/ubuntu/images/x-1", "image: ssm:/a/b", "image: cos-cloud/cos-1", "image: /a", "image: family/x"},
	{`maxPrice: "0.10"`, `maxPrice: "0.5"`, `maxPrice: ""`, `maxPrice: "0.0001"`, "gcpProvisioningModel: SPOT", "gcpProvisioningModel: STANDARD"},
	{
		"mixedInstancesPolicy: {}", "mixedInstancesPolicy: {instances: [c5.large]}", "mixedInstancesPolicy: {instances: [c5.large, c5.large], onDemandAboveBase: 100}",
		"mixedInstancesPolicy: {instances: [c5.large, m5.large], onDemandBase: 1, onDemandAboveBase: 5, spotAllocationStrategy: diversified}",
		"mixedInstancesPolicy: {onDemandBase: 0, onDemandAboveBase: 0, instanceRequirements: {cpu: {min: 2, max: 500m}}}",
	},
	{"rootVolumeSize: 0", "rootVolumeSize: 5, rootVolumeType: io1", "rootVolumeType: gp2, rootVolumeIops: 0", "rootVolumeType: gp3, rootVolumeIops: 100", "rootVolumeIops: 4000"},
	{"rootVolumeEncryption: false, rootVolumeEncryptionKey: k", "associatePublicIp: true", "associatePublicIp: false", "tenancy: host"},
	{`nodeLabels: {drover/group: x, "a b": "", ok: "true"}`, "nodeLabels: {}", `nodeLabels: {node-role.kubernetes.io/node: "", raw: "null"}`},
	{`cloudLabels: {Name: x, "aws:a": b, Team: "\"${x}\" é日本\n", ok: "on"}`, `cloudLabels: {k8s.io/cluster-autoscaler/node-template/label/ok: "1.10"}`},
	{"taints: ['a=b:c']", "taints: ['a:NoSchedule']", "taints: ['a=:NoSchedule', b]", "taints: ['a=b:NoSchedule', 'a=c:NoSchedule']", "taints: ['a=b:noschedule']"},
	{"rollingUpdate: {maxSurge: 0}", "rollingUpdate: {maxSurge: 25%, maxUnavailable: 0}", "rollingUpdate: {maxUnavailable: 2, drainAndTerminate: false}"},
	{"suspendProcesses: [Launch]", "suspendProcesses: [AZRebalance]", "additionalSecurityGroups: [sg-b, sg-a, sg-b]", "iam: {profile: p}", "manager: Karpenter"},
	{"externalLoadBalancers: [{targetGroupArn: 'arn:aws:elasticloadbalancing:us-east-1:1:targetgroup/a/1'}, {loadBalancerName: b}]", "externalLoadBalancers: [{}]"},
	{`additionalUserData: [{name: a, type: text/x-shellscript, content: " {{drover.group}} \"${a}\"\r\n\té\n---\n\n"}]`, "guestAccelerators: [{acceleratorType: t4, acceleratorCount: 1}]"},
}

func TestAnyManifestsComeBackTheSame(t *testing.T) {
	clusters := []string{"", "spec: {cloudProvider: gce, project: p}", "spec: {cloudProvider: azure}", "spec: {cloudProvider: aws, subnets: [{name: main, zone: us-east-1c}]}"}
	for seed := range uint64(60) {
		dice := rand.New(rand.NewPCG(seed, 0))
		pick := func(from ...string) string { return from[dice.IntN(len(from))] }
		var text string
		if spec := pick(clusters...); spec != "" {
			text = "apiVersion: kops.k8s.io/v1alpha2\nkind: Cluster\nmetadata: {name: a.io}\n" + spec
		}
		for _, name := range []string{"nodes", "2xl.nodes-1.18", "nodes-us-west1-a"} {
			fields := []string{"role: " + pick("Node", "Node", "Master", "ControlPlane", "Bastion", "APIServer")}
			for _, choices := range oddities {
				if dice.IntN(2) == 0 {
					fields = append(fields, pick(choices...))
				}
			}
			text += manifest(pick("a.io", "a.io", "a-io"), name, strings.Join(fields, ", "))
		}
		wantSame(t, text, roundTrip(t, text))
	}
}

func TestOrdinarySettingsNeedNoRaw(t *testing.T) {
	text := manifest("k.io", "web", `role: Node, minSize: 1, maxSize: 4, machineType: m5.large, image: ami-1, subnets: [private-us-east-1a], maxPrice: "0.1",
  mixedInstancesPolicy: {instances: [m5.large, m5a.large], onDemandAboveBase: 0}, rootVolumeSize: 50, nodeLabels: {a: b}, cloudLabels: {c: d}, taints: ['e=f:NoSchedule']`)
	got := roundTrip(t, text)
	wantSame(t, text, got)
	if g := got.fleets[0].Groups[0]; g.Kops.Raw != nil || !g.IsSpot() || fmt.Sprint(g.Zones, g.Size) != "[us-east-1a] 1..4" {
		t.Error(got.file)
	}
}

func TestOtherFormsOfAManifest(t *testing.T) {
	const metadata = "metadata: {name: a, labels: {kops.k8s.io/cluster: k}}"
	object := func(version, spec string) string {
		return "{apiVersion: " + version + ", kind: InstanceGroup, " + metadata + ", spec: {" + spec + "}}"
	}
	for name, c := range map[string]struct{ text, spec, note string }{
		"old group":  {text: object("kops/v1alpha2", "role: Node")},
		"list":       {text: "{apiVersion: v1, kind: List, items: [" + object("kops/v1alpha2", "role: Node") + "]}"},
		"typed list": {text: "{apiVersion: kops/v1alpha2, kind: InstanceGroupList, items: [{" + metadata + ", spec: {role: Node}}]}"},
		"array":      {text: "[" + object("kops/v1alpha2", "role: Node") + "]"},
		"v1alpha1":   {object("kops/v1alpha1", "role: Node, zones: [us-east-1a]"), "role: Node, subnets: [us-east-1a]", "is v1alpha1"},
		"v1alpha3": {
			object("kops.k8s.io/v1alpha3", "role: ControlPlane, associatePublicIP: true, rootVolume: {size: 9, iops: 1}, rootVolumeType: gp2, hooks: [{enabled: false}]"),
			"role: Master, associatePublicIp: true, rootVolumeSize: 9, rootVolumeIops: 1, hooks: [{disabled: true}]", "kops ignores them: spec.rootVolumeType",
		},
		"ignored keys": {object("kops/v1alpha2", "role: Node, minsize: 5, kubelet: {nope: 1}"), "role: Node, kubelet: {}", `spec.minsize (did you mean "minSize"?), spec.kubelet.nope`},
		"YAML 1.1": {
			object("kops/v1alpha2", "role: Node, autoscale: n, minSize: 1, minSize: 010, maxSize: 1_0, image: null, nodeLabels: {a: }"),
			`role: Node, autoscale: false, minSize: 8, maxSize: 10, nodeLabels: {a: ""}`, "",
		},
		"replaced":     {manifest("k", "a", "role: Bastion") + manifest("k", "a", "role: Node"), "", "a later one of this name wins"},
		"other object": {"{apiVersion: v1, kind: Secret, metadata: {name: s}}" + manifest("k", "a", "role: Node"), "", "left out Secret s"},
	} {
		t.Run(name, func(t *testing.T) {
			got := roundTrip(t, c.text)
			if wantSame(t, manifest("k", "a", cmp.Or(c.spec, "role: Node")), got); !strings.Contains(got.notes, c.note) {
				t.Error(got.notes)
			}
		})
	}
}

func TestMetadataComesBack(t *testing.T) {
	text := strings.Replace(manifest("k", "a", "role: Node"), "labels: {", `annotations: {a: "b\nc"}, labels: {spotinst.io/hybrid: "true", `, 1)
	wantSame(t, text, roundTrip(t, text))
}

func TestBadManifestsAreErrors(t *testing.T) {
	for text, want := range map[string]string{
		"{apiVersion: kops/v1alpha2, kind: InstanceGroups}": `did you mean "InstanceGroup"`,
		"just text":                       "not a kops manifest",
		manifest("k", "a", "image: i"):    "needs spec.role",
		manifest("k", `""`, "role: Node"): "needs metadata.name",
		manifest("k", "a", "role: Node, minSize: 3, maxSize: 2"): "minSize 3 is above maxSize 2",
		manifest("k", "a", "role: Node, subnets: a"):             "spec.subnets must be a list",
		"{apiVersion: eksctl.io/v1alpha5, kind: ClusterConfig}":  "drover import eksctl",
	} {
		documents, report := fleet.ReadForeign("-", strings.NewReader(text))
		if Import(documents, report); !report.Failed() || !strings.Contains(fmt.Sprint(report.Diagnostics()), want) {
			t.Errorf("want %q, got %v", want, report.Diagnostics())
		}
	}
}
