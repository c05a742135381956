package fallback

import (
	"context"
	"errors"
	"sync"
	"time"

	"github.com/drover-project/drover/internal/cloud"
	"github.com/drover-project/drover/internal/slicesx"
)

// Since returns, by group, when the oldest machine that is on fallback started.
func Since(ctx context.Context, provider cloud.Provider, groups []Group) (map[string]time.Time, error) {
	dater, canDate := provider.(cloud.StartTimeReader)
	var twins []*cloud.Unit
	for _, g := range groups {
		twins = append(twins, slicesx.Filter(g.Units, func(u *cloud.Unit) bool { return canDate && IsTwin(u) && u.Machines() > 0 })...)
	}
	var mu sync.Mutex
	since := map[string]time.Time{}
	errs := each(twins, func(twin *cloud.Unit) (err error) {
		if twin.Members == nil {
			if twin, err = provider.Refresh(ctx, twin.Resource); twin == nil || err != nil {
				return err
			}
		}
		started, err := dater.Started(ctx, twin)
		mu.Lock()
		defer mu.Unlock()
		for _, m := range slicesx.Filter(twin.Members, cloud.Machine.Exists) {
			at, oldest := started[m.Name], since[twin.Mark.Group]
			if !at.IsZero() && (oldest.IsZero() || at.Before(oldest)) {
				since[twin.Mark.Group] = at
			}
		}
		return err
	})
	return since, errors.Join(errs...)
}
