package fleet

import (
	"cmp"
	"maps"
	"slices"

	"github.com/drover-project/drover/internal/ptr"
)

const defaultSubnetSet = "private"

// SubnetSets returns those of an AWS or EKS fleet, and nil on Google.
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

// CanUseZone reports whether the file has all that the group needs to run in a zone of its region.
func (g *Group) CanUseZone(zone string) bool {
	needsSubnet := g.Fleet.AWS != nil || g.Fleet.EKS != nil
	return !needsSubnet || g.Fleet.SubnetSets()[g.SubnetSetName()][zone] != ""
}
