package gce

import (
	"path"
	"slices"

	"google.golang.org/api/compute/v1"

	"github.com/drover-project/drover/internal/cloud"
)

// withoutOtherFleets drops the resources that clearly belong to other fleets, so that a plan of many fleets does not process every MIG
// once for each fleet. If a dropped template is needed after all, completeRecord fetches it.
func (p *Provider) withoutOtherFleets(migs []*compute.InstanceGroupManager, scalers []*compute.Autoscaler, templates []*template,
) ([]*compute.InstanceGroupManager, []*compute.Autoscaler, []*template) {
	isAnothers := func(name, zone, mark string) bool {
		if zone != "" {
			zone = path.Base(zone)
		}
		return p.owner.IsAnothers(cloud.Resource{Name: name, Zone: zone}, cloud.MarkField(mark, "fleet"))
	}
	keptTemplates, keptMIGs := map[string]bool{}, map[string]bool{}
	templates = slices.DeleteFunc(templates, func(t *template) bool { return isAnothers(t.Name, "", t.Description) })
	for _, t := range templates {
		keptTemplates[t.Name] = true
	}
	usesKept := func(v *compute.InstanceGroupManagerVersion) bool { return keptTemplates[path.Base(v.InstanceTemplate)] }
	migs = slices.DeleteFunc(migs, func(mig *compute.InstanceGroupManager) bool {
		return isAnothers(mig.Name, mig.Zone, markTextOf(mig)) && !keptTemplates[path.Base(mig.InstanceTemplate)] && !slices.ContainsFunc(mig.Versions, usesKept)
	})
	for _, mig := range migs {
		keptMIGs[mig.Name] = true
	}
	scalers = slices.DeleteFunc(scalers, func(s *compute.Autoscaler) bool {
		return !keptMIGs[path.Base(s.Target)] && isAnothers(s.Name, s.Zone, s.Description)
	})
	return migs, scalers, templates
}
