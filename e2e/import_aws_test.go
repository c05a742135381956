package e2e

import (
	"cmp"
	"encoding/base64"
	"net/http"
	"strings"
	"testing"

	"github.com/drover-project/drover/internal/cloud/doc"
)

// makeLaunchTemplate takes the template's data as key=value words.
func (w *world) makeLaunchTemplate(name, userData, data string) {
	data += " UserData=" + base64.StdEncoding.EncodeToString([]byte(userData))
	w.callAWS("CreateLaunchTemplate", "LaunchTemplateName="+name+" LaunchTemplateData."+strings.Join(strings.Fields(data), " LaunchTemplateData."))
}

func (w *world) launchTemplateData(name, version *doc.Node) *doc.Node {
	reply := w.callAWS("DescribeLaunchTemplateVersions", "LaunchTemplateName="+name.String()+" LaunchTemplateVersion.1="+version.String())
	return reply.Get("launchTemplateVersionSet", "0", "launchTemplateData")
}

func (w *world) describeASG(name string) *doc.Node {
	return w.callAWS("DescribeAutoScalingGroups", "AutoScalingGroupNames.member.1="+name).Get("DescribeAutoScalingGroupsResult", "AutoScalingGroups", "0")
}

func (w *world) stateOfASG(name string) *doc.Node {
	asg := w.describeASG(name)
	template := cmp.Or(asg.Get("LaunchTemplate"), asg.Get("MixedInstancesPolicy", "LaunchTemplate", "LaunchTemplateSpecification"))
	return doc.Obj(doc.Fields{
		"asg": asg, "vm": w.launchTemplateData(template.Get("LaunchTemplateName"), template.Get("Version")),
		"follows": template.Get("Version"),
		"policy":  w.callAWS("DescribePolicies", "AutoScalingGroupName="+name).Get("DescribePoliciesResult", "ScalingPolicies", "0"),
	})
}

const nodegroups = "/clusters/main/node-groups"

func (w *world) stateOfNodeGroup(name string) *doc.Node {
	n := w.callAPI(http.MethodGet, nodegroups+"/"+name, "").Get("nodegroup")
	return doc.Obj(doc.Fields{
		"group": n, "vm": w.launchTemplateData(n.Get("launchTemplate", "name"), n.Get("launchTemplate", "version")),
		"asg": w.describeASG(n.Get("resources", "autoScalingGroups", "0", "name").String()),
	})
}

const oddTemplate = `KeyName=theirs Monitoring.Enabled=true EbsOptimized=true CreditSpecification.CpuCredits=standard
	MetadataOptions.HttpTokens=optional MetadataOptions.HttpPutResponseHopLimit=2 SecurityGroupId.1=sg-1
	BlockDeviceMapping.1.DeviceName=/dev/xvda BlockDeviceMapping.1.Ebs.VolumeSize=20 BlockDeviceMapping.1.Ebs.VolumeType=gp2 BlockDeviceMapping.1.Ebs.DeleteOnTermination=false
	BlockDeviceMapping.2.DeviceName=/dev/sdf BlockDeviceMapping.2.Ebs.VolumeSize=500 BlockDeviceMapping.3.DeviceName=/dev/sdg BlockDeviceMapping.3.NoDevice=
	TagSpecification.1.ResourceType=volume TagSpecification.1.Tag.1.Key=backup TagSpecification.1.Tag.1.Value=daily`

func foreignASG(launch string) foreign {
	return foreign{
		flags: "aws --region us-east-1",
		make: func(w *world) {
			w.makeLaunchTemplate("old", "login "+secret, oddTemplate+" ImageId=ami-1 InstanceType=m5.large IamInstanceProfile.Name=web")
			w.callAWS("CreateAutoScalingGroup", launch+` AutoScalingGroupName=old MinSize=1 MaxSize=8 DesiredCapacity=4 VPCZoneIdentifier=subnet-0a,subnet-0b
				HealthCheckGracePeriod=120 DefaultCooldown=77 MaxInstanceLifetime=604800 DefaultInstanceWarmup=1 TerminationPolicies.member.1=OldestInstance
				Tags.member.1.Key=team Tags.member.1.Value=a Tags.member.1.PropagateAtLaunch=false
				Tags.member.2.Key=k8s.io/cluster-autoscaler/enabled Tags.member.2.Value=true Tags.member.3.Key=k8s.io/cluster-autoscaler/main Tags.member.3.Value=owned
				Tags.member.4.Key=k8s.io/cluster-autoscaler/node-template/label/tier Tags.member.4.Value=web
				Tags.member.5.Key=k8s.io/cluster-autoscaler/node-template/taint/tier Tags.member.5.Value=web:NoSchedule`)
			w.callAWS("SuspendProcesses", "AutoScalingGroupName=old ScalingProcesses.member.1=AZRebalance")
			w.callAWS("PutScalingPolicy", `AutoScalingGroupName=old PolicyName=theirs PolicyType=TargetTrackingScaling EstimatedInstanceWarmup=30
				TargetTrackingConfiguration.TargetValue=33.3 TargetTrackingConfiguration.PredefinedMetricSpecification.PredefinedMetricType=ASGAverageCPUUtilization`)
		},
		state: func(w *world) *doc.Node { return w.stateOfASG("old") },
	}
}

