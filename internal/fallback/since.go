package fallback

import (
	"context"
	"sync"
	"time"

	"github.com/drover-project/drover/internal/cloud"
	"github.com/drover-project/drover/internal/crash"
	"github.com/drover-project/drover/internal/rollout/spot"
	"github.com/drover-project/drover/internal/slicesx"
)

// Since returns, by group, when the oldest machine that is on fallback started.
func Since(ctx context.Context, provider cloud.Provider, groups []spot.Group) (map[string]time.Time, error) {
	reader, canRead := provider.(cloud.Describer)
	var twins []*cloud.Unit
	for _, g := range groups {
		twins = append(twins, slicesx.Filter(g.Units, func(u *cloud.Unit) bool { return canRead && spot.IsTwin(u) && u.Machines() > 0 })...)
	}
	var mu sync.Mutex
	since := map[string]time.Time{}
	note := func(twin *cloud.Unit) (err error) {
		if twin.Members == nil {
			if twin, err = provider.Refresh(ctx, twin.Resource); twin == nil || err != nil {
				return err
			}
		}
		facts, err := reader.Facts(ctx, twin)
		mu.Lock()
		defer mu.Unlock()
		for _, m := range slicesx.Filter(twin.Members, cloud.Machine.Exists) {
			at, oldest := facts[m.Name].Started, since[twin.Mark.Group]
			if !at.IsZero() && (oldest.IsZero() || at.Before(oldest)) {
				since[twin.Mark.Group] = at
			}
		}
		return err
	}
	workers := crash.NewGroup()
	for _, twin := range twins {
		workers.Go(func() error { return note(twin) })
	}
	return since, workers.Wait()
}
