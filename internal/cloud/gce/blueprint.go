package gce

import (
	"google.golang.org/api/compute/v1"

	"github.com/drover-project/drover/internal/cloud"
	"github.com/drover-project/drover/internal/cloud/doc"
	"github.com/drover-project/drover/internal/layout"
	"github.com/drover-project/drover/internal/ptr"
)

// Blueprint is what apply would send to create a unit, without names, zones, sizes and marks.
type Blueprint struct {
	MIG *compute.InstanceGroupManager
	// Scaling is nil without an autoscaler.
	Scaling *compute.AutoscalingPolicy
}

// BlueprintOf computes a unit's Blueprint offline, so that another tool can create the unit.
func BlueprintOf(u *layout.Unit) Blueprint {
	settings := wantedSettings(u, nil, !u.Zonal())
	mig := patchTo(nil, migSettings{}, settings).body
	mig.NamedPorts = settings.namedPorts
	scaler, _ := new(Provider).planScaler(u, nil, cloud.Resource{}, nil, doc.ParseOriginals(u.Group.Name, "")) // it fails only for a live one
	return Blueprint{MIG: mig, Scaling: ptr.Deref(scaler.body).AutoscalingPolicy}
}

// TemplateOf returns the properties of a new unit's template, with raw applied
// and metadata.items keyed by name. An image family is not looked up.
func TemplateOf(u *layout.Unit) *doc.Node {
	image := ""
	if u.Group.Image != "" {
		image = imageLink(u.Group).String()
	}
	wanted := builder{unit: u, options: u.Group.GCE, defaults: true}.properties(image)
	return doc.Overlay(nil, wanted, nil, spelling).Merged
}
