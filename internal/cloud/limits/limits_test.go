package limits

import (
	"context"
	"errors"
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
		"GET aggregated/autoscalers":                                         {"Compute global heavy reads", "p", 750, 0},
		"POST global/instanceTemplates":                                      {"Compute global queries", "p", 1500, 0},
		"GET global/operations/o":                                            {"Compute global operation reads", "p", 1500, 0},
		"GET zones/us-west1-b/autoscalers/a":                                 {"Compute regional reads", "p/us-west1", 1500, 0},
		"POST regions/us-west1/operations/o/wait":                            {"Compute regional heavy reads", "p/us-west1", 750, 0},
		"POST regions/us-east1/instanceGroupManagers/m/listManagedInstances": {"Compute regional queries", "p/us-east1", 1500, 0},
		"DELETE locations/us-west1/clusters/main/nodePools/n":                {"GKE requests", "p", 3000, 0},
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
