package cli

import (
	"cmp"
	"fmt"
	"strings"

	"github.com/spf13/cobra"

	"github.com/drover-project/drover/internal/cloud"
	"github.com/drover-project/drover/internal/fleet"
	"github.com/drover-project/drover/internal/plan"
	"github.com/drover-project/drover/internal/platform"
)

func (a *app) scaleCommand() *cobra.Command {
	var (
		shaping  plan.Options
		running  runFlags
		evacuate evacuation
	)
	cmd := &cobra.Command{
		Use: "scale GROUP N", Short: "Set an elastic group's total number of machines", Args: arguments("GROUP", "N"),
		Long: "Set an elastic group's total number of machines.\n\n" +
			"N must lie within the group's bounds. drover spreads the machines evenly over the zones. It\n" +
			"does not ask, but shrinking needs --allow-loss or --max-loss. Write FLEET/GROUP if several\n" +
			"fleets have a group of that name.",
		ValidArgsFunction: a.completeGroups,
		RunE: func(cmd *cobra.Command, args []string) error {
			ctx := cmd.Context()
			total, err := parseCount(args[1])
			if err != nil {
				return err
			}
			fleets, _, err := a.load()
			if err != nil {
				return err
			}
			group, err := findGroup(fleets, args[0])
			if err != nil {
				return err
			}
			if err := evacuate.applyTo(cmd, fleets); err != nil {
				return err
			}
			return a.withCloud(ctx, func(options cloud.Options) error {
				options.IgnoreBalancers = shaping.IgnoreBalancers
				running.yes = true
				r := run{app: a, runFlags: running, plan: func() ([]job, error) {
					provider, err := platform.Open(ctx, group.Fleet, options)
					if err = cmp.Or(err, evacuate.check(fleets)); err != nil {
						return nil, err
					}
					executor := newExecutor(ctx, group.Fleet, provider, options, shaping)
					p, err := executor.PrepareScale(ctx, group, total)
					if err == nil {
						executor.Preflight(ctx, p)
					}
					return []job{{plan: p, executor: executor}}, err
				}}
				return r.underLocks(ctx, []*fleet.Fleet{group.Fleet}, options)
			})
		},
	}
	addRemovalFlags(cmd, &shaping)
	cmd.Flags().BoolVar(&shaping.AllowLeftBehind, "allow-left-behind", false, "go ahead even if a load balancer is left with none of the group's machines")
	evacuate.addTo(cmd)
	running.addTo(cmd)
	return cmd
}

func findGroup(fleets []*fleet.Fleet, name string) (*fleet.Group, error) {
	var found *fleet.Group
	var places []string
	for _, f := range fleets {
		for _, g := range f.Groups {
			if name == g.Name || name == f.Name+"/"+g.Name {
				found, places = g, append(places, fmt.Sprintf("%s/%s (%s)", f.Name, g.Name, f.Scope()))
			}
		}
	}
	switch len(places) {
	case 0:
		return nil, selection{name}.check(groupNames(fleets))
	case 1:
		return found, nil
	}
	return nil, fmt.Errorf("%s could be %s; write FLEET/GROUP, or pass only that fleet's file", name, strings.Join(places, " or "))
}
