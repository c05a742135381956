// Package layout cuts groups into the units that should exist. It is pure.
package layout

import (
	"maps"
	"slices"
	"strconv"

	"github.com/drover-project/drover/internal/fleet"
	"github.com/drover-project/drover/internal/osimage"
	"github.com/drover-project/drover/internal/ptr"
	"github.com/drover-project/drover/internal/slicesx"
)

// RegionalSlot is the slot of a group's one unit over all its zones.
const RegionalSlot = "regional"

// Unit is a cloud resource that the file asks for.
type Unit struct {
	Group *fleet.Group
	// Slot tells the unit from its siblings: RegionalSlot, a zone, or a
	// control-plane member's index.
	Slot  string
	Name  string
	Zones []string
	Size  fleet.Size
	// Schedules are the group's, with this unit's share of their bounds.
	Schedules []Schedule
	// share says that the group's counts are split between this many units, and which of them this one is.
	share struct{ of, index int }
	// Spot is false for the first control-plane members of a spot group.
	Spot bool
	// Fallback marks a twin: the on-demand unit that covers a spot unit's shortfall.
	Fallback bool
	// OnDemandBase is this unit's share of the group's spot.onDemandBase.
	OnDemandBase int
	// Adopted means that drover did not make the unit, so that only what the
	// file spells out applies to it, and no default.
	Adopted bool
	// Evacuated marks a unit whose zone is evacuated. Narrowed marks a regional unit whose Zones leave out evacuated ones.
	Evacuated, Narrowed bool
	// Rezones means that an evacuation, or its end, changes the unit's zones.
	Rezones bool
	// Generation is at least 2 for a successor, and otherwise 0.
	Generation int
}

// Member identifies a control-plane member.
type Member struct {
	Group string
	Slot  string
}

// Placement says which zone each existing control-plane member is in.
type Placement map[Member]string

// Units returns the fleet's units, by group name and then by zone or index.
// Members that are already placed stay where they are. Twins are left out.
func Units(f *fleet.Fleet, placed Placement) []Unit {
	return UnitsOutside(f, placed, func(*fleet.Group) []string { return f.Evacuate })
}

// AtHome returns the units that the fleet has while no zone is evacuated.
func AtHome(f *fleet.Fleet) []Unit {
	return UnitsOutside(f, nil, func(*fleet.Group) []string { return nil })
}

// UnitsOutside is like Units, but evacuated says which zones each group is asked to leave.
func UnitsOutside(f *fleet.Fleet, placed Placement, evacuated func(*fleet.Group) []string) []Unit {
	var units []Unit
	for _, g := range f.Groups {
		leaves := Leaves(g, evacuated(g))
		stays := slicesx.Without(g.Zones, leaves)
		switch {
		case !g.Sound():
			// Skipped, so that a file with faults can still be checked for more.
		case g.Role == fleet.ControlPlane:
			units = append(units, members(g, placed)...)
		case g.Layout == fleet.PerZone:
			units = append(units, byZone(g, stays)...)
		default:
			unit := Unit{Group: g, Slot: RegionalSlot, Name: unitName(g), Zones: stays, Size: g.Total(), Spot: g.IsSpot(), Narrowed: len(leaves) > 0}
			if unit.Spot {
				unit.OnDemandBase = g.Spot.OnDemandBase
			}
			unit.takeShare(1, 0)
			units = append(units, unit)
		}
	}
	if f.Kubernetes != nil && f.Kubernetes.RequireOneNode {
		requireOneNode(units)
	}
	return units
}

// Leaves returns those of the evacuated zones that a group leaves. A control plane leaves none, and nor
// does a group that would have no zone left.
func Leaves(g *fleet.Group, evacuated []string) []string {
	leaves := slicesx.Within(g.Zones, evacuated)
	if len(leaves) == len(g.Zones) || g.Role == fleet.ControlPlane {
		return nil
	}
	return leaves
}

