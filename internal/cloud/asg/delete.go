package asg

import (
	"context"
	"fmt"
	"slices"
	"strings"

	"github.com/aws/aws-sdk-go-v2/aws"
	"github.com/aws/aws-sdk-go-v2/service/autoscaling"
	"github.com/aws/aws-sdk-go-v2/service/autoscaling/types"

	"github.com/drover-project/drover/internal/cloud"
	"github.com/drover-project/drover/internal/cloud/amazon"
)

func (p *Provider) diffDelete(have *cloud.Unit) (cloud.Delta, error) {
	delta := cloud.Delta{Unit: have.Resource, Warnings: p.blindSpots(), Unchecked: p.traffic.Unchecked(have)}
	if have.Deleting {
		return delta, nil
	}
	delta.Senders = p.traffic.SendersLeft(p.owner.GroupOf(have), have)
	g := recordOf(have).group
	if g != nil && (g.DeletionProtection == types.DeletionProtectionPreventAllDeletion || forced(g) && protected(g)) {
		return delta, fmt.Errorf("%s has deletion protection (%s); turn that off in AWS first", have.Name, g.DeletionProtection)
	}
	// A forced deletion neither drains connections nor runs hooks, so a group that has balancers or hooks is emptied first.
	deletion := cloud.Edit{Action: cloud.Delete, Resource: have.Resource, NeedsEmptyUnit: have.Balanced || p.MayHaveTerminationHooks(g)}
	deletion.Changes = amazon.LeavesBalancers(g)
	delta.Edits = []cloud.Edit{deletion}
	return delta, nil
}

func protected(g *amazon.Group) bool {
	return strings.HasPrefix(string(g.DeletionProtection), "prevent")
}

// forced reports whether to delete the group with ForceDelete, which also terminates its machines.
func forced(g *amazon.Group) bool { return len(g.Instances) > 0 || !protected(g) }

// Empty sets the group's sizes to 0, including the max, so that no policy starts a machine again. AWS then drains each machine and
// runs its hooks. A scale-in skips protected machines, and all machines while Terminate is suspended, so Empty terminates those by id.
func (p *Provider) Empty(ctx context.Context, have *cloud.Unit) error {
	g, zero := recordOf(have).group, amazon.Int32(0)
	if err := p.Recheck(ctx, g); err != nil {
		return err
	}
	if err := p.terminateDetached(ctx, have, have.Members); err != nil {
		return err
	}
	err := amazon.Do(ctx, "empty "+have.String(), p.api.AutoScaling.UpdateAutoScalingGroup,
		&autoscaling.UpdateAutoScalingGroupInput{AutoScalingGroupName: &have.Name, MinSize: zero, MaxSize: zero, DesiredCapacity: zero})
	for _, i := range g.Machines() {
		if err == nil && (aws.ToBool(i.ProtectedFromScaleIn) || slices.Contains(g.Suspended(), "Terminate")) {
			err = p.api.Terminate(ctx, i, false)
		}
	}
	return amazon.Conflicting(err)
}

// delete terminates the detached machines before it deletes the group, while they can still be found through their unit.
func (p *Provider) delete(ctx context.Context, have *cloud.Unit) error {
	if err := p.Recheck(ctx, recordOf(have).group); err != nil {
		return err
	}
	if err := p.terminateDetached(ctx, have, have.Members); err != nil || have.Kind == kindStrays {
		return err
	}
	return amazon.Do(ctx, "delete "+have.String(), p.api.AutoScaling.DeleteAutoScalingGroup,
		&autoscaling.DeleteAutoScalingGroupInput{AutoScalingGroupName: &have.Name, ForceDelete: aws.Bool(forced(recordOf(have).group))})
}
