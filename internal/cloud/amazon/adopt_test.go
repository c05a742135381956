package amazon_test

import (
	"fmt"
	"strings"
	"testing"

	"github.com/aws/aws-sdk-go-v2/service/autoscaling"
	"github.com/aws/aws-sdk-go-v2/service/autoscaling/types"
	ec2types "github.com/aws/aws-sdk-go-v2/service/ec2/types"

	"github.com/drover-project/drover/internal/cloud"
	"github.com/drover-project/drover/internal/cloud/amazon"
	"github.com/drover-project/drover/internal/fleet"
	"github.com/drover-project/drover/internal/ptr"
)

var oldTemplate = &types.LaunchTemplateSpecification{LaunchTemplateName: new("old"), Version: new("$Latest")}

// makeOld makes a group and a template that drover had no hand in.
func (w *world) makeOld(data ec2types.RequestLaunchTemplateData, in autoscaling.CreateAutoScalingGroupInput) {
	data.ImageId, data.InstanceType = new("ami-1"), "m5.large"
	w.makeTemplate("old", data)
	in.AutoScalingGroupName, in.VPCZoneIdentifier = new("old"), new("subnet-0a,subnet-0b")
	in.MinSize, in.MaxSize, in.DesiredCapacity = amazon.Int32(1), amazon.Int32(9), amazon.Int32(4)
	if in.MixedInstancesPolicy == nil {
		in.LaunchTemplate = oldTemplate
	}
	must(w.asg.CreateAutoScalingGroup(w.Context(), &in))
}

func adopting(fields ...string) string {
	return web(bareAWS+"groups:\n", append(fields, "adopt: [old]", "layout: regional", twoZones)...)
}

func TestAdoptionChangesOnlyWhatTheFileSays(t *testing.T) {
	w := newWorld(t)
	w.makeOld(ec2types.RequestLaunchTemplateData{
		SecurityGroupIds: []string{"sg-2", "sg-1"}, KeyName: new("theirs"),
		IamInstanceProfile: &ec2types.LaunchTemplateIamInstanceProfileSpecificationRequest{Arn: new("arn:aws:iam::1:instance-profile/web")},
		BlockDeviceMappings: []ec2types.LaunchTemplateBlockDeviceMappingRequest{
			{DeviceName: new("/dev/sdf"), NoDevice: new("")},
			{DeviceName: new("/dev/xvda"), Ebs: &ec2types.LaunchTemplateEbsBlockDeviceRequest{VolumeSize: amazon.Int32(20), VolumeType: "gp2"}},
		},
	}, autoscaling.CreateAutoScalingGroupInput{})
	w.track("old", "theirs", types.MetricTypeASGAverageCPUUtilization)
	machines := w.machines("old")
	w.settled(adopting())
	w.settled(adopting("machineTypes: [m5.large]", "image: ami-1", "disk: {sizeGB: 20}", "autoscaler: {cpu: 0.4}", "aws: {securityGroups: [sg-1, sg-2], instanceProfile: web}"))

	w.NoRoll = true
	p := w.apply(adopting("disk: {sizeGB: 30}", "aws: {publicIP: false}"))
	equal(w, "steps", steps(p), "create launch-template/old.drover [{disk.sizeGB 20 30} {publicIP  false}]\n"+
		"update asg/old [{template old version $Latest old.drover version 1}]\n")
	w.contains(w.json("old"), `"KeyName":"theirs"`, `"VolumeType":"gp2"`, `"NoDevice":""`, `"Groups":["sg-1","sg-2"]`, "instance-profile/web")
	equal(w, "defaults", w.data("old").MetadataOptions == nil, true)
	equal(w, "versions of their template", len(w.versions("old")), 1)
	equal(w, "tags", w.group("old").TagValues().Keys(), []string{"drover/claims", "drover/was"})
	equal(w, "policies", len(w.policies()), 1)
	equal(w, "machines", w.machines("old"), machines)

	w.Destroy = true
	w.apply(adopting())
	equal(w, "what is left", must(w.control.Resources(w.Context())), []string{"launch-template/old"})
}

