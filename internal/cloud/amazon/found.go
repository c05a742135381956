package amazon

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"

	"github.com/aws/aws-sdk-go-v2/aws"
	"github.com/aws/aws-sdk-go-v2/service/ec2"
	"github.com/aws/aws-sdk-go-v2/service/ec2/types"
	"github.com/aws/aws-sdk-go-v2/service/eks"
	ekstypes "github.com/aws/aws-sdk-go-v2/service/eks/types"

	"github.com/drover-project/drover/internal/cloud"
	"github.com/drover-project/drover/internal/fleet"
	"github.com/drover-project/drover/internal/ptr"
	"github.com/drover-project/drover/internal/slicesx"
)

// LookUps resolves what the file names indirectly, such as subnets by their tags, and stores the results in the fleet's Found.
// Groups with the same query share one request.
type LookUps struct {
	API   *API
	Fleet *fleet.Fleet

	isDone  bool
	cluster *ekstypes.Cluster
	// subnets is keyed by the tags that were searched for. securityGroups is keyed by the VPC and the reference.
	subnets        map[string][]types.Subnet
	securityGroups map[string]string
	targetGroups   targetGroups
}

// For makes the look-ups once, before the first read for a plan.
// Reads for other purposes skip them, so a reference that no longer matches anything does not break those commands.
func (l *LookUps) For(ctx context.Context, purpose cloud.Purpose) error {
	if purpose != cloud.ForPlan || l.isDone {
		return nil
	}
	found := fleet.Found{
		Subnets: map[string]map[string][]string{}, SecurityGroups: map[string][]string{}, TargetGroups: map[string][]string{}, RequestLabels: map[string]string{},
	}
	for _, g := range l.Fleet.Groups {
		for _, find := range []func(context.Context, *fleet.Group, *fleet.Found) error{l.findCluster, l.findSubnets, l.findSecurityGroups, l.findTargetGroups} {
			if err := find(ctx, g, &found); err != nil {
				return err
			}
		}
	}
	l.Fleet.Found, l.isDone = found, true
	for _, g := range l.Fleet.Groups {
		g.Image = cmp.Or(g.Image, EKSImage(g))
	}
	return nil
}

// findZones sets the zones of the groups that take them from their subnets. Connect calls it, since every command needs the zones.
func (l *LookUps) findZones(ctx context.Context) error {
	for _, g := range slicesx.Filter(l.Fleet.Groups, (*fleet.Group).LooksUpZones) {
		byZone, err := l.subnetsOf(ctx, g)
		if err != nil {
			return err
		}
		g.Zones = slices.Sorted(maps.Keys(byZone))
	}
	return nil
}

func (l *LookUps) readCluster(ctx context.Context) (*ekstypes.Cluster, error) {
	if name := l.Fleet.Cluster(); l.cluster == nil {
		out, err := Get(ctx, l.API.Pace, "read cluster "+name, l.API.EKS.DescribeCluster, &eks.DescribeClusterInput{Name: &name})
		if err != nil {
			return nil, err
		}
		l.cluster = out.Cluster
	}
	return l.cluster, nil
}

func (l *LookUps) findCluster(ctx context.Context, g *fleet.Group, found *fleet.Found) error {
	if g.Bootstrap() == "" {
		return nil
	}
	cluster, err := l.readCluster(ctx)
	if err != nil {
		return fmt.Errorf("%s: %w", blockOf(g).At("bootstrap"), err)
	}
	network := ptr.Deref(cluster.KubernetesNetworkConfig)
	found.Cluster = fleet.Cluster{
		Name: aws.ToString(cluster.Name), Version: aws.ToString(cluster.Version), Endpoint: aws.ToString(cluster.Endpoint),
		Certificate: aws.ToString(ptr.Deref(cluster.CertificateAuthority).Data), CIDR: aws.ToString(cmp.Or(network.ServiceIpv4Cidr, network.ServiceIpv6Cidr)),
		SecurityGroup: aws.ToString(ptr.Deref(cluster.ResourcesVpcConfig).ClusterSecurityGroupId),
	}
	if c := found.Cluster; c.Endpoint == "" || c.Certificate == "" || c.CIDR == "" && g.Bootstrap() == fleet.Nodeadm {
		return fmt.Errorf("%s: cluster %s is %s, and does not yet say how to join it", blockOf(g).At("bootstrap"), c.Name, cluster.Status)
	}
	return nil
}

