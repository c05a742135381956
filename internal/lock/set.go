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

// Set is the locks of a run's fleets. One with no locks does nothing but plan.
type Set struct {
	locks   []*Lock
	timeout time.Duration
	onWait  func(line string)
	lose    context.CancelCauseFunc
	// waited is how much of the timeout is spent.
	waited time.Duration
}

// NewSet also returns the context for the run's writes, which ends with ErrLost if a lock that it has taken is lost.
func NewSet(ctx context.Context, locks []*Lock, timeout time.Duration, onWait func(line string)) (*Set, context.Context) {
	ctx, lose := context.WithCancelCause(ctx)
	// Runs that take several in one order cannot wait for each other.
	sorted := slices.SortedFunc(slices.Values(locks), func(a, b *Lock) int { return strings.Compare(a.Store.String(), b.Store.String()) })
	return &Set{locks: sorted, timeout: timeout, onWait: onWait, lose: lose}, ctx
}

// Plan calls plan once no other run holds a lock. If that asks for locks, which it
// does for the fleets that it would change, they are taken and it is called again.
// So a plan that is carried out was made under its locks, and one that changes nothing takes none.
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

// Take adds to the locks that are held. It reports whether it had to wait for another run.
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

// wait gives something what is left of the timeout, and reports whether it has met another holder.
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

// Release gives up every lock that is held. Of those in remove, no resource is left.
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
