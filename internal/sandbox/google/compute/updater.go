package compute

import (
	"cmp"
	"slices"

	"github.com/drover-project/drover/internal/sandbox/google/wire"
	"github.com/drover-project/drover/internal/sandbox/sim"
)

// disruption is what an update does to a machine.
type disruption string

const (
	disruptNone    disruption = "NONE"
	disruptRefresh disruption = "REFRESH"
	disruptRestart disruption = "RESTART"
	disruptReplace disruption = "REPLACE"
)

var disruptions = []disruption{disruptNone, disruptRefresh, disruptRestart, disruptReplace}

func (d disruption) exceeds(other disruption) bool {
	return slices.Index(disruptions, d) > slices.Index(disruptions, other)
}

func (d disruption) atLeast(floor disruption) disruption {
	if floor.exceeds(d) {
		return floor
	}
	return d
}

func checkDisruptions(field string, floor, ceiling disruption) error {
	err := firstError(oneOf(field+"minimalAction", floor, disruptions...), oneOf(field+"mostDisruptiveAllowedAction", ceiling, disruptions...))
	if err == nil && ceiling != "" && floor.exceeds(ceiling) {
		return invalid(field+"minimalAction", floor, "Must not be more disruptive than mostDisruptiveAllowedAction.")
	}
	return err
}

// Budget limits how many machines a roll has in flight.
type Budget struct {
	Surge       int `json:"surge"`
	Unavailable int `json:"unavailable"`
}

func (g *group) policyBudget() Budget {
	p := g.Spec.UpdatePolicy
	return Budget{Surge: p.MaxSurge.roundedUp(g.targetSize()), Unavailable: p.MaxUnavailable.roundedDown(g.targetSize())}
}

func (g *group) isRolling() bool { return g.Roll != nil || g.Spec.UpdatePolicy.Type == proactive }

// disruptionOf returns the least disruptive action that can carry out an update.
func (s *Service) disruptionOf(u update) disruption {
	m := u.machine
	need := disruptNone
	if m.ConfigRevision != m.group.ConfigRevision {
		need = disruptRefresh
	}
	if m.Template.link() == u.to.InstanceTemplate {
		return need
	}
	from, to := s.properties(m.Template), s.properties(linked(u.to.InstanceTemplate))
	need = disruptRefresh
	if from.MachineType != to.MachineType {
		need = disruptRestart
	}
	for _, p := range []*instanceProperties{&from, &to} {
		p.MachineType, p.Metadata, p.Labels, p.Tags, p.Disks = "", nil, nil, nil, p.Disks[:min(len(p.Disks), 1)]
	}
	if !wire.Same(from, to) {
		return disruptReplace
	}
	return need
}

// applyUpdate refreshes, restarts or recreates a machine. The machine keeps its name.
func (s *Service) applyUpdate(u update, how disruption, why sim.Cause) {
	m := u.machine
	m.assign(u.to)
	switch {
	case !m.exists():
	case how == disruptReplace:
		s.recreate(m, why)
	case how == disruptRestart:
		if !m.Flexible {
			m.Type = s.properties(m.Template).MachineType
		}
		m.Action, m.Status, m.Due = actionRestarting, statusStaging, s.after(m.group, s.startDelay())
	case how == disruptRefresh && m.Action == actionNone:
		m.Action, m.Due = actionRefreshing, s.after(m.group, s.attemptDelay())
	}
}

// retargetPlanned moves planned machines to the group's current template, so that fixing the template unblocks a stalled
// group. This behaviour is a guess.
func (s *Service) retargetPlanned(g *group) {
	for _, u := range g.pendingUpdates() {
		if m := u.machine; !m.exists() && (m.Action == actionCreating || g.isRolling()) {
			m.assign(u.to)
		}
	}
	s.settleSurges(g)
}

// settleSurges retires each old machine whose surge machine is available. It cancels a surge machine if the old one is
// already leaving. It also cancels one that is still only planned, if the roll has stopped or the two would be identical.
func (s *Service) settleSurges(g *group) {
	for _, m := range g.Machines {
		if m.Replaces == "" {
			continue
		}
		old := g.machineNamed(m.Replaces)
		switch {
		case old == nil || old.isLeaving():
			s.retire(m, actionDeleting, sim.Updated)
		case m.isAvailable():
			m.Replaces = ""
			s.rollAway(old)
		case m.exists():
		case !g.isRolling(), m.Template == old.Template && m.VersionName == old.VersionName && m.ConfigRevision == old.ConfigRevision:
			s.retire(m, actionDeleting, sim.Updated)
		}
	}
}

// roll is the proactive updater. It starts as many updates as its budget allows.
func (s *Service) roll(g *group) {
	if !g.isRolling() {
		return
	}
	policy, left := g.Spec.UpdatePolicy, g.policyBudget()
	if g.Roll != nil {
		left = *g.Roll
	}
	mustSurge := left.Unavailable == 0
	for _, m := range g.Machines {
		if m.Replaces != "" || (m.Action == actionDeleting && m.exists()) {
			left.Surge--
		} else if !m.isLeaving() && !m.isAvailable() {
			left.Unavailable--
		}
	}
	for _, u := range g.pendingUpdates() {
		m := u.machine
		if m.Action != actionNone {
			continue
		}
		how := s.disruptionOf(u).atLeast(policy.MinimalAction)
		substitutes := policy.ReplacementMethod == "SUBSTITUTE" && (how == disruptReplace || mustSurge)
		switch {
		case how.exceeds(cmp.Or(policy.MostDisruptiveAllowedAction, disruptReplace)):
		case !how.exceeds(disruptRefresh):
			s.applyUpdate(u, how, sim.Updated)
		case substitutes && left.Surge > 0:
			left.Surge--
			s.substitute(u).Replaces = m.Ref.name
		case left.Unavailable <= 0:
		case substitutes:
			left.Unavailable--
			s.substitute(u)
			s.rollAway(m)
		default:
			left.Unavailable--
			s.applyUpdate(u, how, sim.Updated)
		}
	}
}

// substitute plans a machine's replacement. The replacement stays in the same zone, even during a stockout.
func (s *Service) substitute(u update) *machine {
	m := s.plan(u.machine.group, "", u.machine.zone())
	m.assign(u.to)
	m.Pinned = true
	return m
}
