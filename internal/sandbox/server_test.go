package sandbox

import (
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/drover-project/drover/internal/sandbox/sim"
)

const (
	project   = "/compute/v1/projects/p/"
	templates = project + "global/instanceTemplates"
	groups    = project + "zones/us-west1-b/instanceGroupManagers"
)

var epoch = time.Date(2026, time.March, 1, 0, 0, 0, 0, time.UTC)

// at stops the clock that long after the epoch.
func at(d time.Duration) func() time.Time { return func() time.Time { return epoch.Add(d) } }

type fixture struct {
	Client
	t       *testing.T
	running *Running
}

func start(t *testing.T, o Options) fixture {
	t.Helper()
	running, err := Start("127.0.0.1:0", o)
	if err != nil {
		t.Fatal(err)
	}
	f := fixture{Client: Client{URL: running.URL}, t: t, running: running}
	t.Cleanup(f.close)
	return f
}

func (f fixture) close() { f.must(f.running.Close()) }

func (f fixture) must(err error) {
	f.t.Helper()
	if err != nil {
		f.t.Fatal(err)
	}
}

// send returns status 0 for a dropped connection.
func (f fixture) send(method, path, body string) (status int, reply string) {
	req, _ := http.NewRequestWithContext(f.t.Context(), method, f.URL+path, strings.NewReader(body))
	resp, err := directHTTP.Do(req)
	if err != nil {
		return 0, err.Error()
	}
	defer func() { _ = resp.Body.Close() }()
	raw, _ := io.ReadAll(resp.Body)
	return resp.StatusCode, string(raw)
}

func (f fixture) post(path, body string) {
	f.t.Helper()
	if status, reply := f.send(http.MethodPost, path, body); status != http.StatusOK {
		f.t.Errorf("POST %s: %d %s", path, status, reply)
	}
}

func (f fixture) wantResources(want ...string) {
	f.t.Helper()
	if got, err := f.Resources(f.t.Context()); err != nil || !slices.Equal(got, want) {
		f.t.Errorf("resources are %q (%v), want %q", got, err, want)
	}
}

func templateBody(name string) string {
	return fmt.Sprintf(`{"name":%q,"properties":{"machineType":"e2-small","networkInterfaces":[{}],"disks":[{"boot":true,"initializeParams":{"sourceImage":"i"}}]}}`, name)
}

func wantError(t *testing.T, err error, parts ...string) {
	t.Helper()
	for _, part := range parts {
		if err == nil || !strings.Contains(err.Error(), part) {
			t.Errorf("got error %v, want one with %q", err, part)
		}
	}
}

func TestStartListensOnlyOnLoopback(t *testing.T) {
	for _, listen := range []string{":0", "0.0.0.0:0", "[::]:0", "192.0.2.1:0", "sandbox.invalid:0"} {
		_, err := Start(listen, Options{})
		wantError(t, err, "only on loopback")
	}
	_, err := Start("8080", Options{})
	wantError(t, err, "such as 127.0.0.1:8080")
	_, err = Start("localhost:0", Options{PageSize: -1})
	wantError(t, err, "negative")
}

func TestPingTellsASandboxFromAnythingElse(t *testing.T) {
	f := start(t, Options{})
	f.must(Client{URL: f.URL + "/"}.Ping(t.Context()))
	for _, other := range []http.Handler{
		http.NotFoundHandler(),
		http.RedirectHandler(f.URL+controlPrefix+"ping", http.StatusFound),
		http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) { _, _ = io.WriteString(w, "{}") }),
		http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) { _, _ = io.WriteString(w, "<html>") }),
	} {
		server := httptest.NewServer(other)
		wantError(t, Client{URL: server.URL}.Ping(t.Context()), server.URL+" is not a drover sandbox")
		server.Close()
	}
	f.close()
	wantError(t, f.Ping(t.Context()), "no drover sandbox answers", "drover sandbox serve")
}

func TestFaultsStrikeOnSchedule(t *testing.T) {
	// Each case sends a write and then a read, four times over; x marks a failure.
	for _, tc := range []struct {
		fault Fault
		want  string
	}{
		{Fault{}, "xxxxxxxx"},
		{Fault{Times: 2}, "xx......"},
		{Fault{Skip: 3, Times: 1}, "...x...."},
		{Fault{Every: 3}, "..x..x.."},
		{Fault{Skip: 1, Every: 2, Times: 2}, "..x.x..."},
		{Fault{WritesOnly: true, Skip: 1}, "..x.x.x."},
		{Fault{ReadsOnly: true, Times: 2}, ".x.x...."},
		{Fault{Call: "InstanceTemplates.insert"}, "x.x.x.x."},
		{Fault{Call: "autoscalers"}, "........"},
	} {
		f := start(t, Options{})
		tc.fault.Kind = FaultUnavailable
		f.must(f.Inject(t.Context(), tc.fault))
		marks := map[int]string{http.StatusOK: ".", http.StatusServiceUnavailable: "x"}
		got := ""
		for i := range 4 {
			write, _ := f.send(http.MethodPost, templates, templateBody(fmt.Sprint("t", i)))
			read, _ := f.send(http.MethodGet, templates, "")
			got += marks[write] + marks[read]
		}
		if got != tc.want {
			t.Errorf("%+v gave %s, want %s", tc.fault, got, tc.want)
		}
		f.must(f.ClearFaults(t.Context()))
		f.post(templates, templateBody("after"))
	}
}

