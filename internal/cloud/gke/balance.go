package gke

import (
	"context"

	"github.com/drover-project/drover/internal/cloud"
	"github.com/drover-project/drover/internal/cloud/google"
)

var _ cloud.Balancer = (*Provider)(nil)

// Share adds the successors' MIGs to the backend services that someone has given
// the predecessors'. The load balancers that Kubernetes runs follow the nodes by themselves.
func (p *Provider) Share(ctx context.Context, predecessors, successors []*cloud.Unit) (string, error) {
	return p.balancers.Share(ctx, backendsOf(predecessors...), backendsOf(successors...))
}

// Withdraw takes a pool's MIGs out of every backend service.
func (p *Provider) Withdraw(ctx context.Context, predecessor *cloud.Unit) error {
	return p.balancers.Withdraw(ctx, backendsOf(predecessor))
}

func backendsOf(units ...*cloud.Unit) []google.Backend {
	var backends []google.Backend
	for _, u := range units {
		for _, url := range recordOf(u).pool.InstanceGroupUrls {
			backends = append(backends, google.Backend{MIG: migAt(url), Size: recordOf(u).targets[migAt(url).Zone]})
		}
	}
	return backends
}
