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

// The tags on a machine that a roll takes out of its group. A machine that can read
// its own tags takes none with a slash, which is how format 1 spells them.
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

// Departure says what a machine leaves.
type Departure struct{ Fleet, Group, Unit string }

// DetachedMachine is a machine that a roll has tagged, and may have detached.
type DetachedMachine struct {
	cloud.Machine
	Departure
	Template TemplateRef
	// MemberOf is the group that EC2 last heard it belongs to, if any.
	MemberOf string
}

// DetachedMachines returns the tagged machines of one unit, or with "" of the whole
// fleet, that have not been terminated. To miss none, read the groups first.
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

// Detach takes machines out of their group, which starts as many. Only their
// tags tell of them afterwards, so none goes before a read has shown those.
func (a *API) Detach(ctx context.Context, from Departure, ids []string) error {
	tags := []types.Tag{
		{Key: aws.String(leavesPrefix + "fleet"), Value: &from.Fleet},
		{Key: aws.String(leavesPrefix + "group"), Value: &from.Group},
		{Key: aws.String(leavesPrefix + "unit"), Value: &from.Unit},
	}
	// Reading first keeps those who may not read from tagging anything.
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

// Attach puts those of the machines that are detached back, which raises the
// group's size. AWS refuses one that is attached, so none counts twice.
func (a *API) Attach(ctx context.Context, group string, machines []cloud.Machine) error {
	for batch := range slices.Chunk(detachedIn(machines), detachesPerCall) {
		in := &autoscaling.AttachInstancesInput{AutoScalingGroupName: &group, InstanceIds: batch}
		if err := Do(ctx, "attach machines to asg/"+group, a.AutoScaling.AttachInstances, in); err != nil {
			return Conflicting(err)
		}
	}
	return nil
}

// TerminateDetached ends those of the machines that are detached.
func (a *API) TerminateDetached(ctx context.Context, machines []cloud.Machine) error {
	for batch := range slices.Chunk(detachedIn(machines), instancesPerCall) {
		if err := Do(ctx, "terminate detached machines", a.ec2.TerminateInstances, &ec2.TerminateInstancesInput{InstanceIds: batch}); err != nil {
			return Conflicting(err)
		}
	}
	return nil
}
