package fallback

import (
	"context"
	"errors"
	"sync/atomic"
	"time"

	"golang.org/x/sync/semaphore"

	"github.com/drover-project/drover/internal/cloud"
)

// exclusive is the weight that leaves no room for another holder.
const exclusive = 1 << 30

// writeLock keeps the controller's writes to one group from overlapping each other or a Pause. It is not held during reads,
// so that a slow cluster cannot delay a machine that is needed. Instead, a read is discarded if another holder has released
// the lock since that read began.
type writeLock struct {
	holders    *semaphore.Weighted
	releasedAt atomic.Pointer[time.Time]
}

func newWriteLock() *writeLock { return &writeLock{holders: semaphore.NewWeighted(exclusive)} }

func (l *writeLock) acquire(ctx context.Context, weight int64) (release func(), err error) {
	release = func() {
		l.releasedAt.Store(new(time.Now()))
		l.holders.Release(weight)
	}
	return release, l.holders.Acquire(ctx, weight)
}

// forRead is a drive.Hooks.Lock.
func (l *writeLock) forRead(ctx context.Context, readAt time.Time) (release func(), err error) {
	if release, err = l.acquire(ctx, exclusive); err != nil {
		return nil, err
	}
	if at := l.releasedAt.Load(); at != nil && at.After(readAt) {
		l.holders.Release(exclusive)
		return nil, &cloud.Error{Kind: cloud.Stale, Call: "change the group", Cause: errors.New("it was written to during the read")}
	}
	return release, nil
}
