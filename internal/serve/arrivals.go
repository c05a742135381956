package serve

import (
	"context"
	"maps"
	"slices"
	"time"

	"github.com/drover-project/drover/internal/cloud"
	"github.com/drover-project/drover/internal/nodes"
)

// The autoscaler counts a node as coming only in the node group that it asked, and buys it again otherwise.
// So a new machine of a regional unit stays in the part that has no zone until its Node is Ready. It must
// leave within a minute of that, when the autoscaler would take the Node as that part's template.

// arrivalTime is how long a machine stays there after the last sign that its Node is not Ready.
const arrivalTime = 35 * time.Second

// arrivals holds, by provider id, when each such machine moves to its zone. That is zero until it has a Node.
type arrivals map[string]time.Time

// follow takes in the unit's next read. The machines of its first have long arrived.
func (a arrivals) follow(last, next *cloud.Unit) {
	if last == nil {
		return
	}
	listed, known := map[string]bool{}, map[string]bool{}
	for _, m := range last.Members {
		_, isArriving := a[m.ProviderID]
		known[m.Name] = !isArriving
	}
	for _, m := range next.Members {
		listed[m.ProviderID] = true
		// Names tell which are known, since a machine that has yet to start may change its zone, and with that its provider id.
		if _, isArriving := a[m.ProviderID]; !isArriving && !known[m.Name] {
			a[m.ProviderID] = time.Time{}
		}
	}
	maps.DeleteFunc(a, func(id string, _ time.Time) bool { return !listed[id] })
}

// next forgets the machines that have arrived, and returns when the next will have, or zero.
func (a arrivals) next(now time.Time) (soonest time.Time) {
	for id, at := range a {
		switch {
		case at.IsZero():
		case !at.After(now):
			delete(a, id)
		case soonest.IsZero() || at.Before(soonest):
			soonest = at
		}
	}
	return soonest
}

// noteNode takes in that the autoscaler has seen a machine's Node, and reports whether the machine is arriving.
func (s *Server) noteNode(u *unit, providerID string) bool {
	s.mu.Lock()
	defer s.mu.Unlock()
	at, isArriving := u.arrivals[providerID]
	if isArriving && at.IsZero() {
		u.arrivals[providerID] = time.Now().Add(arrivalTime)
		s.arrivalsChanged.Store(true)
	}
	return isArriving
}

// publishArrivals makes a new view if a machine has arrived since the last.
func (s *Server) publishArrivals() {
	if at := s.view.Load().nextArrival; s.arrivalsChanged.Swap(false) || !at.IsZero() && !at.After(time.Now()) {
		s.mu.Lock()
		defer s.mu.Unlock()
		s.publish()
	}
}

// arriving is called with Server.mu held.
func (src *source) arriving() (providerIDs []string) {
	for _, u := range src.units {
		providerIDs = slices.AppendSeq(providerIDs, maps.Keys(u.arrivals))
	}
	return providerIDs
}

// holdUnready keeps back the machines whose Nodes cannot take pods yet. Without the cluster, a Node is taken to need arrivalTime.
func (s *Server) holdUnready(ctx context.Context, src *source, cluster nodes.Cluster, providerIDs []string) {
	ctx, cancel := context.WithTimeout(ctx, s.readTimeout())
	defer cancel()
	found, _ := cluster.Nodes(ctx, providerIDs)
	s.mu.Lock()
	defer s.mu.Unlock()
	for _, u := range src.units {
		for id := range u.arrivals {
			if node, joined := found[id]; joined && (!node.Ready || node.AwaitsGPU) {
				u.arrivals[id] = time.Now().Add(arrivalTime)
			}
		}
	}
}
