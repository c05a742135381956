package cli

import (
	"context"
	"time"

	"github.com/spf13/cobra"

	"github.com/drover-project/drover/internal/cloud"
)

// watchRequests applies the command's --timeout, if it has one, to each of its requests. onWait is called
// when a reply is slow to arrive.
func watchRequests(cmd *cobra.Command, onWait func(line string)) {
	var timeout time.Duration
	if given, err := cmd.Flags().GetDuration("timeout"); err == nil {
		timeout = given
	}
	cmd.SetContext(cloud.WithWatchdog(cmd.Context(), &cloud.Watchdog{Timeout: timeout, OnWait: onWait}))
}

// mentionWait reports a slow reply. It is throttled separately from retries, so that a message about a retry cannot suppress it.
func (a *app) mentionWait(line string) { a.mentionInTurn(&a.lastWait, line) }

// askSandbox makes one request of a sandbox's control API.
func askSandbox(ctx context.Context, request func(context.Context) error) error {
	_, err := cloud.Once(ctx, "reach the sandbox", func(ctx context.Context) (struct{}, error) { return struct{}{}, request(ctx) })
	return err
}
