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

// shrink carries out a loss. Where it matters which machines go, it first removes them by name. It then
// sends the step that lowers the size.
type shrink struct {
	Unit
	fresh *plan.Unit
	v     View
	m     *UnitMemory
}

type shrinkMemory struct {
	// deferred means that the loss waits for a roll, and rolled that this roll has ended. keep is the size after the loss,
	// so the roll need replace only that many machines.
	deferred, rolled bool
	keep             int
	// unplanned means that the plan showed no loss, but the unit has since grown so that there is one.
	unplanned bool
	// started counts the machines that this run's own steps have added. Removing them again is no loss. grewFrom is the unit
	// before the last such step, and is set until noteGrowth has counted that step's machines.
	started  int
	grewFrom *cloud.Unit
}

// noteGrowth counts the machines that the last step has added, in s.started. It reports whether that step
// was of a kind that adds machines.
func (s *shrinkMemory) noteGrowth(fresh *plan.Unit) bool {
	if s.grewFrom == nil {
		return false
	}
	// The target shows machines that are not listed yet.
	s.started += max(fresh.Now-s.grewFrom.Machines(), ptr.Deref(fresh.Have).Target-s.grewFrom.Target, 0)
	s.grewFrom = nil
	return true
}

// loss returns how many machines the unit will have lost in total once its steps are done.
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
		// Uncordon the nodes that this run began to drain, because their pods may have nowhere else to go.
		stop.Marks = s.cordon(victims, false)
		return stop
	}
	if ok, stop := s.checkMoveNote(s.v, s.m); !ok && len(victims) > 0 {
		return stop
	}
	if wait := s.awaitNewMachines(victims); wait != nil {
		return Decision{Wait: wait, Marks: s.cordon(victims, false)}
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
	// The gate refuses a request that names more machines than the approved loss. The victims can exceed that number,
	// because they may include machines that this run has started.
	r.Empty = slicesx.First(r.Empty, max(write.Loss, 1))
	d := r.Decide(s.v, remove)
	d.Marks = s.cordon(victims, s.fresh.Drained)
	if _, blocked := errors.AsType[*nodes.BlockedError](d.Err); blocked {
		d.Err = fmt.Errorf("%w; --no-drain removes the machines with their pods", d.Err)
	}
	return d
}

// awaitNewMachines holds back the loss that follows a roll while a new machine that is to stay does not serve. The loss would
// fall on that machine first, and an old one would stay in its place. Or, if each zone shrinks by itself, the loss would fall on
// a healthy machine that the unit cannot yet spare.
func (s shrink) awaitNewMachines(victims []cloud.Machine) *Wait {
	keep := s.m.shrink.keep
	if !s.m.shrink.rolled {
		if !slices.ContainsFunc(s.m.Written, plan.Step.IsPlatformRoll) || s.Replaced == 0 {
			return nil
		}
		keep = s.fresh.Target // the platform has done the roll
	}
	have := s.fresh.Have
	now := rosterOf(s.v, s.m, have)
	costsService := now.old > 0 && now.owed() > 0 || s.fresh.ZoneTargets != nil && slices.ContainsFunc(victims, IsHealthy)
	if !costsService || cloud.TotalWeight(slicesx.Filter(now.current, IsHealthy)) >= keep {
		return nil
	}
	wait := waitForLaunches("it shrinks only once its new machines serve"+whyNotReady(have), have.Problem).Wait
	wait.NewMachines = true
	return wait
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
			// A resize sets one size for all zones, including any zone that a later step drops.
			keeps = s.fresh.SizePerZone()
		}
		zoneHasSpare := s.fresh.ZoneTargets == nil || inZone[m.Zone] > keeps
		if !m.Protected && !m.Detached && m.Size() <= left && zoneHasSpare {
			victims, left = append(victims, m), left-m.Size()
			inZone[m.Zone]--
		}
	}
	return victims
}

// notLeftToCloud returns the victims that must be removed by name even though drover drains nothing. Left
// to itself, the cloud might keep a booting or outdated machine, and end a good one. Among equal machines
// the cloud may pick, by the unit's termination policy.
func (s shrink) notLeftToCloud(victims []cloud.Machine) []cloud.Machine {
	if s.Planner.Differ.Capabilities().DrainsNodes {
		// To remove a node by name would skip the platform's drain, so a healthy one is left to it.
		return slicesx.Filter(victims, isUnhealthy)
	}
	hasCurrent := slices.ContainsFunc(Existing(s.fresh.Have), func(m cloud.Machine) bool { return !m.Outdated })
	return slicesx.Filter(victims, func(m cloud.Machine) bool { return isUnhealthy(m) || m.Outdated && hasCurrent })
}

// cordon cordons all the victims before any is drained, so that no pod moves from one victim to the next. It uncordons a
// node that this run began to drain and now keeps. In a move between zones it uncordons every node that stays, because an
// earlier move in the other direction may have cordoned it. With on false, it only uncordons.
func (s shrink) cordon(victims []cloud.Machine, on bool) []NodeMarks {
	going := namesOf(victims)
	return MarkNodes(s.v, Existing(s.fresh.Have), func(m cloud.Machine, marks nodes.Marks) nodes.Marks {
		if _, begun := s.v.Drains[m.ProviderID]; begun || on && going.has(m) || s.ZoneShares != nil {
			marks.Cordoned = on && going.has(m)
		}
		return marks
	})
}
