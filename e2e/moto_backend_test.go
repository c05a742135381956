//go:build integration

package e2e

import (
	"context"
	"fmt"
	"slices"

	"github.com/aws/aws-sdk-go-v2/aws"
	"github.com/aws/aws-sdk-go-v2/service/autoscaling"
	"github.com/aws/aws-sdk-go-v2/service/ec2"
	"github.com/aws/aws-sdk-go-v2/service/eks"

	"github.com/drover-project/drover/internal/sandbox/sim"
	"github.com/drover-project/drover/internal/testkit/account"
)

func (a *motoAccount) groups(ctx context.Context) (account.Groups, error) {
	return account.ListGroups(ctx, a.asg)
}

// Units implements backend.
func (a *motoAccount) Units(ctx context.Context) ([]sim.Unit, error) {
	a.moto.mu.Lock()
	defer a.moto.mu.Unlock()
	groups, err := a.groups(ctx)
	return groups.Units(), err
}

// Scale implements backend. Like cluster-autoscaler, it goes past EKS to the Auto Scaling group.
func (a *motoAccount) Scale(ctx context.Context, unit string, total int) error {
	a.moto.mu.Lock()
	defer a.moto.mu.Unlock()
	groups, err := a.groups(ctx)
	if err != nil {
		return err
	}
	// moto would take any size.
	g, size := groups[unit], int32(total)
	if size < aws.ToInt32(g.MinSize) || size > aws.ToInt32(g.MaxSize) {
		return fmt.Errorf("%d is outside the bounds of %s", total, unit)
	}
	_, err = a.asg.SetDesiredCapacity(ctx, &autoscaling.SetDesiredCapacityInput{AutoScalingGroupName: g.AutoScalingGroupName, DesiredCapacity: &size})
	return err
}

// Resources implements backend, for accounts of up to a page of each kind.
func (a *motoAccount) Resources(ctx context.Context) ([]string, error) {
	a.moto.mu.Lock()
	defer a.moto.mu.Unlock()
	var names []string
	groups, err := a.groups(ctx)
	if err != nil {
		return nil, err
	}
	for unit, g := range groups {
		names = append(names, "auto-scaling-group/"+unit)
		// Asked by group, since moto keeps a deleted group's policies and AWS does not.
		policies, err := a.asg.DescribePolicies(ctx, &autoscaling.DescribePoliciesInput{AutoScalingGroupName: g.AutoScalingGroupName})
		if err != nil {
			return nil, err
		}
		for _, policy := range policies.ScalingPolicies {
			names = append(names, "scaling-policy/"+*policy.PolicyName)
		}
	}
	templates, err := a.ec2.DescribeLaunchTemplates(ctx, &ec2.DescribeLaunchTemplatesInput{MaxResults: aws.Int32(200)})
	if err != nil {
		return nil, err
	}
	for _, template := range templates.LaunchTemplates {
		names = append(names, "launch-template/"+*template.LaunchTemplateName)
	}
	nodegroups, err := a.eks.ListNodegroups(ctx, &eks.ListNodegroupsInput{ClusterName: aws.String(motoCluster)})
	if err != nil {
		return nil, err
	}
	for _, name := range nodegroups.Nodegroups {
		names = append(names, "nodegroup/"+name)
	}
	slices.Sort(names)
	return names, nil
}
