package cli

import (
	"cmp"
	"fmt"
	"os"
	"path/filepath"

	"github.com/spf13/cobra"

	"github.com/drover-project/drover/internal/check"
	"github.com/drover-project/drover/internal/output"
	"github.com/drover-project/drover/internal/version"
)

const formatSARIF = "sarif"

func (a *app) checkCommand() *cobra.Command {
	var dir string
	cmd := &cobra.Command{
		Use: "check PLAN.json", Short: "Say how many running machines you would lose to a Terraform or OpenTofu plan",
		Long: "Say how many running machines you would lose to a Terraform or OpenTofu plan.\n\n" +
			"Each finding names the attribute at fault and says how to fix it. PLAN.json is the output of\n" +
			"`terraform show -json`, or - for standard input. No cloud is contacted. -o takes text, json,\n" +
			"markdown or sarif.\n\n" +
			"Exit codes: 0 no error was found, 1 the plan cannot be read, 2 an error was found.",
		Example:     "  terraform plan -out=tfplan\n  terraform show -json tfplan | drover check -",
		Annotations: map[string]string{extraFormats: formatMarkdown + " " + formatSARIF},
		Args:        arguments("PLAN.json"),
		RunE:        func(_ *cobra.Command, args []string) error { return a.check(args[0], dir) },
	}
	cmd.Flags().StringVar(&dir, "dir", "", "`folder` of the root module, in which to find ignore_changes and the line numbers for -o sarif (default: the plan's folder, or the current one)")
	return cmd
}

func (a *app) check(path, dir string) error {
	if _, err := os.Stat(cmp.Or(dir, ".")); err != nil {
		return fmt.Errorf("--dir: %w", err)
	}
	plan, err := a.readPlan(path)
	if err != nil {
		return err
	}
	roots := []string{dir}
	if dir == "" {
		roots = []string{filepath.Dir(path), "."}
	}
	report, err := plan.Check(roots...)
	if err != nil {
		return err
	}
	switch result := (output.Check{Report: report}); a.format {
	case formatJSON:
		err = writeJSON(a, result.JSON())
	case formatSARIF:
		for _, note := range report.Notes {
			a.note(output.Plain(note) + "\n")
		}
		err = writeJSON(a, result.SARIF(version.String(), locator(plan, path, roots)))
	case formatMarkdown:
		err = a.print(result.Markdown())
	default:
		err = a.print(result.Text())
	}
	if err == nil && report.Count(check.Error) > 0 {
		return &exitError{code: exitChanges}
	}
	return err
}

func (a *app) readPlan(path string) (*check.Plan, error) {
	name, input := "standard input", a.stdin
	if path != "-" {
		file, err := os.Open(path)
		if err != nil {
			return nil, err
		}
		defer file.Close() //nolint:errcheck // only read
		if info, err := file.Stat(); err == nil && info.Size() > check.MaxBytes {
			return nil, fmt.Errorf("%s: %w", path, check.ErrTooLarge)
		}
		name, input = path, file
	}
	plan, err := check.Read(input)
	if err != nil {
		return nil, fmt.Errorf("%s: %w", name, err)
	}
	return plan, nil
}

// locator returns a function that finds the source line of a finding. If no root module has the finding's block, the function
// returns the first line of the plan file.
func locator(plan *check.Plan, path string, roots []string) func(check.Finding) check.Position {
	if path == "-" {
		path = "plan.json"
	}
	sources := plan.Sources()
	return func(f check.Finding) check.Position {
		for _, root := range roots {
			if at, ok := sources.Find(f, root); ok {
				return at
			}
		}
		return check.Position{File: filepath.Clean(path), Line: 1}
	}
}
