package google

import (
	"bytes"
	"context"
	"encoding/json"
	"io"
	"net/http"
	"net/url"

	"google.golang.org/api/compute/v1"
	"google.golang.org/api/googleapi"

	"github.com/drover-project/drover/internal/cloud/doc"
)

// Raw is a request made without the client's types.
// Those types cannot tell a zero from an unset field, so reading a resource into them and sending it back would change it.
type Raw struct {
	Client      *http.Client
	Method, URL string
	Body        *doc.Node
	PageToken   string
}

// Document returns a call that yields the reply as a JSON document.
func (r Raw) Document(ctx context.Context) Call[*doc.Node] {
	return rawCall[*doc.Node](func() (*doc.Node, error) {
		body, err := r.send(ctx)
		if err != nil {
			return nil, err
		}
		return doc.Parse(body)
	})
}

// Operation returns a call that starts a Compute operation.
func (r Raw) Operation(ctx context.Context) Call[*compute.Operation] {
	return rawCall[*compute.Operation](func() (op *compute.Operation, _ error) {
		body, err := r.send(ctx)
		if err != nil {
			return nil, err
		}
		op = &compute.Operation{}
		return op, json.Unmarshal(body, op)
	})
}

type rawCall[T any] func() (T, error)

func (c rawCall[T]) Do(...googleapi.CallOption) (T, error) { return c() }

func (r Raw) send(ctx context.Context) ([]byte, error) {
	var body io.Reader
	if r.Body != nil {
		body = bytes.NewReader(r.Body.JSON())
	}
	query := url.Values{"alt": {"json"}, "prettyPrint": {"false"}}
	if r.PageToken != "" {
		query.Set("pageToken", r.PageToken)
	}
	request, err := http.NewRequestWithContext(ctx, r.Method, r.URL+"?"+query.Encode(), body)
	if err != nil {
		return nil, err
	}
	if body != nil {
		request.Header.Set("Content-Type", "application/json")
	}
	reply, err := r.Client.Do(request)
	if err != nil {
		return nil, err
	}
	defer reply.Body.Close() //nolint:errcheck // only read
	if err := googleapi.CheckResponse(reply); err != nil {
		return nil, err
	}
	return io.ReadAll(reply.Body)
}
