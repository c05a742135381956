package amazon_test

import (
	"context"
	"testing"
	"time"

	"github.com/drover-project/drover/internal/cloud"
	"github.com/drover-project/drover/internal/cloud/amazon"
	"github.com/drover-project/drover/internal/cloud/limits"
)

func TestATerminationIsRefusedRatherThanQueuedForLong(t *testing.T) {
	const region = "us-east-1"
	limiter := &limits.Limiter{Factor: 1}
	ended, cancel := context.WithCancel(t.Context())
	cancel()
	for range 1000 {
		_ = limiter.Wait(ended, limits.AWS("EC2", region, "TerminateInstances")) // the turn stays booked
	}
	cfg, err := amazon.Config(t.Context(), region, cloud.Options{Endpoint: "http://127.0.0.1:1", Limits: limiter})
	if err != nil {
		t.Fatal(err)
	}
	ctx, stop := context.WithTimeout(t.Context(), 10*time.Second)
	defer stop()
	err = amazon.NewAPI(cfg, cloud.CloudPace).TerminateDetached(ctx, []cloud.Machine{{Name: "i-1", Detached: true}})
	if cloud.KindOf(err) != cloud.Throttled {
		t.Errorf("got %v", err)
	}
}
