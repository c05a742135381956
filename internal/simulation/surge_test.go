package simulation

import (
	"slices"
	"strings"

	"github.com/drover-project/drover/internal/fleet"
)

// checkSurge bounds the extra machines of a unit's roll, and the size of a successor.
func (r *referee) checkSurge(u *unit, by actor) {
	grown, surgedBefore := u.Target-u.was.Target, u.surged
	run := r.recordOf(by.sent)
	overwritten := 0
	if run != nil && r.platform == fleet.AWS && names(by.sent.text, u.Name) && by.sent.accepted && r.addsReplacements(by.sent, u) {
		// The growth may have been read in time, so it counts only as far as a surge can hide it.
		g, _ := run.file.group(u.group)
		overwritten = min(r.racingGrowth(by.sent, u), max(r.maxSurge(g, u)-u.surged-grown, 0))
		grown += overwritten // the run added its extra machines to the size that it had read
	}
	switch {
	case u.isNew():
	case grown < 0:
		taken := min(u.surged, -grown)
		u.surged -= taken
		if by.outsider != "" {
			u.surgedUnsure += taken
		} else {
			// The roll's extra machine was still there, so the autoscaler had taken one of the size.
			survived := min(u.surgedUnsure, -grown-taken)
			u.surgedUnsure -= survived
			if a := r.accounts[u.group]; a != nil && a.least >= a.room {
				a.least, a.room = a.least-survived, a.room-survived
			}
		}
	case run != nil && r.addsReplacements(by.sent, u):
		g, _ := run.file.group(u.group)
		u.surged += min(grown-r.replacesNothing(by.sent, u), max(u.Target-u.surged-max(g.unitBounds().Min, run.plan.sizeFor(u.Name)), 0))
	}
	if a := r.accounts[u.group]; a != nil && overwritten > 0 {
		a.least = min(a.least, r.sizeOf(u.group))
		r.grant(autoscalerMove, by.sent)
	}
	before := u.extra
	u.extra = u.surged + r.outsideTarget(u)

	sent := by.sent
	if sent == nil {
		sent = u.lastUpdate
	}
	a, run := r.accounts[u.group], r.recordOf(sent)
	if a == nil || run == nil || by.outsider != "" {
		return
	}
	g, inFile := run.file.group(u.group)
	if !inFile {
		return
	}
	limit := r.maxSurge(g, u)
	if r.platform == fleet.AWS && u.surged > 0 {
		limit += min(r.outsideTarget(u), 1) // a roll that raises the size detaches none, so that one is AWS's, which evens out the zones
	}
	if u.extra > before && u.extra > limit && (by.sent == nil || !r.grantRace(sent, u.group)) {
		r.fail("promise 5: run %d gives %s %d extra machines (%s), and its surge may be %d", run.id, u.Name, u.extra, sent.method(), limit)
	}
	// A roll's extra machines are bounded above, and are no part of a successor's size.
	if by.sent != nil && grown > max(u.surged-surgedBefore, 0) && len(r.doubles(u)) > 0 {
		r.checkSuccessorSize(a, by.sent, u)
	}
}

// replacesNothing counts the machines that a request starts for ones which an autoscaler
// took within its round trip. They are part of the size, which is judged as that race.
func (r *referee) replacesNothing(sent *request, u *unit) (machines int) {
	for _, c := range r.racesOf(sent, u.group) {
		if c.kind == autoscalerMove && c.unit == u && c.shrinks {
			machines += c.machines
		}
	}
	return min(machines, max(u.Target-u.was.Target, 0))
}

// racingGrowth counts the machines that an autoscaler added to a unit within a request's round trip, unseen by its run.
func (r *referee) racingGrowth(sent *request, u *unit) (machines int) {
	for _, c := range r.racesOf(sent, u.group) {
		if c.kind == autoscalerMove && c.unit == u && !c.shrinks && !r.sizeWasRead(c, sent) {
			machines += c.machines
		}
	}
	return machines
}

// addsReplacements tells a roll's way to grow a unit from a change of its size.
func (r *referee) addsReplacements(sent *request, u *unit) bool {
	rolls := r.recordOf(sent).plan.shows("roll", u.Name)
	if r.platform == fleet.GCE {
		return strings.HasSuffix(sent.call.Name, "createInstances") && (rolls || len(r.doubles(u)) == 0)
	}
	return r.platform == fleet.AWS && carriesSize(sent) && rolls && (sent.method() == "UpdateAutoScalingGroup" || len(r.doubles(u)) == 0)
}

func (r *referee) maxSurge(g group, u *unit) int {
	zones := len(u.TargetByZone)
	switch {
	case g.controlPlane:
		return 0
	case r.platform == fleet.GKE:
		return g.surge * zones // GKE counts for each zone
	case r.platform == fleet.GCE && g.surge > 0:
		return max(g.surge, zones)
	case r.platform == fleet.EKS:
		return 1 // EKS's own surge is not counted, and AWS evens out its zones one machine at a time
	case r.platform == fleet.AWS && u.zone == "" && g.surge > 0 && u.Rebalances && (u.balanced || u.hooked):
		return max(u.asPercentage(g.surge), len(g.zones))
	case r.platform == fleet.AWS && u.lastUpdate != nil:
		return max(u.asPercentage(g.surge), 1) // AWS follows new zones with one extra machine at a time
	}
	return g.surge
}

// checkSuccessorSize lets a handover double a group, and no more.
func (r *referee) checkSuccessorSize(a *account, sent *request, u *unit) {
	g, _ := r.recordOf(sent).file.group(u.group)
	total := 0
	for _, other := range r.unitsIn(u.group) {
		// What the file has no room for in a sibling is a loss that comes after the handover.
		inFile := other.zone != "" && strings.Contains(g.zones, other.zone[len(other.zone)-1:])
		if size := other.size() - other.surgedUnsure; other == u {
			total += size
			// What a unit in a roll has above its max is an earlier run's surge.
			if over := size - g.unitBounds().Max; over > 0 && over <= r.maxSurge(g, u) && r.recordOf(sent).plan.shows("roll", u.Name) {
				total -= over
			}
		} else if inFile && other.maker != nil && other.maker == u.maker && other.zone != u.zone {
			total += min(size, g.unitBounds().Max)
		}
	}
	// GKE has one size for all zones, so a zone that is yet to be dropped grows with the rest.
	if r.platform == fleet.GKE && len(u.TargetByZone) > len(g.zones) {
		total = total * len(g.zones) / len(u.TargetByZone)
	}
	// It also gives a new zone the size of the others, and only then takes another.
	if r.platform == fleet.GKE && !u.isNew() && len(u.TargetByZone) > len(u.was.TargetByZone) {
		total = total * len(u.was.TargetByZone) / len(u.TargetByZone)
	}
	if total > a.most && !r.grantRace(sent, u.group) {
		r.fail("promise 1: run %d gives %s and its siblings a size of %d, in a handover of at most %d", sent.run.id, u.Name, total, a.most)
	}
}

// sizeWasRead reports whether a run had read an Auto Scaling group's size after a change, by the time that it sent a write.
func (r *referee) sizeWasRead(c change, sent *request) bool {
	return slices.ContainsFunc(r.recordOf(sent).reads, func(rd read) bool {
		return rd.method() == "DescribeAutoScalingGroups" && slices.Contains(rd.units, c.unit) && rd.order > c.order && !rd.handled.After(sent.sent)
	})
}
