package apply

import (
	"github.com/drover-project/drover/internal/cloud"
	"github.com/drover-project/drover/internal/rollout"
	"github.com/drover-project/drover/internal/slicesx"
)

// MachineCounts say what became of some machines in a run. Kept, Added and Replaced
// add up to those that are there at its end.
type MachineCounts struct {
	Kept, Added, Replaced int
	// Lost machines were removed by the run without a replacement.
	Lost int
	// Outdated are among the Kept.
	Outdated int
	// The rest have gone too, and are neither replaced nor lost. Awaited ones have no healthy
	// replacement yet. Spare ones were the extra machines of an unfinished roll or handover.
	// Vanished ones went for another reason, such as an autoscaler.
	Awaited, Spare, Vanished int
}

// Plus returns the sum of two sets of counts.
func (c MachineCounts) Plus(o MachineCounts) MachineCounts {
	return MachineCounts{
		c.Kept + o.Kept, c.Added + o.Added, c.Replaced + o.Replaced, c.Lost + o.Lost, c.Outdated + o.Outdated,
		c.Awaited + o.Awaited, c.Spare + o.Spare, c.Vanished + o.Vanished,
	}
}

// unitChange is what became of one unit's machines, by identity.
type unitChange struct {
	stayed, gone int
	// came counts a new machine only once it is healthy.
	came int
	// vanished counts the machines among gone that this run did not remove, and that no new machine replaces.
	vanished int
	// missing counts the healthy machines that it lacks at the end.
	missing int
	// doubled counts the machines among stayed that an earlier run had started as replacements.
	doubled int
	// doomed counts the machines beyond the unit's size, which the cloud may take a while to end.
	doomed, outdated int
	// lostUnseen counts the machines that came after the first read, and that this run then removed as a loss.
	lostUnseen int
}

// compareMachines works out what became of a unit's machines between its first read and its last. Either may be nil.
func compareMachines(first, last *cloud.Unit, m *rollout.UnitMemory) unitChange {
	first, last = unlessDeleting(first), unlessDeleting(last)
	c := unitChange{outdated: last.Outdated, doubled: first.Surge, missing: max(last.Target-last.Running, 0)}
	if first.Outdated > 0 && first.Busy {
		// A read does not identify the extra machines of the platform's own roll. Infer them from how far
		// the count has dropped since. Only a machine that existed, and was up to date, can be one of them.
		upToDate := first.Machines() - first.Outdated
		if first.Members != nil {
			upToDate = min(upToDate, len(machinesByID(first))-first.Outdated)
		}
		c.doubled = max(c.doubled, min(first.Machines()-last.Machines()-m.Lost(), upToDate))
	}
	if first.Members == nil && first.Machines() > 0 || last.Members == nil && last.Machines() > 0 {
		// One of the reads names no machines. Compare the counts, and assume that as many machines as possible are the same.
		c.stayed = min(listed(first), listed(last))
		c.gone, c.came = listed(first)-c.stayed, max(last.Running-c.stayed, 0)
		c.vanished = max(c.gone-m.Lost(), 0)
		return c
	}
	before, after := machinesByID(first), machinesByID(last)
	removed, calledOff := 0, 0
	for id, machine := range before {
		if _, stays := after[id]; stays {
			c.stayed += machine.Size()
			continue
		}
		// The cloud's updater does not name its extra machines. One that did not serve yet is taken to be such a machine.
		wasUpdatersExtra := first.Surplus == 0 && calledOff < first.Surge && !rollout.IsHealthy(machine)
		if wasUpdatersExtra {
			calledOff++
		}
		if c.gone += machine.Size(); m.RemovedWithoutLoss(machine) || wasUpdatersExtra {
			removed += machine.Size()
		}
		if machine.Replaces != "" || machine.Unreplaced || wasUpdatersExtra {
			c.doubled-- // the roll was called off
		}
	}
	// A replacement that had no ID in the first read counts in came instead, once it is healthy.
	c.doubled -= slicesx.Count(rollout.Existing(first), func(m cloud.Machine) bool { return m.Replaces != "" && m.ID == "" })
	for id, machine := range after {
		if _, old := before[id]; !old && (rollout.IsHealthy(machine) || machine.WarmingUp) {
			c.came += machine.Size()
		}
	}
	c.lostUnseen = m.LostBeyond(first.Members)
	c.vanished = max(c.gone-m.Lost()-max(removed, c.came+calledOff), 0)
	c.doubled = min(max(c.doubled, 0), c.stayed)
	if inPlatformRoll := last.Busy && last.Outdated > 0; !inPlatformRoll {
		// Machines that have no ID yet are in none of the counts. They may be for a size that was raised during the read.
		unstarted := slicesx.Count(rollout.Existing(last), func(m cloud.Machine) bool { return m.ID == "" })
		c.doomed = max(rollout.Excess(last)-unstarted, 0)
	}
	return c
}

// listed counts a unit's machines by zone if it can, since the target also counts places that are empty.
func listed(u *cloud.Unit) int {
	if len(u.ByZone) == 0 {
		return u.Machines()
	}
	machines := 0
	for _, count := range u.ByZone {
		machines += count.Machines
	}
	return min(machines, u.Machines())
}

func unlessDeleting(u *cloud.Unit) *cloud.Unit {
	if u == nil || u.Deleting {
		return &cloud.Unit{}
	}
	return u
}

func machinesByID(u *cloud.Unit) map[string]cloud.Machine {
	machines := map[string]cloud.Machine{}
	for _, m := range rollout.Existing(u) {
		if m.ID != "" {
			machines[m.ID] = m
		}
	}
	return machines
}

// givenUp counts the machines that a run has asked to remove without a replacement. surely always counts as lost. byPlan is
// the plan's figure, and counts only as far as the group has really shrunk.
type givenUp struct{ surely, byPlan int }

func (g givenUp) plus(o givenUp) givenUp { return givenUp{g.surely + o.surely, g.byPlan + o.byPlan} }

// countMachines sums up a group's units.
func countMachines(units []unitChange, loss givenUp) MachineCounts {
	var sum unitChange
	for _, u := range units {
		sum.stayed, sum.gone, sum.came, sum.vanished = sum.stayed+u.stayed, sum.gone+u.gone, sum.came+u.came, sum.vanished+u.vanished
		sum.missing, sum.lostUnseen = sum.missing+u.missing, sum.lostUnseen+u.lostUnseen
		sum.doubled, sum.doomed, sum.outdated = sum.doubled+u.doubled, sum.doomed+u.doomed, sum.outdated+u.outdated
	}
	lost := max(loss.surely, min(loss.byPlan, sum.gone-sum.came))
	doomed := min(sum.doomed, max(lost-sum.gone-sum.lostUnseen, 0), sum.stayed)
	stayed, gone := sum.stayed-doomed, sum.gone+doomed

	counts := MachineCounts{Lost: min(lost, gone)}
	counts.Replaced = min(gone-counts.Lost, sum.came+min(sum.doubled, stayed))
	counts.Added = max(sum.came-counts.Replaced, 0)
	counts.Kept = stayed - max(counts.Replaced-sum.came, 0)
	counts.Outdated = min(sum.outdated, counts.Kept)
	rest := gone - counts.Lost - counts.Replaced
	counts.Awaited = min(rest, sum.missing)
	counts.Vanished = min(rest-counts.Awaited, sum.vanished)
	counts.Spare = rest - counts.Awaited - counts.Vanished
	return counts
}
