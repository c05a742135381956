package cli

import (
	"slices"

	"github.com/spf13/cobra"

	"github.com/drover-project/drover/internal/cloud"
	"github.com/drover-project/drover/internal/fallback"
	"github.com/drover-project/drover/internal/fleet"
	"github.com/drover-project/drover/internal/output"
	"github.com/drover-project/drover/internal/plan"
	"github.com/drover-project/drover/internal/rollout/spot"
)

func (a *app) statusCommand() *cobra.Command {
	var groups selection
	cmd := &cobra.Command{
		Use: "status", Short: "Show machines by zone against the bounds, and why any are missing", Args: arguments(),
		RunE: func(cmd *cobra.Command, _ []string) error {
			ctx := cmd.Context()
			fleets, _, err := a.load()
			if err != nil {
				return err
			}
			return a.withCloud(ctx, func(options cloud.Options) error {
				status, err := eachFleet(ctx, groups.fleets(fleets), func(*fleet.Fleet) cloud.Options { return options }, func(f *fleet.Fleet, provider cloud.Provider) (output.FleetStatus, error) {
					snapshot, err := provider.Read(ctx, cloud.ForStatus)
					if err != nil {
						return output.FleetStatus{}, err
					}
					status := output.FleetStatus{Fleet: f, Groups: plan.MatchUnits(f, snapshot.Units)}
					status.FallbackSince, status.SinceErr = fallback.Since(ctx, provider, spot.Groups(f, snapshot.Units))
					return status, ctx.Err()
				})
				if err != nil {
					return err
				}
				return a.showStatus(status, groups, groupNames(fleets))
			})
		},
	}
	a.addGroupFlag(cmd, &groups)
	return cmd
}

func (a *app) showStatus(status output.Status, groups selection, known []string) error {
	for i, f := range status {
		for _, g := range f.Groups {
			known = append(known, bothNames(f.Fleet, g.Name)...)
		}
		status[i].Groups = slices.DeleteFunc(f.Groups, func(g *plan.MatchedGroup) bool {
			return len(groups) > 0 && !slices.Contains(groups.in(f.Fleet), g.Name)
		})
	}
	if err := groups.check(known); err != nil {
		return err
	}
	if a.format == formatJSON {
		return writeJSON(a, status.JSON())
	}
	return a.print(status.Text())
}
