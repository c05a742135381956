package amazon

import (
	"context"
	"slices"

	"github.com/aws/aws-sdk-go-v2/aws"
	"github.com/aws/aws-sdk-go-v2/service/autoscaling"
	"github.com/aws/aws-sdk-go-v2/service/autoscaling/types"

	"github.com/drover-project/drover/internal/ptr"
)

// TargetTracking is the type of the scaling policies that hold a metric at a target.
const TargetTracking = "TargetTrackingScaling"

func tracksTarget(policy types.ScalingPolicy) bool {
	return aws.ToString(policy.PolicyType) == TargetTracking
}

// Policies returns a group's scaling policies, or those of all groups if group is "". policyTypes, if given, filters them.
func (a *API) Policies(ctx context.Context, group string, policyTypes ...string) ([]types.ScalingPolicy, error) {
	in := &autoscaling.DescribePoliciesInput{AutoScalingGroupName: ptr.NonZero(group), PolicyTypes: policyTypes, MaxRecords: Int32(PageSize)}
	return List(ctx, a.Pace, "list scaling policies", a.AutoScaling.DescribePolicies, in, &in.NextToken,
		func(out *autoscaling.DescribePoliciesOutput) ([]types.ScalingPolicy, *string) {
			return out.ScalingPolicies, out.NextToken
		})
}

// PutPolicy gives a group a policy of any type, and returns its ARN.
func (a *API) PutPolicy(ctx context.Context, group string, p types.ScalingPolicy) (string, error) {
	out, err := Send(ctx, "put scaling-policy/"+aws.ToString(p.PolicyName), a.AutoScaling.PutScalingPolicy, &autoscaling.PutScalingPolicyInput{
		AutoScalingGroupName: &group, PolicyName: p.PolicyName, PolicyType: p.PolicyType, Enabled: p.Enabled,
		EstimatedInstanceWarmup: p.EstimatedInstanceWarmup, TargetTrackingConfiguration: p.TargetTrackingConfiguration,
		AdjustmentType: ptr.NonZero(aws.ToString(p.AdjustmentType)), ScalingAdjustment: p.ScalingAdjustment, StepAdjustments: orNil(p.StepAdjustments),
		MinAdjustmentMagnitude: p.MinAdjustmentMagnitude, Cooldown: p.Cooldown, MetricAggregationType: ptr.NonZero(aws.ToString(p.MetricAggregationType)),
		PredictiveScalingConfiguration: p.PredictiveScalingConfiguration,
	})
	return aws.ToString(ptr.Deref(out).PolicyARN), err
}

// Retarget returns a copy of the policy whose custom metric watches the group named to, instead of the group named from.
func Retarget(policy types.ScalingPolicy, from, to string) types.ScalingPolicy {
	rename := func(dimensions []types.MetricDimension) []types.MetricDimension {
		dimensions = slices.Clone(dimensions)
		for i, d := range dimensions {
			if aws.ToString(d.Name) == groupDimension && aws.ToString(d.Value) == from {
				dimensions[i].Value = &to
			}
		}
		return dimensions
	}
	config := ptr.Deref(policy.TargetTrackingConfiguration)
	if config.CustomizedMetricSpecification == nil {
		return policy
	}
	custom := *config.CustomizedMetricSpecification
	custom.Dimensions, custom.Metrics = rename(custom.Dimensions), slices.Clone(custom.Metrics)
	for i, query := range custom.Metrics {
		if stat := ptr.Deref(query.MetricStat); stat.Metric != nil {
			metric := *stat.Metric
			metric.Dimensions = rename(metric.Dimensions)
			stat.Metric, custom.Metrics[i].MetricStat = &metric, &stat
		}
	}
	config.CustomizedMetricSpecification, policy.TargetTrackingConfiguration = &custom, &config
	return policy
}
