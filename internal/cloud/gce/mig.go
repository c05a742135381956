package gce

import (
	"cmp"
	"fmt"
	"maps"
	"slices"
	"strings"
	"time"

	"google.golang.org/api/compute/v1"

	"github.com/drover-project/drover/internal/cloud/google"
	"github.com/drover-project/drover/internal/fleet"
	"github.com/drover-project/drover/internal/layout"
	"github.com/drover-project/drover/internal/ptr"
)

const defaultHealingDelay = 5 * time.Minute

// migSettings are the fields of a MIG that drover models, normalised.
type migSettings struct {
	// The first four are for regional groups only.
	shape             fleet.Shape
	redistribute      bool
	repairChangesZone bool
	// machineTypes is the instance flexibility list, best first.
	machineTypes []string
	// oneRank gives all the types one rank, so that Google picks among them. For spot it picks the type that is preempted least.
	oneRank bool

	healthCheck  string
	healingDelay time.Duration
	targetPools  []string
	namedPorts   []*compute.NamedPort
}

func settingsOf(mig *compute.InstanceGroupManager) migSettings {
	if mig == nil {
		return migSettings{}
	}
	s := migSettings{targetPools: mig.TargetPools, namedPorts: slices.DeleteFunc(slices.Clone(mig.NamedPorts), google.IsNote)}
	if mig.Region != "" {
		s.shape = cmp.Or(fleet.Shape(ptr.Deref(mig.DistributionPolicy).TargetShape), fleet.ShapeEven)
		s.redistribute = redistributes(mig) && s.shape != fleet.ShapeAny
		s.repairChangesZone = ptr.Deref(ptr.Deref(mig.InstanceLifecyclePolicy).OnRepair).AllowChangingZone == "YES"
	}
	selections := ptr.Deref(mig.InstanceFlexibilityPolicy).InstanceSelections
	for _, name := range slices.SortedFunc(maps.Keys(selections), func(a, b string) int {
		return cmp.Or(cmp.Compare(selections[a].Rank, selections[b].Rank), strings.Compare(a, b))
	}) {
		s.machineTypes = append(s.machineTypes, selections[name].MachineTypes...)
	}
	s.oneRank = len(selections) == 1 && len(s.machineTypes) > 1
	for _, policy := range mig.AutoHealingPolicies {
		if policy.HealthCheck != "" {
			s.healthCheck, s.healingDelay = policy.HealthCheck, time.Duration(policy.InitialDelaySec)*time.Second
		}
	}
	return s
}

func redistributes(mig *compute.InstanceGroupManager) bool {
	return mig.Region != "" && ptr.Deref(mig.UpdatePolicy).InstanceRedistributionType != "NONE"
}

// wantedSettings lays the file's settings over kept, or over drover's defaults if kept is nil.
func wantedSettings(u *layout.Unit, kept *migSettings, regional bool) migSettings {
	options, place := u.Group.GCE, u.Group.Fleet.GCE
	s := ptr.Deref(kept)
	if s.oneRank = u.Spot; regional {
		s.placeMachines(options)
	}
	switch types := u.Group.MachineTypes; {
	case len(types) > 1, len(types) == 1 && slices.Equal(types, s.machineTypes):
		s.machineTypes = types
	case len(types) == 1:
		s.machineTypes = nil
	}
	if healing := options.AutoHealing; healing != nil {
		if s.healthCheck == "" {
			s.healingDelay = defaultHealingDelay
		}
		s.healthCheck = google.Resolve(healing.HealthCheck, google.Link{Project: place.Project, Scope: "global", Kind: "healthChecks"}).String()
		s.healingDelay = healing.InitialDelay.Or(s.healingDelay)
	}
	if options.TargetPools != nil {
		s.targetPools = nil
		for _, pool := range options.TargetPools {
			s.targetPools = append(s.targetPools, google.Resolve(pool, google.Link{Project: place.Project, Scope: "regions/" + place.Region, Kind: "targetPools"}).String())
		}
	}
	if options.NamedPorts != nil {
		s.namedPorts = nil
		for _, port := range options.NamedPorts {
			s.namedPorts = append(s.namedPorts, &compute.NamedPort{Name: port.Name, Port: int64(port.Port)})
		}
	}
	return s
}

func (s *migSettings) placeMachines(options fleet.GCEGroup) {
	adopted := s.shape != ""
	s.shape = cmp.Or(options.Shape, s.shape, fleet.ShapeBalanced)
	s.redistribute = s.shape == fleet.ShapeEven && *cmp.Or(options.Redistribute, &s.redistribute)
	s.repairChangesZone = followsCapacity(s.shape) && *cmp.Or(options.RepairChangesZone, new(s.repairChangesZone || !adopted))
}

// followsCapacity reports whether the shape lets machines go to whichever zone has capacity.
func followsCapacity(shape fleet.Shape) bool {
	return shape == fleet.ShapeBalanced || shape == fleet.ShapeAny
}

func (s migSettings) describeHealing() string {
	if s.healthCheck == "" {
		return ""
	}
	link, _ := google.ParseLink(s.healthCheck) // links are validated, or come from the server
	return fmt.Sprintf("%s after %s", link, s.healingDelay)
}

func (s migSettings) describePorts() string {
	return strings.Join(google.DescribePorts(s.namedPorts), ", ")
}

func describeLinks(links []string) string {
	names := make([]string, len(links))
	for i, link := range links {
		names[i] = short(link)
	}
	slices.Sort(names)
	return strings.Join(slices.Compact(names), ", ")
}

func either[T any](condition bool, yes, no T) T {
	if condition {
		return yes
	}
	return no
}
