package simulation

import (
	"bytes"
	"cmp"
	"context"
	"errors"
	"io"
	"net/http"
	"regexp"
	"runtime/pprof"
	"slices"
	"strings"
	"testing/synctest"
	"time"

	"github.com/drover-project/drover/internal/sandbox/sim"
)

type requestKind int

const (
	toCloud requestKind = iota
	toCluster
	atPrompt
	toTerminal
)

// request is one call of a run to the cloud or the cluster, or its turn at the terminal.
type request struct {
	run  *run
	kind requestKind
	// text is the same in every replay.
	text string
	// sender tells apart a run's goroutines that send the same text at the same instant.
	sender string
	do     func()
	// call and accepted are known once a request to the cloud is handled.
	call     sim.Call
	accepted bool
	// refused means that the world has throttled it, or failed it with a server error.
	refused bool

	sent, handled time.Time
	// order places it among the other events of the instant at which it was handled.
	order int
	// delay, if the world sets it before the request is handled, holds the request
	// back for so long. If it is set afterwards, it holds back the reply.
	delay   time.Duration
	delayed bool
	granted bool
	turn    chan struct{}
}

// method is the API method without its service.
func (r *request) method() string {
	parts := strings.Split(r.call.Name, ".")
	if len(parts) > 2 {
		return strings.Join(parts[len(parts)-2:], ".")
	}
	return parts[len(parts)-1]
}

// submit waits until the world has carried out the request. A killed run's is dropped.
func (w *world) submit(ctx context.Context, r *request) error {
	r.sent = time.Now()
	pprof.ForLabels(ctx, func(key, value string) bool { r.sender += key + "=" + value + " "; return true })
	if r.kind != toTerminal {
		r.delay = latency
	}
	for {
		if r.delay > 0 {
			select {
			case <-time.After(r.delay):
			case <-ctx.Done():
			}
		}
		if err := cmp.Or(r.run.ctx.Err(), ctx.Err()); err != nil || !r.handled.IsZero() {
			return err
		}
		r.delay, r.turn = 0, make(chan struct{})
		w.mu.Lock()
		w.waiting = append(w.waiting, r)
		w.mu.Unlock()
		w.nudge()
		<-r.turn
	}
}

func (w *world) nudge() {
	select {
	case w.wake <- struct{}{}:
	default:
	}
}

// event is something that the world does at a set time, also while no request waits.
type event struct {
	at time.Time
	do func()
}

func (w *world) later(d time.Duration, do func()) {
	w.events = append(w.events, event{time.Now().Add(d), do})
	time.AfterFunc(d, w.nudge)
}

// serve carries out requests and events for as long as busy holds. Time moves only while none waits.
func (w *world) serve(busy func() bool) {
	for synctest.Wait(); busy(); synctest.Wait() {
		if i := slices.IndexFunc(w.events, func(e event) bool { return !e.at.After(time.Now()) }); i >= 0 {
			due := w.events[i]
			w.events = slices.Delete(w.events, i, i+1)
			w.survey()
			due.do()
		} else if r := w.next(); r != nil {
			w.handle(r)
		} else {
			<-w.wake
		}
	}
}

func (w *world) handle(r *request) {
	defer close(r.turn)
	// A referee must see every state that a run can. The cluster alone needs a survey less often.
	if since := time.Since(w.surveyed); since >= operationTime || since > 0 && w.look != nil {
		w.survey()
	}
	if r.kind != toTerminal && !r.delayed {
		w.before(r)
	}
	if r.delayed = r.delay > 0; r.delayed || r.run.ctx.Err() != nil {
		return
	}
	r.handled, r.order = time.Now(), w.tick()
	if r.do(); r.kind != toTerminal {
		w.counts.requests++
		w.after(r)
	}
}

func (w *world) next() *request {
	w.mu.Lock()
	defer w.mu.Unlock()
	if len(w.waiting) == 0 {
		return nil
	}
	slices.SortFunc(w.waiting, func(a, b *request) int {
		return cmp.Or(a.run.id-b.run.id, strings.Compare(a.text, b.text), strings.Compare(a.sender, b.sender))
	})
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
	if sent.text = text; strings.Contains(text, "requestId") || strings.Contains(text, "Token") || strings.Contains(text, "surge") {
		sent.text = token.ReplaceAllString(text, "TOKEN")
	}
	sent.do = func() {
		response, sent.call, err = r.cloud.Exchange(out, body) //nolint:bodyclose // the SDK closes it
		// A request whose reply is lost has been carried out.
		sent.accepted = response == nil || response.StatusCode < http.StatusBadRequest
	}
	if dropped := r.submit(out.Context(), sent); dropped != nil {
		return nil, errors.Join(dropped, err)
	}
	return response, err
}

// call makes a request as another client would, and reports whether the cloud took it.
func (w *world) call(method, path, body string) bool {
	_, accepted := w.ask(method, path, body)
	return accepted
}

// ask is call, with the text of the reply.
func (w *world) ask(method, path, body string) (text string, accepted bool) {
	out, err := http.NewRequestWithContext(context.Background(), method, endpoint+path, strings.NewReader(body))
	w.must(err)
	out.Header.Set("Authorization", "Bearer any")
	out.Header.Set("Content-Type", "application/json")
	if strings.HasPrefix(body, "Action=") {
		out.Header.Set("Content-Type", "application/x-www-form-urlencoded")
	}
	reply, err := w.cloud.RoundTrip(out)
	if err != nil {
		return "", true // an injected fault has lost the reply
	}
	read, err := io.ReadAll(reply.Body)
	w.must(errors.Join(err, reply.Body.Close()))
	return string(read), reply.StatusCode < http.StatusBadRequest
}