func TestTheControlAPIRefusesNonsense(t *testing.T) {
	f, ctx := start(t, Options{}), t.Context()
	wantError(t, f.Inject(ctx, Fault{Kind: "gremlins"}), "unknown fault kind")
	wantError(t, f.Inject(ctx, Fault{Kind: FaultUnreachable, Scope: "us-west1-b"}), "zones/us-west1-b")
	wantError(t, f.Inject(ctx, Fault{Kind: FaultDenied, ReadsOnly: true, WritesOnly: true}), "both writesOnly")
	wantError(t, f.Inject(ctx, Fault{Kind: FaultDenied, Times: -1}), "negative")
	wantError(t, f.Scale(ctx, "g", -1), "-1 machines")
	wantError(t, f.Stockout(ctx, sim.Stockout{}), "needs a zone")
	wantError(t, f.Quota(ctx, "", 1), "needs a region")
	if status, reply := f.send(http.MethodPost, controlPrefix+"scale", `{"units":"g"}`); status != http.StatusBadRequest || !strings.Contains(reply, "units") {
		t.Errorf("an unknown field gave %d %s", status, reply)
	}
}

func TestClearStockout(t *testing.T) {
	whole, spot, elsewhere := sim.Stockout{Zone: "a"}, sim.Stockout{Zone: "a", SpotOnly: true}, sim.Stockout{Zone: "b", SpotOnly: true}
	for cleared, want := range map[sim.Stockout][]sim.Stockout{whole: {elsewhere}, spot: {whole, elsewhere}} {
		f := start(t, Options{})
		for _, s := range []sim.Stockout{whole, whole, spot, elsewhere} {
			f.must(f.Stockout(t.Context(), s))
		}
		f.must(f.ClearStockout(t.Context(), cleared))
		f.close()
		if got := f.running.sandbox.world.Stockouts; !slices.Equal(got, want) {
			t.Errorf("clearing %v left %v, want %v", cleared, got, want)
		}
	}
}

func TestRequestsAreLogged(t *testing.T) {
	f := start(t, Options{})
	f.must(f.Inject(t.Context(), Fault{Kind: FaultLostReply, WritesOnly: true}))
	f.send(http.MethodPost, templates, templateBody("t"))
	f.send(http.MethodGet, templates+"/missing?alt=json", "")
	f.send(http.MethodGet, "/storage/v1/b", "")
	want := []Request{
		{Call: "compute.instanceTemplates.insert", Write: true, Method: "POST", URL: templates, Body: templateBody("t")},
		{Call: "compute.instanceTemplates.get", Method: "GET", URL: templates + "/missing?alt=json", Status: 404},
		{Method: "GET", URL: "/storage/v1/b", Status: 404},
	}
	if got, err := f.Requests(t.Context()); err != nil || !slices.Equal(got, want) {
		t.Errorf("the log is %+v (%v), want %+v", got, err, want)
	}
	f.must(f.ClearRequests(t.Context()))
	if got, err := f.Requests(t.Context()); err != nil || len(got) > 0 {
		t.Errorf("the cleared log is %+v (%v)", got, err)
	}
}

func TestTheLogIsBounded(t *testing.T) {
	var log requestLog
	for i := range maxLoggedRequests + 1 {
		log.add(Request{Status: i})
	}
	if len(log.entries) != maxLoggedRequests || log.entries[0].Status != 1 {
		t.Errorf("the log has %d entries from number %d on", len(log.entries), log.entries[0].Status)
	}
	large := Request{Body: strings.Repeat("x", maxRequestBytes)}
	for range 100 {
		log.add(large)
	}
	if want := maxLoggedBytes / maxRequestBytes; len(log.entries) != want {
		t.Errorf("the log has %d large entries, want %d", len(log.entries), want)
	}
}

func TestAnOversizedBodyIsRefused(t *testing.T) {
	s, err := New(Options{})
	if err != nil {
		t.Fatal(err)
	}
	reply := httptest.NewRecorder()
	s.ServeHTTP(reply, httptest.NewRequest(http.MethodPost, templates, strings.NewReader(strings.Repeat(" ", maxRequestBytes+1))))
	if reply.Code != http.StatusRequestEntityTooLarge {
		t.Errorf("got %d %s", reply.Code, reply.Body)
	}
}

func TestRefusesToProxy(t *testing.T) {
	if status, reply := start(t, Options{}).send(http.MethodConnect, "", ""); status != http.StatusForbidden {
		t.Errorf("CONNECT: got %d %s", status, reply)
	}
}
