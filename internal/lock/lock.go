package lock

import (
	"context"
	"errors"
	"fmt"
	"time"

	"github.com/drover-project/drover/internal/cloud"
	"github.com/drover-project/drover/internal/crash"
)

// ErrLost is the cause with which a run's context is cancelled when the run loses a lease.
var ErrLost = errors.New("this run has lost its lock, and so has stopped writing")

// errLocked means that another run still held the lock when the time to wait was over.
var errLocked = errors.New("locked")

const waysOut = "`drover unlock` frees the lock if that run has died, and --lock=false skips locking"

// Lock is one fleet's lock, as one run uses it.
type Lock struct {
	// Fleet names the fleet in messages.
	Fleet string
	Store Store
	Own   Lease
	Pace  cloud.Pace

	// held is the entry that this run last wrote. stop ends the renewals, and is nil while the lock is not held.
	held Entry
	stop func()
}

// explain adds the fleet and a way out to an error. If the request was denied, it also names the permissions that the lock needs.
func (l *Lock) explain(err error) error {
	if cloud.KindOf(err) == cloud.Denied {
		return fmt.Errorf("the lock of fleet %s: %w; it needs %s, and --lock=false goes on without it", l.Fleet, err, l.Store.Permissions())
	}
	return fmt.Errorf("the lock of fleet %s: %w; --lock=false goes on without it", l.Fleet, err)
}

// Read returns the lock as it is.
func (l *Lock) Read(ctx context.Context) (Entry, error) {
	entry, err := cloud.Retry(ctx, l.Pace, l.Store.Read)
	if err != nil {
		return entry, l.explain(err)
	}
	return entry, nil
}

// awaitFree waits until the lock is free or held by this run, and returns its entry. It calls onWait once for each other holder.
func (l *Lock) awaitFree(ctx context.Context, until time.Time, onWait func(Lease)) (Entry, error) {
	var last Lease
	var unchangedSince time.Time
	for waiter := l.Pace.Waiter(); ; {
		entry, err := l.Read(ctx)
		holder := entry.Lease
		if holder.Token != last.Token || !holder.Expires.Equal(last.Expires) {
			unchangedSince = time.Now()
		}
		// The holder's clock may be ahead of ours. So a lease also counts as expired once we have seen no renewal for Pace.Lease.
		if err != nil || holder.Token == l.Own.Token || !holder.IsHeld(l.Own) || time.Since(unchangedSince) > l.Pace.Lease {
			return entry, err
		}
		if !time.Now().Before(until) {
			return entry, fmt.Errorf("fleet %s is %w by %s; --lock-timeout waits longer, %s", l.Fleet, errLocked, holder, waysOut)
		}
		if holder.Token != last.Token {
			onWait(holder)
		}
		last = holder
		select {
		case <-ctx.Done():
			return entry, ctx.Err()
		case <-time.After(min(waiter.Next(), time.Until(until))):
		}
	}
}

// take waits for the lock, takes it and keeps renewing it in the background. It calls lose if the lease cannot be renewed.
func (l *Lock) take(ctx context.Context, until time.Time, onWait func(Lease), lose func(error)) error {
	for retries := l.Pace.Waiter(); ; {
		// If the reply to the previous write was lost, this read may show that this run already has the lease.
		entry, err := l.awaitFree(ctx, until, onWait)
		if err != nil {
			return err
		}
		began := time.Now()
		l.Own.Since = began
		if l.held, err = l.write(ctx, entry); err == nil {
			l.keep(ctx, began, lose)
			return nil
		}
		if !retries.ShouldRetry(ctx, err) {
			l.abandon(ctx)
			return l.explain(err)
		}
	}
}

func (l *Lock) write(ctx context.Context, seen Entry) (Entry, error) {
	lease := l.Own
	lease.Since, lease.Expires = lease.Since.UTC().Truncate(time.Second), time.Now().Add(l.Pace.Lease).UTC().Truncate(time.Second)
	entry, err := l.Store.Write(ctx, seen, lease)
	if cloud.KindOf(err) == cloud.NotFound {
		err = &cloud.Error{Kind: cloud.Conflict, Call: "write " + l.Store.String(), Cause: err}
	}
	return entry, err
}

