// Package apply carries out plans: it orders the steps, checks each against a
// fresh read, retries, and waits for the machines.
package apply

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"sync"
	"sync/atomic"
	"time"

	"golang.org/x/sync/semaphore"

	"github.com/drover-project/drover/internal/cloud"
	"github.com/drover-project/drover/internal/fleet"
	"github.com/drover-project/drover/internal/nodes"
	"github.com/drover-project/drover/internal/plan"
)

const (
	// concurrency bounds the units that are changed or deleted at once.
	concurrency = 20
	// newUnitsPerPlace are made in the place of one of those: they put no machine at risk.
	newUnitsPerPlace = 5
	mostReads        = 40
)

// Executor applies one fleet's plan.
type Executor struct {
	Provider cloud.Provider
	// Cluster is nil without access to one.
	Cluster nodes.Cluster
	Planner *plan.Planner
	Pace    cloud.Pace
	// Slack is how many machines may be lost beyond what the plan says.
	Slack *Slack
	// Timeout, if not 0, replaces every group's rollout.timeout.
	Timeout time.Duration
	// Observe hears of progress, from many goroutines. It may be nil.
	Observe func(Event)

	reads, writes *semaphore.Weighted
	// clusterMayBeDown means that this run makes or replaces the cluster's own API servers.
	clusterMayBeDown bool
	// moved is when any unit last got a step further. Units that queue behind
	// each other are not out of time while the queue moves.
	moved atomic.Pointer[time.Time]
}

// Run carries out the plan as far as it can. A group that fails does not stop
// the others. When ctx ends, no further write is started.
func (e *Executor) Run(ctx context.Context, p *plan.Plan) *Result {
	e.reads, e.writes = semaphore.NewWeighted(mostReads), semaphore.NewWeighted(concurrency*newUnitsPerPlace)
	e.clusterMayBeDown = changesControlPlane(p)
	result := &Result{Plan: p}
	var controlPlanes, early, late, leaving [][]*Outcome
	for _, g := range p.Groups {
		outcomes, capacity := make([]*Outcome, len(g.Units)), newCapacity(g)
		for i, u := range g.Units {
			outcomes[i] = &Outcome{Unit: u, Pending: u.Steps, Last: u.Have, spec: g.Spec, capacity: capacity, standIns: g.StandIns(u)}
		}
		result.Outcomes = append(result.Outcomes, outcomes...)
		if g.MachineCounts().Replaced > 0 {
			result.Capacities = append(result.Capacities, capacity)
		}
		switch {
		case g.Spec == nil:
			leaving = append(leaving, outcomes)
		case g.Spec.Role == fleet.ControlPlane && g.MachineCounts().Replaced > 0:
			controlPlanes = append(controlPlanes, outcomes) // no node can be drained while its API server is away
		case slices.ContainsFunc(g.Units, func(u *plan.Unit) bool { return u.ApplyLast }):
			late = append(late, outcomes)
		default:
			early = append(early, outcomes)
		}
	}
	for _, phase := range [][][]*Outcome{controlPlanes, early, late} {
		inParallel(phase, func(g []*Outcome) { e.runGroup(ctx, g, nil) })
	}
	if len(leaving) > 0 {
		// A group that has left the file may have been renamed, so it goes only
		// while the others run.
		blocker := e.firstUnsound(ctx, result.Outcomes)
		inParallel(leaving, func(g []*Outcome) { e.runGroup(ctx, g, blocker) })
	}
	if ctx.Err() == nil {
		result.SweepErr = e.sweep(ctx, p)
	}
	if result.Interrupted = ctx.Err() != nil; result.Interrupted {
		result.SweepErr = nil
	}
	return result
}

func changesControlPlane(p *plan.Plan) bool {
	return slices.ContainsFunc(p.Groups, func(g *plan.Group) bool {
		return g.Spec != nil && g.Spec.Role == fleet.ControlPlane && len(g.Steps()) > 0
	})
}

func (e *Executor) newRun(o *Outcome) *unitRun {
	return &unitRun{Executor: e, Outcome: o, approvedLoss: o.Unit.Lost, slack: e.Slack, target: o.Unit.Target}
}

// complete takes a unit through all its steps, and waits for its machines.
func (r *unitRun) complete(ctx context.Context) error {
	if len(r.Unit.Steps) > 0 || r.Unit.Handover != nil {
		if err := r.change(ctx); err != nil {
			return err
		}
	}
	if err := r.wait(ctx); err != nil {
		return err
	}
	r.settleLoss()
	return r.checkEnd()
}

// change sends the unit's writes, and then replaces the machines that they have outdated.
func (r *unitRun) change(ctx context.Context) error {
	rolls := r.Unit.Has(cloud.Roll)
	// An updater that a killed run left on would spread the next template with no canary.
	if rolls && (r.Planner.NoRoll || retemplates(r.Unit.Steps) && r.Unit.Have.CloudUpdaterActive) {
		if err := r.stopUpdater(ctx); err != nil {
			return err
		}
	}
	if err := r.write(ctx); err != nil || !rolls || r.Planner.NoRoll {
		return err
	}
	if err := r.roll(ctx); err != nil || !r.shrinkPutOff {
		return err
	}
	return r.write(ctx)
}

func (e *Executor) finish(ctx context.Context, o *Outcome, err error) {
	_, held := errors.AsType[*heldError](err)
	_, refused := errors.AsType[*LossError](err)
	switch o.Err = err; {
	case err == nil:
		o.State = Done
	case refused:
		o.State = Refused
	case ctx.Err() != nil:
		o.State, o.Err = Interrupted, ctx.Err()
	case held:
		o.State = Held
	default:
		o.State = Failed
	}
	e.emit(Event{Kind: Finished, Unit: o.Unit, Outcome: o})
}

func (e *Executor) emit(event Event) {
	if e.Observe != nil {
		e.Observe(event)
	}
}

// timeout returns how long a unit may take, and whether the user spelt it out.
func (e *Executor) timeout(spec *fleet.Group) (limit time.Duration, explicit bool) {
	switch {
	case e.Timeout > 0:
		return e.Timeout, true
	case spec != nil && spec.Rollout.Timeout != nil:
		return spec.Rollout.Timeout.Duration, true
	}
	return fleet.DefaultTimeout, false
}

type heldError struct{ blocker string }

func (e *heldError) Error() string {
	return fmt.Sprintf("its machines stay, because %s is not running as planned", e.blocker)
}

func inParallel[T any](items []T, do func(T)) {
	var wg sync.WaitGroup
	for _, item := range items {
		wg.Go(func() { do(item) })
	}
	wg.Wait()
}
