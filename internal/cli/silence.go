package cli

import (
	"context"
	"time"

	"github.com/spf13/cobra"

	"github.com/drover-project/drover/internal/cloud"
)

// watchRequests puts every request of a command under its --timeout, if it has
// one. onWait hears of each reply that is slow to come.
func watchRequests(cmd *cobra.Command, onWait func(line string)) {
	var timeout time.Duration
	if given, err := cmd.Flags().GetDuration("timeout"); err == nil {
		timeout = given
	}
	cmd.SetContext(cloud.WithWatchdog(cmd.Context(), &cloud.Watchdog{Timeout: timeout, OnWait: onWait}))
}

// mentionWait has a turn of its own, so that a retry's mention cannot hide a silence.
func (a *app) mentionWait(line string) { a.mentionInTurn(&a.lastWait, line) }

// askSandbox makes one request of a sandbox's control API.
func askSandbox(ctx context.Context, request func(context.Context) error) error {
	_, err := cloud.Once(ctx, "reach the sandbox", func(ctx context.Context) (struct{}, error) { return struct{}{}, request(ctx) })
	return err
}
