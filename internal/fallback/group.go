// Package fallback has on-demand twins stand in for the spot machines that a
// cloud cannot start. What to do follows from one read and the time, so any
// process can take over from any other. It holds no SDK.
package fallback

import (
	"cmp"
	"maps"
	"slices"
	"time"

	"github.com/drover-project/drover/internal/cloud"
	"github.com/drover-project/drover/internal/fleet"
	"github.com/drover-project/drover/internal/layout"
	"github.com/drover-project/drover/internal/slicesx"
)

// Group is one read of a group that has spot fallback.
type Group struct {
	Spec *fleet.Group
	// Units are its spot units and its twins, in name order.
	Units []*cloud.Unit
	// Refused means that requests for on-demand machines keep failing.
	Refused bool
}

// Groups picks, from a read of a fleet's place, the groups with fallback whose twins exist.
func Groups(f *fleet.Fleet, units []*cloud.Unit) []Group {
	owner, owned := cloud.NewOwner(f), map[string][]*cloud.Unit{}
	for _, u := range units {
		if name := owner.GroupOf(u); name != "" && !u.Deleting {
			owned[name] = append(owned[name], u)
		}
	}
	var groups []Group
	for _, spec := range f.Groups {
		if own := owned[spec.Name]; spec.HasFallback() && slices.ContainsFunc(own, IsTwin) {
			slices.SortFunc(own, func(a, b *cloud.Unit) int { return cmp.Compare(a.Name, b.Name) })
			groups = append(groups, Group{Spec: spec, Units: own})
		}
	}
	return groups
}

// IsTwin reports whether the unit holds on-demand machines that stand in for spot.
func IsTwin(u *cloud.Unit) bool { return layout.IsTwinSlot(u.Mark.Slot) }

// pair is a spot unit and its twin. During a handover it has several of either.
type pair struct{ spots, twins []*cloud.Unit }

// pairs goes by the cloud's units and not by the file, which may be ahead of them.
func (g Group) pairs() []pair {
	pooled := slices.ContainsFunc(g.Units, func(u *cloud.Unit) bool { return placeOf(u) == layout.RegionalSlot })
	byPlace := map[string]pair{}
	for _, u := range g.Units {
		place := placeOf(u)
		if pooled {
			place = layout.RegionalSlot
		}
		p := byPlace[place]
		if IsTwin(u) {
			p.twins = append(p.twins, u)
		} else {
			p.spots = append(p.spots, u)
		}
		byPlace[place] = p
	}
	var pairs []pair
	for _, place := range slices.Sorted(maps.Keys(byPlace)) {
		pairs = append(pairs, byPlace[place])
	}
	return pairs
}

// placeOf also serves for adopted units, which have no slot in a mark.
func placeOf(u *cloud.Unit) string {
	if len(u.Zones) != 1 || layout.SpotSlot(u.Mark.Slot) == layout.RegionalSlot {
		return layout.RegionalSlot
	}
	return u.Zones[0]
}

// total sums a count over units. Those of one place, or of different layouts,
// are copies in a handover, so only the largest counts.
func total(units []*cloud.Unit, count func(*cloud.Unit) int) int {
	byPlace := map[string]int{}
	for _, u := range units {
		byPlace[placeOf(u)] = max(byPlace[placeOf(u)], count(u))
	}
	zonal := -byPlace[layout.RegionalSlot]
	for _, n := range byPlace {
		zonal += n
	}
	return max(zonal, byPlace[layout.RegionalSlot])
}

func targetOf(u *cloud.Unit) int { return u.Target }

// atRest reports whether no roll or handover is at work on the pair, as those
// count on its machines staying.
func (p pair) atRest() bool {
	return len(p.spots) == 1 && len(p.twins) == 1 && isStill(p.spots[0]) && isStill(p.twins[0])
}

func isStill(u *cloud.Unit) bool {
	return u.Surplus == 0 && !u.CloudUpdaterActive && !u.Rolling && !u.Busy
}

// newest returns the units that take over from the others.
func newest(units []*cloud.Unit) []*cloud.Unit {
	generation := 0
	for _, u := range units {
		generation = max(generation, u.Mark.Generation)
	}
	return slicesx.Filter(units, func(u *cloud.Unit) bool { return u.Mark.Generation == generation })
}

// staleAfter is how long a failed launch says something of the next. AWS keeps
// one on record for weeks, and adds another each time that it tries.
const staleAfter = 10 * time.Minute

// unfilled counts the places that the cloud has failed to fill. One that a roll
// has opened is not among them, since the old machine still serves.
func unfilled(u *cloud.Unit) int {
	failed := u.Failed
	for _, m := range u.Members {
		if m.Detached && m.Exists() {
			failed--
		}
	}
	for _, c := range couples(u) {
		if c.elder.State == cloud.Failed || c.younger.State == cloud.Failed {
			failed--
		}
	}
	return max(min(failed, u.Target), 0)
}

// failing is unfilled for a unit whose failure is recent.
func failing(u *cloud.Unit, now time.Time) int {
	if u.Problem == nil || isStale(u.Problem, now) {
		return 0
	}
	return unfilled(u)
}

func isStale(p *cloud.Problem, now time.Time) bool {
	return p != nil && !p.At.IsZero() && now.Sub(p.At) > staleAfter
}

// couple is two machines that hold one place.
type couple struct{ elder, younger cloud.Machine }

func couples(u *cloud.Unit) []couple {
	var found []couple
	for _, younger := range slicesx.Filter(u.Members, func(m cloud.Machine) bool { return m.Replaces != "" }) {
		if i := slices.IndexFunc(u.Members, func(m cloud.Machine) bool { return m.Name == younger.Replaces }); i >= 0 {
			found = append(found, couple{u.Members[i], younger})
		}
	}
	return found
}

func isFailed(m cloud.Machine) bool { return m.State == cloud.Failed }
