package serve

import (
	"context"
	"errors"
	"maps"
	"slices"
	"time"

	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/status"

	"github.com/drover-project/drover/internal/cloud"
	"github.com/drover-project/drover/internal/fleet"
	"github.com/drover-project/drover/internal/slicesx"
)

// steering fills one zoneOrder. Some clouds do not let a request name a zone, and put each new machine in a zone that has the
// fewest. On those, a round overshoots: it orders enough machines for some to land in the wanted zone, and removes those that land
// elsewhere before they become nodes.
type steering struct {
	*Server
	order *zoneOrder
}

// fill runs rounds until the order is filled, or until a round fails or gains no machine.
func (s steering) fill(ctx context.Context, g *nodeGroup) error {
	// Fill one order of a unit at a time. Two concurrent rounds could not tell their machines apart.
	select {
	case g.unit.steering <- struct{}{}:
		defer func() { <-g.unit.steering }()
	case <-ctx.Done():
		return ctx.Err()
	}
	for {
		lacking := s.lacking()
		if lacking == 0 {
			return nil
		}
		if err := s.round(ctx, g, lacking); err != nil {
			return err
		}
		if s.lacking() == lacking {
			return errors.New("the cloud starts the group's new machines in other zones")
		}
	}
}

func (s steering) lacking() int {
	s.mu.Lock()
	defer s.mu.Unlock()
	return len(s.order.places)
}

// credit counts new machines toward the order. They skip the arriving state, because the autoscaler expects them in their zone's
// node group from the start.
func (s steering) credit(g *nodeGroup, machines ...cloud.Machine) {
	s.mu.Lock()
	defer s.mu.Unlock()
	for _, m := range machines {
		delete(g.unit.arrivals, m.ProviderID)
	}
	s.order.places = s.order.places[min(len(machines), len(s.order.places)):]
	s.publish()
}

func (s steering) read(g *nodeGroup) (have *cloud.Unit, placeholders []string) {
	s.mu.Lock()
	defer s.mu.Unlock()
	return g.unit.seen.Unit, g.unit.placeholders
}

// round gets as many of the wanted machines as one request to the unit can. If the unit leaves places empty and has an on-demand twin,
// round then asks the twin.
func (s steering) round(ctx context.Context, g *nodeGroup, wanted int) error {
	if err := s.look(ctx, g.unit, false); err != nil {
		return err
	}
	wanted, err := s.withinBalance(g, wanted)
	if err != nil {
		return err
	}
	if done, err := s.launch(ctx, g, wanted); done || g.merged == nil && status.Code(err) == codes.ResourceExhausted {
		return err
	}
	// Pause fallback, or it would start on-demand machines for the places that are ordered only to overshoot.
	resume, err := s.pauseFallback(ctx, g)
	if err != nil {
		return err
	}
	defer resume()
	unfilled, err := s.overshoot(ctx, g, min(wanted, s.lacking()))
	if lacking := s.lacking(); g.merged != nil && len(unfilled) > 0 && lacking > 0 {
		// Spot is out in every zone. For each machine that the twin gets in the wanted zone, the spot unit keeps one empty place.
		err = errors.Join(err, s.fillOnDemand(ctx, g, min(lacking, len(unfilled))))
		unfilled = unfilled[lacking-s.lacking():]
	}
	return errors.Join(err, s.release(ctx, g, unfilled))
}

func (s steering) fillOnDemand(ctx context.Context, g *nodeGroup, wanted int) error {
	twin := &nodeGroup{unit: g.merged.twins[0], offer: offer{bounds: fleet.Size{Max: g.want.Group.FallbackMax()}}}
	wanted, err := s.withinBalance(twin, wanted)
	if err != nil {
		return err
	}
	if done, err := s.launch(ctx, twin, wanted); done || status.Code(err) == codes.ResourceExhausted {
		return err
	}
	unfilled, err := s.overshoot(ctx, twin, wanted)
	return errors.Join(err, s.release(ctx, twin, unfilled))
}

// withinBalance returns how many of the wanted machines may be ordered at once. If the cloud rebalances the unit's zones, that is one,
// and only in a zone that has the fewest. Any more could make the cloud terminate a machine.
func (s steering) withinBalance(g *nodeGroup, wanted int) (int, error) {
	have, _ := s.read(g)
	if !have.MovesItself {
		return wanted, nil
	}
	if sizes := sizesByZone(have); sizes[s.order.zone] > slices.Min(slices.Collect(maps.Values(sizes))) {
		return 0, errors.New("the cloud keeps the group's zones even, and would end another node for one more in this zone")
	}
	return 1, nil
}

