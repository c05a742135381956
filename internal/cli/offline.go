package cli

import (
	"fmt"
	"runtime"
	"slices"
	"strings"

	"github.com/spf13/cobra"

	"github.com/drover-project/drover/internal/fleet"
	"github.com/drover-project/drover/internal/layout"
	"github.com/drover-project/drover/internal/output"
	"github.com/drover-project/drover/internal/plural"
	"github.com/drover-project/drover/internal/version"
)

func (a *app) validateCommand() *cobra.Command {
	return &cobra.Command{
		Use: "validate", Short: "Check fleet files, offline", Args: arguments(),
		Long: "Check fleet files, offline.\n\n" +
			"It checks them against both drover's rules and the cloud's, and reports every error in one\n" +
			"run.",
		RunE: func(*cobra.Command, []string) error {
			a.relax = (*fleet.Report).TolerateGaps
			fleets, diagnostics, err := a.load()
			if err != nil {
				return err
			}
			if a.format == formatJSON {
				return writeJSON(a, diagnostics.JSON(fleets, nil))
			}
			var text strings.Builder
			for _, f := range fleets {
				units := " in " + plural.Of(len(layout.WithTwins(layout.Units(f, nil))), "unit")
				if slices.ContainsFunc(f.Groups, (*fleet.Group).LooksUpZones) {
					units = "" // the number of units depends on the zones that are looked up
				}
				fmt.Fprintf(&text, "Fleet %s (%s, %s) is valid: %s%s.\n", f.Name, f.Platform(), output.Plain(f.Scope()), plural.Of(len(f.Groups), "group"), units)
			}
			return a.print(text.String())
		},
	}
}

func (a *app) schemaCommand() *cobra.Command {
	return &cobra.Command{
		Use: "schema", Short: "Print the JSON Schema of the fleet file", Args: arguments(),
		RunE: func(*cobra.Command, []string) error {
			schema := fleet.Schema()
			// Strict validators refuse unknown keywords, so formatVersion is added only with -o json.
			if a.format == formatJSON {
				schema.Extras = map[string]any{"formatVersion": output.FormatVersion}
			}
			return writeJSON(a, schema)
		},
	}
}

func (a *app) versionCommand() *cobra.Command {
	type result struct {
		output.Header
		Version  string `json:"version"`
		Go       string `json:"go"`
		Platform string `json:"platform"`
	}
	return &cobra.Command{
		Use: "version", Short: "Print drover's version", Args: arguments(),
		RunE: func(*cobra.Command, []string) error {
			r := result{Header: output.NewHeader(nil), Version: version.String(), Go: runtime.Version(), Platform: runtime.GOOS + "/" + runtime.GOARCH}
			if a.format == formatJSON {
				return writeJSON(a, r)
			}
			return a.print(fmt.Sprintf("drover %s (%s, %s)\n", r.Version, r.Go, r.Platform))
		},
	}
}
