package aws

import (
	"slices"
	"time"
)

const (
	elbVersion   = "2012-06-01"
	elbv2Version = "2015-12-01"
)

var elbActions = map[string]queryAction{
	"DescribeInstanceHealth": fromForm((*region).describeInstanceHealth),
	"DescribeTargetHealth":   fromForm((*region).describeTargetHealth),
}

// noteBalancers records that balancers have just been attached to the group or detached from it.
func (r *region) noteBalancers(g *group, before []string) {
	after := g.balancers()
	for _, name := range sortedSet(slices.Concat(before, after)) {
		if slices.Contains(before, name) != slices.Contains(after, name) {
			if g.BalancerChanges == nil {
				g.BalancerChanges = map[string]time.Time{}
			}
			g.BalancerChanges[name] = r.now
		}
	}
}

func (g *group) balancers() []string { return slices.Concat(g.LoadBalancers, g.TargetGroups) }

// target is a machine in a balancer, in one of a target group's states.
type target struct{ id, state string }

// targets returns a balancer's machines. One passes the health check an
// operation after it is both booted and attached, and drains for as long.
func (r *region) targets(balancer string) (targets []target) {
	for _, g := range sortedValues(r.Groups) {
		changed, attached := g.BalancerChanges[balancer], slices.Contains(g.balancers(), balancer)
		over := func(since time.Time) bool { return !r.now.Before(since.Add(r.world.OperationTime)) }
		for _, i := range g.Members {
			switch {
			case !i.booted(r.now), !attached && over(changed):
			case !attached, !i.alive(), !i.DetachedAt.IsZero():
				targets = append(targets, target{i.ID, "draining"})
			case over(later(changed, i.ReadyAt)):
				targets = append(targets, target{i.ID, "healthy"})
			default:
				targets = append(targets, target{i.ID, "initial"})
			}
		}
	}
	return targets
}

type targetHealthView struct {
	Target struct {
		ID   string
		Port int
	}
	TargetHealth struct{ State string }
}

type targetHealthOutput struct{ TargetHealthDescriptions []targetHealthView }

func (r *region) describeTargetHealth(in struct{ TargetGroupArn string }) (*targetHealthOutput, error) {
	if !validTargetGroup(in.TargetGroupArn) {
		return nil, badRequest("TargetGroupNotFound", "Target groups '%s' not found", in.TargetGroupArn)
	}
	return &targetHealthOutput{convert(r.targets(in.TargetGroupArn), func(t target) (v targetHealthView) {
		v.Target.ID, v.Target.Port, v.TargetHealth.State = t.id, 80, t.state
		return v
	})}, nil
}

type instanceHealthView struct{ InstanceID, State, Description string }

type instanceHealthOutput struct{ InstanceStates []instanceHealthView }

func (r *region) describeInstanceHealth(in struct{ LoadBalancerName string }) (*instanceHealthOutput, error) {
	if !validLoadBalancer(in.LoadBalancerName) {
		return nil, badRequest("LoadBalancerNotFound", "There is no ACTIVE Load Balancer named '%s'", in.LoadBalancerName)
	}
	return &instanceHealthOutput{convert(r.targets(in.LoadBalancerName), func(t target) instanceHealthView {
		switch t.state {
		case "healthy":
			return instanceHealthView{t.id, "InService", "N/A"}
		case "draining":
			return instanceHealthView{t.id, "InService", "Instance deregistration currently in progress."}
		}
		return instanceHealthView{t.id, "OutOfService", "Instance registration is still in progress."}
	})}, nil
}
