package serve

import (
	"context"
	"time"

	"github.com/drover-project/drover/internal/crash"
)

// gracePeriod is how long calls and writes under way may take after a request to stop.
const gracePeriod = 20 * time.Second

// Lead makes the server the one writer while answer runs, which must return once
// its context has ended. That comes with the term's end, which also cuts every
// write short, or with stop, which lets those under way finish.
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

// TakeOver reads what the last leader wrote. A cloud that is slow to answer is not waited for.
func (s *Server) TakeOver(ctx context.Context) {
	ctx, cancel := context.WithTimeout(ctx, s.readTimeout())
	defer cancel()
	var reads crash.WaitGroup
	for _, src := range s.currentSources() {
		reads.Go(func() { s.refresh(ctx, src) })
	}
	reads.Wait()
}

// beginWrite returns nil on a standby. It is called with mu held, and is matched by writes.Done.
func (s *Server) beginWrite() context.Context {
	term := s.term.Load()
	if term == nil || (*term).Err() != nil {
		return nil
	}
	s.writes.Add(1)
	return *term
}

// asLeader does nothing on a standby.
func (s *Server) asLeader(write func(term context.Context)) {
	s.mu.Lock()
	term := s.beginWrite()
	s.mu.Unlock()
	if term != nil {
		defer s.writes.Done()
		write(term)
	}
}
