package cli

import "github.com/spf13/cobra"

func (a *app) applyCommand() *cobra.Command {
	var (
		planning planFlags
		running  runFlags
	)
	planning.applies = true
	cmd := &cobra.Command{
		Use: "apply", Short: "Plan, ask, make the changes and wait for the machines", Args: arguments(),
		RunE: func(cmd *cobra.Command, _ []string) error {
			return a.withPlans(cmd.Context(), planning, func(jobs []job) error {
				return a.run(cmd.Context(), jobs, running, "Apply this plan?")
			})
		},
	}
	a.addPlanFlags(cmd, &planning)
	running.addTo(cmd)
	return cmd
}

func (a *app) destroyCommand() *cobra.Command {
	var (
		planning planFlags
		running  runFlags
	)
	planning.Destroy = true
	cmd := &cobra.Command{
		Use: "destroy", Short: "Delete the fleet's units and their machines", Args: arguments(),
		Long: "Delete the fleet's units, adopted ones too, and their machines.\nIt asks, or takes --yes --allow-loss.",
		RunE: func(cmd *cobra.Command, _ []string) error {
			// Whoever is asked has the loss before their eyes.
			running.loss.allow = running.loss.allow || !running.yes
			return a.withPlans(cmd.Context(), planning, func(jobs []job) error {
				return a.run(cmd.Context(), jobs, running, "Delete all this?")
			})
		},
	}
	a.addGroupFlag(cmd, &planning.Groups)
	addRemovalFlags(cmd, &planning.Options)
	running.addTo(cmd)
	return cmd
}
