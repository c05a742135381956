package aws_test

import (
	"fmt"
	"math/rand/v2"
	"testing"
	"time"

	asg "github.com/aws/aws-sdk-go-v2/service/autoscaling/types"

	"github.com/drover-project/drover/internal/sandbox/sim"
)

// Rebalancing, refreshes, rolls and stockouts all replace machines. However they
// interleave, the groups must come to rest at their desired capacity.
func TestShuffledChangesComeToRest(t *testing.T) {
	for seed := range uint64(20) {
		t.Run(fmt.Sprint("seed ", seed), func(t *testing.T) {
			c := newCloud(t)
			c.create("web", 4, mixed(allSpot(), "m5.large", "m5a.large"))
			c.template("nodes", nodeData())
			c.addVersion("nodes", nodeData())
			c.activeNodegroup("pool", withTemplate("nodes"), func(in *nodegroupInput) { in.Subnets = []string{subnetA, subnetB} })

			random := rand.New(rand.NewPCG(seed, 0))
			// Some of these are refused in some states, which is part of the mix.
			changes := []func(){
				func() { c.scale("web", random.IntN(11)) },
				func() { c.scale("pool", 1+random.IntN(10)) },
				func() {
					c.stockOut(sim.Stockout{Zone: []string{zoneA, zoneB}[random.IntN(2)], SpotOnly: random.IntN(2) == 0})
				},
				func() { c.stockOut(sim.Stockout{Zone: zoneA}, sim.Stockout{Zone: zoneB}) },
				func() { c.stockOut() },
				func() {
					must(c.update("web", redistribute(asg.InstancesDistribution{OnDemandPercentageAboveBaseCapacity: n32(random.Int32N(101))})))
				},
				func() {
					must(c.update("web", updateInput{VPCZoneIdentifier: &[]string{subnetA, subnetB, subnetA + "," + subnetB}[random.IntN(3)]}))
				},
				func() {
					_, _ = c.refresh("web", &asg.RefreshPreferences{MinHealthyPercentage: n32(100), MaxHealthyPercentage: n32(150)}, nil)
				},
				func() { _, _ = c.roll("pool", "nodes", fmt.Sprint(1+random.IntN(2))) },
			}
			for range 40 {
				changes[random.IntN(len(changes))]()
				c.wait(time.Duration(random.Int64N(int64(2 * boot))))
			}
			c.stockOut()
			c.wait(4 * aWhile)

			for _, name := range []string{"web", "pool"} {
				equal(t, name+" running", machines(c, name, running)[true], c.unit(name).Target)
			}
			equal(t, "the node group", c.nodegroup("pool").Status, "ACTIVE")
			ids := c.ids("web")
			c.wait(24 * time.Hour)
			equal(t, "machines a day later", c.ids("web"), ids)
		})
	}
}
