package kops

import (
	"cmp"
	"fmt"
	"regexp"
	"slices"
	"strconv"
	"strings"

	"github.com/drover-project/drover/internal/cloud/amazon"
	"github.com/drover-project/drover/internal/cloud/doc"
	"github.com/drover-project/drover/internal/fleet"
	"github.com/drover-project/drover/internal/layout"
	"github.com/drover-project/drover/internal/suggest"
)

// Roles maps each kops role to the closest drover role.
var Roles = map[string]fleet.Role{
	"Node": fleet.Node, "Master": fleet.ControlPlane, "ControlPlane": fleet.ControlPlane, "Bastion": fleet.Bastion, "APIServer": fleet.Node,
}

var (
	subdomain      = regexp.MustCompile(`^[a-z0-9]([-a-z0-9]*[a-z0-9])?(\.[a-z0-9]([-a-z0-9]*[a-z0-9])?)*$`)
	taintForm      = regexp.MustCompile(`^([^:]*|[^:=]*(=[^:=]*)?:[^:]*)$`)
	targetGroupARN = regexp.MustCompile(`^arn:([^:]*:){4}targetgroup/[^/]{1,32}/[^/]+$`)
	profileARN     = regexp.MustCompile(`^arn:([^:]*:){4}instance-profile/`)
)

// Size returns the bounds of a spec, with kops's defaults for those that are missing.
func Size(spec *doc.Node) fleet.Size {
	fallback := 2
	if role := Roles[spec.Get("role").String()]; role == fleet.ControlPlane || role == fleet.Bastion {
		fallback = 1
	}
	low, high := spec.Get("minSize"), spec.Get("maxSize")
	if spec.Get("manager").String() == "Karpenter" {
		return fleet.Size{Min: Int(low), Max: Int(cmp.Or(high, low))}
	}
	return fleet.Size{Min: Int(cmp.Or(low, number(fallback))), Max: Int(cmp.Or(high, number(fallback)))}
}

// Int returns a number of a spec, or 0 if it is absent or text.
func Int(n *doc.Node) int {
	value, _ := strconv.Atoi(n.String())
	return value
}

// rules checks a spec against those of kops's validation rules that need neither the Cluster nor the cloud.
type rules struct {
	unit   *layout.Unit
	spec   *doc.Node
	report *fleet.Report
}

// require reports an error unless holds is true. For an imported group it only warns, because the version of kops that runs the
// group may be older than the rule.
func (c rules) require(holds bool, field, format string, args ...any) {
	if holds {
		return
	}
	g, report := c.unit.Group, c.report.Errorf
	if g.Kops.Imported {
		report = c.report.Warnf
	}
	at := g.Source.At("name")
	if g.Source.Has("kops", "raw", field) {
		at = g.Source.At("kops", "raw", field).Key()
	}
	report(at, "kops would refuse group %q: %s", g.Name, fmt.Sprintf(format, args...))
}

func (c rules) oneOf(choices string, path ...string) {
	value, known := c.spec.Get(path...), strings.Fields(choices)
	c.require(value == nil || slices.Contains(known, value.Text), path[0], "%s is one of %s", path[len(path)-1], strings.Join(known, ", "))
}

func checkRules(u *layout.Unit, spec *doc.Node, r *fleet.Report) {
	c, size := rules{u, spec, r}, Size(spec)
	role, known := Roles[spec.Get("role").String()]
	c.require(subdomain.MatchString(u.Name) && len(u.Name) <= 253, "", "its name is not a DNS subdomain")
	c.require(known, "role", "role is one of Node, Master, Bastion, APIServer")
	c.require(size.Min <= size.Max, "minSize", "minSize %d is above maxSize %d", size.Min, size.Max)
	for _, field := range []string{"minSize", "rootVolumeIops", "rootVolumeThroughput"} {
		c.require(Int(spec.Get(field)) >= 0, field, "%s is negative", field)
	}
	surge, unavailable := spec.Get("rollingUpdate", "maxSurge"), spec.Get("rollingUpdate", "maxUnavailable")
	isZero := func(n *doc.Node) bool { return strings.TrimSuffix(n.String(), "%") == "0" }
	c.require(!isZero(surge) || !isZero(unavailable), "rollingUpdate", "maxSurge and maxUnavailable are both 0")
	if role == fleet.ControlPlane {
		c.require(len(spec.Get("subnets").Elements()) > 0, "subnets", "a control plane needs a subnet; give kops.subnets")
		c.require(size.Max <= 1, "maxSize", "a control-plane InstanceGroup has at most one machine")
		c.require(surge == nil || isZero(surge), "rollingUpdate", "a control plane takes no maxSurge")
	}
	c.require(!slices.Contains(Strings(spec.Get("subnets")), ""), "subnets", "a subnet has no name; give kops.subnets")
	c.nodes()
	// An imported group with no region may be on any cloud, so the AWS rules are skipped for it.
	if f := u.Group.Fleet; f.Platform() == fleet.GCE {
		subnets := len(spec.Get("subnets").Elements())
		c.require(len(spec.Get("zones").Elements()) > 0, "zones", "on GCE it needs zones")
		c.require(subnets == 1 || subnets == 0 && u.Adopted, "subnets", "on GCE it takes one subnet")
		c.oneOf("STANDARD SPOT", "gcpProvisioningModel")
	} else if f.Region() != "" || !u.Adopted {
		c.aws()
		c.mixedPolicy(size)
	}
}

