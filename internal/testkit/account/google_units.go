package account

import (
	"context"
	"fmt"
	"path"
	"slices"
	"strconv"
	"strings"

	"google.golang.org/api/compute/v1"
	"google.golang.org/api/container/v1"

	"github.com/drover-project/drover/internal/cloud"
	"github.com/drover-project/drover/internal/cloud/google"
	"github.com/drover-project/drover/internal/fleet"
	"github.com/drover-project/drover/internal/sandbox/sim"
)

func (p *googleProject) clusterPath() string {
	return fmt.Sprintf("projects/%s/locations/%s/clusters/%s", p.ID, p.Location, p.Cluster)
}

// pools lists the run's node pools.
func (p *googleProject) pools(ctx context.Context) ([]*container.NodePool, error) {
	list, err := p.container.Projects.Locations.Clusters.NodePools.List(p.clusterPath()).Context(ctx).Do()
	if err != nil {
		return nil, err
	}
	return slices.DeleteFunc(list.NodePools, func(pool *container.NodePool) bool { return !p.Run.owns(pool.Name) }), nil
}

// migs lists the run's own MIGs. An outage in another region is no error.
func (p *googleProject) migs(ctx context.Context) ([]*compute.InstanceGroupManager, error) {
	migs, err := google.ListMIGs(ctx, p.compute, cloud.Pace{Poll: p.Poll, MaxPoll: p.Poll}, p.ID, p.Region)
	return slices.DeleteFunc(migs, func(m *compute.InstanceGroupManager) bool { return !p.Run.owns(m.Name) }), err
}

// migsByUnit maps each unit's name to its MIGs: one MIG on GCE, or the MIGs that back a node pool on GKE.
func (p *googleProject) migsByUnit(ctx context.Context) (map[string][]*compute.InstanceGroupManager, error) {
	byUnit := map[string][]*compute.InstanceGroupManager{}
	if p.Platform == fleet.GCE {
		migs, err := p.migs(ctx)
		for _, m := range migs {
			byUnit[m.Name] = append(byUnit[m.Name], m)
		}
		return byUnit, err
	}
	pools, err := p.pools(ctx)
	for _, pool := range pools {
		for _, link := range pool.InstanceGroupUrls {
			_, inZone, _ := strings.Cut(link, "/zones/")
			zone, _, _ := strings.Cut(inZone, "/")
			m, err := p.compute.InstanceGroupManagers.Get(p.ID, zone, path.Base(link)).Context(ctx).Do()
			if err != nil {
				return nil, err
			}
			byUnit[pool.Name] = append(byUnit[pool.Name], m)
		}
	}
	return byUnit, err
}

func (p *googleProject) units(ctx context.Context) ([]sim.Unit, error) {
	byUnit, err := p.migsByUnit(ctx)
	var units []sim.Unit
	for name, migs := range byUnit {
		unit := sim.Unit{Name: name}
		for _, m := range migs {
			members, err := p.members(ctx, m)
			if err != nil {
				return nil, err
			}
			unit.Target += int(m.TargetSize)
			for _, i := range members {
				unit.Machines = append(unit.Machines, sim.Machine{ID: strconv.FormatUint(i.Id, 10), Running: i.InstanceStatus == "RUNNING" && i.CurrentAction == "NONE"})
			}
		}
		units = append(units, unit)
	}
	return units, err
}

func (p *googleProject) members(ctx context.Context, m *compute.InstanceGroupManager) (members []*compute.ManagedInstance, err error) {
	if m.Zone == "" {
		err = p.compute.RegionInstanceGroupManagers.ListManagedInstances(p.ID, path.Base(m.Region), m.Name).Pages(ctx,
			func(page *compute.RegionInstanceGroupManagersListInstancesResponse) error {
				members = append(members, page.ManagedInstances...)
				return nil
			})
		return members, err
	}
	err = p.compute.InstanceGroupManagers.ListManagedInstances(p.ID, path.Base(m.Zone), m.Name).Pages(ctx,
		func(page *compute.InstanceGroupManagersListManagedInstancesResponse) error {
			members = append(members, page.ManagedInstances...)
			return nil
		})
	return members, err
}

func (p *googleProject) scale(ctx context.Context, unit string, total int) error {
	byUnit, err := p.migsByUnit(ctx)
	for i, m := range byUnit[unit] {
		size := int64((total + i) / len(byUnit[unit])) // the last zones take the remainder
		if m.Zone == "" {
			_, err = p.compute.RegionInstanceGroupManagers.Resize(p.ID, path.Base(m.Region), m.Name, size).Context(ctx).Do()
		} else {
			_, err = p.compute.InstanceGroupManagers.Resize(p.ID, path.Base(m.Zone), m.Name, size).Context(ctx).Do()
		}
		if err != nil {
			break
		}
	}
	return err
}
