package aws_test

import (
	"slices"
	"testing"

	"github.com/aws/aws-sdk-go-v2/service/autoscaling"
	asg "github.com/aws/aws-sdk-go-v2/service/autoscaling/types"
	"github.com/aws/aws-sdk-go-v2/service/ec2"
	ec2types "github.com/aws/aws-sdk-go-v2/service/ec2/types"
)

func TestUpdateIsAPatch(t *testing.T) {
	c := newCloud(t)
	c.create("web", 4, func(in *createInput) { in.DefaultCooldown, in.PlacementGroup = n32(60), new("rack") })
	for _, step := range []struct {
		what string
		in   updateInput
		want [3]int32
	}{
		{"absent desired stays", updateInput{MaxSize: n32(9)}, [3]int32{0, 4, 9}},
		{"min drags up", updateInput{MinSize: n32(6)}, [3]int32{6, 6, 9}},
		{"max drags down", updateInput{MinSize: n32(0), MaxSize: n32(3)}, [3]int32{0, 3, 3}},
		{"zero is a value", updateInput{DesiredCapacity: n32(0), PlacementGroup: new("")}, [3]int32{0, 0, 3}},
	} {
		must(c.update("web", step.in))
		equal(t, step.what, c.sizes("web"), step.want)
	}
	refused(t, errorOf(c.update("web", updateInput{DesiredCapacity: n32(4), DefaultCooldown: n32(1)})), "ValidationError", "Desired capacity:4 must be between the specified min size:0 and max size:3")
	refused(t, errorOf(c.update("web", updateInput{MinSize: n32(5)})), "ValidationError", "min bound")
	refused(t, errorOf(c.update("web", updateInput{MaxInstanceLifetime: n32(60)})), "ValidationError", "86400")
	refused(t, errorOf(c.update("nobody", updateInput{})), "ValidationError", "AutoScalingGroup name not found")
	equal(t, "cooldown", *c.group("web").DefaultCooldown, 60)
	equal(t, "placement group", c.group("web").PlacementGroup, nil)
}

func TestTheLastWriterOfDesiredWins(t *testing.T) {
	c := newCloud(t)
	c.create("web", 2)
	in := &autoscaling.SetDesiredCapacityInput{AutoScalingGroupName: new("web"), DesiredCapacity: c.group("web").DesiredCapacity}
	c.scale("web", 8)
	must(c.asg.SetDesiredCapacity(ctx, in))
	equal(t, "sizes", c.sizes("web"), [3]int32{0, 2, 10})
	in.DesiredCapacity = n32(11)
	refused(t, errorOf(c.asg.SetDesiredCapacity(ctx, in)), "ValidationError", "above max")
}

func TestCreateRefusals(t *testing.T) {
	c := newCloud(t)
	c.template("imageless", &templateData{InstanceType: "m5.large"})
	c.template("slow-disk", &templateData{ImageId: new(image), BlockDeviceMappings: []ec2types.LaunchTemplateBlockDeviceMappingRequest{
		{DeviceName: new("/dev/xvda"), Ebs: &ec2types.LaunchTemplateEbsBlockDeviceRequest{VolumeType: "gp2", Iops: n32(3000)}},
	}})
	c.template("two-groups", &templateData{
		ImageId: new(image), SecurityGroupIds: []string{"sg-1"},
		NetworkInterfaces: []ec2types.LaunchTemplateInstanceNetworkInterfaceSpecificationRequest{{DeviceIndex: n32(0)}},
	})
	for fragment, edit := range map[string]func(*createInput){
		"no colon":            func(in *createInput) { in.AutoScalingGroupName = new("a:b") },
		"must contain either": func(in *createInput) { in.LaunchTemplate = nil },
		"MixedInstancesPolicy": func(in *createInput) {
			in.MixedInstancesPolicy = &asg.MixedInstancesPolicy{InstancesDistribution: new(allSpot())}
		},
		"name nothing":       func(in *createInput) { in.LaunchTemplate = ref("nothing", "1") },
		"version 9":          func(in *createInput) { in.LaunchTemplate = ref("base", "9") },
		"ImageId":            func(in *createInput) { in.LaunchTemplate = ref("imageless", "1") },
		"iops":               func(in *createInput) { in.LaunchTemplate = ref("slow-disk", "1") },
		"network interface":  func(in *createInput) { in.LaunchTemplate = ref("two-groups", "1") },
		"Zone or VPC Subnet": func(in *createInput) { in.VPCZoneIdentifier = nil },
		"not in the region":  func(in *createInput) { in.AvailabilityZones = []string{"us-east-1a"} },
		"load balancer":      func(in *createInput) { in.TargetGroupARNs = []string{"web"} },
		"reserved":           func(in *createInput) { in.Tags = []asg.Tag{groupTag("web", "aws:x", "")} },
	} {
		refused(t, c.tryCreate("web", 1, edit), "ValidationError", fragment)
	}
	if c.group("web") != nil {
		t.Error("a refused create left a group")
	}
}

