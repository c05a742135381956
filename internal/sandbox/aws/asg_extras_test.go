package aws_test

import (
	"testing"

	"github.com/aws/aws-sdk-go-v2/service/autoscaling"
	asg "github.com/aws/aws-sdk-go-v2/service/autoscaling/types"
)

func TestDescribeTagsFilters(t *testing.T) {
	c := newCloud(t)
	for _, name := range []string{"web", "jobs"} {
		c.create(name, 0, func(in *createInput) {
			in.Tags = []asg.Tag{{Key: new("team"), Value: new(name + "-team")}, {Key: new("stage"), Value: new("live")}}
		})
	}
	out := must(c.asg.DescribeTags(ctx, &autoscaling.DescribeTagsInput{Filters: []asg.Filter{
		{Name: new("auto-scaling-group"), Values: []string{"web"}}, {Name: new("key"), Values: []string{"team"}},
	}}))
	if len(out.Tags) != 1 || *out.Tags[0].Value != "web-team" {
		t.Errorf("got %+v, want web's team alone", out.Tags)
	}
	_, err := c.asg.DescribeTags(ctx, &autoscaling.DescribeTagsInput{Filters: []asg.Filter{{Name: new("tag-key")}}})
	refused(t, err, "ValidationError", "Filter type")
}

func TestSchedulesAreReplacedByName(t *testing.T) {
	c, web := newCloud(t), new("web")
	c.create(*web, 1)
	for _, size := range []int{2, 3} {
		must(c.asg.PutScheduledUpdateGroupAction(ctx, &autoscaling.PutScheduledUpdateGroupActionInput{
			AutoScalingGroupName: web, ScheduledActionName: new("day"), Recurrence: new("0 8 * * *"), MinSize: new(int32(size)),
		}))
	}
	got := must(c.asg.DescribeScheduledActions(ctx, &autoscaling.DescribeScheduledActionsInput{})).ScheduledUpdateGroupActions
	if len(got) != 1 || *got[0].MinSize != 3 || got[0].MaxSize != nil {
		t.Errorf("got %+v, want one action with a minimum of 3", got)
	}
	remove := &autoscaling.DeleteScheduledActionInput{AutoScalingGroupName: web, ScheduledActionName: new("day")}
	must(c.asg.DeleteScheduledAction(ctx, remove))
	_, err := c.asg.DeleteScheduledAction(ctx, remove)
	refused(t, err, "ValidationError", "not found")
}

func TestAttachmentsAndMetricsAreDescribed(t *testing.T) {
	c, web := newCloud(t), new("web")
	must(0, c.tryCreate(*web, 1, func(in *createInput) { in.LoadBalancerNames = []string{"front"} }))
	for _, want := range []string{"Added", "InService"} {
		got := must(c.asg.DescribeLoadBalancers(ctx, &autoscaling.DescribeLoadBalancersInput{AutoScalingGroupName: web})).LoadBalancers
		if len(got) != 1 || *got[0].LoadBalancerName != "front" || *got[0].State != want {
			t.Errorf("got %+v, want front to be %s", got, want)
		}
		c.wait(aWhile)
	}
	must(c.asg.EnableMetricsCollection(ctx, &autoscaling.EnableMetricsCollectionInput{
		AutoScalingGroupName: web, Granularity: new("1Minute"), Metrics: []string{"GroupMinSize", "GroupMaxSize"},
	}))
	must(c.asg.DisableMetricsCollection(ctx, &autoscaling.DisableMetricsCollectionInput{AutoScalingGroupName: web, Metrics: []string{"GroupMinSize"}}))
	got := must(c.asg.DescribeAutoScalingGroups(ctx, &autoscaling.DescribeAutoScalingGroupsInput{})).AutoScalingGroups[0].EnabledMetrics
	if len(got) != 1 || *got[0].Metric != "GroupMaxSize" {
		t.Errorf("got %+v, want GroupMaxSize alone", got)
	}
}
