// Package apicheck validates HTTP exchanges against Google's discovery documents. This catches a mistake that drover's
// client and its fake cloud share.
package apicheck

import (
	"bytes"
	"io"
	"net/http"
	"testing"
)

// Handler checks each Compute and GKE exchange that passes through next, and
// reports what breaks the API's description with t.Errorf. Other paths are
// passed on untouched.
func Handler(t testing.TB, next http.Handler) http.Handler {
	t.Helper()
	return handler(t, next, everyRequest)
}

// Replies is Handler for tests that send wrong requests on purpose: a request
// may break the description, provided that it is refused.
func Replies(t testing.TB, next http.Handler) http.Handler {
	t.Helper()
	return handler(t, next, acceptedRequests)
}

// Witness is Handler for a client that is known to work with the real APIs. It checks only the replies, because the real
// APIs accept more than their documents describe.
func Witness(t testing.TB, next http.Handler) http.Handler {
	t.Helper()
	return handler(t, next, noRequest)
}

// requests says which requests are checked.
type requests int

const (
	everyRequest requests = iota
	acceptedRequests
	noRequest
)

func handler(t testing.TB, next http.Handler, checked requests) http.Handler {
	return http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		load, path, isGoogle := apiFor(r.URL.Path)
		if !isGoogle {
			next.ServeHTTP(w, r)
			return
		}
		report := func(what string, problems []string) {
			for _, problem := range problems {
				t.Errorf("apicheck: %s %s: %s: %s", r.Method, r.URL.RequestURI(), what, problem)
			}
		}
		doc, err := load()
		if err != nil {
			report("discovery document", []string{err.Error()})
			next.ServeHTTP(w, r)
			return
		}
		body, err := io.ReadAll(r.Body)
		if err != nil { // the client went away, which some tests arrange
			panic(http.ErrAbortHandler)
		}
		r.Body = io.NopCloser(bytes.NewReader(body))

		m, requestProblems := doc.checkRequest(r.Method, path, r.URL.Query(), body)
		if checked == everyRequest {
			report("request", requestProblems)
		}
		reply := &tap{ResponseWriter: w}
		next.ServeHTTP(reply, r) // a handler that drops the connection panics past the rest
		if reply.status == 0 {
			return
		}
		if checked == acceptedRequests && reply.status == http.StatusOK {
			report("accepted request", requestProblems)
		}
		report("reply", doc.checkReply(m, reply.status, w.Header().Get("Content-Type"), reply.body.Bytes()))
	})
}

// tap copies a reply as it is written. Its status stays 0 if the handler writes nothing.
type tap struct {
	http.ResponseWriter
	status int
	body   bytes.Buffer
}

func (t *tap) WriteHeader(status int) {
	t.status = status
	t.ResponseWriter.WriteHeader(status)
}

func (t *tap) Write(p []byte) (int, error) {
	if t.status == 0 {
		t.status = http.StatusOK
	}
	t.body.Write(p)
	return t.ResponseWriter.Write(p)
}

// Unwrap lets an http.ResponseController hijack the connection.
func (t *tap) Unwrap() http.ResponseWriter { return t.ResponseWriter }
