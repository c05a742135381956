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
	"DescribeInstanceHealth":         fromForm((*region).describeInstanceHealth),
	"DescribeTargetGroups":           fromForm((*region).listTargetGroups),
	"DescribeLoadBalancers":          fromForm((*region).listBalancers),
	"DescribeLoadBalancerAttributes": fromForm((*region).describeAttributes),
	"DescribeTargetGroupAttributes":  fromForm((*region).describeAttributes),
	"DescribeTags":                   fromForm((*region).describeTargetTags),
	"DescribeTargetHealth":           fromForm((*region).describeTargetHealth),
}

// noteBalancers records the current time for each load balancer that has been attached or detached, compared with the list before.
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

// target is an instance that is registered with a load balancer. Classic load balancers use the target group states too.
type target struct{ id, state string }

// The states of a target.
const (
	targetInitial   = "initial"
	targetHealthy   = "healthy"
	targetUnhealthy = "unhealthy"
	targetDraining  = "draining"
)

// deregistrationDelay is how long every balancer drains a machine.
func (r *region) deregistrationDelay() time.Duration { return r.world.BootTime }

func (r *region) targets(balancer string) (targets []target) {
	for _, g := range sortedValues(r.Groups) {
		for _, i := range g.Members {
			if state := r.stateIn(balancer, g, i); state != "" {
				targets = append(targets, target{i.ID, state})
			}
		}
	}
	return targets
}

// stateIn returns a member's target state in a load balancer, or "" if the member is not registered there.
func (r *region) stateIn(balancer string, g *group, i *instance) string {
	changed, attached := g.BalancerChanges[balancer], slices.Contains(g.balancers(), balancer)
	switch {
	case !i.running(r.now), !i.alive() && !r.now.Before(i.HeldFrom):
		return ""
	case !attached && !r.now.Before(changed.Add(r.deregistrationDelay())):
		return ""
	case !attached, !i.alive(), !i.DetachedAt.IsZero():
		return targetDraining
	case r.now.Before(r.world.PassesAt(i.ReadyAt, changed)):
		return targetInitial
	case i.NeverServes, r.world.IsDown(i.Zone):
		return targetUnhealthy
	}
	return targetHealthy
}

// isTarget reports whether a member has the given state in any of its group's load balancers, including detached ones.
func (r *region) isTarget(g *group, i *instance, state string) bool {
	return slices.ContainsFunc(append(g.balancers(), sortedKeys(g.BalancerChanges)...), func(balancer string) bool {
		return r.stateIn(balancer, g, i) == state
	})
}

func (r *region) hasConnections(g *group, i *instance) bool {
	return g.member(i.ID) != nil && !i.NeverServes && (r.isTarget(g, i, targetHealthy) || r.isTarget(g, i, targetDraining))
}

// passesAll returns when a member has passed the health checks of all its group's load balancers. It returns the zero time
// if the group has none, or if the member never serves.
func (r *region) passesAll(g *group, i *instance) (at time.Time) {
	for _, balancer := range g.balancers() {
		if !i.NeverServes {
			at = later(at, r.world.PassesAt(i.ReadyAt, g.BalancerChanges[balancer]))
		}
	}
	return at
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
		case targetHealthy:
			return instanceHealthView{t.id, "InService", "N/A"}
		case targetUnhealthy:
			return instanceHealthView{t.id, "OutOfService", "Instance has failed at least the UnhealthyThreshold number of health checks consecutively."}
		case targetDraining:
			return instanceHealthView{t.id, "InService", "Instance deregistration currently in progress."}
		}
		return instanceHealthView{t.id, "OutOfService", "Instance registration is still in progress."}
	})}, nil
}
