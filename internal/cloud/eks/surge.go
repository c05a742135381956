package eks

import (
	"context"
	"fmt"
	"slices"

	"github.com/aws/aws-sdk-go-v2/service/eks/types"

	"github.com/drover-project/drover/internal/cloud"
	"github.com/drover-project/drover/internal/cloud/amazon"
)

// EKS has no call that replaces one node. So drover raises the Auto Scaling group's size, as
// cluster-autoscaler does, and terminates the old node with a decrement, which runs EKS's own hook.

// unitWithSurge returns the unit for a node group.
// Its target leaves out the extra machines of such a replacement, and each extra machine is paired with the node that it replaces.
func (p *Provider) unitWithSurge(ctx context.Context, n *types.Nodegroup, backing *amazon.Group) (u *cloud.Unit, err error) {
	if backing == nil {
		return p.unitOf(n, nil), nil
	}
	if err := p.api.ExplainSurge(ctx, backing); err != nil {
		return nil, err
	}
	surge := amazon.SurgeOf(backing)
	if surge.Extra > 0 {
		backing.Started, err = p.api.Started(ctx, backing.Name())
	}
	u = p.unitOf(n, surge.GroupWithout())
	surge.PairUp(u)
	recordOf(u).surge, u.CloudUpdaterActive = surge, surge.IsOver(u)
	if len(u.Zones) > 1 {
		u.Placement = cloud.Placement{Spreads: true, KeepsToMaxSurge: true}
	}
	return u, err
}

// Surge implements cloud.Roller.
func (p *Provider) Surge(ctx context.Context, order cloud.Order) error {
	return p.api.Raise(ctx, recordOf(order.Have).surge, order)
}

// Recreate terminates the nodes without decrement.
func (p *Provider) Recreate(ctx context.Context, order cloud.Order) error {
	return p.api.Recreate(ctx, groupOf(order.Have), order.Machines)
}

// SetUpdater only cleans up after a finished surge. EKS's own roll is started by an edit, not here.
func (p *Provider) SetUpdater(ctx context.Context, have *cloud.Unit, _ *cloud.UpdaterLimits) error {
	if surge := recordOf(have).surge; surge.IsOver(have) {
		return p.api.EndSurge(ctx, surge)
	}
	return nil
}

// checkNoSurge refuses new bounds or a roll while a surge is under way.
// EKS would take the extra capacity back, by terminating nodes of its own choice.
func checkNoSurge(have *cloud.Unit, edits []cloud.Edit) error {
	if have.Surplus > 0 && slices.ContainsFunc(edits, func(e cloud.Edit) bool { return e.SetsBounds || e.Effect == cloud.Rolls }) {
		return fmt.Errorf("%s is in the middle of a replacement; run `drover replace` or `drover roll` again to finish that first", have.Name)
	}
	return nil
}
