//go:build integration

package e2e

import (
	"bytes"
	"context"
	"io"
	"maps"
	"net/http"
	"net/http/httptest"
	"net/http/httputil"
	"net/url"
	"testing"

	"github.com/drover-project/drover/internal/fleet"
)

// motoProxy stands between drover and one account, and corrects moto where it
// is known to differ from AWS. Everything else passes through as it is.
type motoProxy struct {
	t       *testing.T
	account *motoAccount
	reverse *httputil.ReverseProxy

	// mixedPolicies and nodegroupTags hold what moto forgets, by group name and by ARN.
	mixedPolicies map[string]url.Values
	nodegroupTags map[string]fleet.Labels
	// launches holds what each machine was started from, by id.
	launches map[string]motoLaunch
}

// motoCall is a request on its way to moto.
type motoCall struct {
	*http.Request
	body []byte
}

type motoReply = httptest.ResponseRecorder

func newMotoProxy(t *testing.T, account *motoAccount) *motoProxy {
	reverse := &httputil.ReverseProxy{Transport: account, Rewrite: func(r *httputil.ProxyRequest) { r.SetURL(account.moto.url) }}
	return &motoProxy{
		t: t, account: account, reverse: reverse,
		mixedPolicies: map[string]url.Values{}, nodegroupTags: map[string]fleet.Labels{}, launches: map[string]motoLaunch{},
	}
}

func (p *motoProxy) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	body, err := io.ReadAll(r.Body)
	if p.failed(err) {
		return
	}
	// A write lands even if drover is killed while it is under way.
	ctx, cancel := context.WithCancel(context.WithoutCancel(r.Context()))
	defer cancel()
	reply := p.correct(motoCall{r.WithContext(ctx), body})
	if reply.Code >= http.StatusInternalServerError {
		p.t.Errorf("moto cannot serve %s %s %s", r.Method, r.URL, body)
		reply.Code = http.StatusBadRequest // or drover would keep trying
	}
	maps.Copy(w.Header(), reply.Header())
	// These describe the body before its correction.
	w.Header().Del("Content-Length")
	w.Header().Del("X-Amz-Crc32")
	w.WriteHeader(reply.Code)
	_, _ = w.Write(reply.Body.Bytes()) // a failure shows in the client
}

func (p *motoProxy) correct(call motoCall) *motoReply {
	p.account.moto.mu.Lock()
	defer p.account.moto.mu.Unlock()
	if form, err := url.ParseQuery(string(call.body)); err == nil && form.Has("Action") {
		return p.correctQuery(call, form)
	}
	return p.correctEKS(call)
}

func (p *motoProxy) pass(call motoCall) *motoReply {
	r, reply := call.Clone(call.Context()), httptest.NewRecorder()
	r.Body, r.ContentLength = io.NopCloser(bytes.NewReader(call.body)), int64(len(call.body))
	p.reverse.ServeHTTP(reply, r)
	return reply
}

// failed fails the test on an error, from any goroutine.
func (p *motoProxy) failed(err error) bool {
	if err != nil {
		p.t.Errorf("correcting moto: %v", err)
	}
	return err != nil
}

func replyOf(code int, body string) *motoReply {
	reply := httptest.NewRecorder()
	reply.Code, reply.Body = code, bytes.NewBufferString(body)
	return reply
}
