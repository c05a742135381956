package simulation

import (
	"fmt"
	"maps"
	"slices"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/drover-project/drover/internal/fleet"
)

// counts is what happened in one history, or in many.
type counts struct {
	histories, broken, applies, requests, writes int
	kills, rivals, lostReplies, refusals         int
	moves, stockouts, preemptions                int
	waits, handEdits, successorLosses            int
	// grants are the harmful writes that were excused as races, by what they raced with.
	grants map[changeKind]int
	days   float64
}

func (c *counts) add(more counts) {
	c.histories, c.broken, c.applies = c.histories+more.histories, c.broken+more.broken, c.applies+more.applies
	c.requests, c.writes, c.days = c.requests+more.requests, c.writes+more.writes, c.days+more.days
	c.kills, c.rivals = c.kills+more.kills, c.rivals+more.rivals
	c.lostReplies, c.refusals = c.lostReplies+more.lostReplies, c.refusals+more.refusals
	c.moves, c.stockouts, c.preemptions = c.moves+more.moves, c.stockouts+more.stockouts, c.preemptions+more.preemptions
	c.waits, c.handEdits, c.successorLosses = c.waits+more.waits, c.handEdits+more.handEdits, c.successorLosses+more.successorLosses
	for kind, n := range more.grants {
		c.grants[kind] += n
	}
}

const logEvery = 1000

// tally is a soak's figures.
type tally struct {
	t          *testing.T
	mu         sync.Mutex
	total      counts
	byPlatform map[fleet.Platform]int
}

// newTally returns a tally that logs as a soak goes on, and when it ends.
func newTally(t *testing.T) *tally {
	figures := &tally{t: t, total: counts{grants: map[changeKind]int{}}, byPlatform: map[fleet.Platform]int{}}
	t.Cleanup(figures.log)
	return figures
}

// add must be called on the history's own clock.
func (t *tally) add(h *history) {
	c := h.counts
	c.histories, c.broken, c.applies, c.days = 1, min(len(h.faults), 1), h.started, float64(time.Since(h.began))/float64(24*time.Hour)
	t.mu.Lock()
	defer t.mu.Unlock()
	t.total.add(c)
	if t.byPlatform[h.file.platform]++; t.total.histories%logEvery == 0 {
		t.log()
	}
}

func (t *tally) log() {
	var shares []string
	for _, platform := range slices.Sorted(maps.Keys(t.byPlatform)) {
		shares = append(shares, fmt.Sprint(t.byPlatform[platform], " ", platform))
	}
	c := t.total
	var grants []string
	for _, kind := range []changeKind{autoscalerMove, preemption, editByHand, rivalWrite, machineStart} {
		grants = append(grants, fmt.Sprint(kind, " ", c.grants[kind]))
	}
	t.t.Logf("%d histories (%s), %d broken: %.0f virtual days, %d runs, %d requests, %d writes; "+
		"%d kills, %d rivals, %d lost replies, %d refusals, %d autoscaler moves, %d stockouts, %d preemptions, "+
		"%d long waits, %d hand edits, %d successors lost; races granted: %s",
		c.histories, strings.Join(shares, ", "), c.broken, c.days, c.applies, c.requests, c.writes,
		c.kills, c.rivals, c.lostReplies, c.refusals, c.moves, c.stockouts, c.preemptions,
		c.waits, c.handEdits, c.successorLosses, strings.Join(grants, ", "))
}
