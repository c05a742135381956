package asg

import (
	"context"
	"errors"
	"slices"

	"github.com/aws/aws-sdk-go-v2/aws"
	"github.com/aws/aws-sdk-go-v2/service/autoscaling/types"

	"github.com/drover-project/drover/internal/cloud"
	"github.com/drover-project/drover/internal/cloud/amazon"
	"github.com/drover-project/drover/internal/ptr"
	"github.com/drover-project/drover/internal/slicesx"
)

// Remove terminates members with a decrement, and detached machines through EC2.
func (p *Provider) Remove(ctx context.Context, order cloud.Order) error {
	if err := p.terminateDetached(ctx, order.Have, order.Machines); err != nil {
		return err
	}
	return p.api.RemoveMembers(ctx, recordOf(order.Have).surge, order)
}

// terminateDetached terminates the detached ones among the machines.
// It returns Busy while a group with load balancers still lists one of them, because the balancers are then still draining it.
func (p *Provider) terminateDetached(ctx context.Context, have *cloud.Unit, machines []cloud.Machine) error {
	for _, i := range ptr.Deref(recordOf(have).group).Instances {
		id := aws.ToString(i.InstanceId)
		if have.Balanced && slices.ContainsFunc(machines, func(m cloud.Machine) bool { return m.Detached && m.Name == id }) {
			return &cloud.Error{Kind: cloud.Busy, Call: "terminate " + id, Cause: errors.New("a load balancer is still draining it")}
		}
	}
	return p.api.TerminateDetached(ctx, machines)
}

// Surge starts a replacement for each of the order's machines. Normally it detaches them without a decrement, which works even at the
// max and sends no size. In a group with load balancers or termination hooks the machines must stay members, so it raises the size.
func (p *Provider) Surge(ctx context.Context, order cloud.Order) error {
	have := order.Have
	if p.surgesByRaising(recordOf(have).group) {
		if err := p.awaitCut(ctx, order); err != nil {
			return err
		}
		return p.api.Raise(ctx, recordOf(have).surge, order)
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
	return p.api.Recreate(ctx, groupOf(order.Have), order.Machines)
}

// Note keeps the note in a tag.
func (p *Provider) Note(ctx context.Context, have *cloud.Unit, kind cloud.NoteKind, text string) error {
	return amazon.Conflicting(p.api.Tag(ctx, recordOf(have).group, amazon.NoteEdit(kind, text)))
}

// surgesByRaising reports whether a roll of the group keeps its old machines as members.
func (p *Provider) surgesByRaising(g *amazon.Group) bool {
	return len(g.Balancers()) > 0 || p.MayHaveTerminationHooks(g) || g.SurgeNote() != nil
}

// readSurges reads what tells a roll's extra machines from the others, in the groups that have a surge note.
func (p *Provider) readSurges(ctx context.Context, groups []*amazon.Group) error {
	noted := slicesx.Filter(groups, func(g *amazon.Group) bool { return g.SurgeNote() != nil })
	return amazon.Each(ctx, noted, func(ctx context.Context, g *amazon.Group) error {
		if err := p.api.ExplainSurge(ctx, g); err != nil || amazon.SurgeOf(g).Extra == 0 {
			return err
		}
		return p.mayListInstances.Try(func() (err error) {
			g.Started, err = p.api.Started(ctx, g.Name())
			return err
		})
	})
}
