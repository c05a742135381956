package aws

import (
	"strings"
)

// Every region comes with a few things to look up by name or by tags.

// sampleSubnets has one private and one public subnet in each of three zones.
var sampleSubnets = map[string]tags{
	"subnet-05a4db0c51000000a": {"tier": "private"}, "subnet-05a4db0c51000000b": {"tier": "private"}, "subnet-05a4db0c51000000c": {"tier": "private"},
	"subnet-05a4db0c52000000a": {"tier": "public"}, "subnet-05a4db0c52000000b": {"tier": "public"}, "subnet-05a4db0c52000000c": {"tier": "public"},
}

const sampleName = "sample-web"

type securityGroupView struct {
	GroupID, GroupName, VpcID, OwnerID string
	tags                               tags
}

type describeSecurityGroupsInput struct {
	ec2Page
	Filters []ec2Filter `query:"Filter"`
}

type securityGroupsOutput struct{ SecurityGroupInfo []securityGroupView }

func (r *region) clusterSecurityGroup(name string) string { return "sg-0" + digest(r.name + name)[:16] }

func (r *region) describeSecurityGroups(in describeSecurityGroupsInput) (*securityGroupsOutput, error) {
	groups := []securityGroupView{{"sg-05a4db0c500000001", "default", vpcID, r.account, nil}, {"sg-05a4db0c500000002", sampleName, vpcID, r.account, tags{"tier": "web"}}}
	for _, name := range sortedSet(append(sortedKeys(r.Clusters), mentioned(nil, in.Filters, "tag:aws:eks:cluster-name")...)) {
		groups = append(groups, securityGroupView{r.clusterSecurityGroup(name), "eks-cluster-sg-" + name, vpcID, r.account, tags{"aws:eks:cluster-name": name}})
	}
	groups, err := applyFilters(groups, in.Filters, filterFields[securityGroupView]{
		"group-id":   func(g securityGroupView) string { return g.GroupID },
		"group-name": func(g securityGroupView) string { return g.GroupName },
		"vpc-id":     func(g securityGroupView) string { return g.VpcID },
	}, func(g securityGroupView) tags { return g.tags })
	return &securityGroupsOutput{groups}, err
}

type targetGroupView struct {
	TargetGroupArn, TargetGroupName, VpcID, TargetType, Protocol string
	LoadBalancerArns                                             []string
}

type listedTargetGroups struct{ TargetGroups []targetGroupView }

func (r *region) sampleTargetGroup() string {
	return r.arn("elasticloadbalancing", "targetgroup/"+sampleName+"/5a4db0c500000001")
}

// listTargetGroups lists the sample target group, and each one that is attached to an Auto Scaling group. All belong to
// the sample Application Load Balancer.
func (r *region) listTargetGroups(in struct {
	PageSize               int
	Names, TargetGroupArns []string
}) (*listedTargetGroups, error) {
	arns := []string{r.sampleTargetGroup()}
	for _, g := range r.Groups {
		arns = append(arns, g.TargetGroups...)
	}
	arns = where(sortedSet(arns), func(arn string) bool {
		return selected(in.TargetGroupArns, arn) && selected(in.Names, strings.Split(arn, "/")[1])
	})
	return &listedTargetGroups{convert(arns, func(arn string) targetGroupView {
		return targetGroupView{arn, strings.Split(arn, "/")[1], vpcID, "instance", "HTTP", []string{r.sampleBalancer()}}
	})}, nil
}

func (r *region) sampleBalancer() string {
	return r.arn("elasticloadbalancing", "loadbalancer/app/"+sampleName+"/5a4db0c500000002")
}

type balancerView struct{ LoadBalancerArn, LoadBalancerName, Type string }

type listedBalancers struct{ LoadBalancers []balancerView }

func (r *region) listBalancers(struct{ LoadBalancerArns []string }) (*listedBalancers, error) {
	return &listedBalancers{[]balancerView{{r.sampleBalancer(), sampleName, "application"}}}, nil
}

type attributesOutput struct{ Attributes []tagPair }

func (*region) describeAttributes(struct{ LoadBalancerArn, TargetGroupArn string }) (*attributesOutput, error) {
	return &attributesOutput{[]tagPair{{"load_balancing.cross_zone.enabled", "true"}}}, nil
}

type tagPair struct{ Key, Value string }

type resourceTags struct {
	ResourceArn string
	Tags        []tagPair
}

type resourceTagsOutput struct{ TagDescriptions []resourceTags }

func (r *region) describeTargetTags(in struct{ ResourceArns []string }) (*resourceTagsOutput, error) {
	return &resourceTagsOutput{convert(in.ResourceArns, func(arn string) resourceTags {
		if arn == r.sampleTargetGroup() {
			return resourceTags{arn, []tagPair{{"tier", "web"}}}
		}
		return resourceTags{ResourceArn: arn}
	})}, nil
}
