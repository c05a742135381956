package amazon

import (
	"context"
	"slices"
	"sync"

	"github.com/aws/aws-sdk-go-v2/aws"
	"github.com/aws/aws-sdk-go-v2/service/autoscaling/types"
	elb "github.com/aws/aws-sdk-go-v2/service/elasticloadbalancing"
	elbv2 "github.com/aws/aws-sdk-go-v2/service/elasticloadbalancingv2"
	elbv2types "github.com/aws/aws-sdk-go-v2/service/elasticloadbalancingv2/types"

	"github.com/drover-project/drover/internal/cloud"
	"github.com/drover-project/drover/internal/ptr"
)

// targetState is a machine's state in a load balancer. A higher value is worse.
type targetState int

const (
	targetUnknown targetState = iota
	targetHealthy
	// targetUnchecked means that no load balancer uses the target group, or that it checks no health.
	targetUnchecked
	targetFailing
	targetDraining
)

// targets holds the state of each of a balancer's machines, by id.
type targets map[string]targetState

// targets reads the states of a balancer's machines. It returns nil if the balancer does not exist.
func (a *API) targets(ctx context.Context, b Balancer) (targets, error) {
	read := a.classicTargets
	if b.isTargetGroup() {
		read = a.groupTargets
	}
	found, err := read(ctx, "read the health of "+b.String(), string(b))
	if cloud.KindOf(err) == cloud.NotFound {
		return nil, nil
	}
	return found, err
}

func (a *API) groupTargets(ctx context.Context, call, arn string) (targets, error) {
	out, err := Get(ctx, a.Pace, call, a.elbv2.DescribeTargetHealth, &elbv2.DescribeTargetHealthInput{TargetGroupArn: &arn})
	found := targets{}
	for _, d := range ptr.Deref(out).TargetHealthDescriptions {
		id := aws.ToString(ptr.Deref(d.Target).Id)
		found[id] = max(found[id], stateOf(ptr.Deref(d.TargetHealth))) // a machine may be a target on several ports, and the worst state counts
	}
	return found, err
}

func stateOf(health elbv2types.TargetHealth) targetState {
	switch health.State {
	case elbv2types.TargetHealthStateEnumHealthy:
		return targetHealthy
	case elbv2types.TargetHealthStateEnumUnused, elbv2types.TargetHealthStateEnumUnavailable:
		// A machine in a zone that the load balancer does not cover is unused too, but that balancer is live and sends it nothing.
		if !containsAny(aws.ToString(health.Description), "availability zone") {
			return targetUnchecked
		}
	case elbv2types.TargetHealthStateEnumDraining, elbv2types.TargetHealthStateEnumUnhealthyDraining:
		return targetDraining
	}
	return targetFailing
}

func (a *API) classicTargets(ctx context.Context, call, name string) (targets, error) {
	out, err := Get(ctx, a.Pace, call, a.elb.DescribeInstanceHealth, &elb.DescribeInstanceHealthInput{LoadBalancerName: &name})
	found := targets{}
	for _, s := range ptr.Deref(out).InstanceStates {
		state := targetFailing
		if containsAny(aws.ToString(s.Description), "deregistration") {
			state = targetDraining
		} else if aws.ToString(s.State) == "InService" {
			state = targetHealthy
		}
		found[aws.ToString(s.InstanceId)] = state
	}
	return found, err
}

func (g *Group) addsNoTargets() bool {
	return slices.ContainsFunc(g.SuspendedProcesses, func(p types.SuspendedProcess) bool { return aws.ToString(p.ProcessName) == "AddToLoadBalancer" })
}

// registersMachines reports whether the group has machines and registers them with a load balancer.
func (g *Group) registersMachines() bool {
	return !g.addsNoTargets() && !g.Deleting() && len(g.Machines()) > 0 && len(g.Balancers()) > 0
}

// askBalancers records in each group the machines that one of its balancers does not consider healthy. Auto Scaling's own health
// status is not enough. It ignores the balancers unless the health check type is ELB, and even then during the grace period.
func (a *API) askBalancers(ctx context.Context, groups []*Group) error {
	behind := map[Balancer][]*Group{}
	var balancers []Balancer
	for _, g := range groups {
		g.rejected = map[string]Balancer{}
		for _, b := range g.Balancers() {
			if behind[b] = append(behind[b], g); len(behind[b]) == 1 {
				balancers = append(balancers, b)
			}
		}
	}
	var mu sync.Mutex
	return Each(ctx, balancers, func(ctx context.Context, b Balancer) error {
		found, err := a.targets(ctx, b)
		if err != nil || found == nil {
			return err
		}
		mu.Lock()
		defer mu.Unlock()
		for _, g := range behind[b] {
			for _, i := range g.Instances {
				if id := aws.ToString(i.InstanceId); found[id] != targetHealthy && found[id] != targetUnchecked {
					g.rejected[id] = max(g.rejected[id], b) // max picks the same balancer on every read
				}
			}
		}
		return nil
	})
}
