package simulation

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"net/http"
	"strings"
	"sync/atomic"
	"time"

	"github.com/drover-project/drover/internal/apply"
	"github.com/drover-project/drover/internal/cloud"
	"github.com/drover-project/drover/internal/fleet"
	"github.com/drover-project/drover/internal/lock"
	"github.com/drover-project/drover/internal/output"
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

// run is one process of drover. This file alone knows the planner and the
// executor: all others see what the run sends and prints.
type run struct {
	*world
	id      int
	file    file
	options plan.Options
	pace    cloud.Pace
	// network is the run itself, unless a test puts something in between.
	network http.RoundTripper
	// bug is planted in its engine, if set.
	bug *bug
	// kill ends the process at once, and ctx with it. interrupt is Ctrl-C, after which it may still use the network.
	ctx, signalled  context.Context
	kill, interrupt context.CancelFunc

	// replaces names the machines of a `drover replace`, and rolls makes it a `drover roll`.
	replaces []string
	rolls    bool
	// planOnly makes it stop at the prompt.
	planOnly bool
	// locks makes it take the fleet's lock. Most runs do not, since the engine must be safe without.
	locks bool
	// planned and closed are called once the plan and the closing line are printed.
	planned, closed func()
	plan            *printedPlan
	closing         closing
	err             error
	ended           atomic.Bool
}

func (w *world) newRun(id int, f file) *run {
	r := &run{world: w, id: id, file: f, pace: pace, options: plan.Options{Prune: true, NoDrain: !f.drains()}, planned: func() {}, closed: func() {}}
	r.network = r
	r.ctx, r.kill = context.WithCancel(context.Background())
	r.signalled, r.interrupt = context.WithCancel(r.ctx)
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
	options := cloud.Options{Endpoint: endpoint, Transport: r.network, Pace: r.pace, Preview: r.planOnly}
	var locks []*lock.Lock
	if r.locks {
		store, err := platform.OpenLock(r.signalled, load(r.file), options)
		if err != nil {
			return err
		}
		locks = append(locks, &lock.Lock{Fleet: r.file.name, Store: store, Own: lock.Lease{Token: fmt.Sprint("run-", r.id)}, Pace: r.pace})
	}
	held, ctx := lock.NewSet(r.signalled, locks, longestRun, func(string) {})
	var (
		executor *apply.Executor
		p        *plan.Plan
	)
	err := held.Plan(ctx, func() (needs []*lock.Lock, err error) {
		if executor, p, err = r.prepare(ctx, options); err == nil && len(p.Steps()) > 0 {
			needs = locks
		}
		return needs, err
	})
	if err == nil {
		err = r.carryOut(ctx, executor, p)
	}
	return errors.Join(err, held.Release(r.signalled, nil))
}

func (r *run) prepare(ctx context.Context, options cloud.Options) (*apply.Executor, *plan.Plan, error) {
	executor, err := newExecutor(ctx, r.file, r.options, options)
	if err != nil {
		return nil, nil, err
	}
	if r.file.hasCluster {
		executor.Cluster, executor.Planner.HasCluster = clusterClient{r}, true
	}
	if r.bug != nil {
		r.bug.plant(executor)
	}
	var p *plan.Plan
	switch {
	case r.rolls:
		p, err = executor.PrepareRoll(ctx)
	case r.replaces != nil:
		p, _, err = executor.PrepareReplace(ctx, r.replaces)
	default:
		p, err = executor.Prepare(ctx)
	}
	if err == nil {
		executor.Preflight(ctx, p)
	}
	return executor, p, err
}

func (r *run) carryOut(ctx context.Context, executor *apply.Executor, p *plan.Plan) (err error) {
	plans := output.Plans{p}
	if err := plans.Refusal(); err != nil {
		return fmt.Errorf("refused: %w", err)
	}
	shown := reread(plans.JSON(nil, nil, nil))
	if err := r.print(func() { r.plan = shown; r.planned() }); err != nil || r.planOnly {
		return err
	}
	if err := r.submit(ctx, &request{run: r, kind: atPrompt, text: "the prompt", do: func() {}}); err != nil {
		return err
	}

	results := output.Results{executor.Run(ctx, accept.AsPlanned(p))}
	if r.closing, err = parseClosing(results.Text()); err != nil {
		panic(err)
	}
	if err := r.print(r.closed); err != nil || r.closing.done {
		return err
	}
	return errors.New("not done: " + strings.Join(results.Problems(), "; "))
}

// print lets the referee read what the run has printed, in its turn among the requests.
func (r *run) print(read func()) error {
	return r.submit(r.ctx, &request{run: r, kind: toTerminal, text: "print", do: read})
}

// reread passes a plan through its JSON.
func reread(plan output.PlanJSON) *printedPlan {
	shown := &printedPlan{printed: time.Now()}
	text, err := json.Marshal(plan)
	if err := errors.Join(err, json.Unmarshal(text, shown)); err != nil {
		panic(err)
	}
	return shown
}

func load(f file) *fleet.Fleet {
	fleets, report := platform.Load([]string{"-"}, strings.NewReader(f.String()))
	if report.Failed() {
		panic(fmt.Sprint(f, report.Diagnostics()))
	}
	return fleets[0]
}

func newExecutor(ctx context.Context, f file, planning plan.Options, options cloud.Options) (*apply.Executor, error) {
	loaded := load(f)
	provider, err := platform.Open(ctx, loaded, options)
	return &apply.Executor{Provider: provider, Planner: &plan.Planner{Fleet: loaded, Differ: provider, Options: planning}, Pace: options.Pace}, err
}

// applyWith applies a file that has changes, over a network of the caller's.
func applyWith(w *world, f file, options cloud.Options) {
	ctx := w.t.Context()
	executor, err := newExecutor(ctx, f, plan.Options{}, options)
	w.must(err)
	p, err := executor.Prepare(ctx)
	w.must(err)
	steps := len(reread(output.Plans{p}.JSON(nil, nil, nil)).Steps)
	results := output.Results{executor.Run(ctx, accept.AsPlanned(p))}
	if problems := results.Problems(); len(problems) > 0 || steps < len(f.groups) {
		w.t.Fatalf("%d steps for %d groups end with %q", steps, len(f.groups), problems)
	}
}
