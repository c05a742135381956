package gke

import (
	"context"
	"errors"

	"github.com/drover-project/drover/internal/cloud"
	"github.com/drover-project/drover/internal/cloud/google"
	"github.com/drover-project/drover/internal/ptr"
)

var _ cloud.Balancer = (*Provider)(nil)

// ReadTraffic asks the backend services that someone has given the predecessors' MIGs.
// The load balancers that Kubernetes runs follow the nodes by themselves.
func (p *Provider) ReadTraffic(ctx context.Context, predecessors, successors []*cloud.Unit) (cloud.Traffic, error) {
	return p.balancers.ReadTraffic(ctx, backendsOf, predecessors, successors)
}

// AttachSuccessors adds the successors' MIGs to those services.
func (p *Provider) AttachSuccessors(ctx context.Context, predecessors, successors []*cloud.Unit) error {
	return p.balancers.Attach(ctx, backendsOf(predecessors...), backendsOf(successors...))
}

// Detach takes a pool's MIGs out of every backend service.
func (p *Provider) Detach(ctx context.Context, predecessor *cloud.Unit) error {
	return p.balancers.Detach(ctx, backendsOf(predecessor))
}

// Reattach puts them back.
func (p *Provider) Reattach(ctx context.Context, predecessor *cloud.Unit, successors []*cloud.Unit) error {
	return p.balancers.Reattach(ctx, backendsOf(predecessor), backendsOf(successors...))
}

// NoteHandover keeps the note in a named port of one of the pool's MIGs. A change
// to the pool itself would queue behind the cluster's other operations.
func (p *Provider) NoteHandover(ctx context.Context, have *cloud.Unit, note string) error {
	mig := recordOf(have).noteMIG
	if mig == nil {
		return &cloud.Error{Kind: cloud.Busy, Call: "note the handover on " + have.String(), Cause: errors.New("it has no instance group yet")}
	}
	return p.migs.SetHandoverNote(ctx, migAt(mig.SelfLink), mig, note)
}

func backendsOf(units ...*cloud.Unit) []google.Backend {
	var backends []google.Backend
	for _, u := range units {
		for _, url := range recordOf(u).pool.InstanceGroupUrls {
			at := migAt(url)
			backends = append(backends, google.Backend{MIG: at, Size: recordOf(u).targets[at.Zone], Unit: u, Ports: ptr.Deref(recordOf(u).migs[at]).NamedPorts})
		}
	}
	return backends
}
