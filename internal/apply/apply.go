// Package apply runs a plan: it refuses a loss that was not accepted, puts the groups
// and their units in order, has package drive carry out each, and counts the result.
package apply

import (
	"cmp"
	"context"
	"slices"
	"time"

	"github.com/drover-project/drover/internal/cloud"
	"github.com/drover-project/drover/internal/crash"
	"github.com/drover-project/drover/internal/drive"
	"github.com/drover-project/drover/internal/fleet"
	"github.com/drover-project/drover/internal/nodes"
	"github.com/drover-project/drover/internal/plan"
	"github.com/drover-project/drover/internal/rollout"
	"github.com/drover-project/drover/internal/slicesx"
)

// Executor applies one fleet's plan.
type Executor struct {
	Provider cloud.Provider
	// Cluster is nil without access to one.
	Cluster nodes.Cluster
	Planner *plan.Planner
	Pace    cloud.Pace
	// Timeout, if not 0, replaces every group's rollout.timeout.
	Timeout time.Duration
	// FailFast starts nothing new once a unit of any fleet in the run has failed.
	FailFast bool
	// Parallel is how many node groups of one cluster may replace machines at once. 0 means 1.
	Parallel int
	// Observe is called with progress events, from many goroutines. It may be nil.
	Observe func(Event)
	// Decide is as in drive.Driver.
	Decide func(rollout.Strategy, rollout.View, *rollout.Memory) rollout.Decision
}

// run is one call of Run.
type run struct {
	*Executor
	driver *drive.Driver
	stages *stages
	// clusterMayBeDown means that the run makes or replaces the cluster's own API servers.
	clusterMayBeDown bool
}

// Run carries out an accepted plan as far as it can. A group that fails does not
// stop the others. When ctx ends, no further step is started.
func (e *Executor) Run(ctx context.Context, accepted Accepted) *Result {
	p := accepted.plan
	r := &run{Executor: e, stages: accepted.stages, clusterMayBeDown: changesControlPlane(p), driver: &drive.Driver{
		Provider: e.Provider, Cluster: e.Cluster, Owner: cloud.NewOwner(p.Fleet), Pace: e.Pace, ExtraLoss: accepted.extraLoss, Decide: e.Decide,
	}}
	if shared := r.stages.reads; shared != nil {
		r.driver.Share = func(ctx context.Context) context.Context { return shared.WhileWriting(ctx, p.Fleet) }
	}
	groups := slicesx.Map(p.Groups, r.newGroup)
	var (
		inPhase              [phases][]*group
		leaving, leavingLate []*group
	)
	for _, g := range groups {
		switch phase := phaseOf(g.Group); {
		case g.Spec != nil:
			phase = r.stages.of[g.Spec].phase
			fallthrough
		case e.Planner.Destroy:
			inPhase[phase] = append(inPhase[phase], g)
		case phase == phaseLate:
			leavingLate = append(leavingLate, g)
		default:
			leaving = append(leaving, g)
		}
	}
	var finished []*task
	for _, phase := range inPhase {
		inParallel(phase, func(g *group) { g.runInTurn(ctx) })
		for _, g := range phase {
			finished = append(finished, g.tasks...)
		}
	}
	for _, leaving := range [][]*group{leaving, leavingLate} {
		if len(leaving) == 0 {
			continue
		}
		// A group that has left the file may only have been renamed, or moved to another fleet of this run.
		// So it is deleted only while the other groups serve.
		blocker := r.stages.awaitOtherFleets(ctx, p.Fleet)
		if blocker == nil {
			blocker = firstNotServing(ctx, finished)
		}
		for _, g := range groups {
			if unknown := g.Unconfirmed(false); len(unknown) > 0 && g.Spec != nil {
				blocker = cmp.Or[error](blocker, &rollout.HeldError{Peer: unknown[0].Name()})
			}
		}
		inParallel(leaving, func(g *group) {
			if blocker == nil {
				g.heirs = r.stages.heirsOf(g)
			}
			g.run(ctx, finished, blocker)
		})
	}

	result := &Result{Plan: p}
	if ctx.Err() == nil && r.whyNotToStart() == nil {
		result.SweepErr = r.sweep(ctx, p)
	}
	if result.Interrupted = ctx.Err() != nil; result.Interrupted {
		result.SweepErr = nil
	}
	for _, g := range groups {
		result.add(g)
	}
	return result
}

// whyNotToStart is nil unless the run is to start nothing new.
func (r *run) whyNotToStart() error {
	if r.FailFast && r.stages.failed.Load() {
		return errFailFast
	}
	return nil
}

func changesControlPlane(p *plan.Plan) bool {
	return slices.ContainsFunc(p.Groups, func(g *plan.Group) bool {
		return g.Spec != nil && g.Spec.Role == fleet.ControlPlane && len(g.Steps()) > 0
	})
}

// sweep deletes the dependencies that nothing uses now.
func (r *run) sweep(ctx context.Context, p *plan.Plan) error {
	lingered := slices.ContainsFunc(p.Groups, func(g *plan.Group) bool {
		return slices.ContainsFunc(g.Units, func(u *plan.Unit) bool { return u.Have != nil && rollout.Lingers(u.Have) })
	})
	if p.ByHand || len(p.Steps()) == 0 && !lingered {
		return nil
	}
	hooks := drive.Hooks{Sending: func(a rollout.Action) { r.emit(Event{Kind: Writing, Step: a.Step}) }}
	return r.driver.NewTask(plan.Approval{Sweeps: true}, r.timeout(nil), hooks).Run(ctx, rollout.Sweep{Plan: p, Planner: r.Planner})
}

func (e *Executor) emit(event Event) {
	if e.Observe != nil {
		e.Observe(event)
	}
}

func (e *Executor) timeout(spec *fleet.Group) drive.Timeout {
	switch {
	case e.Timeout > 0:
		return drive.Timeout{Limit: e.Timeout, Explicit: true}
	case spec != nil && spec.Rollout.Timeout != nil:
		return drive.Timeout{Limit: spec.Rollout.Timeout.Duration, Explicit: true}
	}
	return drive.Timeout{Limit: e.Planner.Fleet.DefaultTimeout()}
}

// warmup returns how old a group's machines must be to count as serving. It is 0 unless machines are replaced. Without
// cluster access a control plane gets a default warm-up, because no Node can show that a member has rejoined.
func (e *Executor) warmup(g *plan.Group) time.Duration {
	switch {
	case g.Spec == nil || g.MachineCounts().Replaced == 0:
		return 0
	case g.Spec.Role == fleet.ControlPlane && e.Cluster == nil:
		return g.Spec.Rollout.Warmup.Or(e.Pace.Warmup)
	}
	return g.Spec.Rollout.Warmup.Or(0)
}

// seesNodes reports whether the unit's Nodes are read. They are not for a unit that is deleted with no drain, so that such a
// deletion works without the cluster.
func (e *Executor) seesNodes(g *plan.Group, u *plan.Unit) bool {
	isBastion := g.Spec != nil && g.Spec.Role == fleet.Bastion
	return e.Cluster != nil && !isBastion && (u.Want != nil || u.Drained)
}

// pastInterruption returns a context for the few requests that follow an interruption.
func pastInterruption(ctx context.Context) (context.Context, context.CancelFunc) {
	const mostDelay = 5 * time.Second
	if ctx.Err() == nil {
		return ctx, func() {}
	}
	return context.WithTimeout(context.WithoutCancel(ctx), mostDelay)
}

func inParallel[T any](items []T, do func(T)) {
	var workers crash.WaitGroup
	for _, item := range items {
		workers.Go(func() { do(item) })
	}
	workers.Wait()
}
