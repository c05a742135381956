package plan

import (
	"slices"

	"github.com/drover-project/drover/internal/cloud"
	"github.com/drover-project/drover/internal/layout"
	"github.com/drover-project/drover/internal/slicesx"
)

// During a handover an autoscaler may grow the predecessors, the successors or both. If only one side grows, the larger side
// has the group's size. If both do, neither has: each lacks the other's growth. HandoverNote.Covered tells the cases apart.

// growthToAdd returns how many machines the successors need above the predecessors' size, because both sides have grown.
// targets are the successors' sizes now, and least is the total of their minimums.
func (h *Handover) growthToAdd(now HandoverState, targets, least int) int {
	predecessorsGrowth, forwardIsNoted := growthOf(now.From, h.Note())
	successorsGrowth, backwardIsNoted := growthOf(now.To, noteFor(h.From))
	switch {
	case backwardIsNoted && !forwardIsNoted:
		// The handover is being reversed, and its successors are the earlier one's predecessors.
		return successorsGrowth
	case backwardIsNoted, predecessorsGrowth == 0:
		// With notes on both sides, a run that reversed the handover may have caused the growth.
		return 0
	}
	sizes := tally{}
	for i, old := range now.From {
		size := now.removedFrom(i)
		if old != nil && !old.Deleting {
			size += old.Target
		}
		sizes.add(h.From[i].Slot, size-h.doubled[h.From[i].Resource])
	}
	given := sizes.total() - predecessorsGrowth
	if zones := len(h.To[0].Want.Zones); h.perZoneSize {
		given = (given + zones - 1) / zones * zones
	}
	// The successors began at their minimum, if that is more. But what they have above given may also be the machines of a
	// predecessor that an earlier run has deleted, and those must not be taken for room.
	if !h.mayLackPredecessors() {
		given = max(given, least)
	}
	return max(targets-given, 0)
}

// mayLackPredecessors reports whether an earlier run began this handover with a unit for each zone, and so may have deleted some.
func (h *Handover) mayLackPredecessors() bool {
	return slices.ContainsFunc(h.From, func(old *Unit) bool {
		return old.Slot != layout.RegionalSlot && NoteOn(old.Have).Successors == h.Note().Successors
	})
}

// sizeOfEarlierHandover is sizeIfBothHaveGrown for units that were the two sides of another handover. It is 0 once the
// predecessors bear this handover's note.
func (h *Handover) sizeOfEarlierHandover(now HandoverState) int {
	var sides []Match
	for i, old := range now.From {
		if NoteOn(old).Successors == h.Note().Successors {
			return 0
		}
		sides = append(sides, Match{Slot: h.From[i].Slot, Have: old})
	}
	for i, successor := range now.To {
		if successor.Note(cloud.OfHandover) == "" {
			sides = append(sides, Match{Slot: h.To[i].Slot, Have: successor})
		}
	}
	return sizeIfBothHaveGrown(sides)
}

// sizeIfBothHaveGrown returns the size that the two sides of an unfinished handover stand for, if the older side has grown.
// That is the newer side's size, plus that growth. It returns 0 for any other units.
func sizeIfBothHaveGrown(units []Match) int {
	units = slicesx.Filter(units, func(m Match) bool { return m.Have != nil && !m.Have.Deleting })
	growth, generation := 0, 0
	for _, m := range units {
		if grown, _ := growthOf([]*cloud.Unit{m.Have}, NoteOn(m.Have)); grown > 0 {
			growth, generation = growth+grown, max(generation, m.Have.Mark.Generation)
		}
	}
	newer := tally{}
	for _, m := range units {
		if growth > 0 && m.Have.HandoverNote == "" && m.Have.Mark.Generation > generation {
			newer.add(m.Slot, m.Have.Target)
		}
	}
	if len(newer) == 0 {
		return 0
	}
	return newer.total() + growth
}

// growthOf sums how far the units that bear a handover's note have outgrown it, and reports whether any unit bears it.
func growthOf(units []*cloud.Unit, handover HandoverNote) (growth int, isNoted bool) {
	for _, u := range units {
		note := NoteOn(u)
		if note.Successors != handover.Successors || u.Deleting {
			continue
		}
		// The target of a busy unit may include the surge of the platform's own roll.
		if isNoted = true; note.Covered != nil && !u.Busy {
			growth += max(u.Target-*note.Covered, 0)
		}
	}
	return growth, isNoted
}
