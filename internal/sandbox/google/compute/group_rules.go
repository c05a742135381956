package compute

import (
	"cmp"
	"fmt"
	"maps"
	"net/http"
	"regexp"
	"slices"
	"strings"

	"github.com/drover-project/drover/internal/sandbox/google/wire"
)

const (
	maxBaseName       = 58
	minSizeForPercent = 10
)

var baseNamePattern = regexp.MustCompile(`^[a-z]([-a-z0-9]{0,57}|[-a-z0-9]{0,51}-#{1,10})$`)

// completeSpec checks what g is to become and fills in what the server does.
// g itself still holds the old spec, or none if it is new.
func (s *Service) completeSpec(g *group, spec *groupSpec) error {
	if spec.TargetSize == nil {
		return required("resource.targetSize")
	}
	spec.BaseInstanceName = cmp.Or(spec.BaseInstanceName, g.Ref.name[:min(len(g.Ref.name), maxBaseName)])
	if !baseNamePattern.MatchString(spec.BaseInstanceName) {
		return invalid("resource.baseInstanceName", spec.BaseInstanceName, "Must be a match of regex '[a-z][-a-z0-9]{0,57}'")
	}
	if spec.TargetStoppedSize != 0 || spec.TargetSuspendedSize != 0 {
		return refusal(http.StatusBadRequest, "badRequest", "The drover sandbox has no stopped or suspended machines.")
	}
	spec.dropEmptyPolicies()
	spec.ListManagedInstancesResults = cmp.Or(spec.ListManagedInstancesResults, "PAGELESS")
	spec.StandbyPolicy.Mode = cmp.Or(spec.StandbyPolicy.Mode, "MANUAL")
	spec.TargetSizePolicy.Mode = cmp.Or(spec.TargetSizePolicy.Mode, "INDIVIDUAL")
	// In this order: each step relies on the defaults of those before it.
	return firstError(
		g.checkSize("resource.targetSize", *spec.TargetSize),
		oneOf("resource.listManagedInstancesResults", spec.ListManagedInstancesResults, "PAGELESS", "PAGINATED"),
		s.completeVersions(g.Ref, spec),
		spec.completeDistribution(g.Ref),
		spec.completeUpdatePolicy(g),
		spec.checkShape(),
		spec.checkStateful(),
		spec.checkFlexibility(g.Ref),
		spec.completeLifecycle(g.Ref),
		spec.completeAutoHealing(g.Ref),
		completeTargetPools(g.Ref, spec.TargetPools),
		checkNamedPorts(spec.NamedPorts),
	)
}

// dropEmptyPolicies keeps clients from reading back a block that they never meant to set.
func (spec *groupSpec) dropEmptyPolicies() {
	if wire.IsEmpty(spec.ResourcePolicies) {
		spec.ResourcePolicies = nil
	}
	if wire.IsEmpty(spec.StatefulPolicy) {
		spec.StatefulPolicy = nil
	}
	if len(wire.Value(spec.InstanceFlexibilityPolicy).InstanceSelections) == 0 {
		spec.InstanceFlexibilityPolicy = nil
	}
	if p := wire.Value(spec.AllInstancesConfig).Properties; len(p.Labels)+len(p.Metadata) == 0 {
		spec.AllInstancesConfig = nil
	}
}

func (s *Service) completeVersions(r ref, spec *groupSpec) error {
	if len(spec.Versions) == 0 {
		if spec.InstanceTemplate == "" {
			return required("resource.instanceTemplate")
		}
		spec.Versions = []version{{InstanceTemplate: spec.InstanceTemplate}}
	}
	unsized := 0
	for i := range spec.Versions {
		v := &spec.Versions[i]
		t, err := s.usableTemplate(r, v.InstanceTemplate)
		if err != nil {
			return err
		}
		v.InstanceTemplate, v.TargetSize.Calculated = t.Ref.link(), nil
		if err := v.TargetSize.check(fmt.Sprintf("resource.versions[%d].targetSize", i)); err != nil {
			return err
		}
		if !v.TargetSize.isSet() {
			unsized++
			spec.InstanceTemplate = v.InstanceTemplate
		}
	}
	if len(spec.Versions) > 2 || unsized != 1 {
		return invalid("resource.versions", len(spec.Versions), "A group has one or two versions, exactly one of them without a targetSize.")
	}
	return nil
}

