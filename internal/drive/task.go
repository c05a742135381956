package drive

import (
	"cmp"
	"context"
	"slices"
	"time"

	"github.com/drover-project/drover/internal/cloud"
	"github.com/drover-project/drover/internal/rollout"
)

// A read that takes longer than heldUp is made again, up to mostHeldUp times in all.
const (
	heldUp     = 10 * time.Second
	mostHeldUp = 3
)

// mostStaleByChance is how many reads in a row may be too old, as from a retry, before the task takes reads to be slow.
const mostStaleByChance = 2

// Task runs strategies on some units, one strategy at a time and with one Memory.
type Task struct {
	Memory rollout.Memory

	driver  *Driver
	timeout Timeout
	hooks   Hooks
	gate    gate
	sender  sender
	drains  drains
	wake    chan struct{}
	// slots is how many of the fleet's rollout.Slots the task holds.
	slots int64
	// freshFor is how old a read may be when a write is sent. It grows where reads are slow.
	freshFor time.Duration
	// stale counts the writes in a row whose read was too old.
	stale int
	// unspent is the last read, if nothing has been sent or waited for since. The next strategy may reuse it.
	unspent *reading
}

// outcome is what came of one turn.
type outcome struct {
	done, progress bool
	// wait is nil if the next turn may follow at once.
	wait *rollout.Wait
	// repeated means that the turn has only sent again what was sent before.
	repeated bool
	// brisk shortens the pause before the next read. It is set during a roll, where a late read delays every later batch.
	brisk bool
	err   error
}

// Run takes turns until the strategy is done, fails or runs out of time.
func (t *Task) Run(ctx context.Context, s rollout.Strategy) error {
	return t.RunWhile(ctx, s, func(context.Context) error { return nil })
}

// RunWhile is Run for a strategy that also depends on something that its View cannot show. It calls check before every read,
// and stops at the first error.
func (t *Task) RunWhile(ctx context.Context, s rollout.Strategy, check func(context.Context) error) error {
	defer t.Stop()
	pace := t.driver.Pace
	polls, retries, clock := pace.Waiter(), pace.Waiter(), newClock(t.driver, t.timeout)
	for {
		if queued, err := t.holdSlots(ctx, s.Reads(&t.Memory).Slots); err != nil {
			return err
		} else if queued {
			clock.restart()
		}
		if err := check(ctx); err != nil {
			return err
		}
		// If a drain ends during this turn, only the next turn sees its result. So this turn must not time out.
		wasDraining := t.drains.running()
		o := t.turn(ctx, s)
		if o.progress {
			clock.restart()
			retries = pace.Waiter()
		}
		switch {
		case o.done:
			return nil
		case o.err != nil:
			if err := clock.checkRetry(o.err); err != nil {
				return err
			}
			if cloud.KindOf(o.err) != cloud.Stale && !retries.ShouldRetry(ctx, o.err) {
				return o.err
			}
		case o.wait == nil:
			polls = pace.Waiter()
		default:
			if err := clock.checkWait(o.wait, wasDraining || t.drains.running()); err != nil {
				return err
			}
			if !o.repeated {
				retries = pace.Waiter()
			}
			pause := polls.Next()
			if o.brisk {
				pause = min(pause, pace.MaxPoll/4)
			}
			if err := t.pause(ctx, pause); err != nil {
				return err
			}
		}
	}
}

// Advance takes turns until there is something to wait for, which it returns. It
// retries nothing. Drains go on afterwards, until ctx ends or a later turn stops them.
func (t *Task) Advance(ctx context.Context, s rollout.Strategy) (*rollout.Wait, error) {
	const mostStale = mostStaleByChance + 8
	for stale := 0; ; {
		t.unspent = nil
		o := t.turn(ctx, s)
		if cloud.KindOf(o.err) == cloud.Stale && stale < mostStale {
			stale++
		} else if o.done || o.wait != nil || o.err != nil {
			return o.wait, o.err
		}
	}
}

// Assume lets the next strategy reuse the plan's read of a unit in place of a first read of its own. It is for a unit that
// the plan does not change.
func (t *Task) Assume(unit cloud.Resource, have *cloud.Unit) {
	view := rollout.View{Now: time.Now(), ReadLag: t.driver.Pace.ReadLag, Units: map[cloud.Resource]*cloud.Unit{unit: have}}
	t.unspent = &reading{reads: rollout.Reads{Units: []cloud.Resource{unit}}, view: view, began: view.Now}
}

// Forget makes the next strategy start with a new read.
func (t *Task) Forget() { t.unspent = nil }

// Draining reports whether the task has drains that it has yet to act on.
func (t *Task) Draining() bool { return len(t.drains.byNode) > 0 }

// Stop ends whatever the task has running.
func (t *Task) Stop() {
	t.drains.keepOnly(nil)
	if result := t.sender.stopBackground(); result != nil {
		t.Memory.Record(result.action, result.err, time.Now())
	}
	_, _ = t.holdSlots(context.Background(), 0) // to give up slots cannot fail
}