func (c rules) nodes() {
	tags := c.spec.Get("cloudLabels")
	for _, key := range tags.Names() {
		c.require(!isReservedTag(key, tags.Fields[key].String(), c.unit.Name), "cloudLabels", "the cloud label %s is reserved", suggest.Clip(key))
	}
	for _, key := range c.spec.Get("nodeLabels").Names() {
		c.require(strings.Count(key, "/") <= 1, "nodeLabels", "node label %s has more than one slash", suggest.Clip(key))
	}
	for _, taint := range c.distinct("taints") {
		c.require(taintForm.MatchString(taint), "taints", "taint %s is not key=value:Effect or key:Effect", suggest.Clip(taint))
	}
	for _, part := range c.spec.Get("additionalUserData").Elements() {
		known := slices.ContainsFunc(partTypes, func(t [2]string) bool { return t[1] == part.Get("type").String() })
		c.require(known && part.Get("name").String() != "" && part.Get("content").String() != "", "additionalUserData",
			"each part of additionalUserData needs a name, content and a type such as text/x-shellscript")
	}
}

// distinct returns the items of a list field, and reports a broken rule if one is repeated.
func (c rules) distinct(field string) []string {
	items := Strings(c.spec.Get(field))
	c.require(len(doc.Set(items).Elements()) == len(items), field, "%s repeats an item", field)
	return items
}

// Strings returns the items of a list of text.
func Strings(n *doc.Node) []string {
	var items []string
	for _, item := range n.Elements() {
		items = append(items, item.String())
	}
	return items
}

func (c rules) aws() {
	c.oneOf("standard gp2 gp3 io1 io2", "rootVolumeType")
	c.oneOf("default dedicated host", "tenancy")
	c.oneOf("optional required", "instanceMetadata", "httpTokens")
	for _, id := range c.distinct("additionalSecurityGroups") {
		c.require(strings.HasPrefix(id, "sg-"), "additionalSecurityGroups", "a security group's id starts with sg-")
	}
	profile := c.spec.Get("iam", "profile")
	c.require(profile == nil || profileARN.MatchString(profile.Text), "iam", "iam.profile is the ARN of an instance profile")
	for _, entry := range c.spec.Get("externalLoadBalancers").Elements() {
		name, arn := entry.Get("loadBalancerName"), entry.Get("targetGroupArn")
		c.require(name == nil || arn == nil, "externalLoadBalancers", "a load balancer has a name or a target group, not both")
		c.require(len(name.String()) <= 32, "externalLoadBalancers", "a load balancer's name has at most 32 characters")
		c.require(arn == nil || targetGroupARN.MatchString(arn.Text), "externalLoadBalancers", "a target group's ARN ends in targetgroup/NAME/ID, with a NAME of at most 32 characters")
	}
}

func (c rules) mixedPolicy(size fleet.Size) {
	const field = "mixedInstancesPolicy"
	policy := c.spec.Get(field)
	base, percent := Int(policy.Get("onDemandBase")), Int(policy.Get("onDemandAboveBase"))
	c.require(base >= 0 && base <= size.Max, field, "onDemandBase is 0 to maxSize")
	c.require(percent >= 0 && percent <= 100, field, "onDemandAboveBase is a percentage, 0 to 100")
	// kops also accepts "diversified", but Auto Scaling then refuses it.
	c.oneOf("lowest-price capacity-optimized capacity-optimized-prioritized price-capacity-optimized", field, "spotAllocationStrategy")

	firstName := c.spec.Get("machineType").String()
	first, known := amazon.ParseMachineType(firstName)
	hasGPU := func(t amazon.MachineType) bool { return slices.Contains([]string{"p", "g", "gr"}, t.Series) }
	for _, name := range Strings(policy.Get("instances")) {
		if t, ok := amazon.ParseMachineType(name); ok && known {
			c.require(t.Architecture == first.Architecture, field, "one image cannot boot both %s and %s", firstName, name)
			c.require(hasGPU(t) == hasGPU(first), field, "%s and %s mix machines with and without GPUs", firstName, name)
		}
	}
}
