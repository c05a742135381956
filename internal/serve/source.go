package serve

import (
	"context"
	"maps"
	"path"
	"slices"
	"strings"
	"sync"
	"time"

	"github.com/drover-project/drover/internal/cloud"
	"github.com/drover-project/drover/internal/crash"
	"github.com/drover-project/drover/internal/fleet"
	"github.com/drover-project/drover/internal/rollout/spot"
)

const (
	// inspections bounds the requests that one refresh has in flight.
	inspections = 16
	listTimeout = time.Minute
	// readTimePerMachine extends a unit's read timeout, because listing the machines of a large unit takes seconds.
	readTimePerMachine = 20 * time.Millisecond
	// A fingerprint can stay the same when one machine replaces another. So each refresh also inspects up to rechecks unchanged units,
	// oldest first, whose last inspection is more than recheckAge ago.
	rechecks, recheckAge = 2, 5 * time.Minute
)

// source is a fleet, or the flags' selection in one place.
type source struct {
	name      string
	selection *Selection
	// turn lets one refresh run at a time.
	turn           chan struct{}
	woken, stopped chan struct{}
	// told holds the remarks of the last refresh, and lastList its units. lastList is nil until a refresh has succeeded. Only the
	// holder of turn may use them.
	told     map[remark]bool
	lastList []cloud.WatchedUnit

	// The rest is guarded by Server.mu.
	fleet   *fleet.Fleet
	watcher cloud.Watcher
	choice  choice
	// units are those that the choice follows, by ID.
	units map[string]*unit
	gaps
	// listed is when the last successful list began.
	listed time.Time
	// fallback is nil until fallBack first has work to do for the source.
	fallback *fallbackRun
}

// gaps says what the last list lacked.
type gaps struct {
	// isPartial means that a zone did not answer. unlisted are its units, as far as an earlier list has shown them.
	isPartial bool
	unlisted  []cloud.Resource
	// zones did not answer. It is empty if the cloud has not named them.
	zones []string
}

// affect reports whether the group may have machines that the list lacks.
func (g gaps) affect(group spot.Group) bool {
	isSilent := func(zone string) bool { return slices.Contains(g.zones, zone) }
	isAffected := func(u *cloud.Unit) bool {
		return slices.Contains(g.unlisted, u.Resource) || slices.ContainsFunc(u.Zones, isSilent)
	}
	return len(g.zones) == 0 || slices.ContainsFunc(group.Spec.Zones, isSilent) || slices.ContainsFunc(group.Units, isAffected)
}

func newSource(name string) *source {
	return &source{name: name, turn: make(chan struct{}, 1), woken: make(chan struct{}, 1), stopped: make(chan struct{}), units: map[string]*unit{}}
}

func (src *source) stop() { close(src.stopped) }

func (src *source) wake() {
	select {
	case src.woken <- struct{}{}:
	default:
	}
}

// readTimeout is how long one unit's reads may hold up a refresh.
func (s *Server) readTimeout() time.Duration { return max(s.Interval/2, 5*time.Second) }

// refresh lists a source's units and inspects those that have changed. A unit that cannot be read keeps its cached state.
func (s *Server) refresh(ctx context.Context, src *source) (ok bool) {
	select {
	case src.turn <- struct{}{}:
		defer func() { <-src.turn }()
	case <-ctx.Done():
		return false
	}
	s.mu.Lock()
	f, watcher := src.fleet, src.watcher
	s.mu.Unlock()

	began := time.Now()
	listCtx, cancel := context.WithTimeout(ctx, listTimeout)
	defer cancel()
	listed, err := watcher.List(listCtx)
	answered := len(listed)
	var troubles []remark
	lacks := gaps{isPartial: err != nil, zones: cloud.SilentZones(err)}
	// A selection that begins with a partial list would miss groups that nobody can name. A fleet's file names its own.
	if cloud.KindOf(err) == cloud.Partial && (src.lastList != nil || src.selection == nil && answered > 0) {
		s.metrics.refreshFailed(src.name)
		troubles = append(troubles, remark{warning: true, message: "list incomplete; the groups that it lacks stay", reason: err.Error()})
		for _, seen := range absentFrom(listed, src.lastList) {
			listed, lacks.unlisted = append(listed, seen), append(lacks.unlisted, seen.Resource)
		}
	} else if err != nil {
		if ctx.Err() == nil {
			s.metrics.refreshFailed(src.name)
			s.Log.Error("refresh failed; answering from the last one, if any", "source", src.name, "error", err)
		}
		return false
	}
	readings := s.plan(src, s.choose(src, f, listed), listed, began)
	reads := crash.NewGroup()
	reads.SetLimit(inspections)
	for _, r := range readings {
		reads.Go(func() error {
			ctx, cancel := context.WithTimeout(ctx, s.readTimeout()+time.Duration(r.seen.Target)*readTimePerMachine)
			defer cancel()
			r.make(ctx, watcher, r.index < answered)
			return nil
		})
	}
	_ = reads.Wait() // each reading holds its own error
	if ctx.Err() != nil {
		return false
	}

	for _, r := range readings {
		if r.err == nil {
			listed[r.index] = r.seen
		} else {
			s.metrics.refreshFailed(src.name)
			troubles = append(troubles, remark{warning: true, message: "group not read; answering from the last read", id: r.seen.ID, reason: r.err.Error()})
		}
		if r.nodeErr != nil {
			troubles = append(troubles, remark{warning: true, message: "template node not read", id: r.seen.ID, reason: r.nodeErr.Error()})
		}
	}
	// Choose again: an inspection may reveal more than the list did about who manages a unit.
	chosen := s.choose(src, f, listed)
	src.lastList = append([]cloud.WatchedUnit{}, listed...)
	s.store(src, chosen, readings, lacks, began)
	s.tell(src, append(chosen.remarks, troubles...))
	s.metrics.refreshed(src.name, time.Since(began))
	return true
}

