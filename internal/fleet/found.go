package fleet

import (
	"cmp"
	"reflect"
	"slices"
	"strings"

	"go.yaml.in/yaml/v4"

	"github.com/drover-project/drover/internal/slicesx"
)

// ControlPlaneVersion is the version of nodes that follow their cluster.
const ControlPlaneVersion = "control-plane"

// Found is what the cloud has answered to a fleet's look-ups. It is read once, so that a run works with the ids that its plan showed.
type Found struct {
	// Subnets holds ids by group and zone.
	Subnets map[string]map[string][]string
	// SecurityGroups and TargetGroups hold ids and ARNs by group, in the file's order.
	SecurityGroups, TargetGroups map[string][]string
	// RequestLabels holds, by a target group's ARN, how CloudWatch names it together with its load balancer.
	RequestLabels map[string]string
	Cluster       Cluster
}

// Cluster is what a node must know of its managed cluster.
type Cluster struct {
	Name, Version, Endpoint string
	// Certificate is that of its authority, in base64.
	Certificate string
	// CIDR is the range of its Services.
	CIDR          string
	SecurityGroup string
}

// Reference points at something in the cloud. In the file it is an id or a name, or {tags: {KEY: VALUE}}.
type Reference struct {
	Name string `json:"name" doc:"The resource's id, ARN or name. Give either name or tags."`
	Tags Labels `json:"tags" doc:"Tags to look the resource up by. Exactly one resource must have them all."`
}

func (r *Reference) decode(d *decoder, at Source) {
	if at.node.Kind == yaml.ScalarNode {
		r.Name = d.text(at)
	} else if d.fields(at, reflect.ValueOf(r).Elem()); at.node.Kind == yaml.MappingNode && (r.Name == "") == (len(r.Tags) == 0) {
		d.report.Errorf(at, "give name or tags")
	}
}

func (r Reference) encode() *yaml.Node {
	if len(r.Tags) > 0 {
		return encodeFields(reflect.ValueOf(r))
	}
	return textNode(r.Name)
}

// IsID reports whether it needs no look-up. No name of a security group starts with sg-.
func (r Reference) IsID() bool {
	return strings.HasPrefix(r.Name, "sg-") || strings.HasPrefix(r.Name, "arn:")
}

func (r Reference) String() string { return cmp.Or(r.Name, "tags "+r.Tags.String()) }

// References points at each of some ids.
func References(ids []string) []Reference {
	if len(ids) == 0 {
		return nil
	}
	return slicesx.Map(ids, func(id string) Reference { return Reference{Name: id} })
}

// Names returns the references as the file has them. It is nil only for nil, which means that the key is absent.
func Names(references []Reference) []string {
	if references == nil {
		return nil
	}
	return append([]string{}, slicesx.Map(references, Reference.String)...)
}

// SecurityGroups returns the group's ids, with its cluster's if drover joins it. Until they have been looked up, it returns what the file has.
func (g *Group) SecurityGroups() []string {
	if found := g.Fleet.Found.SecurityGroups[g.Name]; found != nil {
		return found
	}
	return Names(slices.Concat(g.AWS.SecurityGroups, g.EKS.SecurityGroups))
}

// TargetGroups returns the group's ARNs. Until they have been looked up, it returns what the file has.
func (g *Group) TargetGroups() []string {
	if found := g.Fleet.Found.TargetGroups[g.Name]; found != nil {
		return found
	}
	return Names(g.AWS.TargetGroups)
}

// RequestLabel names the target group whose requests autoscaler.loadBalancing counts.
func (g *Group) RequestLabel() string {
	return g.Fleet.Found.RequestLabels[cmp.Or(g.TargetGroups()...)]
}
