package e2e

import (
	"context"
	"errors"
	"fmt"
	"io"
	"log"
	"net/http"
	"net/http/httptest"
	"net/http/httputil"
	"net/url"
	"strconv"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/drover-project/drover/internal/sandbox"
	"github.com/drover-project/drover/internal/sandbox/sim"
	"github.com/drover-project/drover/internal/testkit/apicheck"
)

const (
	// beat is the time between two requests. The sandbox's clock moves by just so much for
	// each, so a slow computer cannot make a request outlast a load balancer's draining.
	beat = 25 * time.Millisecond
	// requestBeats is how long a machine takes to answer.
	requestBeats = 8
	answer       = "done"
)

// load sends steady requests through a proxy that follows the sandbox's load
// balancer, to one listener for each machine that runs.
type load struct {
	cloud *sandbox.Server
	proxy *httptest.Server
	clock atomic.Int64
	// finish holds, by number, the channel that lets a machine answer a request.
	finish sync.Map

	mu        sync.Mutex
	listeners map[string]*httptest.Server
	hosts     []sim.Host
	sent      int
	failures  []error
}

func newLoadedWorld(t *testing.T) (*world, *load) {
	l, began := &load{listeners: map[string]*httptest.Server{}}, time.Now()
	var err error
	l.cloud, err = sandbox.New(sandbox.Options{
		BootTime: time.Second, OperationTime: beat, Now: func() time.Time { return began.Add(time.Duration(l.clock.Load())) },
	})
	must(t, err)
	w := offlineWorld(t)
	w.serve(l.cloud, apicheck.Handler(t, l.cloud))
	l.proxy = httptest.NewServer(http.HandlerFunc(l.balance))

	ctx, stop := context.WithCancel(context.Background())
	var running sync.WaitGroup
	running.Go(func() { l.run(ctx) })
	t.Cleanup(func() {
		stop()
		running.Wait()
		l.follow(nil)
		l.proxy.Close()
	})
	return w, l
}

// take returns the requests that have been sent, and those that have failed, since the last call.
func (l *load) take() (sent int, failures []error) {
	l.mu.Lock()
	defer l.mu.Unlock()
	sent, failures, l.sent, l.failures = l.sent, l.failures, 0, nil
	return sent, failures
}

// wait lets so much of the sandbox's time go by.
func (l *load) wait(d time.Duration) {
	for end := l.clock.Load() + int64(d); l.clock.Load() < end; {
		time.Sleep(beat)
	}
}

func (l *load) run(ctx context.Context) {
	var open []func() error
	for n := 0; ctx.Err() == nil; n++ {
		time.Sleep(beat)
		l.clock.Add(int64(beat))
		_, hosts, err := l.cloud.Survey(context.Background())
		l.follow(hosts)
		if open = append(open, l.begin(strconv.Itoa(n))); len(open) > requestBeats {
			err, open = errors.Join(err, open[0]()), open[1:]
		}
		l.mu.Lock()
		if l.sent++; err != nil {
			l.failures = append(l.failures, err)
		}
		l.mu.Unlock()
	}
	for _, end := range open {
		_ = end() // the test is over
	}
}

// begin sends a request, and returns what reads its answer.
func (l *load) begin(number string) (end func() error) {
	finish := make(chan struct{})
	l.finish.Store(number, finish)
	reply, err := l.proxy.Client().Get(l.proxy.URL + "?n=" + number) //nolint:bodyclose // end closes it
	return func() error {
		close(finish)
		if err != nil {
			return err
		}
		body, err := io.ReadAll(reply.Body)
		if err := errors.Join(err, reply.Body.Close()); err != nil || string(body) != answer {
			return errors.Join(fmt.Errorf("%s %q", reply.Status, body), err)
		}
		return nil
	}
}

// follow gives each machine that runs a listener, and cuts off those that have ended.
func (l *load) follow(hosts []sim.Host) {
	l.mu.Lock()
	defer l.mu.Unlock()
	ended := l.listeners
	l.hosts, l.listeners = hosts, map[string]*httptest.Server{}
	for _, host := range hosts {
		if l.listeners[host.ID] = ended[host.ID]; ended[host.ID] == nil {
			l.listeners[host.ID] = httptest.NewServer(http.HandlerFunc(l.serve))
		}
		delete(ended, host.ID)
	}
	for _, listener := range ended {
		listener.CloseClientConnections()
		listener.Close()
	}
}

func (l *load) balance(w http.ResponseWriter, r *http.Request) {
	var targets []*httptest.Server
	l.mu.Lock()
	for _, host := range l.hosts {
		if host.Receives && host.Answers {
			targets = append(targets, l.listeners[host.ID])
		}
	}
	l.mu.Unlock()
	if len(targets) == 0 {
		http.Error(w, "no machine serves", http.StatusServiceUnavailable)
		return
	}
	n, _ := strconv.Atoi(r.FormValue("n")) // begin wrote it
	proxy := httputil.NewSingleHostReverseProxy(&url.URL{Scheme: "http", Host: targets[n%len(targets)].Listener.Addr().String()})
	proxy.ErrorLog = log.New(io.Discard, "", 0) // The client reports what fails.
	proxy.ServeHTTP(w, r)
}

// serve is a machine. It sends its headers at once, so that begin knows the request has arrived.
func (l *load) serve(w http.ResponseWriter, r *http.Request) {
	finish, _ := l.finish.LoadAndDelete(r.FormValue("n"))
	w.(http.Flusher).Flush()
	select {
	case <-finish.(chan struct{}):
		_, _ = io.WriteString(w, answer)
	case <-r.Context().Done():
	}
}
