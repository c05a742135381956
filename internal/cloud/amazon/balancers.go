package amazon

import (
	"context"
	"fmt"
	"slices"
	"strings"

	"github.com/aws/aws-sdk-go-v2/aws"
	"github.com/aws/aws-sdk-go-v2/service/autoscaling"
	"github.com/aws/aws-sdk-go-v2/service/autoscaling/types"

	"github.com/drover-project/drover/internal/cloud"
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

// BalancersOf joins lists of names and ARNs.
func BalancersOf(names ...[]string) (balancers []Balancer) {
	for _, name := range Sorted(slices.Concat(names...)) {
		balancers = append(balancers, Balancer(name))
	}
	return balancers
}

// Balancers returns what is attached to the group, which may be nil.
func (g *Group) Balancers() []Balancer {
	return BalancersOf(cloud.Value(g).LoadBalancerNames, cloud.Value(g).TargetGroupARNs)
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

// detachTargetGroups falls back on the newer call, which alone detaches what
// AttachTrafficSources attached. No read tells which call that was.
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
		// The first refusal decides, as it may mean only that a racing run was quicker.
		return fmt.Errorf("%w; if they were attached as traffic sources, allow autoscaling:DetachTrafficSources", refused)
	}
	return err
}

func inBatches(balancers []Balancer, classic, targetGroups func([]string) error) error {
	for _, isTargetGroup := range []bool{false, true} {
		send := classic
		if isTargetGroup {
			send = targetGroups
		}
		var names []string
		for _, b := range balancers {
			if b.isTargetGroup() == isTargetGroup {
				names = append(names, string(b))
			}
		}
		for batch := range slices.Chunk(names, BalancersPerCall) {
			if err := send(batch); err != nil {
				return err
			}
		}
	}
	return nil
}

// Share attaches to the successors what others attached to the predecessors; the
// file's own balancers are Diff's to attach or drop. It returns what it waits for
// until each balancer passes all the new machines, or as many as it does old ones.
func (a *API) Share(ctx context.Context, group string, predecessors, successors []*Group) (waiting string, err error) {
	var shared, inherited []Balancer
	for _, g := range predecessors {
		ledger := LedgerOf(group, g.TagValues())
		shared = append(shared, g.Balancers()...)
		inherited = append(inherited, BalancersOf(ledger.Unclaimed("loadBalancers", g.LoadBalancerNames), ledger.Unclaimed("targetGroups", g.TargetGroupARNs))...)
	}
	for _, g := range successors {
		attached := g.Balancers()
		missing := slices.DeleteFunc(slices.Compact(slices.Sorted(slices.Values(inherited))), func(b Balancer) bool { return slices.Contains(attached, b) })
		if err := a.AttachBalancers(ctx, g.Name(), missing); err != nil {
			return "", Conflicting(err)
		} else if len(missing) > 0 {
			waiting = fmt.Sprintf("%s to take on the new machines", missing[0])
		}
	}
	for _, b := range slices.Compact(slices.Sorted(slices.Values(shared))) {
		behind := slices.DeleteFunc(slices.Clone(successors), func(g *Group) bool { return !slices.Contains(g.Balancers(), b) })
		if waiting != "" || len(behind) == 0 {
			continue
		}
		targets, err := a.targets(ctx, b)
		if err != nil {
			return "", err
		}
		old, _ := targets.count(predecessors)
		if passed, all := targets.count(behind); passed < min(all, old) {
			waiting = fmt.Sprintf("%s, where %d of %d new machines are healthy", b, passed, all)
		}
	}
	return waiting, nil
}

// count returns how many of the groups' machines are healthy targets, and how many there should be.
func (t targets) count(groups []*Group) (healthy, all int) {
	for _, g := range groups {
		missing := Int(g.DesiredCapacity)
		for _, i := range g.Machines() {
			if all, missing = all+1, missing-weight(i); t[aws.ToString(i.InstanceId)] == targetHealthy {
				healthy++
			}
		}
		all += max(missing, 0)
	}
	return healthy, all
}

// Withdraw detaches a group from its balancers and waits until they have let its
// machines' connections end, which deleting the group would cut.
func (a *API) Withdraw(ctx context.Context, g *Group) error {
	if g == nil || g.Deleting() {
		return nil
	}
	if err := a.DetachBalancers(ctx, g.Name(), g.Balancers()); err != nil {
		return Conflicting(err)
	}
	waiter := a.Pace.Waiter()
	for left := g.Balancers(); len(left) > 0; {
		targets, err := a.targets(ctx, left[0])
		if err != nil {
			return err
		}
		if !targets.serve(g) {
			left = left[1:]
		} else if err := waiter.Pause(ctx); err != nil {
			return fmt.Errorf("%s still sends traffic to %s: %w", left[0], g.Name(), err)
		}
	}
	return nil
}
