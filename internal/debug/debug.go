// Package debug writes the log of --debug. The log holds names, statuses and reasons, but never a body, a header or a query string.
package debug

import (
	"cmp"
	"context"
	"log/slog"
	"net/http"
	"time"

	"github.com/drover-project/drover/internal/version"
)

type (
	loggerKey struct{}
	callKey   struct{}
)

// With returns a context that turns on debug logging to log.
func With(ctx context.Context, log *slog.Logger) context.Context {
	return context.WithValue(ctx, loggerKey{}, log)
}

// Logger returns the context's debug logger, or nil if debug logging is off.
func Logger(ctx context.Context) *slog.Logger {
	log, _ := ctx.Value(loggerKey{}).(*slog.Logger)
	return log
}

// WithCall returns a context whose requests are logged with call as their purpose.
func WithCall(ctx context.Context, call string) context.Context {
	if Logger(ctx) == nil {
		return ctx
	}
	return context.WithValue(ctx, callKey{}, call)
}

// UserAgent is how drover names itself to a cloud, for its audit log.
func UserAgent() string { return "drover/" + version.String() }

// RequestID returns the id that AWS, Google or Kubernetes has given a request, or "".
func RequestID(reply http.Header) string {
	return cmp.Or(reply.Get("X-Amzn-Requestid"), reply.Get("X-Debug-Tracking-Id"), reply.Get("Audit-Id"))
}

// Sender sends a request, and logs it. It is an http.RoundTripper, and a client for the AWS SDK.
type Sender func(*http.Request) (*http.Response, error)

// RoundTrip implements http.RoundTripper.
func (send Sender) RoundTrip(r *http.Request) (*http.Response, error) { return send.Do(r) }

// Do sends the request.
func (send Sender) Do(r *http.Request) (*http.Response, error) {
	log, began := Logger(r.Context()), time.Now()
	reply, err := send(r)
	if log == nil {
		return reply, err
	}
	// Compute Engine identifies a write by the requestId that the caller chose.
	status, id := 0, r.URL.Query().Get("requestId")
	if err == nil {
		status, id = reply.StatusCode, cmp.Or(id, RequestID(reply.Header))
	}
	call, _ := r.Context().Value(callKey{}).(string)
	log.LogAttrs(r.Context(), slog.LevelDebug, "request", slog.String("call", call), slog.String("method", r.Method), slog.String("url", r.URL.Host+r.URL.Path),
		slog.Int("status", status), slog.Duration("took", time.Since(began).Round(time.Millisecond/10)), slog.String("requestId", id))
	return reply, err
}
