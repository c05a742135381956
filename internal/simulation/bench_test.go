package simulation

import (
	"fmt"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"github.com/drover-project/drover/internal/fleet"
)

// rollCost is what one roll took, on virtual time.
type rollCost struct {
	// ratio is to the ideal: batches times the time to boot, join, drain and settle.
	ratio                    float64
	cloudReads, clusterReads int
}

func measureRoll(t *testing.T, platform fleet.Platform, machines, surge int) (cost rollCost) {
	synctest.Test(t, func(t *testing.T) {
		w := newWorld(t, 1, 0)
		f := file{name: "shop", platform: platform, hasCluster: true, groups: []group{{
			name: "web", layout: fleet.Regional, zones: "ab", size: fleet.Size{Min: machines / 2, Max: machines / 2}, surge: surge,
		}}}
		w.must(w.newRun(1, f).finish())
		f.groups[0].release++
		lowest := machines
		w.after = func(r *request) {
			if r.kind == toCloud && r.call.Write {
				w.survey()
				lowest = min(lowest, w.cluster.ready())
			}
			if r.kind == toCluster && strings.HasPrefix(r.text, "nodes ") {
				cost.clusterReads++
			} else if r.kind == toCloud && !r.call.Write {
				cost.cloudReads++
			}
		}
		r, start := w.newRun(2, f), time.Now()
		if w.must(r.finish()); r.closing.replaced != machines || lowest != machines {
			t.Fatalf("%d replaced, with %d healthy at the lowest", r.closing.replaced, lowest)
		}
		batches := 1 + (machines-1+surge-1)/surge
		cost.ratio = time.Since(start).Seconds() / (float64(batches) * (bootTime + joinTime + drainTime + settleTime).Seconds())
	})
	return cost
}

// TestRollOfAThousand is a benchmark, but virtual time is to be had only in a test.
func TestRollOfAThousand(t *testing.T) {
	if !*measure {
		t.Skip("make microbench runs it")
	}
	for _, platform := range []fleet.Platform{fleet.GCE, fleet.AWS} {
		for _, c := range []struct{ machines, surge int }{{250, 25}, {500, 25}, {1000, 25}, {1000, 125}} {
			cost := measureRoll(t, platform, c.machines, c.surge)
			fmt.Printf("%s: %4d machines, maxSurge %3d: %.3f times the ideal, %5d cloud reads, %5d looks at the nodes\n",
				platform, c.machines, c.surge, cost.ratio, cost.cloudReads, cost.clusterReads)
		}
	}
}

func TestPollingGrowsWithTheBatchesAlone(t *testing.T) {
	for _, platform := range []fleet.Platform{fleet.GCE, fleet.AWS} {
		small, large := measureRoll(t, platform, 10, 5), measureRoll(t, platform, 40, 20)
		if large.cloudReads > small.cloudReads*5/4 || large.clusterReads > small.clusterReads*5/4 {
			t.Errorf("%s: four times the machines in as many batches take %+v, against %+v", platform, large, small)
		}
	}
}
