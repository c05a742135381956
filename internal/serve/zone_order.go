package serve

import (
	"slices"
	"time"

	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/status"

	"github.com/drover-project/drover/internal/cloud"
	"github.com/drover-project/drover/internal/crash"
	"github.com/drover-project/drover/internal/slicesx"
)

const (
	// mostOvershoot limits the extra machines that one round orders only to make the cloud reach the wanted zone.
	mostOvershoot = 20
	// mostPerLaunch is what one request to a ZoneLauncher may ask for.
	mostPerLaunch = 100
	// roundTime bounds the wait for a cloud to place a round's machines.
	roundTime = time.Minute
	// joinTime is shorter than any machine takes to become a node, so a younger machine has no pods.
	joinTime = 20 * time.Second
	// failureMemory is how long a failed order is shown, unless the autoscaler gives its places up.
	failureMemory = 10 * time.Minute
)

// zoneOrder asks for machines in one zone of a regional unit. It is guarded by Server.mu, and
// lives only in memory: after a restart the autoscaler finds its pods pending, and asks again.
type zoneOrder struct {
	zone string
	// places holds a placeholder id for each machine that the order still lacks.
	places []string
	// problem is set once the order has failed.
	problem *cloud.Problem
}

func (o *zoneOrder) members() []cloud.Machine {
	return slicesx.Map(o.places, func(id string) cloud.Machine {
		if o.problem != nil {
			return cloud.Machine{ProviderID: id, State: cloud.Failed}
		}
		return cloud.Machine{ProviderID: id}
	})
}

// orderInZone accepts an order, and fills it in the background. The autoscaler learns the result from the zone's list of machines.
func (s *Server) orderInZone(g *nodeGroup, machines int) error {
	if size := g.size + machines; size > int(g.summary.GetMaxSize()) {
		return status.Errorf(codes.FailedPrecondition, "%s cannot grow to %d: its max is %d", g.id, size, g.summary.GetMaxSize())
	}
	s.mu.Lock()
	defer s.mu.Unlock()
	term := s.beginWrite()
	if term == nil {
		return errNotLeader
	}
	o, u := &zoneOrder{zone: g.zone}, g.unit
	for range machines {
		o.places = append(o.places, newPlaceholder(g.id))
	}
	u.orders = append(u.orders, o)
	s.publish()
	crash.Go(func() {
		defer s.writes.Done()
		err := steering{s, o}.fill(term, g.whole())
		s.endOrder(u, o, err)
	})
	return nil
}

// endOrder forgets an order that was filled. If machines are still missing, it marks the order as failed.
func (s *Server) endOrder(u *unit, o *zoneOrder, err error) {
	s.mu.Lock()
	places := slices.Clone(o.places)
	if len(places) > 0 {
		o.problem = &cloud.Problem{Kind: cloud.Stockout, Zone: o.zone, Message: status.Convert(err).Message()}
		s.Log.Warn("no machine for a zone", "group", u.seen.ID, "zone", o.zone, "machines", len(places), "reason", o.problem.Message)
		time.AfterFunc(failureMemory, func() { s.giveUpOrders(u, places) })
	}
	s.mu.Unlock()
	s.giveUpOrders(u, nil)
}

// giveUpOrders removes the given places from the unit's failed orders, and returns the ids that were in none of them. It also drops every
// order that has no places left.
func (s *Server) giveUpOrders(u *unit, providerIDs []string) (others []string) {
	s.mu.Lock()
	defer s.mu.Unlock()
	for _, o := range u.orders {
		if o.problem != nil {
			o.places, providerIDs = slicesx.Without(o.places, providerIDs), slicesx.Without(providerIDs, o.places)
		}
	}
	u.orders = slices.DeleteFunc(u.orders, func(o *zoneOrder) bool { return len(o.places) == 0 })
	s.publish()
	return providerIDs
}
