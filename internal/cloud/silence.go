package cloud

import (
	"context"
	"errors"
	"fmt"
	"net/http/httptrace"
	"sync"
	"sync/atomic"
	"time"

	"github.com/drover-project/drover/internal/cloud/limits"
	"github.com/drover-project/drover/internal/crash"
	"github.com/drover-project/drover/internal/debug"
)

const (
	// mentionTime is how long a request waits before the user is told.
	mentionTime = 5 * time.Second
	// replyTime is how long a request waits before it is given up. It may be repeated once.
	replyTime = 45 * time.Second
	// leastReplyTime keeps a very short timeout from failing a healthy cloud's requests.
	leastReplyTime = 3 * time.Second
	// For givenUpTime after drover has given up on a host, a request to that host waits only lastChanceTime.
	// Otherwise each read that cleans up after the failed run would wait the full time again.
	lastChanceTime, givenUpTime = time.Second, time.Minute
	// longPollTime outlasts Compute's two-minute long poll.
	longPollTime = 150 * time.Second
	// probeTime is how long the cloud may be quiet during a long poll before drover probes it.
	probeTime = 3 * time.Second
)

// Watchdog handles replies that do not come. All requests of one command share it.
type Watchdog struct {
	// Timeout, if positive, is the longest that a call waits without any reply.
	Timeout time.Duration
	// OnWait, if set, receives a line that says which call is waiting for which host.
	OnWait func(line string)

	// heard is when a request last ended other than by timing out, in Unix nanoseconds.
	heard atomic.Int64
	// silences holds, by host, the last request that timed out after the full wait. A reply from the host clears the entry.
	silences Recent[*silenceError]
}

// record notes how a request to a host has ended.
func (w *Watchdog) record(host string, err error) {
	silence, isSilence := errors.AsType[*silenceError](err)
	switch {
	case !isSilence:
		w.heard.Store(time.Now().UnixNano())
		w.silences.Store(host, nil)
	case !w.hasGivenUp(host):
		w.silences.Store(host, silence)
	}
}

func (w *Watchdog) hasGivenUp(host string) bool {
	silence, _ := w.silences.Load(host)
	return silence != nil && silence.final.Load() && time.Since(silence.at) < givenUpTime
}

type watchdogKey struct{}

// WithWatchdog puts the requests that are made with the context under a watchdog.
func WithWatchdog(ctx context.Context, w *Watchdog) context.Context {
	return context.WithValue(ctx, watchdogKey{}, w)
}

// silenceError says that a request got no reply. The cloud may have acted on it all the same.
type silenceError struct {
	// host is "" if the request never got as far as a connection.
	host  string
	after time.Duration
	at    time.Time
	// final means that no caller, at any level, should try again.
	final atomic.Bool
}

func (e *silenceError) Error() string {
	if e.host == "" {
		return fmt.Sprintf("no credentials came in %s", e.after)
	}
	return fmt.Sprintf("no reply from %s in %s", e.host, e.after)
}

// IsSilence reports whether a request was given up because no reply came.
func IsSilence(err error) bool { return errors.As(err, new(*silenceError)) }

// Once makes one request, and gives up if the reply does not start or does not finish in time. call says what is tried, as in Error.
// The request may fetch several pages, but must not wait for anything else.
func Once[T any](ctx context.Context, call string, request func(context.Context) (T, error)) (T, error) {
	return OnceWithin(ctx, call, replyTime, request)
}

// OnceWithin is Once with the given time limit for the reply.
func OnceWithin[T any](ctx context.Context, call string, limit time.Duration, request func(context.Context) (T, error)) (T, error) {
	watchdog, watched := ctx.Value(watchdogKey{}).(*Watchdog)
	if !watched {
		watchdog = &Watchdog{}
	}
	w := &replyWait{call: call, limit: limit, watchdog: watchdog}
	// If the timeout is too short for two tries, spend all of it on one.
	if watchdog.Timeout > 0 && watchdog.Timeout < 2*limit {
		w.limit, w.lastTry = max(watchdog.Timeout, leastReplyTime), true
	}
	result, err := await(ctx, w, request)
	if ctx.Err() == nil {
		watchdog.record(w.awaitedHost(), err)
	}
	return result, err
}

