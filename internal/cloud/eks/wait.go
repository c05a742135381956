package eks

import (
	"context"
	"errors"
	"fmt"
	"strings"

	"github.com/aws/aws-sdk-go-v2/aws"
	"github.com/aws/aws-sdk-go-v2/service/eks"
	"github.com/aws/aws-sdk-go-v2/service/eks/types"

	"github.com/drover-project/drover/internal/cloud"
	"github.com/drover-project/drover/internal/cloud/amazon"
	"github.com/drover-project/drover/internal/ptr"
)

// checkIdle fails if the node group's status rules out an update. Its message is clearer than EKS's refusal would be.
func checkIdle(call string, n *types.Nodegroup) error {
	switch n.Status {
	case types.NodegroupStatusCreating, types.NodegroupStatusUpdating:
		return &cloud.Error{Kind: cloud.Busy, Call: call, Cause: fmt.Errorf("it is %s", n.Status)}
	case types.NodegroupStatusCreateFailed:
		return &cloud.Error{Call: call, Cause: errors.New("it " + createFailed(n))}
	case types.NodegroupStatusDeleteFailed:
		return &cloud.Error{Call: call, Cause: errors.New("EKS has failed to delete it: " + describeIssues(ptr.Deref(n.Health).Issues))}
	}
	return nil
}

// await waits for an update to end. update and err are the results of the call that started it.
// It polls the update, because the node group's status is ACTIVE after a failed update too.
func (p *Provider) await(ctx context.Context, call string, n *types.Nodegroup, update *types.Update, err error) error {
	if cloud.KindOf(err) == cloud.Busy && n.Status == types.NodegroupStatusDegraded {
		// EKS reports the node group as in use, but no operation is running. Retrying as Busy might never end.
		return &cloud.Error{Kind: cloud.Conflict, Call: call, Cause: errors.New(
			"EKS takes no such update while it is DEGRADED: " + describeIssues(ptr.Deref(n.Health).Issues) +
				"; apply again once its nodes have come, or add a group with other machine types or zones and prune this one")}
	}
	waiter := p.api.Pace.Waiter()
	for err == nil && ptr.Deref(update).Status == types.UpdateStatusInProgress {
		if err := waiter.Pause(ctx); err != nil {
			return fmt.Errorf("%s: EKS is still at it: %w", call, err)
		}
		var out *eks.DescribeUpdateOutput
		out, err = amazon.Get(ctx, p.api.Pace, call, p.api.EKS.DescribeUpdate,
			&eks.DescribeUpdateInput{Name: &p.cluster, NodegroupName: n.NodegroupName, UpdateId: update.Id})
		update = ptr.Deref(out).Update
	}
	if err != nil || ptr.Deref(update).Status == types.UpdateStatusSuccessful {
		return err
	}
	reasons := []string{"the update ended as " + string(ptr.Deref(update).Status)}
	for _, e := range ptr.Deref(update).Errors {
		reasons = append(reasons, aws.ToString(e.ErrorMessage)+" ("+string(e.ErrorCode)+")")
	}
	message := strings.Join(reasons, ": ")
	return &cloud.Error{Kind: amazon.ReasonIn(message), Call: call, Cause: errors.New(message)}
}
