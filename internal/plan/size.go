package plan

import (
	"cmp"
	"fmt"
	"maps"
	"slices"
	"strconv"

	"github.com/drover-project/drover/internal/cloud"
	"github.com/drover-project/drover/internal/fleet"
	"github.com/drover-project/drover/internal/plural"
	"github.com/drover-project/drover/internal/ptr"
)

// size is the one place that decides a unit's size in an apply: a new unit
// starts at its minimum, and any other keeps its size unless that is out of bounds.
// For a successor, the size that it takes over stands in for the minimum.
func (u *Unit) size(have *cloud.Unit, delta cloud.Delta, takeover *Takeover) error {
	bounds := *cmp.Or(delta.Bounds, &u.Want.Size)
	if takeover != nil {
		bounds.Min = takeover.Size
	}
	bounds.Min = max(bounds.Min, delta.Floor)
	if delta.ZoneTargets != nil && (u.ZoneShares != nil || u.Want.Narrowed || takeover.isUneven(bounds, len(delta.ZoneTargets))) {
		u.sizeByZone(have, delta.ZoneTargets, bounds)
		return nil
	}
	inBounds := bounds.Clamp(ptr.Deref(have).Target)
	if u.Share != nil {
		if bounds.Max = bounds.Clamp(u.Share.Max); takeover == nil {
			bounds.Min = bounds.Clamp(u.Share.Min)
		}
	}
	if covered := (fleet.Size{Min: bounds.Clamp(u.standIns), Max: bounds.Max}); have == nil && fitsEvenly(covered, max(len(delta.ZoneTargets), 1)) {
		bounds = covered
	}
	if delta.ZoneTargets != nil {
		return u.sizeEvenly(have, delta, bounds)
	}
	if have == nil {
		u.setTarget(bounds.Min)
		return nil
	}
	target := bounds.Clamp(have.Target)
	switch setsBounds := slices.IndexFunc(u.Steps, func(s Step) bool { return s.SetsBounds }); {
	case target == have.Target:
	case target != inBounds:
		u.addResize(have.Target, target, movesBetweenZones)
	case delta.Sizing == cloud.ByResize, takeover != nil && target > have.Target:
		u.addResize(have.Target, target, u.whyResized(have.Target, target))
	case delta.Sizing == cloud.Foreign, delta.Sizing == cloud.GrowsByBounds && target < have.Target:
		u.warn("%s stays at its size, because its autoscaler decides: %s", u.Name(), outOfBounds(have.Target, bounds))
		target = have.Target
	case setsBounds >= 0:
		u.Steps[setsBounds].Reason = Reason{CauseSize, fmt.Sprintf("the new bounds drag the size from %d to %d", have.Target, target)}
	default:
		// The bounds are already set, and the cloud is still moving the size toward them. Machines that it
		// removes are not this run's loss.
		target = max(target, have.Target)
	}
	u.setTarget(target)
	return nil
}

// isUneven reports whether the successor cannot take over with one size for all its zones. It is false for a nil Takeover.
func (t *Takeover) isUneven(bounds fleet.Size, zones int) bool {
	return t != nil && (!fitsEvenly(bounds, zones) || t.Exact && t.Size%zones != 0)
}

// fitsEvenly reports whether one size for all the zones can give a total within the bounds.
func fitsEvenly(bounds fleet.Size, zones int) bool { return bounds.Max-bounds.Max%zones >= bounds.Min }

func (u *Unit) setTarget(target int) {
	if u.Now > 0 && target < u.Have.Target {
		u.Now = u.Have.Machines() + u.Have.WeightAboveTarget() // the cloud may remove all the weight above the new target
	}
	u.Target, u.After, u.Lost = target, target, max(u.Now-target, 0)
	if u.Lost > 0 && u.Have.Protected > target {
		u.warn("%s keeps %s under scale-in protection; lift that to have it shrink", u.Name(), plural.Machines(u.Have.Protected))
	}
}

// sizeEvenly sizes a unit that takes one number for all its zones. That is a
// blunt tool, so it is used only when the total is out of bounds, and then with
// the number that costs the fewest machines.
func (u *Unit) sizeEvenly(have *cloud.Unit, delta cloud.Delta, bounds fleet.Size) error {
	targets := maps.Clone(delta.ZoneTargets)
	each := fleet.Size{Min: (bounds.Min + len(targets) - 1) / len(targets), Max: bounds.Max / len(targets)}
	counts := slices.Collect(maps.Values(targets))
	total, fullest := sum(counts), slices.Max(counts)
	reshaped := slices.ContainsFunc(u.Steps, func(s Step) bool { return s.SetsBounds || s.DropsZones })
	u.Unsettled = !reshaped && total > bounds.Max && total-delta.Surge <= bounds.Max

	switch {
	case total != bounds.Clamp(total) && !u.Unsettled:
		if each.Min > each.Max {
			return fmt.Errorf("%s takes one size for all its %d zones, and no such size gives %s machines; widen the bounds", u.Name(), len(targets), bounds)
		}
		size := each.Clamp(fullest)
		if targets = evenly(slices.Collect(maps.Keys(targets)), size); have != nil {
			why := u.whyResized(total, size*len(targets))
			if len(targets) > 1 {
				why += ", and one size applies to all zones"
			}
			u.addResize(total, size*len(targets), why)
		}
		if total < u.Want.Size.Min && size > each.Min {
			u.warn("every zone of %s grows to %d, more than the min asks, so that its fullest zone keeps what it can", u.Name(), size)
		}
	case !reshaped:
		// Nothing that this run writes takes a machine from any zone.
		u.setTarget(total)
		return nil
	case u.Want.Group.SizePerZone != nil:
		for zone, target := range targets {
			targets[zone] = min(target, each.Max) // the platform's autoscaler may enforce the per-zone max
		}
	}
	u.setZoneTargets(have, delta.ZoneTargets, targets)
	return nil
}

