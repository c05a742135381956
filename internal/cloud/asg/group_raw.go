package asg

import (
	"bytes"
	"context"
	"maps"

	"github.com/aws/aws-sdk-go-v2/service/autoscaling"

	"github.com/drover-project/drover/internal/cloud/amazon"
	"github.com/drover-project/drover/internal/cloud/doc"
	"github.com/drover-project/drover/internal/fleet"
)

// rawFields are the fields that aws.groupRaw may set, because they have no key of their own. Each has the value that means unset.
var rawFields = doc.Fields{
	"DefaultCooldown": doc.Int(300), "DefaultInstanceWarmup": doc.Int(-1), "MaxInstanceLifetime": doc.Count(0),
	"NewInstancesProtectedFromScaleIn": doc.Bool(false), "DeletionProtection": doc.Text("none"), "PlacementGroup": {Kind: doc.String},
	"InstanceMaintenancePolicy":        doc.Obj(doc.Fields{"MinHealthyPercentage": doc.Int(-1), "MaxHealthyPercentage": doc.Int(-1)}),
	"AvailabilityZoneDistribution":     doc.Obj(doc.Fields{"CapacityDistributionStrategy": doc.Text("balanced-best-effort")}),
	"AvailabilityZoneImpairmentPolicy": doc.Obj(doc.Fields{"ZonalShiftEnabled": doc.Bool(false)}),
	"CapacityReservationSpecification": doc.Obj(doc.Fields{"CapacityReservationPreference": doc.Text("default")}),
	"InstanceLifecyclePolicy":          doc.Obj(doc.Fields{"RetentionTriggers": doc.Obj(doc.Fields{"TerminateHookAbandon": doc.Text("terminate")})}),
}

// groupPatch returns a group's aws.groupRaw. r may be nil once the fleet has been validated.
func groupPatch(g *fleet.Group, r *fleet.Report) *doc.Node {
	return withoutUnset(doc.Conform[autoscaling.UpdateAutoScalingGroupInput](g.AWS.GroupRaw, g.Source.At("aws", "groupRaw"), r))
}

func liveGroupRaw(g *amazon.Group) *doc.Node {
	var in autoscaling.CreateAutoScalingGroupInput
	copyUnmodelled(&in, g)
	live := awsDefaults.Live(documentOf(in))
	maps.DeleteFunc(live.Fields, func(name string, _ *doc.Node) bool { return rawFields[name] == nil })
	return withoutUnset(live)
}

// withoutUnset replaces each field that has its value from rawFields with a null.
func withoutUnset(fields *doc.Node) *doc.Node {
	for _, name := range fields.Names() {
		if bytes.Equal(fields.Get(name).JSON(), rawFields[name].JSON()) {
			fields.Fields[name] = doc.Absent()
		}
	}
	return fields
}

func (p *Provider) writeGroupRaw(ctx context.Context, group string, patch *doc.Node) error {
	if patch == nil {
		return nil
	}
	patch = patch.Clone()
	for _, name := range patch.Names() {
		if patch.Get(name).Kind == doc.Null {
			patch.Set(rawFields[name], name)
		}
	}
	in := requestOf[autoscaling.UpdateAutoScalingGroupInput](patch)
	in.AutoScalingGroupName = &group
	return amazon.Do(ctx, "update asg/"+group, p.api.AutoScaling.UpdateAutoScalingGroup, in)
}

func checkGroupRaw(g *fleet.Group, r *fleet.Report) {
	for _, name := range groupPatch(g, r).Names() {
		if rawFields[name] == nil {
			r.Errorf(g.Source.At("aws", "groupRaw", name).Key(), "raw: %s cannot be set here; use the fleet file's key for it if there is one, and otherwise remove it; groupRaw takes %s", name, amazon.Join(doc.Obj(rawFields).Names()))
		}
	}
}
