package cli

import (
	"errors"
	"io"
	"strings"

	"github.com/spf13/cobra"

	"github.com/drover-project/drover/internal/fleet"
	"github.com/drover-project/drover/internal/output"
	"github.com/drover-project/drover/internal/render/terraform"
	"github.com/drover-project/drover/internal/slicesx"
)

func (a *app) renderCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use: "render", Short: "Write fleets for another tool, offline",
		Long: "Write fleets for another tool, offline.\n\n" +
			"The result describes the same groups, without drover's marks, and goes to standard output.\n" +
			"Settings that the tool cannot express are listed on standard error.",
		// Without Args and RunE, cobra would answer an unknown target with the help text and exit code 0.
		Args: cobra.NoArgs,
		RunE: func(cmd *cobra.Command, _ []string) error {
			return errors.New("name a tool to render for; see `" + cmd.CommandPath() + " --help`")
		},
	}
	cmd.AddCommand(a.renderTerraformCommand(), a.renderKopsCommand(), a.renderAutoscalerCommand(), a.renderFleetCommand())
	return cmd
}

func (a *app) renderTerraformCommand() *cobra.Command {
	cmd := a.renderTarget("terraform", "Write fleets as a Terraform or OpenTofu module", terraform.Render)
	// Missing values are not errors here. The renderer declares a Terraform variable for each, and warns about it.
	cmd.PreRun = func(*cobra.Command, []string) { a.relax = (*fleet.Report).ForgetOpenValues }
	return cmd
}

func (a *app) renderFleetCommand() *cobra.Command {
	cmd := a.renderTarget("fleet", "Print fleets with extends and defaults merged in, and secrets hidden", func(fleets []*fleet.Fleet, report *fleet.Report) string {
		return strings.Join(slicesx.Map(fleets, func(f *fleet.Fleet) string {
			text, err := f.Merged()
			if err != nil {
				report.Errorf(f.Source, "%v", err)
			}
			return string(text)
		}), "---\n")
	})
	cmd.PreRun = func(*cobra.Command, []string) { a.relax = (*fleet.Report).TolerateGaps }
	return cmd
}

// renderJSON is the result of every render command.
type renderJSON struct {
	output.Header
	Target   string   `json:"target"`
	Text     string   `json:"text"`
	Warnings []string `json:"warnings"`
}

// renderTarget returns the subcommand for one renderer. If the renderer reports an error, its text is not printed.
func (a *app) renderTarget(name, short string, render func([]*fleet.Fleet, *fleet.Report) string) *cobra.Command {
	return &cobra.Command{
		Use: name, Short: short, Args: arguments(),
		RunE: func(*cobra.Command, []string) error {
			fleets, _, err := a.load()
			if err != nil {
				return err
			}
			var report fleet.Report
			text := render(fleets, &report)
			if _, err := a.show(&report); err != nil {
				return err
			}
			if a.format == formatJSON {
				return writeJSON(a, renderJSON{Header: output.NewHeader(nil), Target: name, Text: text, Warnings: append([]string{}, a.notes...)})
			}
			// a.print would strip escape sequences, and the text must be written byte for byte.
			_, err = io.WriteString(a.stdout, text)
			return err
		},
	}
}
