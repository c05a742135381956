package sandbox

import (
	"bytes"
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"net/http"
	"strings"
	"time"

	"github.com/drover-project/drover/internal/sandbox/sim"
)

// Client drives a sandbox through its control API.
type Client struct {
	// URL is the sandbox's root, such as "http://127.0.0.1:8080".
	URL string
	// Transport, if set, stands in for the network.
	Transport http.RoundTripper
}

// directHTTP talks to the given address and no other: no proxy, no redirect.
var directHTTP = &http.Client{
	Transport:     &http.Transport{DisableKeepAlives: true},
	CheckRedirect: func(*http.Request, []*http.Request) error { return http.ErrUseLastResponse },
}

// Ping fails unless a drover sandbox answers at the URL.
func (c Client) Ping(ctx context.Context) error {
	reply, err := fetch[pingReply](ctx, c, "ping")
	if err == nil && reply.Service != serviceName {
		return c.notASandbox("its answer names another service")
	}
	return err
}

// Scale simulates load: it sets a unit's size as an autoscaler would.
func (c Client) Scale(ctx context.Context, unit string, total int) error {
	return post(ctx, c, "scale", scaleRequest{Unit: unit, Total: total})
}

// Stockout stops new machines in a zone.
func (c Client) Stockout(ctx context.Context, s sim.Stockout) error {
	return post(ctx, c, "stockouts", s)
}

// ClearStockout ends the stockouts of s.Zone. If s.SpotOnly is set, it ends only the spot ones. If s.MachineType is set,
// it ends only those of that type.
func (c Client) ClearStockout(ctx context.Context, s sim.Stockout) error {
	return post(ctx, c, "stockouts/clear", s)
}

// SpotStock caps the number of spot machines in a zone. Machines above the cap are reclaimed once the notice has passed. A
// negative number lifts the cap.
func (c Client) SpotStock(ctx context.Context, zone string, machines int, notice time.Duration) error {
	return post(ctx, c, "spot", spotRequest{Zone: zone, Machines: machines, Notice: notice})
}

// Outage takes a zone down, or brings it back.
func (c Client) Outage(ctx context.Context, zone string, down bool) error {
	return post(ctx, c, "outage", outageRequest{Zone: zone, Down: down})
}

// Quota caps the machines of a region; a negative number lifts the cap.
func (c Client) Quota(ctx context.Context, region string, machines int) error {
	return post(ctx, c, "quota", quotaRequest{Region: region, Machines: machines})
}

// Reset forgets all resources, stockouts, quotas, faults and requests.
func (c Client) Reset(ctx context.Context) error {
	return post(ctx, c, "reset", nothing{})
}

// Units lists the units of every platform in name order.
func (c Client) Units(ctx context.Context) ([]sim.Unit, error) {
	return fetch[[]sim.Unit](ctx, c, "units")
}

// Resources lists every stored resource as "kind/name", sorted.
func (c Client) Resources(ctx context.Context) ([]string, error) {
	return fetch[[]string](ctx, c, "resources")
}

// Inject adds a fault to the server that answers at the URL.
func (c Client) Inject(ctx context.Context, f Fault) error {
	return post(ctx, c, "faults", f)
}

// ClearFaults removes every fault.
func (c Client) ClearFaults(ctx context.Context) error {
	return post(ctx, c, "faults/clear", nothing{})
}

// Requests returns the latest cloud requests, oldest first.
func (c Client) Requests(ctx context.Context) ([]Request, error) {
	return fetch[[]Request](ctx, c, "requests")
}

// ClearRequests empties the request log.
func (c Client) ClearRequests(ctx context.Context) error {
	return post(ctx, c, "requests/clear", nothing{})
}

func fetch[Out any](ctx context.Context, c Client, path string) (Out, error) {
	var out Out
	reply, err := c.do(ctx, http.MethodGet, path, nil)
	if err != nil {
		return out, err
	}
	if err := json.Unmarshal(reply, &out); err != nil {
		return out, c.notASandbox("its answer is not the expected JSON")
	}
	return out, nil
}

func post[In any](ctx context.Context, c Client, path string, in In) error {
	body, err := json.Marshal(in)
	if err != nil {
		return err
	}
	_, err = c.do(ctx, http.MethodPost, path, body)
	return err
}

func (c Client) do(ctx context.Context, method, path string, body []byte) ([]byte, error) {
	req, err := http.NewRequestWithContext(ctx, method, strings.TrimRight(c.URL, "/")+controlPrefix+path, bytes.NewReader(body))
	if err != nil {
		return nil, fmt.Errorf("the sandbox needs a URL such as http://127.0.0.1:8080: %w", err)
	}
	req.Header.Set("Content-Type", "application/json")
	client := *directHTTP
	client.Transport = cmp.Or(c.Transport, client.Transport)
	resp, err := client.Do(req)
	if err != nil {
		return nil, fmt.Errorf("no drover sandbox answers at %s (start one with `drover sandbox serve`): %w", c.URL, err)
	}
	defer func() { _ = resp.Body.Close() }()
	reply, err := io.ReadAll(resp.Body)
	if err != nil {
		return nil, fmt.Errorf("reading the sandbox's answer: %w", err)
	}
	if resp.StatusCode == http.StatusOK {
		return reply, nil
	}
	var failure errorReply
	if resp.StatusCode != http.StatusBadRequest || json.Unmarshal(reply, &failure) != nil || failure.Error == "" {
		return nil, c.notASandbox("it answered " + resp.Status)
	}
	return nil, errors.New(failure.Error)
}

func (c Client) notASandbox(why string) error {
	return fmt.Errorf("%s is not a drover sandbox: %s", c.URL, why)
}
