// Package spot holds the strategies that keep a spot group at its size. They replace a machine as soon as its interruption
// notice comes, and grow on-demand twins while the cloud cannot start spot machines. Each decision is computed from one read
// and the time, so any process can take over from any other.
//
// A noticed machine is one that has an interruption notice. A place is as in package rollout.
package spot

import (
	"cmp"
	"maps"
	"slices"
	"time"

	"github.com/drover-project/drover/internal/cloud"
	"github.com/drover-project/drover/internal/fleet"
	"github.com/drover-project/drover/internal/layout"
	"github.com/drover-project/drover/internal/plan"
	"github.com/drover-project/drover/internal/rollout"
	"github.com/drover-project/drover/internal/slicesx"
)

// Group is one read of a spot group.
type Group struct {
	Spec *fleet.Group
	// Units are its spot units and its twins, in name order.
	Units []*cloud.Unit
	// Refused means that requests for on-demand machines keep failing.
	Refused bool
	// CannotSurge means that the last Cover failed. Noticed machines are then replaced in the twins, not by new spot machines.
	CannotSurge bool
	// Tainted holds the provider ids of the machines whose Nodes have a taint that signals an interruption notice.
	Tainted []string
	outage  outage
}

// outage is what a group's strategies must allow for while a zone does not answer.
type outage struct {
	// isOn means that the group may lack machines that no read shows. It then keeps every healthy machine.
	isOn bool
	// onFallback is the last known size of the twins in that zone. They still count toward fallback.max.
	onFallback int
}

// InOutage leaves out the units that do not answer, so that the group's other zones can go on. A group with a regional unit is
// one pool, and is left whole.
func (g Group) InOutage(unanswered []cloud.Resource) Group {
	g.outage.isOn = true
	if slices.ContainsFunc(g.Units, func(u *cloud.Unit) bool { return slotOf(u) == layout.RegionalSlot }) {
		return g
	}
	isLeftOut := func(u *cloud.Unit) bool { return slices.Contains(unanswered, u.Resource) }
	g.outage.onFallback = total(slicesx.Filter(g.Units, func(u *cloud.Unit) bool { return isLeftOut(u) && IsTwin(u) }), targetOf)
	g.Units = slices.DeleteFunc(slices.Clone(g.Units), isLeftOut)
	return g
}

// Groups picks the fleet's spot groups from a read of its region or cluster. It leaves out the units of evacuated zones, and
// twins that the file no longer asks for.
func Groups(f *fleet.Fleet, units []*cloud.Unit) []Group {
	owner, owned := cloud.NewOwner(f), map[string][]*cloud.Unit{}
	for _, u := range units {
		if name := owner.GroupOf(u); name != "" && !u.Deleting {
			owned[name] = append(owned[name], u)
		}
	}
	var groups []Group
	for _, spec := range slicesx.Filter(f.Groups, IsLookedAfter) {
		evacuated := plan.Evacuated(spec, owned[spec.Name])
		own := slices.DeleteFunc(owned[spec.Name], func(u *cloud.Unit) bool {
			isEvacuated := len(evacuated) > 0 && len(slicesx.Without(u.Zones, evacuated)) == 0
			return isEvacuated || IsTwin(u) && !spec.HasFallback()
		})
		if len(own) > 0 {
			slices.SortFunc(own, func(a, b *cloud.Unit) int { return cmp.Compare(a.Name, b.Name) })
			groups = append(groups, Group{Spec: spec, Units: own})
		}
	}
	return groups
}

// IsLookedAfter reports whether these strategies apply to a group. They skip a control plane, because a replacement would
// run beside the old machine as the same member.
func IsLookedAfter(g *fleet.Group) bool { return g.IsSpot() && g.Role != fleet.ControlPlane }

// HasTwins reports whether on-demand machines can stand in for the group's.
func (g Group) HasTwins() bool { return slices.ContainsFunc(g.Units, IsTwin) }

// Resources names the group's units.
func (g Group) Resources() []cloud.Resource {
	return slicesx.Map(g.Units, func(u *cloud.Unit) cloud.Resource { return u.Resource })
}

// Approval returns what a fleet file allows by asking for spot. Machines may be drained and replaced, and twins may grow to
// fallback.max. No loss is allowed.
func (g Group) Approval() (approval plan.Approval) {
	for _, u := range g.Units {
		unit := plan.UnitApproval{Unit: u.Resource, Replaces: true, Drains: true}
		if IsTwin(u) {
			unit.MaxSize = g.Spec.FallbackMax()
		}
		approval.Units = append(approval.Units, unit)
	}
	return approval
}