func TestAdoptedTemplateMayAskForSpotItself(t *testing.T) {
	w := newWorld(t)
	w.makeOld(ec2types.RequestLaunchTemplateData{InstanceMarketOptions: &ec2types.LaunchTemplateInstanceMarketOptionsRequest{
		MarketType: "spot", SpotOptions: &ec2types.LaunchTemplateSpotMarketOptionsRequest{MaxPrice: new("0.50")},
	}}, autoscaling.CreateAutoScalingGroupInput{})
	w.settled(adopting())
	w.settled(adopting("spot: {maxPrice: 0.5}"))

	w.NoRoll = true
	p := w.apply(adopting("spot: true", "machineTypes: [m5.large, m5a.large]"))
	equal(w, "deferred", strings.Contains(warnings(p), "defers"), false)
	equal(w, "spot machines", spotCount(w.grow("old", 6)), 6)
	equal(w, "their price cap", amazon.Price(ptr.Deref(w.group("old").MixedInstancesPolicy.InstancesDistribution.SpotMaxPrice)), "0.5")
}

func TestAdoptedPolicyKeepsWhatDroverDoesNotModel(t *testing.T) {
	w := newWorld(t)
	w.makeOld(ec2types.RequestLaunchTemplateData{}, autoscaling.CreateAutoScalingGroupInput{MixedInstancesPolicy: &types.MixedInstancesPolicy{
		LaunchTemplate: &types.LaunchTemplate{LaunchTemplateSpecification: oldTemplate, Overrides: []types.LaunchTemplateOverrides{
			{InstanceType: new("m5.xlarge"), WeightedCapacity: new("2")}, {InstanceType: new("m5.large"), WeightedCapacity: new("1")},
		}},
		InstancesDistribution: &types.InstancesDistribution{OnDemandPercentageAboveBaseCapacity: amazon.Int32(0), SpotInstancePools: amazon.Int32(5)},
	}})
	w.machines("old")
	w.settled(adopting("spot: true", "machineTypes: [m5.xlarge, m5.large]"))
	equal(w, "capacity", w.status(adopting(), "old").Running, 4)
	equal(w, "the machines' weights", cloud.TotalWeight(w.status(adopting(), "old").Members), 4)
	w.refuses(adopting("machineTypes: [m5.large, m5a.large]"), "have weights")

	w.apply(adopting("machineTypes: [m5.large, m5.xlarge]"))
	g := w.group("old")
	d := g.MixedInstancesPolicy.InstancesDistribution
	equal(w, "policy", fmt.Sprintln(g.MachineTypes(), *g.Overrides()[1].WeightedCapacity, *d.SpotAllocationStrategy, *d.SpotInstancePools, g.Template().Version),
		"[m5.large m5.xlarge] 2 lowest-price 5 $Latest\n")
}

func TestGroupsThatOthersRunAreNotAdopted(t *testing.T) {
	for manager, in := range map[string]autoscaling.CreateAutoScalingGroupInput{
		"kops":                 {Tags: []types.Tag{{Key: new("kops.k8s.io/instancegroup"), Value: new("nodes")}}},
		"EKS":                  {Tags: []types.Tag{{Key: new("eks:nodegroup-name"), Value: new("nodes")}}},
		"lambda.amazonaws.com": {Operator: &types.Operator{Principal: new("lambda.amazonaws.com")}},
	} {
		t.Run(manager, func(t *testing.T) {
			w := newWorld(t)
			w.makeOld(ec2types.RequestLaunchTemplateData{}, in)
			w.refuses(adopting(), "cannot adopt old: "+manager+" runs it")
		})
	}
	// Only CloudFormation itself can write its tags.
	if got := amazon.ManagerIn(fleet.Labels{"aws:cloudformation:stack-name": "nodes"}); got != "CloudFormation" {
		t.Errorf("got manager %q", got)
	}
}

func TestDeletionProtectionStopsThePlan(t *testing.T) {
	w := newWorld(t)
	w.makeOld(ec2types.RequestLaunchTemplateData{}, autoscaling.CreateAutoScalingGroupInput{DeletionProtection: "prevent-force-deletion"})
	w.machines("old")
	w.Destroy = true
	w.refuses(adopting(), "deletion protection")
}