func tagFilters(tags fleet.Labels) []types.Filter {
	return slicesx.Map(tags.Keys(), func(key string) types.Filter { return tagFilter(key, tags[key]) })
}

// subnetsOf returns the subnets that a group's look-up finds, by zone.
func (l *LookUps) subnetsOf(ctx context.Context, g *fleet.Group) (map[string][]types.Subnet, error) {
	tags := g.SubnetSet().Tags
	subnets, asked := l.subnets[tags.String()]
	if !asked {
		filters := tagFilters(tags)
		if g.UsesClusterSubnets() {
			cluster, err := l.readCluster(ctx)
			if err != nil {
				return nil, err
			}
			filters = []types.Filter{{Name: aws.String("subnet-id"), Values: ptr.Deref(cluster.ResourcesVpcConfig).SubnetIds}}
		}
		in := &ec2.DescribeSubnetsInput{Filters: filters, MaxResults: Int32(1000)}
		var err error
		subnets, err = List(ctx, l.API.Pace, "list subnets", l.API.ec2.DescribeSubnets, in, &in.NextToken,
			func(out *ec2.DescribeSubnetsOutput) ([]types.Subnet, *string) { return out.Subnets, out.NextToken })
		if err != nil {
			return nil, err
		}
		slices.SortFunc(subnets, func(a, b types.Subnet) int { return cmp.Compare(*a.SubnetId, *b.SubnetId) })
		l.subnets = with(l.subnets, tags.String(), subnets)
	}
	byZone := slicesx.GroupBy(subnets, func(s types.Subnet) string { return aws.ToString(s.AvailabilityZone) })
	for zone, inZone := range byZone {
		// A cluster often has a public and a private subnet in each zone.
		// Prefer the kind that matches publicIP, because a node without a public address needs the private one.
		fitting := slicesx.Filter(inZone, func(s types.Subnet) bool {
			return aws.ToBool(s.MapPublicIpOnLaunch) == ptr.Deref(SettingsOf(g).PublicIP)
		})
		if g.UsesClusterSubnets() && len(fitting) > 0 {
			byZone[zone] = fitting
		}
	}
	return byZone, checkMatches(g, subnets, byZone)
}

func checkMatches(g *fleet.Group, all []types.Subnet, byZone map[string][]types.Subnet) error {
	var fault string
	inUse := slicesx.Filter(all, func(s types.Subnet) bool {
		return len(g.Zones) == 0 || slices.Contains(g.Zones, aws.ToString(s.AvailabilityZone))
	})
	switch bare := slicesx.Filter(g.Zones, func(zone string) bool { return len(byZone[zone]) == 0 }); {
	case len(all) == 0:
		fault = "no subnet in " + g.Fleet.Region()
	case len(bare) > 0:
		fault = "no subnet in " + Join(bare)
	case slices.ContainsFunc(inUse, func(s types.Subnet) bool { return aws.ToString(s.VpcId) != aws.ToString(inUse[0].VpcId) }):
		fault = "subnets of several VPCs"
	case g.Role == fleet.ControlPlane && slices.ContainsFunc(g.Zones, func(zone string) bool { return len(byZone[zone]) > 1 }):
		fault = "several subnets in one zone, where a control-plane member needs one"
	default:
		return nil
	}
	if len(all) > 0 {
		fault += "; these were found: " + Join(slicesx.Map(all, func(s types.Subnet) string {
			return fmt.Sprintf("%s (%s, %s)", *s.SubnetId, aws.ToString(s.AvailabilityZone), aws.ToString(s.VpcId))
		}))
	}
	if g.UsesClusterSubnets() {
		return fmt.Errorf("%s: group %s has no subnet set, and cluster %s has %s", g.Source.At("zones"), g.Name, g.Fleet.Cluster(), fault)
	}
	at := g.Fleet.Source.At(string(g.Fleet.Platform()), "subnets", g.SubnetSetName())
	return fmt.Errorf("%s: for group %s, the tags %s match %s", at, g.Name, g.SubnetSet().Tags, fault)
}

