package serve

import (
	"context"
	"time"

	"github.com/drover-project/drover/internal/crash"
)

// gracePeriod is how long calls and writes under way may take after a request to stop.
const gracePeriod = 20 * time.Second

// Lead makes the server the only writer while answer runs. answer must return once its context ends, which happens when term or stop
// ends. The end of term cancels all writes at once. After stop, the writes under way have gracePeriod to finish.
func (s *Server) Lead(term, stop context.Context, answer func(context.Context) error) error {
	term, resign := context.WithCancel(term)
	defer resign()
	serving, cancel := context.WithCancel(term)
	defer cancel()
	defer context.AfterFunc(stop, cancel)()
	defer context.AfterFunc(serving, func() { time.AfterFunc(gracePeriod, resign) })()

	select {
	case <-serving.Done():
		return nil
	case <-s.warm:
	}
	s.term.Store(&term)
	s.wake()
	err := answer(serving)
	s.mu.Lock()
	s.term.Store(nil)
	s.mu.Unlock()
	s.writes.Wait()
	return err
}

// TakeOver refreshes every source, so that a new leader sees what the previous one wrote. It waits at most readTimeout.
func (s *Server) TakeOver(ctx context.Context) {
	ctx, cancel := context.WithTimeout(ctx, s.readTimeout())
	defer cancel()
	var reads crash.WaitGroup
	for _, src := range s.currentSources() {
		reads.Go(func() { s.refresh(ctx, src) })
	}
	reads.Wait()
}

// beginWrite registers a write and returns the leadership's context, or nil on a standby. The caller holds mu. Unless the result is nil,
// the caller must call writes.Done when the write ends.
func (s *Server) beginWrite() context.Context {
	term := s.term.Load()
	if term == nil || (*term).Err() != nil {
		return nil
	}
	s.writes.Add(1)
	return *term
}

// asLeader calls write with the leadership's context. On a standby it does nothing.
func (s *Server) asLeader(write func(term context.Context)) {
	s.mu.Lock()
	term := s.beginWrite()
	s.mu.Unlock()
	if term != nil {
		defer s.writes.Done()
		write(term)
	}
}
