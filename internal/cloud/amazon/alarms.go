package amazon

import (
	"context"
	"fmt"
	"slices"
	"strings"

	"github.com/aws/aws-sdk-go-v2/aws"
	autoscalingtypes "github.com/aws/aws-sdk-go-v2/service/autoscaling/types"
	"github.com/aws/aws-sdk-go-v2/service/cloudwatch"
	"github.com/aws/aws-sdk-go-v2/service/cloudwatch/types"

	"github.com/drover-project/drover/internal/layout"
	"github.com/drover-project/drover/internal/ptr"
	"github.com/drover-project/drover/internal/slicesx"
)

const (
	maxAlarmName = 255
	// groupDimension ties a metric to one Auto Scaling group.
	groupDimension = "AutoScalingGroupName"
)

// alarmNames returns the names of a policy's alarms. It returns none for target tracking, whose alarms AWS manages.
func alarmNames(policy autoscalingtypes.ScalingPolicy) []string {
	if tracksTarget(policy) {
		return nil
	}
	return slicesx.Map(policy.Alarms, func(alarm autoscalingtypes.Alarm) string { return aws.ToString(alarm.AlarmName) })
}

func (a *API) alarms(ctx context.Context, names []string) (map[string]types.MetricAlarm, error) {
	byName := map[string]types.MetricAlarm{}
	for batch := range slices.Chunk(names, PageSize) {
		in := &cloudwatch.DescribeAlarmsInput{AlarmNames: batch, MaxRecords: Int32(PageSize)}
		alarms, err := List(ctx, a.Pace, "list alarms", a.cloudwatch.DescribeAlarms, in, &in.NextToken,
			func(out *cloudwatch.DescribeAlarmsOutput) ([]types.MetricAlarm, *string) {
				return out.MetricAlarms, out.NextToken
			})
		if err != nil {
			return nil, err
		}
		for _, alarm := range alarms {
			byName[aws.ToString(alarm.AlarmName)] = alarm
		}
	}
	return byName, nil
}

// alarmCopy describes how to copy alarms from one Auto Scaling group to another.
type alarmCopy struct {
	from, to string
	// policyARNs maps the ARN of each original policy to the ARN of its copy.
	policyARNs map[string]string
}

func (c alarmCopy) name(original string) string {
	if strings.Contains(original, c.from) {
		return layout.Fit(strings.Replace(original, c.from, c.to, 1), maxAlarmName)
	}
	return layout.Fit(original+"-"+c.to, maxAlarmName)
}

// copyAlarm writes the successor's copy of an alarm.
// If the name is taken, it overwrites that alarm only if the alarm already acts on the successor, as a copy from an earlier attempt does.
func (a *API) copyAlarm(ctx context.Context, alarm types.MetricAlarm, c alarmCopy) error {
	in := c.of(alarm)
	name := aws.ToString(in.AlarmName)
	existing, err := a.alarms(ctx, []string{name})
	if err != nil {
		return err
	}
	actsOnSuccessor := func(action string) bool { return strings.Contains(action, ":autoScalingGroupName/"+c.to+":") }
	if other, taken := existing[name]; taken && !slices.ContainsFunc(slices.Concat(other.AlarmActions, other.OKActions, other.InsufficientDataActions), actsOnSuccessor) {
		return fmt.Errorf("the copy of alarm %s would be named %s, which is taken; delete or rename that alarm", aws.ToString(alarm.AlarmName), name)
	}
	return Do(ctx, "put alarm/"+name, a.cloudwatch.PutMetricAlarm, in)
}

func (c alarmCopy) of(alarm types.MetricAlarm) *cloudwatch.PutMetricAlarmInput {
	ofGroup := false
	retarget := func(dimensions []types.Dimension) []types.Dimension {
		return slicesx.Map(dimensions, func(d types.Dimension) types.Dimension {
			if aws.ToString(d.Name) == groupDimension && aws.ToString(d.Value) == c.from {
				d.Value, ofGroup = &c.to, true
			}
			return d
		})
	}
	dimensions, metrics := retarget(alarm.Dimensions), slices.Clone(alarm.Metrics)
	for i, query := range metrics {
		if stat := ptr.Deref(query.MetricStat); stat.Metric != nil {
			metric := *stat.Metric
			metric.Dimensions = retarget(metric.Dimensions)
			stat.Metric, metrics[i].MetricStat = &metric, &stat
		}
	}
	// The copy triggers the copied policies. It gets the other actions, such as notifications, only if the alarm watches the group.
	// An alarm on something else, such as a queue, outlives the group and keeps running those actions itself.
	actions := func(originals []string) (copies []string) {
		for _, action := range originals {
			if arn, copied := c.policyARNs[action]; copied {
				copies = append(copies, arn)
			} else if ofGroup && !strings.Contains(action, ":scalingPolicy:") {
				copies = append(copies, action)
			}
		}
		return copies
	}
	return &cloudwatch.PutMetricAlarmInput{
		AlarmName: aws.String(c.name(aws.ToString(alarm.AlarmName))), AlarmDescription: alarm.AlarmDescription,
		ActionsEnabled: alarm.ActionsEnabled, ActionConfiguration: alarm.ActionConfiguration,
		AlarmActions: actions(alarm.AlarmActions), OKActions: actions(alarm.OKActions), InsufficientDataActions: actions(alarm.InsufficientDataActions),
		Namespace: alarm.Namespace, MetricName: alarm.MetricName, Dimensions: orNil(dimensions), Metrics: orNil(metrics),
		Statistic: alarm.Statistic, ExtendedStatistic: alarm.ExtendedStatistic, Period: alarm.Period, Unit: alarm.Unit,
		ComparisonOperator: alarm.ComparisonOperator, Threshold: alarm.Threshold, ThresholdMetricId: alarm.ThresholdMetricId,
		EvaluationPeriods: alarm.EvaluationPeriods, DatapointsToAlarm: alarm.DatapointsToAlarm, TreatMissingData: ptr.NonZero(aws.ToString(alarm.TreatMissingData)),
		EvaluateLowSampleCountPercentile: ptr.NonZero(aws.ToString(alarm.EvaluateLowSampleCountPercentile)), EvaluationCriteria: alarm.EvaluationCriteria,
		EvaluationInterval: alarm.EvaluationInterval, EvaluationWindow: alarm.EvaluationWindow, WarmUpConfiguration: alarm.WarmUpConfiguration,
	}
}

// orNil keeps an empty list out of a request. CloudWatch takes dimensions or metrics, and not both.
func orNil[T any](list []T) []T {
	if len(list) == 0 {
		return nil
	}
	return list
}
