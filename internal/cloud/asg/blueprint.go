package asg

import (
	"slices"
	"time"

	"github.com/drover-project/drover/internal/cloud/doc"
	"github.com/drover-project/drover/internal/fleet"
	"github.com/drover-project/drover/internal/layout"
)

// Blueprint describes the Auto Scaling group of a new unit, so that another tool can create it.
type Blueprint struct {
	HealthCheck       fleet.HealthCheck
	Grace             time.Duration
	CapacityRebalance bool
	// TerminationPolicies is nil for AWS's default.
	TerminationPolicies                    []string
	Suspended, LoadBalancers, TargetGroups []string
	// Mixed is nil if the group has no mixed instances policy. The template then holds the machine type.
	Mixed *Distribution
	// Policy is nil without an autoscaler.
	Policy *Tracking
	// Declared has the keys Hooks, Schedules, Policies, WarmPool and GroupRaw.
	Declared *doc.Node
}

// Distribution is how a mixed instances policy buys machines.
type Distribution struct {
	OnDemandBase, OnDemandPercent int
	MaxPrice                      string
	Strategy                      fleet.SpotStrategy
}

// Tracking is a target tracking policy on CPU.
type Tracking struct {
	Name    string
	Percent float64
	// WarmupSeconds is nil if the group's default warmup applies.
	WarmupSeconds *int32
	Mode          fleet.ScalerMode
}

// BlueprintOf returns the blueprint of a unit. It makes no request.
func BlueprintOf(u *layout.Unit) Blueprint {
	plan := planOffline(u, nil)
	s, l := plan.to.settings, plan.to.launch
	b := Blueprint{
		HealthCheck: s.healthCheck, Grace: s.grace, CapacityRebalance: s.capacityRebalance,
		Suspended: plan.suspended.Add, LoadBalancers: plan.loadBalancers.Add, TargetGroups: plan.targetGroups.Add,
	}
	if !slices.Equal(s.terminationPolicies, defaultTermination) {
		b.TerminationPolicies = s.terminationPolicies
	}
	b.Declared = doc.Defaults{}.Live(plan.declared.wanted)
	if l.mixed {
		b.Mixed = &Distribution{OnDemandBase: l.split.Base, OnDemandPercent: l.split.Percent, MaxPrice: l.maxPrice, Strategy: l.strategy}
	}
	if p := plan.policy; u.Group.CPUTarget() > 0 {
		b.Policy = &Tracking{Name: p.edit.Resource.Name, Percent: p.to.percent, WarmupSeconds: p.to.warmup, Mode: p.to.mode}
	}
	return b
}
