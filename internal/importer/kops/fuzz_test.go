package kops

import (
	"maps"
	"strings"
	"testing"

	"github.com/drover-project/drover/internal/fleet"
	"github.com/drover-project/drover/internal/testkit/fuzzing"
)

var manifestSeeds = []string{`apiVersion: kops.k8s.io/v1alpha2
kind: InstanceGroup
metadata:
  name: nodes
  labels: {kops.k8s.io/cluster: a.example.com}
  annotations: {a: b}
spec:
  role: Node
  minSize: 1
  maxSize: 3
  image: ami-1
  machineType: m5.large
  maxPrice: "0.1"
  subnets: [us-east-1a, us-east-1b]
  rootVolumeType: gp3
  nodeLabels: {a: b}
  cloudLabels: {c: d}
  taints: ["a=b:NoSchedule"]
  mixedInstancesPolicy: {instances: [m5.large, c5.large], onDemandBase: 1, onDemandAboveBase: 0}
  rollingUpdate: {maxSurge: 25%, maxUnavailable: 1}
  externalLoadBalancers: [{loadBalancerName: a}]
  additionalUserData: [{name: a, type: text/x-shellscript, content: "#!/bin/sh\n"}]
`, `apiVersion: kops.k8s.io/v1alpha2
kind: Cluster
metadata: {name: g}
spec: {cloudProvider: gce, project: demo-project, subnets: [{name: s, region: us-west1}]}
---
apiVersion: kops.k8s.io/v1alpha3
kind: InstanceGroup
metadata: {name: main}
spec:
  role: ControlPlane
  minSize: 1
  zones: [us-west1-a]
  image: cos-cloud/cos-1
  machineType: e2-medium
  rootVolume: {size: 20}
  hooks: [{name: a, enabled: false, roles: [ControlPlane]}]
  guestAccelerators: [{acceleratorType: t4, acceleratorCount: 1}]
`, `{"apiVersion": "kops/v1alpha1", "kind": "InstanceGroupList", "items": [
{"metadata": {"name": "a"}, "spec": {"role": "Bastion", "zones": ["us-east-1a"], "associatePublicIp": true}},
{"metadata": {"name": "b"}, "spec": {"role": "Node", "maxSize": 0, "kubelet": {"maxPods": 9}}}]}`,
}

// specsOf returns the specs of a file by cluster and name.
func specsOf(text string) map[string]string {
	documents, report := fleet.ReadForeign("-", strings.NewReader(text))
	m, specs := &manifests{report: report}, map[string]string{}
	for _, document := range documents {
		m.add(document, "", "")
	}
	for _, c := range m.byCluster() {
		for _, ig := range c.groups {
			// Bytes that are no text become this character, in kops too.
			specs[c.name+"/"+ig.name] = strings.ReplaceAll(string(ig.spec.JSON()), `\ufffd`, "\ufffd")
		}
	}
	return specs
}

func FuzzKops(f *testing.F) {
	fuzzing.Seed(f, manifestSeeds...)
	f.Fuzz(func(t *testing.T, text string, edits []byte) {
		text = fuzzing.Edit(text, edits)
		documents, report := fleet.ReadForeign("-", strings.NewReader(text))
		result := Import(documents, report)
		if fuzzing.Placed(t, report); report.Failed() || len(result.Fleets) == 0 {
			return
		}
		// The import validates, and renders as the specs that it was made from.
		trip := roundTrip(t, fuzzing.Resaved(text))
		if file, err := result.File(); err != nil || file != trip.file {
			t.Fatalf("%v: saved on Windows,\n%s\nbecomes\n%s", err, file, trip.file)
		}
		if before, after := specsOf(text), specsOf(trip.to); !maps.Equal(before, after) {
			t.Fatalf("%v\nbecame\n%v\nthrough\n%s", before, after, trip.file)
		}
	})
}

func TestFuzzSeedsImport(t *testing.T) {
	for _, seed := range manifestSeeds {
		roundTrip(t, seed)
	}
}
