//go:build integration

package e2e

import (
	"context"

	"github.com/drover-project/drover/internal/sandbox"
	"github.com/drover-project/drover/internal/sandbox/sim"
)

// drainsOnTheWayBackToSpot has a machine type of its own, so that its stockout spares the other cases.
func drainsOnTheWayBackToSpot(s *stage, platform string) {
	zones, machineType := []string{"us-west1-b", "us-west1-c"}, "n2-standard-8"
	if platform == "aws" {
		zones, machineType = []string{"us-east-1a", "us-east-1b"}, "c5.2xlarge"
	}
	setStock := func(set func(sandbox.Client, context.Context, sim.Stockout) error) {
		for _, zone := range zones {
			must(s.t, set(sandbox.Client{URL: s.url}, context.Background(), sim.Stockout{Zone: zone, SpotOnly: true, MachineType: machineType}))
		}
	}
	setStock(sandbox.Client.Stockout)
	s.write(s.fleet(platform, "machineTypes: ["+machineType+"]", "spot: {fallback: {returnAfter: 2s}}", "rollout: {timeout: 1m}"))
	s.startFallback()
	s.run(0, "apply", "--yes")
	s.readyNodes(4)
	s.deploy(replicas - 1)

	fewest := s.fewestReadyPods(func() {
		setStock(sandbox.Client.ClearStockout)
		s.eventually("the return to spot", func() bool { return s.onDemand(s.name) == 0 })
		s.readyNodes(4)
	})
	if fewest < replicas-1 {
		s.t.Fatalf("only %d pods were Ready, and the budget keeps %d", fewest, replicas-1)
	}
	s.wantNoMarks()
}
