package serve

import (
	"context"
	"slices"

	"github.com/drover-project/drover/internal/cloud"
	"github.com/drover-project/drover/internal/cloud/limits"
	"github.com/drover-project/drover/internal/crash"
	"github.com/drover-project/drover/internal/drive"
	"github.com/drover-project/drover/internal/fallback"
	"github.com/drover-project/drover/internal/fleet"
	"github.com/drover-project/drover/internal/plan"
	"github.com/drover-project/drover/internal/ptr"
	"github.com/drover-project/drover/internal/rollout/spot"
	"github.com/drover-project/drover/internal/slicesx"
)

// fallbackRun is a source's fallback controller. It is replaced when the leadership term ends or the fleet file is reloaded.
type fallbackRun struct {
	*fallback.Controller
	fleet *fleet.Fleet
	ctx   context.Context
	stop  context.CancelFunc
}

// addSpot follows every unit of a spot group, because fallback needs them even if they are not offered to the autoscaler.
func (c *choice) addSpot(g *plan.MatchedGroup, watched map[*cloud.Unit]cloud.WatchedUnit) {
	warn := func(message, id, reason string) {
		c.remarks = append(c.remarks, remark{warning: true, message: message, id: id, reason: reason})
	}
	if g.Spec.HasFallback() && (spot.Group{Spec: g.Spec}).LacksCluster() {
		warn("nodes on fallback cannot be drained, and go only under --no-drain", g.Spec.Name, "its fleet has no kubernetes.context")
	}
	for _, m := range g.Matches {
		if m.Have != nil {
			id := watched[m.Have].ID
			if c.followed[id] = true; m.IsTwin() {
				c.twins[g.Spec.Name] = append(c.twins[g.Spec.Name], id)
			}
		} else if m.IsTwin() {
			warn("no spot fallback yet", g.Spec.Name, "the twin "+m.Name()+" was not found; run `drover apply`")
		}
	}
}

// fallbackGroups returns the spot groups that fallback may act on. The caller holds Server.mu.
func (src *source) fallbackGroups() []spot.Group {
	units := make([]*cloud.Unit, 0, len(src.units))
	for _, u := range src.units {
		// Skip unsupported units. If a unit's size counts weights, it does not tell how many machines are missing.
		if u.seen.UnsupportedReason == "" {
			units = append(units, u.seen.Unit)
		}
	}
	// Skip a group until all its twins have been read: an unread twin may already hold the machines that fallback.max allows.
	return slices.DeleteFunc(spot.Groups(src.fleet, units), func(g spot.Group) bool { return src.awaitsTwins(g.Spec) })
}

// answeringGroups is fallbackGroups without the units that the last list lacked. The caller holds Server.mu.
func (src *source) answeringGroups() []spot.Group {
	if !src.isPartial {
		return src.fallbackGroups()
	}
	groups := slicesx.Map(src.fallbackGroups(), func(g spot.Group) spot.Group {
		if !src.affect(g) {
			return g
		}
		return g.InOutage(src.unlisted)
	})
	return slices.DeleteFunc(groups, func(g spot.Group) bool { return len(g.Units) == 0 })
}

// fallBack starts the work that follows a refresh: a step of spot fallback, and a check of the arriving machines'
// Nodes. It waits for neither.
func (s *Server) fallBack(term context.Context, src *source) {
	s.mu.Lock()
	f, watcher, groups, arriving, k := src.fleet, src.watcher, src.answeringGroups(), src.arriving(), src.fallback
	s.mu.Unlock()
	if k != nil && (k.fleet != f || k.ctx.Err() != nil) {
		k.stop()
		k = nil
	}
	if len(groups)+len(arriving) == 0 {
		return
	}
	if k == nil {
		k = s.newFallbackRun(term, src, f, watcher)
		s.mu.Lock()
		src.fallback = k
		s.mu.Unlock()
	}
	k.Step(k.ctx, groups)
	if cluster := k.Driver.Cluster; cluster != nil && len(arriving) > 0 {
		crash.Go(func() { s.holdUnready(k.ctx, src, cluster, arriving) })
	}
}

func (s *Server) newFallbackRun(term context.Context, src *source, f *fleet.Fleet, watcher cloud.Watcher) *fallbackRun {
	k := &fallbackRun{fleet: f}
	// Urgent requests skip the rate limiter's queue. Otherwise a size could be written from a read that went stale in that queue.
	k.ctx, k.stop = context.WithCancel(limits.Urgent(term))
	k.Controller = &fallback.Controller{
		NoDrain: s.NoDrain,
		Driver: &drive.Driver{
			Provider: watcher, Pace: s.Pace,
			ReadSizes: func(ctx context.Context, r cloud.Resource) (*cloud.Unit, error) { return s.glance(ctx, src, r) },
		},
		Observe: func(event fallback.Event) {
			s.noteFallback(src.name, event)
			switch event.Action {
			case fallback.Removed, fallback.Withdrawn:
				_, _ = s.glance(k.ctx, src, event.Unit) // if this read fails, the next refresh shows the write
			case fallback.Replaced:
				src.wake() // if the launch fails, fallback must step in before the notice runs out
			}
		},
	}
	crash.Go(func() {
		defer k.stop()
		select {
		case <-src.stopped:
		case <-k.ctx.Done():
		}
	})
	if ptr.Deref(f.Kubernetes).Context != "" {
		cluster, err := s.Cluster(k.ctx, f)
		if err != nil {
			s.Log.Error("cluster not opened; machines stay on fallback", "source", src.name, "error", err)
		} else {
			k.Driver.Cluster = cluster
		}
	}
	return k
}

// glance reads a unit afresh and returns it from the cache, or nil if the unit is gone. It goes through the cache because the cache
// ignores a read that does not yet show the server's own writes.
func (s *Server) glance(ctx context.Context, src *source, r cloud.Resource) (*cloud.Unit, error) {
	s.mu.Lock()
	u := src.unitAt(r)
	s.mu.Unlock()
	if u == nil {
		return nil, nil
	}
	if err := s.look(ctx, u, false); cloud.KindOf(err) == cloud.NotFound {
		return nil, nil
	} else if err != nil {
		return nil, err
	}
	s.mu.Lock()
	defer s.mu.Unlock()
	return u.seen.Unit, nil
}

// unitAt returns the cached unit of a cloud resource, or nil. The caller holds Server.mu.
func (src *source) unitAt(r cloud.Resource) *unit {
	for _, u := range src.units {
		if u.seen.Resource == r {
			return u
		}
	}
	return nil
}
