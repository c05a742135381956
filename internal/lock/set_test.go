package lock

import (
	"context"
	"errors"
	"fmt"
	"sync"
	"testing"
	"testing/synctest"
	"time"

	"github.com/drover-project/drover/internal/cloud"
)

// slowStore is a lock whose requests take a second of virtual time.
type slowStore struct {
	name string

	mu     sync.Mutex
	entry  Entry
	writes int
}

func (s *slowStore) String() string    { return s.name }
func (*slowStore) Permissions() string { return "" }

func (s *slowStore) now() Entry {
	s.mu.Lock()
	defer s.mu.Unlock()
	return s.entry
}

func (s *slowStore) Read(context.Context) (Entry, error) {
	time.Sleep(time.Second)
	return s.now(), nil
}

func (s *slowStore) Write(_ context.Context, seen Entry, lease Lease) (Entry, error) {
	time.Sleep(time.Second)
	s.mu.Lock()
	defer s.mu.Unlock()
	if seen.Version != s.entry.Version {
		return seen, &cloud.Error{Kind: cloud.Conflict, Call: "write " + s.name, Cause: errors.New("it has changed")}
	}
	s.writes++
	s.entry = Entry{Lease: lease, Version: fmt.Sprint(s.writes)}
	return s.entry, nil
}

func (s *slowStore) Free(ctx context.Context, seen Entry) error {
	_, err := s.Write(ctx, seen, Lease{})
	return err
}

func (s *slowStore) Remove(ctx context.Context, seen Entry) error { return s.Free(ctx, seen) }

func newStores(n int) (stores []*slowStore) {
	for i := range n {
		stores = append(stores, &slowStore{name: fmt.Sprintf("%03d", i)})
	}
	return stores
}

func newRun(t *testing.T, token string, stores []*slowStore) (*Set, []*Lock) {
	var locks []*Lock
	for _, store := range stores {
		locks = append(locks, &Lock{Fleet: store.name, Store: store, Own: Lease{Token: token}, Pace: cloud.CloudPace})
	}
	set, _ := NewSet(t.Context(), locks, time.Hour, func(string) {})
	return set, locks
}

func wantHolder(t *testing.T, token string, stores []*slowStore) {
	t.Helper()
	for _, store := range stores {
		if got := store.now().Lease.Token; got != token {
			t.Errorf("lock %s is held by %q, want %q", store, got, token)
		}
	}
}

func check(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Error(err)
	}
}

func TestManyLocksTakeFewRoundTrips(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		stores, began := newStores(mostAtOnce), time.Now()
		set, locks := newRun(t, "ours", stores)
		check(t, set.Plan(t.Context(), func() ([]*Lock, error) { return locks, nil }))
		wantHolder(t, "ours", stores)
		check(t, set.Release(t.Context(), nil))
		wantHolder(t, "", stores)
		// One read comes first. Then the first lock, and apart from it the others, are each read, taken and released.
		if roundTrips := int(time.Since(began) / time.Second); roundTrips != 7 {
			t.Errorf("it took %d round trips, want 7", roundTrips)
		}
	})
}

func TestWaitingRunHoldsNoLaterLock(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		stores := newStores(5)
		theirs, theirLocks := newRun(t, "theirs", stores[2:3])
		_, err := theirs.Take(t.Context(), theirLocks)
		check(t, err)
		ours, ourLocks := newRun(t, "ours", stores)
		var taking sync.WaitGroup
		taking.Go(func() {
			if waited, err := ours.Take(t.Context(), ourLocks); !waited || err != nil {
				t.Errorf("waited: %t, %v", waited, err)
			}
		})
		time.Sleep(time.Minute)
		wantHolder(t, "ours", stores[:2])
		wantHolder(t, "", stores[3:])
		check(t, theirs.Release(t.Context(), nil))
		taking.Wait()
		wantHolder(t, "ours", stores)
		check(t, ours.Release(t.Context(), nil))
	})
}

func TestRacingRunsAllGetTheirLocks(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		stores := newStores(3 * mostAtOnce)
		var runs sync.WaitGroup
		for i, own := range [][]*slowStore{stores, stores, stores[1:], stores[2:30], stores[25:]} {
			runs.Go(func() {
				token := fmt.Sprint("run ", i)
				set, locks := newRun(t, token, own)
				_, err := set.Take(t.Context(), locks)
				check(t, err)
				wantHolder(t, token, own)
				check(t, set.Release(t.Context(), nil))
			})
		}
		runs.Wait()
		wantHolder(t, "", stores)
	})
}
