// Package spot holds the strategies that keep a spot group at its size. A machine is replaced
// as soon as its interruption notice comes, and on-demand twins stand in for those that a cloud
// cannot start. What to do follows from one read and the time, so any process can take over from any other.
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
	// CannotSurge means that the last try to cover has failed, so the twins are asked in place of spot.
	CannotSurge bool
	// Tainted holds the provider ids of the machines whose Nodes tell of a notice.
	Tainted []string
}

// Groups picks the spot groups from a read of a fleet's place. It leaves out the units of
// evacuated zones, and twins that the file no longer asks for.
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

// IsLookedAfter reports whether these strategies apply to a group. Two machines must never be one member of a control plane.
func IsLookedAfter(g *fleet.Group) bool { return g.IsSpot() && g.Role != fleet.ControlPlane }

// HasTwins reports whether on-demand machines can stand in for the group's.
func (g Group) HasTwins() bool { return slices.ContainsFunc(g.Units, IsTwin) }

// Resources names the group's units.
func (g Group) Resources() []cloud.Resource {
	return slicesx.Map(g.Units, func(u *cloud.Unit) cloud.Resource { return u.Resource })
}

// Approval is what a fleet file allows by asking for spot: twins up to fallback.max,
// and no removal of a machine that has none in its place.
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
	fresh := Group{Spec: g.Spec, CannotSurge: g.CannotSurge}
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

// pools goes by the cloud's units and not by the file, which may be ahead of them.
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

// slotOf also serves for adopted units, which have no slot in a mark.
func slotOf(u *cloud.Unit) string {
	if len(u.Zones) != 1 || layout.SpotSlot(u.Mark.Slot) == layout.RegionalSlot {
		return layout.RegionalSlot
	}
	return u.Zones[0]
}

// total sums a count over units. Those of one slot, or of different layouts,
// are copies in a handover, so only the largest counts.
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

// atRest reports whether no roll or handover is at work on the pool, as those
// count on its machines staying.
func (p pool) atRest() bool {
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

// hasGone holds for a machine that a MIG is about to make anew under its name.
func hasGone(m cloud.Machine) bool { return m.State == cloud.Starting && m.ID == "" }

func isFailed(m cloud.Machine) bool { return m.State == cloud.Failed }
