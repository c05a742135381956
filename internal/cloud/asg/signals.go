package asg

import (
	"bytes"
	"cmp"
	"context"
	"crypto/sha256"
	"encoding/hex"
	"slices"
	"strings"

	"github.com/aws/aws-sdk-go-v2/aws"
	"github.com/aws/aws-sdk-go-v2/service/autoscaling"
	"github.com/aws/aws-sdk-go-v2/service/autoscaling/types"

	"github.com/drover-project/drover/internal/cloud"
	"github.com/drover-project/drover/internal/cloud/amazon"
	"github.com/drover-project/drover/internal/cloud/doc"
	"github.com/drover-project/drover/internal/fleet"
	"github.com/drover-project/drover/internal/layout"
	"github.com/drover-project/drover/internal/ptr"
	"github.com/drover-project/drover/internal/slicesx"
)

// Each autoscaler signal other than CPU gets its own target tracking policy.

const (
	trafficPolicy = "load-balancing"
	predictive    = "PredictiveScaling"
	// machinesMetric is a group metric that AWS reports only once its collection is enabled.
	machinesMetric = "GroupInServiceInstances"
	groupDimension = "AutoScalingGroupName"
)

func wantedPolicies(g *fleet.Group, unit string, existing []types.ScalingPolicy) *doc.Node {
	spec, policies := ptr.Deref(g.Autoscaler), doc.Obj(nil)
	add := func(name string, config types.TargetTrackingConfiguration) {
		policy := trackingPolicy(&spec, config)
		if i := slices.IndexFunc(existing, func(other types.ScalingPolicy) bool { return tracksSame(other, policy) }); i >= 0 {
			name = aws.ToString(existing[i].PolicyName) // AWS lets a group track a metric only once
		}
		policies.Set(livePolicy(policy), name)
	}
	if spec.LoadBalancing > 0 {
		add(trafficPolicy, trafficTarget(spec.LoadBalancing, g.RequestLabel()))
	}
	for _, m := range spec.Metrics {
		add(metricPolicyName(m), metricTarget(m, unit))
	}
	return doc.Patch(policies, policyPatch(g, nil))
}

// metricPolicyName returns the name of a metric's policy. It is the same in every unit, and does not depend on the order of the file.
func metricPolicyName(m fleet.Metric) string {
	sum := sha256.Sum256([]byte(m.Namespace + " " + m.Name + " " + m.Labels.String()))
	return layout.Fit(notInTemplateName.ReplaceAllString(m.Name, "-")+"-"+hex.EncodeToString(sum[:2]), maxPolicyName)
}

// policyPatch returns a group's autoscaler.raw. r may be nil once the fleet has been validated.
func policyPatch(g *fleet.Group, r *fleet.Report) *doc.Node {
	return doc.Conform[map[string]autoscaling.PutScalingPolicyInput](ptr.Deref(g.Autoscaler).Raw, g.Source.At("autoscaler", "raw"), r)
}

func trackingPolicy(spec *fleet.Autoscaler, config types.TargetTrackingConfiguration) types.ScalingPolicy {
	config.DisableScaleIn = aws.Bool(spec.Mode == fleet.ScalerOutOnly)
	policy := types.ScalingPolicy{PolicyType: aws.String(amazon.TargetTracking), Enabled: aws.Bool(spec.Mode != fleet.ScalerOff), TargetTrackingConfiguration: &config}
	if spec.Cooldown != nil {
		policy.EstimatedInstanceWarmup = amazon.Int32(int(spec.Cooldown.Seconds()))
	}
	return policy
}

func trafficTarget(requests float64, label string) types.TargetTrackingConfiguration {
	return types.TargetTrackingConfiguration{
		TargetValue: &requests, PredefinedMetricSpecification: &types.PredefinedMetricSpecification{PredefinedMetricType: types.MetricTypeALBRequestCountPerTarget, ResourceLabel: &label},
	}
}

