package gce

import (
	"fmt"
	"strings"

	"google.golang.org/api/compute/v1"

	"github.com/drover-project/drover/internal/cloud"
	"github.com/drover-project/drover/internal/cloud/google"
	"github.com/drover-project/drover/internal/ptr"
)

// migPatch is a PATCH body and what it changes. It never holds a size.
type migPatch struct {
	body    *compute.InstanceGroupManager
	changes cloud.Changes
}

// patchTo returns the patch that changes a MIG's settings from one value to another. mig is nil for a new MIG.
func patchTo(mig *compute.InstanceGroupManager, from, to migSettings) migPatch {
	patch := migPatch{body: &compute.InstanceGroupManager{}}
	body, changes := patch.body, &patch.changes
	// For a new MIG every regional flag is sent, since the server's defaults differ.
	flag := func(field string, from, to bool) bool {
		if mig == nil {
			return changes.Add(field, "", fmt.Sprint(to))
		}
		return changes.Add(field, fmt.Sprint(from), fmt.Sprint(to))
	}
	if to.shape != "" {
		if changes.Add("shape", string(from.shape), string(to.shape)) {
			body.DistributionPolicy = &compute.DistributionPolicy{TargetShape: string(to.shape)}
		}
		if flag("redistribute", from.redistribute, to.redistribute) || from.shape != to.shape {
			body.UpdatePolicy = &compute.InstanceGroupManagerUpdatePolicy{InstanceRedistributionType: either(to.redistribute, "PROACTIVE", "NONE")}
		}
		if flag("repairChangesZone", from.repairChangesZone, to.repairChangesZone) {
			answer := either(to.repairChangesZone, "YES", "NO")
			body.InstanceLifecyclePolicy = &compute.InstanceGroupManagerInstanceLifecyclePolicy{
				ForceUpdateOnRepair: answer, OnRepair: &compute.InstanceGroupManagerInstanceLifecyclePolicyOnRepair{AllowChangingZone: answer},
			}
		}
	}
	if changes.Add("machineTypes", strings.Join(from.machineTypes, ", "), strings.Join(to.machineTypes, ", ")) {
		body.InstanceFlexibilityPolicy = flexibility(ptr.Deref(mig).InstanceFlexibilityPolicy, to)
	}
	if google.SameLink(from.healthCheck, to.healthCheck) {
		from.healthCheck = to.healthCheck
	}
	if changes.Add("autoHealing", from.describeHealing(), to.describeHealing()) {
		if body.ForceSendFields = append(body.ForceSendFields, "AutoHealingPolicies"); to.healthCheck != "" {
			body.AutoHealingPolicies = []*compute.InstanceGroupManagerAutoHealingPolicy{{
				HealthCheck: to.healthCheck, InitialDelaySec: int64(to.healingDelay.Seconds()), ForceSendFields: []string{"InitialDelaySec"},
			}}
		}
	}
	if changes.Add("targetPools", describeLinks(from.targetPools), describeLinks(to.targetPools)) {
		body.TargetPools, body.ForceSendFields = to.targetPools, append(body.ForceSendFields, "TargetPools")
	}
	return patch
}

// flexibility ranks the machine types. The selections are a map, which a PATCH
// merges, so each old one is cleared by name.
func flexibility(live *compute.InstanceGroupManagerInstanceFlexibilityPolicy, to migSettings) *compute.InstanceGroupManagerInstanceFlexibilityPolicy {
	policy := &compute.InstanceGroupManagerInstanceFlexibilityPolicy{
		InstanceSelections: map[string]compute.InstanceGroupManagerInstanceFlexibilityPolicyInstanceSelection{},
		ForceSendFields:    []string{"InstanceSelections"},
	}
	type selection = compute.InstanceGroupManagerInstanceFlexibilityPolicyInstanceSelection
	for i, machineType := range to.machineTypes {
		if to.oneRank {
			policy.InstanceSelections["spot"] = selection{MachineTypes: to.machineTypes, Rank: 1}
		} else {
			policy.InstanceSelections[machineType] = selection{MachineTypes: []string{machineType}, Rank: int64(i + 1)}
		}
	}
	for name := range ptr.Deref(live).InstanceSelections {
		if _, stays := policy.InstanceSelections[name]; !stays {
			policy.NullFields = append(policy.NullFields, "InstanceSelections."+name)
		}
	}
	return policy
}

// loosened returns from with the settings switched off that would make Google refuse the change to the new shape.
func loosened(from, to migSettings) migSettings {
	if from.shape != to.shape {
		from.redistribute = from.redistribute && to.redistribute
		from.repairChangesZone = from.repairChangesZone && to.repairChangesZone
		if len(to.machineTypes) == 0 {
			from.machineTypes = nil
		}
	}
	return from
}
