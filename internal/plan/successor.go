package plan

import (
	"errors"
	"slices"
	"strconv"
	"strings"

	"github.com/drover-project/drover/internal/cloud"
	"github.com/drover-project/drover/internal/fleet"
	"github.com/drover-project/drover/internal/layout"
	"github.com/drover-project/drover/internal/slicesx"
)

// succession holds the units of one handover, and the changes that make it necessary.
type succession struct {
	successors, predecessors []Match
	// layout is set if the group's layout changes. outgrown holds the changes that a predecessor cannot take.
	layout   []cloud.Change
	outgrown map[*cloud.Unit][]cloud.Change
	// doubled is as in Handover.
	doubled map[cloud.Resource]int
}

func (s succession) changesOf(old *cloud.Unit) []cloud.Change {
	return slices.Concat(s.layout, s.outgrown[old])
}

// slots plans wanted slots that share their predecessors. That is one slot, or all the group's slots after
// a change of layout. The successor is the unit that fits the file best, whatever its age. So going back
// to an old file reverses a handover.
func (p *Planner) slots(g *MatchedGroup, wanted, former []Match) ([]*Unit, error) {
	s := succession{predecessors: former, outgrown: map[*cloud.Unit][]cloud.Change{}}
	if len(former) > 0 {
		s.layout = []cloud.Change{{Field: "layout", From: slotKind(former[0].Slot), To: groupKind(g.Spec)}}
	}
	var plain []*Unit
	for _, slot := range wanted {
		successor, err := p.chooseSuccessor(g, slot, &s)
		if err != nil {
			return nil, err
		}
		plain = append(plain, successor)
	}
	if len(s.predecessors) == 0 {
		return plain, nil
	}
	// The oldest comes first: it is the one that is known to work, and successors copy it.
	slices.SortStableFunc(s.predecessors, func(a, b Match) int { return a.generation(g.Spec) - b.generation(g.Spec) })
	if p.LeavesMachines(g.Spec) && slices.ContainsFunc(s.predecessors, func(m Match) bool { return m.Have.Machines() > 0 }) {
		return p.deferHandover(s), nil
	}
	generation := max(s.predecessors[len(s.predecessors)-1].generation(g.Spec)+1, cloud.FirstSuccessor)
	for i, successor := range s.successors {
		if successor.Have == nil || successor.Have.Deleting {
			s.successors[i].Want = new(successor.Want.AtGeneration(generation))
			if holder := g.byName[s.successors[i].Want.Name]; holder != nil && holder != successor.Have {
				return nil, nameTakenError(holder)
			}
		}
	}
	if coversGroup := len(former) > 0 || wanted[0].Slot == layout.RegionalSlot; coversGroup && !wanted[0].IsTwin() {
		s.doubled = g.doubledByMove()
	}
	return p.handOver(s)
}

// chooseSuccessor finds the unit of a slot that can become what the file asks, and
// counts the others among the predecessors. It returns that unit's plan, if any.
func (p *Planner) chooseSuccessor(g *MatchedGroup, slot Match, s *succession) (*Unit, error) {
	if slot.Have == nil || slot.Have.Deleting {
		if len(s.predecessors) > 0 {
			s.successors = append(s.successors, slot)
			return nil, nil
		}
		return p.unit(slot, nil)
	}
	candidates := slices.DeleteFunc(slices.Clone(g.Matches), func(m Match) bool { return m.Slot != slot.Slot || m.Want == nil && !m.Superseded })
	var successor *Unit
	for _, m := range candidates {
		want := slot.Want.AtGeneration(m.generation(g.Spec))
		want.Adopted = keepsOwnSettings(g.Spec, m.Have)
		candidate := slot
		candidate.Want, candidate.Have = &want, m.Have
		candidate.inheritsBalancer = slices.ContainsFunc(slices.Concat(candidates, s.predecessors), func(other Match) bool { return other.Have.Balanced })
		u, err := p.unit(candidate, nil)
		if err == nil {
			err = p.checkRezoning(u, len(candidates) > 1 || len(s.layout) > 0)
		}
		if outgrown, ok := errors.AsType[*outgrownError](err); ok {
			s.outgrown[m.Have] = outgrown.changes
		} else if err != nil {
			return nil, err
		} else if successor == nil || u.fitsBetterThan(successor) {
			successor = u
		}
	}
	for _, m := range candidates {
		if successor == nil || m.Have != successor.Have {
			s.predecessors = append(s.predecessors, Match{Group: g.Name, Slot: m.Slot, Have: m.Have, Superseded: true})
		}
	}
	if successor != nil {
		s.successors = append(s.successors, successor.Match)
	} else {
		want := *slot.Want
		want.Adopted = false
		s.successors = append(s.successors, Match{Group: g.Name, Slot: slot.Slot, Want: &want, Share: slot.Share})
	}
	return successor, nil
}

// checkRezoning returns an outgrownError for a node pool that should get a successor rather than other zones. The platform starts
// each new zone at the size of the others, which may multiply the pool. And a pool that changes its zones while it takes over
// from other units has machines that a later run could not tell from an autoscaler's.
func (p *Planner) checkRezoning(u *Unit, takesOver bool) error {
	have, want := u.Have, u.Want
	if have.ZoneTargets == nil || len(have.Unread) > 0 || want.Zonal() || want.Group.Size == nil || u.Now == 0 || p.LeavesMachines(want.Group) {
		return nil
	}
	added, dropped := slicesx.Without(want.Zones, have.Zones), slicesx.Without(have.Zones, want.Zones)
	startsMoreThanASuccessor := len(added)*have.SizeOfNewZone() > max(have.Target, want.Size.Min) && len(added) > len(have.Zones)
	if startsMoreThanASuccessor || takesOver && len(added)+len(dropped) > 0 {
		return u.outgrownByZones()
	}
	return nil
}

