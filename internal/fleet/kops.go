package fleet

import (
	"fmt"
	"maps"
	"reflect"
	"strings"

	"github.com/invopop/jsonschema"
	"go.yaml.in/yaml/v4"

	"github.com/drover-project/drover/internal/suggest"
)

// KopsGroup holds what only a kops InstanceGroup has.
type KopsGroup struct {
	Imported bool         `json:"imported" doc:"The group is an InstanceGroup that kops already runs. Such a group keeps its name and gets none of drover's defaults. drover apply refuses it."`
	Subnets  *KopsSubnets `json:"subnets" doc:"Names of subnets in the Cluster, as a list or by zone. Default on AWS: SET-ZONE, where SET is the name of the group's subnet set. If the fleet has no sets, SET is private. Default on GCE: the first NIC's subnetwork, or else the region's name."`
	Members  []string     `json:"members" doc:"The names of a control plane's InstanceGroups, first member first. A name that ends in a zone keeps its member in that zone."`
	Metadata KopsMetadata `json:"metadata" doc:"Metadata of the InstanceGroup object. It does not reach the machines."`
	Raw      Raw          `json:"raw" doc:"A merge patch on the InstanceGroup's spec. It overrides every other key, and null removes a field."`
}

// KopsMetadata is what an InstanceGroup's metadata holds besides its name and cluster.
type KopsMetadata struct {
	Labels      Labels `json:"labels" doc:"Labels of the InstanceGroup object."`
	Annotations Labels `json:"annotations" doc:"Annotations of the InstanceGroup object."`
}

// KopsSubnets names subnets of a kops Cluster. In the file it is a list, or a map by zone.
type KopsSubnets struct {
	Names  []string
	ByZone Labels
}

func (s *KopsSubnets) decode(d *decoder, at Source) {
	switch at.node.Kind {
	case yaml.SequenceNode:
		d.list(at, reflect.ValueOf(&s.Names).Elem())
	case yaml.MappingNode:
		s.ByZone = d.byZone(at)
		maps.DeleteFunc(s.ByZone, func(_, name string) bool { return name == "" })
	default:
		d.mismatch(at, "a list of names, or a map from zone to name")
	}
}

func (s KopsSubnets) encode() *yaml.Node {
	if s.ByZone != nil {
		return encode(reflect.ValueOf(s.ByZone))
	}
	return encode(reflect.ValueOf(s.Names))
}

// JSONSchema describes both forms.
func (KopsSubnets) JSONSchema() *jsonschema.Schema {
	name := &jsonschema.Schema{Type: "string"}
	return &jsonschema.Schema{OneOf: []*jsonschema.Schema{{Type: "array", Items: name}, {Type: "object", AdditionalProperties: name}}}
}

// KopsRuns is the part of a message that explains why only kops should make the machines of an imported group.
const KopsRuns = "groups with kops.imported already run under kops, and this would create a second set of machines without kops's boot script"

// checkKopsName checks the name of a group that kops runs. A name that breaks drover's rules is only a gap, since kops can still use it.
func checkKopsName(g *Group, r *Report) {
	// On AWS, only drover's marks need more than a valid label value. Terraform writes no marks, so it can use such a name.
	open := g.Fleet.Platform() == AWS && isLabelValue(g.Name)
	checkName(g.Name, g.Source, func(at Source, format string, args ...any) {
		r.addForPlan(at.diagnostic(Error, "outside kops, "+fmt.Sprintf(format, args...)), open)
	})
}

func checkKops(g *Group, r *Report) {
	if g.Kops.Subnets == nil || g.Kops.Subnets.ByZone == nil {
		return
	}
	for zone, at := range g.Source.Entries("kops", "subnets") {
		if lower(&zone); !strings.HasPrefix(zone, g.Fleet.Region()) {
			r.Errorf(at.Key(), "zone %q is not in region %s", suggest.Clip(zone), g.Fleet.Region())
		}
	}
}
