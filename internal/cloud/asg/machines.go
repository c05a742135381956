package asg

import (
	"context"

	"github.com/drover-project/drover/internal/cloud"
)

// Remove terminates members with decrement.
func (p *Provider) Remove(ctx context.Context, order cloud.Order) error {
	removal, err := p.api.PlanRemoval(ctx, order.Have.Name, order.Machines)
	if err != nil {
		return err
	}
	return p.api.Remove(ctx, removal, order)
}
