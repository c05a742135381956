package aws_test

import (
	"slices"
	"testing"
	"time"

	"github.com/aws/aws-sdk-go-v2/service/autoscaling"
	asg "github.com/aws/aws-sdk-go-v2/service/autoscaling/types"
	"github.com/aws/aws-sdk-go-v2/service/ec2"
	ec2types "github.com/aws/aws-sdk-go-v2/service/ec2/types"

	"github.com/drover-project/drover/internal/sandbox/sim"
)

func allSpot() asg.InstancesDistribution {
	return asg.InstancesDistribution{OnDemandPercentageAboveBaseCapacity: n32(0)}
}

func redistribute(d asg.InstancesDistribution) updateInput {
	return updateInput{MixedInstancesPolicy: &asg.MixedInstancesPolicy{InstancesDistribution: &d}}
}

func TestTheOnDemandShare(t *testing.T) {
	c := newCloud(t)
	c.create("default", 3, mixed(asg.InstancesDistribution{}, "m5.large"))
	equal(t, "no spot by default", machines(c, "default", spot), map[bool]int{false: 3})
	c.create("web", 7, mixed(asg.InstancesDistribution{OnDemandBaseCapacity: n32(2), OnDemandPercentageAboveBaseCapacity: n32(25)}, "m5.large"))
	equal(t, "base, then a quarter rounded up", machines(c, "web", spot), map[bool]int{false: 4, true: 3})
	c.scale("web", 2)
	equal(t, "the base is kept", machines(c, "web", spot), map[bool]int{false: 2})

	must(c.update("default", redistribute(allSpot())))
	equal(t, "fewest and most while the split changes", c.watch("default"), [2]int{3, 3})
	equal(t, "after it", machines(c, "default", spot), map[bool]int{true: 3})
}

func TestMixedPolicyRefusals(t *testing.T) {
	c := newCloud(t)
	c.template("spot", &templateData{ImageId: new(image), InstanceMarketOptions: &ec2types.LaunchTemplateInstanceMarketOptionsRequest{MarketType: "spot"}})
	onSpot := func(in *createInput) { in.LaunchTemplate = ref("spot", "1") }
	refused(t, c.tryCreate("web", 1, onSpot, mixed(allSpot())), "ValidationError", "Incompatible launch template")
	pools := asg.InstancesDistribution{SpotAllocationStrategy: new("capacity-optimized"), SpotInstancePools: n32(2)}
	refused(t, c.tryCreate("web", 1, mixed(pools)), "ValidationError", "lowest-price")
	refused(t, c.tryCreate("web", 1, mixed(asg.InstancesDistribution{SpotMaxPrice: new("0.0001")})), "ValidationError", "0.001")
	refused(t, c.tryCreate("web", 1, mixed(allSpot(), "huge")), "ValidationError", "huge")
	refused(t, c.tryCreate("web", 1, mixed(allSpot(), "m5.large", "m5.large")), "ValidationError", "more than once")

	c.create("web", 1, onSpot)
	equal(t, "a spot template alone", machines(c, "web", spot), map[bool]int{true: 1})
}

func TestTemplateAndPolicyDisplaceEachOther(t *testing.T) {
	c := newCloud(t)
	c.create("web", 0, mixed(allSpot(), "m5.large"))
	must(c.update("web", updateInput{LaunchTemplate: ref("base", "1")}))
	if g := c.group("web"); g.MixedInstancesPolicy != nil || g.LaunchTemplate == nil {
		t.Errorf("got policy %v and template %v", g.MixedInstancesPolicy, g.LaunchTemplate)
	}
}

func TestWeightsCountAsCapacity(t *testing.T) {
	c := newCloud(t)
	c.create("web", 7, mixed(allSpot(), "m5.xlarge"), func(in *createInput) {
		in.MixedInstancesPolicy.LaunchTemplate.Overrides[0].WeightedCapacity = new("4")
	})
	equal(t, "weights", count(c.group("web").Instances, func(i asg.Instance) string { return *i.WeightedCapacity }), map[string]int{"4": 2})
}

func TestAStockoutPilesUpFailures(t *testing.T) {
	c := newCloud(t)
	c.create("web", 1, inZoneA)
	c.stockOut(sim.Stockout{Zone: zoneA})
	c.scale("web", 3)
	c.wait(5 * time.Minute)
	equal(t, "sizes", c.sizes("web"), [3]int32{0, 3, 10})
	equal(t, "states", c.states("web"), map[string]int{"InService": 1})
	activities := c.activities("web")
	equal(t, "statuses", count(activities, func(a asg.Activity) string { return string(a.StatusCode) }), map[string]int{"Failed": 7, "Successful": 1})
	if !slices.IsSortedFunc(activities, func(a, b asg.Activity) int { return b.StartTime.Compare(*a.StartTime) }) {
		t.Error("activities are not newest first")
	}
	contains(t, activities[0].StatusMessage, "We currently do not have sufficient m5.large capacity in the Availability Zone you requested ("+zoneA)
	contains(t, activities[0].StatusMessage, "Launching EC2 instance failed.")

	c.stockOut()
	equal(t, "restocked", c.states("web"), map[string]int{"InService": 1, "Pending": 2})
}

