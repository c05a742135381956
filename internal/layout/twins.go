package layout

import (
	"maps"
	"strings"

	"github.com/drover-project/drover/internal/fleet"
)

// twinSuffix ends the slot and the name of a spot unit's on-demand twin.
const twinSuffix = "-fallback"

// WithTwins returns the units, with its twin after each one that has spot fallback.
func WithTwins(units []Unit) []Unit {
	all := make([]Unit, 0, len(units))
	for _, u := range units {
		if all = append(all, u); u.Group.HasFallback() {
			all = append(all, u.twin())
		}
	}
	return all
}

// twin returns the unit's on-demand twin. Its max is not a share of fallback.max, because a stockout may strike one zone
// alone. Package spot keeps the sum of the twins within fallback.max.
func (u Unit) twin() Unit {
	return Unit{
		Group: unscaled(u.Group), Slot: TwinSlot(u.Slot), Zones: u.Zones, Fallback: true, Evacuated: u.Evacuated, Narrowed: u.Narrowed,
		Name: Fit(u.Name+twinSuffix, nameLimits[u.Group.Fleet.Platform()]),
		Size: fleet.Size{Max: min(u.Size.Max, u.Group.FallbackMax())},
	}
}

// unscaled returns a copy of the group without its autoscaler, schedules and cluster-autoscaler tags, so
// that none of them resizes a twin.
func unscaled(g *fleet.Group) *fleet.Group {
	plain := *g
	plain.Autoscaler, plain.Schedules, plain.Tags = nil, nil, maps.Clone(g.Tags)
	maps.DeleteFunc(plain.Tags, func(key, _ string) bool { return strings.HasPrefix(key, "k8s.io/cluster-autoscaler/") })
	return &plain
}

// TwinSlot returns the slot of the twin of the unit in a slot.
func TwinSlot(slot string) string { return slot + twinSuffix }

// IsTwinSlot reports whether the slot is a twin's.
func IsTwinSlot(slot string) bool { return strings.HasSuffix(slot, twinSuffix) }

// SpotSlot returns the slot that a twin's slot stands in for. It returns any other slot unchanged.
func SpotSlot(slot string) string { return strings.TrimSuffix(slot, twinSuffix) }
