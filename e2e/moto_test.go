//go:build integration

package e2e

import (
	"testing"
)

// notOnMoto says why a conformance case cannot run on moto.
var notOnMoto = map[string]string{
	"growth-kept-in-roll": "moto has neither instance refresh nor UpdateNodegroupVersion",
	"stockout":            "moto never runs out of machines, and records no scaling activities",
	"flaky-cloud":         "only the sandbox injects faults",
	"denied-read":         "only the sandbox injects faults",
}

func TestMoto(t *testing.T) {
	m := startMoto(t)
	run := func(name string, test func(*testing.T)) {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			test(t)
		})
	}
	for _, name := range []string{"aws", "eks"} {
		for _, c := range conformance {
			run(name+"/"+c.name, func(t *testing.T) {
				if reason, skipped := notOnMoto[c.name]; skipped {
					t.Skip(reason)
				}
				c.run(func() *world { return m.world(t) }, m.localise(subjectNamed(name)))
			})
		}
	}
	run("aws/fuller-fleet", func(t *testing.T) { runsAFullerAWSFleet(t, m) })
	run("aws/roll-and-handover", func(t *testing.T) { rollsAndHandsOverOnAWS(t, m) })
	run("eks/handover", func(t *testing.T) { handsOverOnEKS(t, m) })
	run("eks/fuller-fleet", func(t *testing.T) { runsAFullerEKSFleet(t, m) })
	run("look-ups", func(t *testing.T) { looksUpIDs(t, m) })
	run("advise", func(t *testing.T) { advisesFromRealTypes(t, m) })
	run("discover", func(t *testing.T) {
		w := m.world(t)
		discoversTheUnion(w, w.groupMaker(anyImage))
	})
}
