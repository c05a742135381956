package limits

import (
	"bytes"
	"errors"
	"io"
	"net/http"
	"path"
	"slices"
)

// GoogleTransport returns a transport that keeps to the limits of Compute Engine and GKE.
func (k *Limiter) GoogleTransport(next http.RoundTripper) http.RoundTripper {
	return googleTransport{limiter: k, next: next}
}

type googleTransport struct {
	limiter *Limiter
	next    http.RoundTripper
}

// harmlessPosts are the last path segments of the POST requests that may wait indefinitely.
// They are the reads, and the inserts that cannot remove a machine however late they are sent.
var harmlessPosts = append([]string{"instanceTemplates", "instanceGroupManagers"}, postedReads...)

func (t googleTransport) RoundTrip(r *http.Request) (*http.Response, error) {
	maxWait := Brief
	if r.Method == http.MethodGet || r.Method == http.MethodPost && slices.Contains(harmlessPosts, path.Base(r.URL.Path)) {
		maxWait = forever
	}
	if err := t.limiter.wait(r.Context(), Google(r), maxWait); err != nil {
		if r.Body != nil {
			_ = r.Body.Close() // a RoundTripper must always close the body
		}
		return nil, err
	}
	reply, err := t.next.RoundTrip(r)
	if err != nil || t.limiter == nil || reply.StatusCode != http.StatusForbidden && reply.StatusCode != http.StatusTooManyRequests {
		return reply, err
	}
	// A 403 can mean a rate limit or a missing permission. Only the body says which.
	body, err := io.ReadAll(reply.Body)
	if err = errors.Join(err, reply.Body.Close()); err != nil {
		return nil, err
	}
	if reply.Body = io.NopCloser(bytes.NewReader(body)); bytes.Contains(body, []byte("ateLimitExceeded")) {
		t.limiter.slowDown(Google(r))
	}
	return reply, nil
}
