package aws

import (
	"cmp"
	"slices"
	"strings"
	"time"

	"github.com/drover-project/drover/internal/sandbox/sim"
)

// scaleIn terminates the retiring members whose replacements are in service, and then any members above the desired capacity.
func (t *turn) scaleIn() {
	g := t.g
	if !g.runs("Terminate") {
		return
	}
	serving := capacity(where(g.inService(t.now), t.warm))
	for _, i := range g.inService(t.now) {
		if i.Retiring && serving-i.units() >= g.Desired {
			serving -= i.units()
			t.dismiss(i, g.retiredBy(i), "an instance was taken out of service after its replacement came into service")
		}
	}
	staying := g.staying()
	if capacity(staying) <= g.Desired {
		return
	}
	offers, _ := t.offers(g.launching()) // Without a template, all are outdated alike.
	by := sim.Ordered
	if t.rollingNodegroup() {
		by = sim.Updated // EKS ends its surge by lowering the size
	}
	for {
		victim := g.victim(staying, offers)
		if victim == nil || capacity(staying)-victim.units() < g.Desired {
			return
		}
		t.dismiss(victim, by, "an instance was taken out of service in response to a difference between desired and actual capacity")
		staying = slices.DeleteFunc(staying, func(i *instance) bool { return i == victim })
	}
}

// warm reports whether the running instance refresh counts a member as ready, and is true if no refresh is running. Load
// balancer health counts only if the group's health check type includes ELB.
func (t *turn) warm(i *instance) bool {
	f := t.g.runningRefresh()
	if f == nil || i.Stale || i.Retiring {
		return true
	}
	at := i.ReadyAt.Add(time.Duration(valueOr(f.Preferences.InstanceWarmup, 0)) * time.Second)
	if len(t.g.balancers()) > 0 && strings.Contains(t.g.Settings.HealthCheckType, "ELB") {
		return !i.NeverServes && t.reached(later(at, t.passesAll(t.g, i)))
	}
	return t.reached(at)
}

// retiredBy returns why a retiring member is replaced: because a client changed the group, or only to even out the zones.
func (g *group) retiredBy(i *instance) sim.Cause {
	if i.Stale || g.strays(i) || g.Resplit {
		return sim.Updated
	}
	return sim.Rebalanced
}

// victim picks the next member to terminate, or nil if all are protected. In order of priority, it prefers a member that
// is in a dropped zone, is in the market that exceeds its share, is in the fullest zone, or is outdated. Among equals it
// picks the oldest, or the newest under the NewestInstance policy.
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
