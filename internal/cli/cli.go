// Package cli is drover's command line: flags, prompts, exit codes and wiring.
package cli

import (
	"bufio"
	"errors"
	"fmt"
	"io"
	"os"
	"slices"
	"strings"
	"sync"
	"sync/atomic"

	"github.com/spf13/cobra"

	"github.com/drover-project/drover/internal/crash"
	"github.com/drover-project/drover/internal/fleet"
	"github.com/drover-project/drover/internal/output"
	"github.com/drover-project/drover/internal/platform"
	"github.com/drover-project/drover/internal/plural"
	"github.com/drover-project/drover/internal/version"
)

// The exit codes.
const (
	exitFailure = 1
	exitChanges = 2
	exitLoss    = 3
)

// The values of -o.
const (
	formatText     = "text"
	formatJSON     = "json"
	formatMarkdown = "markdown"
)

// extraFormats is the annotation that lists a command's formats beyond text and json.
const extraFormats = "formats"

// app is one run of the program.
type app struct {
	userDataRoots  []string
	stdin          io.Reader
	stdout, stderr io.Writer

	files   []string
	format  string
	sandbox sandboxFlag
	debug   bool
	// answers returns the reader of stdin. All prompts share it, so that input buffered by one is not lost to the next.
	answers func() *bufio.Reader

	// relax, if set, downgrades or drops diagnostics about the fleet files. Offline commands use it to accept incomplete files.
	relax func(*fleet.Report)
	// notes are the fleet files' warnings.
	notes []string
	// answered means that a JSON result has been written. Main then writes no second one for an error.
	answered bool
	// progress is the progress display. It is set only while a plan is being carried out.
	progress atomic.Pointer[output.Progress]
	// lastRetry and lastWait are when a retry and a slow reply were last mentioned, in Unix seconds.
	lastRetry, lastWait atomic.Int64
}

// exitError ends the program with a specific exit code. If err is nil, no error is printed.
type exitError struct {
	code int
	err  error
}

func (e *exitError) Error() string {
	if e.err == nil {
		return fmt.Sprint("exit ", e.code)
	}
	return e.err.Error()
}

// Main runs drover as a process and returns its exit code.
func Main() int {
	crash.AbortOtherwise()
	defer crash.Exit()
	ctx, stop := untilSignal()
	defer stop()

	a := &app{stdin: os.Stdin, stdout: os.Stdout, stderr: os.Stderr}
	a.answers = sync.OnceValue(func() *bufio.Reader { return bufio.NewReader(a.stdin) })
	err := a.root().ExecuteContext(ctx)
	if err == nil {
		return 0
	}
	code := exitFailure
	if exit, ok := errors.AsType[*exitError](err); ok {
		if code = exit.code; exit.err == nil {
			return code
		}
	} else if ctx.Err() != nil {
		err = errors.New("stopped; nothing was changed")
	}
	a.note(output.ErrorText(err))
	if a.format == formatJSON && !a.answered {
		_ = output.WriteJSON(a.stdout, output.NewHeader(err)) // the error is already on standard error
	}
	return code
}

