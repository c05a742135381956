package plan

import (
	"fmt"
	"maps"
	"slices"
	"strconv"

	"github.com/drover-project/drover/internal/cloud"
	"github.com/drover-project/drover/internal/fleet"
)

// size is the one place that decides a unit's size in an apply: a new unit
// starts at its minimum, and any other keeps its size unless that is out of bounds.
func (u *Unit) size(have *cloud.Unit, delta cloud.Delta) error {
	bounds := u.Want.Size
	if delta.ZoneTargets != nil {
		return u.sizeEvenly(have, delta.ZoneTargets)
	}
	if have == nil {
		u.setTarget(bounds.Min)
		return nil
	}
	target := bounds.Clamp(have.Target)
	switch setsBounds := slices.IndexFunc(u.Steps, func(s Step) bool { return s.SetsBounds }); {
	case target == have.Target:
	case delta.Sizing == cloud.ByResize:
		u.addResize(have.Target, target, outOfBounds(have.Target, bounds))
	case delta.Sizing == cloud.Foreign, delta.Sizing == cloud.GrowsByBounds && target < have.Target:
		u.warn("%s stays at its size, because its autoscaler decides: %s", u.Name(), outOfBounds(have.Target, bounds))
		target = have.Target
	case setsBounds >= 0:
		u.Steps[setsBounds].Why = fmt.Sprintf("the new bounds drag the size from %d to %d", have.Target, target)
	default:
		// The bounds are in place and the cloud is on its way to them. What it
		// removes is not this run's doing.
		target = max(target, have.Target)
	}
	u.setTarget(target)
	return nil
}

func (u *Unit) setTarget(target int) {
	u.Target, u.After, u.Lost = target, target, max(u.Now-target, 0)
}

// sizeEvenly sizes a unit that takes one number for all its zones. Where a
// resize is due, it picks the number that costs the fewest machines.
func (u *Unit) sizeEvenly(have *cloud.Unit, targets map[string]int) error {
	bounds, zones := u.Want.Size, len(targets)
	each := fleet.Size{Min: (bounds.Min + zones - 1) / zones, Max: bounds.Max / zones}
	counts := slices.Collect(maps.Values(targets))
	total, fullest := sum(counts), slices.Max(counts)

	why := ""
	if total != bounds.Clamp(total) {
		why = outOfBounds(total, bounds)
	} else if u.Want.Group.SizePerZone != nil && (slices.Min(counts) < each.Min || fullest > each.Max) {
		why = "a zone is outside " + each.String()
	}
	if why != "" {
		if each.Min > each.Max {
			return fmt.Errorf("%s takes one size for all its %d zones, and no such size gives %s machines; widen the bounds", u.Name(), zones, bounds)
		}
		targets = evenly(slices.Collect(maps.Keys(targets)), each.Clamp(fullest))
		if have != nil {
			u.addResize(total, each.Clamp(fullest)*zones, why+", and one size applies to all zones")
		}
	}
	u.setZoneTargets(have, targets)
	return nil
}

// setZoneTargets counts as lost whatever any zone gives up, even if others gain.
func (u *Unit) setZoneTargets(have *cloud.Unit, targets map[string]int) {
	u.setTarget(sum(slices.Collect(maps.Values(targets))))
	if have == nil {
		return
	}
	lost := 0
	for zone, count := range have.ByZone {
		lost += max(count.Machines-targets[zone], 0)
	}
	u.Lost = min(max(u.Lost, lost), u.Now)
}

func (u *Unit) addResize(from, to int, why string) {
	change := cloud.Change{Field: "size", From: strconv.Itoa(from), To: strconv.Itoa(to)}
	u.addStep(cloud.Edit{Action: cloud.Resize, Resource: u.Resource, Changes: []cloud.Change{change}}, why)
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