// fitsBetterThan reports whether a unit is nearer to the file than its rival. A unit that needs no machine
// replaced wins. distance breaks ties, because a unit that is empty or only lacks a zone also needs none
// replaced, and yet does not match the file.
func (u *Unit) fitsBetterThan(rival *Unit) bool {
	keepsAll := func(u *Unit) bool { return u.Replaced+u.Outdated == 0 }
	if keepsAll(u) != keepsAll(rival) {
		return keepsAll(u)
	}
	return u.distance() < rival.distance()
}

// distance counts the zones that a unit lacks, and its steps that make the platform roll.
func (u *Unit) distance() int {
	lacking := slicesx.Filter(u.Want.Zones, func(zone string) bool { return !slices.Contains(u.Have.Zones, zone) })
	return len(lacking) + len(slicesx.Filter(u.Steps, Step.IsPlatformRoll))
}

// deferHandover leaves every unit that exists as it is.
func (p *Planner) deferHandover(s succession) []*Unit {
	var units []*Unit
	for _, m := range slices.Concat(s.predecessors, s.successors) {
		if m.Have == nil || m.Have.Deleting {
			continue
		}
		want := *s.successors[0].Want
		if want.Size = (fleet.Size{Max: m.Have.Target}); m.Have.Bounds != nil {
			want.Size = *m.Have.Bounds
		}
		u := p.scaled(Match{Group: m.Group, Slot: m.Slot, Want: &want, Have: m.Have}, m.Have.Target)
		u.uses = slices.Concat(m.Have.Uses, m.Have.MachinesUse)
		units = append(units, u)
	}
	deferred := "every other change to it"
	if changes := s.changesOf(s.predecessors[0].Have); len(changes) > 0 {
		deferred += ": " + describe(changes)
	}
	units[0].Deferred, units[0].defersHandover = true, true
	units[0].warn("%s defers the handover from %s, and %s", p.leftBy(), names(s.predecessors), deferred)
	return units
}

func (p *Planner) handOver(s succession) ([]*Unit, error) {
	h, state := &Handover{perZoneSize: p.Differ.Capabilities().PerZoneSize, doubled: s.doubled}, HandoverState{}
	for _, m := range s.predecessors {
		u, err := p.unit(m, nil)
		if err != nil {
			return nil, err
		}
		h.From, state.From = append(h.From, u), append(state.From, m.Have)
	}
	for i := range s.successors {
		s.successors[i].ZoneShares = nil // the handover sizes it
	}
	for _, m := range s.successors {
		h.To, state.To = append(h.To, &Unit{Match: m}), append(state.To, m.Have)
	}
	sizes := h.Size(state)
	h.bothHaveGrown = sizes.Added > 0
	for i, m := range s.successors {
		u, err := p.unit(m, sizes.Takeover(i, state.From))
		if err != nil {
			return nil, err
		}
		u.wordTakeover(s.predecessors)
		h.To[i] = u
	}
	lost := sizes.Lost
	for _, u := range h.From {
		u.Lost = min(lost, u.Now)
		u.Replaced, lost = u.Now-u.Lost, lost-u.Lost
		changes := append(s.changesOf(u.Have), cloud.Change{Field: "unit", From: u.Name(), To: names(s.successors)})
		u.addStep(cloud.Edit{Action: cloud.Handover, Resource: u.Resource, Changes: changes}, s.reason())
	}
	if g := s.successors[0].Want.Group; !g.Surges() && g.Role != fleet.ControlPlane && sizes.Needed > 0 {
		h.To[0].warn("a handover runs old and new machines side by side, whatever rollout.maxSurge says, so it needs room for %d more", sizes.Needed)
	}
	units := slices.Concat(h.To, h.From)
	for _, u := range units {
		u.Handover = h
	}
	return units, nil
}

// wordTakeover rewrites a successor's create step to show its starting size and its predecessors.
func (u *Unit) wordTakeover(predecessors []Match) {
	for i, step := range u.Steps {
		if step.Action == cloud.Create && step.Resource == u.Resource {
			others := slices.DeleteFunc(slices.Clone(step.Changes), func(c cloud.Change) bool { return c.Field == cloud.FieldSize })
			u.Steps[i].Changes = append([]cloud.Change{{Field: cloud.FieldSize, To: strconv.Itoa(u.Target)}}, others...)
			u.Steps[i].Reason = Reason{CauseHandover, "it takes over from " + names(predecessors)}
		}
	}
}

func names(units []Match) string {
	list := make([]string, len(units))
	for i, m := range units {
		list[i] = m.Name()
	}
	return strings.Join(list, ", ")
}

func (s succession) reason() Reason {
	want, why := s.successors[0].Want, reasonSuperseded.Why
	if want.Rezones {
		why = "the platform cannot move it between zones in place, so the machines of all zones are replaced; " + why
	}
	return Reason{CauseHandover, why + describeSoak(want.Group)}
}