func (s *Service) usableTemplate(group ref, link string) (*template, error) {
	const field = "resource.instanceTemplate"
	r, err := group.resolve(field, link, kindTemplate)
	if err != nil {
		return nil, err
	}
	t, err := s.findTemplate(r)
	if err != nil {
		return nil, err
	}
	if t.Ref.isRegional() && t.Ref.region() != group.region() {
		return nil, invalid(field, link, "A regional template must be in the group's region.")
	}
	for _, nic := range t.Properties.NetworkInterfaces {
		if nic.Subnetwork != "" && linked(nic.Subnetwork).region() != group.region() {
			return nil, invalid(field, link, fmt.Sprintf("The subnetwork '%s' is not in the group's region.", nic.Subnetwork))
		}
	}
	if t.isSpot() && t.Properties.Scheduling.InstanceTerminationAction == "DELETE" {
		return nil, invalid(field, link, "Spot virtual machines with termination action set to DELETE cannot be used with Managed Instance Groups.")
	}
	return t, s.checkIdle(t.Ref)
}

func (spec *groupSpec) completeDistribution(r ref) error {
	const field = "resource.distributionPolicy"
	if r.isZonal() {
		if p := wire.Value(spec.DistributionPolicy); len(p.Zones) > 0 || p.TargetShape != "" {
			return invalid(field, p.TargetShape, "Only a regional group has a distribution policy.")
		}
		spec.DistributionPolicy = nil
		return nil
	}
	wire.Default(&spec.DistributionPolicy, distributionPolicy{})
	p := spec.DistributionPolicy
	p.TargetShape = cmp.Or(p.TargetShape, shapeEven)
	for _, entry := range p.Zones {
		if !strings.Contains(entry.Zone, "zones/") {
			return invalid(field+".zones", entry.Zone, "The URL is malformed.")
		}
	}
	zones := zoneNames(p.Zones)
	if len(zones) == 0 {
		zones = wire.DefaultZones(r.region())
	}
	p.Zones = nil
	for i, zone := range slices.Backward(zones) { // Compute does not return them sorted
		if !wire.IsZone(zone) || wire.RegionOf(zone) != r.region() || slices.Contains(zones[:i], zone) {
			return invalid(field+".zones", zone, "Zones must be distinct and in the group's region.")
		}
		p.Zones = append(p.Zones, zoneEntry{Zone: linkRoot + r.inZone(zone).scopePath()})
	}
	return oneOf(field+".targetShape", p.TargetShape, shapeEven, shapeBalanced, shapeAny, shapeSingleZone)
}

func (f fixedOrPercent) check(field string) error {
	switch {
	case f.Fixed != nil && f.Percent != nil:
		return invalid(field, *f.Percent, "Only one of fixed and percent can be set.")
	case wire.Value(f.Fixed) < 0:
		return invalid(field+".fixed", *f.Fixed, "Must be greater than or equal to 0.")
	case wire.Value(f.Percent) < 0 || wire.Value(f.Percent) > 100:
		return invalid(field+".percent", *f.Percent, "Must be between 0 and 100.")
	}
	return nil
}