func absentFrom(listed, earlier []cloud.WatchedUnit) []cloud.WatchedUnit {
	present := make(map[string]bool, len(listed))
	for _, seen := range listed {
		present[seen.ID] = true
	}
	return slices.DeleteFunc(slices.Clone(earlier), func(seen cloud.WatchedUnit) bool { return present[seen.ID] })
}

// reading is what a refresh learns of one unit.
type reading struct {
	// index is the unit's position in the list.
	index int
	seen  cloud.WatchedUnit
	// unchanged means that seen is the cached inspection, which is still valid.
	unchanged    bool
	node         *cloud.Node
	err, nodeErr error
}

// make fills in the reading. A unit that a partial list left out is not justListed, and must be read in full.
func (r *reading) make(ctx context.Context, watcher cloud.Watcher, justListed bool) {
	switch {
	case r.unchanged:
	case justListed:
		r.seen, r.err = watcher.Inspect(ctx, r.seen)
	default:
		r.seen, r.err = watcher.Look(ctx, r.seen)
	}
	if r.err == nil && r.node == nil {
		r.node, r.nodeErr = watcher.NodeOf(ctx, r.seen.Unit)
	}
}

// plan returns a reading for each followed unit. It reuses the cached inspection if the unit's fingerprint is the same, unless the
// autoscaler has just asked about an unknown machine that may be the unit's, or a recheck is due.
func (s *Server) plan(src *source, chosen choice, listed []cloud.WatchedUnit, now time.Time) (readings []*reading) {
	s.mu.Lock()
	defer s.mu.Unlock()
	unknown := s.strangers.since(src.listed)
	var aged []*reading
	for i, seen := range listed {
		if !chosen.followed[seen.ID] {
			continue
		}
		r := &reading{index: i, seen: seen}
		readings = append(readings, r)
		u := src.units[seen.ID]
		switch {
		case u == nil, seen.Fingerprint == "", seen.Fingerprint != u.seen.Fingerprint:
		case slices.ContainsFunc(unknown, func(providerID string) bool { return mayBeOf(seen, providerID) }):
		default:
			if r.seen, r.node, r.unchanged = u.seen, u.node, true; now.Sub(u.inspected) > recheckAge {
				aged = append(aged, r)
			}
		}
	}
	slices.SortFunc(aged, func(a, b *reading) int { return src.units[a.seen.ID].inspected.Compare(src.units[b.seen.ID].inspected) })
	for _, r := range aged[:min(len(aged), rechecks)] {
		r.seen, r.unchanged = listed[r.index], false
	}
	return readings
}

// mayBeOf reports whether the machine's name starts with the unit's name prefix.
func mayBeOf(unit cloud.WatchedUnit, providerID string) bool {
	return unit.NamePrefix != "" && strings.HasPrefix(path.Base(providerID), unit.NamePrefix)
}

// store puts the results of a refresh into the cache, and publishes a new view.
func (s *Server) store(src *source, chosen choice, readings []*reading, lacks gaps, began time.Time) {
	s.mu.Lock()
	defer s.mu.Unlock()
	src.choice, src.gaps, src.listed = chosen, lacks, began
	maps.DeleteFunc(src.units, func(id string, _ *unit) bool { return !chosen.followed[id] })
	for _, r := range readings {
		u := src.units[r.seen.ID]
		switch {
		case !chosen.followed[r.seen.ID], r.err != nil && u == nil:
			continue
		case r.err != nil:
			u.seen.Fingerprint = ""
			continue
		case u == nil:
			u = newUnit(src)
			src.units[r.seen.ID] = u
		}
		if r.node != nil {
			u.node = r.node
		}
		// Ignore the reading if the unit is being written to, or was read or written after the list began. The cache is then newer.
		if !r.unchanged && !u.writing && !u.inspected.After(began) {
			u.observe(r.seen, began)
		}
	}
	s.publish()
}

// strangers records the provider ids that the autoscaler asked about and that were in no node group, each with the
// time of the first question.
type strangers struct {
	mu    sync.Mutex
	first map[string]time.Time
}

const mostStrangers = 20_000

func (s *strangers) add(providerID string) {
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.first == nil || len(s.first) >= mostStrangers {
		s.first = map[string]time.Time{}
	}
	if _, known := s.first[providerID]; !known {
		s.first[strings.Clone(providerID)] = time.Now()
	}
}

func (s *strangers) since(t time.Time) (providerIDs []string) {
	s.mu.Lock()
	defer s.mu.Unlock()
	for id, first := range s.first {
		if !first.Before(t) {
			providerIDs = append(providerIDs, id)
		}
	}
	return providerIDs
}
