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
	// lastChanceTime is all that a request gets within givenUpTime of its host being
	// given up. Otherwise each read that winds a failed run up would wait in full again.
	lastChanceTime, givenUpTime = time.Second, time.Minute
	// longPollTime outlasts Compute's two-minute long poll.
	longPollTime = 150 * time.Second
	// probeTime is how long nothing may be heard during a long poll before the cloud is probed.
	probeTime = 3 * time.Second
)

// Watchdog holds what all requests of one command do about a reply that does not come.
type Watchdog struct {
	// Timeout, if positive, is the longest that a call is waited for in silence.
	Timeout time.Duration
	// OnWait, if set, is told which call waits for which host.
	OnWait func(line string)

	// heard is when a request last ended in anything but silence, in Unix nanoseconds.
	heard atomic.Int64
	// silences holds, by host, the last request that waited in full, unless the host has answered since.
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
	// final means that no further try is worth making, at any level of the callers.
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

// Once makes one request, and gives up on a reply that does not come or does not
// end. call says what is tried, as in Error. The request may be for several pages,
// but must not wait for anything else.
func Once[T any](ctx context.Context, call string, request func(context.Context) (T, error)) (T, error) {
	return OnceWithin(ctx, call, replyTime, request)
}

// OnceWithin is Once for a service with a time to reply of its own.
func OnceWithin[T any](ctx context.Context, call string, limit time.Duration, request func(context.Context) (T, error)) (T, error) {
	watchdog, watched := ctx.Value(watchdogKey{}).(*Watchdog)
	if !watched {
		watchdog = &Watchdog{}
	}
	w := &replyWait{call: call, limit: limit, watchdog: watchdog}
	// A timeout that has no room for two tries is spent on one.
	if watchdog.Timeout > 0 && watchdog.Timeout < 2*limit {
		w.limit, w.lastTry = max(watchdog.Timeout, leastReplyTime), true
	}
	result, err := await(ctx, w, request)
	if ctx.Err() == nil {
		watchdog.record(w.awaitedHost(), err)
	}
	return result, err
}

// LongPoll makes one request that a healthy cloud may leave unanswered for
// minutes. To tell that from a silent cloud, it sends the probe, a plain read,
// whenever no other request has had a reply for a while.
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

// replyWait times one request. The time starts anew when a reply begins, and
// stands still while drover itself holds the request back for a rate limit.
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

func await[T any](ctx context.Context, w *replyWait, request func(context.Context) (T, error)) (T, error) {
	ctx, cancel := context.WithCancelCause(ctx)
	defer cancel(nil)
	w.mention = time.AfterFunc(mentionTime, w.tell)
	w.giveUp = time.AfterFunc(w.limit, func() { cancel(w.failure()) })
	defer w.end()

	traced := httptrace.WithClientTrace(limits.WithQueueing(debug.WithCall(ctx, w.call), w.pause, w.restart), &httptrace.ClientTrace{
		GetConn: w.setHost,
		// The connection may be to a proxy, so the request's own header has the last word.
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

// restart may come after the end, from a fetch of credentials that has outlived the request.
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
