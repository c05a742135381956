package asg

import (
	"cmp"
	"context"
	"math"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/aws/aws-sdk-go-v2/aws"
	"github.com/aws/aws-sdk-go-v2/service/autoscaling/types"

	"github.com/drover-project/drover/internal/cloud"
	"github.com/drover-project/drover/internal/cloud/amazon"
	"github.com/drover-project/drover/internal/fleet"
	"github.com/drover-project/drover/internal/layout"
	"github.com/drover-project/drover/internal/ptr"
	"github.com/drover-project/drover/internal/slicesx"
)

const (
	policyClaim   = "autoscaler"
	maxPolicyName = 255
)

// readPolicies reads the policies of the units that are elastic, or whose policies drover manages.
// It makes no request if there is no such unit. The permission is optional unless drover manages a policy.
// listed, if not nil, holds the policies of the whole region.
func (p *Provider) readPolicies(ctx context.Context, units []*cloud.Unit, listed policiesByGroup) error {
	managed := func(u *cloud.Unit) bool {
		group := p.owner.GroupOf(u)
		ledger := amazon.LedgerOf(group, tagsOf(u))
		return p.tracked[group] || p.declares(u, Policies) || ledger.Claimed(policyClaim) || len(ledger.Originals.Under(policyClaim+".")) > 0 || pausesOf(recordOf(u).group).any()
	}
	units = slices.DeleteFunc(slices.Clone(units), func(u *cloud.Unit) bool { return u.Bounds.Min == u.Bounds.Max && !managed(u) })
	switch {
	case len(units) == 0:
		return nil
	case listed != nil:
		listed.giveTo(units)
		return nil
	case slices.ContainsFunc(units, managed):
		return p.listPolicies(ctx, units)
	}
	return p.mayListPolicies.Try(func() error { return p.listPolicies(ctx, units) })
}

func (p *Provider) listPolicies(ctx context.Context, units []*cloud.Unit) error {
	only := ""
	if len(units) == 1 {
		only = units[0].Name
	}
	byGroup, err := p.policiesOf(ctx, only)
	if err != nil && cloud.KindOf(err) != cloud.NotFound {
		return err
	}
	byGroup.giveTo(units)
	return nil
}

// listPoliciesAhead lists the region's policies while the groups are listed, if the file says that they will be needed.
// It returns nil otherwise, and after a failure, which readPolicies then meets again and reports.
func (p *Provider) listPoliciesAhead(ctx context.Context) policiesByGroup {
	if slicesx.Count(p.fleet.Groups, func(g *fleet.Group) bool { return g.Total().Elastic() }) < 2 {
		return nil
	}
	byGroup, err := p.policiesOf(ctx, "")
	if err != nil {
		return nil
	}
	return byGroup
}

// policiesByGroup is keyed by the name of the Auto Scaling group.
type policiesByGroup map[string][]types.ScalingPolicy

// policiesOf lists the target tracking and predictive policies of one group, or with "" of the whole region.
func (p *Provider) policiesOf(ctx context.Context, group string) (policiesByGroup, error) {
	return cloud.Share(ctx, "list the policies of "+group, func() (policiesByGroup, error) {
		policies, err := p.api.Policies(ctx, group, amazon.TargetTracking, predictive)
		return slicesx.GroupBy(policies, func(policy types.ScalingPolicy) string { return aws.ToString(policy.AutoScalingGroupName) }), err
	})
}

func (byGroup policiesByGroup) giveTo(units []*cloud.Unit) {
	for _, u := range units {
		r := recordOf(u)
		isPredictive := func(policy types.ScalingPolicy) bool { return aws.ToString(policy.PolicyType) == predictive }
		r.predictive = slicesx.Filter(byGroup[u.Name], isPredictive)
		r.policies = slices.DeleteFunc(slices.Clone(byGroup[u.Name]), isPredictive)
		// AWS lets a group track a metric only once.
		if i := slices.IndexFunc(r.policies, onCPU); i >= 0 {
			r.policy = &r.policies[i]
		}
		if u.Scaler = r.scaler(); u.Scaler != cloud.NoScaler {
			u.ResizeOverridden = "the target tracking policy of " + u.Name + " will move the size again"
		}
	}
}

func metricOf(policy types.ScalingPolicy) types.MetricType {
	return ptr.Deref(ptr.Deref(policy.TargetTrackingConfiguration).PredefinedMetricSpecification).PredefinedMetricType
}

func onCPU(policy types.ScalingPolicy) bool {
	return strings.HasPrefix(string(metricOf(policy)), string(types.MetricTypeASGAverageCPUUtilization))
}

// tracking is what drover sets of a policy. It is zero where there is none.
type tracking struct {
	percent float64
	// warmup is nil if the group's default warmup applies.
	warmup *int32
	mode   fleet.ScalerMode
}

