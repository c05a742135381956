package gke

import (
	"context"
	"errors"

	"github.com/drover-project/drover/internal/cloud"
)

var _ cloud.Emptier = (*Provider)(nil)

// Empty deletes every node by name. Google drains each machine's connections for as long as its backend services ask.
func (p *Provider) Empty(ctx context.Context, have *cloud.Unit) error {
	return p.Remove(ctx, cloud.Order{Have: have, Machines: have.Members})
}

// NoteHandover keeps the note in a named port of one of the pool's MIGs. A change
// to the pool itself would queue behind the cluster's other operations.
func (p *Provider) NoteHandover(ctx context.Context, have *cloud.Unit, note string) error {
	mig := recordOf(have).noteMIG
	if mig == nil {
		return noMIGYet("note the handover", have.Name)
	}
	return p.migs.SetHandoverNote(ctx, migAt(mig.SelfLink), mig, note)
}

func noMIGYet(call, pool string) error {
	return &cloud.Error{Kind: cloud.Busy, Call: call, Cause: errors.New(pool + " has no instance group yet")}
}
