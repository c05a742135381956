package asg

import (
	"context"

	"github.com/aws/aws-sdk-go-v2/aws"
	"github.com/aws/aws-sdk-go-v2/service/autoscaling/types"

	"github.com/drover-project/drover/internal/cloud"
	"github.com/drover-project/drover/internal/cloud/amazon"
	"github.com/drover-project/drover/internal/cloud/doc"
	"github.com/drover-project/drover/internal/fleet"
	"github.com/drover-project/drover/internal/ptr"
)

// partRelease is the update that restores the policies that drover has paused.
const partRelease = "release"

// Policies cannot be tagged, so tags on their group record which of them drover has paused.
// drover writes such a tag before it pauses the policies, and removes it after it has restored them.
const (
	// blockedTag lists the policies whose scale-in is off for a roll or a handover.
	blockedTag = amazon.OwnPrefix + "held"
	// parkedTag lists a successor's inherited policies, which stay disabled until the successor has taken over.
	parkedTag = amazon.OwnPrefix + "parked"
)

// pauses are the names of a group's paused policies.
type pauses struct{ blocked, parked doc.Claims }

func pausesOf(g *amazon.Group) pauses {
	tags := g.TagValues()
	return pauses{blocked: doc.ParseClaims(tags[blockedTag]), parked: doc.ParseClaims(tags[parkedTag])}
}

func (p pauses) any() bool { return len(p.blocked)+len(p.parked) > 0 }

// undo returns a policy as it was before drover paused it.
func (p pauses) undo(policy types.ScalingPolicy) types.ScalingPolicy {
	name := aws.ToString(policy.PolicyName)
	if p.parked.Has(name) {
		policy.Enabled = aws.Bool(true)
	}
	if p.blocked.Has(name) {
		policy = withScaleIn(policy, true)
	}
	return policy
}

func withScaleIn(policy types.ScalingPolicy, on bool) types.ScalingPolicy {
	config := ptr.Deref(policy.TargetTrackingConfiguration)
	config.DisableScaleIn = aws.Bool(!on)
	policy.TargetTrackingConfiguration = &config
	return policy
}

// scaler returns the combined state of the group's target tracking policies.
func (r *record) scaler() cloud.ScalerState {
	state, blocked := cloud.NoScaler, pausesOf(r.group).blocked
	for _, policy := range r.policies {
		switch mode := trackingOf(&policy).mode; {
		case mode == fleet.ScalerOn:
			return cloud.Scaling
		case mode == fleet.ScalerOff:
		case blocked.Has(aws.ToString(policy.PolicyName)):
			state = cloud.ScaleInBlocked
		case state == cloud.NoScaler:
			state = cloud.ScalingOut
		}
	}
	return state
}

// BlockScaleIn disables scale-in on the group's target tracking policies that allow it. With blocked false, it restores them.
func (p *Provider) BlockScaleIn(ctx context.Context, have *cloud.Unit, blocked bool) error {
	r := recordOf(have)
	if !blocked {
		return amazon.Conflicting(p.release(ctx, r, false))
	}
	names := pausesOf(r.group).blocked
	var scaling []types.ScalingPolicy
	for _, policy := range r.policies {
		if trackingOf(&policy).mode == fleet.ScalerOn {
			names.Add(aws.ToString(policy.PolicyName))
			scaling = append(scaling, withScaleIn(policy, false))
		}
	}
	if len(scaling) == 0 {
		return nil
	}
	if err := p.api.Tag(ctx, r.group, amazon.MapEdit{Put: fleet.Labels{blockedTag: names.String()}}); err != nil {
		return amazon.Conflicting(err)
	}
	return amazon.Conflicting(p.putPolicies(ctx, have.Name, scaling...))
}

// release restores the paused policies and removes the tags that list them.
// sparesCPU skips the CPU policy, for callers that have already written it from the file.
func (p *Provider) release(ctx context.Context, r *record, sparesCPU bool) error {
	paused := pausesOf(r.group)
	var resumed []types.ScalingPolicy
	for _, policy := range r.policies {
		name := aws.ToString(policy.PolicyName)
		if (paused.blocked.Has(name) || paused.parked.Has(name)) && (!sparesCPU || !onCPU(policy)) {
			resumed = append(resumed, paused.undo(policy))
		}
	}
	if err := p.putPolicies(ctx, r.group.Name(), resumed...); err != nil {
		return err
	}
	var edit amazon.MapEdit
	for _, key := range []string{blockedTag, parkedTag} {
		if r.group.TagValues()[key] != "" {
			edit.Remove = append(edit.Remove, key)
		}
	}
	return p.api.Tag(ctx, r.group, edit)
}

func (p *unitPlan) releaseEdits() []cloud.Edit {
	if !pausesOf(p.live).any() && len(p.copies) == 0 {
		return nil
	}
	return []cloud.Edit{{
		Action: cloud.Update, Resource: p.unit, Part: partRelease, StartsScaler: true,
		Changes: []cloud.Change{{Field: "autoscaler", From: "held by drover", To: "released"}},
	}}
}

func (p *Provider) putPolicies(ctx context.Context, group string, policies ...types.ScalingPolicy) error {
	for _, policy := range policies {
		policy.PolicyType = aws.String(amazon.TargetTracking)
		if _, err := p.api.PutPolicy(ctx, group, policy); err != nil {
			return err
		}
	}
	return nil
}
