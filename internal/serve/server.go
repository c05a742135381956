// Package serve is cluster-autoscaler's externalgrpc provider. It answers reads from a cache that it refreshes in the background,
// and imports no cloud SDK.
//
// In this package, a place is one count of a unit's target. A place is empty if no machine exists for it. The autoscaler knows an empty
// place by the provider id of the machine that failed to start in it, or else by a placeholder id that the server invents.
package serve

import (
	"context"
	"fmt"
	"log/slog"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"time"

	"github.com/drover-project/drover/internal/cloud"
	"github.com/drover-project/drover/internal/crash"
	"github.com/drover-project/drover/internal/fleet"
	"github.com/drover-project/drover/internal/nodes"
)

// DefaultInterval is the default time between refreshes. It equals the autoscaler's default scan interval.
const DefaultInterval = 10 * time.Second

// Config says what to serve.
type Config struct {
	// Fleets are the files as they were first read.
	Fleets []*fleet.Fleet
	// Reload, if set, is called once an interval. It returns nil if the files have not changed.
	Reload func() ([]*fleet.Fleet, error)
	// Selections offer groups that are in no fleet.
	Selections []*Selection
	// Watch opens a fleet's cloud.
	Watch func(context.Context, *fleet.Fleet) (cloud.Watcher, error)
	// Cluster opens the cluster that a fleet's kubernetes.context names, and closes it when ctx ends. The server uses it for spot
	// fallback, and to see whether arriving Nodes are Ready.
	Cluster func(context.Context, *fleet.Fleet) (nodes.Cluster, error)
	// NoDrain lets fallback remove nodes without draining them, in a fleet that has no kubernetes.context.
	NoDrain bool

	Interval time.Duration
	Pace     cloud.Pace
	Log      *slog.Logger
}

// Server follows the clouds, and writes to them while it leads.
type Server struct {
	Config
	metrics *metrics

	// view is the snapshot from which the autoscaler's reads are answered.
	view atomic.Pointer[view]
	// term is the leadership's context. It is nil on a standby.
	term atomic.Pointer[context.Context]
	// warm is closed when warmUp has returned. usable is closed when a source has been listed, or if there are no sources.
	warm, usable chan struct{}
	// writes counts the writers that beginWrite has admitted and that have not finished.
	writes    crash.WaitGroup
	strangers strangers
	// arrivalsChanged means that noteNode has set an arrival time that the view's nextArrival may not reflect.
	arrivalsChanged atomic.Bool

	// mu guards the sources and their units. It is never held during a request to a cloud.
	mu sync.Mutex
	// sources lists the fleets before the selections, because a fleet file wins over the flags when both cover a unit.
	sources []*source
}

// New opens the clouds, and makes no request.
func New(ctx context.Context, config Config) (*Server, error) {
	s := &Server{Config: config, warm: make(chan struct{}), usable: make(chan struct{})}
	s.metrics = newMetrics(s)
	s.view.Store(&view{})
	for _, selection := range config.Selections {
		place := selection.fleet()
		watcher, err := s.Watch(ctx, place)
		if err != nil {
			return nil, err
		}
		src := newSource("flags in " + place.Scope())
		src.selection, src.fleet, src.watcher = selection, place, watcher
		s.sources = append(s.sources, src)
	}
	return s, s.setFleets(ctx, config.Fleets)
}

// setFleets changes nothing unless every fleet can be opened. A fleet that was
// there before keeps its cache.
func (s *Server) setFleets(ctx context.Context, fleets []*fleet.Fleet) error {
	watchers := map[*fleet.Fleet]cloud.Watcher{}
	for _, f := range fleets {
		if f.Platform() == fleet.GKE {
			s.Log.Info("fleet not served", "fleet", f.Name, "reason", "GKE runs the autoscaler of its pools")
			continue
		}
		var err error
		if watchers[f], err = s.Watch(ctx, f); err != nil {
			return err
		}
	}
	s.mu.Lock()
	defer s.mu.Unlock()
	var sources []*source
	for _, f := range fleets {
		if watchers[f] == nil {
			continue
		}
		src := newSource(sourceName(f, fleets))
		if i := slices.IndexFunc(s.sources, func(old *source) bool { return old.name == src.name }); i >= 0 {
			src = s.sources[i]
		}
		src.fleet, src.watcher = f, watchers[f]
		sources = append(sources, src)
	}
	for _, old := range s.sources {
		if old.selection != nil {
			sources = append(sources, old)
		} else if !slices.Contains(sources, old) {
			old.stop()
		}
	}
	s.sources = sources
	s.publish()
	return nil
}

