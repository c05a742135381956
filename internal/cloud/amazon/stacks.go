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

// Stacks finds out which CloudFormation stacks have been deleted. A deleted stack's tags stay on the resources
// that it retained, and nobody can remove them. So the tags alone do not show that a stack still manages a unit.
type Stacks struct {
	API *API
	// All makes Ask check the stack of every unit, instead of only the units that the fleet adopts.
	All bool
	// gone records, for each stack that has been checked, whether it has been deleted.
	gone sync.Map
}

// Tagged holds the name and tags of a resource, before a cloud.Unit is made of it.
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

// Ask checks whether the units' stacks still exist, once for each stack. If access is denied, the stack is assumed to exist.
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
		case strings.Contains(err.Error(), "does not exist"): // CloudFormation has no error code for a missing stack
			s.gone.Store(stack, true)
		default:
			return err
		}
		return nil
	})
}

// ManagerIn is like the function ManagerIn, but returns "" if the manager is a stack that has been deleted.
// A mark on the unit also proves that, because drover never marks a unit whose stack exists.
func (s *Stacks) ManagerIn(tags fleet.Labels) string {
	manager := ManagerIn(tags)
	if gone, _ := s.gone.Load(stackOf(tags)); manager == managerStack && (gone == true || MarkIn(tags).Fleet != "") {
		return ""
	}
	return manager
}
