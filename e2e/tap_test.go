package e2e

import (
	"bytes"
	"io"
	"maps"
	"net/http"
	"net/http/httptest"
	"regexp"
	"slices"
	"strings"
	"sync"
)

// request is one call that drover made to the cloud.
type request struct {
	method, url, body string
	authorization     string
	userAgent         string
	write             bool
}

func (r request) String() string { return r.method + " " + r.url + " " + r.body }

var lockName = regexp.MustCompile(`[-.]lock\b|lock-token`)

var templateID = regexp.MustCompile(`lt-[0-9a-f]+`)

// isForLock misses only a lock's deletion on AWS, which goes by id.
func (r request) isForLock() bool { return lockName.MatchString(r.String()) }

// lockIDs collects the ids in the replies to requests for the lock.
type lockIDs struct {
	http.ResponseWriter
	known *sync.Map
}

func (l lockIDs) Write(reply []byte) (int, error) {
	for _, id := range templateID.FindAll(reply, -1) {
		l.known.Store(string(id), true)
	}
	return l.ResponseWriter.Write(reply)
}

// A hook stands between drover and the cloud. pass hands the request on.
type hook func(r request, pass func())

// tap records what drover sends, and lets a test step in.
type tap struct {
	cloud http.Handler
	locks sync.Map

	mu        sync.Mutex
	requests  []request
	hook      hook
	disguised bool
}

var postedRead = regexp.MustCompile(`/(wait|listManagedInstances|listInstances|getHealth)\?|Action=(Describe|Get)|AmazonSSM\.Get`)

func (t *tap) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	if strings.HasPrefix(r.URL.Path, "/sandbox/") {
		t.cloud.ServeHTTP(w, r)
		return
	}
	body, err := io.ReadAll(r.Body)
	if err != nil {
		return // the client was killed mid-request
	}
	seen := request{method: r.Method, url: r.URL.RequestURI(), body: strings.TrimSpace(string(body)), authorization: r.Header.Get("Authorization"), userAgent: r.UserAgent()}
	seen.write = r.Method != http.MethodGet && r.Method != http.MethodConnect && !postedRead.MatchString(seen.String()+r.Header.Get("X-Amz-Target"))
	r.Body = io.NopCloser(bytes.NewReader(body))
	if seen.isForLock() {
		w = lockIDs{w, &t.locks}
	}
	t.mu.Lock()
	t.requests = append(t.requests, seen)
	current, disguised := t.hook, t.disguised
	t.mu.Unlock()
	switch {
	case disguised && !seen.isForLock():
		r.Body = io.NopCloser(bytes.NewReader(bytes.ReplaceAll(body, ours, theirs)))
		reply := httptest.NewRecorder()
		t.cloud.ServeHTTP(reply, r)
		maps.Copy(w.Header(), reply.Header())
		w.WriteHeader(reply.Code)
		_, _ = w.Write(bytes.ReplaceAll(reply.Body.Bytes(), theirs, ours)) // a failure shows in the client
	case current != nil:
		current(seen, func() { t.cloud.ServeHTTP(w, r) })
	default:
		t.cloud.ServeHTTP(w, r)
	}
}

var ours, theirs = []byte("drover"), []byte("rivals")

// disguise makes drover pass for another tool: what it makes bears that tool's marks.
func (t *tap) disguise(on bool) {
	t.mu.Lock()
	defer t.mu.Unlock()
	t.disguised = on
}

func (t *tap) setHook(h hook) {
	t.mu.Lock()
	defer t.mu.Unlock()
	t.hook = h
}

// take returns the requests since the last call.
func (t *tap) take() []request {
	t.mu.Lock()
	defer t.mu.Unlock()
	taken := t.requests
	t.requests = nil
	return taken
}

// takeWrites returns the writes since the last call.
func (t *tap) takeWrites() []request {
	return slices.DeleteFunc(t.take(), func(r request) bool { return !r.write })
}

// takeFleetWrites leaves out those for the lock.
func (t *tap) takeFleetWrites() []request {
	return slices.DeleteFunc(t.takeWrites(), func(r request) bool {
		_, byID := t.locks.Load(templateID.FindString(r.body))
		return byID || r.isForLock()
	})
}