// sourceName is unique among the fleets. It includes the account only where nothing else tells two fleets apart.
func sourceName(f *fleet.Fleet, fleets []*fleet.Fleet) string {
	name := "fleet " + f.Name + " in " + f.Scope()
	if slices.ContainsFunc(fleets, func(other *fleet.Fleet) bool { return other != f && other.Name == f.Name && other.Scope() == f.Scope() }) {
		return strings.TrimSpace(fmt.Sprint(name, " on ", f.Platform(), " ", f.Access().Account))
	}
	return name
}

func (s *Server) currentSources() []*source {
	s.mu.Lock()
	defer s.mu.Unlock()
	return slices.Clone(s.sources)
}

// Run keeps the cache fresh until ctx ends. Each source has a loop of its own,
// so that an outage in one place delays no other.
func (s *Server) Run(ctx context.Context) {
	var loops crash.WaitGroup
	defer loops.Wait()
	first, running := s.currentSources(), map[*source]bool{}
	tried := make(chan struct{}, len(first))
	for _, src := range first {
		running[src] = true
		loops.Go(func() {
			s.refresh(ctx, src)
			tried <- struct{}{}
			s.follow(ctx, src)
		})
	}
	s.warmUp(tried, len(first))
	for ticker := time.NewTicker(s.Interval); ; {
		for _, src := range s.currentSources() {
			if !running[src] {
				running[src] = true
				loops.Go(func() { s.follow(ctx, src) })
			}
		}
		select {
		case <-ctx.Done():
			return
		case <-ticker.C:
			s.reload(ctx)
		}
	}
}

// warmUp waits until each source has been tried once. After readTimeout, it stops waiting as soon as any source can be served.
func (s *Server) warmUp(tried <-chan struct{}, sources int) {
	defer close(s.warm)
	var usable <-chan struct{}
	for deadline := time.After(s.readTimeout()); sources > 0; {
		select {
		case <-tried:
			sources--
		case <-deadline:
			usable = s.usable
		case <-usable:
			return
		}
	}
}

// follow refreshes a source at every interval and whenever it is woken. On the leader, fallBack follows each successful refresh.
func (s *Server) follow(ctx context.Context, src *source) {
	for ticker := time.NewTicker(s.Interval); ; {
		select {
		case <-ctx.Done():
			return
		case <-src.stopped:
			return
		case <-ticker.C:
		case <-src.woken:
		}
		if s.refresh(ctx, src) {
			s.asLeader(func(term context.Context) { s.fallBack(term, src) })
		}
	}
}

func (s *Server) reload(ctx context.Context) {
	if s.Reload == nil {
		return
	}
	fleets, err := s.Reload()
	if fleets == nil && err == nil {
		return
	}
	if err == nil {
		err = s.setFleets(ctx, fleets)
	}
	s.metrics.reloaded(err)
	if err != nil {
		s.Log.Error("fleet files refused; the last good ones stay", "error", err)
		return
	}
	s.Log.Info("fleet files reloaded", "fleets", len(fleets))
	s.wake()
}

func (s *Server) wake() {
	for _, src := range s.currentSources() {
		src.wake()
	}
}

// Ready reports whether there is a cache to answer from.
func (s *Server) Ready() bool { return isClosed(s.warm) && isClosed(s.usable) }

// AwaitReady returns once the server is Ready, or ctx has ended.
func (s *Server) AwaitReady(ctx context.Context) {
	for _, stage := range []chan struct{}{s.warm, s.usable} {
		select {
		case <-stage:
		case <-ctx.Done():
		}
	}
}

func isClosed(c <-chan struct{}) bool {
	select {
	case <-c:
		return true
	default:
		return false
	}
}
