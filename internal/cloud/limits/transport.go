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

// harmlessPosts end the paths of the reads, and of the inserts that cannot cost a machine however late they come.
var harmlessPosts = append([]string{"instanceTemplates", "instanceGroupManagers"}, postedReads...)

func (t googleTransport) RoundTrip(r *http.Request) (*http.Response, error) {
	maxWait := Brief
	if r.Method == http.MethodGet || r.Method == http.MethodPost && slices.Contains(harmlessPosts, path.Base(r.URL.Path)) {
		maxWait = forever
	}
	if err := t.limiter.wait(r.Context(), Google(r), maxWait); err != nil {
		if r.Body != nil {
			_ = r.Body.Close() // a transport always must, and nothing was read
		}
		return nil, err
	}
	reply, err := t.next.RoundTrip(r)
	if err != nil || t.limiter == nil || reply.StatusCode != http.StatusForbidden && reply.StatusCode != http.StatusTooManyRequests {
		return reply, err
	}
	// Only its body tells a 403 for a rate limit from one for a permission.
	body, err := io.ReadAll(reply.Body)
	if err = errors.Join(err, reply.Body.Close()); err != nil {
		return nil, err
	}
	if reply.Body = io.NopCloser(bytes.NewReader(body)); bytes.Contains(body, []byte("ateLimitExceeded")) {
		t.limiter.slowDown(Google(r))
	}
	return reply, nil
}
