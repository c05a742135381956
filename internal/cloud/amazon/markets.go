package amazon

import (
	"context"
	"strings"

	"github.com/aws/aws-sdk-go-v2/aws"
	"github.com/aws/aws-sdk-go-v2/service/ec2"
	"github.com/aws/aws-sdk-go-v2/service/ec2/types"
)

// SpotMachines returns the ids of a group's spot machines. Auto Scaling does not say which they are.
func (a *API) SpotMachines(ctx context.Context, group string) ([]string, error) {
	in := &ec2.DescribeInstancesInput{
		MaxResults: Int32(1000),
		Filters:    []types.Filter{{Name: aws.String("tag:aws:autoscaling:groupName"), Values: []string{filterEscaper.Replace(group)}}},
	}
	return List(ctx, a.Pace, "list the machines of asg/"+group, a.ec2.DescribeInstances, in, &in.NextToken,
		func(out *ec2.DescribeInstancesOutput) (ids []string, next *string) {
			for _, reservation := range out.Reservations {
				for _, i := range reservation.Instances {
					if i.InstanceLifecycle == types.InstanceLifecycleTypeSpot {
						ids = append(ids, aws.ToString(i.InstanceId))
					}
				}
			}
			return ids, out.NextToken
		})
}

// filterEscaper keeps a name from being read as a pattern.
var filterEscaper = strings.NewReplacer(`\`, `\\`, "*", `\*`, "?", `\?`)
