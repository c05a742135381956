package gce

import (
	"slices"

	"google.golang.org/api/compute/v1"

	"github.com/drover-project/drover/internal/cloud"
	"github.com/drover-project/drover/internal/cloud/doc"
	"github.com/drover-project/drover/internal/cloud/google"
	"github.com/drover-project/drover/internal/layout"
	"github.com/drover-project/drover/internal/ptr"
)

// What a successor takes from its predecessors. It is all written on the
// successor before any of them goes, and its mark says whether they were adopted.

// keepsOwn reports whether a MIG keeps the settings that the file leaves out.
func keepsOwn(want *layout.Unit, u *cloud.Unit) bool {
	return !u.IsMarkedFor(want.Group) || descendsFromAdopted(markTextOf(recordOf(u).mig))
}

// keptSettings returns what a MIG has where the file is silent, or nil if that
// is drover's defaults. inherits means that it is a new MIG and they are inherited.
func keptSettings(want *layout.Unit, have *cloud.Unit, predecessors []*cloud.Unit, originals *doc.Originals) (kept *migSettings, inherits bool) {
	var s migSettings
	switch {
	case have != nil && keepsOwn(want, have):
		s = settingsOf(recordOf(have).mig).asAdopted(originals)
	case have == nil && len(predecessors) > 0 && keepsOwn(want, predecessors[0]):
		if s, inherits = settingsOf(recordOf(predecessors[0]).mig).asAdopted(originals), true; want.Zonal() {
			s.shape, s.redistribute, s.repairChangesZone, s.machineTypes = "", false, false, nil
		}
	default:
		return nil, false
	}
	// Named ports take a call of their own, after the MIG is made.
	lacksPorts := inherits || !want.Adopted && len(s.namedPorts) == 0
	for _, u := range predecessors {
		theirs := settingsOf(recordOf(u).mig).asAdopted(originalsOf(want, u, nil))
		for _, port := range theirs.namedPorts {
			if lacksPorts && !slices.ContainsFunc(s.namedPorts, func(p *compute.NamedPort) bool { return p.Name == port.Name && p.Port == port.Port }) {
				s.namedPorts = append(s.namedPorts, port)
			}
		}
		if inherits {
			s.targetPools = slices.Concat(s.targetPools, lacking(s.targetPools, theirs.targetPools))
		}
	}
	return &s, inherits
}

// lacking returns those of the others that are not among the links.
func lacking(links, others []string) []string {
	return slices.DeleteFunc(slices.Clone(others), func(other string) bool {
		return slices.ContainsFunc(links, func(link string) bool { return google.SameLink(link, other) })
	})
}

// scalerToInherit returns the autoscaler that a successor's starts as a copy of, if any.
func (p *Provider) scalerToInherit(want *layout.Unit, predecessors []*cloud.Unit) *compute.Autoscaler {
	for _, u := range predecessors {
		scaler := recordOf(u).scaler
		if scaler != nil && p.mayChange(scaler, u) && (want.Group.Autoscaler != nil || !p.followsFile(scaler, want.Group)) {
			return scaler
		}
	}
	return nil
}

// inherit gives a new MIG the settings of another that drover does not model.
func inherit(mig, old *compute.InstanceGroupManager, plan unitPlan) {
	mig.AllInstancesConfig, mig.ResourcePolicies = old.AllInstancesConfig, old.ResourcePolicies
	mig.ListManagedInstancesResults, mig.StandbyPolicy, mig.TargetSizePolicy = old.ListManagedInstancesResults, old.StandbyPolicy, old.TargetSizePolicy
	was := settingsOf(old)
	if len(was.machineTypes) > 0 && slices.Equal(was.machineTypes, plan.to.machineTypes) {
		mig.InstanceFlexibilityPolicy = old.InstanceFlexibilityPolicy
	}

	repairs, theirs := ptr.Deref(mig.InstanceLifecyclePolicy), ptr.Deref(old.InstanceLifecyclePolicy)
	repairs.DefaultActionOnFailure, repairs.OnFailedHealthCheck = theirs.DefaultActionOnFailure, theirs.OnFailedHealthCheck
	if !was.repairChangesZone && !plan.to.repairChangesZone {
		repairs.ForceUpdateOnRepair = theirs.ForceUpdateOnRepair
	}
	mig.InstanceLifecyclePolicy = &repairs

	if updates := restingUpdater(old); updates.surge.count+updates.unavailable.count > 0 {
		updates.on = updates.on && len(plan.to.machineTypes) == 0
		redistribution := ptr.Deref(mig.UpdatePolicy).InstanceRedistributionType
		mig.UpdatePolicy = updates.request(int(mig.TargetSize), max(len(ptr.Deref(mig.DistributionPolicy).Zones), 1))
		mig.UpdatePolicy.InstanceRedistributionType = redistribution
	}
}
