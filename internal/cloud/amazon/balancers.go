package amazon

import (
	"context"
	"fmt"
	"slices"
	"strings"

	"github.com/aws/aws-sdk-go-v2/service/autoscaling"
	"github.com/aws/aws-sdk-go-v2/service/autoscaling/types"

	"github.com/drover-project/drover/internal/cloud"
	"github.com/drover-project/drover/internal/ptr"
	"github.com/drover-project/drover/internal/slicesx"
)

// BalancersPerCall is how many load balancers or target groups one call takes.
const BalancersPerCall = 10

// Balancer is the name of a classic load balancer, or the ARN of a target group.
type Balancer string

func (b Balancer) isTargetGroup() bool { return isARN(string(b)) }

func (b Balancer) String() string {
	if _, rest, ok := strings.Cut(string(b), ":targetgroup/"); ok {
		name, _, _ := strings.Cut(rest, "/")
		return "target group " + name
	}
	return "load balancer " + string(b)
}

// BalancersOf merges lists of names and ARNs into one sorted list without duplicates.
func BalancersOf(names ...[]string) (balancers []Balancer) {
	for _, name := range slicesx.SortedSet(slices.Concat(names...)) {
		balancers = append(balancers, Balancer(name))
	}
	return balancers
}

// Balancers returns the group's classic load balancers and target groups. The group may be nil.
func (g *Group) Balancers() []Balancer {
	return BalancersOf(ptr.Deref(g).LoadBalancerNames, ptr.Deref(g).TargetGroupARNs)
}

// Senders names the balancers for cloud.Unit.Senders and cloud.Delta.Senders.
func Senders(balancers []Balancer) []string { return slicesx.Map(balancers, Balancer.String) }

// LeavesBalancers returns a change for each load balancer that the group leaves when it is deleted.
func LeavesBalancers(g *Group) []cloud.Change {
	return slicesx.Map(g.Balancers(), func(b Balancer) cloud.Change { return cloud.Change{Field: b.String(), From: "attached"} })
}

// SplitBalancers separates the names of classic load balancers from the ARNs of target groups.
func SplitBalancers(balancers []Balancer) (names, arns []string) {
	for _, b := range balancers {
		if b.isTargetGroup() {
			arns = append(arns, string(b))
		} else {
			names = append(names, string(b))
		}
	}
	return names, arns
}

// AttachBalancers attaches balancers of either kind to a group.
func (a *API) AttachBalancers(ctx context.Context, group string, balancers []Balancer) error {
	return inBatches(balancers, func(names []string) error {
		return Do(ctx, "attach load balancers to asg/"+group, a.AutoScaling.AttachLoadBalancers,
			&autoscaling.AttachLoadBalancersInput{AutoScalingGroupName: &group, LoadBalancerNames: names})
	}, func(arns []string) error {
		return Do(ctx, "attach target groups to asg/"+group, a.AutoScaling.AttachLoadBalancerTargetGroups,
			&autoscaling.AttachLoadBalancerTargetGroupsInput{AutoScalingGroupName: &group, TargetGroupARNs: arns})
	})
}

// DetachBalancers detaches balancers of either kind from a group.
func (a *API) DetachBalancers(ctx context.Context, group string, balancers []Balancer) error {
	return inBatches(balancers, func(names []string) error {
		return Do(ctx, "detach load balancers from asg/"+group, a.AutoScaling.DetachLoadBalancers,
			&autoscaling.DetachLoadBalancersInput{AutoScalingGroupName: &group, LoadBalancerNames: names})
	}, func(arns []string) error {
		return a.detachTargetGroups(ctx, group, arns)
	})
}

// detachTargetGroups tries DetachLoadBalancerTargetGroups, and falls back on DetachTrafficSources.
// Only the latter detaches a target group that AttachTrafficSources attached, and no read tells how a target group was attached.
func (a *API) detachTargetGroups(ctx context.Context, group string, arns []string) error {
	call := "detach target groups from asg/" + group
	refused := Do(ctx, call, a.AutoScaling.DetachLoadBalancerTargetGroups,
		&autoscaling.DetachLoadBalancerTargetGroupsInput{AutoScalingGroupName: &group, TargetGroupARNs: arns})
	if kind := cloud.KindOf(refused); kind != cloud.Conflict && kind != cloud.Invalid {
		return refused
	}
	in := &autoscaling.DetachTrafficSourcesInput{AutoScalingGroupName: &group}
	for _, arn := range arns {
		in.TrafficSources = append(in.TrafficSources, types.TrafficSourceIdentifier{Identifier: &arn})
	}
	err := Do(ctx, call, a.AutoScaling.DetachTrafficSources, in)
	if cloud.KindOf(err) == cloud.Denied {
		// Keep the kind of the first error: it may only mean that a racing run detached the target groups first.
		return fmt.Errorf("%w; if they were attached as traffic sources, allow autoscaling:DetachTrafficSources", refused)
	}
	return err
}

func inBatches(balancers []Balancer, classic, targetGroups func([]string) error) error {
	names, arns := SplitBalancers(balancers)
	for batch := range slices.Chunk(names, BalancersPerCall) {
		if err := classic(batch); err != nil {
			return err
		}
	}
	for batch := range slices.Chunk(arns, BalancersPerCall) {
		if err := targetGroups(batch); err != nil {
			return err
		}
	}
	return nil
}
