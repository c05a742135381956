package eksctl

import (
	"cmp"
	"regexp"
	"slices"
	"strings"

	"github.com/drover-project/drover/internal/fleet"
	"github.com/drover-project/drover/internal/slicesx"
)

// subnet is an entry of vpc.subnets. id and zone are empty if the file leaves them for eksctl to look up.
type subnet struct{ set, key, id, zone string }

var (
	subnetID = regexp.MustCompile(`^subnet-[0-9a-z]+$`)
	zoneName = regexp.MustCompile(`^[a-z]+(-[a-z]+)+-[0-9]+([a-z]|(-[a-z0-9]+)+)$`)
)

func (c *cluster) readSubnets(in *fields, set string) []subnet {
	at, given := in.get("vpc.subnets." + set)
	if !given {
		return nil
	}
	in.want(at.IsMap(), at, "vpc.subnets."+set, "a map")
	var subnets []subnet
	for key, entry := range at.Entries() {
		s := subnet{set: set, key: key}
		if id := entry.Text("id"); subnetID.MatchString(id) {
			s.id = id
		}
		if zone := lower(cmp.Or(entry.Text("az"), key)); zoneName.MatchString(zone) && strings.HasPrefix(zone, c.region) {
			s.zone = zone
		}
		subnets = append(subnets, s)
	}
	return subnets
}

func (c *cluster) findSubnet(reference string) subnet {
	if i := slices.IndexFunc(c.subnets, func(s subnet) bool { return s.key == reference || s.id == reference }); i >= 0 {
		return c.subnets[i]
	}
	return subnet{key: reference}
}

func (s subnet) String() string {
	if s.id == "" {
		return s.key
	}
	return s.key + " (" + s.id + ")"
}

// readPlace sets the group's zones and subnet set as eksctl would, as far as the file determines them.
func (g *nodeGroup) readPlace() {
	private, set := g.is("privateNetworking", true), "public"
	if private {
		set = "private"
	}
	zones := lowerAll(slices.Concat(g.texts("availabilityZones"), g.texts("localZones")))
	subnets := slices.DeleteFunc(slices.Clone(g.cluster.subnets), func(s subnet) bool { return s.set != set })
	if references := g.texts("subnets"); len(references) > 0 {
		set, subnets = g.base.Name+"-subnets", nil
		for _, reference := range references {
			subnets = append(subnets, g.cluster.findSubnet(reference))
		}
	}
	if len(zones) == 0 && len(subnets) == 0 {
		zones = g.cluster.zones
	} else if len(zones) == 0 && !slices.ContainsFunc(subnets, func(s subnet) bool { return s.zone == "" }) {
		for _, s := range subnets {
			zones = append(zones, s.zone)
		}
	}
	isEksctls := len(g.cluster.subnets) == 0 && len(subnets) == 0
	if zones = slicesx.SortedSet(zones); len(zones) == 0 && !isEksctls {
		g.base.Blanks = append(g.base.Blanks, "zones")
		g.note("zones", "eksctl looks these up; plan needs them")
	}
	if len(zones) > 0 {
		g.base.Blanks = append(g.base.Blanks, "zones") // keeps the group valid if validation drops the zones
	}
	g.settings.Add("availabilityZones", func(out *fleet.Group) { out.Zones = zones })
	if isEksctls {
		// eksctl created the VPC, so its subnets can be found by the tags that eksctl gave them.
		role := map[bool]string{true: "kubernetes.io/role/internal-elb", false: "kubernetes.io/role/elb"}[private]
		g.fleet.SubnetSets()[set] = fleet.SubnetSet{Tags: fleet.Labels{"alpha.eksctl.io/cluster-name": g.cluster.name, role: "1"}}
	} else {
		g.addSubnetSet(set, subnets, zones)
	}
	options := g.options()
	if options.Subnets = set; !private {
		options.PublicIP = new(true) // eksctl's public subnets give each machine an address
	}
}

// addSubnetSet adds the subnet set to the fleet. It adds even an empty set, so that the group cannot default to another one.
func (g *nodeGroup) addSubnetSet(name string, subnets []subnet, zones []string) {
	set := map[string][]string{}
	var unplaced []string
	for _, s := range subnets {
		switch {
		case s.id == "" || s.zone == "":
			unplaced = append(unplaced, s.String())
		case !slices.Contains(set[s.zone], s.id):
			set[s.zone] = append(set[s.zone], s.id)
		}
	}
	g.fleet.SubnetSets()[name] = fleet.SubnetSet{ByZone: set}
	const needs = "plan needs each zone's subnet id in the fleet's set %s"
	if len(unplaced) > 0 {
		g.note(g.block("subnets"), "eksctl looks up the zone or id of %s; "+needs, strings.Join(unplaced, ", "), name)
	} else if len(set) == 0 || slices.ContainsFunc(zones, func(zone string) bool { return len(set[zone]) == 0 }) {
		g.note(g.block("subnets"), "eksctl makes or looks up the subnets; "+needs, name)
	}
}

func (g *nodeGroup) readSecurityGroups() {
	ids, field := g.texts("securityGroups.attachIDs"), g.block("securityGroups")
	withShared, withLocal := !g.is("securityGroups.withShared", false), !g.is("securityGroups.withLocal", false)
	if shared := g.cluster.sharedSecurityGroup; shared != "" && withShared && !g.managed() {
		ids, withShared = append(ids, shared), false
	}
	groups := fleet.References(ids)
	if g.options().Bootstrap != "" {
		withShared, withLocal = false, false // with bootstrap, drover adds the cluster's security group
	} else if g.managed() && len(ids) > 0 {
		// EKS does not add the cluster's security group if the launch template names others, so it is added here.
		groups = append(groups, fleet.Reference{Tags: fleet.Labels{"aws:eks:cluster-name": g.cluster.name}})
	}
	if !g.managed() && (withShared || withLocal) {
		g.note(field, "eksctl makes the security groups by which nodes reach the cluster; add the ids of such groups")
	}
	g.ec2("securityGroups.attachIDs", func(out *fleet.EC2Settings) { out.SecurityGroups = groups })
}
