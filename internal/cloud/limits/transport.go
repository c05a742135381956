package limits

import (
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

// harmlessPosts end the paths of the reads that are posted, and of the inserts
// that cannot cost a machine however late they come.
var harmlessPosts = []string{"wait", "listManagedInstances", "listInstances", "getHealth", "instanceTemplates", "instanceGroupManagers"}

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
	return t.next.RoundTrip(r)
}