// setZoneTargets counts as lost whatever any zone gives up, even if others gain.
func (u *Unit) setZoneTargets(have *cloud.Unit, before, targets map[string]int) {
	u.setTarget(sum(slices.Collect(maps.Values(targets))))
	if u.ZoneTargets = targets; have == nil {
		return
	}
	lost := 0
	for zone, count := range have.ByZone {
		if target, stays := before[zone]; stays {
			count.Machines = min(count.Machines, target) // machines beyond the zone's target are a surge, or already leaving
		}
		lost += max(count.Machines-targets[zone], 0)
	}
	u.Lost = min(max(u.Lost, lost), u.Now)
}

// markShrinks finds the steps at which the unit's loss takes place.
func (u *Unit) markShrinks(delta cloud.Delta) {
	dropsZones := slices.ContainsFunc(u.Steps, func(s Step) bool { return s.DropsZones })
	// Bounds for each zone let the platform's autoscaler shrink a zone before any resize does.
	boundsShrink := delta.Sizing != cloud.ByResize || delta.ZoneTargets != nil
	boundsHoldSize := delta.ZoneTargets == nil && delta.Bounds != nil && u.Have.Target <= delta.Bounds.Max
	for i, s := range u.Steps {
		switch {
		case u.Want == nil, s.DropsZones:
			u.Steps[i].Shrinks = true
		case s.Action == cloud.Resize && u.ByZone:
			u.Steps[i].Shrinks = s.Part != cloud.PartGrow
		case s.Action == cloud.Resize:
			u.Steps[i].Shrinks = !dropsZones || u.lowersAZone()
		case boundsHoldSize && (s.ChangesTemplate() || s.Resource != u.Resource):
			// A resize does the shrinking, and this step must not wait for it. It brings the roll's template, or it lowers
			// the min of an autoscaler that would start the removed machines again.
		default:
			u.Steps[i].Shrinks = s.SetsBounds && boundsShrink
		}
	}
}

// lowersAZone reports whether one size for all zones takes a machine from any, those that are to be dropped included.
func (u *Unit) lowersAZone() bool {
	return slices.ContainsFunc(slices.Collect(maps.Values(u.Have.ByZone)), func(count cloud.ZoneCount) bool { return count.Machines > u.SizePerZone() })
}

// SizePerZone is what a resize asks for, on a platform that takes one number for all zones.
func (u *Unit) SizePerZone() int { return u.Target / max(len(u.ZoneTargets), 1) }

// addResize adds a resize as the last step, so that new machines get the new settings. There are two exceptions. A resize
// comes before zones are dropped. A resize that shrinks also comes before a platform's roll, which might otherwise replace
// machines that are about to go (but see rollBeforeShrink).
func (u *Unit) addResize(from, to int, why string) {
	change := cloud.Change{Field: cloud.FieldSize, From: strconv.Itoa(from), To: strconv.Itoa(to)}
	u.addStep(cloud.Edit{Action: cloud.Resize, Resource: u.Resource, Changes: []cloud.Change{change}}, Reason{CauseSize, why})
	if at := slices.IndexFunc(u.Steps, func(s Step) bool { return s.DropsZones || to < from && s.Effect == cloud.Rolls }); at >= 0 {
		last := len(u.Steps) - 1
		u.Steps = slices.Insert(u.Steps[:last], at, u.Steps[last])
	}
}

func (u *Unit) whyResized(from, to int) string {
	if u.Share != nil {
		return movesBetweenZones
	}
	if u.Want.Size.Clamp(from) == from {
		return "it takes over " + plural.Machines(to)
	}
	return outOfBounds(from, u.Want.Size)
}

func outOfBounds(size int, bounds fleet.Size) string {
	switch {
	case !bounds.Elastic():
		return fmt.Sprintf("%d is not the fixed size %d", size, bounds.Min)
	case size < bounds.Min:
		return fmt.Sprintf("%d is below the min of %d", size, bounds.Min)
	}
	return fmt.Sprintf("%d is above the max of %d", size, bounds.Max)
}

func evenly(zones []string, each int) map[string]int {
	targets := make(map[string]int, len(zones))
	for _, zone := range zones {
		targets[zone] = each
	}
	return targets
}

func sum(counts []int) int {
	total := 0
	for _, n := range counts {
		total += n
	}
	return total
}
