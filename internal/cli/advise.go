package cli

import (
	"context"
	"fmt"

	"github.com/spf13/cobra"

	"github.com/drover-project/drover/internal/advise"
	"github.com/drover-project/drover/internal/cloud"
	"github.com/drover-project/drover/internal/fleet"
	"github.com/drover-project/drover/internal/output"
	"github.com/drover-project/drover/internal/platform"
)

func (a *app) adviseCommand() *cobra.Command {
	return &cobra.Command{
		Use: "advise GROUP", Short: "Say which zones and machine types a spot group should use", Args: arguments("GROUP"),
		RunE: func(cmd *cobra.Command, args []string) error {
			fleets, _, err := a.load()
			if err != nil {
				return err
			}
			g, err := findGroup(fleets, args[0])
			if err != nil {
				return err
			}
			return a.withCloud(cmd.Context(), func(options cloud.Options) error { return a.advise(cmd.Context(), g, options) })
		},
	}
}

func (a *app) advise(ctx context.Context, g *fleet.Group, options cloud.Options) error {
	if len(g.MachineTypes) == 0 || g.Role == fleet.ControlPlane {
		return fmt.Errorf("%s: advise needs a group that sets machineTypes and is not a control plane", g.Source)
	}
	market, err := platform.OpenMarket(ctx, g.Fleet, options)
	if err != nil {
		return err
	}
	found, err := advise.For(ctx, market, priceCache(), g)
	if err != nil {
		return err
	}
	advice := output.Advice{Advice: found, PriceNote: priceNote(options)}
	if a.format == formatJSON {
		return writeJSON(a, advice.JSON())
	}
	return a.say(advice.Text())
}
