// Package sandbox is an embedded cloud. It speaks the wire protocols of Google Cloud and AWS on one port. A control API on
// the same port simulates load, stockouts and faults.
package sandbox

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"net/http"
	"strings"
	"sync"
	"time"

	"github.com/drover-project/drover/internal/sandbox/aws"
	"github.com/drover-project/drover/internal/sandbox/google"
	"github.com/drover-project/drover/internal/sandbox/sim"
)

const (
	defaultBootTime      = 150 * time.Millisecond
	defaultOperationTime = 30 * time.Millisecond
	maxRequestBytes      = 4 << 20
)

// Options configure a sandbox. The zero value gives short delays and keeps the state in memory.
type Options struct {
	// Latency delays every cloud request.
	Latency time.Duration
	// BootTime is how long a new machine takes to run; 0 means 150ms.
	BootTime time.Duration
	// OperationTime is how long an asynchronous operation takes; 0 means 30ms.
	OperationTime time.Duration
	// PageSize, if not 0, caps every page below the service's real size.
	PageSize int
	// StateDir keeps the state between processes; empty means memory only.
	StateDir string
	// Now is the clock of the fake clouds; nil means the real one.
	Now func() time.Time
	// Vacated reports whether a Node has been drained. See sim.World.
	Vacated func(providerID string) bool
	// Departed is called for each machine that leaves. See sim.World.
	Departed func(sim.Departure)
	// Harmed is called for each machine that loses its connections or skips its hooks. See sim.World.
	Harmed func(sim.Harm)
}

// Server is a sandbox as an http.Handler.
type Server struct {
	latency time.Duration
	control http.Handler

	mu       sync.Mutex
	world    *sim.World
	clouds   []*cloud
	faults   faults
	requests requestLog
	disk     *disk // nil if the state is in memory only
	closed   bool
}

// cloud is one fake service. Its name is also the name of its section in the state file.
type cloud struct {
	sim.Service
	name string
	// used means that the service has been called since section was last updated, so section may be stale.
	used bool
	// section is the service's state as last read from or written to disk, and
	// changes is its sim.ChangeCounter at that moment.
	section []byte
	changes uint64
}

// catchUp advances the service to the present and marks it as used. It must precede any call that uses the service's state.
func (c *cloud) catchUp() {
	c.used = true
	c.Advance()
}

// New returns a sandbox. It does not read the state file; the first request does. So a damaged file fails requests rather
// than New, and a reset can still repair it.
func New(o Options) (*Server, error) {
	if o.Latency < 0 || o.BootTime < 0 || o.OperationTime < 0 || o.PageSize < 0 {
		return nil, errors.New("the sandbox's latency, boot time, operation time and page size cannot be negative")
	}
	world := &sim.World{
		Now:           o.Now,
		BootTime:      cmp.Or(o.BootTime, defaultBootTime),
		OperationTime: cmp.Or(o.OperationTime, defaultOperationTime),
		PageSize:      o.PageSize,
		Vacated:       o.Vacated,
		Departed:      o.Departed, Harmed: o.Harmed,
	}
	if world.Now == nil {
		world.Now = time.Now
	}
	s := &Server{
		latency: o.Latency,
		world:   world,
		clouds: []*cloud{
			{name: "google", Service: google.New(world)},
			{name: "aws", Service: aws.New(world)},
		},
	}
	s.control = s.controlAPI()
	if o.StateDir != "" {
		var err error
		if s.disk, err = openDisk(o.StateDir); err != nil {
			return nil, err
		}
	}
	return s, nil
}

// Close saves the state and releases the lock on its file. Later requests fail.
func (s *Server) Close() error {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.closed = true
	return s.release()
}

// ServeHTTP answers a request to a fake cloud or to the control API.
func (s *Server) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	if r.Method == http.MethodConnect {
		// Refusing to tunnel lets a client be confined to the sandbox, by making the sandbox its HTTPS_PROXY.
		http.Error(w, "the drover sandbox connects to no other host", http.StatusForbidden)
		return
	}
	r.Body = http.MaxBytesReader(w, r.Body, maxRequestBytes)
	if strings.HasPrefix(r.URL.Path, controlPrefix) {
		s.control.ServeHTTP(w, r)
		return
	}
	if r.URL.Path == batchPath {
		s.serveBatch(w, r)
		return
	}
	body, err := io.ReadAll(r.Body)
	if err != nil {
		status := http.StatusBadRequest
		if _, tooLarge := errors.AsType[*http.MaxBytesError](err); tooLarge {
			status = http.StatusRequestEntityTooLarge
		}
		writeFailure(w, sim.Call{}, status, fmt.Errorf("reading the request: %w", err))
		return
	}
	if !sleep(r.Context(), s.latency) {
		return
	}
	// The reply is buffered so that a slow reader never holds the lock.
	reply := newBufferedReply()
	if lost := s.serveCloud(reply, r, body); lost {
		panic(http.ErrAbortHandler)
	}
	reply.sendTo(w)
}

// serveCloud writes the answer to reply. It reports whether a fault requires the caller to drop the connection instead.
func (s *Server) serveCloud(reply *bufferedReply, r *http.Request, body []byte) (lost bool) {
	s.mu.Lock()
	defer s.mu.Unlock()

	target, call := s.match(r, body)
	defer func() {
		entry := Request{Call: call.Name, Write: call.Write, Method: r.Method, URL: r.URL.RequestURI(), Body: string(body)}
		if !lost {
			entry.Status = reply.status
		}
		s.requests.add(entry)
	}()
	if target == nil {
		writeFailure(reply, call, http.StatusNotFound, fmt.Errorf("the drover sandbox has no service at %s %s", r.Method, r.URL.Path))
		return false
	}
	if err := s.acquire(r.Context()); err != nil {
		// The status is 400 because clients would retry a 5xx instead of showing the message.
		writeFailure(reply, call, http.StatusBadRequest, err)
		return false
	}
	target.catchUp()

	due := s.faults.fire(call)
	if due.refusal != "" {
		target.Refuse(reply, r, body, due.refusal)
	} else {
		target.Serve(reply, r.WithContext(sim.WithTrouble(r.Context(), due.trouble)), body)
	}
	return due.loseReply
}

func (s *Server) match(r *http.Request, body []byte) (*cloud, sim.Call) {
	for _, c := range s.clouds {
		if call, ok := c.Match(r, body); ok {
			return c, call
		}
	}
	return nil, sim.Call{}
}

// sleep reports whether d passed before ctx ended.
func sleep(ctx context.Context, d time.Duration) bool {
	if d == 0 {
		return true
	}
	select {
	case <-time.After(d):
		return true
	case <-ctx.Done():
		return false
	}
}
