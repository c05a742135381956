package aws_test

import (
	"testing"
	"time"

	"github.com/aws/aws-sdk-go-v2/service/autoscaling"
	asg "github.com/aws/aws-sdk-go-v2/service/autoscaling/types"
)

type describeInput = autoscaling.DescribeAutoScalingGroupsInput

func (c *cloud) groupNames(in describeInput) (names []string, next *string) {
	out := must(c.asg.DescribeAutoScalingGroups(ctx, &in))
	for _, g := range out.AutoScalingGroups {
		names = append(names, *g.AutoScalingGroupName)
	}
	return names, out.NextToken
}

func TestShortPagesSurviveWritesBetweenThem(t *testing.T) {
	c := newCloud(t)
	c.world.PageSize = 2
	for _, name := range []string{"a", "b", "c"} {
		c.create(name, 0)
	}
	names, next := c.groupNames(describeInput{MaxRecords: n32(100)})
	equal(t, "first page", names, []string{"a", "b"})
	must(c.deleteGroup("a", true))
	c.wait(operation)
	names, next = c.groupNames(describeInput{NextToken: next})
	equal(t, "second page", names, []string{"c"})
	equal(t, "token", next, nil)
}

func TestDescribeLimits(t *testing.T) {
	c := newCloud(t)
	describe := func(in describeInput) error { return errorOf(c.asg.DescribeAutoScalingGroups(ctx, &in)) }
	must(0, describe(describeInput{AutoScalingGroupNames: numbered("g%d", 50)}))
	must(0, describe(describeInput{AutoScalingGroupNames: numbered("g%d", 100), MaxRecords: n32(100)}))
	refused(t, describe(describeInput{AutoScalingGroupNames: numbered("g%d", 51)}), "ValidationError", "limited to 50")
	refused(t, describe(describeInput{AutoScalingGroupNames: numbered("g%d", 101), MaxRecords: n32(100)}), "ValidationError", "limited to 100")
	refused(t, describe(describeInput{MaxRecords: n32(101)}), "ValidationError", "100")
	refused(t, describe(describeInput{NextToken: new("junk")}), "InvalidNextToken", "")
	refused(t, describe(describeInput{Filters: []asg.Filter{{Name: new("tag-key"), Values: numbered("k%d", 6)}}}), "ValidationError", "limited to 5")
	refused(t, describe(describeInput{Filters: []asg.Filter{{Name: new("name"), Values: []string{"web"}}}}), "ValidationError", "Filter type")
	refused(t, errorOf(c.asg.DescribeAutoScalingInstances(ctx, &autoscaling.DescribeAutoScalingInstancesInput{InstanceIds: numbered("i-%d", 51)})), "ValidationError", "50")
}

func TestFiltersAreAndedAndValuesOred(t *testing.T) {
	c := newCloud(t)
	for name, stage := range map[string]string{"a": "dev", "b": "prod", "c": "test"} {
		c.create(name, 0, func(in *createInput) {
			in.Tags = []asg.Tag{groupTag(name, "stage", stage), groupTag(name, "is-"+name, "false")}
		})
	}
	matching := func(filters ...asg.Filter) []string {
		names, _ := c.groupNames(describeInput{Filters: filters})
		return names
	}
	stages := asg.Filter{Name: new("tag:stage"), Values: []string{"dev", "prod"}}
	equal(t, "values", matching(stages), []string{"a", "b"})
	equal(t, "filters", matching(stages, asg.Filter{Name: new("tag-key"), Values: []string{"is-b", "is-c"}}), []string{"b"})
	equal(t, "no wildcards", matching(asg.Filter{Name: new("tag-value"), Values: []string{"d*"}}), nil)
}

func TestGroupTags(t *testing.T) {
	c := newCloud(t)
	c.create("web", 0)
	batch := func(group string, keys ...string) (tags []asg.Tag) {
		for _, key := range keys {
			tags = append(tags, groupTag(group, key, "<&>"))
		}
		return tags
	}
	put := func(tags []asg.Tag) error {
		return errorOf(c.asg.CreateOrUpdateTags(ctx, &autoscaling.CreateOrUpdateTagsInput{Tags: tags}))
	}
	refused(t, put(batch("web", numbered("a%d", 26)...)), "ValidationError", "25")
	refused(t, c.tryCreate("other", 0, func(in *createInput) { in.Tags = batch("other", numbered("a%d", 51)...) }), "LimitExceeded", "50")
	must(0, c.tryCreate("other", 0, func(in *createInput) { in.Tags = batch("other", numbered("a%d", 50)...) }))
	refused(t, put(batch("nobody", "a")), "ValidationError", "AutoScalingGroup not found")
	must(0, put(batch("web", numbered("a%d", 25)...)))
	must(0, put(batch("web", numbered("b%d", 25)...)))
	refused(t, put(batch("web", "c")), "LimitExceeded", "50")
	must(0, put([]asg.Tag{groupTag("web", "a0", "")}))
	must(c.asg.DeleteTags(ctx, &autoscaling.DeleteTagsInput{Tags: batch("web", numbered("a%d", 25)[2:]...)}))
	must(c.asg.DeleteTags(ctx, &autoscaling.DeleteTagsInput{Tags: batch("web", numbered("b%d", 25)...)}))
	must(c.asg.DeleteTags(ctx, &autoscaling.DeleteTagsInput{Tags: []asg.Tag{groupTag("web", "a1", "another value")}}))
	equal(t, "tags", c.groupTags("web"), map[string]string{"a0": "", "a1": "<&>"})
}

