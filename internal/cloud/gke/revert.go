package gke

import (
	"context"

	"google.golang.org/api/container/v1"

	"github.com/drover-project/drover/internal/cloud"
	"github.com/drover-project/drover/internal/cloud/google"
)

var _ cloud.Reverter = (*Provider)(nil)

// Revert has GKE roll back its failed roll. The rollback also replaces the nodes that the roll did create.
// That may take a long time, so Revert does not wait for it.
func (p *Provider) Revert(ctx context.Context, have, _ *cloud.Unit) error {
	request := p.api.Projects.Locations.Clusters.NodePools.Rollback(p.poolName(have.Name), &container.RollbackNodePoolUpgradeRequest{RespectPdb: true})
	_, err := start(ctx, "roll back "+have.String(), google.Sender(request))
	return err
}
