package amazon

import (
	"context"
	"slices"

	"github.com/drover-project/drover/internal/cloud"
	"github.com/drover-project/drover/internal/fleet"
	"github.com/drover-project/drover/internal/ptr"
	"github.com/drover-project/drover/internal/slicesx"
)

// Network lets shared code read a unit's subnets, and the tags that hold its mark, on either platform.
type Network struct {
	SubnetsOf func(*cloud.Unit) []string
	TagsOf    func(*cloud.Unit) fleet.Labels
}

// LocateSubnets looks up the zones of the subnets that a successor may inherit from a unit with different zones.
// Usually there are no such subnets, and it makes no request.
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
	_, err := a.subnets(ctx, ids)
	return cloud.UnlessDenied(err) // without the zones, the plan needs the subnets to be in the file
}

// SuccessorSubnets returns the subnets of a new unit. A unit that inherits adopted settings, and whose group names no subnet
// set, stays in its predecessors' subnets. It uses the file's subnets only in zones where the predecessors have none.
func (a *API) SuccessorSubnets(l Lineage, predecessors []*cloud.Unit, n Network, ledger *Ledger) ([]string, error) {
	want := l.Want
	if l.Inherits && slices.Equal(l.Origin.Zones, want.Zones) {
		return Subnets(want, l.Origin.Zones, n.SubnetsOf(l.Origin), ledger)
	}
	if !l.Inherits || SettingsOf(want.Group).Subnets != "" {
		return Subnets(want, nil, nil, ledger)
	}
	byZone := map[string][]string{}
	for _, u := range predecessors {
		for _, id := range n.SubnetsOf(u) {
			subnet, _ := a.knownSubnet(id)
			zone := ptr.Deref(subnet.AvailabilityZone)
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
			if byZone[zone], err = Subnets(&inZone, nil, nil, ledger); err != nil {
				return nil, err
			}
		}
		ids = append(ids, slicesx.SortedSet(byZone[zone])...)
	}
	return ids, nil
}
