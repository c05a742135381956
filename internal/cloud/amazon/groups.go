package amazon

import (
	"context"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/aws/aws-sdk-go-v2/aws"
	"github.com/aws/aws-sdk-go-v2/service/autoscaling"
	"github.com/aws/aws-sdk-go-v2/service/autoscaling/types"

	"github.com/drover-project/drover/internal/cloud"
	"github.com/drover-project/drover/internal/cloud/doc"
	"github.com/drover-project/drover/internal/ptr"
	"github.com/drover-project/drover/internal/slicesx"
)

// Auto Scaling's limits on one call.
const (
	PageSize    = 100
	TagsPerCall = 25
)

// Group is an Auto Scaling group as it was read.
type Group struct {
	types.AutoScalingGroup
	// Started holds the launch time of each machine, by id. It is nil unless the times have been read.
	Started map[string]time.Time
	// raiseLogged means that the scaling activities show the raise that the surge note announces.
	raiseLogged bool
	// decremented counts the machines that the surge note names, and that were terminated with a decrement which it does not announce.
	decremented int
	// notDecremented counts the machines for which the surge note announces a decrement, and that went without one.
	notDecremented int
	// rejected maps the id of a machine to a load balancer that does not consider it healthy.
	rejected map[string]Balancer
}

// GroupOf returns the group that holds a unit's machines, or nil.
type GroupOf func(*cloud.Unit) *Group

// staying returns the groups of the units that are not being deleted.
func (groupOf GroupOf) staying(units []*cloud.Unit) (groups []*Group) {
	for _, u := range units {
		if g := groupOf(u); g != nil && !u.Deleting {
			groups = append(groups, g)
		}
	}
	return groups
}

// Groups reads the Auto Scaling groups of these names, at most PageSize, or
// with no name all of the region's. A name that does not exist is left out.
func (a *API) Groups(ctx context.Context, names ...string) ([]*Group, error) {
	in := &autoscaling.DescribeAutoScalingGroupsInput{AutoScalingGroupNames: names, MaxRecords: Int32(PageSize)}
	return List(ctx, a.Pace, "list Auto Scaling groups", a.AutoScaling.DescribeAutoScalingGroups, in, &in.NextToken,
		func(out *autoscaling.DescribeAutoScalingGroupsOutput) (groups []*Group, next *string) {
			for _, g := range out.AutoScalingGroups {
				groups = append(groups, &Group{AutoScalingGroup: g})
			}
			return groups, out.NextToken
		})
}

// IsAnothers reports whether the group clearly belongs to another fleet: cloud.Owner.IsAnothers says
// so, and neither the group nor its machines use this fleet's templates.
func (g *Group) IsAnothers(owner cloud.Owner, templates *Templates) bool {
	at := slices.IndexFunc(g.Tags, func(tag types.TagDescription) bool { return aws.ToString(tag.Key) == fleetTag })
	return at >= 0 && owner.IsAnothers(cloud.Resource{Name: g.Name()}, aws.ToString(g.Tags[at].Value)) && !templates.Owns(g.Template()) &&
		!slices.ContainsFunc(g.Instances, func(i types.Instance) bool { return templates.Owns(RefOf(i.LaunchTemplate)) })
}

// Name returns the group's name.
func (g *Group) Name() string { return aws.ToString(g.AutoScalingGroupName) }

// Deleting reports whether the group is on its way out.
func (g *Group) Deleting() bool { return strings.HasPrefix(aws.ToString(g.Status), "Delet") }

// Template returns the launch template that the group starts machines from. It
// is zero for a nil group, and for one with a launch configuration.
func (g *Group) Template() TemplateRef {
	if policy := ptr.Deref(g).MixedInstancesPolicy; policy != nil {
		return RefOf(ptr.Deref(policy.LaunchTemplate).LaunchTemplateSpecification)
	}
	return RefOf(ptr.Deref(g).LaunchTemplate)
}

// RefOf reads Auto Scaling's reference to a launch template.
func RefOf(spec *types.LaunchTemplateSpecification) TemplateRef {
	s := ptr.Deref(spec)
	return TemplateRef{ID: aws.ToString(s.LaunchTemplateId), Name: aws.ToString(s.LaunchTemplateName), Version: aws.ToString(s.Version)}
}

// Overrides returns the entries of the group's mixed instances policy.
func (g *Group) Overrides() []types.LaunchTemplateOverrides {
	return ptr.Deref(ptr.Deref(ptr.Deref(g).MixedInstancesPolicy).LaunchTemplate).Overrides
}

// MachineTypes returns the types of the group's mixed instances policy, in order.
func (g *Group) MachineTypes() []string {
	var names []string
	for _, o := range g.Overrides() {
		if o.InstanceType != nil {
			names = append(names, *o.InstanceType)
		}
	}
	return names
}

// Machines returns the instances that run or are on their way.
func (g *Group) Machines() []types.Instance {
	return slices.DeleteFunc(slices.Clone(ptr.Deref(g).Instances), func(i types.Instance) bool { return !holdsPlace(i) })
}

// weight is what an instance counts for toward the desired capacity.
func weight(i types.Instance) int {
	n, _ := strconv.Atoi(aws.ToString(i.WeightedCapacity)) // absent without weights
	return max(n, 1)
}

// Count fills in a unit's zones, target and machines.
func (g *Group) Count(u *cloud.Unit) {
	u.Zones, u.Target, u.ByZone = slicesx.SortedSet(g.AvailabilityZones), Int(g.DesiredCapacity), map[string]cloud.ZoneCount{}
	for _, i := range g.Machines() {
		zone := aws.ToString(i.AvailabilityZone)
		count := u.ByZone[zone]
		count.Machines += weight(i)
		if healthy(i) {
			count.Running += weight(i)
			u.Running += weight(i)
		}
		u.ByZone[zone] = count
		if g.protects(i) {
			u.Protected += weight(i)
		}
	}
	g.describeHold(u)
	u.Balanced, u.Spare = len(g.Balancers()) > 0, max(u.Protected-u.Target, 0)
	u.Senders = Senders(g.Balancers())
	for _, i := range g.Instances {
		if strings.HasSuffix(string(i.LifecycleState), "Standby") {
			u.Spare += weight(i)
		}
	}
}

// Resize sets a group's desired capacity.
func (a *API) Resize(ctx context.Context, group string, size int) error {
	return Do(ctx, "resize asg/"+group, a.AutoScaling.SetDesiredCapacity,
		&autoscaling.SetDesiredCapacityInput{AutoScalingGroupName: &group, DesiredCapacity: Int32(size)})
}

// Settings implements cloud.Native.Settings for an Auto Scaling group, which may be nil.
func (g *Group) Settings() []byte {
	own := ptr.Deref(g).AutoScalingGroup
	own.MinSize, own.MaxSize, own.DesiredCapacity, own.PredictedCapacity, own.WarmPoolSize, own.Instances, own.Status = nil, nil, nil, nil, nil, nil, nil
	own.VPCZoneIdentifier = new(Join(slicesx.SortedSet(strings.Split(aws.ToString(own.VPCZoneIdentifier), ","))))
	own.Tags = slicesx.Filter(own.Tags, func(tag types.TagDescription) bool { return !strings.HasPrefix(aws.ToString(tag.Key), OwnPrefix) })
	return doc.Unordered(own)
}
