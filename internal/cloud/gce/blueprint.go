package gce

import (
	"google.golang.org/api/compute/v1"

	"github.com/drover-project/drover/internal/cloud"
	"github.com/drover-project/drover/internal/cloud/doc"
	"github.com/drover-project/drover/internal/layout"
	"github.com/drover-project/drover/internal/ptr"
)

// Blueprint is what apply would ask for a new unit, but for names, zones, sizes and marks.
type Blueprint struct {
	MIG *compute.InstanceGroupManager
	// Scaling is nil without an autoscaler.
	Scaling *compute.AutoscalingPolicy
}

// BlueprintOf works a unit out offline, for another tool to make.
func BlueprintOf(u *layout.Unit) Blueprint {
	settings := wantedSettings(u, nil, !u.Zonal())
	mig := patchTo(nil, migSettings{}, settings).body
	mig.NamedPorts = settings.namedPorts
	scaler, _ := new(Provider).planScaler(u, nil, cloud.Resource{}, nil, doc.ParseOriginals(u.Group.Name, "")) // only an existing autoscaler can be in the way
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
