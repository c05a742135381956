package apply

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"
	"sync"
	"sync/atomic"

	"github.com/drover-project/drover/internal/cloud"
	"github.com/drover-project/drover/internal/drive"
	"github.com/drover-project/drover/internal/fleet"
	"github.com/drover-project/drover/internal/plan"
	"github.com/drover-project/drover/internal/rollout"
	"github.com/drover-project/drover/internal/slicesx"
)

// The phases of a fleet's run, in order.
const (
	// phaseControlPlanes is first, because no node can be drained while the API server is down.
	phaseControlPlanes = iota
	phaseEarly
	phaseLate
	phases
)

// stages are what the fleets of one run share: the order of rollout.after, their lists, and whether anything has failed.
type stages struct {
	// of holds every group that is planned and in its file.
	of     map[*fleet.Group]*groupStage
	failed atomic.Bool
	// clusters holds the *turns of each cluster.
	clusters sync.Map
	// reads is nil in a run of one fleet.
	reads *cloud.SharedReads
}

// groupStage is one group's place in that order.
type groupStage struct {
	// phase is never earlier than the phase of a group that this one follows. Otherwise the two groups could deadlock.
	phase    int
	hasSteps bool
	ended    chan struct{}
	// These are set before ended is closed. blocker says why a later group may not go on.
	blocker error
	serving []rollout.Peer
	senders []string
	run     *run
}

func newStages(plans []*plan.Plan) *stages {
	s, planned := &stages{of: map[*fleet.Group]*groupStage{}}, map[*fleet.Group]*plan.Group{}
	if len(plans) > 1 {
		s.reads = &cloud.SharedReads{}
	}
	for _, p := range plans {
		for _, g := range p.Groups {
			if g.Spec != nil {
				planned[g.Spec] = g
			}
		}
	}
	var place func(*plan.Group) *groupStage
	place = func(g *plan.Group) *groupStage {
		if s.of[g.Spec] == nil {
			own := &groupStage{phase: phaseOf(g), hasSteps: len(g.Steps()) > 0, ended: make(chan struct{})}
			for _, earlier := range g.After {
				if planned[earlier] != nil {
					own.phase = max(own.phase, place(planned[earlier]).phase)
				}
			}
			s.of[g.Spec] = own
		}
		return s.of[g.Spec]
	}
	for _, g := range planned {
		place(g)
	}
	return s
}

func phaseOf(g *plan.Group) int {
	switch {
	case g.Spec != nil && g.Spec.Role == fleet.ControlPlane && g.MachineCounts().Replaced > 0:
		return phaseControlPlanes
	case slices.ContainsFunc(g.Units, func(u *plan.Unit) bool { return u.ApplyLast }):
		return phaseLate
	}
	return phaseEarly
}

// NotStartedError says why a unit was left as it is.
type NotStartedError struct{ Why string }

func (e *NotStartedError) Error() string { return "it was not started, because " + e.Why }

var errFailFast = &NotStartedError{Why: "something else has failed, and the run has --fail-fast"}

// runInTurn runs a group once the groups that it follows are done and still serve. A group with no steps changes nothing, so
// it runs even if an earlier group has failed, and passes that failure on to later groups.
func (g *group) runInTurn(ctx context.Context) {
	blocker := g.awaitEarlier(ctx)
	if blocker == nil && g.Spec != nil && g.Spec.IsWorker() && g.MachineCounts().Replaced > 0 {
		defer g.takeTurn(ctx)()
	}
	if len(g.Steps()) > 0 {
		g.run(ctx, nil, blocker)
	} else {
		g.run(ctx, nil, nil)
	}
	own := g.parent.stages.of[g.Spec]
	if own == nil {
		return
	}
	own.blocker, own.serving, own.run = cmp.Or(blocker, g.whyNotDone()), peersIn(g.tasks), g.parent
	own.senders = g.senders()
	close(own.ended)
}

