package gke

import (
	"context"
	"errors"

	"google.golang.org/api/compute/v1"

	"github.com/drover-project/drover/internal/cloud"
	"github.com/drover-project/drover/internal/cloud/google"
	"github.com/drover-project/drover/internal/slicesx"
)

// GKE has no call that replaces one node, or sizes one zone. So drover goes through the pool's MIGs, as cluster-autoscaler does.

var (
	_ cloud.Roller    = (*Provider)(nil)
	_ cloud.Describer = (*Provider)(nil)
)

// eachMIG calls do with the order's nodes of one MIG at a time.
func eachMIG(order cloud.Order, do func(mig cloud.Resource, part cloud.Order) error) error {
	var migs []cloud.Resource
	machines := map[cloud.Resource][]cloud.Machine{}
	for _, m := range google.Staying(order) {
		mig := recordOf(order.Have).migOf[m.ProviderID]
		if machines[mig] == nil {
			migs = append(migs, mig)
		}
		machines[mig] = append(machines[mig], m)
	}
	for _, mig := range migs {
		order.Machines = machines[mig]
		if err := do(mig, order); err != nil {
			return err
		}
	}
	return nil
}

// Remove deletes nodes by name. It need not lower the pool's minimum, because GKE grows a pool only for pending pods.
func (p *Provider) Remove(ctx context.Context, order cloud.Order) error {
	return eachMIG(order, func(mig cloud.Resource, part cloud.Order) error {
		return p.migs.DeleteMachines(ctx, mig, part.Machines)
	})
}

// Surge starts each node's replacement in its zone.
func (p *Provider) Surge(ctx context.Context, order cloud.Order) error {
	return eachMIG(order, func(mig cloud.Resource, part cloud.Order) error {
		names, obstacle := google.Unordered(part)
		if len(names) == 0 {
			return obstacle
		}
		return p.migs.StartMachines(ctx, mig, names)
	})
}

// Recreate rebuilds the nodes, which keep their names.
func (p *Provider) Recreate(ctx context.Context, order cloud.Order) error {
	return eachMIG(order, func(mig cloud.Resource, part cloud.Order) error {
		links := p.migs.Links(part.Machines)
		call := p.migs.API.InstanceGroupManagers.RecreateInstances(p.migs.Project, mig.Zone, mig.Name, &compute.InstanceGroupManagersRecreateInstancesRequest{Instances: links})
		return p.migs.Mutate(ctx, "recreate nodes of "+order.Have.String(), google.Sender(call.RequestId(google.RequestID(order.Token, links...))))
	})
}

// SetUpdater is never called, because GKE starts its own roll when an edit is written.
func (*Provider) SetUpdater(context.Context, *cloud.Unit, *cloud.UpdaterLimits) error {
	return errors.ErrUnsupported
}

// Facts implements cloud.Describer. The Image of a node that is not outdated is the pool's version.
func (p *Provider) Facts(ctx context.Context, have *cloud.Unit) (map[string]cloud.Facts, error) {
	facts, err := p.migs.Facts(ctx, have.Members)
	for _, m := range have.Members {
		if fact, known := facts[m.Name]; known && !m.Outdated {
			fact.Image = recordOf(have).pool.Version
			facts[m.Name] = fact
		}
	}
	return facts, err
}

// resizeZones resizes the pool's MIGs to job.ZoneSizes. A PartGrow step only grows zones, and any other step only shrinks them.
func (p *Provider) resizeZones(ctx context.Context, job cloud.Job) error {
	r := recordOf(job.Have)
	for _, mig := range r.ownMIGs() {
		at := migAt(mig.SelfLink)
		size, stays := job.ZoneSizes[at.Zone]
		if !stays || size == r.targets[at.Zone] || (size > r.targets[at.Zone]) != (job.Edit.Part == cloud.PartGrow) {
			continue
		}
		surplus := slicesx.Count(job.Have.Members, func(m cloud.Machine) bool { return m.Zone == at.Zone && m.Replaces != "" })
		call := p.migs.API.InstanceGroupManagers.Resize(p.migs.Project, at.Zone, at.Name, int64(size+surplus))
		if err := p.migs.Mutate(ctx, "resize "+at.String(), google.Sender(call.RequestId(google.RequestID(job.Token, at.Name)))); err != nil {
			return err
		}
	}
	return nil
}
