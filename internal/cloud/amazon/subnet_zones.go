package amazon

import (
	"context"
	"slices"
	"sync"

	"github.com/aws/aws-sdk-go-v2/aws"
	"github.com/aws/aws-sdk-go-v2/service/ec2"
	"github.com/aws/aws-sdk-go-v2/service/ec2/types"

	"github.com/drover-project/drover/internal/cloud"
	"github.com/drover-project/drover/internal/fleet"
)

// SubnetZones maps subnet ids to their zones.
type SubnetZones map[string]string

// SubnetZones uses a filter, because naming a subnet that has gone would fail the whole call.
func (a *API) SubnetZones(ctx context.Context, ids []string) (SubnetZones, error) {
	var mu sync.Mutex
	zones := SubnetZones{}
	err := Each(ctx, slices.Collect(slices.Chunk(Sorted(ids), valuesPerFilter)), func(ctx context.Context, batch []string) error {
		in := &ec2.DescribeSubnetsInput{Filters: []types.Filter{{Name: aws.String("subnet-id"), Values: batch}}, MaxResults: Int32(1000)}
		found, err := List(ctx, a.Pace, "list subnets", a.ec2.DescribeSubnets, in, &in.NextToken,
			func(out *ec2.DescribeSubnetsOutput) ([]types.Subnet, *string) { return out.Subnets, out.NextToken })
		mu.Lock()
		defer mu.Unlock()
		for _, subnet := range found {
			zones[aws.ToString(subnet.SubnetId)] = aws.ToString(subnet.AvailabilityZone)
		}
		return err
	})
	return zones, err
}

// Describe gives a unit its subnets, if a set can hold them.
func (z SubnetZones) Describe(d *cloud.Description, ids []string) {
	set := fleet.Labels{}
	for _, id := range ids {
		set[z[id]] = id
	}
	if len(set) == len(ids) && slices.Equal(set.Keys(), d.Zones) {
		d.Subnets = fleet.SubnetSet(set)
	} else if len(ids) > 0 {
		d.Remark("zones", "a subnet set holds one subnet for each zone, so these are not in the file, and stay: %s", Join(Sorted(ids)))
	}
}
