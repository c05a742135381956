package apply

import (
	"context"

	"github.com/drover-project/drover/internal/fleet"
	"github.com/drover-project/drover/internal/ptr"
	"github.com/drover-project/drover/internal/rollout"
	"github.com/drover-project/drover/internal/slicesx"
)

// heirsOf returns the groups of other fleets that share a cluster or a load balancer with a group that is pruned.
// Call it only after awaitOtherFleets has returned nil.
func (s *stages) heirsOf(pruned *group) []*fleet.Group {
	own, senders := pruned.parent.Planner.Fleet, pruned.senders()
	return slicesx.Filter(s.groupsOutside(own), func(g *fleet.Group) bool {
		return clusterOf(g.Fleet) == clusterOf(own) || len(slicesx.Within(s.of[g].senders, senders)) > 0
	})
}

// checkHeirs waits until the group's heirs serve. They are in other fleets, so no View of the group's own can show them.
func (g *group) checkHeirs(ctx context.Context) error {
	for _, heir := range g.heirs {
		if g.parent.stages.of[heir].checkServing(ctx) != nil {
			return &rollout.HeldError{Peer: heir.FullName()}
		}
	}
	return nil
}

// senders names the load balancers that send to the group, as of its last read.
func (g *group) senders() (senders []string) {
	for _, u := range g.Units {
		senders = append(senders, ptr.Deref(g.census.last(u.Resource)).Senders...)
	}
	return senders
}