func TestReadsAddDefaultsAndReorder(t *testing.T) {
	c := newCloud(t)
	c.create("web", 0, func(in *createInput) {
		in.MinSize, in.DesiredCapacity, in.LaunchTemplate.Version = n32(2), nil, nil
	}, mixed(asg.InstancesDistribution{}, "m5.large"))
	g := c.group("web")
	equal(t, "numbers", []int32{*g.DesiredCapacity, *g.DefaultCooldown, *g.HealthCheckGracePeriod}, []int32{2, 300, 0})
	equal(t, "health check", *g.HealthCheckType, "EC2")
	equal(t, "status", g.Status, nil)
	equal(t, "subnets", *g.VPCZoneIdentifier, subnetB+","+subnetA)
	equal(t, "zones", g.AvailabilityZones, []string{zoneB, zoneA})
	d := g.MixedInstancesPolicy.InstancesDistribution
	equal(t, "strategies", []string{*d.OnDemandAllocationStrategy, *d.SpotAllocationStrategy}, []string{"prioritized", "lowest-price"})
	equal(t, "split", []int32{*d.OnDemandBaseCapacity, *d.OnDemandPercentageAboveBaseCapacity, *d.SpotInstancePools}, []int32{0, 100, 2})
	spec := g.MixedInstancesPolicy.LaunchTemplate.LaunchTemplateSpecification
	equal(t, "version", *spec.Version, "$Default")
	contains(t, spec.LaunchTemplateId, "lt-")
}

func TestInstancesFollowTheClock(t *testing.T) {
	c := newCloud(t)
	must(0, c.tryCreate("web", 2))
	c.wait(boot - 1)
	equal(t, "booting", c.states("web"), map[string]int{"Pending": 2})
	equal(t, "activity", c.activities("web")[0].StatusCode, "InProgress")
	c.wait(1)
	equal(t, "booted", c.states("web"), map[string]int{"InService": 2})
	equal(t, "activity", c.activities("web")[0].StatusCode, "Successful")
	c.scale("web", 1)
	equal(t, "shrinking", c.states("web"), map[string]int{"InService": 1, "Terminating": 1})
	c.wait(operation)
	members := must(c.asg.DescribeAutoScalingInstances(ctx, nil)).AutoScalingInstances
	equal(t, "shrunk", count(members, func(i asg.AutoScalingInstanceDetails) string {
		return *i.AutoScalingGroupName + " " + *i.LifecycleState
	}), map[string]int{"web InService": 1})
}

func (c *cloud) deleteGroup(name string, force bool) (*autoscaling.DeleteAutoScalingGroupOutput, error) {
	return c.asg.DeleteAutoScalingGroup(ctx, &autoscaling.DeleteAutoScalingGroupInput{AutoScalingGroupName: &name, ForceDelete: &force})
}

func TestDeletionLingers(t *testing.T) {
	c := newCloud(t)
	c.create("web", 1)
	refused(t, errorOf(c.deleteGroup("web", false)), "ResourceInUse", "instances")
	c.scale("web", 0)
	refused(t, errorOf(c.deleteGroup("web", false)), "ScalingActivityInProgress", "")
	c.wait(operation)
	must(c.deleteGroup("web", false))
	equal(t, "status", *c.group("web").Status, "Delete in progress")
	refused(t, c.tryCreate("web", 1), "AlreadyExists", "pending delete")
	refused(t, errorOf(c.update("web", updateInput{MaxSize: n32(1)})), "ValidationError", "pending delete")
	c.wait(operation)
	refused(t, errorOf(c.deleteGroup("web", false)), "ValidationError", "name not found")

	c.create("web", 2)
	must(c.deleteGroup("web", true))
	equal(t, "forced", c.states("web"), map[string]int{"Terminating": 2})
	c.wait(operation)
	equal(t, "resources", c.resources(), []string{"launch-template/base"})
}

