package gce

import (
	"strings"

	"google.golang.org/api/compute/v1"

	"github.com/drover-project/drover/internal/cloud"
	"github.com/drover-project/drover/internal/cloud/doc"
	"github.com/drover-project/drover/internal/fleet"
	"github.com/drover-project/drover/internal/ptr"
	"github.com/drover-project/drover/internal/slicesx"
)

// groupRaw are the fields of a MIG that have no key of their own in the fleet file, and are set through gce.groupRaw.
var groupRaw = doc.Settings{Name: "group"}

var migDefaults = doc.Defaults{
	"defaultActionOnFailure": "REPAIR", "onFailedHealthCheck": "DEFAULT_ACTION", "listManagedInstancesResults": "PAGELESS",
	"mode": "MANUAL", "initialDelaySec": "0", "targetStoppedSize": "0", "targetSuspendedSize": "0",
}

// ownMIGFields may not appear in gce.groupRaw. Each has its own key, is used by drover to roll or mark the MIG, or is set by Google.
var ownMIGFields = strings.Fields(`name description baseInstanceName instanceTemplate versions targetSize targetPools namedPorts
autoHealingPolicies distributionPolicy instanceFlexibilityPolicy updatePolicy statefulPolicy
instanceLifecyclePolicy.onRepair instanceLifecyclePolicy.forceUpdateOnRepair
creationTimestamp currentActions fingerprint id instanceGroup kind region zone satisfiesPzi satisfiesPzs selfLink status`)

// GroupPatch returns a group's gce.groupRaw. r may be nil once the fleet has been validated.
func GroupPatch(g *fleet.Group, r *fleet.Report) *doc.Node {
	return doc.Conform[compute.InstanceGroupManager](g.GCE.GroupRaw, g.Source.At("gce", "groupRaw"), r)
}

func liveMIG(mig *compute.InstanceGroupManager) *doc.Node {
	live, _ := doc.From(new(ptr.Deref(mig))) // the client's types always encode
	return migDefaults.Live(live)
}

// planGroupRaw lays gce.groupRaw over mig. For a MIG that does not exist yet, mig is its first predecessor, or nil.
func planGroupRaw(g *fleet.Group, mig *compute.InstanceGroupManager, originals *doc.Originals) doc.Layer {
	if g.GCE.GroupRaw == nil && len(groupRaw.Noted(originals)) == 0 {
		return doc.Layer{} // the common case, which need not encode the MIG
	}
	return groupRaw.Lay(originals, liveMIG(mig), migDefaults.Drop(GroupPatch(g, nil)))
}

func groupRawChanges(layer doc.Layer) []cloud.Change {
	return slicesx.Map(layer.Differences, func(d doc.Difference) cloud.Change {
		if strings.Contains(d.Path, ".metadata.") {
			return cloud.MetadataChange("groupRaw."+d.Path, d.From, d.To)
		}
		return cloud.Change{Field: "groupRaw." + d.Path, From: d.From, To: d.To}
	})
}

func describeGroupRaw(d *cloud.Description, mig *compute.InstanceGroupManager, wording cloud.Wording) {
	rest := liveMIG(mig)
	for _, field := range ownMIGFields {
		rest.Take(strings.Split(field, ".")...)
	}
	rest.Get("targetSizePolicy").TakeIf("mode", "INDIVIDUAL")
	if properties := rest.Get("allInstancesConfig", "properties"); properties.Get("metadata") != nil {
		properties.Set(doc.Map(d.Metadata("gce.groupRaw.allInstancesConfig.properties.metadata", properties.Take("metadata").Labels(), wording)), "metadata")
	}
	d.GCE.GroupRaw = rest.Raw()
}
