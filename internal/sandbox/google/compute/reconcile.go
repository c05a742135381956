package compute

import (
	"slices"
	"time"

	"github.com/drover-project/drover/internal/sandbox/sim"
)

// reconcile takes a group one step towards its spec, and schedules the next step.
func (s *Service) reconcile(g *group) {
	s.changes++
	s.endNotices(g)
	s.stepMachines(g)
	s.settleSurges(g)
	s.fitSize(g)
	s.retargetPlanned(g)
	s.roll(g)
	s.rebalance(g)
	g.Machines = slices.DeleteFunc(g.Machines, func(m *machine) bool { return m.isLeaving() && !m.exists() })
	if g.Roll != nil && g.versionReached() {
		g.Roll = nil
	}
	s.dropUnusedNodeTemplates(g)
	s.book(g)
}

func (s *Service) stepMachines(g *group) {
	isDue := func(m *machine) bool { return !m.Due.IsZero() && !m.Due.After(s.now) }
	// Departures come first, since they free quota.
	g.Machines = slices.DeleteFunc(g.Machines, func(m *machine) bool { return m.exists() && isDue(m) && !s.step(m) })
	load := g.load()
	for _, m := range g.Machines {
		if !m.exists() && !m.isLeaving() && isDue(m) {
			s.attempt(m, load)
		}
	}
}

// book puts the group's earliest due time on the agenda.
func (s *Service) book(g *group) {
	next := g.RebalanceAt
	for _, m := range g.Machines {
		for _, due := range []time.Time{m.Due, m.ReclaimAt} {
			if !due.IsZero() && (next.IsZero() || due.Before(next)) {
				next = due
			}
		}
	}
	if next.Equal(g.wakeAt) {
		return
	}
	g.wakeAt = next
	if next.IsZero() {
		return
	}
	s.agenda.add(next, func() {
		if g.wakeAt.Equal(next) {
			g.wakeAt = time.Time{}
			s.reconcile(g)
		}
	})
}

// staying returns the machines that count towards the target size. It leaves out surge machines and those that are leaving.
func (g *group) staying() []*machine {
	return slices.DeleteFunc(slices.Clone(g.Machines), func(m *machine) bool { return m.isLeaving() || m.Replaces != "" })
}

// load counts the staying machines of each zone.
func (g *group) load() map[string]int {
	load := map[string]int{}
	for _, m := range g.staying() {
		load[m.zone()]++
	}
	return load
}

// fitSize plans or deletes machines until the group has its target size.
func (s *Service) fitSize(g *group) {
	machines, load := g.staying(), g.load()
	for range g.targetSize() - len(machines) {
		s.plan(g, "", g.pickZone(load))
	}
	if len(machines) <= g.targetSize() {
		return
	}
	outdated := map[*machine]bool{}
	for _, m := range machines {
		outdated[m] = g.versionIndex(m) < 0
	}
	// The machine with the lowest worth is deleted first. In order of priority, that is one that is only planned, is in
	// the fullest zone, is not available, or is outdated.
	worth := func(m *machine) []int {
		return []int{rank(m.exists()), -load[m.zone()], rank(m.isAvailable()), rank(!outdated[m])}
	}
	for len(machines) > g.targetSize() {
		victim := len(machines) - 1
		for i, m := range slices.Backward(machines) { // among equals, the newest
			if slices.Compare(worth(m), worth(machines[victim])) < 0 {
				victim = i
			}
		}
		load[machines[victim].zone()]--
		s.retire(machines[victim], actionDeleting, sim.Ordered)
		machines = slices.Delete(machines, victim, victim+1)
	}
	s.settleSurges(g)
}

func rank(b bool) int {
	if b {
		return 1
	}
	return 0
}

// extremeZones returns the fullest and the emptiest zone, and whether they differ by at most one machine.
func (g *group) extremeZones() (fullest, emptiest string, even bool) {
	load := g.load()
	byLoad := func(a, b string) int { return load[a] - load[b] }
	fullest, emptiest = slices.MaxFunc(g.zones(), byLoad), slices.MinFunc(g.zones(), byLoad)
	return fullest, emptiest, load[fullest]-load[emptiest] <= 1
}

// rebalance is proactive redistribution: it deletes a running machine to make
// one in an emptier zone.
func (s *Service) rebalance(g *group) {
	g.RebalanceAt = time.Time{}
	if g.Spec.UpdatePolicy.InstanceRedistributionType != proactive || g.Spec.shape() != shapeEven || !g.isStable() {
		return
	}
	fullest, emptiest, even := g.extremeZones()
	if even {
		return
	}
	if _, ok := s.typeInStock(g, linked(g.Spec.InstanceTemplate), emptiest); !ok {
		g.RebalanceAt = s.retryTime()
		return
	}
	victim := slices.IndexFunc(g.Machines, func(m *machine) bool { return m.zone() == fullest })
	s.retire(g.Machines[victim], actionDeleting, sim.Rebalanced)
	s.plan(g, "", emptiest)
}
