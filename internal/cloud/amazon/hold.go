package amazon

import (
	"context"
	"slices"
	"strings"

	"github.com/aws/aws-sdk-go-v2/aws"
	"github.com/aws/aws-sdk-go-v2/service/autoscaling"
	"github.com/aws/aws-sdk-go-v2/service/autoscaling/types"

	"github.com/drover-project/drover/internal/cloud"
	"github.com/drover-project/drover/internal/fleet"
	"github.com/drover-project/drover/internal/ptr"
	"github.com/drover-project/drover/internal/slicesx"
)

// holdTag is on a group while drover moves its machines between zones. Left alone, AWS would replace machines to even out the
// zones or to empty a dropped one, without consulting any load balancer. The tag records what drover did to prevent that, as
// a list of words: "on", AZRebalance if drover suspended it, and the zones whose machines drover protected from scale-in.
const holdTag = OwnPrefix + "hold"

const rebalancing = string(fleet.AZRebalance)

// Members implements the operations on a unit's machines that both adapters share.
type Members struct {
	API     *API
	GroupOf GroupOf
}

func (g *Group) hold() []string { return strings.Fields(g.TagValues()[holdTag]) }

func (g *Group) heldZones() []string { return slicesx.Without(g.hold(), []string{"on", rebalancing}) }

// Suspended returns the processes that are suspended, except any that drover suspended for a hold. The group may be nil.
func (g *Group) Suspended() []string { return slicesx.Without(g.suspended(), g.hold()) }

func (g *Group) suspended() []string {
	return slicesx.Map(ptr.Deref(g).SuspendedProcesses, func(p types.SuspendedProcess) string { return aws.ToString(p.ProcessName) })
}

// Rebalances reports whether AWS evens out the group's zones.
// AWS consults no load balancer when it does, so a roll must not leave the zones uneven.
func (g *Group) Rebalances() bool { return !slices.Contains(g.suspended(), rebalancing) }

// protects reports whether a machine is protected from scale-in by the group's owner, rather than by drover's hold.
func (g *Group) protects(i types.Instance) bool {
	return aws.ToBool(i.ProtectedFromScaleIn) && !slices.Contains(g.heldZones(), aws.ToString(i.AvailabilityZone))
}

func (g *Group) machinesIn(zones []string, protected bool) (ids []string) {
	for _, i := range g.Machines() {
		if slices.Contains(zones, aws.ToString(i.AvailabilityZone)) && aws.ToBool(i.ProtectedFromScaleIn) == protected && i.LifecycleState == types.LifecycleStateInService {
			ids = append(ids, aws.ToString(i.InstanceId))
		}
	}
	return ids
}

// describeHold fills in the unit's fields about a hold. A hold that is only partly in place sets Held. But MovesItself stays
// true until AZRebalance is suspended, and a zone is not in HeldZones until its machines in service are all protected.
func (g *Group) describeHold(u *cloud.Unit) {
	u.Held = len(g.hold()) > 0
	u.MovesItself = g.Rebalances() && (len(u.Zones) > 1 || u.Held)
	if !g.Rebalances() {
		u.HeldZones = slicesx.Filter(g.heldZones(), func(zone string) bool { return len(g.machinesIn([]string{zone}, false)) == 0 })
	}
}

// Hold implements cloud.Holder. It writes the tag first, so that a later run can undo the other changes.
func (m Members) Hold(ctx context.Context, have *cloud.Unit, dropped []string) error {
	g := m.GroupOf(have)
	words := slices.Concat(g.hold(), dropped, []string{"on"})
	if g.Rebalances() {
		words = append(words, rebalancing)
	}
	if err := m.API.Tag(ctx, g, MapEdit{Put: fleet.Labels{holdTag: strings.Join(slicesx.SortedSet(words), " ")}}); err != nil {
		return Conflicting(err)
	}
	if g.Rebalances() {
		if err := m.API.Suspend(ctx, g.Name(), rebalancing); err != nil {
			return Conflicting(err)
		}
	}
	return m.protect(ctx, g, g.machinesIn(dropped, false), true)
}

// KeepSuspended takes processes out of a group's hold, so that the end of the hold does not resume them. The group may be nil.
func (m Members) KeepSuspended(ctx context.Context, g *Group, processes []string) error {
	if len(slicesx.Within(g.hold(), processes)) == 0 {
		return nil
	}
	return m.API.Tag(ctx, g, MapEdit{Put: fleet.Labels{holdTag: strings.Join(slicesx.Without(g.hold(), processes), " ")}})
}

// EndHold implements cloud.Holder.
func (m Members) EndHold(ctx context.Context, have *cloud.Unit) error {
	g := m.GroupOf(have)
	if err := m.protect(ctx, g, g.machinesIn(g.heldZones(), true), false); err != nil {
		return err
	}
	if slices.Contains(g.hold(), rebalancing) {
		if err := m.API.Resume(ctx, g.Name(), rebalancing); err != nil {
			return Conflicting(err)
		}
	}
	return Conflicting(m.API.Tag(ctx, g, MapEdit{Remove: []string{holdTag}}))
}

func (m Members) protect(ctx context.Context, g *Group, ids []string, protected bool) error {
	const idsPerCall = 50
	for batch := range slices.Chunk(ids, idsPerCall) {
		in := &autoscaling.SetInstanceProtectionInput{AutoScalingGroupName: g.AutoScalingGroupName, InstanceIds: batch, ProtectedFromScaleIn: &protected}
		if err := Do(ctx, "set the protection of machines of asg/"+g.Name(), m.API.AutoScaling.SetInstanceProtection, in); err != nil {
			return Conflicting(err)
		}
	}
	return nil
}

// Suspend suspends some of a group's processes. With an empty list it sends no request, because AWS would suspend them all.
func (a *API) Suspend(ctx context.Context, group string, processes ...string) error {
	if len(processes) == 0 {
		return nil
	}
	return Do(ctx, "suspend processes of asg/"+group, a.AutoScaling.SuspendProcesses,
		&autoscaling.SuspendProcessesInput{AutoScalingGroupName: &group, ScalingProcesses: processes})
}

// Resume undoes Suspend.
func (a *API) Resume(ctx context.Context, group string, processes ...string) error {
	if len(processes) == 0 {
		return nil
	}
	return Do(ctx, "resume processes of asg/"+group, a.AutoScaling.ResumeProcesses,
		&autoscaling.ResumeProcessesInput{AutoScalingGroupName: &group, ScalingProcesses: processes})
}
