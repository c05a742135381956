package cli

import (
	"errors"
	"io"
	"strings"

	"github.com/spf13/cobra"

	"github.com/drover-project/drover/internal/fleet"
	"github.com/drover-project/drover/internal/importer"
	"github.com/drover-project/drover/internal/output"
)

func (a *app) importCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use: "import", Short: "Print a fleet file for groups that exist already",
		Long: "Print a fleet file for groups that exist already.\n\n" +
			"It only reads. Settings that it cannot carry over are listed on standard error, and in\n" +
			"comments in the file.",
		Args: cobra.NoArgs,
		RunE: func(cmd *cobra.Command, _ []string) error {
			var sources []string
			for _, source := range cmd.Commands() {
				sources = append(sources, source.Name())
			}
			return errors.New("say what to import from: " + strings.Join(sources, ", "))
		},
	}
	cmd.AddCommand(a.liveImportCommands()...)
	cmd.AddCommand(a.importFileCommands()...)
	return cmd
}

// showImport prints the fleet file and the notes. If the file does not validate, the command fails, but the file is still
// printed so that the user can fix it.
func (a *app) showImport(result *importer.Result) error {
	file, err := result.File()
	if err != nil {
		return err
	}
	found := output.Import{Result: result, File: file}
	verdict := checkImport(file)
	a.note(found.NotesText())
	if a.format == formatJSON {
		return errors.Join(verdict, writeJSON(a, found.JSON(verdict)))
	}
	// a.print would strip escape sequences, and the file must be written byte for byte.
	_, err = io.WriteString(a.stdout, file)
	return errors.Join(verdict, err)
}

func checkImport(file string) error {
	if file == "" {
		return errors.New("there is nothing to import")
	}
	_, report := loadText(file)
	report.TolerateGaps()
	var faults []error
	for _, d := range report.Diagnostics() {
		if d.Severity == fleet.Error {
			d.File = "the imported file"
			faults = append(faults, errors.New(d.String()))
		}
	}
	return errors.Join(faults...)
}
