package aws_test

import (
	"encoding/base64"
	"errors"
	"testing"

	"github.com/aws/aws-sdk-go-v2/service/autoscaling"
	ec2types "github.com/aws/aws-sdk-go-v2/service/ec2/types"
	"github.com/aws/aws-sdk-go-v2/service/eks"
	"github.com/aws/aws-sdk-go-v2/service/eks/types"

	"github.com/drover-project/drover/internal/sandbox/sim"
)

var shop = new("shop")

type nodegroupInput = eks.CreateNodegroupInput

func scaling(least, desired, most int32) *types.NodegroupScalingConfig {
	return &types.NodegroupScalingConfig{MinSize: &least, DesiredSize: &desired, MaxSize: &most}
}

func nodeData() *templateData { return &templateData{KeyName: new("nodes")} }

func withTemplate(name string) func(*nodegroupInput) {
	return func(in *nodegroupInput) { in.LaunchTemplate = &types.LaunchTemplateSpecification{Name: &name} }
}

// createNodegroup asks for three nodes in one zone, with bounds 1 to 10.
func (c *cloud) createNodegroup(name string, edits ...func(*nodegroupInput)) (*eks.CreateNodegroupOutput, error) {
	in := &nodegroupInput{
		ClusterName: shop, NodegroupName: &name, NodeRole: new("arn:aws:iam::123456789012:role/nodes"),
		Subnets: []string{subnetA}, ScalingConfig: scaling(1, 3, 10),
	}
	for _, edit := range edits {
		edit(in)
	}
	return c.eks.CreateNodegroup(ctx, in)
}

// activeNodegroup returns the name of the Auto Scaling group behind it.
func (c *cloud) activeNodegroup(name string, edits ...func(*nodegroupInput)) string {
	must(c.createNodegroup(name, edits...))
	c.wait(boot)
	return *c.nodegroup(name).Resources.AutoScalingGroups[0].Name
}

func (c *cloud) nodegroup(name string) *types.Nodegroup {
	return must(c.eks.DescribeNodegroup(ctx, &eks.DescribeNodegroupInput{ClusterName: shop, NodegroupName: &name})).Nodegroup
}

func (c *cloud) deleteNodegroup(name string) (*eks.DeleteNodegroupOutput, error) {
	return c.eks.DeleteNodegroup(ctx, &eks.DeleteNodegroupInput{ClusterName: shop, NodegroupName: &name})
}

func TestAClusterComesWithANodegroup(t *testing.T) {
	c := newCloud(t)
	c.stockOut(sim.Stockout{Zone: zoneA}, sim.Stockout{Zone: zoneB})
	equal(t, "cluster", must(c.eks.DescribeCluster(ctx, &eks.DescribeClusterInput{Name: shop})).Cluster.Status, "ACTIVE")
	first := c.nodegroup("first-nodes")
	equal(t, "status", first.Status, "ACTIVE")
	equal(t, "tags", first.Tags, nil)
	equal(t, "machines", machines(c, "first-nodes", running), map[bool]int{true: 2})
}

func TestANodegroupsLife(t *testing.T) {
	c := newCloud(t)
	token := func(in *nodegroupInput) { in.ClientRequestToken = new("once") }
	created := must(c.createNodegroup("pool", token)).Nodegroup
	equal(t, "status", created.Status, "CREATING")
	equal(t, "a retry", must(c.createNodegroup("pool", token)).Nodegroup.NodegroupArn, created.NodegroupArn)
	if _, err := c.createNodegroup("pool"); !errors.As(err, new(*types.ResourceInUseException)) {
		t.Errorf("a second create: got %v", err)
	}
	c.wait(boot)
	n := c.nodegroup("pool")
	equal(t, "status", n.Status, "ACTIVE")
	equal(t, "created", n.CreatedAt.Unix(), c.now.Add(-boot).Unix())
	equal(t, "defaults", []string{n.InstanceTypes[0], string(n.CapacityType), string(n.AmiType)}, []string{"t3.medium", "ON_DEMAND", "AL2023_x86_64_STANDARD"})
	equal(t, "more defaults", []int32{*n.DiskSize, *n.UpdateConfig.MaxUnavailable}, []int32{20, 1})

	equal(t, "status", must(c.deleteNodegroup("pool")).Nodegroup.Status, "DELETING")
	refused(t, errorOf(c.createNodegroup("pool")), "ResourceInUseException", "")
	c.wait(operation)
	refused(t, errorOf(c.deleteNodegroup("pool")), "ResourceNotFoundException", "pool")
	equal(t, "groups left", len(must(c.asg.DescribeAutoScalingGroups(ctx, nil)).AutoScalingGroups), 1)
	equal(t, "templates left", len(must(c.ec2.DescribeLaunchTemplates(ctx, nil)).LaunchTemplates), 1)
}

