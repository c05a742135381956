package lock

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/drover-project/drover/internal/cloud"
	"github.com/drover-project/drover/internal/slicesx"
)

// Set holds the locks of a run's fleets. With no locks, Plan just calls its function, and the other methods do nothing.
type Set struct {
	locks   []*Lock
	timeout time.Duration
	onWait  func(line string)
	lose    context.CancelCauseFunc
	// waited is how much of the timeout is spent.
	waited time.Duration
}

// NewSet returns a Set, and the context for the run's writes. That context is cancelled with ErrLost if the run loses a lock.
func NewSet(ctx context.Context, locks []*Lock, timeout time.Duration, onWait func(line string)) (*Set, context.Context) {
	ctx, lose := context.WithCancelCause(ctx)
	// Every run takes its locks in the same order, so two runs cannot deadlock.
	sorted := slices.SortedFunc(slices.Values(locks), func(a, b *Lock) int { return strings.Compare(a.Store.String(), b.Store.String()) })
	return &Set{locks: sorted, timeout: timeout, onWait: onWait, lose: lose}, ctx
}

// Plan waits until no other run holds any of the locks, and then calls plan. plan returns the locks of the fleets that it would
// change. If this run does not hold them all, Plan takes them and calls plan again. So a plan with changes was made under its locks,
// and an empty plan takes none.
func (s *Set) Plan(ctx context.Context, plan func() (needs []*Lock, err error)) error {
	for _, l := range slicesx.Filter(s.locks, isFree) {
		_, err := s.wait(l, func(until time.Time, onWait func(Lease)) error {
			_, err := l.awaitFree(ctx, until, onWait)
			return err
		})
		// A missing permission matters only to a run that has something to write.
		if err != nil && cloud.KindOf(err) != cloud.Denied {
			return err
		}
	}
	for {
		needs, err := plan()
		if err != nil || !slices.ContainsFunc(needs, isFree) {
			return err
		}
		if _, err := s.Take(ctx, needs); err != nil {
			return err
		}
	}
}

func isFree(l *Lock) bool { return l.stop == nil }

// Take adds locks to those that the run holds. To keep the lock order, it first releases the held locks and then takes them all. It
// reports whether it had to wait for another run.
func (s *Set) Take(ctx context.Context, needs []*Lock) (waited bool, err error) {
	if !slices.ContainsFunc(needs, isFree) {
		return false, nil
	}
	wanted := slicesx.Filter(s.locks, func(l *Lock) bool { return !isFree(l) || slices.Contains(needs, l) })
	if err := s.Release(ctx, nil); err != nil {
		return false, err
	}
	for _, l := range wanted {
		met, err := s.wait(l, func(until time.Time, onWait func(Lease)) error { return l.take(ctx, until, onWait, s.lose) })
		if waited = waited || met; err != nil {
			return waited, err
		}
	}
	return waited, nil
}

// wait calls do with a deadline at the end of the remaining timeout. It reports whether do had to wait for another holder.
func (s *Set) wait(l *Lock, do func(until time.Time, onWait func(Lease)) error) (met bool, err error) {
	began := time.Now()
	err = do(began.Add(s.timeout-s.waited), func(holder Lease) {
		met = true
		s.onWait(fmt.Sprintf("waiting for the lock of fleet %s, held by %s", l.Fleet, holder))
	})
	if met {
		s.waited += time.Since(began)
	}
	return met, err
}

// Release gives up every lock that is held. For the locks in remove, it also deletes their cloud resources.
func (s *Set) Release(ctx context.Context, remove []*Lock) error {
	var errs []error
	for _, l := range s.locks {
		switch {
		case isFree(l):
		case slices.Contains(remove, l):
			errs = append(errs, l.release(ctx, l.Store.Remove))
		default:
			errs = append(errs, l.release(ctx, l.Store.Free))
		}
	}
	return errors.Join(errs...)
}
