package gke

import (
	"context"
	"slices"
	"time"

	"github.com/drover-project/drover/internal/cloud"
	"github.com/drover-project/drover/internal/cloud/google"
	"github.com/drover-project/drover/internal/layout"
	"github.com/drover-project/drover/internal/ptr"
	"github.com/drover-project/drover/internal/slicesx"
)

// The load balancers that Kubernetes manages find new nodes by themselves.
// This file handles the backend services that someone has added a pool's MIGs to by hand.

func backendsOf(units ...*cloud.Unit) []google.Backend {
	var backends []google.Backend
	for _, u := range units {
		r := recordOf(u)
		for _, url := range r.pool.InstanceGroupUrls {
			at := migAt(url)
			backends = append(backends, google.Backend{MIG: at, Size: r.targets[at.Zone], Ports: ptr.Deref(r.migs[at]).NamedPorts, Services: r.services[at]})
		}
	}
	return backends
}

// FindBalancers implements cloud.BalancerFinder.
func (p *Provider) FindBalancers(ctx context.Context, snapshot *cloud.Snapshot, hasSteps bool) (bool, error) {
	isNoted := func(b google.Backend) bool { return slices.ContainsFunc(b.Ports, google.IsJoinNote) }
	if !hasSteps && !slices.ContainsFunc(backendsOf(snapshot.Units...), isNoted) {
		return false, nil
	}
	found, err := p.services.Find(ctx, snapshot, func(u *cloud.Unit, services []*google.Service) bool {
		return p.owner.GroupOf(u) != "" && slices.ContainsFunc(backendsOf(u), func(b google.Backend) bool { return len(p.services.Having(services, b.MIG)) > 0 })
	}, p)
	p.newZones.remember(p.owner, snapshot.Units)
	return found, err
}

// joinPlan holds the backend services that a pool must still join.
type joinPlan struct {
	google.Joiner
	joins []google.Join
	// newZones are the added zones whose MIGs must join their siblings' services. It is nil for a successor.
	newZones []string
}

func (p *Provider) planJoins(want *layout.Unit, have *cloud.Unit, predecessors []*cloud.Unit) (plan joinPlan, err error) {
	// GKE picks a MIG's name when it creates the MIG, so a backend in a new zone has only its zone.
	own := slicesx.Filter(backendsOf(have), func(b google.Backend) bool { return slices.Contains(want.Zones, b.MIG.Zone) })
	for _, zone := range want.Zones {
		if !slices.ContainsFunc(own, func(b google.Backend) bool { return b.MIG.Zone == zone }) {
			own = append(own, google.Backend{MIG: cloud.Resource{Zone: zone}})
		}
	}
	plan.Joiner = google.Joiner{Unit: want.Name, Own: own, Models: backendsOf(predecessors...), Shares: len(want.Zones)}
	if len(predecessors) == 0 || cloud.FollowsSiblings(want, predecessors) {
		plan.Own, plan.Models = p.newZones.of(want.Group.Name, own)
		plan.Shares, plan.newZones = 0, slicesx.Map(plan.Own, func(b google.Backend) string { return b.MIG.Zone })
	}
	plan.joins, err = p.services.Joins(plan.Joiner)
	return plan, err
}

func (plan joinPlan) edits(pool cloud.Resource) []cloud.Edit {
	edits := slicesx.Map(plan.joins, func(join google.Join) cloud.Edit { return join.Edit })
	if len(plan.newZones) > 0 {
		edits = append(edits, cloud.Edit{Action: cloud.Update, Resource: pool, Part: cloud.PartJoined})
	}
	return edits
}

// join adds the pool's MIGs to a service.
// It first gives them the named ports that the service sends to, since the file has no key for those.
func (p *Provider) join(ctx context.Context, job cloud.Job) error {
	plan, err := p.planJoins(job.Want, job.Have, job.Predecessors)
	if err != nil {
		return err
	}
	// Adding a backend cannot remove a machine, so it is safe even if the read is old by the time that the ports are set.
	ctx = cloud.FreshUntil(ctx, time.Time{})
	for _, backend := range plan.Own {
		if backend.MIG.Name == "" {
			return noMIGYet("join "+job.Edit.Resource.String(), job.Want.Name)
		}
		if missing := google.MissingPorts(plan.Models, backend.Ports); len(missing) > 0 {
			if err := p.migs.SetNamedPorts(ctx, "name the ports of "+backend.MIG.String(), backend.MIG, backend.Ports, slices.Concat(backend.Ports, missing)); err != nil {
				return err
			}
		}
	}
	return p.services.Join(ctx, job.Edit.Resource, plan.joins)
}
