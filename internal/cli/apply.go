package cli

import (
	"github.com/spf13/cobra"

	"github.com/drover-project/drover/internal/cloud"
	"github.com/drover-project/drover/internal/saved"
)

func (a *app) applyCommand() *cobra.Command {
	var (
		shaping planFlags
		running runFlags
	)
	shaping.applies = true
	cmd := &cobra.Command{
		Use: "apply [FILE]", Short: "Show the plan, ask for approval, make the changes and wait for the machines",
		Long: "Show the plan, ask for approval, make the changes and wait for the machines.\n\n" +
			"--yes skips the question, but does not approve a loss of machines. That needs --allow-loss\n" +
			"or --max-loss. --timeout also limits the wait for each reply from the cloud.\n\n" +
			"Given a FILE from `drover plan --out`, apply carries out exactly that plan without asking.",
		Args: func(cmd *cobra.Command, args []string) error {
			if len(args) == 0 || isURL(args[0]) {
				return arguments()(cmd, args)
			}
			return arguments("FILE")(cmd, args)
		},
		RunE: func(cmd *cobra.Command, args []string) (err error) {
			var file *saved.Plan
			if len(args) > 0 {
				if file, err = a.openSaved(cmd, args[0]); err != nil {
					return err
				}
				running.yes = true
			}
			return a.planAndRun(cmd, shaping, file, running, "Apply this plan?")
		},
	}
	a.addPlanFlags(cmd, &shaping)
	running.addTo(cmd)
	return cmd
}

func (a *app) destroyCommand() *cobra.Command {
	var (
		shaping planFlags
		running runFlags
	)
	shaping.Destroy = true
	cmd := &cobra.Command{
		Use: "destroy", Short: "Delete the fleet's units and their machines", Args: arguments(),
		Long: "Delete the fleet's units and their machines.\n\n" +
			"It deletes adopted units too. It asks first, unless you pass --yes. With --yes, you must\n" +
			"also accept the loss of the machines, with --allow-loss or --max-loss.",
		RunE: func(cmd *cobra.Command, _ []string) error {
			// A user who is asked to confirm sees the loss in the plan, so only --yes needs a flag to accept it.
			running.loss.allow = running.loss.allow || !running.yes
			return a.planAndRun(cmd, shaping, nil, running, "Delete all this?")
		},
	}
	a.addGroupFlag(cmd, &shaping.groups)
	addRemovalFlags(cmd, &shaping.Options)
	running.addTo(cmd)
	return cmd
}

// planAndRun is the body of apply and destroy. file is nil unless a saved plan is being applied.
func (a *app) planAndRun(cmd *cobra.Command, shaping planFlags, file *saved.Plan, running runFlags, question string) error {
	ctx := cmd.Context()
	p, err := a.loadToPlan(cmd, shaping, file)
	if err != nil {
		return err
	}
	return a.withCloud(ctx, func(options cloud.Options) error {
		if file != nil {
			if err := a.checkSameCloud(file); err != nil {
				return err
			}
		}
		r := run{app: a, runFlags: running, question: question, destroys: shaping.Destroy, plan: func() ([]job, error) { return p.jobs(ctx, options) }}
		return r.underLocks(ctx, p.fleets, options)
	})
}