// launch asks for machines in the order's zone, if the cloud lets a request name a zone. done means that the cloud accepted the request,
// or started at least one of the machines.
func (s steering) launch(ctx context.Context, g *nodeGroup, wanted int) (done bool, err error) {
	s.mu.Lock()
	_, takesZone := g.unit.source.watcher.(cloud.ZoneLauncher)
	s.mu.Unlock()
	if !takesZone {
		return false, nil
	}
	before, _ := s.read(g)
	wanted = min(wanted, mostPerLaunch)
	err = s.write(ctx, g, growIn(s.order.zone, wanted), false)
	// Read the unit in either case. A failed request may have started some machines, and reads may lag behind a successful one.
	for began := time.Now(); ctx.Err() == nil; time.Sleep(s.pollTime()) {
		if s.look(ctx, g.unit, false) != nil && time.Since(began) <= roundTime {
			continue
		}
		now, _ := s.read(g)
		came := slicesx.Filter(newIn(now, before), func(m cloud.Machine) bool { return placedIn(m) == s.order.zone })
		if err != nil || len(came) >= wanted || time.Since(began) > roundTime {
			s.credit(g, slicesx.First(came, wanted)...)
			return len(came) > 0 || err == nil, err
		}
	}
	return err == nil, err
}

func (s steering) pollTime() time.Duration { return min(s.Interval/10, time.Second) }

// overshoot grows the unit by enough machines for up to wanted to land in the order's zone. It credits those, and removes the rest unless
// they may already have pods. It returns the places that it ordered and the cloud did not fill.
func (s steering) overshoot(ctx context.Context, g *nodeGroup, wanted int) (unfilled []string, err error) {
	before, _ := s.read(g)
	open := machinesToReach(before, s.order.zone, wanted, g.boundsFor(before).Max-before.Target)
	if open == 0 {
		return nil, errors.New("cannot add a machine in this zone: the cloud fills emptier zones first, and filling them would take too many machines")
	}
	if err := s.write(ctx, g, grow(open), false); err != nil {
		return nil, err
	}
	ordered, settled := time.Now(), slices.Clone(before.Members)
	// Retry failed reads and removals until roundTime is over. Giving up would leave the extra machines running.
	var strays []string
	for ; ; time.Sleep(s.pollTime()) {
		isLate := time.Since(ordered) > roundTime || ctx.Err() != nil
		if err := s.look(ctx, g.unit, false); err != nil && !isLate {
			continue
		}
		now, placeholders := s.read(g)
		for _, m := range newIn(now, &cloud.Unit{Members: settled}) {
			switch {
			case open == 0 || placedIn(m) == "":
				continue
			case m.Zone == s.order.zone && wanted > 0:
				wanted--
				s.credit(g, m)
			case m.State == cloud.Starting || time.Since(ordered) < joinTime:
				strays = append(strays, m.ProviderID)
			}
			open, settled = open-1, append(settled, m)
		}
		if err = s.release(ctx, g, strays); err != nil && !isLate {
			continue
		}
		strays = nil
		pending := newIn(now, &cloud.Unit{Members: settled})
		haveFailed := now.Problem != nil && now.Failed >= open && !slices.ContainsFunc(pending, cloud.Machine.Exists)
		if open == 0 || haveFailed || isLate {
			unplaced := slicesx.Filter(pending, func(m cloud.Machine) bool { return placedIn(m) == "" })
			return slicesx.First(append(slicesx.Map(unplaced, func(m cloud.Machine) string { return m.ProviderID }), placeholders...), open), err
		}
	}
}

// newIn returns the members that hold a place now, and were not there before.
func newIn(now, before *cloud.Unit) []cloud.Machine {
	known := map[string]bool{}
	for _, m := range before.Members {
		known[m.Name] = true
	}
	return slicesx.Filter(now.Members, func(m cloud.Machine) bool { return holdsPlace(m) && !known[m.Name] })
}

func sizesByZone(u *cloud.Unit) map[string]int {
	sizes := map[string]int{}
	for _, zone := range u.Zones {
		sizes[zone] = slicesx.Count(u.Members, func(m cloud.Machine) bool { return m.Exists() && m.Zone == zone })
	}
	return sizes
}

// machinesToReach returns how many machines to order so that up to wanted land in the zone, given that the cloud fills the emptiest zones
// first. room is how far the unit may grow. It returns 0 if no allowed order can reach the zone.
func machinesToReach(u *cloud.Unit, zone string, wanted, room int) int {
	sizes := sizesByZone(u)
	toFill := func(level int) (machines int) {
		for _, size := range sizes {
			machines += max(level-size, 0)
		}
		return machines
	}
	for ; wanted > 0; wanted-- {
		if machines := toFill(sizes[zone] + wanted); machines <= min(room, wanted+mostOvershoot) {
			return machines
		}
	}
	// No allowed order is sure to reach the zone. But once the zones are level, the cloud may pick this one first.
	if most := min(room, 1+mostOvershoot); most > toFill(sizes[zone]) {
		return most
	}
	return 0
}