func (a *app) root() *cobra.Command {
	cobra.EnableCommandSorting = false
	root := &cobra.Command{
		Use:   "drover",
		Short: "Manage groups of cloud machines without undoing an autoscaler's work",
		Long: "drover turns a fleet file into groups of cloud machines and keeps them that way.\n" +
			"It never resets a size that an autoscaler has set, and loses no machine\nunannounced.\n\n" +
			"Exit codes: 0 fine, 1 failure, 2 changes or a short group (--detailed-exitcode)\n" +
			"or an error found by check, 3 refused because machines would be lost.",
		Version:       version.String(),
		SilenceUsage:  true,
		SilenceErrors: true,
		PersistentPreRunE: func(cmd *cobra.Command, _ []string) error {
			watchRequests(cmd, a.mentionWait)
			a.startDebugLog(cmd)
			return a.checkFormat(cmd)
		},
	}
	root.SetOut(a.stdout)
	root.SetErr(a.stderr)
	root.SetFlagErrorFunc(func(cmd *cobra.Command, err error) error {
		return fmt.Errorf("%w; see `%s --help`", err, cmd.CommandPath())
	})
	flags := root.PersistentFlags()
	flags.StringArrayVarP(&a.files, "file", "f", []string{fleet.DefaultFile}, "fleet `file` or folder, or - for standard input; may repeat")
	flags.StringVarP(&a.format, "output", "o", formatText, "`format` of the result: text or json; also markdown (plan, show, check), sarif (check) or flags (discover)")
	flags.StringArrayVar(&a.userDataRoots, "user-data-root", nil, "let userDataFile and extends read from this `folder` outside the repository; may repeat")
	flags.BoolVar(&a.debug, "debug", false, "log each request and each decision on standard error (or set "+debugVariable+"=1)")
	flags.VarPF(&a.sandbox, "sandbox", "", "use the built-in fake cloud, kept in .drover/; --sandbox=URL or "+sandboxVariable+"=URL uses one that 'drover sandbox serve' runs").NoOptDefVal = embedded
	cobra.CheckErr(root.RegisterFlagCompletionFunc("output", func(cmd *cobra.Command, _ []string, _ string) ([]string, cobra.ShellCompDirective) {
		return formatsOf(cmd), cobra.ShellCompDirectiveNoFileComp
	}))
	for _, job := range []struct {
		title    string
		commands []*cobra.Command
	}{
		{"Start", []*cobra.Command{a.initCommand(), a.importCommand(), a.validateCommand(), a.schemaCommand()}},
		{"Change a fleet", []*cobra.Command{a.planCommand(), a.adviseCommand(), a.showCommand(), a.applyCommand(), a.destroyCommand(), a.unlockCommand()}},
		{"On call", []*cobra.Command{a.statusCommand(), a.scaleCommand(), a.replaceCommand(), a.rollCommand()}},
		{"Work with other tools", []*cobra.Command{a.checkCommand(), a.renderCommand(), a.discoverCommand(), a.serveFleetsCommand()}},
		{"Rehearse", []*cobra.Command{a.sandboxCommand()}},
	} {
		root.AddGroup(&cobra.Group{ID: job.title, Title: job.title + ":"})
		for _, cmd := range job.commands {
			cmd.GroupID = job.title
			root.AddCommand(cmd)
		}
	}
	root.AddCommand(a.versionCommand())
	// cobra does not wrap the help of flags by default. This wraps it at 80 columns.
	root.SetUsageTemplate(strings.ReplaceAll(root.UsageTemplate(), ".FlagUsages ", ".FlagUsagesWrapped 80 "))
	return root
}

func formatsOf(cmd *cobra.Command) []string {
	return append([]string{formatText, formatJSON}, strings.Fields(cmd.Annotations[extraFormats])...)
}

func (a *app) checkFormat(cmd *cobra.Command) error {
	if a.format = strings.ToLower(a.format); !slices.Contains(formatsOf(cmd), a.format) {
		return fmt.Errorf("-o %s: %s prints %s", a.format, cmd.Name(), strings.Join(formatsOf(cmd), ", "))
	}
	return nil
}

// arguments returns a validator that requires exactly the named arguments. Its errors explain the common mistakes.
func arguments(names ...string) cobra.PositionalArgs {
	return func(cmd *cobra.Command, args []string) error {
		switch {
		case len(args) == len(names):
			return nil
		case slices.ContainsFunc(args, isURL):
			return errors.New("write --sandbox=URL, with the equals sign")
		case len(names) == 0:
			return fmt.Errorf("%s takes no arguments; name a fleet file with -f %s", cmd.CommandPath(), args[0])
		}
		return fmt.Errorf("usage: %s %s", cmd.CommandPath(), strings.Join(names, " "))
	}
}

func isURL(arg string) bool { return strings.HasPrefix(arg, "http://") }

// load reads the fleet files and shows their problems.
func (a *app) load() ([]*fleet.Fleet, output.Diagnostics, error) {
	fleets, report := platform.Load(a.files, a.stdin, a.userDataRoots...)
	if a.relax != nil {
		a.relax(report)
	}
	diagnostics, err := a.show(report)
	if err != nil {
		return nil, nil, err
	}
	return fleets, diagnostics, nil
}

// show prints a report's diagnostics, and fails if one is an error.
func (a *app) show(report *fleet.Report) (output.Diagnostics, error) {
	diagnostics := output.Diagnostics(report.Diagnostics())
	a.note(diagnostics.Text())
	warnings := diagnostics.Warnings()
	a.notes = append(a.notes, warnings...)
	if !report.Failed() {
		return diagnostics, nil
	}
	if a.format == formatJSON {
		err := errors.New(plural.Of(len(diagnostics)-len(warnings), "error") + " in the fleet files")
		if err := writeJSON(a, diagnostics.JSON(nil, err)); err != nil {
			return nil, err
		}
	}
	return nil, &exitError{code: exitFailure}
}

// print writes a result to standard output.
func (a *app) print(text string) error {
	_, err := io.WriteString(output.Styled(a.stdout), text)
	return err
}

// say prints a human-readable result, wrapped to the width of the terminal.
func (a *app) say(text string) error { return a.print(output.Wrap(text, output.Width(a.stdout))) }

// note writes to standard error. It ignores a failed write, since there is nowhere left to report one.
func (a *app) note(text string) {
	_, _ = io.WriteString(output.Styled(a.stderr), output.Wrap(text, output.Width(a.stderr)))
}

func writeJSON[T any](a *app, result T) error {
	a.answered = true
	return output.WriteJSON(a.stdout, result)
}