func TestProtectedGroups(t *testing.T) {
	c := newCloud(t)
	c.create("web", 0, func(in *createInput) { in.DeletionProtection = "prevent-all-deletion" })
	refused(t, errorOf(c.deleteGroup("web", false)), "ValidationError", "deletion protection")
	must(c.update("web", updateInput{DeletionProtection: "prevent-force-deletion"}))
	refused(t, errorOf(c.deleteGroup("web", true)), "ValidationError", "deletion protection")
	must(c.deleteGroup("web", false))

	c.create("theirs", 0, func(in *createInput) { in.Operator = &asg.Operator{Principal: new("ecs.amazonaws.com")} })
	refused(t, errorOf(c.update("theirs", updateInput{MaxSize: n32(1)})), "AccessDenied", "ecs.amazonaws.com")
	refused(t, errorOf(c.deleteGroup("theirs", true)), "AccessDenied", "")
}

func TestTerminatingAChosenInstance(t *testing.T) {
	c := newCloud(t)
	c.create("web", 3, func(in *createInput) { in.MinSize = n32(2) })
	ids := c.ids("web")
	contains(t, must(c.terminate(ids[0], true)).Activity.Description, ids[0])
	refused(t, errorOf(c.terminate(ids[1], true)), "ValidationError", "will violate group's min size constraint")
	must(c.terminate(ids[1], false))
	equal(t, "states", c.states("web"), map[string]int{"InService": 1, "Pending": 1, "Terminating": 2})
	c.wait(boot)
	equal(t, "sizes", c.sizes("web"), [3]int32{2, 2, 10})
	refused(t, errorOf(c.terminate(ids[0], false)), "ValidationError", "No managed instance found")
}

func TestScaleInPicksItsOwnVictims(t *testing.T) {
	c := newCloud(t)
	c.create("web", 5)
	ids := c.ids("web") // In zones a, b, a, b, a.
	c.protect("web", ids[0])
	c.scale("web", 4)
	equal(t, "the oldest unprotected of the fullest zone goes", c.ids("web"), slices.Delete(slices.Clone(ids), 2, 3))
	c.scale("web", 0)
	equal(t, "the protected one stays", c.ids("web"), ids[:1])
}

func TestDetachThenTerminate(t *testing.T) {
	c := newCloud(t)
	c.create("web", 10, func(in *createInput) { in.Tags = []asg.Tag{groupTag("web", "team", "shop")} })
	old := c.ids("web")[:1]
	detach := &autoscaling.DetachInstancesInput{AutoScalingGroupName: new("web"), InstanceIds: old, ShouldDecrementDesiredCapacity: new(false)}
	must(c.ec2.CreateTags(ctx, &ec2.CreateTagsInput{Resources: old, Tags: []ec2types.Tag{{Key: new("leaving"), Value: new("web")}}}))
	must(c.asg.DetachInstances(ctx, detach))
	equal(t, "states at max", c.states("web"), map[string]int{"InService": 9, "Detaching": 1, "Pending": 1})
	refused(t, errorOf(c.asg.DetachInstances(ctx, detach)), "ValidationError", "not in InService")
	c.wait(boot)
	equal(t, "states", c.states("web"), map[string]int{"InService": 10})
	equal(t, "running", machines(c, "web", running)[true], 11)
	equal(t, "resources", c.resources(), []string{"auto-scaling-group/web", "instance/" + old[0], "launch-template/base"})

	leaving := filter("tag:leaving", "w*")
	found := c.instances(leaving, filter("instance-state-name", "running"))
	equal(t, "tags", tagKeys(found[0].Tags), []string{"aws:ec2launchtemplate:id", "aws:ec2launchtemplate:version", "leaving", "team"})
	equal(t, "subnet", *found[0].SubnetId, subnetA)
	changes := must(c.ec2.TerminateInstances(ctx, &ec2.TerminateInstancesInput{InstanceIds: old})).TerminatingInstances
	equal(t, "state", changes[0].CurrentState.Name, "shutting-down")
	c.wait(operation)
	equal(t, "state", c.instances(leaving)[0].State.Name, "terminated")
	equal(t, "running", machines(c, "web", running)[true], 10)
	c.wait(3 * aWhile)
	refused(t, errorOf(c.ec2.DescribeInstances(ctx, &ec2.DescribeInstancesInput{InstanceIds: old})), "InvalidInstanceID.NotFound", old[0])
}

func TestAMemberTerminatedThroughEC2IsReplaced(t *testing.T) {
	c := newCloud(t)
	c.create("web", 1)
	must(c.ec2.TerminateInstances(ctx, &ec2.TerminateInstancesInput{InstanceIds: c.ids("web")}))
	equal(t, "states", c.states("web"), map[string]int{"Terminating": 1, "Pending": 1})
}
