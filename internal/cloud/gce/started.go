package gce

import (
	"context"
	"slices"
	"time"

	"github.com/drover-project/drover/internal/cloud"
)

var _ cloud.StartTimeReader = (*Provider)(nil)

// Started returns when the unit's members last started.
func (p *Provider) Started(ctx context.Context, have *cloud.Unit) (map[string]time.Time, error) {
	return p.migs().Started(ctx, slices.DeleteFunc(slices.Clone(have.Members), func(m cloud.Machine) bool { return !m.Exists() || m.Zone == "" }))
}
