package amazon

import (
	"fmt"
	"maps"
	"slices"

	"github.com/drover-project/drover/internal/cloud/doc"
	"github.com/drover-project/drover/internal/fleet"
	"github.com/drover-project/drover/internal/layout"
	"github.com/drover-project/drover/internal/slicesx"
)

// SettingsOf returns the EC2 settings of a group, from its platform's block.
func SettingsOf(g *fleet.Group) fleet.EC2Settings {
	if g.Fleet.Platform() == fleet.EKS {
		return g.EKS.EC2Settings
	}
	return g.AWS.EC2Settings
}

// blockOf returns the position of a group's aws or eks block in the file.
func blockOf(g *fleet.Group) fleet.Source { return g.Source.At(string(g.Fleet.Platform())) }

// subnetsIn returns the group's subnets, in the zones' order.
func subnetsIn(g *fleet.Group, zones []string) ([]string, error) {
	name := g.SubnetSetName()
	var ids, bare []string
	for _, zone := range zones {
		if inZone := g.SubnetsIn(zone); len(inZone) > 0 {
			ids = append(ids, inZone...)
		} else {
			bare = append(bare, zone)
		}
	}
	if len(bare) > 0 {
		return nil, fmt.Errorf("%s.subnets.%s has no subnet id for %s", g.Fleet.Platform(), name, Join(bare))
	}
	return ids, nil
}

// Subnets returns the subnets that a unit should use, which are normally the file's. A unit whose zones do not change keeps its own
// subnets in two cases: it is adopted and its group names no subnet set, or it is a control-plane member whose zone has left the file.
func Subnets(want *layout.Unit, liveZones, live []string, ledger *Ledger) ([]string, error) {
	g := want.Group
	stays := want.Adopted && SettingsOf(g).Subnets == "" || !slices.Contains(g.Zones, want.Zones[0])
	keepsZones, path := slices.Equal(liveZones, want.Zones), "subnets in "+Join(want.Zones)
	if stays && keepsZones {
		return doc.Original(ledger.Originals, path, live), nil
	}
	ids, err := subnetsIn(g, want.Zones)
	if err != nil {
		return nil, fmt.Errorf("%s: %w", g.Fleet.Source.At(string(g.Fleet.Platform()), "subnets"), err)
	}
	if want.Adopted && keepsZones {
		doc.Override(ledger.Originals, path, new(slicesx.SortedSet(ids)), slicesx.SortedSet(live))
	}
	return ids, nil
}

// ZonesOf returns the zones that the file gives for these subnets.
func ZonesOf(f *fleet.Fleet, subnets []string) []string {
	var zones []string
	sets := slices.Collect(maps.Values(f.Found.Subnets))
	for _, set := range f.SubnetSets() {
		sets = append(sets, set.ByZone)
	}
	for _, set := range sets {
		for zone, ids := range set {
			if len(slicesx.Within(ids, subnets)) > 0 {
				zones = append(zones, zone)
			}
		}
	}
	return slicesx.SortedSet(zones)
}
