package amazon

import (
	"context"
	"fmt"
	"strconv"
	"strings"

	"github.com/aws/aws-sdk-go-v2/aws"
	"github.com/aws/aws-sdk-go-v2/service/ec2"
	"github.com/aws/aws-sdk-go-v2/service/ec2/types"

	"github.com/drover-project/drover/internal/cloud"
	"github.com/drover-project/drover/internal/ptr"
)

// Write makes the version if it is pending, and the template with it if need be.
func (t *Templates) Write(ctx context.Context, plan TemplatePlan, token string) error {
	if !plan.Pending() {
		return nil
	}
	data, err := requestOf(plan.data, plan.note.root)
	if err != nil {
		return fmt.Errorf("building %s: %w", plan.Target.Resource(), err)
	}
	latest := t.Resolve(Latest(plan.Target.Name))
	if n, err := strconv.Atoi(latest.Version); err == nil && plan.Target.ID != "" {
		plan.note.number = strconv.Itoa(n + 1)
	} else {
		plan.note.number = "1"
	}
	description := plan.note.String()
	description = description[:min(len(description), maxDescription)]
	if plan.Target.ID != "" {
		// The token is derived from the content and the latest version, so racing runs that add the same content create one version.
		// The request names no source version, because the new version would inherit the fields that have been removed.
		token = digest(strings.Join([]string{latest.ID, latest.Version, description, string(plan.data.JSON())}, "\n"), 64)
		err := Do(ctx, "add a version to "+plan.Target.Resource().String(), t.api.ec2.CreateLaunchTemplateVersion, &ec2.CreateLaunchTemplateVersionInput{
			LaunchTemplateId: &plan.Target.ID, LaunchTemplateData: data, VersionDescription: &description, ClientToken: &token,
		})
		if cloud.KindOf(err) == cloud.Quota {
			return fmt.Errorf("%w; drover keeps old versions, so delete some that no machine runs: "+
				"`aws ec2 delete-launch-template-versions --launch-template-id %s --versions 2 3 4`", err, plan.Target.ID)
		}
		return err
	}
	marks := types.TagSpecification{ResourceType: types.ResourceTypeLaunchTemplate}
	tags := t.markTags(plan.mark)
	for _, key := range tags.Keys() {
		marks.Tags = append(marks.Tags, types.Tag{Key: &key, Value: aws.String(tags[key])})
	}
	return Do(ctx, "create "+plan.Target.Resource().String(), t.api.ec2.CreateLaunchTemplate, &ec2.CreateLaunchTemplateInput{
		LaunchTemplateName: &plan.Target.Name, LaunchTemplateData: data, VersionDescription: &description,
		TagSpecifications: []types.TagSpecification{marks}, ClientToken: ptr.NonZero(token),
	})
}

// Delete removes a template with all its versions.
func (t *Templates) Delete(ctx context.Context, template cloud.Resource) error {
	return Do(ctx, "delete "+template.String(), t.api.ec2.DeleteLaunchTemplate, &ec2.DeleteLaunchTemplateInput{LaunchTemplateName: &template.Name})
}
