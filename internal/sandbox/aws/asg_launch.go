package aws

import (
	"slices"
)

type launchInstancesInput struct {
	AutoScalingGroupName, ClientToken, RetryStrategy string
	RequestedCapacity                                int
	AvailabilityZones                                []string
}

type launchedInstances struct {
	AvailabilityZone, InstanceType string
	InstanceIDs                    []string `query:"InstanceIds"`
}

type launchError struct{ AvailabilityZone, ErrorCode, ErrorMessage string }

type launchInstancesOutput struct {
	AutoScalingGroupName, ClientToken string
	Instances                         []launchedInstances
	Errors                            []launchError
}

// launchInstances starts members in one zone immediately.
// Guess: each new member raises the desired capacity, which must stay within the max.
func (r *region) launchInstances(in launchInstancesInput) (*launchInstancesOutput, error) {
	g, err := r.findGroup(in.AutoScalingGroupName)
	if err != nil {
		return nil, err
	}
	if earlier := g.LastLaunch; earlier != nil && earlier.ClientToken == in.ClientToken {
		return earlier, nil
	}
	offers, err := r.offers(g.launching())
	if err != nil {
		return nil, err
	}
	spot, mixesMarkets := offers[0].spotOnly, false
	if config := g.launching(); config.MixedInstancesPolicy != nil {
		onDemand := config.split().onDemand(groupQuota)
		spot, mixesMarkets = onDemand == 0, onDemand > 0 && onDemand < groupQuota
	}
	switch {
	case in.ClientToken == "" || in.RequestedCapacity < 1 || in.RequestedCapacity > 100:
		return nil, validationError("ClientToken is required, and RequestedCapacity must be between 1 and 100.")
	case len(in.AvailabilityZones) != 1 || !slices.Contains(g.Zones, in.AvailabilityZones[0]):
		return nil, validationError("Specify exactly one of the group's Availability Zones.")
	case mixesMarkets || g.WarmPool != nil:
		return nil, validationError("LaunchInstances does not support a warm pool, or a mix of Spot and On-Demand Instances.")
	case g.Desired+in.RequestedCapacity > g.Max:
		return nil, validationError("The requested capacity would exceed the group's maximum size.")
	}
	t, zone := &turn{region: r, g: g, present: r.now}, in.AvailabilityZones[0]
	out := &launchInstancesOutput{AutoScalingGroupName: g.Name, ClientToken: in.ClientToken}
	for range in.RequestedCapacity {
		at := slices.IndexFunc(offers, func(o offer) bool { return t.obstacle(o, zone, spot) == "" })
		if _, full := t.quotaUse(); full {
			out.Errors = []launchError{{zone, "InstanceLimitExceeded", "You have reached your quota of instances."}}
			break
		} else if at < 0 {
			out.Errors = []launchError{{zone, "InsufficientInstanceCapacity", t.obstacle(offers[0], zone, spot)}}
			break
		}
		i := t.launch(offers[at], zone, spot)
		g.Desired += i.units()
		out.Instances = append(out.Instances, launchedInstances{zone, i.Type, []string{i.ID}})
	}
	g.LastLaunch = out
	return out, nil
}
