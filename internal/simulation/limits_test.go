package simulation

import (
	"fmt"
	"testing"
	"testing/synctest"

	"github.com/drover-project/drover/internal/cloud"
	"github.com/drover-project/drover/internal/cloud/limits"
	"github.com/drover-project/drover/internal/fleet"
	"github.com/drover-project/drover/internal/testkit/traffic"
)

// TestLargeAppliesKeepToTheRateLimits makes and changes a fleet under a quarter
// of the limits, which a small one would pass.
func TestLargeAppliesKeepToTheRateLimits(t *testing.T) {
	const factor, groups = 0.25, 60
	for _, kind := range []fleet.Platform{fleet.GCE, fleet.AWS} {
		synctest.Test(t, func(t *testing.T) {
			w := newWorld(t, 1, 0)
			network := &traffic.Recorder{Cloud: w.cloud, Latency: latency}
			options := cloud.Options{Endpoint: endpoint, Transport: network, Pace: pace, Limits: &limits.Limiter{Factor: factor}}
			for _, highest := range []int{4, 5} {
				f := file{name: "shop", platform: kind}
				for i := range groups {
					f.groups = append(f.groups, group{name: fmt.Sprint("g", i), layout: fleet.Regional, zones: "ab", size: fleet.Size{Min: 1, Max: highest}, surge: 2, autoscaler: true})
				}
				applyWith(w, f, options)
			}
			if limit, share := network.Take().Peak(); share > factor || share < 0.8*factor {
				t.Errorf("%s: %.0f%% of %s at the peak", kind, 100*share/factor, limit)
			}
		})
	}
}
