package google_test

import (
	"fmt"
	"math/rand/v2"
	"strconv"
	"testing"
	"time"
)

// Whatever is done to a group, and however the steps overlap, it settles at its
// target size once there is stock. The subtest's name is the seed.
func TestAnyHistorySettles(t *testing.T) {
	zones := []string{zoneA, zoneB, zoneC}
	for seed := range uint64(40) {
		t.Run(strconv.FormatUint(seed, 10), func(t *testing.T) {
			random := rand.New(rand.NewPCG(seed, 0))
			pick := func(choices ...string) string { return choices[random.IntN(len(choices))] }
			c := newCloud(t)
			c.template("v2", spot)
			c.template("v3", `{"machineType":"e2-medium"}`)
			g := c.group(regional, 4, pick(`{}`, shaped("EVEN"), balanced, shaped("ANY"), shaped("ANY_SINGLE_ZONE")))
			for step := range 40 {
				switch members := c.members(g); random.IntN(8) {
				case 0:
					c.must(c.scale("g", random.IntN(9)))
				case 1:
					c.stockout(pick(zones...))
				case 2:
					c.restock(pick(zones...))
				case 3:
					c.try("PATCH "+g, uses(pick("v1", "v2", "v3")))
				case 4:
					c.try("PATCH "+g, fmt.Sprintf(`{"updatePolicy":{"type":%q,"minimalAction":%q,"maxSurge":{"fixed":%s},"maxUnavailable":{"fixed":%s}}}`,
						pick("PROACTIVE", "OPPORTUNISTIC"), pick("REFRESH", "REPLACE"), pick("0", "3"), pick("0", "3")))
				case 5:
					c.try("POST "+g+"/createInstances", fmt.Sprintf(`{"instances":[{"name":"named-%d"}]}`, step))
				default:
					if len(members) > 0 {
						verb := pick("deleteInstances", "abandonInstances", "recreateInstances", "applyUpdatesToInstances")
						c.try("POST "+g+"/"+verb, naming(members[random.IntN(len(members))]))
					}
				}
				c.pass(time.Duration(random.IntN(25)) * time.Second)
			}
			for _, zone := range zones {
				c.restock(zone)
			}
			c.settle()
			final := c.get(g)
			final.want("status.isStable", "true", "currentActions.none", final.text("targetSize"))
			if final.text("updatePolicy.type") == "PROACTIVE" {
				final.want("status.versionTarget.isReached", "true")
			}
		})
	}
}
