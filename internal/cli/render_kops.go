package cli

import (
	"strings"

	"github.com/spf13/cobra"

	"github.com/drover-project/drover/internal/fleet"
	"github.com/drover-project/drover/internal/output"
	"github.com/drover-project/drover/internal/render/autoscaler"
	"github.com/drover-project/drover/internal/render/kops"
)

func (a *app) renderKopsCommand() *cobra.Command {
	return a.withoutPlanNeeds(a.renderTarget("kops", "Write aws and gce fleets as kops InstanceGroups", kops.Render))
}

func (a *app) renderAutoscalerCommand() *cobra.Command {
	return a.withoutPlanNeeds(a.renderTarget("autoscaler", "Write cluster-autoscaler's flags for the elastic groups",
		func(fleets []*fleet.Fleet, r *fleet.Report) string {
			commands := autoscaler.Commands(fleets, r)
			sections := make([]string, len(commands))
			for i, command := range commands {
				title := ""
				if len(commands) > 1 {
					title = command.Cluster
				}
				sections[i] = output.FlagLines(title, command.Flags)
			}
			return strings.Join(sections, "\n")
		}))
}

// withoutPlanNeeds lets the command accept fleet files that lack values which only planning needs.
func (a *app) withoutPlanNeeds(cmd *cobra.Command) *cobra.Command {
	cmd.PreRun = func(*cobra.Command, []string) { a.relax = (*fleet.Report).ForgetPlan }
	return cmd
}
