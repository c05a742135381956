package asg

import (
	"context"
	"errors"
	"time"

	"github.com/aws/aws-sdk-go-v2/aws"
	"github.com/aws/aws-sdk-go-v2/service/autoscaling/types"

	"github.com/drover-project/drover/internal/cloud"
	"github.com/drover-project/drover/internal/cloud/amazon"
)

// Remove terminates members with decrement, and detached machines plainly.
func (p *Provider) Remove(ctx context.Context, order cloud.Order) error {
	if err := p.api.TerminateDetached(ctx, order.Machines); err != nil {
		return err
	}
	if err := p.prepareRemoval(ctx, order); err != nil || len(recordOf(order.Have).group.Among(order.Machines)) == 0 {
		return err
	}
	removal, err := p.api.PlanRemoval(ctx, order.Have.Name, order.Machines)
	if err != nil {
		return err
	}
	return p.api.Remove(ctx, removal, order)
}

// Surge detaches the machines without decrement, which works at the max too and
// sends no size. Behind a load balancer they must stay members, so the size is raised.
func (p *Provider) Surge(ctx context.Context, order cloud.Order) error {
	have := order.Have
	if surgesByRaising(recordOf(have).group) {
		return p.raise(ctx, order)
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
