package gke

import (
	"context"

	"google.golang.org/api/container/v1"

	"github.com/drover-project/drover/internal/cloud"
	"github.com/drover-project/drover/internal/cloud/google"
)

var _ cloud.Reverter = (*Provider)(nil)

// Revert has GKE roll back its failed roll. That also replaces the nodes which the roll
// did make, and may take long, so it is not waited for.
func (p *Provider) Revert(ctx context.Context, have, _ *cloud.Unit) error {
	request := p.api.Projects.Locations.Clusters.NodePools.Rollback(p.poolName(have.Name), &container.RollbackNodePoolUpgradeRequest{RespectPdb: true})
	_, err := start(ctx, "roll back "+have.String(), google.Sender(request))
	return err
}
