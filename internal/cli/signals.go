package cli

import (
	"context"
	"os"
	"os/signal"
	"syscall"
)

// untilSignal returns a context that is cancelled by the first SIGINT, SIGTERM or SIGHUP. A second SIGINT or SIGTERM kills the process.
func untilSignal() (context.Context, context.CancelFunc) {
	signals := []os.Signal{os.Interrupt, syscall.SIGTERM}
	// nohup makes the process ignore SIGHUP, and installing a handler would undo that.
	if !signal.Ignored(syscall.SIGHUP) {
		signals = append(signals, syscall.SIGHUP)
		// Closing a terminal can send SIGHUP twice, from the shell and from the kernel. This handler stays installed, so that
		// the second one does not kill the process.
		signal.Notify(make(chan os.Signal, 1), syscall.SIGHUP)
	}
	ctx, stop := signal.NotifyContext(context.Background(), signals...)
	context.AfterFunc(ctx, stop)
	// A closed output pipe must not kill a run halfway.
	signal.Ignore(syscall.SIGPIPE)
	return ctx, stop
}
