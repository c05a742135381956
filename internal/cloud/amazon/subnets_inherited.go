package amazon

import (
	"context"
	"slices"

	"github.com/drover-project/drover/internal/cloud"
	"github.com/drover-project/drover/internal/fleet"
)

// Network tells the subnets and the mark-holding tags of a platform's units.
type Network struct {
	SubnetsOf func(*cloud.Unit) []string
	TagsOf    func(*cloud.Unit) fleet.Labels
}

// LocateSubnets looks up the zone of each subnet that a successor may inherit
// from a unit in other zones than its own. Mostly there is none, and no request.
func (a *API) LocateSubnets(ctx context.Context, f *fleet.Fleet, owned []*cloud.Unit, n Network) error {
	var ids []string
	owner, groups := cloud.NewOwner(f), map[string]*fleet.Group{}
	for _, g := range f.Groups {
		groups[g.Name] = g
	}
	for _, u := range owned {
		g := groups[owner.GroupOf(u)]
		if g != nil && len(u.Zones) > 1 && (g.Layout == fleet.PerZone || !slices.Equal(g.Zones, u.Zones)) &&
			SettingsOf(g).Subnets == "" && keepsOwnSettings(g, u, n.TagsOf(u)) {
			ids = append(ids, n.SubnetsOf(u)...)
		}
	}
	found, err := a.SubnetZones(ctx, ids)
	for id, zone := range found {
		a.subnetZones.Store(id, zone)
	}
	if cloud.KindOf(err) == cloud.Denied {
		return nil // the plan then asks for the subnets in the file
	}
	return err
}

// SuccessorSubnets returns the subnets of a new unit. One that inherits and names no set
// stays in its predecessors' subnets, and takes the file's only in other zones.
func (a *API) SuccessorSubnets(l Lineage, predecessors []*cloud.Unit, n Network) ([]string, error) {
	want := l.Want
	if !l.Inherits || SettingsOf(want.Group).Subnets != "" {
		return Subnets(want, nil, nil)
	}
	if slices.Equal(l.Origin.Zones, want.Zones) {
		return n.SubnetsOf(l.Origin), nil
	}
	byZone := map[string][]string{}
	for _, u := range predecessors {
		for _, id := range n.SubnetsOf(u) {
			found, _ := a.subnetZones.Load(id)
			zone, _ := found.(string)
			if len(u.Zones) == 1 {
				zone = u.Zones[0]
			}
			byZone[zone] = append(byZone[zone], id)
		}
	}
	var ids []string
	for _, zone := range want.Zones {
		if len(byZone[zone]) == 0 {
			inZone := *want
			inZone.Zones = []string{zone}
			var err error
			if byZone[zone], err = Subnets(&inZone, nil, nil); err != nil {
				return nil, err
			}
		}
		ids = append(ids, Sorted(byZone[zone])...)
	}
	return ids, nil
}