func trackingOf(policy *types.ScalingPolicy) tracking {
	if policy == nil {
		return tracking{}
	}
	config := ptr.Deref(policy.TargetTrackingConfiguration)
	t := tracking{percent: aws.ToFloat64(config.TargetValue), warmup: policy.EstimatedInstanceWarmup, mode: fleet.ScalerOn}
	if policy.Enabled != nil && !*policy.Enabled {
		t.mode = fleet.ScalerOff
	} else if aws.ToBool(config.DisableScaleIn) {
		t.mode = fleet.ScalerOutOnly
	}
	return t
}

func (t tracking) describe() (cpu, cooldown string) {
	if t.percent != 0 {
		cpu = strconv.FormatFloat(t.percent/100, 'g', 6, 64)
	}
	if t.warmup != nil {
		cooldown = (time.Duration(*t.warmup) * time.Second).String()
	}
	return cpu, cooldown
}

// policyPlan is the plan for a group's CPU policy. If the edit has no action, the policy stays as it is.
type policyPlan struct {
	edit cloud.Edit
	to   tracking
	// metric is the live policy's metric, if there is one. It may be the high-resolution variant of the CPU metric.
	metric types.MetricType
}

// planPolicy plans the target tracking policy on CPU. inheritsOne means that the unit gets a copy of an adopted predecessor's policy.
func planPolicy(want *layout.Unit, unit string, r *record, ledger *amazon.Ledger, inheritsOne bool) policyPlan {
	live := r.policy
	name := cmp.Or(aws.ToString(ptr.Deref(live).PolicyName), layout.Fit(unit+"-cpu", maxPolicyName))
	plan := policyPlan{edit: cloud.Edit{Resource: cloud.Resource{Kind: kindPolicy, Name: name}}}
	plan.metric = cmp.Or(metricOf(ptr.Deref(live)), types.MetricTypeASGAverageCPUUtilization)
	var scaler fleet.Autoscaler
	if want.Group.CPUTarget() > 0 {
		scaler = *want.Group.Autoscaler
	}
	// drover deletes only its own policy when the key leaves the file. A policy that an adopted group came with stays.
	isOwn := ledger.Claimed(policyClaim) || !want.Adopted || live == nil && !inheritsOne
	if want.Group.CPUTarget() == 0 && (isOwn || live == nil || len(ledger.Originals.Under(policyClaim+".")) == 0) {
		if live != nil && ledger.Claimed(policyClaim) {
			plan.edit.Action = cloud.Delete
		}
		return plan
	}
	switch {
	case isOwn:
		ledger = ledger.OfOwnResource()
		ledger.Claim(policyClaim)
	case live == nil:
		ledger = amazon.LedgerOf(want.Group.Name, nil) // a throwaway ledger: the policy is planned as an inherited copy instead
	}
	from, to := trackingOf(live), tracking{percent: fleet.DefaultCPU * 100, mode: fleet.ScalerOn}
	if want.Adopted && live != nil {
		to = trackingOf(new(pausesOf(r.group).undo(*live)))
	}
	percent := ptr.NonZero(math.Round(scaler.CPU*1e6) / 1e4)
	to.percent = amazon.Choose(ledger, "autoscaler.cpu", percent, to.percent, fleet.DefaultCPU*100)
	var warmup **int32
	if scaler.Cooldown != nil {
		warmup = new(amazon.Int32(int(scaler.Cooldown.Seconds())))
	}
	to.warmup = amazon.Choose(ledger, "autoscaler.cooldown", warmup, from.warmup, nil)
	to.mode = amazon.Choose(ledger, "autoscaler.mode", ptr.NonZero(scaler.Mode), to.mode, fleet.ScalerOn)

	var changes cloud.Changes
	fromCPU, fromCooldown := from.describe()
	toCPU, toCooldown := to.describe()
	changes.Add("autoscaler.cpu", fromCPU, toCPU)
	changes.Add("autoscaler.cooldown", fromCooldown, toCooldown)
	changes.Add("autoscaler.mode", string(from.mode), string(to.mode))
	if plan.to, plan.edit.Changes = to, changes; live == nil {
		plan.edit.Action = cloud.Create
	} else if len(changes) > 0 {
		plan.edit.Action = cloud.Update
	}
	plan.edit.StartsScaler = live == nil || from.mode != to.mode && to.mode != fleet.ScalerOff
	return plan
}

func (p *Provider) writePolicy(ctx context.Context, group string, plan policyPlan) error {
	at := plan.edit.Resource
	switch plan.edit.Action {
	case "":
		return nil
	case cloud.Delete:
		err := p.deletePolicy(ctx, group, at.Name)
		if cloud.KindOf(err) == cloud.NotFound {
			return nil
		}
		return err
	}
	return p.putPolicies(ctx, group, types.ScalingPolicy{
		PolicyName: &at.Name, Enabled: aws.Bool(plan.to.mode != fleet.ScalerOff), EstimatedInstanceWarmup: plan.to.warmup,
		TargetTrackingConfiguration: &types.TargetTrackingConfiguration{
			TargetValue: &plan.to.percent, DisableScaleIn: aws.Bool(plan.to.mode == fleet.ScalerOutOnly),
			PredefinedMetricSpecification: &types.PredefinedMetricSpecification{PredefinedMetricType: plan.metric},
		},
	})
}
