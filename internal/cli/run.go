package cli

import (
	"cmp"
	"context"
	"errors"
	"maps"
	"os"
	"runtime/debug"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/spf13/cobra"

	"github.com/drover-project/drover/internal/apply"
	"github.com/drover-project/drover/internal/cloud"
	"github.com/drover-project/drover/internal/crash"
	"github.com/drover-project/drover/internal/fleet"
	"github.com/drover-project/drover/internal/lock"
	"github.com/drover-project/drover/internal/output"
)

// runFlags are shared by the commands that write.
type runFlags struct {
	yes, failFast bool
	loss          lossFlags
	lock          lockFlags
	timeout       time.Duration
	parallel      positive
}

func (f *runFlags) addTo(cmd *cobra.Command) {
	cmd.Flags().BoolVarP(&f.yes, "yes", "y", false, "do not ask")
	cmd.Flags().BoolVar(&f.failFast, "fail-fast", false, "start nothing new after a failure")
	cmd.Flags().DurationVar(&f.timeout, "timeout", 0, "how long to wait for machines, in place of rollout.timeout")
	f.parallel = 1
	cmd.Flags().Var(&f.parallel, "parallel", "how many node groups of one cluster may replace machines at once")
	f.loss.addTo(cmd)
	f.lock.addTo(cmd)
}

// positive is an integer flag that must be at least 1.
type positive int

func (p *positive) String() string { return strconv.Itoa(int(*p)) }
func (*positive) Type() string     { return "N" }

func (p *positive) Set(text string) error {
	n, err := strconv.Atoi(text)
	if *p = positive(n); err != nil || n < 1 {
		return errors.New("it must be a whole number of at least 1")
	}
	return nil
}

// run is one command that writes: it plans, gets the plans approved and carries them out.
type run struct {
	*app
	runFlags
	question string
	destroys bool
	plan     func() ([]job, error)

	locks map[*fleet.Fleet]*lock.Lock
	held  *lock.Set
	// spent are the locks of the fleets that this run destroyed. release deletes them from the cloud instead of freeing them.
	spent []*lock.Lock
}

// underLocks plans, gets approval and carries out the plans while it holds the lock of each fleet that changes.
//
// With --yes, the final plan is made under the locks. Otherwise the locks are taken only after the user has confirmed, so that
// an open prompt blocks no other run. If another run holds one of them at that point, the plan is made and shown again.
func (r *run) underLocks(ctx context.Context, fleets []*fleet.Fleet, options cloud.Options) (err error) {
	if r.timeout < 0 || r.lock.timeout < 0 {
		return errors.New("a timeout cannot be negative")
	}
	if r.lock.on {
		if r.locks, err = openLocks(ctx, fleets, options, r.lock.command); err != nil {
			return err
		}
	}
	var writing context.Context
	r.held, writing = lock.NewSet(ctx, slices.Collect(maps.Values(r.locks)), r.lock.timeout, func(line string) { r.note(output.Plain(line) + "\n") })
	defer r.release(ctx)
	for {
		var jobs []job
		if err := r.held.Plan(ctx, func() (needs []*lock.Lock, err error) {
			if jobs, err = r.plan(); err != nil {
				return nil, err
			}
			if _, refusal := r.accept(jobs); refusal == nil && r.yes {
				needs = r.locksFor(ctx, jobs)
			}
			return needs, nil
		}); err != nil {
			return err
		}
		accepted, err := r.approve(ctx, jobs)
		if err != nil {
			return r.report(jobs, nil, err)
		}
		waited, err := r.held.Take(ctx, r.locksFor(ctx, jobs))
		if err != nil {
			return err
		}
		if !waited {
			results := r.execute(writing, jobs, accepted)
			return r.report(jobs, results, verdictOf(results, lostLock(writing)))
		}
		r.release(ctx)
		r.note("Another run has had the lock since this plan, so here is a fresh one.\n\n")
	}
}

// locksFor returns the locks of the fleets that the jobs will write to.
func (r *run) locksFor(ctx context.Context, jobs []job) (locks []*lock.Lock) {
	for _, j := range jobs {
		l := r.locks[j.plan.Fleet]
		if l != nil && (len(j.plan.Steps()) > 0 || r.destroysWhole(j) && isLeftOver(ctx, l)) {
			locks = append(locks, l)
		}
	}
	return locks
}

// isLeftOver reports whether the lock's resource exists. A destroy that was interrupted after its last step leaves only that
// behind, and the next destroy must take the lock in order to delete it.
func isLeftOver(ctx context.Context, l *lock.Lock) bool {
	entry, err := l.Read(ctx)
	return err == nil && entry.Version != ""
}

func (r *run) destroysWhole(j job) bool { return r.destroys && len(j.executor.Planner.Groups) == 0 }

