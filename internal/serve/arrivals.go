package serve

import (
	"context"
	"maps"
	"slices"
	"time"

	"github.com/drover-project/drover/internal/cloud"
	"github.com/drover-project/drover/internal/nodes"
)

// The autoscaler expects a new node in the node group that it grew. If the machine shows up in another group, the autoscaler
// orders it a second time. So a new machine of a regional unit is "arriving": it stays in the any-zone node group (see
// zones.go) until its Node is Ready. It must then move to its zone's node group within a minute, or the autoscaler would use
// its Node as the template of the any-zone group.

// arrivalTime is how long a machine stays in the any-zone group after the last sign that its Node is not Ready.
const arrivalTime = 35 * time.Second

// arrivals maps the provider id of each arriving machine to the time at which it moves to its zone's node group. The time is zero
// until the machine has a Node.
type arrivals map[string]time.Time

// follow compares two reads of a unit. It adds the machines that are new, and forgets those that are gone. In the unit's first read,
// no machine counts as new.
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
		// Match by name: a machine that has not started yet may change zone, which changes its provider id.
		if _, isArriving := a[m.ProviderID]; !isArriving && !known[m.Name] {
			a[m.ProviderID] = time.Time{}
		}
	}
	maps.DeleteFunc(a, func(id string, _ time.Time) bool { return !listed[id] })
}

// next forgets the machines that have arrived. It returns the time of the next arrival, or zero if none is due.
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

// noteNode records that the autoscaler has seen the machine's Node, which starts the machine's arrivalTime. It reports
// whether the machine is arriving.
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

// publishArrivals publishes a new view if an arrival is due, or if noteNode has set an arrival time since the last call.
func (s *Server) publishArrivals() {
	if at := s.view.Load().nextArrival; s.arrivalsChanged.Swap(false) || !at.IsZero() && !at.After(time.Now()) {
		s.mu.Lock()
		defer s.mu.Unlock()
		s.publish()
	}
}

// arriving lists the source's arriving machines. The caller holds Server.mu.
func (src *source) arriving() (providerIDs []string) {
	for _, u := range src.units {
		providerIDs = slices.AppendSeq(providerIDs, maps.Keys(u.arrivals))
	}
	return providerIDs
}

// holdUnready postpones the arrival of machines whose Nodes cannot take pods yet. Without cluster access it never runs, and a Node is
// assumed to be Ready arrivalTime after the autoscaler first saw it.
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
