package eks

import (
	"context"
	"errors"

	"github.com/aws/aws-sdk-go-v2/service/eks"
	"github.com/aws/aws-sdk-go-v2/service/eks/types"

	"github.com/drover-project/drover/internal/cloud"
	"github.com/drover-project/drover/internal/cloud/amazon"
	"github.com/drover-project/drover/internal/ptr"
)

// Remove terminates machines through the Auto Scaling group, as cluster-autoscaler does.
func (p *Provider) Remove(ctx context.Context, order cloud.Order) error {
	r := recordOf(order.Have)
	if r.backing == nil {
		return nil
	}
	if r.surge.Note != nil {
		return p.api.RemoveMembers(ctx, r.surge, order)
	}
	removal, err := p.api.PlanRemoval(ctx, r.backing.Name(), order.Machines)
	if err == nil {
		err = removal.CheckNotShrunk(r.backing)
	}
	if err != nil {
		return err
	}
	// EKS refuses to update a node group that is degraded or has failed.
	// If the unit is being deleted anyway, skip the update, and let amazon.API.Remove lower the minimum of the Auto Scaling group.
	troubled := order.Want == nil && r.nodegroup.Status != types.NodegroupStatusActive && !order.Have.Busy
	if len(removal.Machines) > 0 && removal.Size < order.Have.Bounds.Min && !troubled {
		if err := p.lowerMin(ctx, order, removal); err != nil {
			return amazon.Conflicting(err)
		}
		// The update took seconds. Stale makes the caller read again before it terminates anything.
		return &cloud.Error{Kind: cloud.Stale, Call: "remove machines of " + order.Have.String(), Cause: errors.New("its minimum had to be lowered first")}
	}
	return p.api.Remove(ctx, removal, order)
}

// lowerMin lowers the minimum through EKS. If only the Auto Scaling group were changed, EKS would put the old minimum back.
func (p *Provider) lowerMin(ctx context.Context, order cloud.Order, removal amazon.Removal) error {
	call, n := "lower the minimum of "+order.Have.String(), recordOf(order.Have).nodegroup
	if err := checkIdle(call, n); err != nil {
		return err
	}
	if amazon.Int(removal.Group.DesiredCapacity) != order.Have.Target {
		return &cloud.Error{Kind: cloud.Conflict, Call: call, Cause: errSizeChanged}
	}
	size, err := p.desiredSize(call, cloud.Job{Have: order.Have, Size: order.Have.Target})
	if err != nil {
		return err
	}
	out, err := amazon.Send(ctx, call, p.api.EKS.UpdateNodegroupConfig, &eks.UpdateNodegroupConfigInput{
		ClusterName: &p.cluster, NodegroupName: n.NodegroupName,
		ScalingConfig: &types.NodegroupScalingConfig{MinSize: amazon.Int32(removal.Floor(order)), DesiredSize: size},
	})
	return p.await(ctx, call, n, ptr.Deref(out).Update, err)
}
