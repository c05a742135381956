package gce

import (
	"context"

	"github.com/drover-project/drover/internal/cloud"
	"github.com/drover-project/drover/internal/cloud/google"
)

var _ cloud.Balancer = (*Provider)(nil)

// ReadTraffic asks the backend services, and the target pools, which a MIG's machines join by themselves.
func (p *Provider) ReadTraffic(ctx context.Context, predecessors, successors []*cloud.Unit) (cloud.Traffic, error) {
	traffic, err := p.balancers.ReadTraffic(ctx, backendsOf, predecessors, successors)
	for _, u := range successors {
		for _, pool := range recordOf(u).mig.TargetPools {
			if traffic.Unattached || traffic.Unhealthy != "" || err != nil {
				return traffic, err
			}
			traffic.Unhealthy, err = p.balancers.CheckPool(ctx, p.link(pool).Name, predecessors, u)
		}
	}
	return traffic, err
}

// AttachSuccessors adds the successors to their predecessors' backend services.
func (p *Provider) AttachSuccessors(ctx context.Context, predecessors, successors []*cloud.Unit) error {
	return p.balancers.Attach(ctx, backendsOf(predecessors...), backendsOf(successors...))
}

// Detach takes a MIG out of every backend service.
func (p *Provider) Detach(ctx context.Context, predecessor *cloud.Unit) error {
	return p.balancers.Detach(ctx, backendsOf(predecessor))
}

// Reattach puts it back.
func (p *Provider) Reattach(ctx context.Context, predecessor *cloud.Unit, successors []*cloud.Unit) error {
	return p.balancers.Reattach(ctx, backendsOf(predecessor), backendsOf(successors...))
}

// NoteHandover keeps the note in a named port.
func (p *Provider) NoteHandover(ctx context.Context, have *cloud.Unit, note string) error {
	return p.migs().SetHandoverNote(ctx, have.Resource, recordOf(have).mig, note)
}

func backendsOf(units ...*cloud.Unit) []google.Backend {
	backends := make([]google.Backend, len(units))
	for i, u := range units {
		backends[i] = google.Backend{MIG: u.Resource, Size: u.Target, Unit: u, Ports: recordOf(u).mig.NamedPorts}
	}
	return backends
}
