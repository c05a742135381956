package eksctl

import (
	"encoding/json"
	"fmt"
	"io"
	"mime/multipart"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/drover-project/drover/internal/fleet"
	"github.com/drover-project/drover/internal/platform"
)

const head = "apiVersion: eksctl.io/v1alpha5\nkind: ClusterConfig\nmetadata: {name: c, region: us-east-1}\n"

// imported returns the groups of a file that validate has passed, and the file with its comments.
func imported(t *testing.T, text string) (groups map[string]*fleet.Group, file string) {
	t.Helper()
	documents, report := fleet.ReadForeign("-", strings.NewReader(text))
	file, err := Import(documents, report).File()
	if err != nil || report.Failed() {
		t.Fatal(err, report.Diagnostics())
	}
	fleets, report := platform.Load([]string{"-"}, strings.NewReader(file))
	if report.TolerateGaps(); report.Failed() {
		t.Fatal(report.Diagnostics(), file)
	}
	groups = map[string]*fleet.Group{}
	for _, f := range fleets {
		for _, g := range f.Groups {
			groups[g.Name] = g
		}
	}
	return groups, file
}

func TestSizesFollowEksctl(t *testing.T) {
	for given, want := range map[string]string{
		"": "2 2", "desiredCapacity: 3": "3 3", "desiredCapacity: 0": "0..1 0", "minSize: 4": "4 4", "maxSize: 5": "2..5 2..5",
		"minSize: 1, desiredCapacity: 3": "1..3 1..3", "maxSize: 5, desiredCapacity: 3": "3..5 3..5",
	} {
		groups, _ := imported(t, head+"managedNodeGroups: [{name: m, "+given+"}]\nnodeGroups: [{name: s, "+given+"}]")
		m, s := groups["m"], groups["s"]
		if got := fmt.Sprint(m.Size, " ", s.Size); got != want || m.Fleet.EKS == nil || s.Fleet.AWS == nil || s.Fleet.Cluster() != "c" {
			t.Errorf("%s gives %s", given, got)
		}
	}
}

func TestWhatIsCarriedOverOrNamed(t *testing.T) {
	const vpc = "vpc: {subnets: {private: {us-east-1a: {id: subnet-a}, two: {id: subnet-b, az: us-east-1b}}, public: {edge: {id: subnet-c}}}}\n"
	for text, wants := range map[string][]string{
		vpc + "managedNodeGroups: [{name: a, privateNetworking: true}]":       {"zones: [us-east-1a, us-east-1b]", "us-east-1b: subnet-b", "[m5.large]", "sizeGB: 80", "layout: regional"},
		vpc + "managedNodeGroups: [{name: a, subnets: [subnet-b]}]":           {"zones: [us-east-1b]", "subnets: a-subnets", "publicIP: true"},
		vpc + "nodeGroups: [{name: a}]":                                       {"zones: null", "zone or id of edge (subnet-c)", "bootstrap: nodeadm"},
		"nodeGroups: [{name: a, amiFamily: AmazonLinux2}]":                    {"{{drover.todo}}", "# image: eksctl looks up", "kubernetes.io/role/elb"},
		"managedNodeGroups: [{name: a, securityGroups: {attachIDs: [sg-1]}}]": {"aws:eks:cluster-name: c"},
		"nodeGroups: [{name: My_Nodes, maxPodsPerNode: 9, ssh: {x: 1}}]":      {"name: my-nodes", `is "My_Nodes"`, "not carried over: maxPodsPerNode, ssh.x"},
		"nodeGroups: [{name: a, taints: {k: 'v:NoSchedule', n: NoExecute}}]":  {"['k=v:NoSchedule', 'n:NoExecute']"},
		"nodeGroups: [{name: a, instancesDistribution: {instanceTypes: [c5.large], onDemandPercentageAboveBaseCapacity: 25, maxPrice: 0.1, spotInstancePools: 2}}]": {
			"onDemandPercent: 25", "maxPrice: 0.1", "spotStrategy: lowest-price", "not carried over: instancesDistribution.spotInstancePools",
		},
		"nodeGroups: [{name: a, instancesDistribution: {instanceTypes: [c5.large], maxPrice: 0.1}}]":          {"not carried over: instancesDistribution.maxPrice"},
		"nodeGroups: [{name: a, ebsOptimized: true, additionalVolumes: [{volumeName: /dev/sdb}]}]":            {"EbsOptimized: true", "DeviceName: /dev/sdb"},
		"managedNodeGroups: [{name: a, labels: {ok: 'yes', kubernetes.io/x: y}}]":                             {`ok: "yes"`, "labels.kubernetes.io/x is not carried over: EKS keeps"},
		"managedNodeGroups: [{name: a, instanceSelector: {vCPUs: 2}}]":                                        {"machineTypes: null", "instanceSelector"},
		"managedNodeGroups: [{name: a, ami: ami-1, amiFamily: AmazonLinux2023}]":                              {"image: ami-1", "bootstrap: nodeadm"},
		"managedNodeGroups: [{name: a, amiFamily: Bottlerocket, instanceType: g5g.xlarge, bottlerocket: {}}]": {"BOTTLEROCKET_ARM_64_NVIDIA", "not carried over: bottlerocket"},
		"managedNodeGroups: [{name: a, amiFamily: AmazonLinux2, instanceType: p3.2xlarge}]":                   {"AL2_x86_64_GPU"},
		"managedNodeGroups: [{name: a, amiFamily: Ubuntu2404}]\naddons: [{name: x}]":                          {"looks up the Ubuntu2404 image", "cluster's settings: addons"},
	} {
		_, file := imported(t, head+text)
		for _, want := range wants {
			if !strings.Contains(file, want) {
				t.Errorf("no %q in:\n%s", want, file)
			}
		}
	}
}

