package simulation

import (
	"flag"
	"fmt"
	"slices"
	"testing"
	"testing/synctest"
)

var (
	histories = flag.Uint64("histories", 300, "how many histories to play")
	firstSeed = flag.Uint64("seed", 1, "the seed of the first history")
	showTrace = flag.Bool("trace-all", false, "show the trace of a history that passes, too")
	showReads = flag.Bool("trace-reads", false, "put the reads in the trace, too")
	ignore    = flag.String("ignore", "", "go on past the faults that match this `regexp`, to see what lies behind them")
	rough     = flag.Bool("rough", false, "bring each kind of mishap into two storms of three, not one, to find rare faults sooner")
	measure   = flag.Bool("measure", false, "measure rolls of up to 1,000 machines")
)

func played(t *testing.T, seed uint64) (h *history) {
	synctest.Test(t, func(t *testing.T) { h = play(t, seed, nil) })
	return h
}

func TestHistories(t *testing.T) {
	t.Logf("playing %d histories from seed %d", *histories, *firstSeed)
	// A few long-lived subtests, since the soak would not fit one for each history.
	const lanes = 8
	figures := newTally(t)
	for lane := range min(lanes, *histories) {
		t.Run(fmt.Sprint("lane", lane), func(t *testing.T) {
			t.Parallel()
			for seed := *firstSeed + lane; seed < *firstSeed+*histories; seed += lanes {
				var h *history
				synctest.Test(t, func(t *testing.T) {
					h = play(t, seed, nil)
					figures.add(h)
				})
				if *histories == 1 && (h.failed() || *showTrace) {
					t.Log(h.story())
				}
				if h.failed() {
					t.Errorf("seed %d (%s): %.600s\nreplay it with: go test ./internal/simulation -run Histories -histories 1 -seed %d -rough=%t", seed, h.file.platform, h.faults[0], seed, *rough)
				}
			}
		})
	}
}

func TestAHistoryReplaysFromItsSeed(t *testing.T) {
	for seed := range uint64(20) {
		once, twice := played(t, seed).trace, played(t, seed).trace
		for i, line := range once {
			if i >= len(twice) || twice[i] != line {
				t.Fatalf("seed %d parts at line %d:\n%s\n%s", seed, i, line, slices.Concat(twice[min(i, len(twice)):], []string{"the end"})[0])
			}
		}
	}
}
