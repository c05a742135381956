package compute

import (
	"fmt"
	"strings"
	"time"

	"github.com/drover-project/drover/internal/sandbox/google/wire"
	"github.com/drover-project/drover/internal/sandbox/sim"
)

// action is what a group is doing to a machine.
type action string

const (
	actionNone       action = "NONE"
	actionCreating   action = "CREATING"
	actionRecreating action = "RECREATING"
	actionVerifying  action = "VERIFYING"
	actionRefreshing action = "REFRESHING"
	actionRestarting action = "RESTARTING"
	actionDeleting   action = "DELETING"
	actionAbandoning action = "ABANDONING"

	statusStaging  = "STAGING"
	statusRunning  = "RUNNING"
	statusStopping = "STOPPING"
	statusStopped  = "TERMINATED"
)

// machine is a member of a group, or an abandoned instance. It starts out planned, with no id and no status, and gets both
// when an attempt to create it succeeds.
type machine struct {
	record
	Status string `json:"status,omitempty"`
	Action action `json:"action"`
	// Due is when Action takes its next step.
	Due time.Time `json:"due,omitzero"`
	// Since is when it began to run.
	Since time.Time `json:"since,omitzero"`
	// ReclaimAt is when a preempted machine will stop. It is set only during the notice.
	ReclaimAt time.Time `json:"reclaimAt,omitzero"`
	// DrainEnds is when GKE stops waiting for the pods of a machine that it deletes.
	DrainEnds time.Time `json:"drainEnds,omitzero"`

	Template       ref    `json:"template"`
	VersionName    string `json:"versionName,omitempty"`
	ConfigRevision int    `json:"configRevision,omitempty"`
	Type           string `json:"type,omitempty"`
	Spot           bool   `json:"spot,omitempty"`
	// NeverServes means that it runs, and fails every health check.
	NeverServes bool `json:"neverServes,omitempty"`
	// Flexible says that Type came from an instance selection.
	Flexible bool `json:"flexible,omitempty"`

	// Pinned keeps a planned machine in its zone, even during a stockout.
	Pinned bool `json:"pinned,omitempty"`
	// Replaces is set on a surge machine. It names the old machine, which is deleted once this one is available.
	Replaces  string    `json:"replaces,omitempty"`
	LastError *problem  `json:"lastError,omitempty"`
	LoggedAt  time.Time `json:"loggedAt,omitzero"`

	group *group // nil once abandoned
}

func (m *machine) zone() string    { return m.Ref.location() }
func (m *machine) exists() bool    { return m.ID != 0 }
func (m *machine) isLeaving() bool { return m.Action == actionDeleting || m.Action == actionAbandoning }

func (m *machine) isAvailable() bool {
	return m.Status == statusRunning && m.Action != actionVerifying && m.Action != actionRecreating
}

func (m *machine) runs(v version) bool {
	return m.VersionName == v.Name && m.Template.link() == v.InstanceTemplate
}

func (m *machine) assign(v version) {
	m.Template, m.VersionName, m.ConfigRevision = linked(v.InstanceTemplate), v.Name, m.group.ConfigRevision
}

// BootTime has two parts: the wait before the attempt to create a machine, and the time that the machine takes to start.
func (s *Service) attemptDelay() time.Duration { return s.world.BootTime / 3 }
func (s *Service) startDelay() time.Duration   { return s.world.BootTime - s.attemptDelay() }

// after returns the end of a step that takes d. The step starts now, or when the group's latest operation ends if that is later.
func (s *Service) after(g *group, d time.Duration) time.Time {
	if g.HeldUntil.After(s.now) {
		return g.HeldUntil.Add(d)
	}
	return s.now.Add(d)
}

// retryTime returns when to retry something that failed. Stock cannot change during a catch-up, so a failure in the past
// is not retried before the present.
func (s *Service) retryTime() time.Time {
	if next := s.now.Add(s.world.BootTime); next.After(s.present) {
		return next
	}
	return s.present
}

func (g *group) instanceRef(zone, name string) ref {
	return g.Ref.inZone(zone).ofKind(kindInstance).named(name)
}

// plan adds a planned machine to the group. If name is empty, it generates one.
func (s *Service) plan(g *group, name, zone string) *machine {
	if name == "" {
		name = s.newMachineName(g)
	}
	m := &machine{record: record{Ref: g.instanceRef(zone, name)}, Action: actionCreating, Due: s.after(g, s.attemptDelay()), group: g}
	m.assign(g.mainVersion())
	g.Machines = append(g.Machines, m)
	return m
}

