package cli

import (
	"cmp"
	"context"
	"io"
	"reflect"
	"slices"
	"time"

	"github.com/charmbracelet/x/ansi"
	"github.com/spf13/cobra"

	"github.com/drover-project/drover/internal/cloud"
	"github.com/drover-project/drover/internal/fallback"
	"github.com/drover-project/drover/internal/fleet"
	"github.com/drover-project/drover/internal/output"
	"github.com/drover-project/drover/internal/plan"
	"github.com/drover-project/drover/internal/rollout/spot"
)

// statusFlags say what status shows.
type statusFlags struct {
	groups                          selection
	machines, watch, detailed, cost bool
}

func (a *app) statusCommand() *cobra.Command {
	var flags statusFlags
	cmd := &cobra.Command{
		Use: "status", Short: "Show machines by zone, and why any are missing", Args: arguments(),
		Long: "Show machines by zone, and why any are missing.\n\n" +
			"It compares each group with its bounds, and counts outdated machines. A machine that runs\n" +
			"but does not serve counts as missing. Without --detailed-exitcode, status exits 0 whatever\n" +
			"it finds.",
		RunE: func(cmd *cobra.Command, _ []string) error {
			ctx := cmd.Context()
			fleets, _, err := a.load()
			if err != nil {
				return err
			}
			return a.withCloud(ctx, func(options cloud.Options) error {
				if flags.watch {
					return a.watchStatus(ctx, fleets, options, flags)
				}
				status, err := readStatus(ctx, fleets, options, flags)
				if err == nil {
					err = a.showStatus(status)
				}
				if err == nil && flags.detailed && status.IsShort() {
					return &exitError{code: exitChanges}
				}
				return err
			})
		},
	}
	a.addGroupFlag(cmd, &flags.groups)
	cmd.Flags().BoolVar(&flags.machines, "machines", false, "list each machine with its zone, type, spot or on demand, image or version, age, and whether it serves")
	cmd.Flags().BoolVar(&flags.cost, "cost", false, costUsage)
	cmd.Flags().BoolVar(&flags.watch, "watch", false, "keep the status up to date until Ctrl-C; if the output is not a terminal, print each new state")
	cmd.Flags().BoolVar(&flags.detailed, "detailed-exitcode", false, "exit 2 if a group is short of machines, or has units that could not be read")
	cmd.MarkFlagsMutuallyExclusive("watch", "detailed-exitcode")
	return cmd
}

func readStatus(ctx context.Context, fleets []*fleet.Fleet, options cloud.Options, flags statusFlags) (output.Status, error) {
	// Cancelling ctx closes the connections to the clusters.
	ctx, cancel := context.WithCancel(ctx)
	defer cancel()
	status, err := eachFleet(ctx, flags.groups.fleets(fleets), func(*fleet.Fleet) cloud.Options { return options }, func(ctx context.Context, f *fleet.Fleet, provider cloud.Provider) (output.FleetStatus, error) {
		executor := newExecutor(ctx, f, provider, options, plan.Options{Groups: flags.groups.in(f)})
		read, err := executor.Status(ctx, flags.machines)
		if err != nil {
			return output.FleetStatus{}, err
		}
		status := output.FleetStatus{
			Fleet: f, Groups: plan.MatchUnits(f, read.Units, read.Unread...), Nodes: read.Nodes, ClusterErr: read.ClusterErr,
			ListsMachines: flags.machines, ReadAt: time.Now(), Unchecked: map[string]string{},
		}
		for _, g := range status.Groups {
			for _, m := range g.Matches {
				if m.Have != nil && m.Have.Running > 0 {
					status.Unchecked[g.Name] = cmp.Or(status.Unchecked[g.Name], executor.Planner.Unchecked(m.Have))
				}
			}
		}
		status.FallbackSince, status.SinceErr = fallback.Since(ctx, provider, spot.Groups(f, read.Units))
		if flags.cost {
			addStatusCosts(ctx, &status, provider, options)
		}
		return status, ctx.Err()
	})
	if err != nil {
		return nil, err
	}
	known := groupNames(fleets)
	for i, f := range status {
		for _, g := range f.Groups {
			known = append(known, bothNames(f.Fleet, g.Name)...)
		}
		status[i].Groups = slices.DeleteFunc(f.Groups, func(g *plan.MatchedGroup) bool {
			return len(flags.groups) > 0 && !slices.Contains(flags.groups.in(f.Fleet), g.Name)
		})
	}
	return status, flags.groups.check(known)
}

func (a *app) showStatus(status output.Status) error {
	if a.format == formatJSON {
		return writeJSON(a, status.JSON())
	}
	return a.say(status.Text())
}

// watchStatus reads the status repeatedly until ctx ends. It redraws text on a terminal, and otherwise prints the status each
// time that it changes. A failure of the first read ends the watch; later failures are only reported.
func (a *app) watchStatus(ctx context.Context, fleets []*fleet.Fleet, options cloud.Options, flags statusFlags) error {
	redraws := a.format == formatText && output.Width(a.stdout) > 0
	var shown *output.StatusJSON
	for {
		status, err := readStatus(ctx, fleets, options, flags)
		switch {
		case ctx.Err() != nil:
			return nil //nolint:nilerr // Ctrl-C is how a watch ends
		case err != nil && shown == nil:
			return err
		case err != nil:
			a.note(time.Now().Format(time.TimeOnly) + " " + output.ErrorText(err))
		case redraws || !reflect.DeepEqual(shown, new(status.JSON())):
			if shown = new(status.JSON()); redraws {
				_, _ = io.WriteString(a.stdout, ansi.CursorHomePosition+ansi.EraseEntireScreen) // the next write reports a failure
			}
			if a.format == formatText {
				err = a.say("At " + time.Now().Format(time.TimeOnly) + ":\n")
			}
			if err := cmp.Or(err, a.showStatus(status)); err != nil {
				return err
			}
		}
		select {
		case <-ctx.Done():
			return nil
		case <-time.After(options.Pace.MaxPoll):
		}
	}
}
