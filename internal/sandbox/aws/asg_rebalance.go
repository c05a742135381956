package aws

import (
	"cmp"
	"slices"
)

// rebalance marks one member at a time for replacement, as AWS does without being asked. It does so to leave a zone that
// the group has dropped, to reach a new spot share, or to even out the zones. It marks no member whose replacement could
// not launch.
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
	// Weights can make an exact split impossible, so a weighted group keeps its current split.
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
	// Record one failed launch for each new reason. Service.Advance wakes the group when stockouts, outages or quotas change.
	if blocked != nil && g.Blocked != blocked.why {
		t.reportShortage(blocked.zone, blocked.why)
	}
	g.Blocked = cmp.Or(blocked, &miss{}).why
}

// replacementIsSpot reports whether scaleOut would replace member i with a spot instance. excess is how far the group's
// on-demand capacity is above its share.
func (t *turn) replacementIsSpot(i *instance, excess int, offers []offer) bool {
	if t.g.Launch.MixedInstancesPolicy == nil {
		return offers[0].spotOnly
	}
	if !i.Spot {
		excess -= i.units()
	}
	return excess >= 0
}
