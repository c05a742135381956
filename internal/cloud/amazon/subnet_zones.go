package amazon

import (
	"context"
	"maps"
	"slices"

	"github.com/aws/aws-sdk-go-v2/aws"
	"github.com/aws/aws-sdk-go-v2/service/ec2"
	"github.com/aws/aws-sdk-go-v2/service/ec2/types"

	"github.com/drover-project/drover/internal/cloud"
	"github.com/drover-project/drover/internal/slicesx"
)

// SubnetZones maps subnet ids to their zones.
type SubnetZones map[string]string

// SubnetZones looks up the zones of the subnets.
func (a *API) SubnetZones(ctx context.Context, ids []string) (SubnetZones, error) {
	subnets, err := a.subnets(ctx, ids)
	zones := SubnetZones{}
	for id, subnet := range subnets {
		zones[id] = aws.ToString(subnet.AvailabilityZone)
	}
	return zones, err
}

// subnets returns the subnets that exist among the ids, and caches them.
// It uses a filter, because asking by id for a deleted subnet would fail the whole call.
func (a *API) subnets(ctx context.Context, ids []string, more ...types.Filter) (map[string]types.Subnet, error) {
	unknown := slices.DeleteFunc(slicesx.SortedSet(ids), func(id string) bool {
		_, known := a.knownSubnets.Load(id)
		return known
	})
	err := Each(ctx, slices.Collect(slices.Chunk(unknown, valuesPerFilter)), func(ctx context.Context, batch []string) error {
		in := &ec2.DescribeSubnetsInput{Filters: append([]types.Filter{{Name: aws.String("subnet-id"), Values: batch}}, more...), MaxResults: Int32(1000)}
		found, err := List(ctx, a.Pace, "list subnets", a.ec2.DescribeSubnets, in, &in.NextToken,
			func(out *ec2.DescribeSubnetsOutput) ([]types.Subnet, *string) { return out.Subnets, out.NextToken })
		for _, subnet := range found {
			a.knownSubnets.Store(aws.ToString(subnet.SubnetId), subnet)
		}
		return err
	})
	subnets := map[string]types.Subnet{}
	for _, id := range ids {
		if subnet, known := a.knownSubnet(id); known {
			subnets[id] = subnet
		}
	}
	return subnets, err
}

// subnetsByZone looks for each subnet in the zone that the file gives it, and only then elsewhere.
func (a *API) subnetsByZone(ctx context.Context, byZone map[string][]string) (map[string]types.Subnet, error) {
	err := Each(ctx, slices.Sorted(maps.Keys(byZone)), func(ctx context.Context, zone string) error {
		_, err := a.subnets(ctx, byZone[zone], types.Filter{Name: aws.String("availability-zone"), Values: []string{zone}})
		return err
	})
	if err != nil {
		return nil, err
	}
	return a.subnets(ctx, slices.Concat(slices.Collect(maps.Values(byZone))...))
}

func (a *API) knownSubnet(id string) (types.Subnet, bool) {
	stored, _ := a.knownSubnets.Load(id)
	subnet, known := stored.(types.Subnet)
	return subnet, known
}

// Describe gives a unit its subnets, if all of them exist.
func (z SubnetZones) Describe(d *cloud.Description, ids []string) {
	byZone := map[string][]string{}
	for _, id := range slicesx.SortedSet(ids) {
		byZone[z[id]] = append(byZone[z[id]], id)
	}
	if slices.Equal(slices.Sorted(maps.Keys(byZone)), d.Zones) {
		d.Subnets = byZone
	} else if len(ids) > 0 {
		d.Remark("zones", "the zone of one of these subnets is not known, so they are not in the file, and stay: %s", Join(slicesx.SortedSet(ids)))
	}
}