// byZone shares the group's bounds among the zones that stay. The units of the others are empty.
func byZone(g *fleet.Group, stays []string) []Unit {
	var units []Unit
	total, next := g.Total(), 0
	for i, zone := range g.Zones {
		unit := Unit{Group: g, Slot: zone, Name: unitName(g, zone), Zones: []string{zone}, Spot: g.IsSpot()}
		if unit.Spot {
			// An evacuation does not redistribute the base, because the cloud would then replace machines in the other zones.
			unit.OnDemandBase = Share(g.Spot.OnDemandBase, len(g.Zones), i)
		}
		if unit.Evacuated = next == len(stays) || stays[next] != zone; !unit.Evacuated {
			unit.Size = fleet.Size{Min: Share(total.Min, len(stays), next), Max: Share(total.Max, len(stays), next)}
			unit.takeShare(len(stays), next)
			next++
		}
		hasUnitAtHome := g.Size == nil || Share(total.Max, len(g.Zones), i) > 0
		if hasUnitAtHome || unit.Size.Max > 0 {
			units = append(units, unit)
		}
	}
	return units
}

// Share returns the i-th of n parts of total. The remainder goes to the first parts.
func Share(total, n, i int) int {
	if i < total%n {
		return total/n + 1
	}
	return total / n
}

func members(g *fleet.Group, placed Placement) []Unit {
	count := g.Total().Max
	occupants := map[string]int{}
	for i := range count {
		occupants[placed[Member{g.Name, strconv.Itoa(i)}]]++
	}
	units := make([]Unit, count)
	for i := range units {
		slot := strconv.Itoa(i)
		zone := placed[Member{g.Name, slot}]
		if zone == "" {
			zone = seat(g.Zones, occupants, i, count)
			occupants[zone]++
		}
		name := unitName(g, slot, zone)
		if count == 1 && g.Layout == fleet.PerZone {
			name = unitName(g, zone)
		} else if count == 1 {
			name = unitName(g)
		}
		units[i] = Unit{
			Group: g, Slot: slot, Name: name, Zones: []string{zone}, Size: fleet.Size{Min: 1, Max: 1},
			Spot: g.IsSpot() && i >= g.Spot.OnDemandBase,
		}
	}
	return units
}

// seat picks the zone of member i of count. It assigns zones round-robin, and falls back to the emptiest zone only if that
// one is full. So a rerun after an interruption gives the same placement as an uninterrupted run.
func seat(zones []string, occupants map[string]int, i, count int) string {
	if dealt := i % len(zones); occupants[zones[dealt]] < Share(count, len(zones), dealt) {
		return zones[dealt]
	}
	return slices.MinFunc(zones, func(a, b string) int { return occupants[a] - occupants[b] })
}

// requireOneNode raises the min of the first worker unit to 1, unless some worker unit already has a min above 0.
func requireOneNode(units []Unit) {
	isWorker := func(u Unit) bool { return u.Group.IsWorker() && u.Size.Max > 0 }
	if slices.ContainsFunc(units, func(u Unit) bool { return isWorker(u) && u.Size.Min > 0 }) {
		return
	}
	if i := slices.IndexFunc(units, isWorker); i >= 0 {
		units[i].Size.Min = 1
	}
}

// Zonal reports whether the unit is tied to one zone by its slot.
func (u Unit) Zonal() bool { return SpotSlot(u.Slot) != RegionalSlot }

// NodeLabels returns the labels of the unit's nodes.
func (u Unit) NodeLabels() fleet.Labels {
	labels := fleet.Labels{}
	maps.Copy(labels, u.Group.Labels)
	if !u.Adopted && u.Group.Fleet.HasNodes() && u.Group.Role != fleet.Bastion {
		labels[fleet.GroupLabel] = u.Group.Name
	}
	return labels
}

// UserData is BootData without the error, for a fleet that has been validated.
func (u Unit) UserData() string {
	data, _ := u.BootData()
	return data
}

// BootData returns the group's user data with its placeholders filled in. If drover writes the configuration that joins the
// cluster, that is merged in.
func (u Unit) BootData() (string, error) {
	g := u.Group
	if g.UserData == nil && g.Bootstrap() == "" {
		return "", nil
	}
	own := osimage.Of(g).Fill(ptr.Deref(g.UserData), g.Name, u.NodeLabels(), g.Taints)
	if g.Bootstrap() == "" {
		return own, nil
	}
	return osimage.Join{By: g.Bootstrap(), Cluster: g.Fleet.Found.Cluster, Labels: u.NodeLabels(), Taints: g.Taints, Own: own}.Data()
}