func TestLoadBalancers(t *testing.T) {
	c := newCloud(t)
	web := new("web")
	arns := numbered("arn:aws:elasticloadbalancing:eu-west-1:123456789012:targetgroup/t%02d/1", 51)
	c.create("web", 0, func(in *createInput) { in.LoadBalancerNames = []string{"first"} })
	attach := func(arns []string) error {
		return errorOf(c.asg.AttachLoadBalancerTargetGroups(ctx, &autoscaling.AttachLoadBalancerTargetGroupsInput{AutoScalingGroupName: web, TargetGroupARNs: arns}))
	}
	refused(t, attach(arns[:11]), "ValidationError", "10")
	for i := 0; i < 50; i += 10 {
		must(0, attach(arns[i:i+10]))
	}
	refused(t, attach(arns[50:]), "ValidationError", "50")
	detach := &autoscaling.DetachLoadBalancerTargetGroupsInput{AutoScalingGroupName: web, TargetGroupARNs: arns[:10]}
	must(c.asg.DetachLoadBalancerTargetGroups(ctx, detach))
	refused(t, errorOf(c.asg.DetachLoadBalancerTargetGroups(ctx, detach)), "ValidationError", "not part of the group")
	equal(t, "target groups", len(c.group("web").TargetGroupARNs), 40)

	must(c.asg.AttachLoadBalancers(ctx, &autoscaling.AttachLoadBalancersInput{AutoScalingGroupName: web, LoadBalancerNames: []string{"second", "third"}}))
	must(c.asg.DetachLoadBalancers(ctx, &autoscaling.DetachLoadBalancersInput{AutoScalingGroupName: web, LoadBalancerNames: []string{"second"}}))
	equal(t, "classic", c.group("web").LoadBalancerNames, []string{"third", "first"})
}

func TestPoliciesAreStored(t *testing.T) {
	c := newCloud(t)
	put := func(group string, target float64) *string {
		return must(c.asg.PutScalingPolicy(ctx, &autoscaling.PutScalingPolicyInput{
			AutoScalingGroupName: &group, PolicyName: new("cpu"), PolicyType: new("TargetTrackingScaling"),
			TargetTrackingConfiguration: &asg.TargetTrackingConfiguration{
				TargetValue: &target, PredefinedMetricSpecification: &asg.PredefinedMetricSpecification{PredefinedMetricType: "ASGAverageCPUUtilization"},
			},
		})).PolicyARN
	}
	list := func(group *string) []asg.ScalingPolicy {
		return must(c.asg.DescribePolicies(ctx, &autoscaling.DescribePoliciesInput{AutoScalingGroupName: group})).ScalingPolicies
	}
	c.create("api", 0)
	c.create("web", 0)
	apiARN := put("api", 50)
	equal(t, "the ARN of an overwritten policy", put("web", 50), put("web", 62.5))
	equal(t, "in the account", len(list(nil)), 2)
	tracking := list(new("web"))[0].TargetTrackingConfiguration
	equal(t, "target", *tracking.TargetValue, 62.5)
	equal(t, "metric", tracking.PredefinedMetricSpecification.PredefinedMetricType, "ASGAverageCPUUtilization")
	equal(t, "default", *tracking.DisableScaleIn, false)

	byName := &autoscaling.DeletePolicyInput{AutoScalingGroupName: new("web"), PolicyName: new("cpu")}
	must(c.asg.DeletePolicy(ctx, byName))
	must(c.asg.DeletePolicy(ctx, &autoscaling.DeletePolicyInput{PolicyName: apiARN}))
	refused(t, errorOf(c.asg.DeletePolicy(ctx, byName)), "ValidationError", "not found")
	equal(t, "left", len(list(nil)), 0)
}

func TestActivitiesOfTheWholeAccount(t *testing.T) {
	c := newCloud(t)
	c.world.PageSize = 2
	c.create("b", 2)
	between := c.now.Format(time.RFC3339)
	c.create("a", 1)
	groupsOf := func(filters ...asg.Filter) (groups []string) {
		for p := autoscaling.NewDescribeScalingActivitiesPaginator(c.asg, &autoscaling.DescribeScalingActivitiesInput{Filters: filters}); p.HasMorePages(); {
			for _, a := range must(p.NextPage(ctx)).Activities {
				groups = append(groups, *a.AutoScalingGroupName)
			}
		}
		return groups
	}
	equal(t, "newest first", groupsOf(), []string{"a", "b", "b"})
	equal(t, "recent", groupsOf(asg.Filter{Name: new("StartTimeLowerBound"), Values: []string{between}}), []string{"a"})
	c.wait(7 * 7 * 24 * time.Hour)
	equal(t, "after seven weeks", groupsOf(), nil)
}
