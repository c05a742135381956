package gke

import (
	"context"

	"github.com/drover-project/drover/internal/cloud"
	"github.com/drover-project/drover/internal/cloud/google"
)

// Remove deletes nodes through the pool's MIGs, as cluster-autoscaler does. The
// pool's minimum is not in the way: GKE grows a pool only for pending pods.
func (p *Provider) Remove(ctx context.Context, order cloud.Order) error {
	var migs []cloud.Resource
	machines := map[cloud.Resource][]cloud.Machine{}
	for _, m := range google.Staying(order) {
		mig := recordOf(order.Have).migOf[m.ProviderID]
		if machines[mig] == nil {
			migs = append(migs, mig)
		}
		machines[mig] = append(machines[mig], m)
	}
	for _, mig := range migs {
		if err := p.migs.DeleteMachines(ctx, mig, machines[mig]); err != nil {
			return err
		}
	}
	return nil
}
