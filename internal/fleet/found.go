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

// Found holds the results of a fleet's look-ups in the cloud. They are read once, so that a run uses the ids that its plan showed.
type Found struct {
	// Subnets holds ids by group and zone.
	Subnets map[string]map[string][]string
	// SecurityGroups and TargetGroups hold ids and ARNs by group, in the file's order.
	SecurityGroups, TargetGroups map[string][]string
	// RequestLabels maps a target group's ARN to CloudWatch's label for that target group and its load balancer.
	RequestLabels map[string]string
	Cluster       Cluster
}

// Cluster is what a node must know of its managed cluster.
type Cluster struct {
	Name, Version, Endpoint string
	// Certificate is the certificate of the cluster's CA, in base64.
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

// IsID reports whether the reference is an id or an ARN, and so needs no look-up. A security group's name cannot start with sg-.
func (r Reference) IsID() bool {
	return strings.HasPrefix(r.Name, "sg-") || strings.HasPrefix(r.Name, "arn:")
}

func (r Reference) String() string { return cmp.Or(r.Name, "tags "+r.Tags.String()) }

// References returns a Reference for each id.
func References(ids []string) []Reference {
	if len(ids) == 0 {
		return nil
	}
	return slicesx.Map(ids, func(id string) Reference { return Reference{Name: id} })
}

// Names returns the references as text. An empty list stays non-nil, because nil means that the key is absent.
func Names(references []Reference) []string {
	if references == nil {
		return nil
	}
	return append([]string{}, slicesx.Map(references, Reference.String)...)
}

// SecurityGroups returns the ids of the group's security groups. With bootstrap they include the cluster's security group. Before the
// look-up, it returns what the file has.
func (g *Group) SecurityGroups() []string {
	if found := g.Fleet.Found.SecurityGroups[g.Name]; found != nil {
		return found
	}
	return Names(slices.Concat(g.AWS.SecurityGroups, g.EKS.SecurityGroups))
}

// TargetGroups returns the ARNs of the group's target groups. Before the look-up, it returns what the file has.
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