func TestPlanStopsAtNodesThatWouldNotJoin(t *testing.T) {
	const helper = `amiFamily: AmazonLinux2, overrideBootstrapCommand: ". /var/lib/cloud/scripts/eksctl/bootstrap.helper.sh"`
	tooLong := "preBootstrapCommands: [" + strings.Repeat("x", 17<<10) + "]"
	for _, c := range []struct {
		list, fields string
		stops        bool
	}{
		{"nodeGroups", "ami: ami-1", false},
		{"nodeGroups", "ami: ami-1, amiFamily: AmazonLinux2, preBootstrapCommands: [a]", true},
		{"nodeGroups", "ami: ami-1, amiFamily: AmazonLinux2, " + tooLong, true},
		{"nodeGroups", "ami: ami-1, " + helper, true},
		{"nodeGroups", "ami: ami-1, amiFamily: Bottlerocket", false},
		{"nodeGroups", "ami: ami-1, amiFamily: AmazonLinux2, overrideBootstrapCommand: join", false},
		{"managedNodeGroups", "ami: ami-1, preBootstrapCommands: [a]", false},
		{"managedNodeGroups", "amiFamily: Ubuntu2404", true},
		{"managedNodeGroups", "instanceType: m5.large, launchTemplate: {id: lt-1}", true},
		{"managedNodeGroups", "instanceType: m5.large, launchTemplate: {id: lt-1}, amiFamily: Bottlerocket", true},
		{"managedNodeGroups", "preBootstrapCommands: [a]", false},
	} {
		_, file := imported(t, head+c.list+": [{name: a, availabilityZones: [us-east-1a], "+c.fields+"}]")
		if _, report := platform.Load([]string{"-"}, strings.NewReader(file)); report.Failed() != c.stops {
			t.Errorf("%s %.80s: %v", c.list, c.fields, report.Diagnostics())
		}
	}
}

func TestTextStaysText(t *testing.T) {
	const text = "echo \"${a}\" 'é日本'\r\n--//\n"
	quoted, _ := json.Marshal(text)
	groups, _ := imported(t, head+fmt.Sprintf("nodeGroups: [{name: a, tags: {k: %s}, preBootstrapCommands: [%[1]s]}]", quoted))
	_, body, _ := strings.Cut(*groups["a"].UserData, "boundary=\"//x\"\n\n")
	part, err := multipart.NewReader(strings.NewReader(body), "//x").NextPart()
	if err != nil {
		t.Fatal(err)
	}
	if got, err := io.ReadAll(part); err != nil || string(got) != "#!/bin/bash\n"+text || groups["a"].Tags["k"] != text {
		t.Errorf("%q, %q, %v", got, groups["a"].Tags, err)
	}
}

func TestBadFilesAreErrors(t *testing.T) {
	for text, want := range map[string]string{
		strings.Replace(head, "us-east-1", "Virginia", 1) + "nodeGroups: [{name: a}]": `"Virginia" is not a region`,
		"kind: ClusterConfig":                                              "has apiVersion: eksctl.io/v1alpha5",
		head + "nodeGroups: {name: a}":                                     "nodeGroups must be a list",
		head + "nodeGroups: [{name: a, minSize: two}]":                     "minSize must be a whole number",
		head + "nodeGroups: [{name: a, maxSize: 1}]":                       "maxSize 1 is below minSize, which is 2",
		head + "nodeGroups: [{name: a, maxSize: 1, desiredCapacity: 4}]":   "desiredCapacity 4 lies outside",
		head + "managedNodeGroups: [{name: a, privateNetworking: always}]": "must be true or false",
	} {
		documents, report := fleet.ReadForeign("-", strings.NewReader(text))
		if Import(documents, report); !report.Failed() || !strings.Contains(fmt.Sprint(report.Diagnostics()), want) {
			t.Errorf("want %q, got %v", want, report.Diagnostics())
		}
	}
}

func TestCorpus(t *testing.T) {
	const corpus = "../../../../shared/corpus/eksctl"
	data, err := os.ReadFile(filepath.Join(corpus, "expected.json"))
	if err != nil {
		t.Skip("the corpus is not in the repository")
	}
	// A null means that the file does not say.
	var expected map[string][]struct {
		Name         string
		Min, Max     *int
		MachineTypes []string `json:"machine_types"`
		Places       []string `json:"zones_or_subnets"`
		Spot         bool
	}
	if err := json.Unmarshal(data, &expected); err != nil || len(expected) == 0 {
		t.Fatal(err)
	}
	for name, wants := range expected {
		text, err := os.ReadFile(filepath.Join(corpus, name))
		if err != nil {
			t.Fatal(err)
		}
		groups, file := imported(t, string(text))
		if len(groups) != len(wants) {
			t.Fatalf("%s has %d groups", name, len(groups))
		}
		for _, want := range wants {
			g := groups[want.Name]
			// Subnets whose zones only AWS knows are named in a comment.
			placed := want.Places == nil || slices.Equal(g.Zones, want.Places) ||
				g.Zones == nil && !slices.ContainsFunc(want.Places, func(subnet string) bool { return !strings.Contains(file, subnet) })
			if !placed || g.IsSpot() != want.Spot || want.Min != nil && *want.Min != g.Size.Min || want.Max != nil && *want.Max != g.Size.Max ||
				want.MachineTypes != nil && !slices.Equal(want.MachineTypes, g.MachineTypes) {
				t.Errorf("%s: %s differs from expected.json:\n%s", name, want.Name, file)
			}
		}
	}
}
