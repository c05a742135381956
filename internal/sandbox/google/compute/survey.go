package compute

import "github.com/drover-project/drover/internal/sandbox/sim"

func (s *Service) simUnit(g *group) sim.Unit {
	unit := sim.Unit{
		Platform: "gce", Name: g.Ref.name, Target: g.targetSize(), Machines: g.simMachines(),
		Template: linked(g.Spec.InstanceTemplate).name, Notes: g.portNames(), Deleting: g.Deleting, TargetByZone: map[string]int{},
	}
	load := g.load()
	for _, zone := range g.zones() {
		unit.TargetByZone[zone] = load[zone]
	}
	if a := s.autoscalerOf[g.Ref]; a != nil {
		_, unit.Max = a.bounds()
	}
	for _, service := range s.backends.all() {
		if hasBackend(service.Spec.Backends, g.twin().Ref) {
			unit.Balancers = append(unit.Balancers, service.Ref.name)
		}
	}
	return unit
}

func (g *group) portNames() (names []string) {
	for _, port := range g.Spec.NamedPorts {
		names = append(names, port.Name)
	}
	return names
}

func (g *group) simMachines() []sim.Machine {
	machines := []sim.Machine{}
	for _, m := range g.Machines {
		if m.exists() {
			machines = append(machines, m.simMachine())
		}
	}
	return machines
}

func (m *machine) simMachine() sim.Machine {
	return sim.Machine{
		ID: m.ID.String(), Zone: m.zone(), Type: m.Type, Spot: m.Spot, Running: m.Status == statusRunning,
		Name: m.Ref.name, Template: m.Template.name, Since: m.Since, Extra: m.Replaces != "",
	}
}

// reportDeparture must be called before the machine is changed.
func (s *Service) reportDeparture(m *machine, why sim.Cause) {
	if s.world.Departed != nil && m.exists() && !m.isLeaving() {
		s.world.Departed(sim.Departure{At: s.now, Group: m.group.Ref.name, Machine: m.simMachine(), Cause: why})
	}
}
