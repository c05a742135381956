package kops

import (
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"
	kopsyaml "sigs.k8s.io/yaml" // the reader that kops uses

	"github.com/drover-project/drover/internal/cloud/doc"
	"github.com/drover-project/drover/internal/fleet"
)

const (
	head  = "apiVersion: drover/v1\nkind: Fleet\nname: f\nkubernetes: {cluster: k.example.com}\n"
	onAWS = head + "aws: {region: us-east-1}\ndefaults: {zones: [us-east-1b, us-east-1a], machineTypes: [m5.large], size: 2}\ngroups:\n"
	onGCE = head + "gce: {project: p, region: us-west1}\ndefaults: {zones: [us-west1-b, us-west1-a], machineTypes: [e2-medium], size: 3}\ngroups:\n"
)

// render returns the specs by name, as kops reads them, and all that was reported.
func render(t *testing.T, text string) (specs *doc.Node, said string) {
	t.Helper()
	fleets, report := fleet.Parse("f.yaml", text)
	if report.ForgetPlan(); report.Failed() {
		t.Fatal(report.Diagnostics())
	}
	specs, report = doc.Obj(nil), &fleet.Report{}
	for document := range strings.SplitSeq(Render(fleets, report), "\n---\n") {
		manifest := parse(t, document+"\n")
		specs.Set(manifest.Get("spec"), manifest.Get("metadata", "name").String())
	}
	for _, d := range report.Diagnostics() {
		said += fmt.Sprintln(d.Severity, d.Message)
	}
	return specs, said
}

func parse(t *testing.T, text string) *doc.Node {
	t.Helper()
	data, err := kopsyaml.YAMLToJSONStrict([]byte(text))
	if err != nil {
		t.Fatal(err)
	}
	n, err := doc.Parse(data)
	if err != nil {
		t.Fatal(err)
	}
	return n
}

func TestSpecs(t *testing.T) {
	for name, c := range map[string]struct{ fleet, want, said string }{
		"a zone without a subnet": {
			fleet: onAWS + "- {name: web, layout: regional, kops: {imported: true, subnets: [us-east-1a]}}",
			want:  "{web: {subnets: [us-east-1a]}}", said: "has too few for its 2",
		},
		"workers by zone": {
			fleet: onAWS + "- {name: web, size: {min: 1, max: 5}, spot: {onDemandBase: 1}, taints: ['a:NoSchedule'], tags: {Name: x}}",
			want: `{web-us-east-1a: {minSize: 1, maxSize: 3, mixedInstancesPolicy: {instances: [m5.large], onDemandBase: 1, onDemandAboveBase: 0, spotAllocationStrategy: price-capacity-optimized}},
				web-us-east-1b: {role: Node, minSize: 0, maxSize: 2, subnets: [private-us-east-1b], nodeLabels: {drover/group: web}, taints: ['a:NoSchedule'], associatePublicIp: false,
				cloudLabels: {k8s.io/cluster-autoscaler/enabled: "true", k8s.io/cluster-autoscaler/k.example.com: owned}}}`,
			said: "tag Name is left out",
		},
		"control plane": {
			fleet: onAWS + "- {name: cp, role: control-plane, size: 3, spot: {maxPrice: 0.2, onDemandBase: 2}, rollout: {maxSurge: 1}}",
			want: `{cp-0-us-east-1a: {role: Master, minSize: 1, maxSize: 1, maxPrice: null, rollingUpdate: null, cloudLabels: null},
				cp-1-us-east-1b: {maxPrice: null}, cp-2-us-east-1a: {maxPrice: "0.2", mixedInstancesPolicy: null, subnets: [private-us-east-1a]}}`,
			said: "a member for each of cp-0-us-east-1a, cp-1-us-east-1b, cp-2-us-east-1a",
		},
		"bastion": {
			fleet: onAWS + "- {name: b, role: bastion, image: /aws/x, aws: {subnets: utility, keyPair: k}}",
			want:  `{b: {role: Bastion, subnets: [utility-us-east-1a, utility-us-east-1b], nodeLabels: null, image: "ssm:/aws/x"}}`,
			said:  "aws.keyPair is left out",
		},
		"subnets by zone": {
			fleet: onAWS + "- {name: a, kops: {subnets: {us-east-1b: two}}}",
			want:  `{a-us-east-1a: {subnets: [private-us-east-1a]}, a-us-east-1b: {subnets: [two]}}`,
		},
		"subnets that name their zones": {
			fleet: onAWS + "- {name: a, kops: {subnets: [us-east-1b, us-east-1a]}}",
			want:  `{a-us-east-1a: {subnets: [us-east-1a]}, a-us-east-1b: {subnets: [us-east-1b]}}`,
		},
		"raw": {
			fleet: onAWS + "- {name: a, layout: regional, kops: {raw: {associatePublicIp: null, maxPrice: 0.10, kubelet: {maxPods: 50, featureGates: {X: true}}}}}",
			want:  `{a: {associatePublicIp: null, maxPrice: "0.10", kubelet: {maxPods: 50, featureGates: {X: "true"}}}}`,
		},
		"regional on GCE": {
			fleet: onGCE + "- {name: a, layout: regional, spot: true, image: projects/o/global/images/i, taints: ['a:NoSchedule'], gce: {gpus: {type: t4, count: 1}}}",
			want: `{a: {minSize: 3, zones: [us-west1-a, us-west1-b], subnets: [us-west1], gcpProvisioningModel: SPOT, image: o/i, taints: ['a=:NoSchedule'],
				guestAccelerators: [{acceleratorType: t4, acceleratorCount: 1}]}}`,
			said: `will split group "a" by zone: 2 in us-west1-a, 1 in us-west1-b`,
		},
		"text stays text": {
			fleet: onAWS + `- {name: a, layout: regional, tags: {"on": "yes", n: "010", q: "\"${x}\" 'é日本'\n---\n"}, userData: "#cloud-config\n\t${a} \"é\"\r\n---\n"}`,
			want: `{a: {cloudLabels: {"on": "yes", "n": "010", q: "\"${x}\" 'é日本'\n---\n"},
				additionalUserData: [{name: user-data, type: text/cloud-config, content: "#cloud-config\n\t${a} \"é\"\r\n---\n"}]}}`,
		},
	} {
		t.Run(name, func(t *testing.T) {
			specs, said := render(t, c.fleet)
			want := parse(t, c.want)
			if diff := cmp.Diff(want.Names(), specs.Names()); diff != "" || !strings.Contains(said, c.said) || strings.Contains(said, "error") {
				t.Fatal(diff, said)
			}
			for group, fields := range want.Fields {
				for field, value := range fields.Fields {
					if got := specs.Get(group, field).JSON(); string(got) != string(value.JSON()) {
						t.Errorf("%s.%s is %s, want %s", group, field, got, value.JSON())
					}
				}
			}
		})
	}
}

