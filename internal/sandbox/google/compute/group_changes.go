package compute

import (
	"slices"

	"github.com/drover-project/drover/internal/sandbox/google/wire"
)

// checkChange refuses a valid spec that g cannot be changed to.
func (s *Service) checkChange(g *group, spec *groupSpec) error {
	old := &g.Spec
	switch {
	// Guess: description and baseInstanceName are immutable.
	case spec.Description != old.Description:
		return invalid("resource.description", spec.Description, "The description cannot be changed.")
	case spec.BaseInstanceName != old.BaseInstanceName:
		return invalid("resource.baseInstanceName", spec.BaseInstanceName, "The base instance name cannot be changed.")
	case !slices.Equal(spec.NamedPorts, old.NamedPorts):
		return invalid("resource.namedPorts", spec.NamedPorts, "Named ports are changed with setNamedPorts on the instance group.")
	case g.Ref.isRegional() && !slices.Equal(zoneNames(spec.DistributionPolicy.Zones), g.zones()):
		return invalid("resource.distributionPolicy.zones", zoneNames(spec.DistributionPolicy.Zones), "The zones cannot be changed.")
	}
	if spec.UpdatePolicy.InstanceRedistributionType == proactive && old.UpdatePolicy.InstanceRedistributionType != proactive {
		if _, _, even := g.extremeZones(); !even {
			return invalid("resource.updatePolicy.instanceRedistributionType", proactive, "Redistribution can be turned on only when the zones are even.")
		}
	}
	if *spec.TargetSize != g.targetSize() { // a guess: the rule of the resize method applies here too
		if err := s.checkResizable(g); err != nil {
			return err
		}
	}
	if s.activeAutoscaler(g) != nil {
		if err := spec.checkAutoscalable(); err != nil {
			return err
		}
	}
	current := s.properties(linked(old.InstanceTemplate)).NetworkInterfaces
	for _, v := range spec.Versions {
		// Guess: the rule covers every interface, and the number of interfaces too.
		if !slices.EqualFunc(current, s.properties(linked(v.InstanceTemplate)).NetworkInterfaces, sameAttachment) {
			return invalid("resource.instanceTemplate", v.InstanceTemplate, "The template must use the same networks and subnetworks as the group's current one.")
		}
	}
	return nil
}

func sameAttachment(a, b networkInterface) bool { return a.attachment() == b.attachment() }

func (spec *groupSpec) checkAutoscalable() error {
	switch {
	case !wire.IsEmpty(spec.StatefulPolicy):
		return conditionNotMet("A stateful managed instance group cannot be autoscaled.")
	case spec.InstanceLifecyclePolicy.DefaultActionOnFailure == "DO_NOTHING":
		return conditionNotMet("A managed instance group with repairs turned off cannot be autoscaled.")
	}
	return nil
}
