package amazon

import (
	"context"
	"fmt"
	"slices"
	"strings"

	"github.com/aws/aws-sdk-go-v2/aws"
	elbv2 "github.com/aws/aws-sdk-go-v2/service/elasticloadbalancingv2"
	"github.com/aws/aws-sdk-go-v2/service/elasticloadbalancingv2/types"

	"github.com/drover-project/drover/internal/fleet"
	"github.com/drover-project/drover/internal/ptr"
	"github.com/drover-project/drover/internal/slicesx"
)

// targetGroups caches all the target groups of a region, since ELB has no filters. The list and the tags are each read when first needed.
type targetGroups struct {
	all []types.TargetGroup
	// tags holds each target group's tags, by ARN.
	tags map[string]fleet.Labels
}

func (t *targetGroups) read(ctx context.Context, a *API, withTags bool) (err error) {
	if t.all == nil {
		in := &elbv2.DescribeTargetGroupsInput{PageSize: Int32(400)}
		t.all, err = List(ctx, a.Pace, "list target groups", a.elbv2.DescribeTargetGroups, in, &in.Marker,
			func(out *elbv2.DescribeTargetGroupsOutput) ([]types.TargetGroup, *string) {
				return out.TargetGroups, out.NextMarker
			})
	}
	if err != nil || !withTags || t.tags != nil {
		return err
	}
	const perCall = 20
	tags := map[string]fleet.Labels{}
	for arns := range slices.Chunk(slicesx.Map(t.all, arnOf), perCall) {
		out, err := Get(ctx, a.Pace, "list the tags of target groups", a.elbv2.DescribeTags, &elbv2.DescribeTagsInput{ResourceArns: arns})
		if err != nil {
			return err
		}
		for _, d := range out.TagDescriptions {
			for _, tag := range d.Tags {
				tags[*d.ResourceArn] = tags[*d.ResourceArn].With(aws.ToString(tag.Key), aws.ToString(tag.Value))
			}
		}
	}
	t.tags = tags
	return nil
}

func arnOf(t types.TargetGroup) string { return aws.ToString(t.TargetGroupArn) }

func (t *targetGroups) find(ctx context.Context, a *API, ref fleet.Reference, region string) (types.TargetGroup, error) {
	if err := t.read(ctx, a, len(ref.Tags) > 0); err != nil {
		return types.TargetGroup{}, err
	}
	matches := slicesx.Filter(t.all, func(group types.TargetGroup) bool {
		lacks := func(key string) bool {
			value, has := t.tags[arnOf(group)][key]
			return !has || value != ref.Tags[key]
		}
		return slices.Contains([]string{"", arnOf(group), aws.ToString(group.TargetGroupName)}, ref.Name) && !slices.ContainsFunc(ref.Tags.Keys(), lacks)
	})
	if err := needOne("target group", ref, region, slicesx.Map(matches, arnOf)); err != nil {
		return types.TargetGroup{}, err
	}
	return matches[0], nil
}

func (l *LookUps) findTargetGroups(ctx context.Context, g *fleet.Group, found *fleet.Found) error {
	for i, ref := range g.AWS.TargetGroups {
		isCounted := i == 0 && ptr.Deref(g.Autoscaler).LoadBalancing > 0
		if ref.IsID() && !isCounted {
			found.TargetGroups[g.Name] = append(found.TargetGroups[g.Name], ref.Name)
			continue
		}
		group, err := l.targetGroups.find(ctx, l.API, ref, l.Fleet.Region())
		if err == nil && isCounted {
			found.RequestLabels[arnOf(group)], err = requestLabel(group)
		}
		if err != nil {
			return fmt.Errorf("%s: %w", g.Source.At("aws", "targetGroups").Index(i), err)
		}
		found.TargetGroups[g.Name] = append(found.TargetGroups[g.Name], arnOf(group))
	}
	return nil
}

// requestLabel returns the resource label by which a scaling policy refers to the request count of a target group.
func requestLabel(group types.TargetGroup) (string, error) {
	for _, arn := range group.LoadBalancerArns {
		if _, balancer, isApplication := strings.Cut(arn, ":loadbalancer/app/"); isApplication {
			_, target, _ := strings.Cut(arnOf(group), ":targetgroup/")
			return "app/" + balancer + "/targetgroup/" + target, nil
		}
	}
	return "", fmt.Errorf("autoscaler.loadBalancing counts the requests to %s, and no Application Load Balancer sends it any", aws.ToString(group.TargetGroupName))
}
