package asg

import (
	"context"
	"errors"
	"slices"
	"time"

	"github.com/aws/aws-sdk-go-v2/aws"
	"github.com/aws/aws-sdk-go-v2/service/autoscaling/types"

	"github.com/drover-project/drover/internal/cloud"
	"github.com/drover-project/drover/internal/cloud/amazon"
	"github.com/drover-project/drover/internal/ptr"
)

// Remove terminates members with decrement, and detached machines plainly.
func (p *Provider) Remove(ctx context.Context, order cloud.Order) error {
	if err := p.terminateDetached(ctx, order.Have, order.Machines); err != nil {
		return err
	}
	if err := p.prepareRemoval(ctx, order); err != nil || len(recordOf(order.Have).group.Among(order.Machines)) == 0 {
		return err
	}
	removal, err := p.api.PlanRemoval(ctx, order.Have.Name, order.Machines)
	if err != nil {
		return err
	}
	if err = p.api.Remove(ctx, removal, order); err != nil {
		p.forgetUnsent(ctx, order, removal, err)
	}
	return err
}

// terminateDetached ends those of the machines that are detached. While their group lists them, its balancers drain them.
func (p *Provider) terminateDetached(ctx context.Context, have *cloud.Unit, machines []cloud.Machine) error {
	for _, i := range ptr.Deref(recordOf(have).group).Instances {
		id := aws.ToString(i.InstanceId)
		if have.Balanced && slices.ContainsFunc(machines, func(m cloud.Machine) bool { return m.Detached && m.Name == id }) {
			return &cloud.Error{Kind: cloud.Busy, Call: "terminate " + id, Cause: errors.New("a load balancer is still draining it")}
		}
	}
	return p.api.TerminateDetached(ctx, machines)
}

// Surge detaches the machines without decrement, which works at the max too and
// sends no size. With load balancers or hooks they must stay members, so the size is raised.
func (p *Provider) Surge(ctx context.Context, order cloud.Order) error {
	have := order.Have
	if p.surgesByRaising(recordOf(have).group) {
		return p.raise(ctx, order)
	}
	if err := p.Recheck(ctx, recordOf(have).group); err != nil {
		return err
	}
	attached := recordOf(have).group.Among(order.Machines)
	var ids []string
	for _, i := range attached {
		if i.LifecycleState == types.LifecycleStateInService {
			ids = append(ids, aws.ToString(i.InstanceId))
		}
	}
	switch {
	case len(ids) > 0:
		return p.api.Detach(ctx, amazon.Departure{Fleet: p.fleet.Name, Group: p.owner.GroupOf(have), Unit: have.Name}, ids)
	case len(attached) > 0:
		return &cloud.Error{Kind: cloud.Busy, Call: "detach machines from " + have.String(), Cause: errors.New("they are still starting")}
	}
	return nil
}

// Restore attaches detached machines again. They keep their tags, on which a racing Surge may rely.
func (p *Provider) Restore(ctx context.Context, order cloud.Order) error {
	return p.api.Attach(ctx, order.Have.Name, order.Machines)
}

// Recreate terminates the machines without decrement.
func (p *Provider) Recreate(ctx context.Context, order cloud.Order) error {
	for _, i := range recordOf(order.Have).group.Among(order.Machines) {
		if err := p.api.Terminate(ctx, i, false); err != nil {
			return err
		}
	}
	return nil
}

// NoteHandover keeps the note in a tag.
func (p *Provider) NoteHandover(ctx context.Context, have *cloud.Unit, note string) error {
	return amazon.Conflicting(p.api.Tag(ctx, recordOf(have).group, amazon.HandoverEdit(note)))
}

// Started returns when the unit's members were launched.
func (p *Provider) Started(ctx context.Context, have *cloud.Unit) (map[string]time.Time, error) {
	return p.api.Started(ctx, have.Name)
}
