package apicheck_test

import (
	"cmp"
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"strings"
	"testing"

	"github.com/drover-project/drover/internal/testkit/apicheck"
)

// complaints is a testing.TB that keeps what is reported to it.
type complaints struct {
	testing.TB
	all []string
}

func (c *complaints) Errorf(format string, args ...any) {
	c.all = append(c.all, fmt.Sprintf(format, args...))
}

type exchange struct {
	request, body string
	status        int
	reply         string
}

func (e exchange) through(t *testing.T, wrap func(testing.TB, http.Handler) http.Handler) []string {
	t.Helper()
	got := &complaints{TB: t}
	reply := cmp.Or(e.reply, "{}")
	handler := wrap(got, http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if body, _ := io.ReadAll(r.Body); string(body) != e.body {
			t.Errorf("the handler read %q, want %q", body, e.body)
		}
		w.Header().Set("Content-Type", "application/json")
		w.WriteHeader(cmp.Or(e.status, http.StatusOK))
		_, _ = io.WriteString(w, reply)
	}))
	verb, target, _ := strings.Cut(e.request, " ")
	recorder := httptest.NewRecorder()
	handler.ServeHTTP(recorder, httptest.NewRequest(verb, target, strings.NewReader(e.body)))
	if recorder.Body.String() != reply {
		t.Errorf("the client read %q, want %q", recorder.Body, reply)
	}
	return got.all
}

const (
	groups    = "/compute/v1/projects/p/zones/us-west1-b/instanceGroupManagers"
	templates = "/compute/v1/projects/p/global/instanceTemplates"
	pool      = "/v1/projects/p/locations/us-west1/clusters/c/nodePools/n"
	missing   = `{"error":{"code":404,"message":"m","errors":[{"domain":"global","reason":"notFound","message":"m"}]}}`
)

func TestSoundExchangesPass(t *testing.T) {
	for name, e := range map[string]exchange{
		"insert":          {request: "POST " + groups + "?alt=json&requestId=x", body: `{"name":"g","targetSize":0}`, reply: `{"kind":"compute#operation","id":"7","status":"DONE"}`},
		"null in a patch": {request: "PATCH " + groups + "/g", body: `{"instanceFlexibilityPolicy":{"instanceSelections":{"old":null}}}`},
		"literal segment": {request: "GET /compute/v1/projects/p/global/images/family/debian-12"},
		"custom verb":     {request: "POST " + pool + ":setSize", body: `{"nodeCount":2}`},
		"GKE's long path": {request: "GET /container" + pool, reply: `{"config":{"diskSizeGb":100,"labels":{"a":"b"}}}`},
		"error":           {request: "GET " + groups + "/g", status: 404, reply: missing},
		"not Google":      {request: "POST /sandbox/v1/scale", body: "anything", status: 500, reply: "anything"},
	} {
		t.Run(name, func(t *testing.T) {
			if got := e.through(t, apicheck.Handler); len(got) > 0 {
				t.Errorf("got complaints %q", got)
			}
		})
	}
}

