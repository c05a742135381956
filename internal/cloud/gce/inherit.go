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

// This file holds what a successor inherits from its predecessors. drover writes all of it on the successor before any
// predecessor is deleted. The successor's mark records whether the predecessors were adopted.

// keepsOwn reports whether a MIG keeps the settings that the file leaves out.
func keepsOwn(want *layout.Unit, u *cloud.Unit) bool {
	return !u.IsMarkedFor(want.Group) || descendsFromAdopted(markTextOf(recordOf(u).mig))
}

// keptSettings returns the settings that apply to a MIG where the file sets none, or nil if drover's defaults apply.
// inherits means that the MIG is new and gets these settings from its predecessor.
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
	// Named ports are set by a separate call after the MIG is created, so an existing successor may still lack them.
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

// lacking returns the links in others that are not in links.
func lacking(links, others []string) []string {
	return slices.DeleteFunc(slices.Clone(others), func(other string) bool {
		return slices.ContainsFunc(links, func(link string) bool { return google.SameLink(link, other) })
	})
}

// scalerToInherit returns the predecessor's autoscaler that a successor's autoscaler is copied from, or nil.
func (p *Provider) scalerToInherit(want *layout.Unit, predecessors []*cloud.Unit) *compute.Autoscaler {
	for _, u := range predecessors {
		scaler := recordOf(u).scaler
		if scaler != nil && p.mayChange(scaler, u) && (want.Group.Autoscaler != nil || !p.followsFile(scaler, want.Group)) {
			return scaler
		}
	}
	return nil
}

// inherit copies the settings that drover does not model from old to a new MIG.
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
