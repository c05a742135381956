package apply

import (
	"context"
	"fmt"
	"time"

	"github.com/drover-project/drover/internal/cloud"
	"github.com/drover-project/drover/internal/fleet"
)

// turn is what came of one look at a roll or a handover.
type turn struct {
	done bool
	// moved means that things got a step further, which restarts the clock.
	moved bool
	// awaited says what stands in the way. Without it the next look follows at once.
	awaited string
	// problem is the cloud's reason why that may never end.
	problem *cloud.Problem
}

var (
	ended    = turn{done: true}
	advanced = turn{moved: true}
)

// pursue takes turns until one is done. The group's timeout bounds each wait,
// not the whole, since a large group takes many.
func (e *Executor) pursue(ctx context.Context, spec *fleet.Group, next func(context.Context) (turn, error)) error {
	limit, explicit := e.timeout(spec)
	pace := e.Pace
	// A late look delays every batch that follows.
	pace.MaxPoll /= 3
	polls, retries := pace.Waiter(), e.Pace.Waiter()
	since, hopeful := time.Now(), time.Now()
	for {
		t, err := next(ctx)
		if err != nil {
			if time.Since(since) > max(limit, e.Pace.Retry) || !retries.ShouldRetry(ctx, err) {
				return err
			}
			continue
		}
		if t.done {
			return nil
		}
		if retries = e.Pace.Waiter(); t.moved {
			since = time.Now()
		}
		if t.moved || t.problem == nil {
			hopeful = time.Now()
		}
		if t.awaited == "" {
			polls = pace.Waiter()
			continue
		}
		if waited := time.Since(since); waited > limit || t.problem != nil && !explicit && time.Since(hopeful) > e.Pace.LaunchFailureTimeout {
			return t.overdue(waited)
		}
		if err := polls.Pause(ctx); err != nil {
			return err
		}
	}
}

func (t turn) overdue(waited time.Duration) error {
	err := fmt.Errorf("after %s, %s", waited.Round(time.Second), t.awaited)
	if t.problem != nil {
		return fmt.Errorf("%w: %s", err, t.problem)
	}
	return err
}

// describe words what is waited for, briefly.
func (t turn) describe() string {
	if t.problem != nil {
		return t.awaited + ", " + t.problem.Brief()
	}
	return t.awaited
}

// lag is how long a read may miss a write that the cloud has confirmed.
func (e *Executor) lag() time.Duration { return e.Pace.Retry / 10 }