// LongPoll makes one request that a healthy cloud may leave unanswered for minutes.
// To detect a cloud that is down, it sends probe, a plain read, whenever no other request has had a reply for a while.
func LongPoll[T any](ctx context.Context, call string, poll, probe func(context.Context) (T, error)) (T, error) {
	ctx, cancel := context.WithCancelCause(ctx)
	var probing crash.WaitGroup
	defer probing.Wait()
	defer cancel(nil)
	if watchdog, watched := ctx.Value(watchdogKey{}).(*Watchdog); watched {
		probing.Go(func() {
			for watchdog.awaitQuiet(ctx) {
				if _, err := Once(ctx, call, probe); IsSilence(err) {
					cancel(err)
				}
			}
		})
	}
	return await(ctx, &replyWait{call: call, limit: longPollTime, watchdog: &Watchdog{}}, poll)
}

// awaitQuiet returns true once nothing has been heard for probeTime, and false if the context ends first.
func (w *Watchdog) awaitQuiet(ctx context.Context) bool {
	for {
		select {
		case <-ctx.Done():
			return false
		case <-time.After(time.Second):
		}
		if time.Since(time.Unix(0, w.heard.Load())) >= probeTime {
			return true
		}
	}
}

// replyWait times one request. Its timers restart when a reply begins.
// They are stopped while drover itself holds the request back for a rate limit.
type replyWait struct {
	call     string
	watchdog *Watchdog

	mu              sync.Mutex
	limit           time.Duration
	lastTry         bool
	host            string
	mention, giveUp *time.Timer
	over            bool
}

// await runs the request under w's timers. If it times out, the error holds a silenceError in place of the context's error.
func await[T any](ctx context.Context, w *replyWait, request func(context.Context) (T, error)) (T, error) {
	ctx, cancel := context.WithCancelCause(ctx)
	defer cancel(nil)
	w.mention = time.AfterFunc(mentionTime, w.tell)
	w.giveUp = time.AfterFunc(w.limit, func() { cancel(w.failure()) })
	defer w.end()

	traced := httptrace.WithClientTrace(limits.WithQueueing(debug.WithCall(ctx, w.call), w.pause, w.restart), &httptrace.ClientTrace{
		GetConn: w.setHost,
		// The connection may be to a proxy, so the host in the request's header overrides the connection's.
		WroteHeaderField: func(key string, values []string) {
			if key == "Host" || key == ":authority" {
				w.setHost(values[0])
			}
		},
		GotFirstResponseByte: w.restart,
	})
	result, err := request(traced)
	if cause := context.Cause(ctx); err != nil && IsSilence(cause) {
		err = cause
	}
	return result, err
}

func (w *replyWait) setHost(host string) {
	w.mu.Lock()
	defer w.mu.Unlock()
	w.host = host
	if !w.over && w.watchdog.hasGivenUp(host) {
		w.limit, w.lastTry = lastChanceTime, true
		w.giveUp.Reset(w.limit)
	}
}

func (w *replyWait) awaitedHost() string {
	w.mu.Lock()
	defer w.mu.Unlock()
	return w.host
}

func (w *replyWait) tell() {
	defer crash.Exit()
	switch host := w.awaitedHost(); {
	case w.watchdog.OnWait == nil:
	case host == "":
		w.watchdog.OnWait("waiting for credentials: " + w.call)
	default:
		w.watchdog.OnWait("waiting for a reply from " + host + ": " + w.call)
	}
}

func (w *replyWait) failure() error {
	w.mu.Lock()
	defer w.mu.Unlock()
	silence := &silenceError{host: w.host, after: w.limit, at: time.Now()}
	silence.final.Store(w.lastTry)
	return &Error{Kind: Unavailable, Call: w.call, Cause: silence}
}

func (w *replyWait) pause() {
	w.mention.Stop()
	w.giveUp.Stop()
}

// restart starts both timers again. A fetch of credentials that outlives the request may call it after end.
func (w *replyWait) restart() {
	w.mu.Lock()
	defer w.mu.Unlock()
	if !w.over {
		w.mention.Reset(mentionTime)
		w.giveUp.Reset(w.limit)
	}
}

func (w *replyWait) end() {
	w.mu.Lock()
	defer w.mu.Unlock()
	w.over = true
	w.pause()
}
