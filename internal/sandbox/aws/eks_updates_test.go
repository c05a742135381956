package aws_test

import (
	"slices"
	"testing"

	"github.com/aws/aws-sdk-go-v2/service/eks"
	"github.com/aws/aws-sdk-go-v2/service/eks/types"

	"github.com/drover-project/drover/internal/sandbox/sim"
)

type configInput = eks.UpdateNodegroupConfigInput

func (c *cloud) configure(name string, in configInput) (*eks.UpdateNodegroupConfigOutput, error) {
	in.ClusterName, in.NodegroupName = shop, &name
	return c.eks.UpdateNodegroupConfig(ctx, &in)
}

func (c *cloud) roll(name, template, version string) (*eks.UpdateNodegroupVersionOutput, error) {
	return c.eks.UpdateNodegroupVersion(ctx, &eks.UpdateNodegroupVersionInput{
		ClusterName: shop, NodegroupName: &name, LaunchTemplate: &types.LaunchTemplateSpecification{Name: &template, Version: &version},
	})
}

func (c *cloud) reread(name string, u *types.Update) *types.Update {
	return must(c.eks.DescribeUpdate(ctx, &eks.DescribeUpdateInput{Name: shop, NodegroupName: &name, UpdateId: u.Id})).Update
}

func TestConfigUpdatesRunOneAtATime(t *testing.T) {
	c := newCloud(t)
	c.activeNodegroup("pool", func(in *nodegroupInput) {
		in.Labels = map[string]string{"a": "1", "b": "2"}
		in.Taints = []types.Taint{{Key: new("old"), Effect: "NO_SCHEDULE"}}
	})
	change := configInput{
		ClientRequestToken: new("once"),
		Labels:             &types.UpdateLabelsPayload{AddOrUpdateLabels: map[string]string{"c": "3"}, RemoveLabels: []string{"a"}},
		Taints: &types.UpdateTaintsPayload{
			AddOrUpdateTaints: []types.Taint{{Key: new("new"), Value: new("yes"), Effect: "NO_EXECUTE"}},
			RemoveTaints:      []types.Taint{{Key: new("old"), Effect: "NO_SCHEDULE"}},
		},
	}
	u := must(c.configure("pool", change)).Update
	equal(t, "a retry", must(c.configure("pool", change)).Update.Id, u.Id)
	refused(t, errorOf(c.configure("pool", configInput{ScalingConfig: scaling(1, 3, 9)})), "ResourceInUseException", "not in Active State")
	equal(t, "update", c.reread("pool", u).Status, "InProgress")
	equal(t, "status", c.nodegroup("pool").Status, "UPDATING")
	equal(t, "labels meanwhile", c.nodegroup("pool").Labels, map[string]string{"a": "1", "b": "2"})
	c.wait(operation)
	equal(t, "update", c.reread("pool", u).Status, "Successful")
	equal(t, "labels", c.nodegroup("pool").Labels, map[string]string{"b": "2", "c": "3"})
	equal(t, "taints", leaves(c.nodegroup("pool").Taints), leaves(change.Taints.AddOrUpdateTaints))
	equal(t, "listed", must(c.eks.ListUpdates(ctx, &eks.ListUpdatesInput{Name: shop, NodegroupName: new("pool")})).UpdateIds, []string{*u.Id})
}

func TestEKSRejectsWhereAGroupClamps(t *testing.T) {
	c := newCloud(t)
	c.activeNodegroup("pool")
	for fragment, sizes := range map[string]*types.NodegroupScalingConfig{
		"Minimum capacity 4 can't be greater than desired size 3": {MinSize: n32(4)},
		"desiredSize can't be greater than maxSize":               {MaxSize: n32(2)},
		"at least one of": {},
	} {
		refused(t, errorOf(c.configure("pool", configInput{ScalingConfig: sizes})), "InvalidParameterException", fragment)
	}
	refused(t, errorOf(c.configure("pool", configInput{})), "InvalidParameterException", "No changes")
}

func TestNewBoundsPushALaggingDesiredSize(t *testing.T) {
	c := newCloud(t)
	backing := c.activeNodegroup("pool")
	setMax := func(most int32) {
		must(c.configure("pool", configInput{ScalingConfig: &types.NodegroupScalingConfig{MaxSize: &most}}))
		c.wait(operation)
	}
	c.scale("pool", 7)
	setMax(12)
	equal(t, "while lagging", c.sizes(backing), [3]int32{1, 3, 12})
	c.scale("pool", 7)
	c.wait(aWhile)
	setMax(14)
	equal(t, "once caught up", c.sizes(backing), [3]int32{1, 7, 14})
}

