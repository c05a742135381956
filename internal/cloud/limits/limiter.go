package limits

import (
	"context"
	"errors"
	"fmt"
	"math"
	"sync"
	"time"

	"golang.org/x/time/rate"

	"github.com/drover-project/drover/internal/slicesx"
)

const (
	// share and the extra second allow for requests that leave apart and arrive together.
	share  = 0.95
	minute = time.Minute + time.Second
	// Brief is the longest that a write waits for a quota. After more, the read
	// that it was worked out from would be old.
	Brief   = 5 * time.Second
	forever = time.Duration(math.MaxInt64)
	// lessonLife is how long a throttled request slows the others. The rest of the project may be quiet by then.
	lessonLife = 15 * time.Minute
)

// ErrSpent refuses a write that has not been sent.
var ErrSpent = errors.New("the rate limit is spent for now")

// Limiter holds requests back until their limit has room. A nil Limiter holds back none.
type Limiter struct {
	// Factor scales every limit.
	Factor float64
	// Adapts lifts the unpublished quotas, until the cloud throttles a request.
	Adapts bool
	// OnHold, if set, hears of each limit that makes a request wait for long.
	OnHold func(Limit)

	mu      sync.Mutex
	buckets map[Limit]*rate.Limiter
	// recent holds when the latest requests under a quota went or will go, oldest first.
	recent map[Limit][]time.Time
	learnt map[Limit]lesson
}

// lesson is the quota that a throttled request has shown.
type lesson struct {
	quota int
	at    time.Time
}

// slowDown keeps to somewhat less than the last minute's requests, which leaves some of the quota to the project's other users.
func (k *Limiter) slowDown(limit Limit) {
	const (
		keptShare = 0.8
		// lowest keeps a limit on one resource, which is refused in the same words, from stalling the rest.
		lowest = 300
	)
	k.mu.Lock()
	defer k.mu.Unlock()
	if !k.Adapts || !limit.Unpublished || time.Since(k.learnt[limit].at) < minute {
		return
	}
	sent := slicesx.Count(k.recent[limit], func(at time.Time) bool { return time.Since(at) < minute && !at.After(time.Now()) })
	k.learnt[limit] = lesson{quota: max(int(keptShare*float64(sent)), lowest), at: time.Now()}
}

type urgent struct{}

// Urgent marks requests that are counted but never held, so that those which
// can wait make room for them. The cloud may still refuse them.
func Urgent(ctx context.Context) context.Context { return context.WithValue(ctx, urgent{}, true) }

type queueingKey struct{}

type queueing struct{ begin, end func() }

// WithQueueing has begin and end called around each time that a request is held
// back, so that whoever times the request does not blame the cloud.
func WithQueueing(ctx context.Context, begin, end func()) context.Context {
	return context.WithValue(ctx, queueingKey{}, queueing{begin, end})
}

// WaitBriefly is Wait for a write that could cost machines: it returns ErrSpent rather than wait for long.
func (k *Limiter) WaitBriefly(ctx context.Context, limit Limit) error {
	return k.wait(ctx, limit, Brief)
}

// Wait returns once a request may go.
func (k *Limiter) Wait(ctx context.Context, limit Limit) error {
	return k.wait(ctx, limit, forever)
}

func (k *Limiter) wait(ctx context.Context, limit Limit, maxWait time.Duration) error {
	if k == nil || limit.Burst == 0 {
		return nil
	}
	if ctx.Value(urgent{}) != nil {
		k.reserve(limit, forever)
		return nil
	}
	delay, ok := k.reserve(limit, maxWait)
	switch {
	case !ok:
		return fmt.Errorf("%w (%s)", ErrSpent, limit.Name)
	case delay <= 0:
		return nil
	case delay > Brief && k.OnHold != nil:
		k.OnHold(limit)
	}
	if q, ok := ctx.Value(queueingKey{}).(queueing); ok {
		q.begin()
		defer q.end()
	}
	select {
	case <-ctx.Done():
		return ctx.Err()
	case <-time.After(delay):
		return nil
	}
}

// reserve books a request's turn, unless that is further off than maxWait.
func (k *Limiter) reserve(limit Limit, maxWait time.Duration) (delay time.Duration, ok bool) {
	k.mu.Lock()
	defer k.mu.Unlock()
	if k.buckets == nil {
		k.buckets, k.recent, k.learnt = map[Limit]*rate.Limiter{}, map[Limit][]time.Time{}, map[Limit]lesson{}
	}
	burst := max(int(float64(limit.Burst)*k.Factor*share), 1)
	if limit.Refill > 0 {
		if k.buckets[limit] == nil {
			k.buckets[limit] = rate.NewLimiter(rate.Limit(limit.Refill*k.Factor*share), burst)
		}
		turn := k.buckets[limit].Reserve()
		if delay = turn.Delay(); delay > maxWait {
			turn.Cancel()
			return 0, false
		}
		return delay, true
	}
	// The cloud's minutes start at a moment of its own, so every minute is kept to the quota.
	now, recent := time.Now(), k.recent[limit]
	for len(recent) > 0 && now.Sub(recent[0]) >= minute {
		recent = recent[1:]
	}
	if k.Adapts && limit.Unpublished {
		if burst = k.learnt[limit].quota; now.Sub(k.learnt[limit].at) > lessonLife {
			burst = math.MaxInt
		}
	}
	if len(recent) >= burst {
		delay = max(recent[len(recent)-burst].Add(minute).Sub(now), 0)
	}
	if delay > maxWait {
		return 0, false
	}
	k.recent[limit] = append(recent, now.Add(delay))
	return delay, true
}
