package simulation

import (
	"bytes"
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"math/rand/v2"
	"net/http"
	"regexp"
	"slices"
	"strings"
	"sync"
	"testing"
	"testing/synctest"
	"time"

	"github.com/drover-project/drover/internal/sandbox"
	"github.com/drover-project/drover/internal/sandbox/sim"
)

const (
	endpoint      = "http://127.0.0.1:1"
	latency       = 50 * time.Millisecond
	bootTime      = 60 * time.Second
	operationTime = time.Second
	joinTime      = 15 * time.Second
	drainTime     = 30 * time.Second
)

// world is a sandbox and a cluster that take one request at a time, in an order
// that the seed decides.
type world struct {
	t       testing.TB
	rng     *rand.Rand
	cloud   *sandbox.Server
	control sandbox.Client
	cluster *cluster
	began   time.Time

	// units are as of the last survey.
	units    []sim.Unit
	surveyed time.Time
	// before and after are called round each request.
	before func(*request)
	after  func(*request)

	mu      sync.Mutex
	waiting []*request
	wake    chan struct{}
	// trace is what a failure shows.
	trace  []string
	counts counts
}

// request is one call of a run to the cloud or the cluster.
type request struct {
	run *run
	// text is the same in every replay.
	text string
	call sim.Call
	do   func()
	done chan struct{}
}

func newWorld(t testing.TB, seed uint64, pageSize int) *world {
	cloud, err := sandbox.New(sandbox.Options{BootTime: bootTime, OperationTime: operationTime, PageSize: pageSize})
	w := &world{
		t: t, rng: rand.New(rand.NewPCG(seed, 0)), cloud: cloud, control: sandbox.Client{URL: endpoint, Transport: cloud},
		cluster: newCluster(), began: time.Now(), wake: make(chan struct{}, 1), before: func(*request) {}, after: func(*request) {},
	}
	w.must(err)
	return w
}

func (w *world) must(err error) {
	w.t.Helper()
	if err != nil {
		w.t.Fatal(err)
	}
}

func (w *world) log(format string, args ...any) {
	w.mu.Lock()
	defer w.mu.Unlock()
	w.trace = append(w.trace, fmt.Sprintf("%9s ", time.Since(w.began).Round(10*time.Millisecond))+fmt.Sprintf(format, args...))
}

func (w *world) chance(percent float64) bool { return w.rng.Float64()*100 < percent }

func pick[T any](w *world, choices ...T) T { return choices[w.rng.IntN(len(choices))] }

func (w *world) survey() {
	units, hosts, err := w.cloud.Survey(context.Background())
	w.must(err)
	w.units, w.surveyed = units, time.Now()
	w.cluster.follow(hosts)
}

// describe gives each unit's size and its machines' zones, in capitals if they run.
func (w *world) describe() string {
	var units []string
	for _, u := range w.units {
		zones := ""
		for _, m := range u.Machines {
			letter := m.Zone[len(m.Zone)-1:]
			if m.Running {
				letter = strings.ToUpper(letter)
			}
			zones += letter
		}
		if !strings.Contains(u.Name, stranger) && !strings.Contains(u.Name, "first-") {
			units = append(units, fmt.Sprintf("%s=%d[%s]", u.Name, u.Target, zones))
		}
	}
	return strings.Join(units, " ")
}

// submit waits until the world has carried out the request. A killed run's is dropped.
func (w *world) submit(ctx context.Context, r *request) error {
	r.done = make(chan struct{})
	time.Sleep(latency)
	if ctx.Err() != nil {
		return ctx.Err()
	}
	w.mu.Lock()
	w.waiting = append(w.waiting, r)
	w.mu.Unlock()
	w.nudge()
	<-r.done
	return cmp.Or(r.run.ctx.Err(), ctx.Err())
}

func (w *world) nudge() {
	select {
	case w.wake <- struct{}{}:
	default:
	}
}

// serve carries out requests for as long as busy holds. Time moves only while none waits.
func (w *world) serve(busy func() bool) {
	for synctest.Wait(); busy(); synctest.Wait() {
		r := w.next()
		if r == nil {
			<-w.wake
			continue
		}
		// Every write is surveyed. Between writes, once in an operation's time is enough.
		if time.Since(w.surveyed) >= operationTime {
			w.survey()
		}
		if w.before(r); r.run.ctx.Err() == nil {
			r.do()
			w.counts.requests++
			w.after(r)
		}
		close(r.done)
	}
}

func (w *world) next() *request {
	w.mu.Lock()
	defer w.mu.Unlock()
	if len(w.waiting) == 0 {
		return nil
	}
	slices.SortFunc(w.waiting, func(a, b *request) int { return cmp.Or(a.run.id-b.run.id, strings.Compare(a.text, b.text)) })
	i := w.rng.IntN(len(w.waiting))
	r := w.waiting[i]
	w.waiting = slices.Delete(w.waiting, i, i+1)
	return r
}

var token = regexp.MustCompile(`[0-9a-f]{8}(-[0-9a-f]{4}){3}-[0-9a-f]{12}`)

// RoundTrip is the run's network.
func (r *run) RoundTrip(out *http.Request) (response *http.Response, err error) {
	var body []byte
	if out.Body != nil {
		if body, err = io.ReadAll(out.Body); err != nil {
			return nil, err
		}
	}
	text := out.Method + " " + out.URL.RequestURI() + " " + string(bytes.TrimSpace(body))
	sent := &request{run: r}
	if sent.text = text; strings.Contains(text, "requestId") || strings.Contains(text, "Token") {
		sent.text = token.ReplaceAllString(text, "TOKEN")
	}
	sent.do = func() { response, sent.call, err = r.cloud.Exchange(out, body) } //nolint:bodyclose // the SDK closes it
	if dropped := r.submit(out.Context(), sent); dropped != nil {
		return nil, errors.Join(dropped, err)
	}
	return response, err
}
