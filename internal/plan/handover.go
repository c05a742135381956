package plan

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

// Handover moves machines from units that cannot be changed in place to their successors.
type Handover struct {
	From, To []*Unit

	perZoneSize bool
	// doubled counts each predecessor's machines whose replacements an unfinished move has already started.
	doubled map[cloud.Resource]int
	// bothHaveGrown means that the plan gave the successors the growth of both sides.
	bothHaveGrown bool
}

// IsNewSuccessor reports whether the unit takes over from older units. It is false for a unit that only
// takes its machines back from a newer one.
func (u *Unit) IsNewSuccessor() bool {
	if u.Handover == nil || u.Want == nil {
		return false
	}
	return slices.ContainsFunc(u.Handover.From, func(old *Unit) bool { return old.Have.Mark.Generation < u.Want.Generation })
}

// Takeover is the extra input for planning a successor while it still has predecessors.
type Takeover struct {
	From []*cloud.Unit
	// Size is the smallest size that the successor may have.
	Size int
	// Exact rules out rounding Size up to one size for all zones.
	Exact bool
}

// HandoverState is a read of a handover's units, in the order of its From and To.
// A unit that does not exist is nil.
type HandoverState struct {
	From, To []*cloud.Unit
	// Removed, if set, counts the machines that this run has removed from each predecessor. Size adds them back, because the
	// removals would otherwise hide a predecessor's growth.
	Removed []int
	// Added is the Added of this run's earlier Sizes. The notes cease to show that growth before the successors are resized for it.
	Added int
}

func (s HandoverState) removedFrom(predecessor int) int {
	if s.Removed == nil {
		return 0
	}
	return s.Removed[predecessor]
}

// Sizes are what a handover needs at one moment.
type Sizes struct {
	// Targets has each successor's size.
	Targets []int
	// Needed is how many of the successors' machines must be healthy before an old one goes.
	Needed int
	// Lost counts the old machines that the successors have no room for.
	Lost int
	// Added counts the machines that the successors get above the predecessors' size, because both sides have grown.
	Added int
}

// Takeover returns the input for planning one successor, by its index in To.
func (s Sizes) Takeover(successor int, from []*cloud.Unit) *Takeover {
	return &Takeover{From: from, Size: s.Targets[successor], Exact: s.Added > 0}
}

// Size works out the successors' targets. In total they get the larger of their own targets and the predecessors', within
// their bounds. If both sides have grown, they get the growth of both. Machines stay in the same zones as far as possible.
func (h *Handover) Size(now HandoverState) Sizes {
	targets, machines, inZone, spare := tally{}, tally{}, map[string]int{}, 0
	for i, old := range now.From {
		had, target := now.removedFrom(i), 0
		if old != nil && !old.Deleting {
			had, target, spare = had+existing(old), old.Target, spare+old.Spare-old.Surge
			// This predecessor is the newer unit of a handover that is being reversed. Its target was only copied from the
			// older units, so an empty place counts only if they have a machine for it. If one of those units has been deleted, only that target
			// still includes its machines.
			isNewer := func(successor *cloud.Unit) bool {
				return successor == nil || successor.Mark.Generation >= old.Mark.Generation
			}
			if !slices.ContainsFunc(now.To, isNewer) {
				target = min(target, had+unmatchedIn(old, now.To))
			}
			for zone, count := range old.ByZone {
				inZone[zone] += count.Machines
			}
		}
		machines.add(h.From[i].Slot, had)
		targets.add(h.From[i].Slot, max(target, had)-h.doubled[h.From[i].Resource])
	}

	sizes, limits := make([]int, len(h.To)), make([]fleet.Size, len(h.To))
	// own counts the machines that the successors had at the plan and still have. If one successor's bounds have no room for
	// its own machines, the other successors make up for them.
	own, owed, least := make([]int, len(h.To)), 0, 0
	// grownTo is the successors' size, with any machines that are above their bounds.
	grownTo := 0
	for i, u := range h.To {
		have := now.To[i]
		if have == nil || have.Deleting {
			have = &cloud.Unit{}
		}
		limits[i] = h.room(u, have)
		// A unit that takes its machines back gets the size that it had before any were taken.
		sizes[i] = limits[i].Clamp(max(h.targetThatStays(u, have), NoteOn(u.Have).Size))
		own[i], least = min(existing(have), u.Have.Machines()), least+limits[i].Min
		kept := own[i]
		if u.Share != nil {
			kept = min(kept, u.Share.Max) // the move has already given the rest to other zones
		}
		owed, grownTo = owed+kept, grownTo+max(sizes[i], kept)
	}
	target, running := targets.total(), min(machines.total(), targets.total())
	added := max(now.Added, h.growthToAdd(now, grownTo, least), h.sizeOfEarlierHandover(now)-target)
	lack := func(i int) int { return inZone[layout.SpotSlot(h.To[i].Slot)] - sizes[i] }
	for gap := max(target+added, owed) - sum(sizes); gap > 0; gap-- {
		pick := -1
		for i := range sizes {
			if sizes[i] < limits[i].Max && (pick < 0 || cmp.Or(lack(i)-lack(pick), sizes[pick]-sizes[i]) > 0) {
				pick = i
			}
		}
		if pick < 0 {
			break
		}
		sizes[pick]++
	}
	// A successor that is above its bounds shrinks after the handover, and that is its own loss.
	lost := running + added
	for i, size := range sizes {
		lost -= max(size, own[i])
	}
	return Sizes{Targets: sizes, Needed: min(running+max(added, h.sharesOfZones()-target), sum(sizes)), Lost: max(lost, 0) + spare, Added: added}
}

