package rollout

import (
	"errors"
	"fmt"
	"slices"

	"github.com/drover-project/drover/internal/cloud"
	"github.com/drover-project/drover/internal/nodes"
	"github.com/drover-project/drover/internal/plan"
	"github.com/drover-project/drover/internal/ptr"
	"github.com/drover-project/drover/internal/slicesx"
)

// shrink carries out a loss. It removes by name the machines that the cloud must
// not be left to pick, and then lets the step through that lowers the size.
type shrink struct {
	Unit
	fresh *plan.Unit
	v     View
	m     *UnitMemory
}

type shrinkMemory struct {
	// deferred means that the loss waits for a roll, which need replace only keep
	// machines. rolled is set once that roll has ended.
	deferred, rolled bool
	keep             int
	// unplanned means that the unit has grown into a loss that its plan did not have.
	unplanned bool
	// started counts the machines that this run's own steps have added. To remove
	// them again costs nothing that the plan had. grewFrom is set until they are counted.
	started  int
	grewFrom *cloud.Unit
}

// noteGrowth counts what the last step has started, and reports whether it was one that starts any.
func (s *shrinkMemory) noteGrowth(fresh *plan.Unit) bool {
	if s.grewFrom == nil {
		return false
	}
	// The target shows machines that are not listed yet.
	s.started += max(fresh.Now-s.grewFrom.Machines(), ptr.Deref(fresh.Have).Target-s.grewFrom.Target, 0)
	s.grewFrom = nil
	return true
}

// loss is what the unit will have lost in all.
func (s *shrinkMemory) loss(fresh *plan.Unit, m *UnitMemory) int {
	return max(fresh.Lost+m.removed(Lost)-s.started, 0)
}

func (s shrink) next(write Action) Decision {
	if s.Lost == 0 && !s.m.shrink.unplanned {
		s.m.shrink.unplanned = true
		return Decision{} // the next View has the Nodes and the peers
	}
	if s.v.ClusterErr != nil && s.fresh.Drained {
		return fail(s.v.ClusterErr)
	}
	victims := s.victims(write.Step)
	if ok, stop := s.Peers.check(s.v, true); !ok {
		stop.Marks = s.cordon(victims, false) // their pods may have nowhere else to go
		return stop
	}
	if ok, stop := s.checkMoveNote(s.v, s.m); !ok && len(victims) > 0 {
		return stop
	}
	if (write.Step.DropsZones || s.ZoneShares != nil) && len(victims) > 0 && !s.stayingZonesServe() {
		have := s.fresh.Have
		return waitForLaunches("its nodes stay until the zones that grow run theirs"+whyNotReady(have), have.Problem)
	}
	if !s.fresh.Drained {
		victims = s.notLeftToCloud(victims)
	}
	r := Retire(s.v, s.Resource, victims, s.fresh.Drained)
	remove := s.actionOn(s.v, Remove, Lost, nil)
	remove.Loss = write.Loss
	switch {
	case s.Want == nil && len(r.Empty) == len(victims):
		// A unit that is deleted takes its machines with it.
		d := onceEmpty(write)
		d.Drain = r.Drain
		return d
	case s.Want == nil:
		r.Empty = nil
	case len(victims) == 0:
		return do(write)
	}
	// Machines that this run has started may be among them, and no request may name more than the loss.
	r.Empty = slicesx.First(r.Empty, max(write.Loss, 1))
	d := r.Decide(s.v, remove)
	d.Marks = s.cordon(victims, s.fresh.Drained)
	if _, blocked := errors.AsType[*nodes.BlockedError](d.Err); blocked {
		d.Err = fmt.Errorf("%w; --no-drain removes the machines with their pods", d.Err)
	}
	return d
}

func (s shrink) stayingZonesServe() bool {
	healthy := countByZone(slicesx.Filter(s.fresh.Have.Members, IsHealthy))
	for zone, target := range s.fresh.ZoneTargets {
		if healthy[zone] < target {
			return false
		}
	}
	return true
}

// victims returns the machines that the loss falls on. Protected ones are left to the cloud.
func (s shrink) victims(step plan.Step) []cloud.Machine {
	members := Existing(s.fresh.Have)
	if s.Want == nil {
		return members
	}
	var victims []cloud.Machine
	left, inZone := s.fresh.Lost, countByZone(members)
	for _, m := range RemovalOrder(s.v, s.m, members, members) {
		keeps := s.fresh.ZoneTargets[m.Zone]
		if step.Action == cloud.Resize && !s.fresh.ByZone {
			keeps = s.fresh.SizePerZone() // so does a zone that a later step drops
		}
		zoneHasSpare := s.fresh.ZoneTargets == nil || inZone[m.Zone] > keeps
		if !m.Protected && !m.Detached && m.Size() <= left && zoneHasSpare {
			victims, left = append(victims, m), left-m.Size()
			inZone[m.Zone]--
		}
	}
	return victims
}

// notLeftToCloud returns the victims that matter where drover drains nothing. The
// cloud might keep a machine that is still booting, or an old one, and end one that
// serves. Among like machines it picks, by its owner's termination policy.
func (s shrink) notLeftToCloud(victims []cloud.Machine) []cloud.Machine {
	if s.Planner.Differ.Capabilities().DrainsNodes {
		// To remove a node by name would skip the platform's drain.
		return slicesx.Filter(victims, func(m cloud.Machine) bool { return m.State == cloud.Starting })
	}
	hasCurrent := slices.ContainsFunc(Existing(s.fresh.Have), func(m cloud.Machine) bool { return !m.Outdated })
	return slicesx.Filter(victims, func(m cloud.Machine) bool { return isUnhealthy(m) || m.Outdated && hasCurrent })
}

// cordon has all the victims cordoned before any is drained, so that no pod moves
// from one to the next. A node that this run began to drain and now keeps gets its pods back, as does one that a move the other way has left.
func (s shrink) cordon(victims []cloud.Machine, on bool) []NodeMarks {
	going := namesOf(victims)
	return MarkNodes(s.v, Existing(s.fresh.Have), func(m cloud.Machine, marks nodes.Marks) nodes.Marks {
		if _, begun := s.v.Drains[m.ProviderID]; begun || on && going.has(m) || s.ZoneShares != nil {
			marks.Cordoned = on && going.has(m)
		}
		return marks
	})
}
