package gce

import (
	"context"

	"github.com/google/uuid"
	"google.golang.org/api/compute/v1"

	"github.com/drover-project/drover/internal/cloud"
	"github.com/drover-project/drover/internal/cloud/google"
)

// Remove deletes the machines by name, which lowers the MIG's size by as many.
func (p *Provider) Remove(ctx context.Context, order cloud.Order) error {
	have, machines := order.Have, google.Staying(order)
	if len(machines) == 0 {
		return nil
	}
	if err := p.lowerMinimum(ctx, have, max(have.Target+have.Surplus-len(machines), 0)); err != nil {
		return err
	}
	return p.migs().DeleteMachines(ctx, have.Resource, machines)
}

// lowerMinimum keeps an autoscaler from making up for machines that are removed.
func (p *Provider) lowerMinimum(ctx context.Context, have *cloud.Unit, size int) error {
	scaler := recordOf(have).scaler
	if have.Scaler == cloud.NoScaler || policyOf(scaler).bounds.Min <= size {
		return nil
	}
	at := p.resource(kindAutoscaler, scaler.SelfLink)
	if !p.marks(scaler) && !p.owner.Adopts(have.Name) {
		return foreignScalerError(at, have.Resource)
	}
	policy := &compute.AutoscalingPolicy{MinNumReplicas: int64(size), ForceSendFields: []string{"MinNumReplicas"}}
	return p.mutate(ctx, "lower the min of "+at.String(), p.patchScaler(at, &compute.Autoscaler{Name: at.Name, AutoscalingPolicy: policy}, uuid.NewString()))
}
