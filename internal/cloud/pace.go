package cloud

import (
	"context"
	"errors"
	"time"

	"github.com/cenkalti/backoff/v5"
)

// Pace says how often to ask and how long to keep trying.
type Pace struct {
	// Poll is the first pause between two tries. Pauses grow up to MaxPoll.
	Poll, MaxPoll time.Duration
	// Jitter is the fraction by which a pause varies at random, so that waiters spread out.
	Jitter float64
	// Retry is how long to keep retrying after throttling or a conflict.
	// Compute refills its quota each minute, so for a real cloud this is well over a minute.
	Retry time.Duration
	// LaunchFailureTimeout is how long to wait for machines that the cloud fails to start, unless the user gives a timeout.
	LaunchFailureTimeout time.Duration
	// ReadLag is how long reads may miss a write that the cloud has confirmed.
	ReadLag time.Duration
	// FreshFor is how long a write may be based on a read, counted from when the read began.
	FreshFor time.Duration
	// Warmup is the default time that a machine gets to boot when no check can tell whether it serves.
	Warmup time.Duration
	// ConnectionTime is how long a drained node's connections get to end. VolumeTime is the longest wait for its volumes to detach.
	ConnectionTime, VolumeTime time.Duration
	// Lease is how long a lock outlives its last renewal.
	Lease time.Duration
	// OnRetry, if set, is called with each error that is about to be retried, except for a Conflict.
	OnRetry func(error)
}

// The paces for a real cloud, and for one where machines boot in a moment.
var (
	CloudPace = Pace{
		Poll: 250 * time.Millisecond, MaxPoll: 10 * time.Second, Jitter: 0.5,
		Retry: 3 * time.Minute, LaunchFailureTimeout: 5 * time.Minute, ReadLag: 18 * time.Second, FreshFor: 2 * time.Second,
		Warmup: 5 * time.Minute, ConnectionTime: time.Minute, VolumeTime: 3 * time.Minute, Lease: 100 * time.Second,
	}
	SandboxPace = Pace{
		Poll: 20 * time.Millisecond, MaxPoll: 250 * time.Millisecond, Jitter: 0.5,
		Retry: 20 * time.Second, LaunchFailureTimeout: 4 * time.Second, ReadLag: 2 * time.Second, FreshFor: 500 * time.Millisecond,
		Warmup: time.Second, ConnectionTime: 500 * time.Millisecond, VolumeTime: 10 * time.Second, Lease: 20 * time.Second,
	}
)

// Waiter spaces out the tries of one task.
type Waiter struct {
	pace         Pace
	pauses       *backoff.ExponentialBackOff
	failingSince map[Kind]time.Time
	// metSilence means that a request of this task has gone unanswered before.
	metSilence bool
}

// Waiter returns a Waiter at its shortest pause.
func (p Pace) Waiter() *Waiter {
	pauses := backoff.NewExponentialBackOff()
	pauses.InitialInterval, pauses.MaxInterval, pauses.RandomizationFactor = p.Poll, p.MaxPoll, p.Jitter
	pauses.Reset()
	return &Waiter{pace: p, pauses: pauses, failingSince: map[Kind]time.Time{}}
}

// Next returns the length of the next pause.
func (w *Waiter) Next() time.Duration { return w.pauses.NextBackOff() }

// Pause sleeps a little longer each time.
func (w *Waiter) Pause(ctx context.Context) error {
	select {
	case <-ctx.Done():
		return ctx.Err()
	case <-time.After(w.Next()):
		return nil
	}
}

// ShouldRetry pauses and returns true if another try may cure the error.
func (w *Waiter) ShouldRetry(ctx context.Context, err error) bool {
	kind := KindOf(err)
	if w.failingSince[kind].IsZero() {
		w.failingSince[kind] = time.Now()
	}
	elapsed := time.Since(w.failingSince[kind])
	var worthIt bool
	switch kind {
	case Busy:
		worthIt = true
	case Throttled, Conflict:
		worthIt = elapsed < w.pace.Retry
	case Unavailable:
		worthIt = elapsed < w.pace.Retry/4
	case Unreachable:
		worthIt = elapsed < w.pace.Retry/20
	}
	// One unanswered request may be a dead connection. After a second, the cloud is taken to be down.
	if silence, ok := errors.AsType[*silenceError](err); ok {
		if w.metSilence {
			silence.final.Store(true)
		}
		worthIt, w.metSilence = !silence.final.Load(), true
	}
	if !worthIt || ctx.Err() != nil {
		return false
	}
	if w.pace.OnRetry != nil && kind != Conflict {
		w.pace.OnRetry(err)
	}
	return w.Pause(ctx) == nil
}

// Ask makes a request that changes nothing, and retries it for as long as ShouldRetry allows.
func Ask[T any](ctx context.Context, pace Pace, call string, request func(context.Context) (T, error)) (T, error) {
	return Retry(ctx, pace, func(ctx context.Context) (T, error) { return Once(ctx, call, request) })
}

// Retry repeats an attempt until it succeeds or ShouldRetry gives up.
// The attempt must make its requests through Once or LongPoll, which limit their time.
func Retry[T any](ctx context.Context, pace Pace, attempt func(context.Context) (T, error)) (T, error) {
	waiter := pace.Waiter()
	for {
		result, err := attempt(ctx)
		if err == nil || !waiter.ShouldRetry(ctx, err) {
			return result, err
		}
	}
}
