package amazon

import (
	"context"
	"slices"
	"strings"
	"time"

	"github.com/aws/aws-sdk-go-v2/aws"
	"github.com/aws/aws-sdk-go-v2/service/autoscaling"
	"github.com/aws/aws-sdk-go-v2/service/autoscaling/types"

	"github.com/drover-project/drover/internal/cloud"
	"github.com/drover-project/drover/internal/fleet"
	"github.com/drover-project/drover/internal/ptr"
)

// TagValues returns the group's tags. A nil group has none.
func (g *Group) TagValues() fleet.Labels {
	tags := fleet.Labels{}
	for _, tag := range ptr.Deref(g).Tags {
		tags[aws.ToString(tag.Key)] = aws.ToString(tag.Value)
	}
	return tags
}

// TagList returns tags in Auto Scaling's form, with drover's own first.
// A new tag propagates to new machines unless it is drover's or cluster-autoscaler's. A tag that the group already has keeps its setting.
func (g *Group) TagList(tags fleet.Labels) []types.Tag {
	var own, others []types.Tag
	for _, key := range tags.Keys() {
		isOwn := strings.HasPrefix(key, OwnPrefix)
		tag := types.Tag{
			ResourceId: g.AutoScalingGroupName, ResourceType: aws.String("auto-scaling-group"), Key: &key, Value: aws.String(tags[key]),
			PropagateAtLaunch: aws.Bool(!isOwn && !strings.HasPrefix(key, autoscalerPrefix)),
		}
		if i := slices.IndexFunc(g.Tags, func(t types.TagDescription) bool { return aws.ToString(t.Key) == key }); i >= 0 {
			tag.PropagateAtLaunch = aws.Bool(aws.ToBool(g.Tags[i].PropagateAtLaunch))
		}
		if isOwn {
			own = append(own, tag)
		} else {
			others = append(others, tag)
		}
	}
	return append(own, others...)
}

// Tag edits a group's tags. Removals come first, to make room.
func (a *API) Tag(ctx context.Context, g *Group, edit MapEdit) error {
	// Tagging removes no machine, and sometimes follows a long update, so the age of the last read is not checked.
	ctx = cloud.FreshUntil(ctx, time.Time{})
	removed := fleet.Labels{}
	for _, key := range edit.Remove {
		removed[key] = ""
	}
	for batch := range slices.Chunk(g.TagList(removed), TagsPerCall) {
		for i := range batch {
			batch[i].Value = nil // given a value, AWS deletes the tag only if it still has that value
		}
		if err := Do(ctx, "untag asg/"+g.Name(), a.AutoScaling.DeleteTags, &autoscaling.DeleteTagsInput{Tags: batch}); err != nil {
			return err
		}
	}
	for batch := range slices.Chunk(g.TagList(edit.Put), TagsPerCall) {
		if err := Do(ctx, "tag asg/"+g.Name(), a.AutoScaling.CreateOrUpdateTags, &autoscaling.CreateOrUpdateTagsInput{Tags: batch}); err != nil {
			return err
		}
	}
	return nil
}