func (spec *groupSpec) completeUpdatePolicy(g *group) error {
	const field = "resource.updatePolicy."
	p := &spec.UpdatePolicy
	p.Type, p.MinimalAction = cmp.Or(p.Type, "OPPORTUNISTIC"), cmp.Or(p.MinimalAction, disruptReplace)
	p.ReplacementMethod = cmp.Or(p.ReplacementMethod, "SUBSTITUTE")
	zones := max(len(wire.Value(spec.DistributionPolicy).Zones), 1)
	if g.Ref.isRegional() {
		p.InstanceRedistributionType = cmp.Or(p.InstanceRedistributionType, proactive)
	} else if p.InstanceRedistributionType != "" {
		return invalid(field+"instanceRedistributionType", p.InstanceRedistributionType, "Only a regional group redistributes instances.")
	}
	for _, limit := range []struct {
		name       string
		value, old *fixedOrPercent
	}{
		{"maxSurge", &p.MaxSurge, &g.Spec.UpdatePolicy.MaxSurge},
		{"maxUnavailable", &p.MaxUnavailable, &g.Spec.UpdatePolicy.MaxUnavailable},
	} {
		v := limit.value
		v.Calculated = nil
		if !v.isSet() {
			v.Fixed = new(zones)
		}
		if err := v.check(field + limit.name); err != nil {
			return err
		}
		if fixed := wire.Value(v.Fixed); fixed > 0 && fixed < zones {
			return invalid(field+limit.name+".fixed", fixed,
				"Fixed updatePolicy."+limit.name+" for regional managed instance group has to be either 0 or at least equal to the number of zones.")
		}
		if v.Percent != nil && *spec.TargetSize < minSizeForPercent && !wire.Same(v, limit.old) {
			return invalid(field+limit.name+".percent", *v.Percent, "Percent updatePolicy."+limit.name+" needs a group of at least 10 instances.")
		}
	}
	surges := p.MaxSurge.roundedUp(1) > 0
	switch {
	case !surges && p.MaxUnavailable.roundedUp(1) == 0:
		return invalid(field+"maxUnavailable", 0, "maxSurge and maxUnavailable cannot both be 0.")
	case surges && p.ReplacementMethod == "RECREATE":
		return invalid(field+"maxSurge", p.MaxSurge.roundedUp(*spec.TargetSize), "maxSurge must be equal to 0 when replacement method is set to RECREATE")
	}
	return firstError(
		oneOf(field+"type", p.Type, "OPPORTUNISTIC", proactive),
		oneOf(field+"instanceRedistributionType", p.InstanceRedistributionType, "NONE", proactive),
		oneOf(field+"replacementMethod", p.ReplacementMethod, "SUBSTITUTE", "RECREATE"),
		checkDisruptions(field, p.MinimalAction, p.MostDisruptiveAllowedAction),
	)
}

func (spec *groupSpec) checkShape() error {
	const field = "resource.distributionPolicy.targetShape"
	switch shape := spec.shape(); {
	case shape == "" || shape == shapeEven:
	case spec.UpdatePolicy.InstanceRedistributionType == proactive && shape != shapeAny:
		return invalid(field, shape, "This shape needs updatePolicy.instanceRedistributionType NONE.")
	case len(spec.Versions) > 1:
		return invalid(field, shape, "This shape allows only one version.")
	}
	return nil
}

func (spec *groupSpec) checkStateful() error {
	const field = "resource.updatePolicy."
	switch p := spec.UpdatePolicy; {
	case spec.StatefulPolicy == nil:
	case p.InstanceRedistributionType == proactive:
		return invalid(field+"instanceRedistributionType", proactive, "A stateful group cannot redistribute instances.")
	case p.Type == proactive && p.ReplacementMethod != "RECREATE":
		return invalid(field+"replacementMethod", p.ReplacementMethod, "A stateful group is updated only by RECREATE.")
	}
	return nil
}