func TestAClusterHoldsThirtyNodegroups(t *testing.T) {
	c := newCloud(t)
	c.world.PageSize = 7
	names := numbered("pool%02d", 29)
	for _, name := range names {
		must(c.createNodegroup(name))
	}
	refused(t, errorOf(c.createNodegroup("more")), "ResourceLimitExceededException", "30")
	var listed []string
	for p := eks.NewListNodegroupsPaginator(c.eks, &eks.ListNodegroupsInput{ClusterName: shop}); p.HasMorePages(); {
		listed = append(listed, must(p.NextPage(ctx)).Nodegroups...)
	}
	equal(t, "listed", listed, append([]string{"first-nodes"}, names...))
}

func TestCreateNodegroupRefusals(t *testing.T) {
	c := newCloud(t)
	for fragment, edit := range map[string]func(*nodegroupInput){
		"must match": func(in *nodegroupInput) { in.NodegroupName = new("a.b") },
		"Minimum capacity 2 can't be greater than desired size 1": func(in *nodegroupInput) { in.ScalingConfig = scaling(2, 1, 3) },
		"desiredSize can't be greater than maxSize":               func(in *nodegroupInput) { in.ScalingConfig = scaling(0, 4, 3) },
		"maxSize at least 1":                                      func(in *nodegroupInput) { in.ScalingConfig = scaling(0, 0, 0) },
		"needs all":                                               func(in *nodegroupInput) { in.ScalingConfig.DesiredSize = nil },
		"effect":                                                  func(in *nodegroupInput) { in.Taints = []types.Taint{{Key: new("a"), Effect: "NoSchedule"}} },
		"amiType":                                                 func(in *nodegroupInput) { in.InstanceTypes = []string{"m6g.large"} },
		"1.99":                                                    func(in *nodegroupInput) { in.Version = new("1.99") },
	} {
		refused(t, errorOf(c.createNodegroup("pool", edit)), "InvalidParameterException", fragment)
	}
}

func TestNodegroupTemplateConflicts(t *testing.T) {
	nothing := func(*nodegroupInput) {}
	for fragment, test := range map[string]struct {
		data templateData
		edit func(*nodegroupInput)
	}{
		"Disk size":        {*nodeData(), func(in *nodegroupInput) { in.DiskSize = n32(50) }},
		"Remote access":    {*nodeData(), func(in *nodegroupInput) { in.RemoteAccess = &types.RemoteAccessConfig{Ec2SshKey: new("k")} }},
		"not both":         {templateData{InstanceType: "m5.large"}, func(in *nodegroupInput) { in.InstanceTypes = []string{"m5.large"} }},
		"AMI Type":         {templateData{ImageId: new(image)}, func(in *nodegroupInput) { in.AmiType = "AL2023_x86_64_STANDARD" }},
		"releaseVersion":   {templateData{ImageId: new(image)}, func(in *nodegroupInput) { in.Version = new("1.34") }},
		"instance profile": {templateData{IamInstanceProfile: &ec2types.LaunchTemplateIamInstanceProfileSpecificationRequest{Name: new("p")}}, nothing},
		"subnet":           {templateData{NetworkInterfaces: []ec2types.LaunchTemplateInstanceNetworkInterfaceSpecificationRequest{{SubnetId: new(subnetA)}}}, nothing},
		"market":           {templateData{InstanceMarketOptions: &ec2types.LaunchTemplateInstanceMarketOptionsRequest{MarketType: "spot"}}, nothing},
		"MIME":             {templateData{UserData: new(base64.StdEncoding.EncodeToString([]byte("#!/bin/sh")))}, nothing},
	} {
		c := newCloud(t)
		c.template("nodes", &test.data)
		refused(t, errorOf(c.createNodegroup("pool", withTemplate("nodes"), test.edit)), "InvalidParameterException", fragment)
	}
}

