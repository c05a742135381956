package cli

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"
	"sync"

	"github.com/spf13/cobra"

	"github.com/drover-project/drover/internal/apply"
	"github.com/drover-project/drover/internal/cloud"
	"github.com/drover-project/drover/internal/fleet"
	"github.com/drover-project/drover/internal/plan"
	"github.com/drover-project/drover/internal/slicesx"
)

// requestFlags are the flags of replace and roll, which replace machines although the fleet file has not changed.
type requestFlags struct {
	plan.Options
	running runFlags
}

func (f *requestFlags) addTo(cmd *cobra.Command) {
	f.OnRequest = true
	addRemovalFlags(cmd, &f.Options)
	f.running.addTo(cmd)
}

func (a *app) replaceCommand() *cobra.Command {
	var flags requestFlags
	cmd := &cobra.Command{
		Use: "replace MACHINE...", Short: "Replace machines, given by name, id or Node name",
		Long: "Replace machines, given by name, id or Node name.\n\n" +
			"drover waits until a new machine serves before it drains and removes each old one. The fleet\n" +
			"file does not need to change. `drover status --machines` lists the machines.",
		Args: func(cmd *cobra.Command, args []string) error {
			if len(args) == 0 || slices.Contains(args, "") || slices.ContainsFunc(args, isURL) {
				return errors.New("name one or more machines, as in `drover replace NAME NAME`")
			}
			return nil
		},
		RunE: func(cmd *cobra.Command, words []string) error {
			fleets, _, err := a.load()
			if err != nil {
				return err
			}
			var mu sync.Mutex
			var found []string
			return a.runRequest(cmd.Context(), fleets, flags, func(e *apply.Executor) (*plan.Plan, error) {
				p, here, err := e.PrepareReplace(cmd.Context(), words)
				mu.Lock()
				defer mu.Unlock()
				found = append(found, here...)
				return p, err
			}, func(jobs []job) error { return checkFound(slicesx.Without(words, found), jobs) })
		},
	}
	flags.addTo(cmd)
	return cmd
}

// checkFound fails if a machine that the user named was not found. If a plan resumes an unfinished request, it only warns,
// because the earlier run may already have removed the machine.
func checkFound(missing []string, jobs []job) error {
	if len(missing) == 0 {
		return nil
	}
	text := fmt.Sprintf("no machine of the fleets is called %s", strings.Join(missing, " or "))
	for _, j := range jobs {
		if j.plan.Resumes() {
			j.plan.Warnings = append(j.plan.Warnings, text+"; this run resumes an unfinished one, which may already have removed it")
			return nil
		}
	}
	for _, j := range jobs {
		if zones := strings.Join(j.plan.Unread, ","); zones != "" {
			return fmt.Errorf("%s, unless it is in %s, which does not answer; `drover apply --evacuate %[2]s` makes up for the machines there", text, zones)
		}
	}
	return errors.New(text + "; `drover status --machines` lists them, and a Node's name needs kubernetes.context")
}

func (a *app) rollCommand() *cobra.Command {
	var flags requestFlags
	cmd := &cobra.Command{
		Use: "roll GROUP", Short: "Replace all of a group's machines without changing their settings", Args: arguments("GROUP"),
		Long: "Replace all of a group's machines without changing their settings.\n\n" +
			"The roll keeps to the group's rollout limits. Write FLEET/GROUP if several fleets have a\n" +
			"group of that name.",
		ValidArgsFunction: a.completeGroups,
		RunE: func(cmd *cobra.Command, args []string) error {
			fleets, _, err := a.load()
			if err != nil {
				return err
			}
			group, err := findGroup(fleets, args[0])
			if err != nil {
				return err
			}
			flags.Groups = []string{group.Name}
			return a.runRequest(cmd.Context(), []*fleet.Fleet{group.Fleet}, flags, func(e *apply.Executor) (*plan.Plan, error) {
				return e.PrepareRoll(cmd.Context())
			}, func([]job) error { return nil })
		},
	}
	flags.addTo(cmd)
	return cmd
}

// runRequest is the body of replace and roll. It plans each fleet with prepare, passes the plans to check, and then runs them
// under the usual approval and locks.
func (a *app) runRequest(ctx context.Context, fleets []*fleet.Fleet, flags requestFlags, prepare func(*apply.Executor) (*plan.Plan, error), check func([]job) error) error {
	return a.withCloud(ctx, func(options cloud.Options) error {
		options.IgnoreBalancers = flags.IgnoreBalancers
		r := run{app: a, runFlags: flags.running, question: "Replace these machines?", plan: func() ([]job, error) {
			jobs, err := eachFleet(ctx, fleets, func(*fleet.Fleet) cloud.Options { return options }, func(ctx context.Context, f *fleet.Fleet, provider cloud.Provider) (j job, err error) {
				j.executor = newExecutor(ctx, f, provider, options, flags.Options)
				if j.plan, err = prepare(j.executor); err == nil {
					j.executor.Preflight(ctx, j.plan)
				}
				return j, err
			})
			if err != nil {
				return nil, err
			}
			if concerned := slicesx.Filter(jobs, func(j job) bool { return len(j.plan.Groups) > 0 }); len(concerned) > 0 {
				jobs = concerned
			}
			return jobs, check(jobs)
		}}
		return r.underLocks(ctx, fleets, options)
	})
}
