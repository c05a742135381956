package sandbox

import (
	"errors"
	"fmt"
	"net"
	"net/http"
	"net/netip"
	"time"

	"github.com/drover-project/drover/internal/crash"
)

// Running is a sandbox that listens on a port.
type Running struct {
	// URL is the root of every API, without a trailing slash.
	URL string

	sandbox *Server
	http    *http.Server
	stopped chan struct{}
}

// Start serves a new sandbox on listen, such as "127.0.0.1:0". The sandbox
// checks no credentials, so any address but loopback is refused.
func Start(listen string, o Options) (*Running, error) {
	host, port, err := net.SplitHostPort(listen)
	if err != nil {
		return nil, fmt.Errorf("the sandbox needs an address such as 127.0.0.1:8080: %w", err)
	}
	if host == "localhost" {
		host = "127.0.0.1"
	}
	if ip, err := netip.ParseAddr(host); err != nil || !ip.IsLoopback() {
		return nil, fmt.Errorf("the sandbox checks no credentials, so it listens only on loopback: use 127.0.0.1:%s, not %s", port, listen)
	}
	sandbox, err := New(o)
	if err != nil {
		return nil, err
	}
	listener, err := net.Listen("tcp", net.JoinHostPort(host, port))
	if err != nil {
		return nil, fmt.Errorf("starting the sandbox: %w", err)
	}
	r := &Running{
		URL:     "http://" + listener.Addr().String(),
		sandbox: sandbox,
		http:    &http.Server{Handler: sandbox, ReadHeaderTimeout: time.Minute},
		stopped: make(chan struct{}),
	}
	crash.Go(func() {
		defer close(r.stopped)
		_ = r.http.Serve(listener) // ends with Close
	})
	return r, nil
}

// Close stops listening and saves the state.
func (r *Running) Close() error {
	err := r.http.Close()
	<-r.stopped
	return errors.Join(err, r.sandbox.Close())
}