func TestTheBackingGroup(t *testing.T) {
	c := newCloud(t)
	backing := c.activeNodegroup("pool", func(in *nodegroupInput) {
		in.Tags, in.CapacityType, in.InstanceTypes = map[string]string{"team": "shop"}, "SPOT", []string{"c6i.xlarge", "c6a.xlarge"}
	})
	arn := c.nodegroup("pool").NodegroupArn
	must(c.eks.TagResource(ctx, &eks.TagResourceInput{ResourceArn: arn, Tags: map[string]string{"a/b": "1", "c": "2"}}))
	must(c.eks.UntagResource(ctx, &eks.UntagResourceInput{ResourceArn: arn, TagKeys: []string{"c"}}))
	equal(t, "the node group's tags", must(c.eks.ListTagsForResource(ctx, &eks.ListTagsForResourceInput{ResourceArn: arn})).Tags, map[string]string{"team": "shop", "a/b": "1"})
	equal(t, "the group's tags", c.groupTags(backing), map[string]string{
		"eks:cluster-name": "shop", "eks:nodegroup-name": "pool", "kubernetes.io/cluster/shop": "owned",
		"k8s.io/cluster-autoscaler/enabled": "true", "k8s.io/cluster-autoscaler/shop": "owned",
	})
	equal(t, "spot", machines(c, "pool", spot), map[bool]int{true: 3})
	equal(t, "units", count(c.fake.Units(), func(u sim.Unit) string { return u.Platform + " " + u.Name }), map[string]int{"eks first-nodes": 1, "eks pool": 1})

	must(c.asg.SetDesiredCapacity(ctx, &autoscaling.SetDesiredCapacityInput{AutoScalingGroupName: &backing, DesiredCapacity: n32(5)}))
	c.wait(boot)
	equal(t, "desiredSize lags", *c.nodegroup("pool").ScalingConfig.DesiredSize, 3)
	c.wait(5 * boot)
	equal(t, "and catches up", *c.nodegroup("pool").ScalingConfig.DesiredSize, 5)

	must(c.deleteGroup(backing, true))
	c.wait(operation)
	equal(t, "issue", c.nodegroup("pool").Health.Issues[0].Code, "AutoScalingGroupNotFound")
	must(c.deleteNodegroup("pool"))
	equal(t, "resources", c.resources(), []string{"cluster/shop", "nodegroup/first-nodes"})
}

func TestNodegroupsInAStockout(t *testing.T) {
	c := newCloud(t)
	backing := c.activeNodegroup("old")
	c.stockOut(sim.Stockout{Zone: zoneA})
	c.scale("old", 4)
	must(c.createNodegroup("new"))
	c.wait(19 * boot)
	equal(t, "new", c.nodegroup("new").Status, "CREATING")
	c.wait(2 * boot)
	for name, status := range map[string]types.NodegroupStatus{"old": "DEGRADED", "new": "CREATE_FAILED"} {
		n := c.nodegroup(name)
		equal(t, name, n.Status, status)
		equal(t, "issue", n.Health.Issues[0].Code, "AsgInstanceLaunchFailures")
		contains(t, n.Health.Issues[0].Message, "sufficient t3.medium capacity")
	}
	equal(t, "activity", c.activities(backing)[0].StatusCode, "Failed")
	refused(t, errorOf(c.configure("old", configInput{ScalingConfig: scaling(1, 3, 10)})), "ResourceInUseException", "not in Active State")

	c.stockOut()
	c.wait(boot)
	equal(t, "old", c.nodegroup("old").Status, "ACTIVE")
	equal(t, "issues", len(c.nodegroup("old").Health.Issues), 0)
	equal(t, "new", c.nodegroup("new").Status, "CREATE_FAILED")

	c.stockOut(sim.Stockout{Zone: zoneA})
	c.scale("old", 5)
	c.wait(2 * boot)
	equal(t, "old", c.nodegroup("old").Status, "DEGRADED")
	must(c.eks.UpdateNodegroupVersion(ctx, &eks.UpdateNodegroupVersionInput{ClusterName: shop, NodegroupName: new("old")}))
}
