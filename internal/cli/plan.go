package cli

import (
	"errors"
	"fmt"

	"github.com/spf13/cobra"

	"github.com/drover-project/drover/internal/cloud"
	"github.com/drover-project/drover/internal/output"
	"github.com/drover-project/drover/internal/plan"
	"github.com/drover-project/drover/internal/saved"
)

// planFlags shape a plan.
type planFlags struct {
	plan.Options
	groups                                     selection
	evacuate                                   evacuation
	upgradeImages, previousImages, markAdopted bool
	// preview is set by `drover plan`, which changes nothing.
	preview bool
	// applies is set by `drover apply`.
	applies bool
}

func (a *app) addPlanFlags(cmd *cobra.Command, f *planFlags) {
	flags := cmd.Flags()
	flags.BoolVar(&f.Prune, "prune", false, "delete groups that are no longer in the file")
	flags.BoolVar(&f.NoRoll, "no-roll", false, "replace no machines: keep outdated ones, and postpone handovers and any change that makes the cloud replace them")
	addRemovalFlags(cmd, &f.Options)
	flags.BoolVar(&f.AllowLeftBehind, "allow-left-behind", false, "go ahead even if a load balancer, or something else attached to a unit, cannot be carried over to the new unit")
	flags.BoolVar(&f.AllowProtected, "allow-protected", false, "delete a unit even though it has machines that are protected from scale-in")
	flags.BoolVar(&f.upgradeImages, "upgrade-images", false, "move each pinned image to the newest of its family or alias")
	flags.BoolVar(&f.previousImages, "previous-images", false, "go back to the images that were pinned before the last --upgrade-images")
	cmd.MarkFlagsMutuallyExclusive("upgrade-images", "previous-images")
	flags.BoolVar(&f.markAdopted, "mark-adopted", false, "mark adopted units as their group's own, so that you can remove adopt from the file")
	a.addGroupFlag(cmd, &f.groups)
	f.evacuate.addTo(cmd)
}

func (f planFlags) imageMove() cloud.ImageMove {
	switch {
	case f.upgradeImages:
		return cloud.UpgradeImages
	case f.previousImages:
		return cloud.PreviousImages
	}
	return cloud.KeepImages
}

const evictAllUsage = "also evict pods that have no controller, or that ask not to be evicted"

// addRemovalFlags adds the flags that are shared by every command that may remove machines.
func addRemovalFlags(cmd *cobra.Command, o *plan.Options) {
	cmd.Flags().BoolVar(&o.NoDrain, "no-drain", false, "remove and replace nodes without draining them, and leave a backend service without draining its connections")
	cmd.Flags().BoolVar(&o.EvictAll, "evict-all", false, evictAllUsage)
	cmd.Flags().BoolVar(&o.IgnoreBalancers, "ignore-balancers", false, "count a machine as serving whatever its load balancers say")
}

func (a *app) planCommand() *cobra.Command {
	var (
		flags          planFlags
		loss           lossFlags
		detailed, cost bool
		out            string
	)
	cmd := &cobra.Command{
		Use: "plan", Short: "Show what apply would change, and what that does to capacity", Args: arguments(),
		Annotations: map[string]string{extraFormats: formatMarkdown},
		RunE: func(cmd *cobra.Command, _ []string) error {
			putOffCollection()
			flags.preview = true
			if cmd.Flags().Changed("out") {
				if err := saved.CheckPath(out); err != nil {
					return err
				}
			}
			p, err := a.loadToPlan(cmd, flags, nil)
			if err != nil {
				return err
			}
			return a.withCloud(cmd.Context(), func(options cloud.Options) error {
				jobs, err := p.jobs(cmd.Context(), options)
				if err != nil {
					return err
				}
				for _, j := range jobs {
					if cost {
						addPlanCosts(cmd.Context(), j, options)
					}
				}
				plans := plansOf(jobs)
				// A loss fails `drover plan` only if it exceeds an explicit --max-loss.
				var verdict error
				if loss.max.set {
					_, verdict = loss.accept(plans)
				}
				if lost := plans.MachineCounts().Lost; lost > 0 && !loss.allow && !loss.max.set {
					a.note(fmt.Sprintf("To apply this plan, pass --allow-loss or --max-loss %d.\n\n", lost))
				}
				if plans.Refusal() != nil {
					a.note("As it stands, apply would refuse this plan. The warnings say why, and what to pass or change.\n\n")
				}
				if out != "" && verdict == nil {
					if err := a.savePlan(cmd, out, jobs); err != nil {
						return err
					}
				}
				if err := a.showPlans(plans, verdict); err != nil || verdict != nil {
					return errors.Join(verdict, err)
				}
				if detailed && plans.Steps() > 0 {
					return &exitError{code: exitChanges}
				}
				return nil
			})
		},
	}
	a.addPlanFlags(cmd, &flags)
	loss.addTo(cmd)
	cmd.Flags().StringVar(&out, "out", "", "save the plan in this `file`, for apply and show")
	cmd.Flags().BoolVar(&cost, "cost", false, costUsage)
	cmd.Flags().BoolVar(&detailed, "detailed-exitcode", false, "exit 2 if there are changes")
	return cmd
}

func (a *app) showPlans(plans output.Plans, verdict error) error {
	switch a.format {
	case formatJSON:
		return writeJSON(a, plans.JSON(a.notes, nil, verdict))
	case formatMarkdown:
		return a.print(plans.Markdown(a.notes))
	}
	return a.say(plans.Text())
}
