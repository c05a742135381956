package asg

import (
	"context"
	"maps"
	"slices"
	"strings"

	"github.com/aws/aws-sdk-go-v2/service/autoscaling/types"

	"github.com/drover-project/drover/internal/cloud"
	"github.com/drover-project/drover/internal/cloud/amazon"
	"github.com/drover-project/drover/internal/layout"
	"github.com/drover-project/drover/internal/ptr"
	"github.com/drover-project/drover/internal/slicesx"
)

// straysSuffix names a unit of strays, and its group, after those that they left.
// No file has such a group, so they are reported, and deleted only as an approved loss.
const straysSuffix = ":detached"

func (p *Provider) readDetached(ctx context.Context, unit string) (detached []amazon.DetachedMachine, err error) {
	err = p.mayListInstances.Try(func() error {
		detached, err = p.api.DetachedMachines(ctx, p.fleet.Name, unit)
		return err
	})
	return detached, err
}

// addDetached makes the machines that have left their groups Detached members of
// them, and returns a unit for those of each group that is gone or no longer the fleet's.
func (p *Provider) addDetached(units []*cloud.Unit, detached []amazon.DetachedMachine) (strays []*cloud.Unit) {
	if len(detached) == 0 {
		return nil
	}
	byName, left := map[string]*cloud.Unit{}, map[string][]amazon.DetachedMachine{}
	for _, u := range units {
		byName[u.Name] = u
	}
	for _, l := range detached {
		// Someone may have given it a new home.
		if (l.MemberOf == "" || l.MemberOf == l.Unit) && !recordOf(byName[l.Unit]).group.Keeps(l.Name) {
			left[l.Unit] = append(left[l.Unit], l)
		}
	}
	for _, name := range slices.Sorted(maps.Keys(left)) {
		u, count := byName[name], len(left[name])
		if u == nil || p.owner.GroupOf(u) == "" {
			u = straysOf(left[name])
			strays = append(strays, u)
		} else {
			// One whose replacement has failed to start is counted in that one's place.
			beyond := max(count-u.Failed, 0)
			u.Surplus, u.Surge, u.Spare = u.Surplus+count, u.Surge+beyond, u.Spare+beyond
		}
		p.addDetachedTo(u, left[name])
	}
	return strays
}

func straysOf(detached []amazon.DetachedMachine) *cloud.Unit {
	from := detached[0].Departure
	u := &cloud.Unit{
		Resource:      cloud.Resource{Kind: kindStrays, Name: from.Unit + straysSuffix},
		Mark:          cloud.Mark{Fleet: from.Fleet, Group: from.Group + straysSuffix, Slot: layout.RegionalSlot, Generation: 1},
		Target:        len(detached),
		ByZone:        map[string]cloud.ZoneCount{},
		ResizeRefused: "these machines have lost their Auto Scaling group",
		Native:        &record{},
	}
	for _, l := range detached {
		u.Zones = append(u.Zones, l.Zone)
	}
	u.Zones = slicesx.SortedSet(u.Zones)
	return u
}

// addDetachedTo leaves the zones' Machines alone, which tell how many the group has yet to start.
func (p *Provider) addDetachedTo(u *cloud.Unit, detached []amazon.DetachedMachine) {
	seated := map[string]bool{}
	for _, l := range detached {
		seated[l.Name] = true
	}
	u.Members = slices.DeleteFunc(u.Members, func(m cloud.Machine) bool { return seated[m.Name] }) // still Detaching
	for _, l := range detached {
		l.Detached, l.Outdated = true, true
		l.Unreplaced = !slices.ContainsFunc(ptr.Deref(groupOf(u)).Instances, func(i types.Instance) bool {
			return !amazon.IsTerminating(i) && !amazon.RefOf(i.LaunchTemplate).Same(l.Template)
		})
		recordOf(u).detachedFrom = append(recordOf(u).detachedFrom, l.Template)
		u.Members, u.MachinesUse = append(u.Members, l.Machine), p.withTemplate(u.MachinesUse, l.Template)
		if l.State == cloud.Healthy {
			count := u.ByZone[l.Zone]
			count.Running++
			u.ByZone[l.Zone], u.Running = count, u.Running+1
		}
	}
	amazon.SortMembers(u)
	u.Outdated += len(detached)
}

func (p *Provider) refreshStrays(ctx context.Context, unit cloud.Resource) (*cloud.Unit, error) {
	name := strings.TrimSuffix(unit.Name, straysSuffix)
	groups, err := p.api.Groups(ctx, name)
	if err != nil {
		return nil, err
	}
	var units []*cloud.Unit
	for _, g := range groups {
		units = append(units, p.unitOf(g))
	}
	detached, err := p.readDetached(ctx, name)
	if strays := p.addDetached(units, detached); len(strays) > 0 {
		return strays[0], err
	}
	return nil, err
}
