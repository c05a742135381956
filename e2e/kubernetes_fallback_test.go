//go:build integration

package e2e

import (
	"context"
	"time"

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

// Pods fill the spot nodes that have come back, and the on-demand ones too.
func staysOnFallbackWhilePodsNeedIt(s *stage, platform string) {
	const machineType, pods = "n2-standard-4", 3
	stockout, cloud := sim.Stockout{Zone: "us-west1-b", SpotOnly: true, MachineType: machineType}, sandbox.Client{URL: s.url}
	const spec = "{nodeSelector: {drover/group: NAME}, containers: [{name: web, image: web, resources: {requests: {cpu: 3}}}]}"
	must(s.t, cloud.Stockout(context.Background(), stockout))
	s.write(s.fleet(platform, "zones: [us-west1-b]", "machineTypes: ["+machineType+"]", "spot: {fallback: {returnAfter: 5s}}"))
	serve := s.startFallback()
	s.run(0, "apply", "--yes")
	s.readyNodes(2)
	s.deployment("web", pods, spec)
	s.readyPods(2)
	must(s.t, cloud.ClearStockout(context.Background(), stockout))
	s.readyPods(pods)

	fewest := s.fewestReadyPods(func() {
		s.eventually("the return of the node that no pod needs", func() bool { return s.onDemand(s.name) == 1 })
		s.readyNodes(3)
		time.Sleep(5 * time.Second)
	})
	if s.readyPods(pods); fewest < pods-1 || s.onDemand(s.name) != 1 {
		s.t.Fatalf("want one node kept on fallback and at most one pod moved, got %d nodes and %d pods", s.onDemand(s.name), fewest)
	}
	s.patience = 3 * time.Minute // serve looks at such a group once a minute
	s.deployment("web", pods-1, spec)
	hasReturned, due := func() bool { return s.onDemand(s.name) == 0 }, time.Now().Add(100*time.Second)
	s.eventually("serve's next look", func() bool { return hasReturned() || time.Now().After(due) })
	if !hasReturned() {
		// If the controller was slow to replace the first evicted pod, serve began a second drain, called it off and paused
		// for half an hour. A new process has no such pause.
		must(s.t, serve.Process.Kill())
		serve.finish()
		wantText(s.t, serve.stderr.String(), "the last drain left pods")
		s.startFallback()
		s.eventually("the return to spot", hasReturned)
	}
}
