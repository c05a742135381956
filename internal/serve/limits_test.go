package serve_test

import (
	"context"
	"net/http"
	"net/http/httptest"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/drover-project/drover/internal/cloud/limits"
)

// spendQuota books the next minutes' listings of machines, as the refreshes of a very large region would.
func (w *world) spendQuota() {
	listing := httptest.NewRequest(http.MethodPost, "/projects/demo-project/zones/"+w.zone+"/instanceGroupManagers/m/listManagedInstances", nil)
	ended, cancel := context.WithCancel(w.Context())
	cancel()
	for range 3 * limits.Google(listing).Burst {
		_ = w.limits.Wait(ended, limits.Google(listing)) // the turn stays booked
	}
}

func TestASpentQuotaDoesNotHoldUpTheAutoscaler(t *testing.T) {
	on(t, func(w *world) {
		w.limits = &limits.Limiter{Factor: 1}
		id := w.grown(web, 1).ID
		w.spendQuota()
		began := time.Now()
		w.must(w.Increase(id, 2))
		target, _ := w.truth("web")
		w.want(target == 3 && time.Since(began) < 5*time.Second, "the target is %d after %s", target, time.Since(began))
	}, gce)
}

func TestASpentQuotaDoesNotHoldUpFallback(t *testing.T) {
	on(t, func(w *world) {
		w.limits = &limits.Limiter{Factor: 1}
		id := w.grown(spotWeb, 1).ID
		w.spotOut()
		// Only fallback gets the twin by itself, just before it grows it.
		var once sync.Once
		w.setIntercept(func(r *http.Request, _ string) *http.Response {
			if r.Method == http.MethodGet && strings.HasSuffix(r.URL.Path, "-fallback") {
				once.Do(w.spendQuota)
			}
			return nil
		})
		w.must(w.Increase(id, 2))
		time.Sleep(time.Minute)
		once.Do(func() { w.Error("the twin was not read") })
		target, _ := w.truth("-fallback")
		w.want(target == 2, "the twin's target is %d", target)
	}, gce)
}