// newMachineName returns the base name with a generated suffix. If the base name ends in #s, the lowest free number
// replaces them instead.
func (s *Service) newMachineName(g *group) string {
	base := g.Spec.BaseInstanceName
	stem := strings.TrimRight(base, "#")
	if stem == base {
		return base + "-" + s.newSuffix()
	}
	for n := 1; ; n++ {
		if name := fmt.Sprintf("%s%0*d", stem, len(base)-len(stem), n); g.machineNamed(name) == nil {
			return name
		}
	}
}

// materialise makes a planned machine exist.
func (s *Service) materialise(m *machine) {
	m.record = s.newRecord(m.Ref)
	m.Status, m.Due = statusStaging, s.now.Add(s.startDelay())
	m.LastError, m.LoggedAt, m.Pinned = nil, time.Time{}, false
	image, startup := s.startupOf(m)
	m.NeverServes = sim.NeverServes(append(startup, image)...)
	s.register(m)
}

func (s *Service) register(m *machine) {
	s.instances.put(m)
	s.machinesInRegion[m.Ref.region()]++
}

// destroy deletes a machine's instance. The machine stays in its group's list.
func (s *Service) destroy(m *machine) {
	if m.exists() {
		s.instances.remove(m.Ref)
		s.machinesInRegion[m.Ref.region()]--
		m.record, m.Status, m.Since, m.ReclaimAt = record{Ref: m.Ref}, "", time.Time{}, time.Time{}
	}
}

// retire starts to delete or abandon a machine.
func (s *Service) retire(m *machine, how action, why sim.Cause) {
	s.reportDeparture(m, why)
	draining := s.drainingTime(m)
	m.Action, m.Replaces, m.Due = how, "", s.after(m.group, max(s.attemptDelay(), draining))
	switch {
	case !m.exists():
		m.Due = s.now
	case how == actionDeleting && draining == 0:
		m.Status = statusStopping
	}
}

// recreate drains a machine, and then rebuilds it with the same name in the same zone.
func (s *Service) recreate(m *machine, why sim.Cause) {
	s.reportDeparture(m, why)
	if draining := s.drainingTime(m); draining > 0 {
		m.Action, m.Due = actionRecreating, s.after(m.group, draining)
		return
	}
	s.rebuild(m)
}

func (s *Service) rebuild(m *machine) {
	s.destroy(m)
	m.Action, m.Pinned, m.Due = actionRecreating, true, s.after(m.group, s.attemptDelay())
}

// repair applies the group's lifecycle policy to a machine that has stopped.
func (s *Service) repair(m *machine) {
	policy := m.group.Spec.InstanceLifecyclePolicy
	if policy.DefaultActionOnFailure == "DO_NOTHING" {
		s.reportDeparture(m, sim.Reclaimed)
		m.Status, m.Action, m.Due = statusStopped, actionNone, time.Time{}
		return
	}
	if policy.ForceUpdateOnRepair == yes {
		m.assign(m.group.updatesFor([]*machine{m})[0].to)
	}
	s.reportDeparture(m, sim.Reclaimed)
	s.rebuild(m)
	m.Pinned = !policy.repairChangesZone()
}

// step advances an existing machine whose Due time has come. It reports whether the machine is still a member of its group.
func (s *Service) step(m *machine) (stays bool) {
	m.Due = time.Time{}
	if m.Status == statusStaging {
		m.Since = s.now
	}
	switch {
	case m.Action == actionDeleting && m.Status == statusRunning && s.awaitsDrain(m):
		m.Due = s.retryTime()
	case m.Action == actionDeleting:
		s.destroy(m)
		return false
	case m.Action == actionAbandoning:
		m.Action, m.Status, m.group = actionNone, statusRunning, nil
		return false
	case m.Action == actionRecreating && m.Status == statusRunning:
		s.rebuild(m)
	case m.Status == statusStaging && m.group.Spec.healthCheck() != "":
		m.Status, m.Action = statusRunning, actionVerifying
		if !m.NeverServes {
			m.Due = s.world.BootedAt(s.now)
		}
	default:
		m.Status, m.Action = statusRunning, actionNone
	}
	return true
}

// simulateMaintenance preempts a spot machine. Any other machine is live-migrated, which has no visible effect.
func (s *Service) simulateMaintenance(req request) (outcome, error) {
	m, err := s.instances.find(req.ref)
	if err != nil {
		return outcome{}, err
	}
	if _, err := wire.Decode[struct{}](req.body); err != nil {
		return outcome{}, err
	}
	target := m.record
	if m.Spot && m.Status == statusRunning && !m.isLeaving() {
		s.preempt(m)
	}
	return outcome{target: target}, nil
}
