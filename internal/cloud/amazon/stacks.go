package amazon

import (
	"cmp"
	"context"
	"strings"
	"sync"

	"github.com/aws/aws-sdk-go-v2/service/cloudformation"
	"github.com/aws/aws-sdk-go-v2/service/cloudformation/types"

	"github.com/drover-project/drover/internal/cloud"
	"github.com/drover-project/drover/internal/fleet"
	"github.com/drover-project/drover/internal/slicesx"
)

const managerStack = "CloudFormation"

// Stacks knows which CloudFormation stacks have gone. Their tags stay on what they have retained, and nobody can remove those.
type Stacks struct {
	API *API
	// All means that every unit's stack is asked about, and not only those that the fleet adopts.
	All bool
	// gone holds a bool for each stack that has been asked about.
	gone sync.Map
}

// Tagged is a unit before it has been read as one.
type Tagged struct {
	Name string
	Tags fleet.Labels
}

// stackOf returns the id or the name of the stack that made a group, or "".
func stackOf(tags fleet.Labels) (stack string) {
	if group := tags["alpha.eksctl.io/nodegroup-name"]; group != "" {
		cluster := cmp.Or(tags["alpha.eksctl.io/cluster-name"], tags["eksctl.cluster.k8s.io/v1alpha1/cluster-name"])
		stack = strings.ReplaceAll("eksctl-"+cluster+"-nodegroup-"+group, "_", "-")
	}
	return cmp.Or(tags["aws:cloudformation:stack-id"], tags["aws:cloudformation:stack-name"], stack)
}

// Ask asks about each stack once. One that it may not ask about is taken to exist.
func (s *Stacks) Ask(ctx context.Context, owner cloud.Owner, units []Tagged) error {
	var stacks []string
	for _, u := range units {
		_, asked := s.gone.Load(stackOf(u.Tags))
		if !asked && ManagerIn(u.Tags) == managerStack && (s.All || owner.Adopts(cloud.Resource{Name: u.Name})) {
			stacks = append(stacks, stackOf(u.Tags))
		}
	}
	return Each(ctx, slicesx.SortedSet(stacks), func(ctx context.Context, stack string) error {
		out, err := Get(ctx, s.API.Pace, "read stack "+stack, s.API.stacks.DescribeStacks, &cloudformation.DescribeStacksInput{StackName: &stack})
		switch {
		case err == nil:
			s.gone.Store(stack, len(out.Stacks) > 0 && out.Stacks[0].StackStatus == types.StackStatusDeleteComplete)
		case cloud.KindOf(err) == cloud.Denied:
			s.gone.Store(stack, false)
		case strings.Contains(err.Error(), "does not exist"): // it has no code of its own
			s.gone.Store(stack, true)
		default:
			return err
		}
		return nil
	})
}

// ManagerIn is the package's, but for a stack that has gone. drover marks no unit whose stack exists.
func (s *Stacks) ManagerIn(tags fleet.Labels) string {
	manager := ManagerIn(tags)
	if gone, _ := s.gone.Load(stackOf(tags)); manager == managerStack && (gone == true || MarkIn(tags).Fleet != "") {
		return ""
	}
	return manager
}
