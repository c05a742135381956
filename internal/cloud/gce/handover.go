package gce

import (
	"context"

	"github.com/drover-project/drover/internal/cloud"
)

var _ cloud.Emptier = (*Provider)(nil)

// Empty deletes every machine by name. Google drains each for as long as its backend services ask.
func (p *Provider) Empty(ctx context.Context, have *cloud.Unit) error {
	return p.Remove(ctx, cloud.Order{Have: have, Machines: have.Members})
}

// NoteHandover keeps the note in a named port.
func (p *Provider) NoteHandover(ctx context.Context, have *cloud.Unit, note string) error {
	return p.migs().SetHandoverNote(ctx, have.Resource, recordOf(have).mig, note)
}
