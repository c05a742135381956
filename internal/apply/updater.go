package apply

import (
	"cmp"
	"context"
	"fmt"
	"time"

	"github.com/drover-project/drover/internal/cloud"
	"github.com/drover-project/drover/internal/slicesx"
)

// updater is what a run has told the cloud's own updater.
type updater struct {
	limits cloud.UpdaterLimits
	// seen is when it was last known to be at work.
	seen time.Time
	// old and healthy are the outdated machines at the last look, and the healthy current ones at the first.
	old, healthy int
}

// drive has the cloud's updater replace the machines: one at a time until a new one is healthy.
func (r *roll) drive(ctx context.Context) (turn, error) {
	u, old, healthy := &r.updater, len(r.now.due), len(slicesx.Filter(r.now.current, isHealthy))
	if u.seen.IsZero() {
		u.old, u.healthy = old, healthy
	}
	moved := old < u.old
	r.Replaced, u.old = r.Replaced+max(u.old-old, 0), old
	if old == 0 {
		return advanced, r.stopUpdater(ctx)
	}
	limits := cloud.UpdaterLimits{Surge: 1}
	if r.proven = r.proven || healthy > u.healthy; r.proven {
		limits = cloud.UpdaterLimits{Surge: r.spec.MaxSurge(), Unavailable: r.spec.MaxUnavailable()}
	}
	if limits != u.limits {
		if err := r.roller.SetUpdater(ctx, r.Last, &limits); err != nil {
			return turn{}, err
		}
		u.limits, u.seen = limits, time.Now()
		return advanced, nil
	}
	if r.Last.CloudUpdaterActive {
		u.seen = time.Now()
	} else if time.Since(u.seen) > r.lag() {
		return turn{}, fmt.Errorf("the cloud's updater has stopped with %d machines left: %s", old, cmp.Or(r.Last.Problem.String(), "someone may have cancelled it"))
	}
	return turn{moved: moved, awaited: fmt.Sprintf("the cloud's updater has yet to replace %d of its machines", old), problem: r.Last.Problem}, nil
}

// stopUpdater switches off an updater that this run or an earlier one switched on.
func (r *unitRun) stopUpdater(ctx context.Context) error {
	roller, ok := r.Provider.(cloud.Roller)
	if !ok {
		return nil
	}
	return r.pursue(ctx, r.spec, func(ctx context.Context) (turn, error) {
		if err := r.refresh(ctx); err != nil || r.Last == nil || !r.Last.CloudUpdaterActive {
			return ended, err
		}
		return turn{awaited: "the cloud's updater has not stopped"}, roller.SetUpdater(ctx, r.Last, nil)
	})
}
