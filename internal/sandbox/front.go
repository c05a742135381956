package sandbox

import (
	"bytes"
	"io"
	"net/http"
	"strings"
)

// Front returns a handler that applies this server's injected faults to the requests for another cloud. It passes each
// request to other, unless a fault refuses it.
func (s *Server) Front(other http.Handler) http.Handler {
	return http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if strings.HasPrefix(r.URL.Path, controlPrefix) {
			s.ServeHTTP(w, r)
			return
		}
		body, err := io.ReadAll(r.Body)
		if err != nil {
			return // the client has gone
		}
		r.Body = io.NopCloser(bytes.NewReader(body))
		reply := newBufferedReply()
		due := s.strike(reply, r, body)
		if due.refusal == "" {
			other.ServeHTTP(reply, r)
		}
		if due.loseReply {
			panic(http.ErrAbortHandler)
		}
		reply.sendTo(w)
	})
}

// strike fires the faults that are due, and writes the refusal if there is one.
func (s *Server) strike(reply *bufferedReply, r *http.Request, body []byte) (due mishap) {
	s.mu.Lock()
	defer s.mu.Unlock()
	if target, call := s.match(r, body); target != nil {
		if due = s.faults.fire(call); due.refusal != "" {
			target.Refuse(reply, r, body, due.refusal)
		}
	}
	return due
}
