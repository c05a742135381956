//go:build integration

package e2e

import (
	"slices"
	"strings"

	"github.com/aws/aws-sdk-go-v2/service/autoscaling"
	asgtypes "github.com/aws/aws-sdk-go-v2/service/autoscaling/types"
	"github.com/aws/aws-sdk-go-v2/service/ec2"
	ec2types "github.com/aws/aws-sdk-go-v2/service/ec2/types"
	"github.com/aws/aws-sdk-go-v2/service/eks"
	ekstypes "github.com/aws/aws-sdk-go-v2/service/eks/types"
	"github.com/google/go-cmp/cmp"
	"github.com/google/go-cmp/cmp/cmpopts"

	"github.com/drover-project/drover/internal/cloud/amazon"
	"github.com/drover-project/drover/internal/fleet"
	"github.com/drover-project/drover/internal/ptr"
)

// awsUnit is all that AWS holds for a unit.
type awsUnit struct {
	Group     asgtypes.AutoScalingGroup
	Policies  []asgtypes.ScalingPolicy
	Template  *ec2types.ResponseLaunchTemplateData
	NodeGroup *ekstypes.Nodegroup
}

// awsUnits reads the units of a fleet's region, by name.
func (w *world) awsUnits(f *fleet.Fleet) map[string]awsUnit {
	w.t.Helper()
	ctx, config, units := w.t.Context(), w.awsConfig(f.Region()), map[string]awsUnit{}
	scaling := autoscaling.NewFromConfig(config)
	groups, err := scaling.DescribeAutoScalingGroups(ctx, &autoscaling.DescribeAutoScalingGroupsInput{})
	must(w.t, err)
	for _, g := range groups.AutoScalingGroups {
		live := amazon.Group{AutoScalingGroup: g}
		u, name, template := awsUnit{Group: g}, live.Name(), live.Template()
		if nodeGroup := live.TagValues()["eks:nodegroup-name"]; nodeGroup != "" {
			out, err := eks.NewFromConfig(config).DescribeNodegroup(ctx, &eks.DescribeNodegroupInput{ClusterName: new(f.Cluster()), NodegroupName: &nodeGroup})
			if must(w.t, err); out.Nodegroup.LaunchTemplate == nil {
				continue // the cluster's own
			}
			u.NodeGroup, name = out.Nodegroup, nodeGroup
			template = amazon.TemplateRef{ID: *u.NodeGroup.LaunchTemplate.Id, Version: *u.NodeGroup.LaunchTemplate.Version}
		}
		versions, err := ec2.NewFromConfig(config).DescribeLaunchTemplateVersions(ctx,
			&ec2.DescribeLaunchTemplateVersionsInput{LaunchTemplateId: &template.ID, Versions: []string{template.Version}})
		must(w.t, err)
		policies, err := scaling.DescribePolicies(ctx, &autoscaling.DescribePoliciesInput{AutoScalingGroupName: g.AutoScalingGroupName})
		must(w.t, err)
		if u.Template, u.Policies = versions.LaunchTemplateVersions[0].LaunchTemplateData, policies.ScalingPolicies; g.MixedInstancesPolicy != nil {
			u.Template.InstanceType = "" // the policy's types win
		}
		units[name] = u
	}
	return units
}

// sameSettings compares units but for marks, ids, times and machines.
var sameSettings = cmp.Options{
	cmp.FilterPath(func(path cmp.Path) bool {
		field, ok := path.Last().(cmp.StructField)
		return ok && slices.Contains([]string{
			"noSmithyDocumentSerde", "AutoScalingGroupName", "AutoScalingGroupARN", "ResourceId", "PolicyARN", "NodegroupArn", "Resources",
			"CreatedTime", "CreatedAt", "ModifiedAt", "Instances", "LaunchTemplateId", "LaunchTemplateName",
		}, field.Name())
	}, cmp.Ignore()),
	cmpopts.IgnoreFields(ekstypes.LaunchTemplateSpecification{}, "Id", "Name"),
	cmpopts.IgnoreSliceElements(func(tag asgtypes.TagDescription) bool { return strings.HasPrefix(*tag.Key, amazon.OwnPrefix) }),
	cmp.FilterPath(func(path cmp.Path) bool { return path.String() == "NodeGroup.Tags" },
		cmpopts.IgnoreMapEntries(func(key, _ string) bool { return strings.HasPrefix(key, amazon.OwnPrefix) })),
	cmp.FilterPath(func(path cmp.Path) bool { return strings.HasSuffix(path.String(), ".Groups") }, cmpopts.SortSlices(strings.Compare)),
	cmpopts.SortSlices(func(a, b ekstypes.Taint) bool { return *a.Key < *b.Key }),
	// The provider sends these as zeros where drover sends nothing.
	zeroIfAbsent[int32]("NetworkCardIndex"), zeroIfAbsent[string]("UserData"), zeroIfAbsent[bool]("Primary"),
	cmp.Transformer("enabled", func(repair *ekstypes.NodeRepairConfig) bool { return ptr.Deref(ptr.Deref(repair).Enabled) }),
}

func zeroIfAbsent[T any](field string) cmp.Option {
	return cmp.FilterPath(func(path cmp.Path) bool { return path.Last().String() == "."+field }, cmp.Transformer("value", ptr.Deref[T]))
}
