package aws

import (
	"cmp"
	"fmt"
	"regexp"
	"slices"
	"strings"
	"sync"

	"github.com/drover-project/drover/internal/sandbox/aws/query"
)

const maxGroups = 500

// groupInput is what creating and updating a group have in common.
type groupInput struct {
	groupSettings
	launchConfig
	AutoScalingGroupName, LaunchConfigurationName string
	MinSize, MaxSize, DesiredCapacity             *int
	AvailabilityZones                             []string
	VPCZoneIdentifier                             string
}

type createGroupInput struct {
	groupInput
	Tags                               []groupTag
	LoadBalancerNames, TargetGroupARNs []string
	Operator                           *operator
	LifecycleHookSpecificationList     []hook
	TrafficSources                     []*query.Tree
}

var validGroupName = sync.OnceValue(func() *regexp.Regexp { return regexp.MustCompile(`^[!-9;-~]{1,255}$`) })

func (r *region) createGroup(in createGroupInput) (none, error) {
	name := in.AutoScalingGroupName
	switch existing := r.Groups[name]; {
	case !validGroupName().MatchString(name):
		return none{}, validationError("The group name '%s' must have 1 to 255 printable ASCII characters, and no colon.", name)
	case existing != nil && existing.deleting():
		return none{}, badRequest("AlreadyExists", "AutoScalingGroup by this name already exists - A group with the name %s already exists and is pending delete", name)
	case existing != nil:
		return none{}, badRequest("AlreadyExists", "AutoScalingGroup by this name already exists - A group with the name %s already exists", name)
	case len(r.Groups) >= maxGroups:
		return none{}, badRequest("LimitExceeded", "You may not create more than %d Auto Scaling groups.", maxGroups)
	case in.MinSize == nil || in.MaxSize == nil:
		return none{}, validationError("MinSize and MaxSize are required.")
	case len(in.TrafficSources) > 0:
		return none{}, validationError("The sandbox takes no traffic sources at creation.")
	}
	g := r.newGroup(name)
	g.Operator = in.Operator
	// Guess: the limit of 25 tags in a request does not apply at creation, since Terraform sends all tags here.
	err := checkTagText(in.Tags)
	if err == nil {
		err = g.checkTags(in.Tags)
	}
	if err == nil {
		err = attach(&g.LoadBalancers, in.LoadBalancerNames, validLoadBalancer)
	}
	if err == nil {
		err = attach(&g.TargetGroups, in.TargetGroupARNs, validTargetGroup)
	}
	if err == nil {
		err = r.configure(g, in.groupInput)
	}
	for _, h := range in.LifecycleHookSpecificationList {
		err = cmp.Or(err, g.addHook(h))
	}
	if err != nil {
		return none{}, err
	}
	g.putTags(in.Tags)
	r.Groups[name] = g
	return none{}, nil
}

func (r *region) newGroup(name string) *group {
	return &group{
		Name: name, ARN: r.arn("autoscaling", "autoScalingGroup:"+r.newUUID()+":autoScalingGroupName/"+name),
		Created: r.now, Due: r.now, Settings: defaultSettings(), Tags: tags{}, Propagated: map[string]bool{},
	}
}

func (r *region) updateGroup(in groupInput) (none, error) {
	g, err := r.groupToChange(in.AutoScalingGroupName)
	if err != nil {
		return none{}, err
	}
	if running := g.runningRefresh(); running != nil && running.Desired != nil && in.launchConfig != (launchConfig{}) {
		// Guess: the error code.
		return none{}, validationError("The launch template cannot be changed while an instance refresh with a desired configuration is in progress.")
	}
	return none{}, r.configure(g, in)
}

// configure applies a create or update request to a group. If any part is invalid, the group is unchanged.
func (r *region) configure(g *group, in groupInput) error {
	least, most := valueOr(in.MinSize, g.Min), valueOr(in.MaxSize, g.Max)
	desired := valueOr(in.DesiredCapacity, min(max(g.Desired, least), most))
	switch {
	case least < 0:
		return validationError("Min bound, %d, must not be negative", least)
	case least > most:
		return validationError("Max bound, %d, must be greater than or equal to min bound, %d", most, least)
	case desired < least || desired > most:
		return validationError("Desired capacity:%d must be between the specified min size:%d and max size:%d", desired, least, most)
	case in.LaunchConfigurationName != "":
		return validationError("Launch configuration name not found - the sandbox serves only launch templates")
	}
	settings, err := g.Settings.patched(in.groupSettings)
	if err != nil {
		return err
	}
	launch, err := r.patchLaunchConfig(g.Launch, in.launchConfig)
	if err != nil {
		return err
	}
	zones, subnets, err := r.placement(g, in)
	if err != nil {
		return err
	}
	if launch.split() != g.Launch.split() {
		g.Resplit = launch.MixedInstancesPolicy != nil
	}
	if desired != g.Desired {
		g.LastUpdate = fmt.Sprintf("a user request update of AutoScalingGroup constraints to min: %d, max: %d, desired: %d changing the desired capacity from %d to %d",
			least, most, desired, g.Desired, desired)
		g.LastUpdateAt = r.now
	}
	g.Min, g.Max, g.Desired, g.Shortage = least, most, desired, shortage{}
	g.Settings, g.Launch, g.Zones, g.Subnets = settings, launch, zones, subnets
	return nil
}

