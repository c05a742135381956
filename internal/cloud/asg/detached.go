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

// Strays are detached machines whose Auto Scaling group is gone or is no longer the fleet's. They are shown as a unit of their own.
// straysSuffix is added to the names of the unit and the group that they left.
// No file has a group of that name, so strays are reported, and are deleted only as an approved loss.
const straysSuffix = ":detached"

func (p *Provider) readDetached(ctx context.Context, unit string) (detached []amazon.DetachedMachine, err error) {
	err = p.mayListInstances.Try(func() error {
		detached, err = p.api.DetachedMachines(ctx, p.fleet.Name, unit)
		return err
	})
	return detached, err
}

// addDetached adds each detached machine to the unit that it left, as a Detached member.
// If that unit is gone or is no longer the fleet's, the machine goes into a unit of strays. addDetached returns those units.
func (p *Provider) addDetached(units []*cloud.Unit, detached []amazon.DetachedMachine) (strays []*cloud.Unit) {
	if len(detached) == 0 {
		return nil
	}
	byName, left := map[string]*cloud.Unit{}, map[string][]amazon.DetachedMachine{}
	for _, u := range units {
		byName[u.Name] = u
	}
	for _, l := range detached {
		// Skip a machine that someone has attached to another group, or that is still a member of its own.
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
			// A detached machine whose replacement has failed to start fills a place within the target, so it is not spare.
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

// addDetachedTo adds detached machines to a unit's members. It does not add them to the Machines of
// ByZone, because amazon.Short uses those counts to tell how many machines the group has yet to start.
func (p *Provider) addDetachedTo(u *cloud.Unit, detached []amazon.DetachedMachine) {
	seated := map[string]bool{}
	for _, l := range detached {
		seated[l.Name] = true
	}
	// The group may still list a machine as Detaching.
	u.Members = slices.DeleteFunc(u.Members, func(m cloud.Machine) bool { return seated[m.Name] })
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
