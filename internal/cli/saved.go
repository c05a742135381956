package cli

import (
	"crypto/rand"
	"encoding/json"
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/spf13/cobra"
	"github.com/spf13/pflag"

	"github.com/drover-project/drover/internal/output"
	"github.com/drover-project/drover/internal/saved"
	"github.com/drover-project/drover/internal/version"
)

// The flags that a saved plan records. `drover apply FILE` refuses the shaping flags, because they would change the plan. The
// other flags may be given again, and then override the saved values.
var (
	shapingFlags   = []string{"group", "evacuate", "prune", "no-roll", "upgrade-images", "previous-images", "mark-adopted"}
	lossFlagNames  = []string{"allow-loss", "max-loss"}
	acceptingFlags = []string{"no-drain", "evict-all", "ignore-balancers", "allow-left-behind", "allow-protected"}
	savedFlags     = slices.Concat(shapingFlags, lossFlagNames, acceptingFlags)
)

func (a *app) savePlan(cmd *cobra.Command, path string, jobs []job) error {
	plans := plansOf(jobs)
	shown, err := json.Marshal(plans.JSON(a.notes, nil, nil))
	if err != nil {
		return err
	}
	file := saved.Plan{
		Drover: version.String(), Files: a.files, UserDataRoots: a.userDataRoots, Sandbox: a.sandbox != "", Salt: rand.Text(),
		Shown: saved.Shown{Text: output.Unstyled(plans.Text()), Markdown: plans.Markdown(a.notes), JSON: shown},
	}
	cmd.Flags().Visit(func(flag *pflag.Flag) {
		values := []string{flag.Value.String()}
		if list, is := flag.Value.(pflag.SliceValue); is {
			values = list.GetSlice()
		}
		for _, value := range values {
			if slices.Contains(savedFlags, flag.Name) {
				file.Flags = append(file.Flags, "--"+flag.Name+"="+value)
			}
		}
	})
	for _, j := range jobs {
		file.Add(j.plan, j.images.Answers())
	}
	if err := file.Write(path); err != nil {
		return fmt.Errorf("saving the plan: %w", err)
	}
	command := "drover apply "
	if cmd.Flags().Changed("sandbox") {
		command += strings.TrimSuffix("--sandbox="+a.sandbox.String(), "="+embedded) + " "
	}
	a.note(fmt.Sprintf("Saved. To apply this plan and nothing else, run `%s`.\n\n", output.Plain(command+path)))
	return nil
}

// openSaved reads a saved plan, and restores the flags that it was made with.
func (a *app) openSaved(cmd *cobra.Command, path string) (*saved.Plan, error) {
	file, err := saved.Read(path)
	if err != nil {
		return nil, err
	}
	flags := cmd.Flags()
	if i := slices.IndexFunc(shapingFlags, flags.Changed); i >= 0 {
		return nil, fmt.Errorf("--%s would change the saved plan; give it to `drover plan`", shapingFlags[i])
	}
	ownLoss := slices.ContainsFunc(lossFlagNames, flags.Changed)
	for _, flag := range file.Flags {
		switch name, value, _ := strings.Cut(strings.TrimPrefix(flag, "--"), "="); {
		case !slices.Contains(savedFlags, name):
			return nil, fmt.Errorf("%s was saved by drover %s with --%s, which this one does not know; upgrade drover, or plan again", path, file.Drover, name)
		case slices.Contains(lossFlagNames, name) && ownLoss, slices.Contains(acceptingFlags, name) && flags.Changed(name):
		default:
			if err := flags.Set(name, value); err != nil {
				return nil, fmt.Errorf("%s is damaged: %w", path, err)
			}
		}
	}
	if !flags.Changed("file") {
		a.files = file.Files
	}
	a.userDataRoots = append(a.userDataRoots, file.UserDataRoots...)
	return file, nil
}

// checkSameCloud refuses to apply a plan from the sandbox to the real cloud, or a plan from the real cloud to the sandbox.
func (a *app) checkSameCloud(file *saved.Plan) error {
	switch onSandbox := a.sandbox != ""; {
	case file.Sandbox && !onSandbox:
		return errors.New("the plan was made on the sandbox; pass --sandbox, or plan again")
	case !file.Sandbox && onSandbox:
		return errors.New("the plan was not made on the sandbox; leave out --sandbox, or plan again")
	}
	return nil
}

func (a *app) showCommand() *cobra.Command {
	return &cobra.Command{
		Use: "show FILE", Short: "Print a saved plan, offline", Args: arguments("FILE"),
		Annotations: map[string]string{extraFormats: formatMarkdown},
		RunE: func(_ *cobra.Command, args []string) error {
			file, err := saved.Read(args[0])
			switch {
			case err != nil:
				return err
			case a.format == formatMarkdown:
				return a.print(file.Shown.Markdown)
			case a.format == formatJSON:
				return writeJSON(a, file.Shown.JSON)
			}
			return a.say(file.Shown.Text)
		},
	}
}
