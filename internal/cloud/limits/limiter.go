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
	// drover uses only this share of a limit, and adds a second to the minute.
	// That leaves a margin for requests that are sent apart but arrive together.
	share  = 0.95
	minute = time.Minute + time.Second
	// Brief is the longest that a write waits for a quota. After a longer wait, the read that the write is based on would be too old.
	Brief   = 5 * time.Second
	forever = time.Duration(math.MaxInt64)
	// lessonLife is how long a learnt quota applies. After that, the project's other users may have gone quiet.
	lessonLife = 15 * time.Minute
)

// ErrSpent is the error for a write that was not sent, because it would have waited too long for its limit.
var ErrSpent = errors.New("the rate limit is spent for now")

// Limiter holds requests back until their limit has room. A nil Limiter holds back none.
type Limiter struct {
	// Factor scales every limit.
	Factor float64
	// Adapts means that an unpublished quota is not enforced until the cloud throttles a request.
	Adapts bool
	// OnHold, if set, is called with the limit whenever a request must wait longer than Brief.
	OnHold func(Limit)

	mu      sync.Mutex
	buckets map[Limit]*rate.Limiter
	// recent holds, for each quota, the times at which the latest requests were sent or are booked to be sent, oldest first.
	recent map[Limit][]time.Time
	learnt map[Limit]lesson
}

// lesson is a quota that was inferred from a throttled request.
type lesson struct {
	quota int
	at    time.Time
}

// slowDown is called when the cloud throttles a request.
// It sets the quota somewhat below the number of requests sent in the last minute, which leaves room for the project's other users.
func (k *Limiter) slowDown(limit Limit) {
	const (
		keptShare = 0.8
		// A rate limit on a single resource gives the same error. This floor keeps such a limit from stalling all other requests.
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

// Urgent marks requests that count against the limits but never wait. Other requests wait longer to make room for them.
// The cloud may still throttle an urgent request.
func Urgent(ctx context.Context) context.Context { return context.WithValue(ctx, urgent{}, true) }

type queueingKey struct{}

type queueing struct{ begin, end func() }

// WithQueueing has begin called when a request starts to wait for a limit, and end when the wait is over.
// A caller that times the request can then leave that wait out.
func WithQueueing(ctx context.Context, begin, end func()) context.Context {
	return context.WithValue(ctx, queueingKey{}, queueing{begin, end})
}

// WaitBriefly is Wait for a write that could remove machines. It returns ErrSpent if the wait would be longer than Brief.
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

// reserve books a time for a request and returns the delay until then. It books nothing if the delay would exceed maxWait.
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
	// drover cannot know when the cloud's minutes start, so it keeps to the quota in every sliding window of a minute.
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
