package amazon

import (
	"cmp"
	"context"
	"errors"
	"slices"

	"github.com/aws/aws-sdk-go-v2/aws"
	"github.com/aws/aws-sdk-go-v2/service/autoscaling"
	"github.com/aws/aws-sdk-go-v2/service/ec2"
	"github.com/aws/aws-sdk-go-v2/service/ec2/types"

	"github.com/drover-project/drover/internal/cloud"
	"github.com/drover-project/drover/internal/ptr"
)

// The prefixes of the tags on a machine that a roll detaches from its group. The first release wrote them with a slash, and drover
// still reads those. It now writes a colon, because EC2 refuses a slash on a machine that exposes its tags in its metadata.
const (
	leavesPrefix        = "drover:leaves-"
	format1LeavesPrefix = OwnPrefix + "leaves-"
)

// The tags that AWS itself puts on a machine.
const (
	memberOfTag        = "aws:autoscaling:groupName"
	templateIDTag      = "aws:ec2launchtemplate:id"
	templateVersionTag = "aws:ec2launchtemplate:version"
)

const (
	detachesPerCall  = 20
	instancesPerCall = 1000
)

// Departure names the fleet, group and unit that a machine is detached from.
type Departure struct{ Fleet, Group, Unit string }

// DetachedMachine is a machine that a roll has tagged, and may have detached.
type DetachedMachine struct {
	cloud.Machine
	Departure
	Template TemplateRef
	// MemberOf is the Auto Scaling group that the machine belongs to according to its EC2 tags, or "".
	MemberOf string
}

// DetachedMachines returns the machines that a roll has tagged and that have not been terminated. An empty unit means the whole fleet.
// Callers must read the groups first, or they could miss a machine that is detached between the two reads.
func (a *API) DetachedMachines(ctx context.Context, fleet, unit string) ([]DetachedMachine, error) {
	instances, err := a.instances(ctx, "list detached machines",
		types.Filter{Name: aws.String("tag-key"), Values: []string{leavesPrefix + "fleet", format1LeavesPrefix + "fleet"}},
		types.Filter{Name: aws.String("instance-state-name"), Values: []string{"pending", "running", "stopping", "stopped"}})
	var machines []DetachedMachine
	for _, i := range instances {
		tags := labelsOf(i.Tags)
		leaves := func(what string) string { return cmp.Or(tags[leavesPrefix+what], tags[format1LeavesPrefix+what]) }
		m := DetachedMachine{
			Machine:   MachineOf(aws.ToString(i.InstanceId), aws.ToString(ptr.Deref(i.Placement).AvailabilityZone)),
			Departure: Departure{Fleet: leaves("fleet"), Group: leaves("group"), Unit: leaves("unit")},
			Template:  TemplateRef{ID: tags[templateIDTag], Version: tags[templateVersionTag]}, MemberOf: tags[memberOfTag],
		}
		if ptr.Deref(i.State).Name == types.InstanceStateNameRunning {
			m.State = cloud.Healthy
		}
		if m.Fleet == fleet && (unit == "" || m.Unit == unit) {
			machines = append(machines, m)
		}
	}
	return machines, err
}

// Detach takes machines out of their group, which starts as many new ones. Afterwards drover can find the machines only by their tags.
// So Detach tags them first, and detaches none until a read shows the tags.
func (a *API) Detach(ctx context.Context, from Departure, ids []string) error {
	tags := []types.Tag{
		{Key: aws.String(leavesPrefix + "fleet"), Value: &from.Fleet},
		{Key: aws.String(leavesPrefix + "group"), Value: &from.Group},
		{Key: aws.String(leavesPrefix + "unit"), Value: &from.Unit},
	}
	// Read first, so that a role which may not list instances fails before it has tagged any.
	untagged, err := a.untagged(ctx, from, ids)
	if err != nil {
		return err
	}
	for batch := range slices.Chunk(untagged, instancesPerCall) {
		if err := Do(ctx, "tag machines of asg/"+from.Unit, a.ec2.CreateTags, &ec2.CreateTagsInput{Resources: batch, Tags: tags}); err != nil {
			return Conflicting(err)
		}
	}
	if len(untagged) > 0 {
		if untagged, err = a.untagged(ctx, from, untagged); err != nil {
			return err
		}
	}
	call := "detach machines from asg/" + from.Unit
	if len(untagged) > 0 {
		return &cloud.Error{Kind: cloud.Conflict, Call: call, Cause: errors.New("EC2 does not list " + untagged[0] + " under its new tags")}
	}
	for batch := range slices.Chunk(ids, detachesPerCall) {
		in := &autoscaling.DetachInstancesInput{AutoScalingGroupName: &from.Unit, InstanceIds: batch, ShouldDecrementDesiredCapacity: aws.Bool(false)}
		if err := Do(ctx, call, a.AutoScaling.DetachInstances, in); err != nil {
			return Conflicting(err)
		}
	}
	return nil
}

func (a *API) untagged(ctx context.Context, from Departure, ids []string) ([]string, error) {
	machines, err := a.DetachedMachines(ctx, from.Fleet, from.Unit)
	tagged := map[string]bool{}
	for _, l := range machines {
		tagged[l.Name] = true
	}
	return slices.DeleteFunc(slices.Clone(ids), func(id string) bool { return tagged[id] }), err
}

func detachedIn(machines []cloud.Machine) (ids []string) {
	for _, m := range machines {
		if m.Detached {
			ids = append(ids, m.Name)
		}
	}
	return ids
}

// Attach puts the detached ones among the machines back into the group, which raises its desired capacity.
// AWS refuses a machine that is already attached, so a repeated call does not raise the capacity twice.
func (a *API) Attach(ctx context.Context, group string, machines []cloud.Machine) error {
	for batch := range slices.Chunk(detachedIn(machines), detachesPerCall) {
		in := &autoscaling.AttachInstancesInput{AutoScalingGroupName: &group, InstanceIds: batch}
		if err := Do(ctx, "attach machines to asg/"+group, a.AutoScaling.AttachInstances, in); err != nil {
			return Conflicting(err)
		}
	}
	return nil
}

// TerminateDetached terminates the detached ones among the machines.
func (a *API) TerminateDetached(ctx context.Context, machines []cloud.Machine) error {
	for batch := range slices.Chunk(detachedIn(machines), instancesPerCall) {
		if err := Do(ctx, "terminate detached machines", a.ec2.TerminateInstances, &ec2.TerminateInstancesInput{InstanceIds: batch}); err != nil {
			return Conflicting(err)
		}
	}
	return nil
}
