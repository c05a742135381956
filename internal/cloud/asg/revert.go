package asg

import (
	"context"
	"errors"
	"slices"

	"github.com/aws/aws-sdk-go-v2/aws"
	"github.com/aws/aws-sdk-go-v2/service/autoscaling"
	"github.com/aws/aws-sdk-go-v2/service/autoscaling/types"

	"github.com/drover-project/drover/internal/cloud"
	"github.com/drover-project/drover/internal/cloud/amazon"
	"github.com/drover-project/drover/internal/slicesx"
)

// Revert implements cloud.Reverter.
func (p *Provider) Revert(ctx context.Context, have, before *cloud.Unit) error {
	r, earlier := recordOf(have), recordOf(before)
	serves := func(ref amazon.TemplateRef) bool {
		return slices.ContainsFunc(r.group.Machines(), func(i types.Instance) bool {
			return amazon.RefOf(i.LaunchTemplate).Same(ref) && have.Serves(aws.ToString(i.InstanceId))
		})
	}
	// A template that has machines but none that serves may be that of an earlier bad release, so it comes after the others.
	inUse := p.earlierTemplates(r.group)
	candidates := slices.Concat(slicesx.Filter(inUse, serves), r.detachedFrom, inUse)
	if earlier.descent.Live != nil {
		candidates = append(candidates, earlier.descent.Live.Ref)
	}
	candidates = slices.DeleteFunc(candidates, func(ref amazon.TemplateRef) bool { return ref.Version == "" || !p.templates.Exists(ref) })
	if len(candidates) == 0 {
		return errors.New("the template that " + have.Name + " had is gone, so it cannot be put back")
	}
	launch := launchOf(r)
	if machineTypes := launchOf(earlier).machineTypes; len(machineTypes) > 0 {
		launch.machineTypes = machineTypes
	}
	in := &autoscaling.UpdateAutoScalingGroupInput{AutoScalingGroupName: &have.Name}
	in.LaunchTemplate, in.MixedInstancesPolicy = launch.request(candidates[0], r.group)
	return amazon.Conflicting(amazon.Do(ctx, "put back the template of "+have.String(), p.api.AutoScaling.UpdateAutoScalingGroup, in))
}
