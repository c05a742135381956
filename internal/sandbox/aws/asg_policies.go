package aws

import (
	"cmp"
	"slices"
	"strconv"

	"github.com/drover-project/drover/internal/sandbox/aws/query"
)

// policy is a scaling policy. It is stored but never scales the group; Service.Scale simulates load instead.
type policy struct {
	AutoScalingGroupName, PolicyName, PolicyARN, PolicyType string
	Enabled                                                 *bool
	EstimatedInstanceWarmup                                 *int `json:",omitempty"`
	TargetTrackingConfiguration                             *query.Tree

	PredictiveScalingConfiguration *query.Tree `json:",omitempty"`
	// These fields belong to simple and step policies.
	AdjustmentType, MetricAggregationType string      `json:",omitempty"`
	ScalingAdjustment, Cooldown           *int        `json:",omitempty"`
	MinAdjustmentMagnitude                *int        `json:",omitempty"`
	StepAdjustments                       *query.Tree `json:",omitempty"`
	// Alarms is set only in a reply.
	Alarms []alarmName `json:"-"`
}

type putPolicyOutput struct{ PolicyARN string }

func (r *region) putPolicy(in policy) (*putPolicyOutput, error) {
	g, err := r.groupToChange(in.AutoScalingGroupName)
	if err != nil {
		return nil, err
	}
	in.PolicyType, in.Enabled = cmp.Or(in.PolicyType, "SimpleScaling"), cmp.Or(in.Enabled, new(true))
	if err := in.complete(); err != nil {
		return nil, err
	}
	at := slices.IndexFunc(g.Policies, func(p *policy) bool { return p.PolicyName == in.PolicyName })
	if at < 0 && len(g.Policies) >= 50 {
		return nil, badRequest("LimitExceeded", "An AutoScalingGroup may have at most 50 scaling policies.")
	}
	if at >= 0 {
		in.PolicyARN, g.Policies[at] = g.Policies[at].PolicyARN, &in
	} else {
		in.PolicyARN = r.arn("autoscaling", "scalingPolicy:"+r.newUUID()+":autoScalingGroupName/"+g.Name+":policyName/"+in.PolicyName)
		g.Policies = append(g.Policies, &in)
	}
	return &putPolicyOutput{in.PolicyARN}, nil
}

// complete checks a policy, and fills in the defaults of its type.
func (p *policy) complete() error {
	tracking := p.TargetTrackingConfiguration
	target, err := strconv.ParseFloat(tracking.Text("TargetValue"), 64)
	switch {
	case p.PolicyName == "":
		return validationError("PolicyName is required.")
	case p.PolicyType == "SimpleScaling" && p.ScalingAdjustment != nil && p.AdjustmentType != "",
		p.PolicyType == "PredictiveScaling" && p.PredictiveScalingConfiguration != nil,
		p.PolicyType == "StepScaling" && p.StepAdjustments != nil && p.AdjustmentType != "":
		return nil
	case p.PolicyType != "TargetTrackingScaling":
		return validationError("The sandbox serves policies of type TargetTrackingScaling, and simple and step policies that have their adjustments.")
	case err != nil || target <= 0:
		return validationError("A target tracking policy needs a TargetValue above 0.")
	case (tracking.Field("PredefinedMetricSpecification") == nil) == (tracking.Field("CustomizedMetricSpecification") == nil):
		return validationError("A target tracking policy needs either a predefined or a customized metric.")
	}
	tracking.Set("DisableScaleIn", cmp.Or(tracking.Field("DisableScaleIn"), &query.Tree{Value: "false"}))
	return nil
}

type describePoliciesInput struct {
	autoScalingPage
	AutoScalingGroupName     string
	PolicyNames, PolicyTypes []string
}

type policiesOutput struct {
	ScalingPolicies []*policy
	NextToken       string
}

func (r *region) describePolicies(in describePoliciesInput) (*policiesOutput, error) {
	groups, err := r.groupsToRead(in.AutoScalingGroupName)
	if err != nil {
		return nil, err
	}
	if len(in.PolicyNames) > 50 {
		return nil, validationError("The number of policy names that may be passed in is limited to 50")
	}
	var policies []*policy
	for _, g := range groups {
		policies = append(policies, where(g.Policies, func(p *policy) bool {
			named := selected(in.PolicyNames, p.PolicyName) || selected(in.PolicyNames, p.PolicyARN)
			return named && selected(in.PolicyTypes, p.PolicyType)
		})...)
	}
	key := func(p *policy) string { return p.AutoScalingGroupName + " " + p.PolicyName }
	policies, next, err := paginate(r, policies, key, in.page(), pageSizes{1, 50, 100})
	return &policiesOutput{convert(policies, func(p *policy) *policy {
		view := *p
		view.Alarms = r.alarmsOf(p)
		return &view
	}), next}, err
}

// deletePolicy accepts either a policy name together with a group name, or a policy ARN alone.
func (r *region) deletePolicy(in struct{ AutoScalingGroupName, PolicyName string }) (none, error) {
	groups, err := r.groupsToRead(in.AutoScalingGroupName)
	if err != nil {
		return none{}, err
	}
	named := func(p *policy) bool {
		return p.PolicyARN == in.PolicyName || in.AutoScalingGroupName != "" && p.PolicyName == in.PolicyName
	}
	for _, g := range groups {
		if slices.ContainsFunc(g.Policies, named) {
			if _, err := r.groupToChange(g.Name); err != nil {
				return none{}, err
			}
			r.forgetAlarms(where(g.Policies, named))
			g.Policies = slices.DeleteFunc(g.Policies, named)
			return none{}, nil
		}
	}
	// Guess: deleting twice is an error.
	return none{}, validationError("Policy %s not found", in.PolicyName)
}