// unmatchedIn counts the machines that the older units have in a newer unit's zones, beyond what the newer unit has there.
func unmatchedIn(newer *cloud.Unit, older []*cloud.Unit) (machines int) {
	for _, zone := range newer.Zones {
		inZone := sum(slicesx.Map(older, func(u *cloud.Unit) int { return u.ByZone[zone].Machines }))
		machines += max(inZone-newer.ByZone[zone].Machines, 0)
	}
	return machines
}

// sharesOfZones returns how many machines a move has given to the zones that take over from a regional unit. That may include
// growth which the regional unit lacks.
func (h *Handover) sharesOfZones() (machines int) {
	if !slices.ContainsFunc(h.From, func(old *Unit) bool { return old.Slot == layout.RegionalSlot }) {
		return 0
	}
	for _, u := range h.To {
		if u.Share != nil && u.Slot != layout.RegionalSlot {
			machines += u.Share.Min
		}
	}
	return machines
}

// existing counts a unit's machines without those that are being deleted, which its target may include for a moment longer.
func existing(u *cloud.Unit) int {
	if slices.ContainsFunc(u.Members, func(m cloud.Machine) bool { return m.State == cloud.Leaving }) {
		staying := slices.DeleteFunc(slices.Clone(u.Members), func(m cloud.Machine) bool { return !m.Exists() })
		return min(u.Machines(), cloud.TotalWeight(staying))
	}
	return u.Machines()
}

// targetThatStays returns a successor's target. Where one size applies to all zones, it leaves out the machines of zones
// that the successor is to drop, because a resize makes those zones grow too.
func (h *Handover) targetThatStays(u *Unit, have *cloud.Unit) int {
	target := have.Target
	for zone, count := range have.ByZone {
		if h.perZoneSize && !slices.Contains(u.Want.Zones, zone) {
			target -= count.Machines
		}
	}
	return max(target, 0)
}

// room returns the sizes that a successor can be given.
func (h *Handover) room(u *Unit, have *cloud.Unit) fleet.Size {
	room := u.Want.BoundsAt(time.Now())
	if u.Share != nil {
		room = fleet.Size{Min: room.Clamp(u.Share.Min), Max: room.Clamp(u.Share.Max)}
	}
	// A successor that is above its max shrinks after the handover, by one size for all zones.
	if h.perZoneSize && !u.Want.Narrowed && have.Target > room.Max {
		room.Max = max(room.Max-room.Max%len(u.Want.Zones), room.Min)
	}
	return room
}

// tally sums machines by slot. In an unfinished handover, units of the same slot or of different layouts stand for the same
// machines, so only the larger count is used.
type tally map[string]int

func (t tally) add(slot string, machines int) {
	slot = layout.SpotSlot(slot)
	t[slot] = max(t[slot], machines)
}

func (t tally) total() int {
	regional := t[layout.RegionalSlot]
	return max(regional, sum(slices.Collect(maps.Values(t)))-regional)
}
