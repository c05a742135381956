package amazon

import (
	"context"
	"errors"
	"slices"
	"time"

	"github.com/aws/aws-sdk-go-v2/aws"
	"github.com/aws/aws-sdk-go-v2/service/autoscaling"
	"github.com/aws/aws-sdk-go-v2/service/autoscaling/types"

	"github.com/drover-project/drover/internal/cloud"
)

// termination records a request to terminate a machine. confirmed is false if the outcome is unknown, such as after a lost reply.
type termination struct {
	sent      time.Time
	confirmed bool
}

// Removal is a plan to terminate some of a group's machines without replacing them.
type Removal struct {
	// Group is nil if the group has been deleted, or is being deleted.
	Group *Group
	// Machines have yet to be terminated.
	Machines []types.Instance
	// Size is the desired capacity that is left afterwards, without a roll's extra machines.
	Size int
}

// PlanRemoval reads the group again, and leaves out the machines that are already being terminated.
// AWS does not promise that a second termination of a machine leaves the desired capacity alone.
func (a *API) PlanRemoval(ctx context.Context, group string, machines []cloud.Machine) (Removal, error) {
	groups, err := a.Groups(ctx, group)
	if err != nil || len(groups) == 0 || groups[0].Deleting() {
		return Removal{}, err
	}
	r := Removal{Group: groups[0], Size: Int(groups[0].DesiredCapacity)}
	for _, i := range r.Group.Among(machines) {
		earlier, sent := a.ending.Load(aws.ToString(i.InstanceId))
		switch {
		case sent && !earlier.confirmed && time.Since(earlier.sent) < a.Pace.ReadLag:
			return Removal{}, &cloud.Error{Kind: cloud.Conflict, Call: "terminate " + aws.ToString(i.InstanceId),
				Cause: errors.New("an earlier request to terminate this machine may have worked, and AWS does not show the result yet")}
		case !earlier.confirmed:
			r.Machines = append(r.Machines, i)
		}
		r.Size -= weight(i)
	}
	r.takeFullestZonesFirst()
	return r, nil
}

// takeFullestZonesFirst orders the machines so that each is taken from the zone that has the most.
// Otherwise the zones could become so uneven between two terminations that AWS starts to rebalance them.
func (r Removal) takeFullestZonesFirst() {
	inZone := map[string]int{}
	for _, i := range r.Group.Machines() {
		inZone[aws.ToString(i.AvailabilityZone)]++
	}
	for n := range r.Machines {
		slices.SortStableFunc(r.Machines[n:], func(a, b types.Instance) int {
			return inZone[aws.ToString(b.AvailabilityZone)] - inZone[aws.ToString(a.AvailabilityZone)]
		})
		inZone[aws.ToString(r.Machines[n].AvailabilityZone)]--
	}
}

// CheckNotShrunk fails if the group's desired capacity has fallen since the read that the removal was decided from.
// An autoscaler has then taken other machines, and these may have to stay.
func (r Removal) CheckNotShrunk(read *Group) error {
	if len(r.Machines) == 0 || Int(r.Group.DesiredCapacity) >= Int(read.DesiredCapacity) {
		return nil
	}
	return &cloud.Error{Kind: cloud.Conflict, Call: "remove machines of asg/" + r.Group.Name(), Cause: errors.New("its desired capacity has just fallen")}
}

// Floor returns the minimum to set if the group's current one would block the removal.
// It goes straight to the unit's final minimum, so that later batches need not lower it again.
func (r Removal) Floor(order cloud.Order) int {
	if order.Want == nil {
		return 0
	}
	return max(min(r.Size, order.Want.BoundsAt(time.Now()).Min), 0)
}

// Remove terminates the machines with decrement, after it has lowered the group's minimum if need be.
func (a *API) Remove(ctx context.Context, r Removal, order cloud.Order) error {
	// More machines than the desired capacity means that AWS has begun to rebalance the zones since the order was made.
	// After a decrement, AWS would terminate a further machine of its own choice.
	if len(r.Machines) > 0 && order.Have != nil && order.Have.Protected == 0 && len(r.Group.Machines()) > Int(r.Group.DesiredCapacity) {
		return &cloud.Error{Kind: cloud.Conflict, Call: "remove machines of asg/" + r.Group.Name(), Cause: errors.New("the group has more machines than its desired capacity, so AWS is probably replacing one")}
	}
	if len(r.Machines) > 0 && r.Size < Int(r.Group.MinSize) {
		err := Do(ctx, "lower the minimum of asg/"+r.Group.Name(), a.AutoScaling.UpdateAutoScalingGroup,
			&autoscaling.UpdateAutoScalingGroupInput{AutoScalingGroupName: r.Group.AutoScalingGroupName, MinSize: Int32(r.Floor(order))})
		if err != nil {
			return Conflicting(err)
		}
	}
	var ended []string
	for _, i := range r.Machines {
		err := a.Terminate(ctx, i, true)
		if kind := cloud.KindOf(err); err == nil || kind == cloud.Unavailable || kind == cloud.Other {
			a.ending.Store(aws.ToString(i.InstanceId), termination{sent: time.Now(), confirmed: err == nil})
		}
		if err != nil {
			return &cloud.PartialRemoval{Names: ended, Cause: err}
		}
		ended = append(ended, aws.ToString(i.InstanceId))
	}
	return nil
}

// Terminate terminates a member of a group. Without decrement, the group starts another machine in its place.
func (a *API) Terminate(ctx context.Context, i types.Instance, decrement bool) error {
	return Conflicting(Do(ctx, "terminate "+aws.ToString(i.InstanceId), a.AutoScaling.TerminateInstanceInAutoScalingGroup,
		&autoscaling.TerminateInstanceInAutoScalingGroupInput{InstanceId: i.InstanceId, ShouldDecrementDesiredCapacity: &decrement}))
}

// Recreate terminates a group's machines without decrement, so that it starts as many.
func (a *API) Recreate(ctx context.Context, g *Group, machines []cloud.Machine) error {
	for _, i := range g.Among(machines) {
		if err := a.Terminate(ctx, i, false); err != nil {
			return err
		}
	}
	return nil
}
