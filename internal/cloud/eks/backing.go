package eks

import (
	"context"
	"errors"
	"slices"

	"github.com/drover-project/drover/internal/cloud"
	"github.com/drover-project/drover/internal/cloud/amazon"
	"github.com/drover-project/drover/internal/fleet"
	"github.com/drover-project/drover/internal/ptr"
	"github.com/drover-project/drover/internal/slicesx"
)

// planBacking plans the load balancers and other attachments that the node group's Auto Scaling group
// inherits from the predecessors, or from the siblings.
func (p *Provider) planBacking(plan *unitPlan, have *cloud.Unit, predecessors []*cloud.Unit) {
	isNew := have == nil || tagsOf(have)[amazon.JoinsTag] != ""
	inherited := p.traffic.Inherited(plan.Want, have, isNew, predecessors)
	plan.balancers = slicesx.Filter(inherited, func(b amazon.Balancer) bool { return !slices.Contains(plan.backing.Balancers(), b) })
	heir := p.traffic.Heir(plan.Want, have, isNew, predecessors)
	heir.Managed = true
	heir.ManagedWarmPool = slices.ContainsFunc(heir.Predecessors, func(u *cloud.Unit) bool { return ptr.Deref(recordOf(u).nodegroup).WarmPoolConfig != nil })
	if plan.Want.Group.IsSpot() {
		heir.NoWarmPool = "which a group of spot machines cannot have"
	}
	plan.bequest = p.Bequest(heir)
	plan.joinsSiblings = isNew && (have != nil || heir.OfSibling && len(inherited)+len(plan.bequest.Edits(plan.backingResource())) > 0)
}

func (p *unitPlan) backingEdits() []cloud.Edit {
	edits := withChanges(cloud.Edit{Action: cloud.Update, Resource: p.backingResource(), Changes: p.backingTags.changes()})
	edits = append(edits, p.bequest.Edits(p.backingResource())...)
	if isParked := p.backing.TagValues()[parkedTag] != ""; isParked != p.Want.Evacuated || isParked && !slices.Contains(p.backing.Suspended(), launchProcess) {
		change := cloud.Change{Field: launchProcess, From: "suspended", To: "resumed", Gradual: true}
		if p.Want.Evacuated {
			change.From, change.To = "", "suspended"
		}
		edits = append(edits, cloud.Edit{Action: cloud.Update, Resource: p.backingResource(), Part: partPark, Changes: []cloud.Change{change}})
	}
	if len(p.balancers) > 0 || p.joinsSiblings {
		changes := slicesx.Map(p.balancers, func(b amazon.Balancer) cloud.Change { return cloud.Change{Field: b.String(), To: "attached"} })
		edits = append(edits, cloud.Edit{Action: cloud.Update, Resource: p.backingResource(), Part: cloud.PartJoined, Changes: changes, JoinsBalancer: len(changes) > 0})
	}
	return edits
}

func (p *Provider) writeBacking(ctx context.Context, plan *unitPlan, edit cloud.Edit) error {
	switch {
	case plan.backing == nil:
		return &cloud.Error{Kind: cloud.Conflict, Call: "update " + plan.backingResource().String(), Cause: errors.New("EKS has named no Auto Scaling group")}
	case edit.Part == partPark:
		return p.park(ctx, plan.backing, plan.Want.Evacuated)
	case amazon.IsBequest(edit):
		return p.api.Bequeath(ctx, plan.backing, plan.bequest, edit)
	case edit.Part == cloud.PartJoined:
		if err := p.api.AttachBalancers(ctx, plan.backing.Name(), plan.balancers); err != nil || !plan.joinsSiblings {
			return err
		}
		return p.tag(ctx, plan.nodegroup, amazon.MapEdit{Remove: []string{amazon.JoinsTag}})
	}
	if err := p.api.Tag(ctx, plan.backing, plan.backingTags.opening()); err != nil {
		return err
	}
	return p.api.Tag(ctx, plan.backing, plan.backingTags.ledger.Closing())
}

// An evacuated node group keeps a max of 1, because EKS allows no less. drover suspends Launch on its Auto Scaling
// group, so that no autoscaler can start that one machine. parkedTag records that drover was the one to suspend it.
const (
	partPark      = "evacuated"
	parkedTag     = amazon.OwnPrefix + "evacuated"
	launchProcess = "Launch"
)

func (p *Provider) park(ctx context.Context, g *amazon.Group, parked bool) error {
	if !parked {
		if err := p.api.Resume(ctx, g.Name(), launchProcess); err != nil {
			return err
		}
		return p.api.Tag(ctx, g, amazon.MapEdit{Remove: []string{parkedTag}})
	}
	if err := p.api.Tag(ctx, g, amazon.MapEdit{Put: fleet.Labels{parkedTag: "true"}}); err != nil {
		return err
	}
	return p.api.Suspend(ctx, g.Name(), launchProcess)
}
