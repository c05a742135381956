package gce

import (
	"context"

	"github.com/drover-project/drover/internal/cloud"
	"github.com/drover-project/drover/internal/cloud/google"
)

var _ cloud.Balancer = (*Provider)(nil)

// Share adds the successors to their predecessors' backend services, and waits
// for those and for the target pools, which a MIG's machines join by themselves.
func (p *Provider) Share(ctx context.Context, predecessors, successors []*cloud.Unit) (string, error) {
	waiting, err := p.balancers.Share(ctx, backendsOf(predecessors...), backendsOf(successors...))
	if waiting != "" || err != nil {
		return waiting, err
	}
	for _, u := range successors {
		for _, pool := range recordOf(u).mig.TargetPools {
			if waiting, err := p.balancers.AwaitPool(ctx, p.link(pool).Name, predecessors, u); waiting != "" || err != nil {
				return waiting, err
			}
		}
	}
	return "", nil
}

// Withdraw takes a MIG out of every backend service.
func (p *Provider) Withdraw(ctx context.Context, predecessor *cloud.Unit) error {
	return p.balancers.Withdraw(ctx, backendsOf(predecessor))
}

func backendsOf(units ...*cloud.Unit) []google.Backend {
	backends := make([]google.Backend, len(units))
	for i, u := range units {
		backends[i] = google.Backend{MIG: u.Resource, Size: u.Target}
	}
	return backends
}
