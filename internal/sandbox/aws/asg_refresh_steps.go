package aws

import (
	"time"

	"github.com/drover-project/drover/internal/sandbox/sim"
)

// refreshPatience is how long a refresh goes without progress before it fails.
const refreshPatience = time.Hour

func (t *turn) stepRefresh() {
	f := t.g.runningRefresh()
	if f == nil {
		return
	}
	switch f.Status {
	case refreshPending:
		if t.reached(f.Moved.Add(t.world.OperationTime)) {
			t.beginRefresh(f, refreshInProgress, f.Preferences.SkipMatching)
		}
	case refreshCancelling:
		// Replacements that are under way finish first.
		if t.reached(f.Moved.Add(t.world.OperationTime)) && !t.g.booting(t.now) {
			t.endRefresh(f, "Cancelled")
		}
	default:
		t.continueRefresh(f)
	}
}

func (t *turn) beginRefresh(f *refresh, status string, skipMatching bool) {
	f.Status, f.Moved, f.Total = status, t.now, 0
	offers, _ := t.offers(t.g.launching()) // Without a template, nothing matches.
	for _, i := range t.g.active() {
		skipped := skipMatching && i.madeFrom(offers) || i.Protected && f.Preferences.ScaleInProtectedInstances == "Ignore"
		// A rollback cancels the replacements under way. A new refresh lets those that rebalance started finish.
		i.Stale, i.Retiring = !skipped, i.Retiring && status != refreshRollingBack
		if i.Stale {
			f.Total++
		}
	}
	// Guess: a refresh first replaces the warm pool's instances.
	if t.g.WarmPool != nil {
		t.g.WarmPool.Warmed = nil
	}
	f.Left = f.Total
	t.again()
}

func (t *turn) continueRefresh(f *refresh) {
	g := t.g
	stale := where(g.active(), func(i *instance) bool { return i.Stale })
	if len(stale) != f.Left {
		f.Left, f.Moved = len(stale), t.now
	}
	replaceable := where(stale, func(i *instance) bool {
		return !i.Protected || f.Preferences.ScaleInProtectedInstances == "Refresh"
	})
	warm := len(where(g.active(), t.warm)) == len(g.active())
	ready := warm && g.steady(t.now) && g.runs("InstanceRefresh") && g.runs("Launch") && g.runs("Terminate")
	switch {
	case ready && len(stale) == 0 && f.Status == refreshRollingBack:
		t.endRefresh(f, "RollbackSuccessful")
	case ready && len(stale) == 0:
		g.Launch = g.launching()
		t.endRefresh(f, "Successful")
	case ready && len(replaceable) > 0:
		t.replaceBatch(f, replaceable)
	case t.reached(f.Moved.Add(refreshPatience)):
		t.failRefresh(f)
	}
}

// replaceBatch starts to replace a batch of stale members. It terminates as many at once as MinHealthyPercentage allows.
// It marks as many more as MaxHealthyPercentage allows as Retiring, so that their replacements launch first.
func (t *turn) replaceBatch(f *refresh, stale []*instance) {
	desired := t.g.Desired
	ahead := percentUp(desired, *f.Preferences.MaxHealthyPercentage-100)
	outright := desired - percentUp(desired, *f.Preferences.MinHealthyPercentage)
	if ahead == 0 {
		outright = max(outright, 1)
	}
	for n, i := range stale[:min(len(stale), ahead+outright)] {
		if n < outright {
			t.dismiss(i, sim.Updated, "an instance was taken out of service in response to an instance refresh")
		} else {
			i.Retiring = true
		}
	}
	f.Moved = t.now
	t.again()
}

func (t *turn) failRefresh(f *refresh) {
	f.Reason = "Timed out waiting for instances to be replaced: they are protected from scale in, or a process is suspended."
	if t.g.Shortage.Message != "" {
		f.Reason = "Timed out waiting for replacement instances. " + t.g.Shortage.Message
	}
	switch {
	case f.Status == refreshRollingBack:
		t.endRefresh(f, "RollbackFailed")
	case f.Preferences.AutoRollback:
		t.beginRefresh(f, refreshRollingBack, true)
	default:
		t.endRefresh(f, "Failed")
	}
}

func (t *turn) endRefresh(f *refresh, status string) {
	f.Status, f.End = status, t.now
	for _, i := range t.g.Members {
		i.Stale, i.Retiring = false, false
	}
	t.again()
}
