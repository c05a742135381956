package aws

import "slices"

// The fake has no load balancers. It answers only what a client asks while it
// waits for a group: a machine is healthy behind those of its group once it has booted.
const (
	classicVersion = "2012-06-01"
	elbv2Version   = "2015-12-01"
)

var classicActions = map[string]queryAction{"DescribeInstanceHealth": fromForm((*region).describeInstanceHealth)}

var elbv2Actions = map[string]queryAction{"DescribeTargetHealth": fromForm((*region).describeTargetHealth)}

// behind returns the machines of the groups that a load balancer or target group is attached to.
func (r *region) behind(balancer string) (machines []*instance) {
	for _, g := range sortedValues(r.Groups) {
		if slices.Contains(g.LoadBalancers, balancer) || slices.Contains(g.TargetGroups, balancer) {
			machines = append(machines, g.inService(r.now)...)
		}
	}
	return machines
}

type instanceHealth struct{ InstanceID, State string }

type instanceHealthOutput struct{ InstanceStates []instanceHealth }

func (r *region) describeInstanceHealth(in struct{ LoadBalancerName string }) (*instanceHealthOutput, error) {
	if !validLoadBalancer(in.LoadBalancerName) {
		return nil, badRequest("LoadBalancerNotFound", "There is no ACTIVE Load Balancer named '%s'", in.LoadBalancerName)
	}
	return &instanceHealthOutput{convert(r.behind(in.LoadBalancerName), func(i *instance) instanceHealth {
		return instanceHealth{i.ID, "InService"}
	})}, nil
}

type targetHealth struct {
	Target       struct{ ID string }
	TargetHealth struct{ State string }
}

type targetHealthOutput struct{ TargetHealthDescriptions []targetHealth }

func (r *region) describeTargetHealth(in struct{ TargetGroupArn string }) (*targetHealthOutput, error) {
	if !validTargetGroup(in.TargetGroupArn) {
		return nil, validationError("'%s' is not a valid target group ARN", in.TargetGroupArn)
	}
	return &targetHealthOutput{convert(r.behind(in.TargetGroupArn), func(i *instance) (health targetHealth) {
		health.Target.ID, health.TargetHealth.State = i.ID, "healthy"
		return health
	})}, nil
}
