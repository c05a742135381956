package compute

import (
	"cmp"
	"fmt"
	"net/http"
	"regexp"
	"slices"
	"strings"
	"sync"

	"github.com/drover-project/drover/internal/sandbox/google/wire"
)

const maxBaseName = 58

var baseNamePattern = sync.OnceValue(func() *regexp.Regexp { return regexp.MustCompile(`^[a-z]([-a-z0-9]{0,57}|[-a-z0-9]{0,51}-#{1,10})$`) })

// completeSpec validates a new spec for g and fills in the server's defaults. g still holds the old spec, which is empty
// for a new group.
func (s *Service) completeSpec(g *group, spec *groupSpec) error {
	if spec.TargetSize == nil {
		return required("resource.targetSize")
	}
	spec.BaseInstanceName = cmp.Or(spec.BaseInstanceName, g.Ref.name[:min(len(g.Ref.name), maxBaseName)])
	if !baseNamePattern().MatchString(spec.BaseInstanceName) {
		return invalid("resource.baseInstanceName", spec.BaseInstanceName, "Must be a match of regex '[a-z][-a-z0-9]{0,57}'")
	}
	if spec.TargetStoppedSize != 0 || spec.TargetSuspendedSize != 0 {
		return refusal(http.StatusBadRequest, "badRequest", "The drover sandbox has no stopped or suspended machines.")
	}
	spec.dropEmptyPolicies()
	spec.ListManagedInstancesResults = cmp.Or(spec.ListManagedInstancesResults, "PAGELESS")
	spec.StandbyPolicy.Mode = cmp.Or(spec.StandbyPolicy.Mode, "MANUAL")
	spec.TargetSizePolicy.Mode = cmp.Or(spec.TargetSizePolicy.Mode, "INDIVIDUAL")
	// The order matters: each step relies on the defaults that earlier steps fill in.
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
