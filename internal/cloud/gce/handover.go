package gce

import (
	"context"

	"github.com/drover-project/drover/internal/cloud"
)

var _ cloud.Emptier = (*Provider)(nil)

// Empty deletes every machine by name. Google drains each machine's connections for as long as its backend services specify.
func (p *Provider) Empty(ctx context.Context, have *cloud.Unit) error {
	return p.Remove(ctx, cloud.Order{Have: have, Machines: have.Members})
}

// Note keeps the note in named ports.
func (p *Provider) Note(ctx context.Context, have *cloud.Unit, kind cloud.NoteKind, text string) error {
	return p.migs().SetNote(ctx, have.Resource, recordOf(have).mig, kind, text)
}
