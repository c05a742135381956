package terraform

import (
	"cmp"
	"crypto/rand"
	"fmt"
	"strconv"
	"strings"

	"github.com/drover-project/drover/internal/cloud/amazon"
	"github.com/drover-project/drover/internal/fleet"
	"github.com/drover-project/drover/internal/ptr"
)

// This file turns the look-ups that drover makes when it plans into Terraform data sources.

// standIns holds placeholders for values that Terraform will look up. The code that builds templates treats
// them as ordinary strings, and fill replaces them with expressions in the finished module. They are random,
// so that a user's text cannot be mistaken for one.
type standIns struct {
	stem string
	// whole and inText are pairs for a strings.Replacer: for a placeholder that is a whole string, and for one inside a string.
	whole, inText []string
}

// add returns a new placeholder for the HCL expression in source.
func (s *standIns) add(source string) string {
	if s.stem == "" {
		s.stem = "z" + strings.ToLower(rand.Text())
	}
	word := fmt.Sprintf("%s%05d", s.stem, len(s.whole))
	s.whole, s.inText = append(s.whole, `"`+word+`"`, source), append(s.inText, word, "${"+source+"}")
	return word
}

func (s *standIns) fill(module string) string {
	return strings.NewReplacer(append(s.whole, s.inText...)...).Replace(module)
}

// cluster returns the data source for the fleet's EKS cluster, and declares it on first use.
func (e *ec2Fleet) cluster() *block {
	if e.clusterData == nil {
		e.clusterData = e.inRegion(e.data(e.fleet.Source.At(string(e.fleet.Platform())), "aws_eks_cluster", e.fleet.Name))
		e.clusterData.set("name", text(e.fleet.Cluster()))
	}
	return e.clusterData
}

// lookUp fills in the fleet's Found with placeholders for data sources.
func (e *ec2Fleet) lookUp() {
	found := &e.fleet.Found
	*found = fleet.Found{SecurityGroups: map[string][]string{}, TargetGroups: map[string][]string{}, RequestLabels: map[string]string{}}
	for _, g := range e.fleet.Groups {
		for _, ref := range amazon.SettingsOf(g).SecurityGroups {
			found.SecurityGroups[g.Name] = append(found.SecurityGroups[g.Name], e.securityGroup(g, ref))
		}
		for i, ref := range g.AWS.TargetGroups {
			found.TargetGroups[g.Name] = append(found.TargetGroups[g.Name], e.targetGroup(g, ref, i == 0 && ptr.Deref(g.Autoscaler).LoadBalancing > 0))
		}
		if g.Bootstrap() == "" {
			continue
		}
		if of := func(attribute string) string { return e.standIns.add(e.cluster().address + "." + attribute) }; found.Cluster.Name == "" {
			network := e.cluster().address + ".kubernetes_network_config[0]"
			found.Cluster = fleet.Cluster{
				Name: e.fleet.Cluster(), Version: of("version"), Endpoint: of("endpoint"), Certificate: of("certificate_authority[0].data"),
				CIDR: e.standIns.add("coalesce(" + network + ".service_ipv4_cidr, " + network + ".service_ipv6_cidr)"), SecurityGroup: of("vpc_config[0].cluster_security_group_id"),
			}
		}
		found.SecurityGroups[g.Name] = append(found.SecurityGroups[g.Name], found.Cluster.SecurityGroup)
		g.Image = cmp.Or(g.Image, amazon.EKSImage(g))
	}
}

func (e *ec2Fleet) securityGroup(g *fleet.Group, ref fleet.Reference) string {
	if ref.IsID() {
		return ref.Name
	}
	b := e.inRegion(e.data(g.Source, "aws_security_group", e.nameOf(g)+"-"+cmp.Or(ref.Name, "tagged")))
	b.set("name", optional(text, ref.Name))
	b.set("tags", textMap(ref.Tags))
	// A security group's name is unique only within a VPC.
	if zone := cmp.Or(g.Zones...); g.LooksUpSubnets() || len(g.SubnetsIn(zone)) > 0 {
		subnet := e.inRegion(e.data(g.Source, "aws_subnet", e.nameOf(g)))
		subnet.set("id", call("element", e.subnetsIn(g, zone), number(0)))
		b.set("vpc_id", subnet.ref("vpc_id"))
	}
	return e.standIns.add(b.address + ".id")
}

// targetGroup returns the target group's ARN, or a placeholder for it. isCounted means that the autoscaler tracks its requests,
// which also needs a look-up of its load balancer.
func (e *ec2Fleet) targetGroup(g *fleet.Group, ref fleet.Reference, isCounted bool) (arn string) {
	if ref.IsID() && !isCounted {
		return ref.Name
	}
	b := e.inRegion(e.data(g.Source, "aws_lb_target_group", e.nameOf(g)))
	if ref.IsID() {
		b.set("arn", text(ref.Name))
	} else {
		b.set("name", optional(text, ref.Name))
		b.set("tags", textMap(ref.Tags))
	}
	if arn = e.standIns.add(b.address + ".arn"); isCounted {
		balancer := e.inRegion(e.data(g.Source, "aws_lb", e.nameOf(g)))
		balancer.set("arn", call("one", b.ref("load_balancer_arns")))
		e.fleet.Found.RequestLabels[arn] = e.standIns.add(balancer.address+".arn_suffix") + "/" + e.standIns.add(b.address+".arn_suffix")
	}
	return arn
}

// subnetsIn returns the IDs of the group's subnets in a zone. zone is "" for a group that uses every zone of its subnets.
func (e *ec2Fleet) subnetsIn(g *fleet.Group, zone string) expr {
	if !g.LooksUpSubnets() {
		return texts(g.SubnetsIn(zone))
	}
	isPublic := ptr.Deref(amazon.SettingsOf(g).PublicIP)
	if g.UsesClusterSubnets() {
		return call("coalescelist", e.subnetData(g, zone, strconv.FormatBool(isPublic)), e.subnetData(g, zone, ""))
	}
	return e.subnetData(g, zone, "")
}

// subnetData returns the IDs from an aws_subnets data source. public is "true" or "false" to filter the subnets, or "" for all.
func (e *ec2Fleet) subnetData(g *fleet.Group, zone, public string) expr {
	set := g.SubnetSetName()
	if g.UsesClusterSubnets() {
		set = map[string]string{"": "cluster", "true": "cluster-public", "false": "cluster-private"}[public]
	}
	name := strings.TrimSuffix(e.fleet.Name+"-"+set+"-"+zone, "-")
	if e.variables[name] == nil {
		b := e.inRegion(e.data(g.Source, "aws_subnets", name))
		filter := func(name string, values expr) {
			if values != nil {
				f := b.block("filter")
				f.set("name", text(name))
				f.set("values", values)
			}
		}
		if b.set("tags", textMap(g.SubnetSet().Tags)); g.UsesClusterSubnets() {
			filter("subnet-id", e.cluster().ref("vpc_config[0]", "subnet_ids"))
		}
		filter("availability-zone", list(optional(text, zone)))
		filter("map-public-ip-on-launch", list(optional(text, public)))
		e.variables[name] = b.ref("ids")
	}
	return e.variables[name]
}
