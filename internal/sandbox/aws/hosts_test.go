package aws_test

import (
	"testing"

	"github.com/drover-project/drover/internal/sandbox/sim"
)

func TestARollFailsOnPodsThatStay(t *testing.T) {
	c, _ := rollable(t)
	c.locked(func() { c.world.Vacated = func(string) bool { return false } })
	old := c.ids("pool")
	u := must(c.roll("pool", "nodes", "2")).Update
	c.wait(sim.DrainPatience / 2)
	equal(t, "update meanwhile", c.reread("pool", u).Status, "InProgress")
	equal(t, "machines meanwhile", len(c.ids("pool")), len(old)+2)
	c.wait(aWhile)
	equal(t, "error", c.reread("pool", u).Errors[0].ErrorCode, "PodEvictionFailure")
	equal(t, "machines", c.ids("pool"), old)
}
