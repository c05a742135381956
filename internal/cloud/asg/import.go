package asg

import (
	"context"
	"errors"
	"math"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/drover-project/drover/internal/cloud"
	"github.com/drover-project/drover/internal/cloud/amazon"
	"github.com/drover-project/drover/internal/crash"
	"github.com/drover-project/drover/internal/fleet"
	"github.com/drover-project/drover/internal/slicesx"
)

var _ cloud.Importer = (*Provider)(nil)

// SetFleet switches to another fleet, and keeps the templates, versions and images that have been read.
func (p *Provider) SetFleet(f *fleet.Fleet) {
	p.fleet, p.owner = f, cloud.NewOwner(f)
	p.templates.SetFleet(f)
	f.Found = p.imported
	for _, g := range f.Groups {
		p.specs[g.Name] = g
		p.tracked[g.Name] = g.Autoscaler != nil
	}
}

// Survey reads the units' policies, template versions and subnets.
func (p *Provider) Survey(ctx context.Context, units []*cloud.Unit) error {
	var subnets []string
	for _, u := range units {
		subnets = append(subnets, placementOf(recordOf(u).group).subnets...)
		p.tracked[p.owner.GroupOf(u)] = true
	}
	reads, ctx := crash.WithContext(ctx)
	reads.Go(func() error { return p.readPolicies(ctx, units, nil) })
	reads.Go(func() error { return cloud.UnlessDenied(p.readDeclared(ctx, units, true)) })
	reads.Go(func() error { return p.templates.Prepare(ctx, slicesx.Map(units, p.templateUser), p.templateName) })
	reads.Go(func() (err error) {
		p.subnetZones, err = p.api.SubnetZones(ctx, subnets)
		return err
	})
	return reads.Wait()
}

// Dependencies returns the fleet's marked templates.
func (p *Provider) Dependencies() []cloud.Dependency { return p.templates.Dependencies() }

// Describe returns the fleet file settings that match an Auto Scaling group, its template and its attachments.
func (p *Provider) Describe(u *cloud.Unit, wording cloud.Wording) (d *cloud.Description, err error) {
	r, d := recordOf(u), &cloud.Description{}
	if d.Zones, d.Size = u.Zones, new(*u.Bounds); len(u.Zones) > 1 {
		d.Layout = fleet.Regional
	}
	amazon.DescribeTags(d, r.group.TagValues(), wording)
	if len(d.Labels)+len(d.Taints) > 0 && !wording.Own {
		d.Remark("", "its labels and taints were read from cluster-autoscaler's tags; a change to them reaches the kubelet only through the user data")
	}
	switch template := r.group.Template(); {
	case template.IsZero():
		d.Remark("", "it starts machines from a launch configuration, which drover does not read; only what lies outside that can change")
	case r.descent.Live == nil:
		return nil, errors.New("its launch template, " + template.String() + ", has gone")
	default:
		if d.AWS.EC2Settings, d.AWS.InstanceProfile, err = p.templates.Describe(d, u, r.descent.Live, "", wording); err != nil {
			return nil, err
		}
		if d.AWS.Bootstrap != "" {
			p.imported.Cluster, d.Kubernetes, d.NoNodes = d.Cluster, &fleet.Kubernetes{Cluster: d.Cluster.Name}, false
		}
		if template.Version == "" || strings.HasPrefix(template.Version, "$") {
			d.Remark("", "it follows whichever version of its template is the latest or the default; where a new one differs from the file, apply moves the group to a copy")
		}
	}
	p.subnetZones.Describe(d, placementOf(r.group).subnets)
	describeLaunch(d, r)
	describeSettings(d, r.group)
	if r.policy != nil {
		describePolicy(d, trackingOf(new(pausesOf(r.group).undo(*r.policy))))
	}
	p.describeSignals(d, r)
	describeSchedules(d, r.actions)
	describeHooks(d, r.hooks, wording)
	d.AWS.WarmPool, d.AWS.GroupRaw = describeWarmPool(r.group), awsDefaults.Live(liveGroupRaw(r.group)).Raw()
	// By default drover suspends AZRebalance for nodes in several zones.
	// This group has nothing suspended, so its file either gave an empty suspendProcesses, or described machines that are not nodes.
	if wording.Own && len(d.Zones) > 1 && d.AWS.SuspendProcesses == nil {
		if d.Size.Elastic() && !d.NoNodes {
			d.AWS.SuspendProcesses = []fleet.Process{}
		} else {
			d.NoNodes = true
		}
	}
	return d, nil
}

func describeLaunch(d *cloud.Description, r *record) {
	l := launchOf(r)
	if d.MachineTypes = l.machineTypes; l.split != allOnDemand {
		price, _ := strconv.ParseFloat(l.maxPrice, 64) // 0 where there is no cap
		d.Spot = &fleet.Spot{Enabled: true, MaxPrice: price, OnDemandBase: l.split.Base, OnDemandPercent: l.split.Percent}
		d.AWS.SpotStrategy = cloud.Unless(l.strategy, fleet.PriceCapacityOptimized)
	}
	if weighted(r.group) {
		d.Remark("machineTypes", "the types have weights, which are not in the file, and stay; sizes count weights, not machines")
	}
	if l.mixed && len(l.machineTypes) < len(r.group.Overrides()) {
		d.Remark("", "it picks machine types by their attributes, which are not in the file, and stay")
	}
}

func describeSettings(d *cloud.Description, g *amazon.Group) {
	s, options := settingsOf(g), &d.AWS
	options.LoadBalancers, options.TargetGroups = slicesx.SortedSet(g.LoadBalancerNames), fleet.References(slicesx.SortedSet(g.TargetGroupARNs))
	options.HealthCheck = cloud.Unless(s.healthCheck, fleet.HealthEC2)
	if s.grace != 0 || s.healthCheck == fleet.HealthELB {
		options.HealthCheckGrace = &fleet.Duration{Duration: s.grace}
	}
	options.CapacityRebalance = cloud.Flag(s.capacityRebalance, false)
	if !slices.Equal(s.terminationPolicies, defaultTermination) {
		options.TerminationPolicies = s.terminationPolicies
	}
	for _, name := range slicesx.SortedSet(g.Suspended()) {
		if name == "Launch" || name == "Terminate" {
			d.Remark("", "its %s process is suspended, and stays so", name)
		} else {
			options.SuspendProcesses = append(options.SuspendProcesses, fleet.Process(name))
		}
	}
}

func describePolicy(d *cloud.Description, t tracking) {
	if t.mode == "" {
		return
	}
	d.Autoscaler = &fleet.Autoscaler{CPU: math.Round(t.percent*1e4) / 1e6, Mode: cloud.Unless(t.mode, fleet.ScalerOn)}
	if t.warmup != nil {
		d.Autoscaler.Cooldown = &fleet.Duration{Duration: time.Duration(*t.warmup) * time.Second}
	}
}
