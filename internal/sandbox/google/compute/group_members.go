package compute

import (
	"cmp"
	"fmt"
	"net/http"
	"slices"

	"github.com/drover-project/drover/internal/sandbox/google/wire"
	"github.com/drover-project/drover/internal/sandbox/sim"
)

// The methods that act on named machines of a group.

const maxInstancesPerRequest = 1000

type instancesRequest struct {
	Instances []string `json:"instances"`
}

// members finds the machines that links name. If a link names no current member, the request is accepted but its operation
// fails. With skipStrangers, such links are ignored.
func (g *group) members(links []string, skipStrangers bool) ([]*machine, error) {
	if len(links) == 0 {
		return nil, required("resource.instances")
	}
	if len(links) > maxInstancesPerRequest {
		return nil, invalid("resource.instances", len(links), "At most 1000 instances can be named.")
	}
	var found []*machine
	for i, link := range links {
		field := fmt.Sprintf("resource.instances[%d]", i)
		r, err := g.Ref.resolve(field, link, kindInstance)
		if err != nil {
			return nil, err
		}
		switch m := g.machineNamed(r.name); {
		case m != nil && m.Ref == r && !m.isLeaving():
			if !slices.Contains(found, m) {
				found = append(found, m)
			}
		case !skipStrangers:
			why := invalid(field, link, fmt.Sprintf("The instance is not a member of '%s', or is already being deleted or abandoned.", g.Ref.name))
			return nil, &failure{http.StatusBadRequest, problem{"INVALID_FIELD_VALUE", why.Error()}}
		}
	}
	return found, nil
}

func (g *group) machineNamed(name string) *machine {
	for _, m := range g.Machines {
		if m.Ref.name == name {
			return m
		}
	}
	return nil
}

func (s *Service) createInstances(g *group, req request) error {
	body, err := wire.Decode[struct {
		Instances []struct {
			Name           string      `json:"name"`
			PreservedState wire.Opaque `json:"preservedState"`
			Fingerprint    string      `json:"fingerprint"`
			Status         string      `json:"status"`
		} `json:"instances"`
	}](req.body)
	switch {
	case err != nil:
		return err
	case len(body.Instances) == 0:
		return required("resource.instances")
	case s.activeAutoscaler(g) != nil:
		return conditionNotMet("Instances cannot be created by name in an autoscaled managed instance group. Remove the autoscaler or set its mode to OFF.")
	case g.Spec.UpdatePolicy.Type == proactive:
		return conditionNotMet("Instances can be created by name only if the update policy is OPPORTUNISTIC.")
	case g.Spec.UpdatePolicy.InstanceRedistributionType == proactive:
		return conditionNotMet("Instances can be created by name in a regional managed instance group only if instance redistribution is NONE.")
	}
	size := g.targetSize() + len(body.Instances)
	if err := g.checkSize("resource.targetSize", size); err != nil {
		return err
	}
	taken := map[string]ref{}
	for _, m := range g.Machines {
		taken[m.Ref.name] = m.Ref
	}
	for i, config := range body.Instances {
		field := fmt.Sprintf("resource.instances[%d].", i)
		if err := checkName(field+"name", config.Name); err != nil {
			return err
		}
		if !wire.IsEmpty(config.PreservedState) {
			return invalid(field+"preservedState", config.Name, "The drover sandbox keeps no state for single instances.")
		}
		if r, ok := taken[config.Name]; ok {
			return alreadyExists(r)
		}
		taken[config.Name] = g.instanceRef(g.zones()[0], config.Name)
	}
	load := g.load()
	for _, config := range body.Instances {
		s.plan(g, config.Name, g.pickZone(load))
	}
	s.setTargetSize(g, size)
	return nil
}

func (s *Service) deleteInstances(g *group, req request) error {
	body, err := wire.Decode[struct {
		instancesRequest
		SkipInstancesOnValidationError bool `json:"skipInstancesOnValidationError"`
	}](req.body)
	if err != nil {
		return err
	}
	return s.dismiss(g, body.Instances, body.SkipInstancesOnValidationError, actionDeleting)
}

func (s *Service) abandonInstances(g *group, req request) error {
	body, err := wire.Decode[instancesRequest](req.body)
	if err != nil {
		return err
	}
	return s.dismiss(g, body.Instances, false, actionAbandoning)
}

// dismiss deletes or abandons machines, and lowers the group's target size by their number.
func (s *Service) dismiss(g *group, links []string, skipStrangers bool, how action) error {
	machines, err := g.members(links, skipStrangers)
	if err != nil {
		return err
	}
	for _, m := range machines {
		s.retire(m, how, sim.Ordered)
	}
	s.setTargetSize(g, max(g.targetSize()-len(machines), 0))
	return nil
}

func (s *Service) recreateInstances(g *group, req request) error {
	body, err := wire.Decode[instancesRequest](req.body)
	if err != nil {
		return err
	}
	machines, err := g.members(body.Instances, false)
	if err != nil {
		return err
	}
	for _, u := range g.updatesFor(machines) {
		s.applyUpdate(u, disruptReplace, sim.Ordered)
	}
	return nil
}

func (s *Service) applyUpdates(g *group, req request) error {
	body, err := wire.Decode[struct {
		instancesRequest
		AllInstances                bool       `json:"allInstances"`
		MinimalAction               disruption `json:"minimalAction"`
		MostDisruptiveAllowedAction disruption `json:"mostDisruptiveAllowedAction"`
	}](req.body)
	if err != nil {
		return err
	}
	if err := checkDisruptions("resource.", body.MinimalAction, body.MostDisruptiveAllowedAction); err != nil {
		return err
	}
	machines := g.staying()
	if !body.AllInstances {
		if machines, err = g.members(body.Instances, false); err != nil {
			return err
		}
	} else if len(body.Instances) > 0 {
		return invalid("resource.allInstances", true, "Name instances or set allInstances, not both.")
	}
	updates, ceiling := g.updatesFor(machines), cmp.Or(body.MostDisruptiveAllowedAction, disruptReplace)
	for _, u := range updates {
		if need := s.disruptionOf(u); need.exceeds(ceiling) {
			message := fmt.Sprintf("Updating '%s' needs %s, but at most %s is allowed.", u.machine.Ref.name, need, ceiling)
			return &failure{http.StatusPreconditionFailed, problem{"CONDITION_NOT_MET", message}}
		}
	}
	for _, u := range updates {
		s.applyUpdate(u, s.disruptionOf(u).atLeast(body.MinimalAction), sim.Ordered)
	}
	return nil
}