func (g *group) awaitEarlier(ctx context.Context) error {
	stages, hasSteps := g.parent.stages, len(g.Steps()) > 0
	earlier := slicesx.Filter(g.After, func(spec *fleet.Group) bool { return stages.of[spec] != nil })
	for i, spec := range earlier {
		if hasSteps {
			g.announceWait(spec, stages.of[spec])
		}
		if err := stages.await(ctx, earlier[i:i+1]); err != nil {
			return err
		}
	}
	if !hasSteps {
		return nil
	}
	return stages.checkServing(ctx, earlier)
}

// awaitOtherFleets waits until the groups of the run's other fleets have ended. It returns an error unless all are done and still serve.
// No such group waits for a deletion, so this cannot deadlock.
func (s *stages) awaitOtherFleets(ctx context.Context, own *fleet.Fleet) error {
	others := s.groupsOutside(own)
	if err := s.await(ctx, others); err != nil {
		return err
	}
	// Reading every group again would slow a large estate. One with no steps is read only if it is an heir.
	return s.checkServing(ctx, slicesx.Filter(others, func(g *fleet.Group) bool { return s.of[g].hasSteps }))
}

// groupsOutside returns the groups of the run's other fleets, in name order.
func (s *stages) groupsOutside(own *fleet.Fleet) []*fleet.Group {
	others := slicesx.Filter(slices.Collect(maps.Keys(s.of)), func(g *fleet.Group) bool { return g.Fleet != own })
	slices.SortFunc(others, func(a, b *fleet.Group) int { return strings.Compare(a.FullName(), b.FullName()) })
	return others
}

// await waits for the groups to end, and returns the first reason why a later group may not go on.
func (s *stages) await(ctx context.Context, groups []*fleet.Group) error {
	for _, g := range groups {
		select {
		case <-ctx.Done():
			return ctx.Err()
		case <-s.of[g].ended:
		}
		if blocker := s.of[g].blocker; blocker != nil {
			return blocker
		}
	}
	return nil
}

// checkServing reads groups that have ended once more, since that may have been long ago.
func (s *stages) checkServing(ctx context.Context, groups []*fleet.Group) error {
	for _, g := range groups {
		if err := s.of[g].checkServing(ctx); err != nil {
			return &NotStartedError{Why: fmt.Sprintf("%s no longer serves: %v", g.FullName(), err)}
		}
	}
	return nil
}

func (g *group) announceWait(earlier *fleet.Group, before *groupStage) {
	select {
	case <-before.ended:
	default:
		g.parent.emit(Event{Kind: Queued, Unit: g.Units[slices.IndexFunc(g.Units, func(u *plan.Unit) bool { return len(u.Steps) > 0 })], After: earlier})
	}
}

// checkServing waits until the group's units serve. It uses new tasks, because several later groups may call it at once.
func (s *groupStage) checkServing(ctx context.Context) error {
	errs := make([]error, len(s.serving))
	inParallel(s.serving, func(peer rollout.Peer) {
		planned, at := *peer.Unit.Unit, slices.IndexFunc(s.serving, func(other rollout.Peer) bool { return other.Resource == peer.Resource })
		planned.Target, peer.Unit.Unit = peer.Target, &planned
		errs[at] = s.run.driver.NewTask(plan.Approval{}, s.run.timeout(peer.InGroup.Spec), drive.Hooks{}).Run(ctx, rollout.Await{Unit: peer.Unit, AsPeer: true})
	})
	return errors.Join(errs...)
}

// whyNotDone returns nil if later groups may follow this one.
func (g *group) whyNotDone() error {
	// A stranded group cannot leave the zone that is being evacuated, and must not keep the others there.
	hasUnknownUnits := len(g.Unconfirmed(false)) > 0 && !g.Stranded
	if hasUnknownUnits || slices.ContainsFunc(g.tasks, func(t *task) bool { return t.firstFailed() != nil }) {
		return &NotStartedError{Why: g.Spec.FullName() + " is not done"}
	}

	return nil
}
