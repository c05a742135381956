package amazon_test

import (
	"slices"
	"strings"
	"testing"

	"github.com/drover-project/drover/internal/fleet"
)

type finding struct {
	// fields go into a group, a line each. The last one is at fault.
	fields  string
	message string
}

func wantFindings(t *testing.T, platform string, severity fleet.Severity, findings []finding) {
	t.Helper()
	for _, f := range findings {
		text := platform + "  - name: web\n"
		if !strings.HasPrefix(f.fields, "size") {
			text += "    size: {min: 1, max: 4}\n"
		}
		text += "    " + strings.ReplaceAll(f.fields, "\n", "\n    ") + "\n"
		_, report := load(text)
		found := slices.ContainsFunc(report.Diagnostics(), func(d fleet.Diagnostic) bool {
			return d.Severity == severity && d.Line == strings.Count(text, "\n") && strings.Contains(d.Message, f.message)
		})
		if !found || severity == fleet.Warning && report.Failed() {
			t.Errorf("%.80s: want %s %q on the last line, got %v", f.fields, severity, f.message, report.Diagnostics())
		}
	}
}

func longKey(n int) string { return strings.Repeat("a", n-12) + ".example/key" }

func TestWhatEC2RefusesIsAnErrorOnBothPlatforms(t *testing.T) {
	for block, platform := range map[string]string{"aws": onAWS, "eks": onEKS} {
		wantFindings(t, platform, fleet.Error, []finding{
			{"machineTypes: [n2-standard-4]", "not an EC2 instance type"},
			{"machineTypes:\n- m5.large\n- m6g.large", "m6g.large is arm64 and m5.large is x86_64"},
			{"machineTypes: [a1.large, c5.large]", "one image cannot boot both"},
			{"machineTypes: [" + numbered("m%d.large", 41) + "]", "machine types, and this is 41"},
			{"image: ubuntu", "neither an AMI id nor an SSM alias"},
			{"userData: " + strings.Repeat("x", 16380) + "{{drover.labels}}", "16396 bytes"},
			{"disk: {type: st1}", "not a type of boot volume"},
			{"disk: {type: io1}", "needs disk.iops"},
			{"disk:\n  type: gp2\n  iops: 3000", "takes no disk.iops"},
			{"disk: {iops: 100}", "is 3000 to 80000"},
			{"disk: {type: io1, sizeGB: 10, iops: 501}", "at most 500 IOPS"},
			{"disk: {type: io2, iops: 500, throughput: 200}", "takes no disk.throughput"},
			{"disk: {throughput: 1000}", "needs disk.iops of at least 4000"},
			{"disk: {type: gp2, sizeGB: 20000}", "is 1 to 16384"},
			{"tags:\n  ok: a\n  'aws:x': a", "start with aws: are reserved"},
			{"tags: {drover/fleet: other}", "reserved"},
			{"tags: {" + strings.Repeat("k", 129) + ": a}", "1 to 128 characters"},
			{"tags: {k: " + strings.Repeat("v", 257) + "}", "at most 256 characters"},
			{"tags: {" + numbered("k%d: v", 46) + "}", "and AWS takes at most 50"},
			{"labels: {" + numbered("k%d: v", 46) + "}", "one for each label and taint"},
			{"labels: {" + longKey(83) + ": a}", "room for 82 characters"},
			{"taints: ['" + longKey(83) + "=a:NoSchedule']", "room for 82 characters"},
			{block + ": {subnets: privat}", `no subnet set "privat"`},
			{block + ": {securityGroups: [sg-Web]}", "not a security group id"},
			{block + ": {diskEncrypted: false, diskKmsKey: alias/a}", "needs an encrypted disk"},
			{block + ": {reservation: mine}", "reservation is any, none"},
			{"spot: true\n" + block + ": {reservation: cr-1}", "cannot use a reservation"},
			{"spot: true\n" + block + ": {tenancy: host}", "dedicated hosts"},
			{block + ":\n  raw:\n    EbsOptimized: true\n    Monitorin: {}", `has no field "Monitorin"`},
			{block + ":\n  raw:\n    EbsOptimized: true\n    imageId: ami-2", "use image instead"},
			{block + ": {raw: {BlockDeviceMappings: [{Ebs: {VolumeSize: 9}}]}}", "needs a DeviceName"},
			{block + ": {raw: {NetworkInterfaces: [{SubnetId: subnet-a}]}}", "subnet set"},
			{block + ": {publicIP: true, raw: {NetworkInterfaces: [{DeviceIndex: 1}]}}", "no public address"},
		})
	}
}

