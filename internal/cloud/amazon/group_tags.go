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

// TagList returns tags as Auto Scaling takes them, drover's own first. Only
// the file's own tags reach new machines; a tag that exists keeps its setting.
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
	// Tags cost no machine, and some must follow a long update.
	ctx = cloud.FreshUntil(ctx, time.Time{})
	removed := fleet.Labels{}
	for _, key := range edit.Remove {
		removed[key] = ""
	}
	for batch := range slices.Chunk(g.TagList(removed), TagsPerCall) {
		for i := range batch {
			batch[i].Value = nil // with a value, only a tag that still has it is deleted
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
