package cli

import (
	"strings"

	"github.com/spf13/cobra"

	"github.com/drover-project/drover/internal/fleet"
	"github.com/drover-project/drover/internal/importer"
	"github.com/drover-project/drover/internal/importer/eksctl"
	"github.com/drover-project/drover/internal/importer/kops"
	"github.com/drover-project/drover/internal/output"
)

func (a *app) importFileCommands() []*cobra.Command {
	return []*cobra.Command{
		a.importFile("kops", "Convert kops InstanceGroups to a fleet file that render kops can convert back", kops.Import),
		a.importFile("eksctl", "Print a fleet file for the node groups of an eksctl ClusterConfig", eksctl.Import),
	}
}

func (a *app) importFile(tool, short string, convert func([]fleet.Source, *fleet.Report) *importer.Result) *cobra.Command {
	return &cobra.Command{
		Use: tool + " FILE", Short: short, Long: short + ".\nFILE may be a folder, or - for standard input. Nothing is contacted.",
		Args: arguments("FILE"),
		RunE: func(_ *cobra.Command, args []string) error {
			documents, report := fleet.ReadForeign(args[0], a.stdin)
			result := convert(documents, report)
			if report.Failed() {
				_, err := a.show(report)
				return err
			}
			if warnings := output.Diagnostics(report.Diagnostics()).Warnings(); len(warnings) > 0 {
				result.Notef(nil, "", "", "%s", strings.Join(warnings, "; "))
			}
			return a.showImport(result)
		},
	}
}