// keep renews the lease in the background until stop is called. written is when the write that took the lock began.
func (l *Lock) keep(ctx context.Context, written time.Time, lose func(error)) {
	ctx, cancel := context.WithCancel(context.WithoutCancel(ctx))
	var renewing crash.WaitGroup
	l.stop = func() {
		cancel()
		renewing.Wait()
	}
	renewing.Go(func() {
		for {
			select {
			case <-ctx.Done():
				return
			case <-time.After(time.Until(written.Add(l.Pace.Lease / 4))):
			}
			// Give up before the lease expires, to leave a margin for writes in flight and for clock skew.
			inTime, cancel := context.WithDeadline(ctx, written.Add(l.Pace.Lease*5/6))
			var err error
			written, err = l.renew(inTime)
			if cancel(); err != nil && ctx.Err() == nil {
				lose(fmt.Errorf("%w: fleet %s: %w", ErrLost, l.Fleet, err))
			}
			if err != nil {
				return
			}
		}
	})
}

// renew extends the lease. It retries until ctx ends or the lock turns out not to be this run's any more. The time that it returns is
// when the successful write began.
func (l *Lock) renew(ctx context.Context) (time.Time, error) {
	for waiter := l.Pace.Waiter(); ; {
		began := time.Now()
		entry, err := l.write(ctx, l.held)
		if err == nil {
			l.held = entry
			return began, nil
		}
		switch now, readErr := l.Store.Read(ctx); {
		case readErr != nil:
		case now.Lease.Token == l.Own.Token:
			l.held = now
		case now.Lease.Token == "":
			return began, errors.New("someone has unlocked it")
		default:
			return began, fmt.Errorf("it is now held by %s", now.Lease)
		}
		if waiter.Pause(ctx) != nil {
			return began, fmt.Errorf("it could not be renewed in time: %w", err)
		}
	}
}

// release gives up a lock that is held, by Store.Free or Store.Remove.
func (l *Lock) release(ctx context.Context, end func(context.Context, Entry) error) error {
	l.stop()
	l.stop = nil
	ctx, cancel := l.windingUp(ctx)
	defer cancel()
	for waiter := l.Pace.Waiter(); ; {
		err := end(ctx, l.held)
		if err == nil {
			return nil
		}
		if now, readErr := l.Store.Read(ctx); readErr == nil && now.Lease.Token != l.Own.Token {
			return nil
		} else if readErr == nil {
			l.held = now
		}
		if !cloud.KindOf(err).Passes() || waiter.Pause(ctx) != nil {
			return fmt.Errorf("the lock of fleet %s was not released, and ends by itself within %s: %w", l.Fleet, l.Pace.Lease, err)
		}
	}
}

// abandon frees the lease in case a write that reported failure did take it. If that fails too, the lease expires by itself.
func (l *Lock) abandon(ctx context.Context) {
	ctx, cancel := l.windingUp(ctx)
	defer cancel()
	if now, err := l.Store.Read(ctx); err == nil && now.Lease.Token == l.Own.Token {
		_ = l.Store.Free(ctx, now)
	}
}

// windingUp returns a context for releasing the lock. If the run has already been interrupted, it still allows a few seconds.
func (l *Lock) windingUp(ctx context.Context) (context.Context, context.CancelFunc) {
	const afterInterruption = 5 * time.Second
	if ctx.Err() != nil {
		return context.WithTimeout(context.WithoutCancel(ctx), afterInterruption)
	}
	return context.WithTimeout(ctx, l.Pace.Lease/3)
}

// Break frees the lock, unless it has passed from the given lease to another holder.
func (l *Lock) Break(ctx context.Context, lease Lease) error {
	_, err := cloud.Retry(ctx, l.Pace, func(ctx context.Context) (Entry, error) {
		now, err := l.Store.Read(ctx)
		if err != nil || now.Lease.Token != lease.Token {
			return now, err
		}
		return now, l.Store.Free(ctx, now)
	})
	if err != nil && cloud.KindOf(err) != cloud.NotFound {
		return l.explain(err)
	}
	return nil
}
