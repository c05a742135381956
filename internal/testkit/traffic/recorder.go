// Package traffic records a client's requests to a sandbox. It computes how close they came to the rate limits, and the
// least time that they could have taken.
package traffic

import (
	"bytes"
	"io"
	"maps"
	"net/http"
	"strings"
	"sync"
	"time"

	"github.com/drover-project/drover/internal/cloud/limits"
	"github.com/drover-project/drover/internal/sandbox"
)

// Request is one call to the cloud.
type Request struct {
	At    time.Time
	Call  string
	Write bool
	// LaterPage means that the request asks for a page of a list other than the first.
	LaterPage bool
	Limit     limits.Limit
}

// Recorder records each request and passes it to a sandbox after a delay. It is both an http.Handler and an http.RoundTripper.
type Recorder struct {
	Cloud   *sandbox.Server
	Latency time.Duration

	mu       sync.Mutex
	requests Trace
}

// RoundTrip answers a request once the latency has passed.
func (r *Recorder) RoundTrip(in *http.Request) (*http.Response, error) {
	var body []byte
	if in.Body != nil {
		var err error
		if body, err = io.ReadAll(in.Body); err != nil {
			return nil, err
		}
	}
	seen := Request{At: time.Now(), LaterPage: in.URL.Query().Has("pageToken") || bytes.Contains(body, []byte("NextToken="))}
	time.Sleep(r.Latency)
	response, call, err := r.Cloud.Exchange(in, body)
	seen.Call, seen.Write, seen.Limit = call.Name, call.Write, limits.Google(in)
	if action, isEC2 := strings.CutPrefix(call.Name, "ec2."); isEC2 {
		seen.Limit = limits.AWS("EC2", "", action)
	}
	r.mu.Lock()
	defer r.mu.Unlock()
	r.requests = append(r.requests, seen)
	return response, err
}

func (r *Recorder) ServeHTTP(w http.ResponseWriter, in *http.Request) {
	if in.Method == http.MethodConnect || strings.HasPrefix(in.URL.Path, "/sandbox/") {
		r.Cloud.ServeHTTP(w, in)
		return
	}
	response, err := r.RoundTrip(in)
	if err != nil {
		panic(http.ErrAbortHandler)
	}
	defer response.Body.Close() //nolint:errcheck // it is in memory
	maps.Copy(w.Header(), response.Header)
	w.WriteHeader(response.StatusCode)
	_, _ = io.Copy(w, response.Body) // a client that has gone needs no answer
}

// Take returns the requests since the last call.
func (r *Recorder) Take() Trace {
	r.mu.Lock()
	defer r.mu.Unlock()
	taken := r.requests
	r.requests = nil
	return taken.inOrder()
}
