package gce

import (
	"context"
	"errors"
	"maps"
	"slices"
	"time"

	"google.golang.org/api/compute/v1"

	"github.com/drover-project/drover/internal/cloud"
	"github.com/drover-project/drover/internal/cloud/google"
	"github.com/drover-project/drover/internal/fleet"
)

var _ cloud.Importer = (*Provider)(nil)

// SetFleet implements cloud.Importer. If the fleet's name changes, it works out again which templates belong to which group.
func (p *Provider) SetFleet(f *fleet.Fleet) {
	renamed := f.Name != p.fleet.Name
	if p.fleet, p.owner = f, cloud.NewOwner(f); !renamed {
		return
	}
	clear(p.byGroup)
	for link, t := range p.templates {
		if *t = *p.seenByFleet(t); t.group != "" && link.Scope == "global" {
			p.byGroup[t.group] = append(p.byGroup[t.group], t)
		}
	}
}

// Survey fetches the details that the lists leave out.
func (p *Provider) Survey(ctx context.Context, units []*cloud.Unit) error {
	return p.completeOwned(ctx, units, cloud.ForPlan)
}

// Dependencies returns the fleet's marked templates and autoscalers.
func (p *Provider) Dependencies() []cloud.Dependency {
	return p.dependencies(slices.Collect(maps.Values(p.scalers)))
}

// Describe turns a MIG, its template and its autoscaler into settings.
func (p *Provider) Describe(u *cloud.Unit, wording cloud.Wording) (*cloud.Description, error) {
	r, d := recordOf(u), &cloud.Description{}
	if r.template == nil {
		return nil, errors.New("its template cannot be read")
	}
	if d.Zones, d.Layout = u.Zones, fleet.Regional; u.Zone != "" {
		d.Layout = fleet.PerZone
	}
	p.describeTemplate(d, u, wording)
	p.describeMIG(d, r.mig)
	describeGroupRaw(d, r.mig, wording)
	if backend := backendsOf(u)[0]; len(backend.Services) > 0 {
		d.GCE.BackendServices = p.balancers.Describe(backend)
	}
	describeScaling(d, u)
	return d, nil
}

func (p *Provider) describeMIG(d *cloud.Description, mig *compute.InstanceGroupManager) {
	s, options := settingsOf(mig), &d.GCE
	if len(s.machineTypes) > 0 {
		d.MachineTypes = s.machineTypes
	}
	options.Shape = cloud.Unless(s.shape, fleet.ShapeBalanced)
	options.Redistribute = cloud.Flag(s.redistribute, false)
	options.RepairChangesZone = cloud.Flag(s.repairChangesZone, followsCapacity(s.shape))
	for _, port := range s.namedPorts {
		options.NamedPorts = append(options.NamedPorts, fleet.NamedPort{Name: port.Name, Port: int(port.Port)})
	}
	for _, pool := range s.targetPools {
		options.TargetPools = append(options.TargetPools, p.shorten(pool, "regions/"+p.region, "targetPools"))
	}
	if s.healthCheck != "" {
		options.AutoHealing = &fleet.AutoHealing{
			HealthCheck: p.shorten(s.healthCheck, "global", "healthChecks"), InitialDelay: durationUnless(s.healingDelay, defaultHealingDelay),
		}
	}
	if len(mig.Versions) > 1 {
		d.Remark("", "it is in a canary update; the file describes its main template, which cannot change until that is over")
	}
	if proactive(mig) && !updaterActive(mig) {
		d.Remark("", "its update policy is PROACTIVE, so Google replaces its machines as soon as the template changes")
	}
	if flaggedStateful(mig) || mig.StatefulPolicy != nil {
		d.Remark("", "it is stateful; its policy and per-instance configurations are not in the file, and stay")
	}
}

func describeScaling(d *cloud.Description, u *cloud.Unit) {
	scaler := recordOf(u).scaler
	if scaler == nil {
		// A MIG has no bounds of its own, and drover cannot see those of an outside scaler.
		if d.Size = (&fleet.Size{Max: maxRegionalSize}); u.Zone != "" {
			d.Size.Max = maxZonalSize
		}
		d.Remark("size", "a MIG without an autoscaler keeps no bounds, so these are the widest, and apply never resizes it; narrow them, or give a fixed size")
		return
	}
	policy := restingPolicy(scaler)
	d.Size = &policy.bounds
	d.Autoscaler = &fleet.Autoscaler{CPU: policy.cpu, Cooldown: durationUnless(policy.cooldown, defaultCooldown), Mode: cloud.Unless(policy.mode, fleet.ScalerOn)}
	describeSignals(d, scaler)
}

func durationUnless(value, usual time.Duration) *fleet.Duration {
	if value == usual {
		return nil
	}
	return &fleet.Duration{Duration: value}
}

func (p *Provider) shorten(link, scope, kind string) string {
	return google.Shorten(link, google.Link{Project: p.project, Scope: scope, Kind: kind})
}