func TestEachFaultIsCaught(t *testing.T) {
	for want, e := range map[string]exchange{
		"compute API has no such method":            {request: "PUT " + groups + "/g"},
		"container API has no such method":          {request: "POST " + pool + ":grow"},
		"returnPartialSuccess is unknown":           {request: "GET " + groups + "?returnPartialSuccess=true"},
		"size is required":                          {request: "POST " + groups + "/g/resize"},
		"size is repeated":                          {request: "POST " + groups + "/g/resize?size=1&size=2"},
		`size is "many", which is not a valid`:      {request: "POST " + groups + "/g/resize?size=many"},
		`alt is "xml", which is not in its enum`:    {request: "GET " + groups + "?alt=xml"},
		"not a valid boolean":                       {request: "GET " + groups + "?prettyPrint=no"},
		`instanceTemplate is "Big", which does not`: {request: "GET " + templates + "/Big"},
		"which takes none":                          {request: "POST " + groups + "/g/resize?size=1", body: `{"size":1}`},
		"request: body is not JSON":                 {request: "POST " + groups, body: `{"name":`},
		"InstanceGroupManager.labels is an unknown": {request: "POST " + groups, body: `{"labels":{}}`},
		"updatePolicy.minReadySec is an unknown":    {request: "POST " + groups, body: `{"updatePolicy":{"minReadySec":1}}`},
		`name is "Big", which does not match`:       {request: "POST " + groups, body: `{"name":"Big"}`},
		"targetSize has type string, want integer":  {request: "POST " + groups, body: `{"targetSize":"1"}`},
		`targetSize is "1.5"`:                       {request: "POST " + groups, body: `{"targetSize":1.5}`},
		"has type number, want string int64":        {request: "POST " + templates, body: `{"properties":{"disks":[{"diskSizeGb":10}]}}`},
		`taints[0].effect is "NoSchedule"`:          {request: "PUT " + pool, body: `{"taints":{"taints":[{"effect":"NoSchedule"}]}}`},
		"labels.labels.a has type boolean":          {request: "PUT " + pool, body: `{"labels":{"labels":{"a":true}}}`},
		"reply: InstanceGroupManager.size is an":    {request: "GET " + groups + "/g", reply: `{"size":1}`},
		"not a valid uint64":                        {request: "GET " + groups + "/g", reply: `{"id":"-1"}`},
		"not a valid byte":                          {request: "GET " + groups + "/g", reply: `{"fingerprint":"!"}`},
		"want compute#instanceGroupManagerList":     {request: "GET " + groups, reply: `{"kind":"compute#list"}`},
		"items has type null":                       {request: "GET " + groups, reply: `{"items":null}`},
		"is not Google's envelope":                  {request: "GET " + groups, status: 500, reply: `{"error":"oops"}`},
		"is 404 in a reply with status 400":         {request: "GET " + groups, status: 400, reply: missing},
		"needs a message and errors":                {request: "GET " + groups, status: 404, reply: `{"error":{"code":404,"message":"m"}}`},
		"a camelCase reason":                        {request: "GET " + groups, status: 404, reply: strings.Replace(missing, "notFound", "NOT_FOUND", 1)},
		"not the name of a gRPC code":               {request: "GET " + pool, status: 404, reply: missing},
	} {
		t.Run(want, func(t *testing.T) {
			if got := e.through(t, apicheck.Handler); len(got) != 1 || !strings.Contains(got[0], want) {
				t.Errorf("got complaints %q, want one with %q", got, want)
			}
		})
	}
}

func TestRepliesAllowsAWrongRequestOnlyIfItIsRefused(t *testing.T) {
	wrong := exchange{request: "POST " + groups, body: `{"labels":{}}`}
	if got := wrong.through(t, apicheck.Replies); len(got) != 1 {
		t.Errorf("accepted: got complaints %q, want one", got)
	}
	wrong.status, wrong.reply = 404, missing
	if got := wrong.through(t, apicheck.Replies); len(got) != 0 {
		t.Errorf("refused: got complaints %q, want none", got)
	}
}

func TestDroppedConnectionsStayDropped(t *testing.T) {
	for name, drop := range map[string]http.HandlerFunc{
		"abort": func(http.ResponseWriter, *http.Request) { panic(http.ErrAbortHandler) },
		"hijack": func(w http.ResponseWriter, _ *http.Request) {
			if conn, _, err := http.NewResponseController(w).Hijack(); err == nil {
				_ = conn.Close()
			}
		},
	} {
		t.Run(name, func(t *testing.T) {
			server := httptest.NewServer(apicheck.Handler(t, drop))
			defer server.Close()
			if resp, err := server.Client().Get(server.URL + groups); err == nil {
				_ = resp.Body.Close()
				t.Errorf("got %s, want a dropped connection", resp.Status)
			}
		})
	}
}