func (l *LookUps) findSubnets(ctx context.Context, g *fleet.Group, found *fleet.Found) error {
	if !g.LooksUpSubnets() {
		return nil
	}
	byZone, err := l.subnetsOf(ctx, g)
	if err != nil && (len(g.Adopt) == 0 || SettingsOf(g).Subnets != "") { // an adopted group that names no subnet set keeps its subnets
		return err
	}
	found.Subnets[g.Name] = map[string][]string{}
	for zone, subnets := range byZone {
		for _, subnet := range subnets {
			found.Subnets[g.Name][zone] = append(found.Subnets[g.Name][zone], *subnet.SubnetId)
			l.API.knownSubnets.Store(*subnet.SubnetId, subnet)
		}
	}
	return nil
}

// vpcOf returns the VPC of the group's subnets, or "" if the file gives the group no subnet.
func (l *LookUps) vpcOf(ctx context.Context, g *fleet.Group, found *fleet.Found) (string, error) {
	for _, zone := range g.Zones {
		if ids := slices.Concat(found.Subnets[g.Name][zone], g.SubnetSet().ByZone[zone]); len(ids) > 0 {
			subnets, err := l.API.subnetsByZone(ctx, map[string][]string{zone: ids[:1]})
			return aws.ToString(subnets[ids[0]].VpcId), err
		}
	}
	return "", nil
}

func (l *LookUps) findSecurityGroups(ctx context.Context, g *fleet.Group, found *fleet.Found) error {
	var ids []string
	for i, ref := range SettingsOf(g).SecurityGroups {
		id, err := l.securityGroup(ctx, g, ref, found)
		if err != nil {
			return fmt.Errorf("%s: %w", blockOf(g).At("securityGroups").Index(i), err)
		}
		ids = append(ids, id)
	}
	if own := found.Cluster.SecurityGroup; g.Bootstrap() != "" && own != "" {
		ids = append(ids, own)
	}
	found.SecurityGroups[g.Name] = ids
	return nil
}

func (l *LookUps) securityGroup(ctx context.Context, g *fleet.Group, ref fleet.Reference, found *fleet.Found) (string, error) {
	if ref.IsID() {
		return ref.Name, nil
	}
	vpc, err := l.vpcOf(ctx, g, found)
	if id := l.securityGroups[vpc+ref.String()]; id != "" || err != nil {
		return id, err
	}
	in := &ec2.DescribeSecurityGroupsInput{Filters: tagFilters(ref.Tags), MaxResults: Int32(1000)}
	for name, value := range map[string]string{"group-name": ref.Name, "vpc-id": vpc} {
		if value != "" {
			in.Filters = append(in.Filters, types.Filter{Name: &name, Values: []string{filterEscaper.Replace(value)}})
		}
	}
	groups, err := List(ctx, l.API.Pace, "list security groups", l.API.ec2.DescribeSecurityGroups, in, &in.NextToken,
		func(out *ec2.DescribeSecurityGroupsOutput) ([]types.SecurityGroup, *string) {
			return out.SecurityGroups, out.NextToken
		})
	if err != nil {
		return "", err
	}
	matches := slicesx.Map(groups, func(s types.SecurityGroup) string {
		return fmt.Sprintf("%s (%s)", aws.ToString(s.GroupId), aws.ToString(s.GroupName))
	})
	if err := needOne("security group", ref, cmp.Or(vpc, g.Fleet.Region()), matches); err != nil {
		return "", err
	}
	l.securityGroups = with(l.securityGroups, vpc+ref.String(), *groups[0].GroupId)
	return *groups[0].GroupId, nil
}

func needOne(kind string, ref fleet.Reference, place string, matches []string) error {
	switch len(matches) {
	case 0:
		return errors.New("no " + kind + " in " + place + " matches " + ref.String())
	case 1:
		return nil
	}
	return fmt.Errorf("one %s must match %s, and these in %s do: %s", kind, ref, place, Join(slices.Sorted(slices.Values(matches))))
}

func with[V any](m map[string]V, key string, value V) map[string]V {
	if m == nil {
		m = map[string]V{}
	}
	m[key] = value
	return m
}
