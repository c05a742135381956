package lock

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/drover-project/drover/internal/cloud"
	"github.com/drover-project/drover/internal/crash"
	"github.com/drover-project/drover/internal/slicesx"
)

// mostAtOnce bounds the locks that are read, taken or released at once. EC2 deletes five launch templates a second, so the last
// of these still ends within the time that an interrupted run has for a release.
const mostAtOnce = 20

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
	// Every run puts the locks in the same order, which Take relies on.
	sorted := slices.SortedFunc(slices.Values(locks), func(a, b *Lock) int { return strings.Compare(a.Store.String(), b.Store.String()) })
	return &Set{locks: sorted, timeout: timeout, onWait: onWait, lose: lose}, ctx
}

// Plan waits until no other run holds any of the locks, and then calls plan. plan returns the locks of the fleets that it would
// change. If this run does not hold them all, Plan takes them and calls plan again. So a plan with changes was made under its locks,
// and an empty plan takes none.
func (s *Set) Plan(ctx context.Context, plan func() (needs []*Lock, err error)) error {
	free := slicesx.Filter(s.locks, isFree)
	errs := atOnce(free, func(l *Lock) error {
		_, err := l.awaitFree(ctx, time.Now(), nil)
		return err
	})
	for i, l := range free {
		err := errs[i]
		if errors.Is(err, errLocked) {
			_, err = s.wait(l, func(until time.Time, onWait func(Lease)) error {
				_, err := l.awaitFree(ctx, until, onWait)
				return err
			})
		}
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
// reports whether another run held one of them.
//
// A run waits for a lock only while it holds no later one, so two runs cannot deadlock. Take waits for the first lock, and then tries
// all the others at once without waiting. If another run holds one, Take gives back those after it, and goes on from that one.
func (s *Set) Take(ctx context.Context, needs []*Lock) (waited bool, err error) {
	if !slices.ContainsFunc(needs, isFree) {
		return false, nil
	}
	wanted := slicesx.Filter(s.locks, func(l *Lock) bool { return !isFree(l) || slices.Contains(needs, l) })
	if err := s.Release(ctx, nil); err != nil {
		return false, err
	}
	for {
		first, others := wanted[0], wanted[1:]
		met, err := s.wait(first, func(until time.Time, onWait func(Lease)) error { return first.take(ctx, until, onWait, s.lose) })
		if waited = waited || met; err != nil {
			return waited, err
		}
		errs := atOnce(others, func(l *Lock) error { return l.take(ctx, time.Now(), nil, s.lose) })
		failed := slices.IndexFunc(errs, func(err error) bool { return err != nil })
		if failed < 0 {
			return waited, nil
		}
		if !errors.Is(errs[failed], errLocked) {
			return waited, errs[failed]
		}
		waited, wanted = true, others[failed:]
		if err := releaseAll(ctx, wanted, nil); err != nil {
			return waited, err
		}
	}
}

// atOnce calls do for the locks concurrently, and returns the error of each.
func atOnce(locks []*Lock, do func(*Lock) error) []error {
	errs, workers := make([]error, len(locks)), crash.NewGroup()
	workers.SetLimit(mostAtOnce)
	for i, l := range locks {
		workers.Go(func() error {
			errs[i] = do(l)
			return nil
		})
	}
	_ = workers.Wait() // the errors are in errs
	return errs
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
	return releaseAll(ctx, s.locks, remove)
}

func releaseAll(ctx context.Context, locks, remove []*Lock) error {
	held := slices.DeleteFunc(slices.Clone(locks), isFree)
	if len(held) == 0 {
		return nil
	}
	release := func(l *Lock) error {
		if slices.Contains(remove, l) {
			return l.release(ctx, l.Store.Remove)
		}
		return l.release(ctx, l.Store.Free)
	}
	// The first lock goes last, so that a run which waits for it finds the others free.
	errs := atOnce(held[1:], release)
	return errors.Join(release(held[0]), errors.Join(errs...))
}
