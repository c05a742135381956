package sandbox

import (
	"context"
	"io"
	"net/http"
	"net/http/httptest"
	"strings"

	"github.com/drover-project/drover/internal/sandbox/sim"
)

// RoundTrip answers a request with no socket, so that a test can run on virtual time.
func (s *Server) RoundTrip(r *http.Request) (*http.Response, error) {
	var body []byte
	if r.Body != nil {
		var err error
		if body, err = io.ReadAll(r.Body); err != nil {
			return nil, err
		}
	}
	response, _, err := s.Exchange(r, body)
	return response, err
}

// Exchange is RoundTrip for a request whose body has already been read. It also returns the API method that was called.
func (s *Server) Exchange(r *http.Request, body []byte) (*http.Response, sim.Call, error) {
	served := httptest.NewRequestWithContext(r.Context(), r.Method, r.URL.String(), strings.NewReader(string(body)))
	served.Header = r.Header
	recorder := httptest.NewRecorder()
	var call sim.Call
	if strings.HasPrefix(r.URL.Path, controlPrefix) {
		s.control.ServeHTTP(recorder, served)
	} else {
		reply := newBufferedReply()
		_, call = s.match(served, body)
		if lost := s.serveCloud(reply, served, body); lost {
			return nil, call, io.ErrUnexpectedEOF
		}
		reply.sendTo(recorder)
	}
	response := recorder.Result()
	response.Request = r
	return response, call, nil
}

// Survey returns every unit and every running machine at one instant.
func (s *Server) Survey(ctx context.Context) ([]sim.Unit, []sim.Host, error) {
	s.mu.Lock()
	defer s.mu.Unlock()
	units, err := s.units(ctx, nothing{})
	return units, s.hosts(), err
}