func (r *run) release(ctx context.Context) {
	if err := r.held.Release(ctx, r.spent); err != nil {
		r.note("Warning: " + output.Plain(err.Error()) + "\n")
	}
}

// accept refuses plans whose costs the flags do not cover.
func (r *run) accept(jobs []job) ([]apply.Accepted, error) {
	plans := plansOf(jobs)
	loss := r.loss
	for _, j := range jobs {
		if j.saved != nil {
			// --max-loss limits all runs of a saved plan together, so what earlier runs have lost is deducted.
			loss.max.n = max(loss.max.n-j.saved.PastLoss(j.plan), 0)
		}
	}
	accepted, err := loss.accept(plans)
	for _, j := range jobs {
		// With a saved plan, --allow-loss accepts only the loss that the saved plan showed.
		if j.saved != nil && err == nil && !r.loss.max.set {
			if grown := j.saved.GrownLoss(j.plan); grown != nil {
				err = &exitError{code: exitLoss, err: grown}
			}
		}
	}
	return accepted, cmp.Or(err, plans.Refusal())
}

// approve shows the plans and checks them against the flags. It then asks the user, unless --yes was given or there are no steps.
func (r *run) approve(ctx context.Context, jobs []job) ([]apply.Accepted, error) {
	plans := plansOf(jobs)
	asks := !r.yes && plans.Steps() > 0
	if r.format != formatJSON {
		if err := r.say(plans.Text()); err != nil {
			return nil, err
		}
	} else if asks {
		r.note(plans.Text())
	}
	accepted, err := r.accept(jobs)
	if err == nil && asks {
		err = r.confirm(ctx, r.question)
	}
	return accepted, err
}

// report prints the outcome of the run and passes err on. results is nil if nothing was started.
func (r *run) report(jobs []job, results output.Results, err error) error {
	// A run with no steps may still have waited for a roll that the platform was doing.
	sawReplacements := slices.ContainsFunc(results, func(r *apply.Result) bool { return r.Machines.Replaced > 0 })
	switch plans := plansOf(jobs); {
	case r.format == formatJSON:
		return errors.Join(err, writeJSON(r.app, plans.JSON(r.notes, results, err)))
	case results != nil && (err != nil || plans.Steps() > 0 || plans.MachineCounts().Added() > 0 || sawReplacements):
		return errors.Join(err, r.say("\n"+results.Text()))
	}
	return err
}

func (r *run) execute(ctx context.Context, jobs []job, accepted []apply.Accepted) output.Results {
	plans := plansOf(jobs)
	// A large run keeps a lot in memory and mostly waits for the cloud, so it collects garbage more often.
	const manySteps, leanGC = 5000, 50
	if plans.Steps() > manySteps && os.Getenv("GOGC") == "" {
		debug.SetGCPercent(leanGC)
	}
	progress := output.NewProgress(r.stderr, plans)
	r.progress.Store(progress)
	defer r.progress.Store(nil)
	defer progress.Close()
	results := make(output.Results, len(jobs))
	var wg crash.WaitGroup
	for i, j := range jobs {
		j.executor.Timeout, j.executor.FailFast, j.executor.Observe = r.timeout, r.failFast, progress.ObserverOf(j.plan)
		j.executor.Parallel = int(r.parallel)
		wg.Go(func() { results[i] = j.executor.Run(ctx, accepted[i]) })
	}
	wg.Wait()
	for i, j := range jobs {
		if r.destroysWhole(j) && results[i:i+1].Worst() == apply.Done {
			r.spent = append(r.spent, r.locks[j.plan.Fleet])
		}
	}
	return results
}

// verdictOf returns the error, with its exit code, that the results amount to, or nil if all is done. lost is not nil if the
// run was stopped because it lost a lock.
func verdictOf(results output.Results, lost error) error {
	problems, code := results.Problems(), exitFailure
	switch results.Worst() {
	case apply.Done:
		return nil
	case apply.Refused:
		code = exitLoss
	case apply.Interrupted:
		if lost != nil {
			problems = append(problems, lost.Error())
		}
		problems = append(problems, "stopped; run the same command again to finish")
	}
	return &exitError{code: code, err: errors.New(strings.Join(problems, "\n"))}
}

func (a *app) confirm(ctx context.Context, question string) error {
	a.note("\n" + question + " Type yes to go ahead: ")
	answers := make(chan string, 1)
	crash.Go(func() {
		answer, _ := a.answers().ReadString('\n') // a read error counts as no answer
		answers <- answer
	})
	select {
	case <-ctx.Done():
		a.note("\n")
		return ctx.Err()
	case answer := <-answers:
		if answer == "" {
			a.note("\n")
			return errors.New("there was no answer, and nothing was changed; pass --yes to go ahead without one")
		}
		if answer = strings.ToLower(strings.TrimSpace(answer)); answer != "yes" && answer != "y" {
			return errors.New("cancelled; nothing was changed")
		}
	}
	return nil
}