// in returns the group as a View shows it.
func (g Group) in(v rollout.View) Group {
	fresh := Group{Spec: g.Spec, CannotSurge: g.CannotSurge, outage: g.outage}
	for _, old := range g.Units {
		if u := v.Staying(old.Resource); u != nil && u.Mark == old.Mark {
			fresh.Units = append(fresh.Units, u)
		}
	}
	return fresh.WithTaints(g.Tainted)
}

// IsTwin reports whether the unit holds on-demand machines that stand in for spot.
func IsTwin(u *cloud.Unit) bool { return layout.IsTwinSlot(u.Mark.Slot) }

// pool is a spot unit and its twin. During a handover it has several of either.
type pool struct{ spots, twins []*cloud.Unit }

// pools pairs the spot units with their twins, by slot. If any unit is regional, all form one pool. It goes by the units in
// the cloud, because the file may have changes that are not applied yet.
func (g Group) pools() []pool {
	pooled := slices.ContainsFunc(g.Units, func(u *cloud.Unit) bool { return slotOf(u) == layout.RegionalSlot })
	bySlot := map[string]pool{}
	for _, u := range g.Units {
		slot := slotOf(u)
		if pooled {
			slot = layout.RegionalSlot
		}
		p := bySlot[slot]
		if IsTwin(u) {
			p.twins = append(p.twins, u)
		} else {
			p.spots = append(p.spots, u)
		}
		bySlot[slot] = p
	}
	var pools []pool
	for _, slot := range slices.Sorted(maps.Keys(bySlot)) {
		pools = append(pools, bySlot[slot])
	}
	return pools
}

// slotOf returns a unit's zone, or RegionalSlot. It goes by the unit's zones, because an adopted unit has no mark to give its slot.
func slotOf(u *cloud.Unit) string {
	if len(u.Zones) != 1 || layout.SpotSlot(u.Mark.Slot) == layout.RegionalSlot {
		return layout.RegionalSlot
	}
	return u.Zones[0]
}

// total sums a count over units. During a handover, units of the same slot or of different layouts stand for the same
// machines, so only the larger count is used.
func total(units []*cloud.Unit, count func(*cloud.Unit) int) int {
	bySlot := map[string]int{}
	for _, u := range units {
		bySlot[slotOf(u)] = max(bySlot[slotOf(u)], count(u))
	}
	zonal := -bySlot[layout.RegionalSlot]
	for _, n := range bySlot {
		zonal += n
	}
	return max(zonal, bySlot[layout.RegionalSlot])
}

func targetOf(u *cloud.Unit) int { return u.Target }

// atRest reports whether the pool is one spot unit and one twin, with no roll or handover under way. A roll or a handover
// relies on the pool's machines staying.
func (p pool) atRest() bool {
	return len(p.spots) == 1 && len(p.twins) == 1 && isStill(p.spots[0]) && isStill(p.twins[0])
}

func isStill(u *cloud.Unit) bool {
	return u.Surplus == 0 && !u.CloudUpdaterActive && !u.Rolling && !u.Busy
}

// newest returns the units of the highest generation. In a handover these are the successors.
func newest(units []*cloud.Unit) []*cloud.Unit {
	generation := 0
	for _, u := range units {
		generation = max(generation, u.Mark.Generation)
	}
	return slicesx.Filter(units, func(u *cloud.Unit) bool { return u.Mark.Generation == generation })
}

// staleAfter is how long a failed launch is taken as a sign that the next will fail too. AWS keeps a failure on record for
// weeks, and adds a new record for each attempt.
const staleAfter = 10 * time.Minute

// unfilled counts the places that the cloud has failed to fill. A failed replacement does not count while
// the old machine still holds the place.
func unfilled(u *cloud.Unit) int {
	failed := u.Failed
	for _, m := range u.Members {
		if m.Detached && m.Exists() && !m.Noticed {
			failed--
		}
	}
	for _, pair := range rollout.Pairs(u) {
		if isFailed(pair.Old) || isFailed(pair.New) && !pair.Old.Noticed && !hasGone(pair.Old) {
			failed--
		}
	}
	return max(min(failed, u.Target), 0)
}

// failing returns unfilled(u) if the unit has a recent launch failure, and otherwise 0.
func failing(u *cloud.Unit, now time.Time) int {
	if u.Problem == nil || isStale(u.Problem, now) {
		return 0
	}
	return unfilled(u)
}

func isStale(p *cloud.Problem, now time.Time) bool {
	return p != nil && !p.At.IsZero() && now.Sub(p.At) > staleAfter
}

// hasGone reports whether a MIG lists the machine but has yet to create it, as when it recreates one under the same name.
func hasGone(m cloud.Machine) bool { return m.State == cloud.Starting && m.ID == "" }

func isFailed(m cloud.Machine) bool { return m.State == cloud.Failed }