// metricTarget returns the target tracking configuration for a metric.
// It divides a backlog by the number of machines in service, because target tracking needs a value that falls as the group grows.
func metricTarget(m fleet.Metric, unit string) types.TargetTrackingConfiguration {
	ofGroup := []types.MetricDimension{{Name: aws.String(groupDimension), Value: &unit}}
	dimensions := slicesx.Map(m.Labels.Keys(), func(key string) types.MetricDimension {
		return types.MetricDimension{Name: &key, Value: aws.String(m.Labels[key])}
	})
	if len(dimensions) == 0 {
		dimensions = ofGroup
	}
	if m.Target > 0 {
		return types.TargetTrackingConfiguration{TargetValue: &m.Target, CustomizedMetricSpecification: &types.CustomizedMetricSpecification{
			MetricName: &m.Name, Namespace: &m.Namespace, Dimensions: dimensions, Statistic: types.MetricStatisticAverage,
		}}
	}
	input := func(id, namespace, name string, dimensions []types.MetricDimension) types.TargetTrackingMetricDataQuery {
		metric := &types.Metric{Namespace: &namespace, MetricName: &name, Dimensions: dimensions}
		return types.TargetTrackingMetricDataQuery{Id: &id, ReturnData: aws.Bool(false), MetricStat: &types.TargetTrackingMetricStat{Metric: metric, Stat: aws.String("Average")}}
	}
	return types.TargetTrackingConfiguration{TargetValue: &m.Backlog, CustomizedMetricSpecification: &types.CustomizedMetricSpecification{
		Metrics: []types.TargetTrackingMetricDataQuery{
			input("backlog", m.Namespace, m.Name, dimensions), input("machines", "AWS/AutoScaling", machinesMetric, ofGroup),
			{Id: aws.String("share"), Expression: aws.String("IF(machines > 0, backlog / machines, backlog)"), ReturnData: aws.Bool(true)},
		},
	}}
}

func tracksSame(a, b types.ScalingPolicy) bool {
	metric := func(policy types.ScalingPolicy) []byte {
		return awsDefaults.Live(livePolicy(policy).Get("TargetTrackingConfiguration", "CustomizedMetricSpecification")).JSON()
	}
	return metricOf(a) == metricOf(b) && bytes.Equal(metric(a), metric(b))
}

// livePolicy returns a policy in the form that it is compared in.
// It sorts the lists, because their order means nothing and Terraform shuffles them.
func livePolicy(policy types.ScalingPolicy) *doc.Node {
	policy.AutoScalingGroupName, policy.PolicyName, policy.PolicyARN, policy.Alarms = nil, nil, nil, nil
	document := documentOf(policy)
	document.SortLists()
	return document
}

// CountsMachines reports whether a policy reads machinesMetric, whose collection must then be enabled.
func CountsMachines(policy *doc.Node) bool {
	return bytes.Contains(policy.JSON(), []byte(machinesMetric))
}

func (p *Provider) putDeclaredPolicy(ctx context.Context, group, name string, policy *doc.Node) error {
	if CountsMachines(policy) {
		in := &autoscaling.EnableMetricsCollectionInput{AutoScalingGroupName: &group, Granularity: aws.String("1Minute"), Metrics: []string{machinesMetric}}
		if err := amazon.Do(ctx, "enable metrics of asg/"+group, p.api.AutoScaling.EnableMetricsCollection, in); err != nil {
			return err
		}
	}
	in := requestOf[autoscaling.PutScalingPolicyInput](policy)
	in.AutoScalingGroupName, in.PolicyName, in.Enabled = &group, &name, cmp.Or(in.Enabled, aws.Bool(true))
	return amazon.Do(ctx, "put "+kindPolicy+"/"+name, p.api.AutoScaling.PutScalingPolicy, in)
}

func (p *Provider) deletePolicy(ctx context.Context, group, name string) error {
	return amazon.Do(ctx, "delete "+kindPolicy+"/"+name, p.api.AutoScaling.DeletePolicy, &autoscaling.DeletePolicyInput{AutoScalingGroupName: &group, PolicyName: &name})
}

