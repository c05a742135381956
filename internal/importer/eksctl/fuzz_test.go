package eksctl

import (
	"strings"
	"testing"

	"github.com/drover-project/drover/internal/fleet"
	"github.com/drover-project/drover/internal/testkit/fuzzing"
)

var configSeeds = []string{head + `vpc:
  subnets:
    private: {us-east-1a: {id: subnet-a}, two: {id: subnet-b, az: us-east-1b}}
managedNodeGroups:
  - name: apps
    privateNetworking: true
    instanceTypes: [g5.xlarge, g5.2xlarge]
    amiFamily: AmazonLinux2
    spot: true
    minSize: 1
    maxSize: 4
    desiredCapacity: 2
    labels: {a: b}
    taints: [{key: a, value: b, effect: NoSchedule}]
    iam: {instanceRoleARN: "arn:aws:iam::123456789012:role/a"}
    updateConfig: {maxUnavailable: 1}
    preBootstrapCommands: ["echo a"]
`, `apiVersion: eksctl.io/v1alpha5
kind: ClusterConfig
metadata: {name: c, region: us-east-1, tags: {a: b}}
availabilityZones: [us-east-1a, us-east-1b]
nodeGroups:
  - name: Own_Nodes
    ami: ami-1
    instancesDistribution: {instanceTypes: [c5.large], maxPrice: 0.1, onDemandBaseCapacity: 1, onDemandPercentageAboveBaseCapacity: 25}
    taints: {a: "b:NoSchedule"}
    volumeType: io1
    volumeSize: 20
    additionalVolumes: [{volumeName: /dev/sdb, volumeSize: 5}]
    ssh: {publicKeyName: a}
    cpuCredits: unlimited
    asgSuspendProcesses: [AZRebalance]
    overrideBootstrapCommand: "#!/bin/sh\n"
`, head + `managedNodeGroups: [{name: a, launchTemplate: {id: lt-1}}, {instanceSelector: {vCPUs: 2}}]
nodeGroups: [{name: a, subnets: [subnet-a], instanceType: m5.large}]
---
` + head + "nodeGroups: [{name: b}]\n",
}

func FuzzEksctl(f *testing.F) {
	fuzzing.Seed(f, configSeeds...)
	f.Fuzz(func(t *testing.T, text string, edits []byte) {
		text = fuzzing.Edit(text, edits)
		documents, report := fleet.ReadForeign("-", strings.NewReader(text))
		result := Import(documents, report)
		if fuzzing.Placed(t, report); report.Failed() || len(result.Fleets) == 0 {
			return
		}
		// The import validates, and has every group.
		_, resaved := imported(t, fuzzing.Resaved(text))
		if file, err := result.File(); err != nil || file != resaved {
			t.Fatalf("%v: saved on Windows,\n%s\nbecomes\n%s", err, file, resaved)
		}
		missing := 0
		for _, at := range documents {
			if strings.EqualFold(at.Text("apiVersion"), "eksctl.io/v1alpha5") {
				missing += len(at.Items("nodeGroups")) + len(at.Items("managedNodeGroups"))
			}
		}
		for _, f := range result.Fleets {
			missing -= len(f.Groups)
		}
		if missing != 0 {
			t.Fatalf("%d groups are missing from\n%s", missing, resaved)
		}
	})
}

func TestFuzzSeedsImport(t *testing.T) {
	for _, seed := range configSeeds {
		imported(t, seed)
	}
}