// placement returns the group's zones and subnets after a request. If the request names only subnets, the zones follow from them.
func (r *region) placement(g *group, in groupInput) (zones, subnets []string, err error) {
	zones, subnets = in.AvailabilityZones, g.Subnets
	if in.VPCZoneIdentifier != "" {
		subnets = convert(strings.Split(in.VPCZoneIdentifier, ","), strings.TrimSpace)
	} else if len(zones) == 0 {
		zones = g.Zones
	}
	for _, zone := range zones {
		if !strings.HasPrefix(zone, r.name) || zone == r.name {
			return nil, nil, validationError("The Availability Zone '%s' is not in the region %s.", zone, r.name)
		}
	}
	for _, id := range subnets {
		if !validSubnetID(id) {
			return nil, nil, validationError("The subnet ID '%s' does not exist", id)
		}
	}
	switch {
	case len(zones)+len(subnets) == 0:
		return nil, nil, validationError("At least one Availability Zone or VPC Subnet is required.")
	case len(zones) == 0:
		zones = convert(subnets, r.subnetZone)
	case len(subnets) > 0 && !r.pairSubnets(subnets, zones):
		return nil, nil, validationError("The availability zones of the specified subnets and the Auto Scaling group do not match")
	}
	return sortedSet(zones), sortedSet(subnets), nil
}

type setDesiredCapacityInput struct {
	AutoScalingGroupName string
	DesiredCapacity      *int
}

func (r *region) setDesiredCapacity(in setDesiredCapacityInput) (none, error) {
	g, err := r.groupToChange(in.AutoScalingGroupName)
	switch {
	case err != nil:
		return none{}, err
	case in.DesiredCapacity == nil:
		return none{}, validationError("DesiredCapacity is required.")
	case *in.DesiredCapacity > g.Max:
		return none{}, validationError("New SetDesiredCapacity value %d is above max value %d for the AutoScalingGroup.", *in.DesiredCapacity, g.Max)
	case *in.DesiredCapacity < g.Min:
		return none{}, validationError("New SetDesiredCapacity value %d is below min value %d for the AutoScalingGroup.", *in.DesiredCapacity, g.Min)
	}
	g.setDesired(*in.DesiredCapacity)
	return none{}, nil
}

type deleteGroupInput struct {
	AutoScalingGroupName string
	ForceDelete          bool
}

func (r *region) deleteGroup(in deleteGroupInput) (none, error) {
	g, err := r.findGroup(in.AutoScalingGroupName)
	if err == nil {
		err = g.checkOperator()
	}
	if err != nil {
		return none{}, err
	}
	busy := slices.ContainsFunc(g.Activities, func(a *activity) bool { return r.now.Before(a.End) })
	switch protection := g.Settings.DeletionProtection; {
	case protection == "prevent-all-deletion", protection == "prevent-force-deletion" && in.ForceDelete:
		// Guess: the error code.
		return none{}, validationError("AutoScalingGroup %s cannot be deleted because its deletion protection is %s.", g.Name, protection)
	case busy && !in.ForceDelete:
		return none{}, badRequest("ScalingActivityInProgress", "You cannot delete an AutoScalingGroup while there are scaling activities in progress for that group.")
	case g.WarmPool != nil && !in.ForceDelete:
		return none{}, badRequest("ResourceInUse", "You cannot delete an AutoScalingGroup while it has a warm pool.")
	case len(g.Members) > 0 && !in.ForceDelete:
		return none{}, badRequest("ResourceInUse", "You cannot delete an AutoScalingGroup while there are instances still in the group.")
	}
	// A forced deletion waits for no balancer and no hook.
	for _, i := range g.Members {
		r.shutDown(i)
	}
	r.startDeleting(g)
	return none{}, nil
}

func (r *region) startDeleting(g *group) {
	if !g.deleting() {
		g.Min, g.Max, g.Desired, g.DeleteAt = 0, 0, 0, r.operationEnd()
		g.wake(r.now)
	}
}
