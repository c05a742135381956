package cloud

import (
	"context"
	"net/http"

	"github.com/drover-project/drover/internal/crash"
)

// Interruptible returns a transport that gives up when a request's context ends.
// It wraps transports that ignore the context while they fetch credentials.
func Interruptible(next http.RoundTripper) http.RoundTripper { return interruptible{next} }

type interruptible struct{ next http.RoundTripper }

func (t interruptible) RoundTrip(r *http.Request) (*http.Response, error) {
	// An abandoned reply need not be closed, because the end of its context drops the connection.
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
