package amazon

import (
	"context"
	"slices"

	"github.com/aws/aws-sdk-go-v2/aws"
	"github.com/aws/aws-sdk-go-v2/service/ec2"
	"github.com/aws/aws-sdk-go-v2/service/ec2/types"

	"github.com/drover-project/drover/internal/cloud"
	"github.com/drover-project/drover/internal/fleet"
	"github.com/drover-project/drover/internal/slicesx"
)

// CheckIntents checks the subnets, the cluster access and the machine types that a plan is about to use.
func (a *API) CheckIntents(ctx context.Context, intents []cloud.Intent, found *cloud.Findings) error {
	placed := slicesx.Filter(intents, func(i cloud.Intent) bool { return i.Changes("zones", "subnets") })
	if err := a.checkSubnets(ctx, placed, found); err != nil {
		return err
	}
	if err := a.checkAccess(ctx, intents, found); err != nil {
		return err
	}
	return a.checkOffers(ctx, slicesx.Filter(intents, func(i cloud.Intent) bool { return i.Changes("zones", "machineTypes") }), found)
}

func (a *API) checkSubnets(ctx context.Context, intents []cloud.Intent, found *cloud.Findings) error {
	ids := map[string][]string{}
	for _, intent := range intents {
		for _, zone := range intent.Want.Zones {
			if inZone := intent.Want.Group.SubnetsIn(zone); len(inZone) > 0 {
				ids[zone] = append(ids[zone], inZone...)
			}
		}
	}
	subnets, err := a.subnetsByZone(ctx, ids)
	if found.Denied(err, "ec2:DescribeSubnets", "the subnets") {
		return nil
	} else if err != nil {
		return err
	}
	for _, intent := range intents {
		g := intent.Want.Group
		for _, zone := range intent.Want.Zones {
			for _, id := range g.SubnetsIn(zone) {
				subnet, exists := subnets[id]
				switch at := g.Fleet.Source.At(string(g.Fleet.Platform()), "subnets", g.SubnetSetName(), zone); {
				case !exists:
					found.Errorf(at, "there is no subnet %s in %s", id, g.Fleet.Region())
				case aws.ToString(subnet.AvailabilityZone) != zone:
					found.Errorf(at, "%s lies in %s, not in %s", id, aws.ToString(subnet.AvailabilityZone), zone)
				case aws.ToBool(subnet.MapPublicIpOnLaunch) && g.Fleet.Platform() == fleet.EKS && SettingsOf(g).PublicIP == nil && len(intent.Predecessors) == 0:
					found.Warnf("%s: %s is a public subnet, and the nodes of group %s get no public address; without a NAT gateway they cannot join, so set eks.publicIP", at, id, g.Name)
				}
			}
		}
	}
	return nil
}

func (a *API) checkOffers(ctx context.Context, intents []cloud.Intent, found *cloud.Findings) error {
	var names []string
	for _, intent := range intents {
		names = append(names, intent.Want.Group.MachineTypes...)
	}
	zones, err := a.zonesOffering(ctx, slicesx.SortedSet(names))
	if found.Denied(err, "ec2:DescribeInstanceTypeOfferings", "the machine types") || err != nil {
		return cloud.UnlessDenied(err)
	}
	offers := cloud.Offers{Zones: zones}
	if len(offers.Zones) < len(slicesx.SortedSet(names)) {
		offers.Known = slicesx.Map(types.InstanceType("").Values(), func(t types.InstanceType) string { return string(t) })
	}
	for _, intent := range intents {
		offers.Check(intent.Want, found)
	}
	return nil
}

// zonesOffering returns, by instance type, the zones of the region that offer it.
func (a *API) zonesOffering(ctx context.Context, names []string) (map[string][]string, error) {
	zones := map[string][]string{}
	for batch := range slices.Chunk(names, valuesPerFilter) {
		in := &ec2.DescribeInstanceTypeOfferingsInput{
			LocationType: types.LocationTypeAvailabilityZone, Filters: []types.Filter{{Name: aws.String("instance-type"), Values: batch}}, MaxResults: Int32(1000),
		}
		offerings, err := List(ctx, a.Pace, "list the instance types on offer", a.ec2.DescribeInstanceTypeOfferings, in, &in.NextToken,
			func(out *ec2.DescribeInstanceTypeOfferingsOutput) ([]types.InstanceTypeOffering, *string) {
				return out.InstanceTypeOfferings, out.NextToken
			})
		if err != nil {
			return nil, err
		}
		for _, o := range offerings {
			zones[string(o.InstanceType)] = slicesx.SortedSet(append(zones[string(o.InstanceType)], aws.ToString(o.Location)))
		}
	}
	return zones, nil
}
