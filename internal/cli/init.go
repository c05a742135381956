package cli

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"strings"

	"github.com/spf13/cobra"

	"github.com/drover-project/drover/internal/cloud"
	"github.com/drover-project/drover/internal/cloud/amazon"
	"github.com/drover-project/drover/internal/fleet"
	"github.com/drover-project/drover/internal/output"
	"github.com/drover-project/drover/internal/platform"
	"github.com/drover-project/drover/internal/starter"
	"github.com/drover-project/drover/internal/suggest"
)

func (a *app) initCommand() *cobra.Command {
	var platforms []string
	for _, platform := range fleet.Platforms {
		platforms = append(platforms, string(platform))
	}
	return &cobra.Command{
		Use: "init PLATFORM", Short: "Write a starter fleet file for " + strings.Join(platforms, ", "),
		Long: "Write a starter fleet file for " + strings.Join(platforms, ", ") + ".\n\n" +
			"The file has comments, and goes to drover.yaml or the path that -f gives. A JSON Schema for\n" +
			"editors is written beside it. Nothing is overwritten. With -f - the fleet is printed instead.",
		Args: arguments(strings.Join(platforms, "|")), ValidArgs: platforms,
		RunE: func(cmd *cobra.Command, args []string) error {
			text, ok := starter.Fleet(fleet.Platform(strings.ToLower(args[0])))
			if !ok {
				return fmt.Errorf("no platform %q; drover has %s", suggest.Clip(args[0]), strings.Join(platforms, ", "))
			}
			if len(a.files) != 1 || a.files[0] == "" {
				return errors.New("init writes one fleet file; give -f one name")
			}
			result, err := writeStarter(a.files[0], starter.WithAccount(text, a.ambientAccount(cmd.Context(), text)))
			if err != nil {
				return err
			}
			if a.format == formatJSON {
				return writeJSON(a, result)
			}
			return a.print(result.Text(cmd.Flags().Changed("file")))
		},
	}
}

// ambientAccount returns the AWS account of the current credentials, for the starter file in text. It returns "" if the starter
// is not for AWS or EKS, or if there are no credentials.
func (a *app) ambientAccount(ctx context.Context, text string) (account string) {
	fleets, _ := loadText(text)
	if fleets[0].Platform() != fleet.AWS && fleets[0].Platform() != fleet.EKS || a.sandbox == "" && os.Getenv(sandboxVariable) == "" && !amazon.HasCredentials(ctx) {
		return ""
	}
	// The starter is useful without the account, so errors are ignored.
	_ = a.withCloud(ctx, func(options cloud.Options) error {
		provider, err := platform.Open(ctx, fleets[0], options)
		if err == nil {
			account, err = provider.(cloud.AccountGuard).Account(ctx)
		}
		return err
	})
	return account
}

// writeStarter writes the fleet to a file or into a folder, and the schema beside it. A path without an extension is treated as
// a folder, because a later -f FOLDER would skip a file that has no extension.
func writeStarter(path, text string) (output.Starter, error) {
	result := output.Starter{Header: output.NewHeader(nil), File: text, Written: []string{}}
	if path == "-" {
		return result, nil
	}
	if info, err := os.Stat(path); filepath.Ext(path) == "" || err == nil && info.IsDir() {
		path = filepath.Join(path, "drover.yaml")
	}
	var schema strings.Builder
	if err := errors.Join(output.WriteJSON(&schema, fleet.Schema()), os.MkdirAll(filepath.Dir(path), 0o777)); err != nil {
		return result, err
	}
	result.File = starter.SchemaLine + text
	if err := createFile(path, result.File); errors.Is(err, fs.ErrExist) {
		return result, fmt.Errorf("%s exists, and init overwrites nothing; name another file with -f", path)
	} else if err != nil {
		return result, err
	}
	result.Written = append(result.Written, path)

	schemaPath := filepath.Join(filepath.Dir(path), starter.SchemaFile)
	if err := createFile(schemaPath, schema.String()); err == nil {
		result.Written = append(result.Written, schemaPath)
	} else if !errors.Is(err, fs.ErrExist) {
		return result, errors.Join(err, os.Remove(path))
	}
	return result, nil
}

// createFile creates a file that must not exist yet. If the write fails, it removes the partial file.
func createFile(path, text string) error {
	f, err := os.OpenFile(path, os.O_WRONLY|os.O_CREATE|os.O_EXCL, 0o666)
	if err != nil {
		return err
	}
	_, err = f.WriteString(text)
	if err = errors.Join(err, f.Close()); err != nil {
		return errors.Join(err, os.Remove(path))
	}
	return nil
}
