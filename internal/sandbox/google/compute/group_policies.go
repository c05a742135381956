package compute

import (
	"cmp"
	"maps"
	"slices"
	"strings"

	"github.com/drover-project/drover/internal/sandbox/google/wire"
)

const minSizeForPercent = 10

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