func TestWhatKopsWouldRefuseOrDropIsAnError(t *testing.T) {
	raw := func(patch string) string { return onAWS + "- {name: a, kops: {raw: {" + patch + "}}}" }
	for text, want := range map[string]string{
		raw("rootVolumeSzie: 1"):                             `did you mean "rootVolumeSize"`,
		raw("volumes: [{Device: x}]"):                        "kops.raw.volumes[0].Device is not a field",
		raw("minSize: many"):                                 "must be a whole number",
		raw("minSize: 3"):                                    "minSize 3 is above maxSize 1",
		raw("minSize: null"):                                 "minSize 2 is above maxSize 1",
		raw("role: Worker"):                                  "role is one of",
		raw("cloudLabels: {kubernetes.io/cluster/x: owned}"): "is reserved",
		raw("nodeLabels: {a/b/c: d}"):                        "more than one slash",
		raw("taints: ['a=b=c:d']"):                           "is not key=value:Effect",
		raw("taints: [a, a]"):                                "repeats an item",
		raw("rootVolumeType: st1"):                           "rootVolumeType is one of",
		raw("additionalSecurityGroups: [web]"):               "starts with sg-",
		raw("externalLoadBalancers: [{loadBalancerName: a, targetGroupArn: b}]"): "not both",
		raw("mixedInstancesPolicy: {onDemandAboveBase: 101}"):                    "is a percentage",
		raw("mixedInstancesPolicy: {onDemandBase: 2}"):                           "onDemandBase is 0 to maxSize",
		raw("mixedInstancesPolicy: {spotAllocationStrategy: diversified}"):       "spotAllocationStrategy is one of",
		raw("mixedInstancesPolicy: {instances: [a1.large]}"):                     "cannot boot both",
		onAWS + "- {name: a, machineTypes: [m5.xlarge, g5.xlarge]}":              "with and without GPUs",
		onAWS + "- {name: a, role: control-plane, kops: {raw: {maxSize: 3}}}":    "at most one machine",
		onAWS + "- {name: a, kops: {subnets: [x, y, z]}}":                        "write them as a map",
		onAWS + "- {name: a}\n- {name: a-us-east-1a, layout: regional}":          "would both be InstanceGroup a-us-east-1a",
		onAWS + "- {name: a, role: control-plane, kops: {raw: {subnets: null}}}": "needs a subnet",
		onGCE + "- {name: a, kops: {subnets: [x, y]}}":                           "takes one subnet",
		head + "eks: {region: us-east-1, cluster: c}\ngroups: []":                "kops runs aws and gce fleets",
	} {
		_, said := render(t, text)
		found := false
		for line := range strings.Lines(said) {
			found = found || strings.HasPrefix(line, "error") && strings.Contains(line, want)
		}
		if !found {
			t.Errorf("no error %q in:\n%s", want, said)
		}
	}
}

