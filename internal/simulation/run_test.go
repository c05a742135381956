package simulation

import (
	"context"
	"errors"
	"fmt"
	"strings"
	"sync/atomic"
	"time"

	"github.com/drover-project/drover/internal/apply"
	"github.com/drover-project/drover/internal/cloud"
	"github.com/drover-project/drover/internal/fleet"
	"github.com/drover-project/drover/internal/plan"
	"github.com/drover-project/drover/internal/platform"
	"github.com/drover-project/drover/internal/testkit/accept"
)

// pace is a real cloud's without jitter, so that a history replays.
var pace = func() cloud.Pace {
	p := cloud.CloudPace
	p.Jitter = 0
	return p
}()

// run is one process of drover.
type run struct {
	*world
	id      int
	file    file
	options plan.Options
	pace    cloud.Pace
	ctx     context.Context
	kill    context.CancelFunc

	// approve sees the plan, and says whether to carry it out.
	approve func(*run) bool
	plan    *plan.Plan
	result  *apply.Result
	err     error
	ended   atomic.Bool
}

func (w *world) newRun(id int, f file) *run {
	r := &run{world: w, id: id, file: f, pace: pace, options: plan.Options{Prune: true, NoDrain: !f.drains()}, approve: func(*run) bool { return true }}
	r.ctx, r.kill = context.WithCancel(context.Background())
	return r
}

func (r *run) start() {
	go func() {
		defer r.nudge()
		defer r.ended.Store(true)
		r.err = r.apply()
	}()
}

// finish runs it alone.
func (r *run) finish() error {
	r.start()
	r.serve(func() bool { return !r.ended.Load() })
	r.kill()
	return r.err
}

func (r *run) apply() error {
	fleets, report := platform.Load([]string{"-"}, strings.NewReader(r.file.String()))
	if report.Failed() {
		panic(fmt.Sprint(r.file, report.Diagnostics()))
	}
	executor, err := r.open(fleets[0])
	if err != nil {
		return err
	}
	if r.plan, err = apply.Prepare(r.ctx, executor.Provider, executor.Planner); err != nil {
		return err
	}
	if executor.Preflight(r.ctx, r.plan); len(r.plan.Refusals) > 0 {
		return fmt.Errorf("refused: %s", r.plan.Refusals)
	}
	approved := false
	if err := r.submit(r.ctx, &request{run: r, text: "approve", do: func() { approved = r.approve(r) }}); err != nil || !approved {
		return err
	}
	r.result = executor.Run(r.ctx, accept.AsPlanned(r.plan))
	errs := []error{r.result.SweepErr, r.ctx.Err()}
	for _, o := range r.result.Outcomes {
		if o.Err != nil {
			errs = append(errs, fmt.Errorf("%s: %w", o.Unit.Name(), o.Err))
		}
	}
	return errors.Join(errs...)
}

func (r *run) open(f *fleet.Fleet) (*apply.Executor, error) {
	provider, err := platform.Open(r.ctx, f, cloud.Options{Endpoint: endpoint, Transport: r, Pace: r.pace})
	executor := &apply.Executor{Provider: provider, Planner: &plan.Planner{Fleet: f, Differ: provider, Options: r.options}, Pace: r.pace}
	if r.file.hasCluster {
		executor.Cluster, executor.Planner.HasCluster = clusterClient{r}, true
	}
	return executor, err
}

// rest lets the cloud go on by itself. A node joins when it is first seen, so those
// that come meanwhile are looked at in time to be Ready.
func (w *world) rest(d time.Duration) {
	if d > joinTime {
		time.Sleep(d - joinTime)
		w.survey()
	}
	time.Sleep(min(d, joinTime))
	w.survey()
}
