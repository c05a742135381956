package amazon

import (
	"context"
	"strings"
	"time"

	"github.com/aws/aws-sdk-go-v2/aws"
	"github.com/aws/aws-sdk-go-v2/service/ec2"
	"github.com/aws/aws-sdk-go-v2/service/ec2/types"

	"github.com/drover-project/drover/internal/cloud"
	"github.com/drover-project/drover/internal/slicesx"
)

func tagFilter(key, value string) types.Filter {
	return types.Filter{Name: aws.String("tag:" + key), Values: []string{filterEscaper.Replace(value)}}
}

func (a *API) instances(ctx context.Context, call string, filters ...types.Filter) ([]types.Instance, error) {
	in := &ec2.DescribeInstancesInput{MaxResults: Int32(instancesPerCall), Filters: filters}
	return List(ctx, a.Pace, call, a.ec2.DescribeInstances, in, &in.NextToken,
		func(out *ec2.DescribeInstancesOutput) (instances []types.Instance, next *string) {
			for _, reservation := range out.Reservations {
				instances = append(instances, reservation.Instances...)
			}
			return instances, out.NextToken
		})
}

// filterEscaper escapes the characters that EC2 filters treat as wildcards.
var filterEscaper = strings.NewReplacer(`\`, `\\`, "*", `\*`, "?", `\?`)

// SpotMachines returns the ids of a group's spot machines. Auto Scaling does not say which they are.
func (a *API) SpotMachines(ctx context.Context, group string) (ids []string, err error) {
	instances, err := a.instances(ctx, "list the machines of asg/"+group, tagFilter(memberOfTag, group))
	for _, i := range instances {
		if i.InstanceLifecycle == types.InstanceLifecycleTypeSpot {
			ids = append(ids, aws.ToString(i.InstanceId))
		}
	}
	return ids, err
}

// Started returns the launch times of a group's machines, by id. It asks EC2, because Auto Scaling does not report them.
func (a *API) Started(ctx context.Context, group string) (map[string]time.Time, error) {
	instances, err := a.instances(ctx, "list the machines of asg/"+group, tagFilter(memberOfTag, group))
	started := make(map[string]time.Time, len(instances))
	for _, i := range instances {
		started[aws.ToString(i.InstanceId)] = aws.ToTime(i.LaunchTime)
	}
	return started, err
}

// Facts implements cloud.Describer.
func (m Members) Facts(ctx context.Context, have *cloud.Unit) (map[string]cloud.Facts, error) {
	g, facts := m.GroupOf(have), map[string]cloud.Facts{}
	if g == nil {
		return facts, nil
	}
	instances, err := m.API.instances(ctx, "list the machines of asg/"+g.Name(), tagFilter(memberOfTag, g.Name()))
	if ids := detachedIn(have.Members); err == nil && len(ids) > 0 {
		var detached []types.Instance
		detached, err = m.API.instances(ctx, "list detached machines", types.Filter{Name: aws.String("instance-id"), Values: slicesx.First(ids, valuesPerFilter)})
		instances = append(instances, detached...)
	}
	for _, i := range instances {
		facts[aws.ToString(i.InstanceId)] = cloud.Facts{
			Started: aws.ToTime(i.LaunchTime), Image: aws.ToString(i.ImageId),
			MachineKind: cloud.MachineKind{Type: string(i.InstanceType), Spot: i.InstanceLifecycle == types.InstanceLifecycleTypeSpot},
		}
	}
	return facts, err
}
