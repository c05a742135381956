package limits

import (
	"context"
	"errors"
	"io"
	"net/http"
	"net/http/httptest"
	"strings"
	"testing"
	"testing/synctest"
	"time"
)

func request(ctx context.Context, line string) *http.Request {
	method, path, _ := strings.Cut(line, " ")
	return httptest.NewRequestWithContext(ctx, method, "/compute/v1/projects/p/"+path, nil)
}

func TestGoogleCountsByGroupAndRegion(t *testing.T) {
	for line, want := range map[string]Limit{
		"GET aggregated/autoscalers":                           {"Compute global reads", "p", 1500, 0, true},
		"POST global/instanceTemplates":                        {"Compute global writes", "p", 1500, 0, true},
		"GET zones/us-west1-b/autoscalers/a":                   {"Compute regional reads", "p/us-west1", 1500, 0, true},
		"POST regions/us-west1/operations/o/wait":              {"Compute regional reads", "p/us-west1", 1500, 0, true},
		"POST regions/us-east1/instanceGroupManagers/m/resize": {"Compute regional writes", "p/us-east1", 1500, 0, true},
		"DELETE locations/us-west1/clusters/main/nodePools/n":  {"GKE requests", "p", 3000, 0, false},
	} {
		if got := Google(request(t.Context(), line)); got != want {
			t.Errorf("%s: %+v", line, got)
		}
	}
}

type answer struct{}

func (answer) RoundTrip(*http.Request) (*http.Response, error) {
	return &http.Response{Body: http.NoBody}, nil
}

func TestOnlyHarmlessRequestsWaitOutASpentQuota(t *testing.T) {
	const migs = "regions/us-west1/instanceGroupManagers"
	for line, waits := range map[string]bool{
		"POST " + migs: true,
		"POST " + migs + "/m/listManagedInstances": true,
		"POST " + migs + "/m/resize":               false,
		"POST regions/us-west1/autoscalers":        false,
		"DELETE " + migs + "/wait":                 false,
	} {
		synctest.Test(t, func(t *testing.T) {
			holds := 0
			transport := (&Limiter{Factor: 1, OnHold: func(Limit) { holds++ }}).GoogleTransport(answer{})
			send := func() error {
				_, err := transport.RoundTrip(request(t.Context(), line)) //nolint:bodyclose // there is none
				return err
			}
			start := time.Now()
			for range 1425 {
				if err := send(); err != nil || time.Since(start) > 0 {
					t.Fatalf("%s: %v after %v", line, err, time.Since(start))
				}
			}
			err := send()
			if waited := time.Since(start) >= time.Minute && holds == 1; waited != waits || errors.Is(err, ErrSpent) == waits {
				t.Errorf("%s: %v after %v", line, err, time.Since(start))
			}
			if time.Sleep(time.Minute); send() != nil {
				t.Errorf("%s: refused a minute later", line)
			}
		})
	}
}

// refusing answers 403 with a reason, once it has answered so many requests.
type refusing struct {
	after  int
	reason string
}

func (r *refusing) RoundTrip(*http.Request) (*http.Response, error) {
	if r.after--; r.after == -1 {
		return &http.Response{StatusCode: http.StatusForbidden, Body: io.NopCloser(strings.NewReader(r.reason))}, nil
	}
	return &http.Response{Body: http.NoBody}, nil
}

func TestComputeIsSlowedOnlyOnceItHasThrottled(t *testing.T) {
	for reason, wantMinutes := range map[string]int{"rateLimitExceeded": 2, "forbidden": 0} {
		synctest.Test(t, func(t *testing.T) {
			transport, start := (&Limiter{Factor: 1, Adapts: true}).GoogleTransport(&refusing{after: 4999, reason: reason}), time.Now()
			send := func(count int) (bodies string) {
				for range count {
					reply, err := transport.RoundTrip(request(t.Context(), "GET aggregated/autoscalers"))
					if err != nil {
						t.Fatal(err)
					}
					body, err := io.ReadAll(reply.Body)
					if bodies += string(body); errors.Join(err, reply.Body.Close()) != nil {
						t.Fatal(err)
					}
				}
				return bodies
			}
			if bodies := send(5000); bodies != reason || time.Since(start) > 0 {
				t.Errorf("the first 5,000 bring %q in %s", bodies, time.Since(start))
			}
			if send(4001); int(time.Since(start).Minutes()) != wantMinutes {
				t.Errorf("after %s, 4,001 more take %s", reason, time.Since(start))
			}
			time.Sleep(lessonLife)
			if start = time.Now(); send(5000) != "" || time.Since(start) > 0 {
				t.Errorf("long after %s, 5,000 take %s", reason, time.Since(start))
			}
		})
	}
}

func TestAWaitEndsWithItsContext(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		limiter, limit := &Limiter{Factor: 1}, Limit{Burst: 1, Refill: 0.01}
		ctx, cancel := context.WithTimeout(t.Context(), time.Second)
		defer cancel()
		if first, second := limiter.Wait(ctx, limit), limiter.Wait(ctx, limit); first != nil || !errors.Is(second, context.DeadlineExceeded) {
			t.Errorf("%v, then %v", first, second)
		}
	})
}
