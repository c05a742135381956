package eks

import (
	"cmp"
	"context"
	"errors"
	"maps"
	"slices"
	"strings"

	"github.com/aws/aws-sdk-go-v2/service/eks/types"

	"github.com/drover-project/drover/internal/cloud"
	"github.com/drover-project/drover/internal/cloud/amazon"
	"github.com/drover-project/drover/internal/fleet"
	"github.com/drover-project/drover/internal/ptr"
)

var _ cloud.Importer = (*Provider)(nil)

// SetFleet switches to another fleet, and keeps the templates, versions and releases that have been read.
func (p *Provider) SetFleet(f *fleet.Fleet) {
	p.fleet, p.owner = f, cloud.NewOwner(f)
	p.templates.SetFleet(f)
	f.Found.Cluster = p.importedCluster
}

// Survey reads the units' template versions, releases and subnets.
func (p *Provider) Survey(ctx context.Context, units []*cloud.Unit) (err error) {
	var subnets []string
	for _, u := range units {
		subnets = append(subnets, recordOf(u).nodegroup.Subnets...)
	}
	if p.subnetZones, err = p.api.SubnetZones(ctx, subnets); err != nil {
		return err
	}
	return p.prepare(ctx, units)
}

// Dependencies returns the fleet's marked templates.
func (p *Provider) Dependencies() []cloud.Dependency { return p.templates.Dependencies() }

// Describe returns the fleet file settings that match a node group and its template.
// It leaves out the Kubernetes version, so that an upgrade made outside drover does not show as a change.
func (p *Provider) Describe(u *cloud.Unit, wording cloud.Wording) (d *cloud.Description, err error) {
	r, d := recordOf(u), &cloud.Description{}
	n, version, id := r.nodegroup, p.launches(r).Live, identityOf(u)
	switch {

	case r.backing == nil:
		return nil, errors.New("it has no Auto Scaling group, and its status is " + string(n.Status))
	case version == nil:
		return nil, errors.New("its launch template, " + templateOf(n).String() + ", has gone")
	}
	if d.Zones, d.Size = u.Zones, new(*u.Bounds); len(u.Zones) > 1 {
		d.Layout = fleet.Regional
	}
	if d.MachineTypes = id.machineTypes; id.capacity == types.CapacityTypesSpot {
		d.Spot = &fleet.Spot{Enabled: true}
	}
	d.Tags, d.Labels, d.Taints = amazon.FileTags(n.Tags), maps.Clone(n.Labels), amazon.TaintsOf(*n)
	delete(d.Labels, fleet.GroupLabel)
	slices.SortFunc(d.Taints, func(a, b fleet.Taint) int { return strings.Compare(a.String(), b.String()) })
	if d.EKS.EC2Settings, _, err = p.templates.Describe(d, u, version, dataDevice(id.amiType), wording); err != nil {
		return nil, err
	}
	if u.Mark.Fleet != "" && slices.Equal(fleet.Names(d.EKS.SecurityGroups), p.securityGroups) {
		d.EKS.SecurityGroups = nil
	}
	p.importedCluster = cmp.Or(d.Cluster, p.importedCluster)
	p.subnetZones.Describe(d, id.subnets)
	config := configPlan{live: *n}
	d.Rollout.MaxUnavailable = ptr.NonZero(cloud.Unless(config.liveMaxUnavailable(), oneNode))
	d.EKS.NodeRole, d.EKS.AutoRepair = id.role, cloud.Flag(config.liveAutoRepair(), false)
	d.EKS.AMIType = string(cloud.Unless(id.amiType, amiTypeOf(&fleet.Group{Settings: d.Settings})))
	return d, nil
}