func TestStockoutsAreNarrow(t *testing.T) {
	c := newCloud(t)
	c.stockOut(sim.Stockout{Zone: zoneA, MachineType: "m5.large"})
	c.create("zones", 2)
	equal(t, "another zone", machines(c, "zones", zone), map[string]int{zoneB: 2})
	c.create("types", 1, inZoneA, mixed(allSpot(), "m5.large", "m5a.large"))
	equal(t, "another type", c.unit("types").Machines[0].Type, "m5a.large")

	c.stockOut(sim.Stockout{Zone: zoneA, SpotOnly: true})
	c.create("markets", 3, inZoneA, mixed(asg.InstancesDistribution{OnDemandBaseCapacity: n32(1), OnDemandPercentageAboveBaseCapacity: n32(0)}, "m5.large"))
	c.wait(aWhile)
	equal(t, "never another market", machines(c, "markets", spot), map[bool]int{false: 1})
	contains(t, c.activities("markets")[0].StatusMessage, "There is no Spot capacity available")
}

func TestAPriceCapBelowTheMarket(t *testing.T) {
	c := newCloud(t)
	d := allSpot()
	d.SpotMaxPrice = new("0.001")
	c.create("web", 1, mixed(d, "m5.large"))
	contains(t, c.activities("web")[0].StatusMessage, "is lower than the minimum required Spot request fulfillment price")
	must(c.update("web", redistribute(asg.InstancesDistribution{SpotMaxPrice: new("")})))
	equal(t, "without the cap", machines(c, "web", spot), map[bool]int{true: 1})
}

func TestTheRegionsQuota(t *testing.T) {
	c := newCloud(t)
	c.world.Quotas = map[string]int{"eu-west-1": 3}
	c.create("z", 2)
	c.create("a", 3)
	equal(t, "at the quota", len(c.ids("a")), 1)
	contains(t, c.activities("a")[0].StatusMessage, "3 instance(s) are already running")
	c.scale("z", 1)
	equal(t, "after another group shrank", len(c.ids("a")), 2)
	c.locked(func() { c.world.Quotas["eu-west-1"] = 4 })
	equal(t, "after a raise", len(c.ids("a")), 3)
}

func TestADeletedTemplateFailsLaunches(t *testing.T) {
	c := newCloud(t)
	c.create("web", 0)
	must(c.ec2.DeleteLaunchTemplate(ctx, &ec2.DeleteLaunchTemplateInput{LaunchTemplateName: new("base")}))
	c.template("base", plainData())
	c.scale("web", 1)
	contains(t, c.activities("web")[0].StatusMessage, "does not exist")
}

func TestAZRebalanceUnlessSuspended(t *testing.T) {
	c := newCloud(t)
	c.create("web", 4)
	must(c.asg.SuspendProcesses(ctx, &autoscaling.SuspendProcessesInput{AutoScalingGroupName: new("web"), ScalingProcesses: []string{"AZRebalance"}}))
	for _, m := range c.unit("web").Machines {
		if m.Zone == zoneB {
			must(c.terminate(m.ID, true))
		}
	}
	c.wait(aWhile)
	equal(t, "suspended", machines(c, "web", zone), map[string]int{zoneA: 2})
	must(c.asg.ResumeProcesses(ctx, &autoscaling.ResumeProcessesInput{AutoScalingGroupName: new("web")}))
	equal(t, "launching first", c.states("web"), map[string]int{"InService": 2, "Pending": 1})
	c.wait(aWhile)
	equal(t, "resumed", machines(c, "web", zone), map[string]int{zoneA: 1, zoneB: 1})
}

func TestLeavingAZoneMovesItsInstances(t *testing.T) {
	c := newCloud(t)
	c.create("web", 4)
	must(c.update("web", updateInput{VPCZoneIdentifier: new(subnetB)}))
	equal(t, "fewest running", c.watch("web")[0], 4)
	equal(t, "zones", machines(c, "web", zone), map[string]int{zoneB: 4})
}

func TestAnEmptyListSuspendsEverything(t *testing.T) {
	c := newCloud(t)
	c.create("web", 1)
	must(c.asg.SuspendProcesses(ctx, &autoscaling.SuspendProcessesInput{AutoScalingGroupName: new("web")}))
	equal(t, "suspended", len(c.group("web").SuspendedProcesses), 9)
	for _, total := range []int{3, 0} {
		c.scale("web", total)
		c.wait(aWhile)
		equal(t, "states", c.states("web"), map[string]int{"InService": 1})
	}
}
