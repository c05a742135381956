package sandbox

import (
	"context"
	"errors"
	"fmt"
	"time"

	"github.com/drover-project/drover/internal/crash"
)

const (
	// A process keeps the file lock between requests, so that a burst of writes costs one save. It releases the lock after
	// leaseIdle without a request, or at the first request after leaseMax.
	leaseIdle = 5 * time.Millisecond
	leaseMax  = 250 * time.Millisecond
	// savesPerLease lengthens the lease when saves are slow. A busy lease lasts at least this many times as long as the
	// last save, so saving takes at most a fifth of the time.
	savesPerLease = 4
)

// lease is one period of holding the state file's lock. It runs on the real clock, not on Options.Now.
type lease struct {
	held bool
	// verified means that the state in memory has been checked against the file during this lease.
	verified bool
	began    time.Time
	timer    *time.Timer
	// saveTime is how long the last save took.
	saveTime time.Duration
	// failure is an error from a save in the background, yet to be reported.
	failure error
}

// acquire locks the state file, if there is one, and reloads it if another process has changed it.
func (s *Server) acquire(ctx context.Context) error {
	if s.closed {
		return errClosed
	}
	if s.disk == nil {
		return nil
	}
	if err := s.lease(ctx); err != nil {
		return err
	}
	if !s.disk.lease.verified {
		if err := s.reloadIfChanged(); err != nil {
			return err
		}
		s.disk.lease.verified = true
	}
	return nil
}

var errClosed = errors.New("the sandbox has been closed")

// lease takes or extends the lock on the state file.
func (s *Server) lease(ctx context.Context) error {
	if s.closed {
		return errClosed
	}
	l := &s.disk.lease
	if err := l.failure; err != nil {
		l.failure = nil
		return err
	}
	if l.held && time.Since(l.began) >= max(leaseMax, savesPerLease*l.saveTime) {
		if err := s.release(); err != nil {
			return err
		}
	}
	if !l.held {
		if err := s.disk.takeLock(ctx); err != nil {
			return fmt.Errorf("locking the sandbox's state %s: %w", s.disk.path, err)
		}
		l.held, l.verified, l.began = true, false, time.Now()
	}
	s.releaseWhenIdle()
	return nil
}

func (s *Server) releaseWhenIdle() {
	l := &s.disk.lease
	if l.timer != nil {
		l.timer.Stop()
	}
	var timer *time.Timer
	timer = time.AfterFunc(min(max(leaseIdle, l.saveTime), leaseMax), func() {
		defer crash.Exit()
		s.mu.Lock()
		defer s.mu.Unlock()
		if l.timer == timer { // otherwise the lease was renewed or released while this waited for s.mu
			l.failure = s.release()
		}
	})
	l.timer = timer
}

// release saves what has changed and gives up the lock.
func (s *Server) release() error {
	if s.disk == nil {
		return nil
	}
	l := &s.disk.lease
	err := l.failure
	l.failure = nil
	if !l.held {
		return err
	}
	l.timer.Stop()
	l.held, l.timer = false, nil
	if l.verified {
		if saveErr := s.saveIfChanged(); saveErr != nil {
			// The unsaved changes are discarded: the next request reloads the file.
			s.disk.loaded = false
			err = errors.Join(err, fmt.Errorf("saving the sandbox's state to %s: %w", s.disk.path, saveErr))
		}
	}
	return errors.Join(err, s.disk.lock.Unlock())
}