// rollable has a node group "pool" on version 1 of "nodes", and a version 2.
func rollable(t *testing.T) (c *cloud, backing string) {
	c = newCloud(t)
	c.template("nodes", nodeData())
	backing = c.activeNodegroup("pool", withTemplate("nodes"))
	c.addVersion("nodes", nodeData())
	return c, backing
}

func TestARollSurges(t *testing.T) {
	c, backing := rollable(t)
	old := c.ids("pool")
	u := must(c.roll("pool", "nodes", "2")).Update
	c.wait(operation)
	equal(t, "sizes in the roll", c.sizes(backing), [3]int32{1, 5, 12})
	equal(t, "version meanwhile", *c.nodegroup("pool").LaunchTemplate.Version, "1")
	refused(t, errorOf(c.deleteNodegroup("pool")), "ResourceInUseException", "")
	equal(t, "fewest running", c.watch("pool")[0], 3)
	equal(t, "update", c.reread("pool", u).Status, "Successful")
	equal(t, "sizes after it", c.sizes(backing), [3]int32{1, 3, 10})
	equal(t, "version", *c.nodegroup("pool").LaunchTemplate.Version, "2")
	rolled := c.ids("pool")
	equal(t, "old machines", count(rolled, func(id string) bool { return slices.Contains(old, id) }), map[bool]int{false: 3})

	must(c.roll("pool", "nodes", "2"))
	c.wait(aWhile)
	equal(t, "after an update to the same version", c.ids("pool"), rolled)
}

func TestARollKeepsAnAutoscalersWork(t *testing.T) {
	c, backing := rollable(t)
	must(c.roll("pool", "nodes", "2"))
	c.wait(operation)
	c.scale("pool", 8)
	c.wait(aWhile)
	equal(t, "sizes", c.sizes(backing), [3]int32{1, 8, 10})
	equal(t, "versions", c.versions(backing), map[string]int{"2": 8})
}

func TestAFailedRollRestoresTheOldSettings(t *testing.T) {
	c, backing := rollable(t)
	old := c.ids("pool")
	c.stockOut(sim.Stockout{Zone: zoneA})
	u := must(c.roll("pool", "nodes", "2")).Update
	c.wait(aWhile)
	u = c.reread("pool", u)
	equal(t, "update", u.Status, "Failed")
	equal(t, "error", u.Errors[0].ErrorCode, "NodeCreationFailure")
	equal(t, "status", c.nodegroup("pool").Status, "ACTIVE")
	equal(t, "version", *c.nodegroup("pool").LaunchTemplate.Version, "1")
	equal(t, "sizes", c.sizes(backing), [3]int32{1, 3, 10})
	equal(t, "machines", c.ids("pool"), old)
}

func TestVersionUpdateRules(t *testing.T) {
	c, backing := rollable(t)
	c.template("other", nodeData())
	c.activeNodegroup("plain")
	refused(t, errorOf(c.roll("pool", "other", "1")), "InvalidParameterException", "only its version")
	refused(t, errorOf(c.roll("plain", "other", "1")), "InvalidParameterException", "created without one")

	in := &eks.UpdateNodegroupVersionInput{ClusterName: shop, NodegroupName: new("pool")}
	first := c.nodegroup("pool").ReleaseVersion
	c.publish("/aws/service/eks/optimized-ami/1.34/amazon-linux-2023/x86_64/standard/recommended/release_version", "1.34.2-20270201")
	must(c.eks.UpdateNodegroupVersion(ctx, in))
	c.wait(aWhile)
	equal(t, "leaving the release out means the newest", *c.nodegroup("pool").ReleaseVersion, "1.34.2-20270201")
	equal(t, "versions", c.versions(backing), map[string]int{"2": 3})
	in.ReleaseVersion, in.ClientRequestToken = first, new("again")
	refused(t, errorOf(c.eks.UpdateNodegroupVersion(ctx, in)), "InvalidParameterException", "older")
	in.ReleaseVersion, in.Version = nil, new("1.32")
	must(c.eks.UpdateNodegroupVersion(ctx, in))
	c.wait(aWhile)
	equal(t, "it rolls back in place", *c.nodegroup("pool").Version, "1.32")
	in.Version, in.ClientRequestToken = new("1.33"), new("between")
	refused(t, errorOf(c.eks.UpdateNodegroupVersion(ctx, in)), "InvalidParameterException", "should be equal to Cluster kubernetes version")
}
