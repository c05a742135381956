package cloud

import (
	"context"
	"net/http"

	"github.com/drover-project/drover/internal/crash"
)

// Interruptible returns a transport that gives up when a request's context ends.
// It is for transports that fetch credentials and meanwhile ignore the context.
func Interruptible(next http.RoundTripper) http.RoundTripper { return interruptible{next} }

type interruptible struct{ next http.RoundTripper }

func (t interruptible) RoundTrip(r *http.Request) (*http.Response, error) {
	// A reply that is left behind needs no closing: the end of its context drops the connection.
	return Interruptibly(r.Context(), func() (*http.Response, error) { return t.next.RoundTrip(r) })
}

// WrappedRoundTripper lets client-go reach the connections, to close the idle ones.
func (t interruptible) WrappedRoundTripper() http.RoundTripper { return t.next }

// Interruptibly waits for work that takes no context. If the context ends first, the work is left running.
func Interruptibly[T any](ctx context.Context, work func() (T, error)) (T, error) {
	var (
		result, none T
		err          error
	)
	done := make(chan struct{})
	crash.Go(func() {
		result, err = work()
		close(done)
	})
	select {
	case <-done:
		return result, err
	case <-ctx.Done():
		return none, ctx.Err()
	}
}
