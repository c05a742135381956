package cli

import (
	"context"
	"errors"
	"fmt"
	"slices"

	"github.com/spf13/cobra"

	"github.com/drover-project/drover/internal/apply"
	"github.com/drover-project/drover/internal/cloud"
	"github.com/drover-project/drover/internal/fleet"
	"github.com/drover-project/drover/internal/output"
	"github.com/drover-project/drover/internal/plan"
	"github.com/drover-project/drover/internal/suggest"
)

// planFlags shape a plan.
type planFlags struct {
	plan.Options
	upgradeImages, previousImages, markAdopted bool
	// preview is set by the command that applies nothing.
	preview bool
	// applies means that the plan is made to be carried out.
	applies bool
}

func (a *app) addPlanFlags(cmd *cobra.Command, f *planFlags) {
	flags := cmd.Flags()
	flags.BoolVar(&f.Prune, "prune", false, "delete groups that have left the file")
	flags.BoolVar(&f.NoRoll, "no-roll", false, "leave outdated machines, and defer changes that would replace any")
	addRemovalFlags(cmd, &f.Options)
	flags.BoolVar(&f.AllowLeftBehind, "allow-left-behind", false, "go on although something that hangs on a unit is not carried over to a new one")
	flags.BoolVar(&f.AllowProtected, "allow-protected", false, "delete a unit even though it has machines that are protected from scale-in")
	flags.BoolVar(&f.upgradeImages, "upgrade-images", false, "move pinned images to the newest of their family or alias")
	flags.BoolVar(&f.previousImages, "previous-images", false, "move pinned images back to those before the last --upgrade-images")
	cmd.MarkFlagsMutuallyExclusive("upgrade-images", "previous-images")
	flags.BoolVar(&f.markAdopted, "mark-adopted", false, "give adopted units their group's mark, so that adopt can leave the file")
	a.addGroupFlag(cmd, &f.Groups)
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

// addRemovalFlags is for every command that may take machines away.
func addRemovalFlags(cmd *cobra.Command, o *plan.Options) {
	cmd.Flags().BoolVar(&o.NoDrain, "no-drain", false, "remove and replace nodes without draining them")
	cmd.Flags().BoolVar(&o.EvictAll, "evict-all", false, evictAllUsage)
	cmd.Flags().BoolVar(&o.IgnoreBalancers, "ignore-balancers", false, "count a machine as serving whatever its load balancers say")
}

func (a *app) addGroupFlag(cmd *cobra.Command, groups *[]string) {
	cmd.Flags().StringSliceVar(groups, "group", nil, "only the group of this `name`; may repeat")
	cobra.CheckErr(cmd.RegisterFlagCompletionFunc("group", a.completeGroups))
	cmd.PreRunE = func(cmd *cobra.Command, _ []string) error {
		// An unset shell variable must not widen the command to every group.
		if cmd.Flags().Changed("group") && len(*groups) == 0 {
			return errors.New("--group needs a name")
		}
		return nil
	}
}

func (a *app) completeGroups(*cobra.Command, []string, string) ([]string, cobra.ShellCompDirective) {
	fleets, _ := fleet.Load(slices.DeleteFunc(a.files, func(path string) bool { return path == "-" }), nil)
	return groupNames(fleets), cobra.ShellCompDirectiveNoFileComp
}

func groupNames(fleets []*fleet.Fleet) []string {
	var names []string
	for _, f := range fleets {
		for _, g := range f.Groups {
			names = append(names, g.Name)
		}
	}
	return names
}

// checkGroups refuses a --group that selects nothing.
func checkGroups(asked, known []string) error {
	for _, name := range asked {
		if !slices.Contains(known, name) {
			return fmt.Errorf("there is no group %q in the fleet files%s", name, suggest.Hint(name, known))
		}
	}
	return nil
}

// job is one fleet, planned and ready to run.
type job struct {
	plan     *plan.Plan
	executor *apply.Executor
}

func plansOf(jobs []job) output.Plans {
	plans := make(output.Plans, len(jobs))
	for i, j := range jobs {
		plans[i] = j.plan
	}
	return plans
}

// withPlans plans every fleet, and calls use only if all could be planned.
func (a *app) withPlans(ctx context.Context, flags planFlags, use func([]job) error) error {
	fleets, _, err := a.load()
	if err != nil {
		return err
	}
	if err := a.guardKopsGroups(fleets, flags); err != nil {
		return err
	}
	return a.withCloud(ctx, func(options cloud.Options) error {
		options.Images, options.MarkAdopted, options.IgnoreBalancers, options.Preview = flags.imageMove(), flags.markAdopted, flags.IgnoreBalancers, flags.preview
		jobs, err := eachFleet(ctx, fleets, options, func(f *fleet.Fleet, provider cloud.Provider) (job, error) {
			executor := newExecutor(ctx, f, provider, options, flags.Options)
			p, err := apply.Prepare(ctx, provider, executor.Planner)
			if err == nil {
				executor.Preflight(ctx, p)
			}
			return job{plan: p, executor: executor}, err
		})
		if err != nil {
			return err
		}
		known := groupNames(fleets)
		for _, j := range jobs {
			known = append(known, j.plan.Left...)
			for _, step := range j.plan.Sweep {
				known = append(known, step.Group)
			}
		}
		if err := checkGroups(flags.Groups, known); err != nil {
			return err
		}
		return use(jobs)
	})
}

func (a *app) planCommand() *cobra.Command {
	var (
		flags    planFlags
		loss     lossFlags
		detailed bool
	)
	cmd := &cobra.Command{
		Use: "plan", Short: "Show what apply would change, and what that does to capacity", Args: arguments(),
		Annotations: map[string]string{extraFormats: formatMarkdown},
		RunE: func(cmd *cobra.Command, _ []string) error {
			flags.preview = true
			return a.withPlans(cmd.Context(), flags, func(jobs []job) error {
				plans := plansOf(jobs)
				// Only a limit that was spelt out fails a plan.
				var verdict error
				if loss.max.set {
					_, verdict = loss.accept(plans)
				}
				if lost := plans.MachineCounts().Lost; lost > 0 && !loss.allow && !loss.max.set {
					a.note(fmt.Sprintf("To apply this plan, pass --allow-loss or --max-loss %d.\n\n", lost))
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
	return a.print(plans.Text())
}