func (spec *groupSpec) checkFlexibility(r ref) error {
	const field = "resource.instanceFlexibilityPolicy"
	if spec.InstanceFlexibilityPolicy == nil {
		return nil
	}
	switch {
	case r.isZonal():
		return invalid(field, "", "Instance flexibility needs a regional group.")
	case spec.shape() == shapeEven:
		return invalid(field, "", "Instance flexibility does not work with the EVEN shape.")
	case spec.UpdatePolicy.Type == proactive:
		return invalid(field, "", "Instance flexibility does not work with PROACTIVE updates.")
	}
	selections := spec.InstanceFlexibilityPolicy.InstanceSelections
	for _, name := range slices.Sorted(maps.Keys(selections)) {
		typesField := field + ".instanceSelections[" + name + "].machineTypes"
		if len(selections[name].MachineTypes) == 0 {
			return required(typesField)
		}
		for _, machineType := range selections[name].MachineTypes {
			if err := checkName(typesField, machineType); err != nil {
				return err
			}
		}
	}
	return nil
}

func (spec *groupSpec) completeLifecycle(r ref) error {
	const field = "resource.instanceLifecyclePolicy."
	p := &spec.InstanceLifecyclePolicy
	p.ForceUpdateOnRepair = cmp.Or(p.ForceUpdateOnRepair, no)
	p.DefaultActionOnFailure = cmp.Or(p.DefaultActionOnFailure, "REPAIR")
	p.OnFailedHealthCheck = cmp.Or(p.OnFailedHealthCheck, "DEFAULT_ACTION")
	if p.repairChangesZone() {
		const zoneField = field + "onRepair.allowChangingZone"
		switch {
		case r.isZonal() || spec.shape() == shapeEven || spec.shape() == shapeSingleZone:
			return invalid(zoneField, yes, "Repair in another zone needs a regional group with the BALANCED or ANY shape.")
		case p.ForceUpdateOnRepair != yes:
			return invalid(zoneField, yes, "Repair in another zone needs forceUpdateOnRepair YES.")
		case spec.StatefulPolicy != nil:
			return invalid(zoneField, yes, "A stateful group cannot repair in another zone.")
		}
	}
	return firstError(
		oneOf(field+"forceUpdateOnRepair", p.ForceUpdateOnRepair, yes, no),
		oneOf(field+"defaultActionOnFailure", p.DefaultActionOnFailure, "REPAIR", "DO_NOTHING"),
		oneOf(field+"onFailedHealthCheck", p.OnFailedHealthCheck, "DEFAULT_ACTION", "REPAIR", "DO_NOTHING"),
		oneOf(field+"onRepair.allowChangingZone", wire.Value(p.OnRepair).AllowChangingZone, yes, no),
	)
}

func (spec *groupSpec) completeAutoHealing(r ref) error {
	const field = "resource.autoHealingPolicies"
	// An empty policy is how clients remove the one that is there.
	spec.AutoHealingPolicies = slices.DeleteFunc(spec.AutoHealingPolicies, func(p autoHealingPolicy) bool { return p == autoHealingPolicy{} })
	if len(spec.AutoHealingPolicies) > 1 {
		return invalid(field, len(spec.AutoHealingPolicies), "A group has at most one policy.")
	}
	for i, p := range spec.AutoHealingPolicies {
		if delay := wire.Value(p.InitialDelaySec); delay < 0 || delay > 3600 {
			return invalid(field+"[0].initialDelaySec", delay, "Must be between 0 and 3600.")
		}
		if p.HealthCheck == "" {
			continue
		}
		check, ok := parseLink(p.HealthCheck, r.project)
		if !ok || !strings.HasSuffix(strings.ToLower(check.kind), "healthchecks") { // also the legacy HTTP kinds
			return invalid(field+"[0].healthCheck", p.HealthCheck, "The URL is malformed.")
		}
		spec.AutoHealingPolicies[i].HealthCheck = check.link()
	}
	return nil
}

func completeTargetPools(r ref, pools []string) error {
	for i, link := range pools {
		field := fmt.Sprintf("resource.targetPools[%d]", i)
		pool, err := r.resolve(field, link, kindTargetPool)
		if err != nil {
			return err
		}
		if pool.region() != r.region() {
			return invalid(field, link, "A target pool must be in the group's region.")
		}
		pools[i] = pool.link()
	}
	return nil
}
