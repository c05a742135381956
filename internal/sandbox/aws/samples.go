package aws

import (
	"slices"
	"strings"
)

// Every region comes with a few things to look up by name or by tags.

// sampleSubnets has a private and a public one in each of three zones.
var sampleSubnets = map[string]tags{
	"subnet-05a4db0c51000000a": {"tier": "private"}, "subnet-05a4db0c51000000b": {"tier": "private"}, "subnet-05a4db0c51000000c": {"tier": "private"},
	"subnet-05a4db0c52000000a": {"tier": "public"}, "subnet-05a4db0c52000000b": {"tier": "public"}, "subnet-05a4db0c52000000c": {"tier": "public"},
}

const sampleName = "sample-web"

type securityGroupView struct {
	GroupID, GroupName, VpcID string
	tags                      tags
}

type describeSecurityGroupsInput struct {
	ec2Page
	Filters []ec2Filter `query:"Filter"`
}

type securityGroupsOutput struct{ SecurityGroupInfo []securityGroupView }

func (r *region) clusterSecurityGroup(name string) string { return "sg-0" + digest(r.name + name)[:16] }

func (r *region) describeSecurityGroups(in describeSecurityGroupsInput) (*securityGroupsOutput, error) {
	groups := []securityGroupView{{"sg-05a4db0c500000001", "default", vpcID, nil}, {"sg-05a4db0c500000002", sampleName, vpcID, tags{"tier": "web"}}}
	for _, name := range sortedSet(append(sortedKeys(r.Clusters), mentioned(nil, in.Filters, "tag:aws:eks:cluster-name")...)) {
		groups = append(groups, securityGroupView{r.clusterSecurityGroup(name), "eks-cluster-sg-" + name, vpcID, tags{"aws:eks:cluster-name": name}})
	}
	groups, err := applyFilters(groups, in.Filters, filterFields[securityGroupView]{
		"group-id":   func(g securityGroupView) string { return g.GroupID },
		"group-name": func(g securityGroupView) string { return g.GroupName },
		"vpc-id":     func(g securityGroupView) string { return g.VpcID },
	}, func(g securityGroupView) tags { return g.tags })
	return &securityGroupsOutput{groups}, err
}

type targetGroupView struct {
	TargetGroupArn, TargetGroupName, VpcID string
	LoadBalancerArns                       []string
}

type listedTargetGroups struct{ TargetGroups []targetGroupView }

func (r *region) sampleTargetGroup() string {
	return r.arn("elasticloadbalancing", "targetgroup/"+sampleName+"/5a4db0c500000001")
}

// listTargetGroups has the sample, and each that a group is in. One Application Load Balancer sends to all.
func (r *region) listTargetGroups(struct{ PageSize int }) (*listedTargetGroups, error) {
	arns := []string{r.sampleTargetGroup()}
	for _, g := range r.Groups {
		arns = append(arns, g.TargetGroups...)
	}
	return &listedTargetGroups{convert(sortedSet(arns), func(arn string) targetGroupView {
		balancer := r.arn("elasticloadbalancing", "loadbalancer/app/"+sampleName+"/5a4db0c500000002")
		return targetGroupView{arn, strings.Split(arn, "/")[1], vpcID, []string{balancer}}
	})}, nil
}

type tagPair struct{ Key, Value string }

type resourceTags struct {
	ResourceArn string
	Tags        []tagPair
}

type resourceTagsOutput struct{ TagDescriptions []resourceTags }

func (r *region) describeTargetTags(in struct{ ResourceArns []string }) (*resourceTagsOutput, error) {
	if !slices.Contains(in.ResourceArns, r.sampleTargetGroup()) {
		return &resourceTagsOutput{}, nil
	}
	return &resourceTagsOutput{[]resourceTags{{r.sampleTargetGroup(), []tagPair{{"tier", "web"}}}}}, nil
}
