package serve

import (
	"context"
	"slices"
	"time"

	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/status"

	"github.com/drover-project/drover/internal/cloud"
	"github.com/drover-project/drover/internal/crash"
	"github.com/drover-project/drover/internal/fleet"
	"github.com/drover-project/drover/internal/rollout/spot"
	"github.com/drover-project/drover/internal/slicesx"
)

// againstTwin returns why a twin is not offered, or "" if the unit is not a twin.
func againstTwin(seen cloud.WatchedUnit) string {
	if spot.IsTwin(seen.Unit) {
		return "it is the on-demand twin of a spot unit, whose group holds its machines"
	}
	return ""
}

// mergedGroup is a spot unit with its on-demand twins, which the autoscaler sees as one node group.
type mergedGroup struct {
	spot.MergedGroup
	twins []*unit
}

// mergedGroups returns the merged group of each spot unit that has a twin. The caller holds Server.mu.
func (src *source) mergedGroups() map[*unit]*mergedGroup {
	groups := src.fallbackGroups()
	if len(groups) == 0 {
		return nil
	}
	cached, mergedGroups := make(map[*cloud.Unit]*unit, len(src.units)), map[*unit]*mergedGroup{}
	for _, u := range src.units {
		cached[u.seen.Unit] = u
	}
	for _, g := range groups {
		g.Refused = src.fallback != nil && src.fallback.Refused(g.Spec.Name)
		for _, pure := range g.Merged(func(u *cloud.Unit) []string { return cached[u].placeholders }, time.Now()) {
			j := &mergedGroup{MergedGroup: pure}
			for _, twin := range pure.Twins {
				j.twins = append(j.twins, cached[twin])
			}
			mergedGroups[cached[pure.Spot]] = j
		}
	}
	return mergedGroups
}

// awaitsTwins reports whether one of the group's twins has never been read. Such a group is not offered yet: if the autoscaler saw only
// the spot unit, it would give up the places that the twin fills. The caller holds Server.mu.
func (src *source) awaitsTwins(g *fleet.Group) bool {
	return g != nil && slices.ContainsFunc(src.choice.twins[g.Name], func(id string) bool { return src.units[id] == nil })
}

// withTwins adds the twins' machines to a node group that has not been published yet. An on-demand machine whose place a spot machine has
// taken back counts in the size and in both bounds, as a roll's extra machines do.
func (g *nodeGroup) withTwins(j *mergedGroup) *nodeGroup {
	if j == nil {
		return g
	}
	state := *g.state
	state.Members = j.Members()
	state.Failed = slicesx.Count(state.Members, func(m cloud.Machine) bool { return m.State == cloud.Failed })
	g.merged, g.state, g.placeholders, g.size = j, &state, nil, g.size+j.Extra
	g.summary.MinSize, g.summary.MaxSize = max(g.summary.GetMinSize()+int32(j.Extra), 0), max(g.summary.GetMaxSize()+int32(j.Extra), 0)
	return g
}

// checkShrink refuses to give up places that on-demand machines fill. In the spot unit alone, those places look empty.
func (g *nodeGroup) checkShrink(by int) error {
	if g.merged != nil && by > len(g.merged.Open) {
		return status.Errorf(codes.FailedPrecondition, "%s cannot shrink by %d without losing a machine: it lacks only %d", g.id, by, len(g.merged.Open))
	}
	return nil
}

// deleteNodes removes each machine from the unit that has it: the node group's own unit, or one of its twins.
func (s *Server) deleteNodes(ctx context.Context, g *nodeGroup, providerIDs []string) error {
	if g.merged == nil {
		return s.release(ctx, g, providerIDs)
	}
	if i := slices.IndexFunc(providerIDs, g.merged.StandsBy); i >= 0 {
		return status.Errorf(codes.FailedPrecondition, "%s is about to take over from a machine of %s that is on fallback; try again when that has gone", providerIDs[i], g.id)
	}
	live := slicesx.Count(g.state.Members, func(m cloud.Machine) bool { return m.Exists() && slices.Contains(providerIDs, m.ProviderID) })
	if least := int(g.summary.GetMinSize()); live > 0 && g.size-live < least {
		return status.Errorf(codes.FailedPrecondition, "%s cannot shrink to %d: its min is %d", g.id, g.size-live, least)
	}
	own, onDemand := s.sortNodes(g, providerIDs)
	// Write to the spot unit first. It refuses ids that belong to no unit, and then no on-demand machine has been removed yet.
	if err := s.release(ctx, g, own); err != nil {
		return err
	}
	done := make(chan error, 1)
	crash.Go(func() { done <- s.deleteOnDemand(ctx, g, onDemand) })
	select {
	case err := <-done:
		return err
	case <-ctx.Done():
		return status.FromContextError(ctx.Err()).Err()
	}
}

// sortNodes splits the ids into those of each twin and the rest, which go to the spot unit.
func (s *Server) sortNodes(g *nodeGroup, providerIDs []string) (own []string, onDemand map[*unit][]string) {
	s.mu.Lock()
	defer s.mu.Unlock()
	onDemand = map[*unit][]string{}
	for _, id := range providerIDs {
		i := slices.IndexFunc(g.merged.twins, func(twin *unit) bool {
			_, isMember := memberOf(twin.seen.Unit, id)
			_, departed := twin.departed[id]
			return isMember || departed
		})
		if i < 0 {
			own = append(own, id)
		} else {
			onDemand[g.merged.twins[i]] = append(onDemand[g.merged.twins[i]], id)
		}
	}
	return own, onDemand
}

// pauseFallback stops spot fallback for the group until resume is called, so that it does not react between the caller's writes.
func (s *Server) pauseFallback(ctx context.Context, g *nodeGroup) (resume func(), err error) {
	s.mu.Lock()
	k := g.unit.source.fallback
	s.mu.Unlock()
	if k == nil || g.merged == nil {
		return func() {}, nil
	}
	resume, err = k.Pause(ctx, g.want.Group.Name)
	return resume, status.FromContextError(err).Err()
}

// deleteOnDemand removes machines from the twins, and then gives up their places in the spot unit. Once a removal has been
// sent, it finishes even if the caller stops waiting. If the process is killed between the two steps, the places are filled
// again, so no capacity is lost.
func (s *Server) deleteOnDemand(caller context.Context, g *nodeGroup, onDemand map[*unit][]string) error {
	if len(onDemand) == 0 {
		return nil
	}
	resume, err := s.pauseFallback(caller, g)
	if err != nil {
		return err
	}
	defer resume()
	ctx, removed := context.WithoutCancel(caller), 0
	for twin, providerIDs := range onDemand {
		// sent keeps the highest count of all attempts, because a retry may find that the first attempt removed the machines.
		sent := 0
		err := s.write(ctx, &nodeGroup{unit: twin}, func(now unitState) (change, error) {
			if err := caller.Err(); err != nil && sent == 0 {
				return change{}, err
			}
			c, err := remove(providerIDs)(now)
			sent = max(sent, len(c.machines))
			return c, err
		}, true)
		if err != nil {
			return err
		}
		removed += sent
	}
	return s.write(ctx, g, func(now unitState) (change, error) {
		twins := make([]*cloud.Unit, len(g.merged.twins))
		for i, twin := range g.merged.twins {
			twins[i] = twin.seen.Unit
		}
		return remove(spot.Vacated(now.unit, now.placeholders, twins, removed))(now)
	}, true)
}
