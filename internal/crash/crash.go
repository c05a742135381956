// Package crash keeps a crash from exiting with code 2. The Go runtime uses that code for a crash, but drover
// uses it for "changes found".
//
// Only the goroutine that panics can recover, so drover starts its goroutines through this package.
package crash

import (
	"context"
	"fmt"
	"os"
	"runtime"
	"runtime/debug"
	"sync"
	"syscall"

	"golang.org/x/sync/errgroup"
)

// Exit ends the process with exit code 1 if its goroutine is panicking. It works
// only when deferred directly: defer crash.Exit().
func Exit() {
	if value := recover(); value != nil {
		fmt.Fprintf(os.Stderr, "panic: %v\n\n%s", value, debug.Stack())
		os.Exit(1)
	}
}

// AbortOtherwise covers the crashes that Exit cannot: a fatal error of the runtime, and a panic in a library's own goroutine. It makes
// the runtime end those with SIGABRT instead of exit code 2.
func AbortOtherwise() {
	debug.SetTraceback("crash")
	// A core dump would hold credentials, so there is none unless it was asked for.
	if os.Getenv("GOTRACEBACK") != "crash" {
		_ = syscall.Setrlimit(syscall.RLIMIT_CORE, &syscall.Rlimit{}) // lowering a limit is always allowed
	}
}

// Go runs work in a new goroutine, in which a panic exits with code 1.
func Go(work func()) {
	go func() {
		defer Exit()
		work()
	}()
}

// WaitGroup is a sync.WaitGroup in whose goroutines a panic exits with code 1.
type WaitGroup struct{ sync.WaitGroup }

// Go runs work in a new goroutine.
func (g *WaitGroup) Go(work func()) {
	g.WaitGroup.Go(func() {
		defer Exit()
		work()
	})
}

// OnEveryCore calls work for each index below n, on as many goroutines as there are cores. It is for work that waits for nothing.
func OnEveryCore(n int, work func(i int)) {
	var workers WaitGroup
	lanes := min(runtime.GOMAXPROCS(0), n)
	for lane := range lanes {
		workers.Go(func() {
			for i := lane; i < n; i += lanes {
				work(i)
			}
		})
	}
	workers.Wait()
}

// Group is an errgroup.Group in whose goroutines a panic exits with code 1. NewGroup or WithContext makes one.
type Group struct{ group *errgroup.Group }

// NewGroup returns a Group in which an error stops no other work.
func NewGroup() Group { return Group{new(errgroup.Group)} }

// WithContext is errgroup.WithContext.
func WithContext(ctx context.Context) (Group, context.Context) {
	group, ctx := errgroup.WithContext(ctx)
	return Group{group}, ctx
}

// Go runs work in a new goroutine, once the limit allows.
func (g Group) Go(work func() error) {
	g.group.Go(func() error {
		defer Exit()
		return work()
	})
}

// SetLimit bounds the goroutines that run at once.
func (g Group) SetLimit(n int) { g.group.SetLimit(n) }

// Wait waits for all the work, and returns its first error.
func (g Group) Wait() error { return g.group.Wait() }