func TestOneFieldOfAnImportedASG(t *testing.T) {
	f := foreignASG("LaunchTemplate.LaunchTemplateName=old LaunchTemplate.Version=$Latest")
	f.file = []string{"cluster: main", "tier: web", "tier=web:NoSchedule", "us-east-1b: subnet-0b", "HttpTokens: optional", "/dev/sdf", "latest or the default"}
	const root, hint = "vm.blockDeviceMappingSet./dev/xvda.ebs.", "asg.Tags.k8s.io/cluster-autoscaler/node-template/"
	f.edits = []fieldEdit{
		{"max: 8", "max: 9", "asg.MaxSize"},
		{"team: a", "team: b", "asg.Tags.team.Value"},
		{"tier: web", "tier: api", hint + "label/tier.Value"},
		{"tier=web:", "tier=api:", hint + "taint/tier.Value"},
		{"cpu: 0.333", "cpu: 0.5", "policy.TargetTrackingConfiguration.TargetValue"},
		{"healthCheckGrace: 2m", "healthCheckGrace: 3m", "asg.HealthCheckGracePeriod"},
		{"[OldestInstance]", "[NewestInstance]", "asg.TerminationPolicies"},
		{"[AZRebalance]", "[AZRebalance, ScheduledActions]", "asg.SuspendedProcesses.ScheduledActions"},
		// Their template is never edited, so its first change moves the group to a numbered version of a copy.
		{"sizeGB: 20", "sizeGB: 30", root + "volumeSize follows"},
		{"type: gp2", "type: gp3", root + "volumeType follows"},
		{"ami-1", "ami-2", "vm.imageId follows"},
		{"m5.large", "m5.xlarge", "vm.instanceType follows"},
		{"[sg-1]", "[sg-1, sg-2]", "vm.securityGroupIdSet.sg-2 follows"},
		{"instanceProfile: web", "instanceProfile: app", "vm.iamInstanceProfile.name follows"},
		{"HttpTokens: optional", "HttpTokens: required", "vm.metadataOptions.httpTokens follows"},
		{"VolumeSize: 500", "VolumeSize: 600", "vm.blockDeviceMappingSet./dev/sdf.ebs.volumeSize follows"},
		added("userData: boot", "vm.userData follows"),
	}
	f.test(t)
}

func TestOneFieldOfAnImportedWeightedASG(t *testing.T) {
	f := foreignASG(strings.Join(strings.Fields(`. LaunchTemplate.LaunchTemplateSpecification.LaunchTemplateName=old LaunchTemplate.LaunchTemplateSpecification.Version=1
		LaunchTemplate.Overrides.member.1.InstanceType=m5.large LaunchTemplate.Overrides.member.1.WeightedCapacity=1
		LaunchTemplate.Overrides.member.2.InstanceType=m5.xlarge LaunchTemplate.Overrides.member.2.WeightedCapacity=2
		InstancesDistribution.OnDemandBaseCapacity=1 InstancesDistribution.OnDemandPercentageAboveBaseCapacity=25
		InstancesDistribution.SpotAllocationStrategy=lowest-price InstancesDistribution.SpotInstancePools=3 InstancesDistribution.SpotMaxPrice=0.5`), " MixedInstancesPolicy.")[1:])
	f.file = []string{"[m5.large, m5.xlarge]", "sizes count weights", "spotStrategy: lowest-price"}
	const split = "asg.MixedInstancesPolicy.InstancesDistribution."
	f.edits = []fieldEdit{
		{"min: 1", "min: 2", "asg.MinSize"},
		{"maxPrice: 0.5", "maxPrice: 0.6", split + "SpotMaxPrice"},
		{"keyPair: theirs", "keyPair: ours", "vm.keyName"},
		{"onDemandPercent: 25", "onDemandPercent: 50", split + "OnDemandPercentageAboveBaseCapacity"},
	}
	f.test(t)
}

func TestOneFieldOfAnImportedNodeGroup(t *testing.T) { foreignNodeGroup().test(t) }

func foreignNodeGroup() foreign {
	return foreign{
		flags: "eks --region us-east-1 --cluster main",
		make: func(w *world) {
			w.makeLaunchTemplate("old", "Content-Type: multipart/mixed; boundary=x\n\n--x\n\n"+secret+"\n--x--\n", oddTemplate)
			w.callAPI(http.MethodPost, nodegroups, `{"nodegroupName": "old", "nodeRole": "arn:aws:iam::123456789012:role/nodes", "subnets": ["subnet-0a", "subnet-0b"],
				"scalingConfig": {"minSize": 1, "maxSize": 6, "desiredSize": 3}, "launchTemplate": {"name": "old", "version": "1"}, "capacityType": "SPOT",
				"instanceTypes": ["m5.large", "m5a.large"], "labels": {"tier": "web"}, "taints": [{"key": "tier", "value": "web", "effect": "NO_SCHEDULE"}],
				"tags": {"team": "a"}, "updateConfig": {"maxUnavailable": 2, "updateStrategy": "MINIMAL"}}`)
			w.eventually("the node group", func() bool {
				return w.callAPI(http.MethodGet, nodegroups+"/old", "").Get("nodegroup", "status").String() == "ACTIVE"
			})
		},
		state: func(w *world) *doc.Node { return w.stateOfNodeGroup("old") },
		file:  []string{"spot: true", "layout: regional", "sizeGB: 20", "HttpTokens: optional", "role/nodes"},
		edits: []fieldEdit{
			{"max: 6", "max: 7", "group.scalingConfig.maxSize asg.MaxSize"},
			{"min: 1", "min: 2", "group.scalingConfig.minSize asg.MinSize"},
			{"tier: web", "tier: api", "group.labels.tier"},
			{"tier=web:", "tier=api:", "group.taints.tier.value"},
			{"team: a", "team: b", "group.tags.team"},
			{"maxUnavailable: 2", "maxUnavailable: 3", "group.updateConfig.maxUnavailable"},
			{"      nodeRole:", "      autoRepair: true\n      nodeRole:", "group.nodeRepairConfig.enabled"},
		},
	}
}
