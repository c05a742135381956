package aws_test

import (
	"testing"
	"time"

	"github.com/aws/aws-sdk-go-v2/service/autoscaling"
	asg "github.com/aws/aws-sdk-go-v2/service/autoscaling/types"

	"github.com/drover-project/drover/internal/sandbox/sim"
)

func launchFirst() *asg.RefreshPreferences {
	return &asg.RefreshPreferences{MinHealthyPercentage: n32(100), MaxHealthyPercentage: n32(150), SkipMatching: new(true)}
}

func (c *cloud) refresh(name string, p *asg.RefreshPreferences, to *asg.LaunchTemplateSpecification) (*autoscaling.StartInstanceRefreshOutput, error) {
	in := &autoscaling.StartInstanceRefreshInput{AutoScalingGroupName: &name, Preferences: p}
	if to != nil {
		in.DesiredConfiguration = &asg.DesiredConfiguration{LaunchTemplate: to}
	}
	return c.asg.StartInstanceRefresh(ctx, in)
}

func (c *cloud) lastRefresh(name string) asg.InstanceRefresh {
	return must(c.asg.DescribeInstanceRefreshes(ctx, &autoscaling.DescribeInstanceRefreshesInput{AutoScalingGroupName: &name})).InstanceRefreshes[0]
}

// refreshable has a group "web" of four on version 1, and a version 2.
func refreshable(t *testing.T) *cloud {
	c := newCloud(t)
	c.create("web", 4, inZoneA)
	c.addVersion("base", plainData())
	return c
}

func TestAChangedTemplateAloneReplacesNothing(t *testing.T) {
	c := refreshable(t)
	must(c.update("web", updateInput{LaunchTemplate: ref("base", "$Latest")}))
	c.scale("web", 5)
	c.addVersion("base", plainData())
	c.scale("web", 6)
	c.wait(aWhile)
	equal(t, "versions", c.versions("web"), map[string]int{"1": 4, "2": 1, "3": 1})
}

func TestRefreshLaunchingFirst(t *testing.T) {
	c := refreshable(t)
	id := must(c.refresh("web", launchFirst(), ref("base", "2"))).InstanceRefreshId
	equal(t, "status", c.lastRefresh("web").Status, "Pending")
	refused(t, errorOf(c.refresh("web", nil, nil)), "InstanceRefreshInProgress", "")
	c.wait(operation)
	equal(t, "the first batch", c.states("web"), map[string]int{"InService": 4, "Pending": 2})
	equal(t, "the group's version meanwhile", *c.group("web").LaunchTemplate.Version, "1")
	equal(t, "fewest running", c.watch("web")[0], 4)
	done := c.lastRefresh("web")
	equal(t, "id", done.InstanceRefreshId, id)
	equal(t, "status", done.Status, "Successful")
	equal(t, "percentage", *done.PercentageComplete, 100)
	equal(t, "versions", c.versions("web"), map[string]int{"2": 4})
	equal(t, "the group's version", *c.group("web").LaunchTemplate.Version, "2")

	ids := c.ids("web")
	must(c.refresh("web", launchFirst(), nil))
	c.wait(aWhile)
	equal(t, "matching instances are skipped", c.ids("web"), ids)
}

func TestARefreshLetsARebalancingLaunchFirst(t *testing.T) {
	c := newCloud(t)
	c.create("web", 4, inZoneA)
	must(c.update("web", updateInput{VPCZoneIdentifier: new(subnetA + "," + subnetB)}))
	equal(t, "rebalancing", c.states("web"), map[string]int{"InService": 4, "Pending": 1})
	must(c.refresh("web", launchFirst(), nil))
	equal(t, "fewest running", c.watch("web")[0], 4)
}

func TestADefaultRefreshBreaksFirstAndSkipsNothing(t *testing.T) {
	c := refreshable(t)
	must(c.refresh("web", nil, nil))
	equal(t, "fewest and most running", c.watch("web"), [2]int{3, 4})
	equal(t, "four launches, then four replacements", len(c.activities("web")), 12)
	refused(t, errorOf(c.refresh("web", &asg.RefreshPreferences{MaxHealthyPercentage: n32(150)}, nil)), "ValidationError", "MinHealthyPercentage")
}

func TestCancellingUndoesNothing(t *testing.T) {
	c := refreshable(t)
	cancel := &autoscaling.CancelInstanceRefreshInput{AutoScalingGroupName: new("web")}
	refused(t, errorOf(c.asg.CancelInstanceRefresh(ctx, cancel)), "ActiveInstanceRefreshNotFound", "")
	must(c.refresh("web", launchFirst(), ref("base", "2")))
	c.wait(operation)
	must(c.asg.CancelInstanceRefresh(ctx, cancel))
	equal(t, "status", c.lastRefresh("web").Status, "Cancelling")
	c.wait(aWhile)
	equal(t, "status", c.lastRefresh("web").Status, "Cancelled")
	equal(t, "versions", c.versions("web"), map[string]int{"1": 2, "2": 2})
	equal(t, "the group's version", *c.group("web").LaunchTemplate.Version, "1")
}

func TestARefreshFailsInAStockoutAndKeepsTheOld(t *testing.T) {
	c := refreshable(t)
	c.stockOut(sim.Stockout{Zone: zoneA})
	must(c.refresh("web", launchFirst(), ref("base", "2")))
	c.wait(aWhile)
	equal(t, "status", c.lastRefresh("web").Status, "InProgress")
	c.wait(time.Hour)
	equal(t, "status", c.lastRefresh("web").Status, "Failed")
	contains(t, c.lastRefresh("web").StatusReason, "sufficient")
	c.stockOut()
	equal(t, "versions", c.versions("web"), map[string]int{"1": 4})
}

func TestAProtectedInstanceRollsARefreshBack(t *testing.T) {
	c := refreshable(t)
	c.protect("web", c.ids("web")[0])
	p := launchFirst()
	p.AutoRollback = new(true)
	refused(t, errorOf(c.refresh("web", p, nil)), "ValidationError", "desired configuration")
	must(c.refresh("web", p, ref("base", "2")))
	c.wait(aWhile)
	equal(t, "waiting", c.versions("web"), map[string]int{"1": 1, "2": 3})
	c.wait(time.Hour)
	equal(t, "status", c.lastRefresh("web").Status, "RollbackSuccessful")
	equal(t, "versions", c.versions("web"), map[string]int{"1": 4})
}
