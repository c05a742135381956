package fleet

import (
	"cmp"
	"maps"
	"reflect"
	"slices"

	"go.yaml.in/yaml/v4"

	"github.com/drover-project/drover/internal/ptr"
	"github.com/drover-project/drover/internal/suggest"
)

const defaultSubnetSet = "private"

// SubnetSets maps the name of a set to its subnets.
type SubnetSets map[string]SubnetSet

// SubnetSet lists subnet ids by zone, or gives the tags to look them up by.
type SubnetSet struct {
	ByZone map[string][]string
	Tags   Labels
}

func (s *SubnetSet) decode(d *decoder, at Source) {
	if at.node.Kind != yaml.MappingNode {
		d.mismatch(at, "a map")
		return
	}
	s.ByZone = map[string][]string{}
	for key, entry := range at.Entries() {
		lower(&key)
		_, repeated := s.ByZone[key]
		switch {
		case key == "tags":
			if d.value(entry, reflect.ValueOf(&s.Tags).Elem()); len(s.Tags) == 0 {
				d.report.Errorf(entry, "tags needs at least one key")
			}
		case repeated:
			d.report.Errorf(entry.Key(), "zone %s is repeated", suggest.Clip(key))
		case isNull(entry.node):
			s.ByZone[key] = []string{""}
		case entry.node.Kind == yaml.SequenceNode:
			var ids []string
			d.list(entry, reflect.ValueOf(&ids).Elem())
			s.ByZone[key] = ids
		default:
			s.ByZone[key] = []string{d.text(entry)}
		}
	}
	if len(s.Tags) > 0 && len(s.ByZone) > 0 {
		d.report.Errorf(at, "a subnet set has tags or zones, not both")
	}
}

func (s SubnetSet) encode() *yaml.Node {
	if len(s.Tags) > 0 {
		return encode(reflect.ValueOf(map[string]Labels{"tags": s.Tags}))
	}
	n := encode(reflect.ValueOf(s.ByZone))
	for i, ids := range n.Content {
		if len(ids.Content) == 1 {
			n.Content[i] = ids.Content[0]
		}
	}
	return n
}

// SubnetSets returns the subnet sets of an AWS or EKS fleet, and nil on Google Cloud.
func (f *Fleet) SubnetSets() SubnetSets {
	if f.EKS != nil {
		return f.EKS.Subnets
	}
	return ptr.Deref(f.AWS).Subnets
}

// SubnetSetName names the set that the group's machines start in.
func (g *Group) SubnetSetName() string {
	if name := cmp.Or(g.AWS.Subnets, g.EKS.Subnets); name != "" {
		return name
	}
	if names := slices.Collect(maps.Keys(g.Fleet.SubnetSets())); len(names) == 1 {
		return names[0]
	}
	return defaultSubnetSet
}

// SubnetSet returns the set that SubnetSetName names.
func (g *Group) SubnetSet() SubnetSet { return g.Fleet.SubnetSets()[g.SubnetSetName()] }

// UsesClusterSubnets reports whether the group's machines start in their EKS cluster's subnets, because the file gives none.
func (g *Group) UsesClusterSubnets() bool {
	return (g.Fleet.EKS != nil || g.Bootstrap() != "") && len(g.Fleet.SubnetSets()) == 0 && g.AWS.Subnets+g.EKS.Subnets == "" && len(g.Adopt) == 0
}

// LooksUpSubnets reports whether only the cloud knows the group's subnets.
func (g *Group) LooksUpSubnets() bool { return len(g.SubnetSet().Tags) > 0 || g.UsesClusterSubnets() }

// LooksUpZones reports whether the group has no zones yet, and will take them from the subnets that are looked up.
func (g *Group) LooksUpZones() bool {
	return len(g.Zones) == 0 && g.LooksUpSubnets() && g.Layout == Regional && g.Size != nil && g.Role != ControlPlane
}

// SubnetsIn returns the ids of the group's subnets in a zone, as far as they are known.
func (g *Group) SubnetsIn(zone string) []string {
	if g.LooksUpSubnets() {
		return g.Fleet.Found.Subnets[g.Name][zone]
	}
	return g.SubnetSet().ByZone[zone]
}

// CanUseZone reports whether the file has all that the group needs to run in a zone of its region.
func (g *Group) CanUseZone(zone string) bool {
	needsSubnet := g.Fleet.AWS != nil || g.Fleet.EKS != nil
	return !needsSubnet || g.LooksUpSubnets() || len(g.SubnetsIn(zone)) > 0
}