func specSchema(t *testing.T) *doc.Node {
	crd, err := os.ReadFile("../../../../shared/facts/kops-instancegroup-crd.yaml")
	if err != nil {
		t.Skip("kops's CRD is not in the repository")
	}
	return parse(t, string(crd)).Get("spec", "versions", "0", "schema", "openAPIV3Schema", "properties", "spec")
}

func TestShapeIsTheCRDs(t *testing.T) {
	kinds := map[string]kind{
		"string": kindText, "boolean": kindFlag, "integer": kindInt32, "integerint32": kindInt32, "integerint64": kindInt64,
		"": kindCountOrText, "array": kindList, "object": kindMap,
	}
	var compare func(path string, s *shape, schema *doc.Node)
	compare = func(path string, s *shape, schema *doc.Node) {
		want := kinds[schema.Get("type").String()+schema.Get("format").String()]
		switch properties := schema.Get("properties"); {
		case s == nil:
			t.Errorf("%s is missing", path)
		case properties != nil:
			if len(s.fields) != len(properties.Fields) {
				t.Errorf("%s has %d fields, want %d", path, len(s.fields), len(properties.Fields))
			}
			for name, field := range properties.Fields {
				compare(path+"."+name, s.fields[name], field)
			}
		case want != s.kind:
			t.Errorf("%s is %s, want %s", path, s.kind, want)
		case s.kind == kindList:
			compare(path+"[]", s.item, schema.Get("items"))
		case s.kind == kindMap:
			compare(path+"{}", s.item, schema.Get("additionalProperties"))
		}
	}
	compare("spec", specV2, specSchema(t))
}

// With TestShapeIsTheCRDs, this holds what drover writes to the CRD.
func TestRenderedFleetsHaveOnlyKnownFieldsOfTheRightType(t *testing.T) {
	texts := []string{
		onAWS + `- {name: a, disk: {sizeGB: 9, type: gp3, iops: 3000, throughput: 200}, rollout: {maxSurge: 1, maxUnavailable: 0}, spot: {maxPrice: 1, onDemandBase: 1},
    aws: {securityGroups: [sg-1], diskKmsKey: k, tenancy: dedicated, metadataHopLimit: 2, capacityRebalance: true, suspendProcesses: [AZRebalance], loadBalancers: [l],
    instanceProfile: "arn:aws:iam::1:instance-profile/p", targetGroups: ["arn:aws:elasticloadbalancing:us-east-1:1:targetgroup/n/1"]}}`,
		onGCE + "- {name: a, spot: true, tags: {a: b}, gce: {gpus: {type: t4, count: 1}}}",
	}
	for _, dir := range []string{"../../../examples", "../../../../shared/fleets"} {
		for _, name := range []string{"aws-cluster.yaml", "routers.yaml", "spot-regional.yaml"} {
			if text, err := os.ReadFile(filepath.Join(dir, name)); err == nil {
				texts = append(texts, string(text))
			}
		}
	}
	for _, text := range texts {
		specs, said := render(t, text)
		if strings.Contains(said, "error ") || len(specs.Fields) == 0 {
			t.Errorf("%s\n%s", text, said)
		}
		for name, spec := range specs.Fields {
			documents, report := fleet.ReadForeign("-", strings.NewReader(string(spec.JSON())))
			if read, unknown := ReadSpec(documents[0], "v1alpha2", report); len(unknown) > 0 || string(read.JSON()) != string(spec.JSON()) {
				t.Errorf("%s is written as %s, and read as %s", name, spec.JSON(), read.JSON())
			}
		}
	}
}
