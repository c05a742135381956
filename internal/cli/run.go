package cli

import (
	"bufio"
	"cmp"
	"context"
	"errors"
	"os"
	"runtime/debug"
	"strings"
	"time"

	"github.com/spf13/cobra"

	"github.com/drover-project/drover/internal/apply"
	"github.com/drover-project/drover/internal/crash"
	"github.com/drover-project/drover/internal/output"
)

// runFlags are shared by the commands that write.
type runFlags struct {
	yes     bool
	loss    lossFlags
	timeout time.Duration
}

func (f *runFlags) addTo(cmd *cobra.Command) {
	cmd.Flags().BoolVarP(&f.yes, "yes", "y", false, "do not ask")
	cmd.Flags().DurationVar(&f.timeout, "timeout", 0, "how long to wait for machines, in place of rollout.timeout")
	f.loss.addTo(cmd)
}

// run shows the plans, gets them approved and carries them out.
func (a *app) run(ctx context.Context, jobs []job, flags runFlags, question string) error {
	if flags.timeout < 0 {
		return errors.New("--timeout cannot be negative")
	}
	plans := plansOf(jobs)
	asks := !flags.yes && plans.Steps() > 0
	if a.format != formatJSON {
		if err := a.print(plans.Text()); err != nil {
			return err
		}
	} else if asks {
		a.note(plans.Text())
	}
	accepted, err := flags.loss.accept(plans)
	if err = cmp.Or(err, plans.Refusal()); err == nil && asks {
		err = a.confirm(ctx, question)
	}
	var results output.Results
	if err == nil {
		results = a.execute(ctx, jobs, accepted, flags)
		err = verdictOf(results)
	}
	switch {
	case a.format == formatJSON:
		return errors.Join(err, writeJSON(a, plans.JSON(a.notes, results, err)))
	case results != nil && (err != nil || plans.Steps() > 0 || plans.MachineCounts().Added() > 0):
		return errors.Join(err, a.print("\n"+results.Text()))
	}
	return err
}

func (a *app) execute(ctx context.Context, jobs []job, accepted []apply.Accepted, flags runFlags) output.Results {
	plans := plansOf(jobs)
	// A large run holds much and mostly waits for the cloud, so it trades CPU for memory.
	const manySteps, leanGC = 5000, 50
	if plans.Steps() > manySteps && os.Getenv("GOGC") == "" {
		debug.SetGCPercent(leanGC)
	}
	progress := output.NewProgress(a.stderr, plans)
	a.progress.Store(progress)
	defer a.progress.Store(nil)
	defer progress.Close()

	results := make(output.Results, len(jobs))
	var wg crash.WaitGroup
	for i, j := range jobs {
		j.executor.Timeout, j.executor.Observe = flags.timeout, progress.Observe
		wg.Go(func() { results[i] = j.executor.Run(ctx, accepted[i]) })
	}
	wg.Wait()
	return results
}

func verdictOf(results output.Results) error {
	problems, code := results.Problems(), exitFailure
	switch results.Worst() {
	case apply.Done:
		return nil
	case apply.Refused:
		code = exitLoss
	case apply.Interrupted:
		problems = append(problems, "stopped; run the same command again to finish")
	}
	return &exitError{code: code, err: errors.New(strings.Join(problems, "\n"))}
}

func (a *app) confirm(ctx context.Context, question string) error {
	a.note("\n" + question + " Type yes to go ahead: ")
	answers := make(chan string, 1)
	crash.Go(func() {
		answer, _ := bufio.NewReader(a.stdin).ReadString('\n') // an unreadable answer is no answer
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
