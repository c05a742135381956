package asg

import (
	"context"
	"time"

	"github.com/drover-project/drover/internal/cloud"
)

var _ cloud.Dater = (*Provider)(nil)

// Started returns when the unit's members were launched.
func (p *Provider) Started(ctx context.Context, have *cloud.Unit) (map[string]time.Time, error) {
	return p.api.Started(ctx, have.Name)
}
