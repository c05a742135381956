package asg

import (
	"context"
	"slices"

	"github.com/aws/aws-sdk-go-v2/aws"
	"github.com/aws/aws-sdk-go-v2/service/autoscaling/types"

	"github.com/drover-project/drover/internal/cloud"
	"github.com/drover-project/drover/internal/cloud/amazon"
	"github.com/drover-project/drover/internal/fleet"
	"github.com/drover-project/drover/internal/ptr"
)

// followRoll works out whether Auto Scaling is still replacing machines after a change of the spot share or the zones.
// AWS has no field for that, so followRoll counts the machines that are in the wrong market or zone.
//
// A group can drift from its spot share for other reasons too.
// So the share is checked only for a unit that this run has changed, and for a control-plane member, which the next member must wait for.
// The zones are also checked for any unit with outdated machines, so that drover's roll never overlaps with AWS's.
func (p *Provider) followRoll(ctx context.Context, u *cloud.Unit) error {
	r := recordOf(u)
	_, changed := p.rolled.Load(u.Name)
	heldToShare := changed || ptr.Deref(p.specs[p.owner.GroupOf(u)]).Role == fleet.ControlPlane
	if !heldToShare && u.Outdated == 0 {
		return nil
	}
	machines := r.group.Machines()
	misplaced := 0
	if r.group.Rebalances() {
		for _, i := range machines {
			if !slices.Contains(u.Zones, aws.ToString(i.AvailabilityZone)) {
				misplaced++
			}
		}
	}
	// Weights can make an exact share impossible.
	if launch := launchOf(r); heldToShare && launch.mixed && !weighted(r.group) {
		spot, err := p.api.SpotMachines(ctx, u.Name)
		if err != nil {
			return err
		}
		onDemand := 0
		for _, i := range machines {
			if !slices.Contains(spot, aws.ToString(i.InstanceId)) {
				onDemand++
			}
		}
		size := u.Target + r.surge.Extra
		want := launch.split.onDemand(size)
		misplaced = max(misplaced, onDemand-want, len(machines)-onDemand-(size-want))
	}
	u.Rolling, u.Outdated = misplaced > u.Protected, max(u.Outdated, misplaced)
	return nil
}

// onDemand returns how many machines are on demand in a group of the given size. Fractions round up.
func (s split) onDemand(machines int) int {
	return min(s.Base, machines) + (max(machines-s.Base, 0)*s.Percent+99)/100
}

func weighted(g *amazon.Group) bool {
	return slices.ContainsFunc(g.Overrides(), func(o types.LaunchTemplateOverrides) bool { return o.WeightedCapacity != nil })
}