func checkSignals(g *fleet.Group, r *fleet.Report) {
	at := g.Source.At("autoscaler")
	if ptr.Deref(g.Autoscaler).LoadBalancing > 0 && len(g.AWS.TargetGroups) == 0 {
		r.Errorf(at.At("loadBalancing"), "loadBalancing counts the requests to the first of aws.targetGroups, and the group has none")
	}
	names := policyPatch(g, r).Names()
	if len(names) == 0 {
		return
	}
	wanted := wantedPolicies(g, "", nil)
	for _, name := range names {
		whole := wanted.Get(name)
		switch policy := requestOf[types.ScalingPolicy](whole); {
		case whole.Kind == doc.Null:
		case policy.PolicyName != nil || policy.AutoScalingGroupName != nil:
			r.Errorf(at.At("raw", name), "raw: a policy's name is its key, and its group is drover's to set")
		case !slices.Contains([]string{amazon.TargetTracking, predictive}, aws.ToString(policy.PolicyType)):
			r.Errorf(at.At("raw", name), "raw: a policy needs the PolicyType %s or %s; other types need alarms, which drover does not make", amazon.TargetTracking, predictive)
		case onCPU(*policy):
			r.Errorf(at.At("raw", name), "raw: use autoscaler.cpu for a policy that tracks CPU")
		}
	}
}

// describeSignals imports the policies other than the one on CPU, and must run after describePolicy.
// A policy that the file's keys cannot reproduce exactly goes into autoscaler.raw.
func (p *Provider) describeSignals(d *cloud.Description, r *record) {
	raw := doc.Obj(nil)
	for _, policy := range slices.Concat(r.policies, r.predictive) {
		if policy = pausesOf(r.group).undo(policy); onCPU(policy) {
			continue
		}
		if d.Autoscaler == nil {
			describePolicy(d, trackingOf(&policy))
			d.Autoscaler.CPU = 0
		}
		live := awsDefaults.Live(livePolicy(policy))
		givesBack := func(config types.TargetTrackingConfiguration) bool {
			return bytes.Equal(awsDefaults.Live(livePolicy(trackingPolicy(d.Autoscaler, config))).JSON(), live.JSON())
		}
		config := ptr.Deref(policy.TargetTrackingConfiguration)
		target, label := aws.ToFloat64(config.TargetValue), aws.ToString(ptr.Deref(config.PredefinedMetricSpecification).ResourceLabel)
		_, targetGroup, _ := strings.Cut(label, "/targetgroup/")
		first := slices.IndexFunc(d.AWS.TargetGroups, func(ref fleet.Reference) bool { return strings.HasSuffix(ref.Name, ":targetgroup/"+targetGroup) })
		switch metric := describeMetric(config, r.group.Name()); {
		case first >= 0 && d.Autoscaler.LoadBalancing == 0 && givesBack(trafficTarget(target, label)):
			p.imported.RequestLabels[d.AWS.TargetGroups[first].Name] = label
			d.Autoscaler.LoadBalancing, d.AWS.TargetGroups[0], d.AWS.TargetGroups[first] = target, d.AWS.TargetGroups[first], d.AWS.TargetGroups[0]
		case givesBack(metricTarget(metric, r.group.Name())):
			d.Autoscaler.Metrics = append(d.Autoscaler.Metrics, metric)
		default:
			raw.Set(live, aws.ToString(policy.PolicyName))
		}
	}
	if d.Autoscaler != nil {
		d.Autoscaler.Raw = raw.Raw()
	}
}

func describeMetric(config types.TargetTrackingConfiguration, unit string) fleet.Metric {
	custom := ptr.Deref(config.CustomizedMetricSpecification)
	m, dimensions := fleet.Metric{Name: aws.ToString(custom.MetricName), Namespace: aws.ToString(custom.Namespace), Target: aws.ToFloat64(config.TargetValue)}, custom.Dimensions
	if i := slices.IndexFunc(custom.Metrics, func(q types.TargetTrackingMetricDataQuery) bool { return aws.ToString(q.Id) == "backlog" }); i >= 0 {
		queue := ptr.Deref(ptr.Deref(custom.Metrics[i].MetricStat).Metric)
		m, dimensions = fleet.Metric{Name: aws.ToString(queue.MetricName), Namespace: aws.ToString(queue.Namespace), Backlog: m.Target}, queue.Dimensions
	}
	for _, dimension := range dimensions {
		m.Labels = m.Labels.With(aws.ToString(dimension.Name), aws.ToString(dimension.Value))
	}
	if len(m.Labels) == 1 && m.Labels[groupDimension] == unit {
		m.Labels = nil
	}
	return m
}