func TestValidateAutoScaling(t *testing.T) {
	wantFindings(t, onAWS, fleet.Error, []finding{
		{"spot: {maxPrice: 0.0001}", "at least 0.001"},
		{"size: 3\nrole: control-plane\nspot: {onDemandPercent: 50}", "use onDemandBase"},
		{"aws: {loadBalancers: ['arn:aws:x']}", "classic load balancer"},
		{"aws: {loadBalancers: [" + numbered("lb%d", 51) + "]}", "at most 50 loadBalancers"},
		{"aws: {targetGroups: ['arn:front']}", "not the name or the ARN of a target group"},
		{"aws: {targetGroups: ['arn:aws:elasticloadbalancing:eu-west-1:1:targetgroup/a/1']}", "not in region us-east-1"},
		{"aws: {instanceProfile: '" + role + "'}", "instance profile"},
		{"aws: {terminationPolicies: [OldestInstanc]}", "OldestInstance"},
		{"aws: {healthCheckGrace: 1.5s}", "whole seconds"},
		{"autoscaler: {cooldown: 25h}", "whole seconds"},
		{"aws: {raw: {InstanceMarketOptions: {MarketType: spot}}}", "use spot instead"},
		{"spot: true\naws: {raw: {InstanceMarketOptions: {MarketType: capacity-block}}}", "rules out spot"},
		{"adopt: ['arn:aws:autoscaling:x']", "not its ARN"},
	})
	wantFindings(t, onAWS, fleet.Warning, []finding{
		{"machineTypes: [m5.large, m5.xlarge]", "takes every node to be like the first"},
		{"machineTypes: [m5.large, c5.large]", "differ in size"},
		{"zones: [us-east-1f]", "no subnet id for us-east-1f"},
		{"taints:\n- a=b:NoSchedule\n- a=b:NoExecute", "one effect"},
		{"aws: {healthCheck: ELB}", "has no effect until"},
		{"aws: {spotStrategy: lowest-price}", "not spot"},
	})
}

func TestValidateEKS(t *testing.T) {
	wantFindings(t, onEKS, fleet.Error, []finding{
		{"image: ami-1", "a custom image needs eks.bootstrap, or userData"},
		{"image: ami-1\nuserData: join\neks: {version: '1.33'}", "has its own"},
		{"userData: '#!/bin/sh'", "MIME multipart"},
		{"autoscaler: {cpu: 0.5}", "no autoscaler of its own"},
		{"spot: {maxPrice: 0.1}", "no price cap"},
		{"spot: {onDemandBase: 1}", "all spot or all on demand"},
		{"spot: {onDemandPercent: 10}", "all spot or all on demand"},
		{"rollout: {maxSurge: 2}", "picks the surge"},
		{"rollout: {maxUnavailable: 0}", "1 to 100"},
		{"size: 0", "max of at least 1"},
		{"machineTypes: [" + numbered("m%d.large", 21) + "]", "at most 20"},
		{"labels: {eks.amazonaws.com/a: b}", "keeps the labels"},
		{"labels: {" + longKey(64) + ": a}", "at most 63"},
		{"labels: {gpu: ''}", "no label without a value"},
		{"tags: {a: 'b,c'}", "only letters"},
		{"eks: {nodeRole: nodes}", "role's ARN"},
		{"eks: {amiType: AL2023_x86_64_STANDART}", "AL2023_x86_64_STANDARD"},
		{"eks: {amiType: BOTTLEROCKET_ARM_64}", "does not boot on m5.large"},
		{"eks: {version: latest}", "not a Kubernetes version"},
		{"eks: {version: '1.33', releaseVersion: 1.34.0-20260101}", "not of version 1.33"},
		{"eks: {raw: {IamInstanceProfile: {Name: a}}}", "takes no IamInstanceProfile"},
	})
	wantFindings(t, onEKS, fleet.Warning, []finding{
		{"size: {min: 0, max: 451}", "quota"},
		{"image: ami-1\nuserData: join\nlabels: {a: b}", "reach the kubelet only through"},
	})
}

func TestSoundFleetsDrawNoComplaint(t *testing.T) {
	for _, text := range []string{
		web(onAWS, "machineTypes: [m5.large, m6a.large, t3.large, m7i-flex.large]", "userData: "+strings.Repeat("x", 16384)),
		web(onAWS, "machineTypes: [u-6tb1.metal]", "disk: {sizeGB: 4, iops: 3000}", "image: 'resolve:ssm:/a/b:3'"),
		web(bareAWS+"groups:\n", "zones: [us-east-1f]", "adopt: [old]", "disk: {iops: 200}"),
		web(onEKS, "userData: '[settings]'", "eks: {amiType: BOTTLEROCKET_x86_64, releaseVersion: 1.40.0-abcdef12}"),
	} {
		if _, report := load(text); len(report.Diagnostics()) > 0 {
			t.Errorf("%.400s\ngot %v", text, report.Diagnostics())
		}
	}
}

func TestValidateCopesWithBrokenFleets(t *testing.T) {
	for _, platform := range []string{"aws", "eks"} {
		for _, group := range []string{"{}", "{size: 1, zones: [x], machineTypes: [''], spot: 7, taints: [a], " + platform + ": {raw: {NetworkInterfaces: [3, null]}}}"} {
			if _, report := load(header + platform + ": {subnets: {a: null, b: {x: 1}}}\ngroups: [" + group + "]\n"); !report.Failed() {
				t.Errorf("%s %s: want errors", platform, group)
			}
		}
	}
}

func TestPlanNamesWhatValidateOnlyWarnsOf(t *testing.T) {
	w := newWorld(t)
	group := "groups: [{name: web, size: 1, zones: [us-east-1a], machineTypes: [m5.large]}]"
	w.refuses(header+"aws: {region: us-east-1}\n"+group, "aws.subnets.private has no subnet id for us-east-1a", "needs an image")
	w.refuses(header+"eks: {region: us-east-1, cluster: main}\n"+group, "needs eks.nodeRole")
	w.refuses(web(onAWS, "image: ssm:/linux/arm64"), "is for arm64, and m5.large is x86_64")
	w.refuses(web(onAWS, "disk: {sizeGB: 4}"), "needs a disk of at least 8 GB")
	w.publish("/not/an/image", "text")
	w.refuses(web(onAWS, "image: ssm:/not/an/image"), "no SSM parameter /not/an/image that holds an image id")
}
