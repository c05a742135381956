package aws

import (
	"cmp"
	"slices"
)

// scaleIn terminates what the group has too much of, and the retiring members
// whose replacements have arrived.
func (t *turn) scaleIn() {
	g := t.g
	if !g.runs("Terminate") {
		return
	}
	serving := capacity(g.inService(t.now))
	for _, i := range g.inService(t.now) {
		if i.Retiring && serving-i.units() >= g.Desired {
			serving -= i.units()
			t.dismiss(i, "an instance was taken out of service after its replacement came into service")
		}
	}
	staying := g.staying()
	if capacity(staying) <= g.Desired {
		return
	}
	offers, _ := t.offers(g.launching()) // Without a template, all are outdated alike.
	for {
		victim := g.victim(staying, offers)
		if victim == nil || capacity(staying)-victim.units() < g.Desired {
			return
		}
		t.dismiss(victim, "an instance was taken out of service in response to a difference between desired and actual capacity")
		staying = slices.DeleteFunc(staying, func(i *instance) bool { return i == victim })
	}
}

// victim picks the member to lose next, or nil if all are protected: one in a
// zone that the group has left, of the market that has more than its share, in
// the fullest zone, outdated, and oldest.
func (g *group) victim(staying []*instance, offers []offer) *instance {
	candidates := where(staying, func(i *instance) bool { return !i.Protected })
	if len(candidates) == 0 {
		return nil
	}
	config, byZone := g.launching(), capacityByZone(staying)
	tooMuchOnDemand := onDemandCapacity(staying) > config.split().onDemand(g.Desired)
	surplus := func(i *instance) bool { return config.MixedInstancesPolicy != nil && i.Spot != tooMuchOnDemand }
	age := 1
	if g.Settings.TerminationPolicies[0] == "NewestInstance" {
		age = -1
	}
	return slices.MinFunc(candidates, func(a, b *instance) int {
		return cmp.Or(
			trueFirst(g.strays(a), g.strays(b)),
			trueFirst(surplus(a), surplus(b)),
			cmp.Compare(byZone[b.Zone], byZone[a.Zone]),
			trueFirst(!a.madeFrom(offers), !b.madeFrom(offers)),
			age*cmp.Compare(a.Serial, b.Serial))
	})
}

// strays reports whether a member is in a zone that the group no longer has.
func (g *group) strays(i *instance) bool { return !slices.Contains(g.Zones, i.Zone) }

func trueFirst(a, b bool) int {
	switch {
	case a == b:
		return 0
	case a:
		return -1
	}
	return 1
}

// rebalance retires one member at a time, unasked, to follow a change of zones
// or of the spot share, or to even out the zones. It waits while the replacement
// could not start.
func (t *turn) rebalance() {
	g := t.g
	if len(g.Zones) == 1 && !g.Resplit && !slices.ContainsFunc(g.Members, g.strays) {
		return
	}
	if !g.steady(t.now) || g.runningRefresh() != nil || t.rollingNodegroup() || !g.runs("Launch") || !g.runs("Terminate") {
		return
	}
	offers, err := t.offers(g.Launch)
	if err != nil {
		return
	}
	staying := g.staying()
	byZone := capacityByZone(staying)
	excess := onDemandCapacity(staying) - g.Launch.split().onDemand(g.Desired)
	// Weights can make an exact split impossible, so weighted groups keep theirs.
	g.Resplit = g.Resplit && excess != 0 && offers[0].weight == 0
	slices.SortStableFunc(staying, func(a, b *instance) int { return cmp.Compare(byZone[b.Zone], byZone[a.Zone]) })
	var blocked *miss
	for _, i := range staying {
		wrongMarket := g.Resplit && i.Spot == (excess < 0)
		o, zone, failed := t.choose(t.replacementIsSpot(i, excess, offers), offers, byZone)
		if !i.Protected && (wrongMarket || g.strays(i)) {
			blocked = cmp.Or(blocked, failed)
		}
		if i.Protected || failed != nil {
			continue
		}
		uneven := g.runs("AZRebalance") && byZone[i.Zone]-byZone[zone] > max(i.units(), o.weight)
		if g.strays(i) || wrongMarket || uneven {
			i.Retiring = true
			t.again()
			return
		}
	}
	// One failed launch tells why; a change of stock books the next turn.
	if blocked != nil && g.Blocked != blocked.why {
		t.reportShortage(blocked.zone, blocked.why)
	}
	g.Blocked = cmp.Or(blocked, &miss{}).why
}

// replacementIsSpot tells which market scaleOut would fill if the member left a
// group that has this excess of on-demand capacity.
func (t *turn) replacementIsSpot(i *instance, excess int, offers []offer) bool {
	if t.g.Launch.MixedInstancesPolicy == nil {
		return offers[0].spotOnly
	}
	if !i.Spot {
		excess -= i.units()
	}
	return excess >= 0
}