// turn is one read, one Decision, and what that asks for.
func (t *Task) turn(ctx context.Context, s rollout.Strategy) outcome {
	if result := t.sender.finishedInBackground(); result != nil {
		return t.record([]sent{*result}, nil)
	}
	reads := s.Reads(&t.Memory)
	if len(reads.Units) > 0 {
		ctx = labelled(ctx, "task", reads.Units[0])
	}
	r, err := t.read(ctx, reads)
	if err != nil && t.sender.busy() && ctx.Err() == nil {
		// Treat the failed read as a wait. The background write's own result decides how the task goes on.
		return outcome{wait: &rollout.Wait{For: err.Error()}}
	} else if err != nil {
		return outcome{err: err}
	}
	decide := t.driver.Decide
	if decide == nil {
		decide = rollout.Decide
	}
	d := decide(s, r.view, &t.Memory)
	logDecision(ctx, s, reads, d)
	if d.Wait != nil && r.view.WarmAt.After(d.Wait.Until) {
		d.Wait.Until = r.view.WarmAt // no timeout cuts a warm-up short
	}
	if err := t.gate.check(d); err != nil {
		return outcome{err: err}
	}
	if d.Status != nil && t.hooks.Status != nil {
		t.hooks.Status(*d.Status, d.Wait)
	}
	if d.Done && len(d.Do)+len(d.Marks) == 0 {
		t.unspent = r
	}
	o := t.carryOut(ctx, d, r)
	o.progress = o.progress || d.Progress || t.drains.progressed()
	o.brisk = d.Status != nil && d.Status.Stage == rollout.Replacing && !t.drains.running()
	if o.err == nil && d.Err != nil {
		t.drains.dropFailed()
		o.err = d.Err
	}
	o.done = d.Done && o.err == nil
	return o
}

func (t *Task) carryOut(ctx context.Context, d rollout.Decision, r *reading) outcome {
	if !d.KeepDraining {
		t.drains.keepOnly(d.Drain)
	}
	if err := t.sender.mark(ctx, d.Marks); err != nil {
		return outcome{err: err}
	}
	t.drains.start(ctx, d.Drain, r.view)
	if len(d.Do) == 0 {
		return outcome{wait: d.Wait}
	}
	if t.hooks.Lock != nil {
		unlock, err := t.hooks.Lock(ctx, r.began)
		if err != nil {
			return outcome{err: err}
		}
		defer unlock()
	}
	var freshUntil time.Time
	if t.freshFor > 0 {
		freshUntil = r.began.Add(t.freshFor)
	}
	results := t.sender.send(ctx, d.Do, freshUntil)
	// Where reads are always slow, a fixed limit would let no write through.
	if slices.ContainsFunc(results, func(s sent) bool { return cloud.KindOf(s.err) == cloud.Stale }) {
		if t.stale++; t.stale > mostStaleByChance {
			t.freshFor *= 2
		}
	} else if slices.ContainsFunc(d.Do, rollout.Action.NeedsFreshRead) {
		t.stale = 0
		t.freshFor = min(t.freshFor, max(t.driver.Pace.FreshFor, 2*r.view.Now.Sub(r.began)))
	}
	return t.record(results, d.Wait)
}

// record tells the Memory what came of some actions. If none was progress, the next turn follows a pause.
func (t *Task) record(results []sent, wait *rollout.Wait) (o outcome) {
	for _, result := range results {
		o.progress = t.Memory.Record(result.action, result.err, time.Now()) || o.progress
		// An error that no retry can cure ends the task, whatever else has failed.
		if result.err != nil && (o.err == nil || !cloud.KindOf(result.err).Passes()) {
			o.err = result.err
		}
	}
	switch {
	case o.progress, o.err != nil:
	case len(results) == 0:
		o.wait, o.repeated = &rollout.Wait{For: "the platform is at work on it"}, true
	default:
		o.wait, o.repeated = cmp.Or(wait, &rollout.Wait{For: "drover has repeatedly had to " + describe(results[0].action) + ", with no lasting effect"}), true
	}
	return o
}

func (t *Task) read(ctx context.Context, reads rollout.Reads) (*reading, error) {
	last := t.unspent
	if t.unspent = nil; last != nil && last.covers(reads) {
		return last, nil
	}
	// Take the drains' states before the read. If a drain counts as ended, the read then shows its node as it was after the drain.
	drains, sending := t.drains.states(), t.sender.busy()
	r, err := reader{t.driver}.read(ctx, reads)
	// Repeat a slow read, such as one that a rate limit delayed, because its parts show different moments.
	for tries := 1; err == nil && tries < mostHeldUp && r.view.Now.Sub(r.began) > heldUp; tries++ {
		r, err = reader{t.driver}.read(ctx, reads)
	}
	if err != nil {
		return nil, err
	}
	r.view.Drains, r.view.Sending = t.drains.ofSameNodes(drains, r.view), sending
	if t.hooks.Read != nil {
		t.hooks.Read(reads, r.view)
	}
	return r, nil
}

// holdSlots acquires the slots, or with 0 releases them. A task queues for slots before it reads, so that the read is still
// fresh when the write is sent. queued reports whether slots were newly acquired.
func (t *Task) holdSlots(ctx context.Context, slots int64) (queued bool, err error) {
	if most := int64(t.driver.Provider.Capabilities().MostAtOnce); most > 0 && slots > 0 {
		slots = max(slots, rollout.Slots/most)
	}
	if slots == t.slots || slots > 0 && t.slots > 0 {
		return false, nil
	}
	t.driver.slots.Release(t.slots)
	if t.slots = 0; slots == 0 {
		return false, nil
	}
	if err := t.driver.slots.Acquire(ctx, slots); err != nil {
		return false, err
	}
	t.slots, t.unspent = slots, nil
	return true, nil
}

func (t *Task) pause(ctx context.Context, length time.Duration) error {
	select {
	case <-ctx.Done():
		return ctx.Err()
	case <-t.wake:
	case <-time.After(length):
	}
	return nil
}
