package compute

import (
	"time"

	"github.com/drover-project/drover/internal/sandbox/sim"
)

func (s *Service) simUnit(g *group) sim.Unit {
	unit := sim.Unit{
		Platform: "gce", Name: g.Ref.name, Target: g.targetSize(), Machines: s.simMachines(g),
		Template: linked(g.Spec.InstanceTemplate).name, Notes: g.portNames(), Deleting: g.Deleting, TargetByZone: map[string]int{},
	}
	load := g.load()
	for _, zone := range g.zones() {
		unit.TargetByZone[zone] = load[zone]
	}
	if a := s.autoscalerOf[g.Ref]; a != nil {
		_, unit.Max = a.bounds()
	}
	for _, service := range s.servicesOf(g) {
		unit.Balancers = append(unit.Balancers, service.Ref.name)
	}
	return unit
}

func (g *group) portNames() (names []string) {
	for _, port := range g.Spec.NamedPorts {
		names = append(names, port.Name)
	}
	return names
}

// simMachines leaves out the machines that are only planned.
func (s *Service) simMachines(g *group) []sim.Machine {
	machines := []sim.Machine{}
	for _, m := range g.Machines {
		if m.exists() {
			machines = append(machines, s.simMachine(m))
		}
	}
	return machines
}

func (s *Service) simMachine(m *machine) sim.Machine {
	var passes time.Time
	for _, service := range s.servicesOf(m.group) {
		if at := s.world.PassesAt(m.Since, service.joined(m.group)); m.Status == statusRunning && !m.NeverServes && at.After(passes) {
			passes = at
		}
	}
	return sim.Machine{
		Passes: passes,
		ID:     m.ID.String(), Zone: m.zone(), Type: m.Type, Spot: m.Spot, Running: m.Status == statusRunning,
		Name: m.Ref.name, Template: m.Template.name, Since: m.Since, Extra: m.Replaces != "",
	}
}

// reportDeparture calls World.Departed, unless the machine is only planned or its departure has already been reported.
// Call it before changing the machine's action or status.
func (s *Service) reportDeparture(m *machine, why sim.Cause) {
	if s.world.Departed != nil && m.exists() && !m.isLeaving() && (m.Action != actionRecreating || m.Status != statusRunning) {
		s.world.Departed(sim.Departure{At: s.now, Group: m.group.Ref.name, Machine: s.simMachine(m), Cause: why})
	}
}
