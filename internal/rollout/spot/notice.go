package spot

import (
	"slices"
	"time"

	"github.com/drover-project/drover/internal/cloud"
	"github.com/drover-project/drover/internal/rollout"
	"github.com/drover-project/drover/internal/slicesx"
)

// leaveTime is the least time that a machine gets to leave its load balancers before the cloud reclaims it.
const leaveTime = 45 * time.Second

// WithTaints returns a copy of the group in which the machines with these provider ids are Noticed.
func (g Group) WithTaints(tainted []string) Group {
	if g.Tainted = tainted; len(tainted) == 0 {
		return g
	}
	g.Units = slicesx.Map(g.Units, func(u *cloud.Unit) *cloud.Unit {
		marked := *u
		marked.Members = slicesx.Map(u.Members, func(m cloud.Machine) cloud.Machine {
			m.Noticed = m.Noticed || slices.Contains(tainted, m.ProviderID)
			return m
		})
		return &marked
	})
	return g
}

// Noticed returns the unit's spot machines that the cloud is about to take back.
func Noticed(u *cloud.Unit) []cloud.Machine {
	return slicesx.Filter(u.Members, func(m cloud.Machine) bool { return m.Noticed && m.Exists() && !IsTwin(u) })
}

// unreplaced returns the noticed machines that have no replacement yet.
func unreplaced(u *cloud.Unit) []cloud.Machine {
	return slicesx.Filter(Noticed(u), func(m cloud.Machine) bool { return !sharesPlace(u, m) })
}

func sharesPlace(u *cloud.Unit, m cloud.Machine) bool {
	return m.Detached || slices.ContainsFunc(rollout.Pairs(u), func(p rollout.Pair) bool { return p.Old.Name == m.Name || p.New.Name == m.Name })
}

// doomedPairs returns the pairs whose replacement has a notice, and whose old machine has one too or is unhealthy. A third
// machine cannot be started in the same place.
func doomedPairs(u *cloud.Unit) []rollout.Pair {
	return slicesx.Filter(rollout.Pairs(u), func(p rollout.Pair) bool {
		return p.New.Noticed && (p.Old.Noticed || !rollout.IsHealthy(p.Old)) && !isFailed(p.Old)
	})
}

// replacesItself reports whether the unit can start a spot machine beside a noticed one. If not, its twin starts an
// on-demand machine. The unit must not surge while an apply is working on it, because the apply relies on its size.
func (g Group) replacesItself(u *cloud.Unit) bool {
	isApplied := u.RollSurplus() > 0 || u.CloudUpdaterActive || u.Rolling || u.Busy || u.HandoverNote != "" || u.RequestNote != ""
	return u.SurgesSimply && !isApplied && !g.CannotSurge
}

// replacements returns the actions that start a spot machine beside each noticed one. If such a launch
// fails, the twin covers for it.
func (g Group) replacements() (surges []rollout.Action) {
	for _, u := range g.Units {
		if machines := unreplaced(u); len(machines) > 0 && g.replacesItself(u) {
			surges = append(surges, rollout.Action{Verb: rollout.Surge, Unit: u.Resource, Have: u, Machines: machines})
		}
	}
	return surges
}

// leave drains the noticed machines at once. It ends such a machine when it is time to leave its load balancer, or when a
// load balancer or the Nodes show that other machines serve in its place. Without such evidence the machine serves until the
// cloud reclaims it, because a replacement that merely runs may still be booting.
//
// next is the earliest time at which a machine must leave its load balancer, or zero.
func (g Group) leave(v rollout.View, canDrain bool) (decisions []rollout.Decision, next time.Time) {
	for _, p := range g.pools() {
		isWhole := total(p.spots, serving)+total(p.twins, serving) >= total(p.spots, targetOf)
		for _, u := range p.spots {
			isServed := isWhole && canDrain && (u.Balanced || len(v.Nodes) > 0)
			var spare, alone []cloud.Machine
			for _, m := range Noticed(u) {
				leaveAt := m.ReclaimAt.Add(-leaveTime)
				// If the replacement has a notice too and there is no twin, the old machine must go now. A third machine can
				// be started only after the pair is split.
				isInTheWay := len(p.twins) == 0 && slices.ContainsFunc(doomedPairs(u), func(pair rollout.Pair) bool { return pair.Old.Name == m.Name })
				mustLeave := u.Balanced && !leaveAt.After(v.Now) || isInTheWay
				switch {
				case !mustLeave && !isServed && u.Balanced:
					next = soonest(next, leaveAt)
				case sharesPlace(u, m) && (mustLeave || isServed):
					spare = append(spare, m)
				case u.Balanced && !g.replacesItself(u) && m.State != cloud.Starting:
					alone = append(alone, m)
				}
			}
			decisions = append(decisions, rollout.Decision{Drain: rollout.Retire(v, u.Resource, Noticed(u), true).Drain})
			decisions = append(decisions, retire(v, u, rollout.Remove, spare), retire(v, u, rollout.Recreate, alone))
		}
	}
	return decisions, next
}

// serving counts the machines that serve and are to stay, up to the unit's size.
func serving(u *cloud.Unit) int {
	return min(slicesx.Count(u.Members, func(m cloud.Machine) bool { return rollout.IsHealthy(m) && !m.Noticed }), u.Target)
}

// retire sends a verb for the machines once their nodes are drained.
func retire(v rollout.View, u *cloud.Unit, verb rollout.Verb, machines []cloud.Machine) rollout.Decision {
	return rollout.Retire(v, u.Resource, machines, true).Decide(v, rollout.Action{Verb: verb, Unit: u.Resource, Have: u, Why: rollout.Replaced})
}

// soonest returns the earlier of two times. The zero time means never.
func soonest(a, b time.Time) time.Time {
	if a.IsZero() || !b.IsZero() && b.Before(a) {
		return b
	}
	return a
}
