package serve

import (
	"context"
	"slices"
	"time"

	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/status"

	"github.com/drover-project/drover/internal/cloud"
	"github.com/drover-project/drover/internal/cloud/limits"
	"github.com/drover-project/drover/internal/crash"
	"github.com/drover-project/drover/internal/slicesx"
)

// writeTimeout bounds a write, which goes on when its caller has stopped waiting.
const writeTimeout = 2 * time.Minute

var errNotLeader = status.Error(codes.Unavailable, "this replica is not the leader")

// request is a call from the autoscaler that waits in its unit's write queue.
type request struct {
	caller context.Context
	offer  offer
	decide decision
	// byName marks a call that names its machines. Such a call can be batched with others, and is safe to repeat.
	byName bool
	// aim is the target that an apparently failed attempt would have set. If a later read shows it, the write is not sent again.
	aim  *int
	done chan error
}

// write queues a call and waits for its result. A unit takes one write at a time, each after a fresh read.
func (s *Server) write(ctx context.Context, g *nodeGroup, decide decision, byName bool) error {
	r, u := &request{caller: ctx, offer: g.offer, decide: decide, byName: byName, done: make(chan error, 1)}, g.unit
	s.mu.Lock()
	if !u.writing {
		term := s.beginWrite()
		if term == nil {
			s.mu.Unlock()
			return errNotLeader
		}
		u.writing = true
		crash.Go(func() { s.work(term, u) })
	}
	u.queue = append(u.queue, r)
	s.mu.Unlock()
	select {
	case err := <-r.done:
		return err
	case <-ctx.Done():
		return status.FromContextError(ctx.Err()).Err()
	}
}

// release removes machines and gives up places, by provider id.
func (s *Server) release(ctx context.Context, g *nodeGroup, providerIDs []string) error {
	if len(providerIDs) == 0 {
		return nil
	}
	return s.write(ctx, g, remove(providerIDs), true)
}

// work empties a unit's queue, and sends consecutive byName requests as one batch. The autoscaler deletes nodes with concurrent calls,
// one for each node. They would miss their deadlines if each waited for a cloud operation of its own.
func (s *Server) work(term context.Context, u *unit) {
	defer s.writes.Done()
	for {
		s.mu.Lock()
		n := slices.IndexFunc(u.queue, func(r *request) bool { return !r.byName })
		if n < 0 {
			n = len(u.queue)
		} else if n == 0 {
			n = 1
		}
		batch := u.queue[:n]
		if u.queue = u.queue[n:]; n == 0 {
			u.writing = false
			s.mu.Unlock()
			crash.Go(func() { s.await(term, u) })
			return
		}
		s.mu.Unlock()

		// The write is urgent: the autoscaler waits only seconds, and a refresh may have used up this minute's request quota.
		ctx, cancel := context.WithTimeout(limits.Urgent(term), writeTimeout)
		s.carryOut(ctx, u, batch)
		cancel()
	}
}

// carryOut sends a batch and answers its requests. It retries, from a fresh read, while a caller still waits and a repeat is harmless.
func (s *Server) carryOut(ctx context.Context, u *unit, batch []*request) {
	for waiter := s.Pace.Waiter(); len(batch) > 0; {
		var err error
		repeatable := batch[0].byName
		if batch, err = s.attempt(ctx, u, batch); err != nil && (repeatable || isRefusal(err)) && waiter.ShouldRetry(ctx, err) {
			continue
		}
		if err != nil {
			err = status.Error(codeOf(err), err.Error())
		}
		for _, r := range batch {
			r.done <- err
		}
		return
	}
}

// isRefusal reports whether the cloud rejected the write for a temporary reason. After other failures the write may still take effect.
func isRefusal(err error) bool {
	kind := cloud.KindOf(err)
	return kind == cloud.Throttled || kind == cloud.Conflict || kind == cloud.Busy
}

func codeOf(err error) codes.Code {
	switch cloud.KindOf(err) {
	case cloud.NotFound:
		return codes.NotFound
	case cloud.Denied:
		return codes.PermissionDenied
	case cloud.Quota, cloud.Stockout, cloud.Price:
		return codes.ResourceExhausted
	case cloud.Invalid:
		return codes.FailedPrecondition
	}
	return codes.Unavailable
}

