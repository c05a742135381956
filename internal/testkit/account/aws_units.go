package account

import (
	"cmp"
	"context"
	"fmt"
	"maps"
	"slices"

	"github.com/aws/aws-sdk-go-v2/aws"
	"github.com/aws/aws-sdk-go-v2/service/autoscaling"
	asgtypes "github.com/aws/aws-sdk-go-v2/service/autoscaling/types"
	"github.com/aws/aws-sdk-go-v2/service/ec2"
	ec2types "github.com/aws/aws-sdk-go-v2/service/ec2/types"
	"github.com/aws/aws-sdk-go-v2/service/eks"

	"github.com/drover-project/drover/internal/fleet"
	"github.com/drover-project/drover/internal/sandbox/sim"
)

// Groups maps unit names to Auto Scaling groups. A group that backs an EKS node group is keyed by the node group's name.
type Groups map[string]asgtypes.AutoScalingGroup

// ListGroups reads all the groups of the client's region.
func ListGroups(ctx context.Context, client *autoscaling.Client) (Groups, error) {
	byUnit := Groups{}
	for pages := autoscaling.NewDescribeAutoScalingGroupsPaginator(client, nil); pages.HasMorePages(); {
		page, err := pages.NextPage(ctx)
		if err != nil {
			return nil, err
		}
		for _, g := range page.AutoScalingGroups {
			byUnit[cmp.Or(TagOf(g, "eks:nodegroup-name"), *g.AutoScalingGroupName)] = g
		}
	}
	return byUnit, nil
}

// TagOf returns the value of a group's tag, or "".
func TagOf(g asgtypes.AutoScalingGroup, key string) string {
	for _, tag := range g.Tags {
		if *tag.Key == key {
			return aws.ToString(tag.Value)
		}
	}
	return ""
}

// Units returns the groups in name order.
func (all Groups) Units() (units []sim.Unit) {
	for _, name := range slices.Sorted(maps.Keys(all)) {
		unit := sim.Unit{Name: name, Target: int(*all[name].DesiredCapacity)}
		for _, i := range all[name].Instances {
			unit.Machines = append(unit.Machines, sim.Machine{
				ID: *i.InstanceId, Zone: *i.AvailabilityZone, Running: i.LifecycleState == asgtypes.LifecycleStateInService,
			})
		}
		units = append(units, unit)
	}
	return units
}

// groups returns the Auto Scaling groups that belong to the run.
func (a *awsAccount) groups(ctx context.Context) (Groups, error) {
	groups, err := ListGroups(ctx, a.asg)
	maps.DeleteFunc(groups, func(unit string, _ asgtypes.AutoScalingGroup) bool { return !a.Run.owns(unit) })
	return groups, err
}

func (a *awsAccount) units(ctx context.Context) ([]sim.Unit, error) {
	groups, err := a.groups(ctx)
	return groups.Units(), err
}

func (a *awsAccount) scale(ctx context.Context, unit string, total int) error {
	groups, err := a.groups(ctx)
	if err != nil {
		return err
	}
	return errorOf(a.asg.SetDesiredCapacity(ctx, &autoscaling.SetDesiredCapacityInput{
		AutoScalingGroupName: groups[unit].AutoScalingGroupName, DesiredCapacity: aws.Int32(int32(total)),
	}))
}

func (a *awsAccount) holdings(ctx context.Context) ([]holding, error) {
	kinds := []func(context.Context) ([]holding, error){a.heldGroups, a.heldTemplates, a.heldDetached}
	if a.Platform == fleet.EKS {
		kinds = []func(context.Context) ([]holding, error){a.heldGroups, a.heldTemplates, a.heldNodegroups}
	}
	var all []holding
	var failed error
	for _, list := range kinds {
		held, err := list(ctx)
		if err != nil {
			failed = fmt.Errorf("listing the run's resources: %w", err)
		}
		all = append(all, held...)
	}
	return all, failed
}

func (a *awsAccount) heldGroups(ctx context.Context) (held []holding, err error) {
	groups, err := a.groups(ctx)
	for unit, g := range groups {
		h := holding{kind: "auto-scaling-group", name: unit, ids: []string{*g.AutoScalingGroupName}}
		for _, i := range g.Instances {
			h.ids = append(h.ids, *i.InstanceId)
		}
		// A group has a status only while it is being deleted. EKS deletes the groups of its node groups itself.
		if g.Status == nil && a.Platform == fleet.AWS {
			h.remove = func() error {
				return errorOf(a.asg.DeleteAutoScalingGroup(ctx, &autoscaling.DeleteAutoScalingGroupInput{AutoScalingGroupName: g.AutoScalingGroupName, ForceDelete: aws.Bool(true)}))
			}
		}
		held = append(held, h)
	}
	return held, err
}

func (a *awsAccount) heldTemplates(ctx context.Context) (held []holding, err error) {
	for pages := ec2.NewDescribeLaunchTemplatesPaginator(a.ec2, nil); pages.HasMorePages(); {
		page, err := pages.NextPage(ctx)
		if err != nil {
			return nil, err
		}
		for _, t := range page.LaunchTemplates {
			if a.Run.owns(*t.LaunchTemplateName) {
				held = append(held, holding{kind: "launch-template", name: *t.LaunchTemplateName, ids: []string{*t.LaunchTemplateId}, template: true, remove: func() error {
					return errorOf(a.ec2.DeleteLaunchTemplate(ctx, &ec2.DeleteLaunchTemplateInput{LaunchTemplateId: t.LaunchTemplateId}))
				}})
			}
		}
	}
	return held, nil
}

// heldDetached lists the machines that a roll has tagged, and may have taken out of their group.
func (a *awsAccount) heldDetached(ctx context.Context) (held []holding, err error) {
	input := &ec2.DescribeInstancesInput{Filters: []ec2types.Filter{
		{Name: aws.String("tag:drover:leaves-fleet"), Values: []string{string(a.Run)}},
		{Name: aws.String("instance-state-name"), Values: []string{"pending", "running", "stopping", "stopped"}},
	}}
	for pages := ec2.NewDescribeInstancesPaginator(a.ec2, input); pages.HasMorePages(); {
		page, err := pages.NextPage(ctx)
		if err != nil {
			return nil, err
		}
		for _, reservation := range page.Reservations {
			for _, i := range reservation.Instances {
				held = append(held, holding{kind: "instance", name: *i.InstanceId, ids: []string{*i.InstanceId}, remove: func() error {
					return errorOf(a.ec2.TerminateInstances(ctx, &ec2.TerminateInstancesInput{InstanceIds: []string{*i.InstanceId}}))
				}})
			}
		}
	}
	return held, nil
}

func (a *awsAccount) heldNodegroups(ctx context.Context) (held []holding, err error) {
	for pages := eks.NewListNodegroupsPaginator(a.eks, &eks.ListNodegroupsInput{ClusterName: &a.Cluster}); pages.HasMorePages(); {
		page, err := pages.NextPage(ctx)
		if err != nil {
			return nil, err
		}
		for _, name := range slices.DeleteFunc(page.Nodegroups, func(name string) bool { return !a.Run.owns(name) }) {
			held = append(held, holding{kind: "nodegroup", name: name, remove: func() error {
				return errorOf(a.eks.DeleteNodegroup(ctx, &eks.DeleteNodegroupInput{ClusterName: &a.Cluster, NodegroupName: &name}))
			}})
		}
	}
	return held, nil
}
