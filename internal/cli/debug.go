package cli

import (
	"log/slog"
	"os"
	"slices"
	"strings"

	"github.com/spf13/cobra"

	"github.com/drover-project/drover/internal/debug"
)

const debugVariable = "DROVER_DEBUG"

func (a *app) startDebugLog(cmd *cobra.Command) {
	if !cmd.Flags().Changed("debug") {
		a.debug = !slices.Contains([]string{"", "0", "false", "no", "off"}, strings.ToLower(os.Getenv(debugVariable)))
	}
	if a.debug {
		log := slog.New(slog.NewTextHandler(debugWriter{a}, &slog.HandlerOptions{Level: slog.LevelDebug}))
		cmd.SetContext(debug.With(cmd.Context(), log))
	}
}

// debugWriter sends log lines through the progress display while there is one, so that they do not garble its live rows.
type debugWriter struct{ *app }

func (w debugWriter) Write(line []byte) (int, error) {
	if progress := w.progress.Load(); progress != nil {
		progress.Note(strings.TrimSuffix(string(line), "\n"))
		return len(line), nil
	}
	return w.stderr.Write(line)
}