// attempt reads the unit, decides the batch and writes the result. It answers the requests that it refuses. It returns the other
// requests, unanswered, with the cloud's error if there is one.
func (s *Server) attempt(ctx context.Context, u *unit, batch []*request) ([]*request, error) {
	if !slices.ContainsFunc(batch, func(r *request) bool { return r.caller.Err() == nil }) {
		return nil, nil
	}
	if err := s.look(ctx, u, true); err != nil {
		return batch, err
	}
	s.mu.Lock()
	seen, watcher := u.seen, u.source.watcher
	total, accepted := decideAll(u, batch)
	u.forgetFirst(total.placeholders)
	s.mu.Unlock()
	if total.isEmpty() {
		return accepted, nil
	}
	// Resize before removing machines, because the new size is computed from a target that still counts them.
	steps := []change{{growth: total.growth, zone: total.zone, placeholders: total.placeholders}, {machines: total.machines}}
	for _, step := range slices.DeleteFunc(steps, change.isEmpty) {
		var err error
		switch launcher, takesZone := watcher.(cloud.ZoneLauncher); {
		case len(step.machines) > 0:
			err = watcher.Release(ctx, seen.Unit, step.machines)
		case step.zone != "" && takesZone:
			err = launcher.LaunchIn(ctx, seen.Unit, step.zone, step.growth)
		default:
			err = watcher.Resize(ctx, seen.Unit, step.growth-len(step.placeholders))
		}
		if err != nil && !landed(ctx, watcher, seen, step) {
			if only := accepted[0]; !only.byName {
				only.aim = &step.appliedTo(seen.Unit).Target
			}
			return accepted, err
		}
		s.mu.Lock()
		u.wrote(step, time.Now())
		seen = u.seen
		s.publish()
		s.mu.Unlock()
	}
	s.Log.Info("group resized", "group", seen.ID, "target", seen.Target, "added", total.growth, "removed", namesOf(total.machines), "givenUp", len(total.placeholders))
	return accepted, nil
}

// decideAll decides the requests in order, each against the unit as the earlier ones leave it. It answers those that it refuses, and
// returns the others with their combined change. The caller holds Server.mu.
func decideAll(u *unit, batch []*request) (total change, accepted []*request) {
	had := func(providerID string) bool {
		_, departed := u.departed[providerID]
		return departed || mayBeOf(u.seen, providerID)
	}
	for _, r := range batch {
		// Drop a request whose caller has stopped waiting: the caller has already reported it as failed.
		c, err := change{}, r.caller.Err()
		if reason := againstUnit(u.seen); reason != "" {
			c, err = refuse("%s is no longer offered: %s", u.seen.ID, reason)
		} else if arrived := r.aim != nil && *r.aim == u.seen.Target; err == nil && !arrived {
			left := slices.DeleteFunc(slices.Clone(u.placeholders), func(id string) bool { return slices.Contains(total.placeholders, id) })
			c, err = r.decide(unitState{id: u.seen.ID, unit: total.appliedTo(u.seen.Unit), bounds: r.offer.boundsFor(u.seen.Unit), placeholders: left, had: had})
		}
		if err != nil {
			r.done <- err
		} else {
			total, accepted = total.plus(c), append(accepted, r)
		}
	}
	return total, accepted
}

// landed reports whether a write took effect although it returned an error, as happens when its reply is lost.
func landed(ctx context.Context, watcher cloud.Watcher, before cloud.WatchedUnit, c change) bool {
	now, err := watcher.Look(ctx, before)
	if err != nil {
		return false
	}
	if len(c.machines) == 0 {
		return now.Target == c.appliedTo(before.Unit).Target
	}
	return !slices.ContainsFunc(now.Members, func(m cloud.Machine) bool {
		return m.State != cloud.Leaving && slices.Contains(namesOf(c.machines), m.Name)
	})
}

func namesOf(machines []cloud.Machine) []string {
	names := make([]string, len(machines))
	for i, m := range machines {
		names[i] = m.Name
	}
	return names
}

// look reads one unit into the cache. While the unit has a writer, only the writer's own reads are stored.
func (s *Server) look(ctx context.Context, u *unit, asWriter bool) error {
	s.mu.Lock()
	last, watcher := u.seen, u.source.watcher
	s.mu.Unlock()
	began := time.Now()
	seen, err := watcher.Look(ctx, last)
	if err != nil {
		return err
	}
	s.mu.Lock()
	defer s.mu.Unlock()
	if asWriter || !u.writing && !u.inspected.After(began) {
		u.observe(seen, began)
		s.publish()
	}
	return nil
}

// await reads a unit a few times after a write, so that the autoscaler learns of a failed launch before the next refresh.
func (s *Server) await(term context.Context, u *unit) {
	ctx, cancel := context.WithTimeout(term, s.Interval)
	defer cancel()
	for pause := s.Interval / 20; ; pause *= 2 {
		s.mu.Lock()
		pending := !u.writing && u.seen.Problem == nil && slicesx.Count(u.seen.Members, func(m cloud.Machine) bool { return m.State == cloud.Healthy }) < u.seen.Target
		s.mu.Unlock()
		if !pending || s.look(ctx, u, false) != nil {
			return
		}
		select {
		case <-ctx.Done():
			return
		case <-time.After(pause):
		}
	}
}
