package sandbox

import (
	"net/http"
	"net/http/httptest"
	"sync"
	"testing"
	"testing/synctest"
	"time"
)

func TestRequestsWaitOutTheLatencySideBySide(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		s, err := New(Options{Latency: time.Minute})
		if err != nil {
			t.Fatal(err)
		}
		began := time.Now()
		var requests sync.WaitGroup
		for range 10 {
			requests.Go(func() { s.ServeHTTP(httptest.NewRecorder(), httptest.NewRequest(http.MethodGet, templates, nil)) })
		}
		requests.Wait()
		if took := time.Since(began); took != time.Minute {
			t.Errorf("ten requests took %v on the fake clock, want one latency", took)
		}
	})
}
