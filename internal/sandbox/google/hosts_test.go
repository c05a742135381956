package google_test

import (
	"testing"

	"github.com/drover-project/drover/internal/sandbox"
	"github.com/drover-project/drover/internal/sandbox/sim"
)

func TestAPoolWaitsForPodsThatStayAndThenGoesOn(t *testing.T) {
	c := newCloudWith(t, sandbox.Options{Vacated: func(string) bool { return false }})
	c.pool(1, `{"locations":["us-west1-a"]}`)
	before := c.running("n")
	c.call("PUT "+pool, `{"machineType":"e2-small"}`)
	c.pass(sim.DrainPatience)
	if len(c.running("n")) != 2 || c.survivors("n", before) != 1 {
		t.Errorf("want the old node beside the new, got %v", c.running("n"))
	}
	c.settle()
	if len(c.running("n")) != 1 || c.survivors("n", before) != 0 {
		t.Errorf("want only the new node, got %v", c.running("n"))
	}
}
