package drive

import (
	"fmt"
	"time"

	"github.com/drover-project/drover/internal/cloud"
	"github.com/drover-project/drover/internal/rollout"
)

// longestHold is the most that a lifecycle hook waits for a heartbeat. Connection draining is shorter.
const longestHold = 2 * time.Hour

// clock decides when a task gives up: once it has gone for its timeout without progress.
type clock struct {
	driver *Driver
	Timeout
	progressAt time.Time
	// failingSince is when the awaited launches began to fail. It is zero while they are not failing.
	failingSince time.Time
	// waited means that checkWait has been called before. The first call never gives up, because its read may be the plan's old one.
	waited bool
}

func newClock(d *Driver, timeout Timeout) *clock {
	c := &clock{driver: d, Timeout: timeout}
	c.restart()
	return c
}

func (c *clock) restart() {
	c.progressAt, c.failingSince = time.Now(), time.Time{}
	c.driver.progressAt.Store(new(time.Now()))
}

// checkWait returns an error once a wait has lasted too long. Drains have deadlines of their own.
func (c *clock) checkWait(wait *rollout.Wait, draining bool) error {
	if !wait.LaunchesFail {
		c.failingSince = time.Time{}
	} else if c.failingSince.IsZero() {
		c.failingSince = time.Now()
	}
	limit, waited := c.Limit+wait.Warmup, time.Since(c.progressAt)
	if wait.Leaving && !c.Explicit {
		limit += longestHold
	}
	hopeless := wait.LaunchesFail && !c.Explicit && time.Since(c.failingSince) >= c.driver.Pace.LaunchFailureTimeout
	first := !c.waited
	if c.waited = true; first || draining || time.Now().Before(wait.Until) || waited <= limit && !hopeless {
		return nil
	}
	err := fmt.Errorf("after %s, %s", waited.Round(time.Second), wait.For)
	if wait.Problem != nil {
		err = fmt.Errorf("%w: %s", err, wait.Problem)
	}
	if wait.NewMachines {
		return &cloud.NewMachinesError{Cause: err}
	}
	if wait.Peer != "" {
		return fmt.Errorf("%w: %w", &rollout.HeldError{Peer: wait.Peer}, err)
	}
	return err
}

// checkRetry returns an error if retries have gone on too long without progress. The limit is at least Pace.Retry, so that
// throttling has time to pass even under a short timeout.
func (c *clock) checkRetry(cause error) error {
	since, limit := c.progressAt, max(c.Limit, c.driver.Pace.Retry)
	if cloud.KindOf(cause) == cloud.Busy {
		since = *c.driver.progressAt.Load()
	}
	if cloud.KindOf(cause).Passes() && time.Since(since) > limit {
		return fmt.Errorf("not done after %s: %w", limit, cause)
	}
	return nil
}
