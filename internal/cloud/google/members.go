package google

import (
	"context"
	"slices"

	"google.golang.org/api/compute/v1"

	"github.com/drover-project/drover/internal/cloud"
	"github.com/drover-project/drover/internal/slicesx"
)

// MaxPerCall is how many machines one request may name.
const MaxPerCall = 1000

// Links returns the machines' partial URLs. A queued machine has no zone yet, so it is given by its bare name.
func (s MIGs) Links(machines []cloud.Machine) []string {
	links := make([]string, len(machines))
	for i, m := range machines {
		if links[i] = m.Name; m.Zone != "" {
			links[i] = Link{Project: s.Project, Scope: "zones/" + m.Zone, Kind: "instances", Name: m.Name}.String()
		}
	}
	return links
}

// DeleteMachines deletes machines of a MIG, which lowers its size by as many.
// Compute skips those that have gone or are going, so a repeat changes nothing.
func (s MIGs) DeleteMachines(ctx context.Context, mig cloud.Resource, machines []cloud.Machine) error {
	// A request holds links or names, not both.
	placed := s.Links(slicesx.Filter(machines, func(m cloud.Machine) bool { return m.Zone != "" }))
	queued := s.Links(slicesx.Filter(machines, func(m cloud.Machine) bool { return m.Zone == "" }))
	for _, links := range slices.AppendSeq(slices.Collect(slices.Chunk(placed, MaxPerCall)), slices.Chunk(queued, MaxPerCall)) {
		zonal := &compute.InstanceGroupManagersDeleteInstancesRequest{Instances: links, SkipInstancesOnValidationError: true}
		regional := &compute.RegionInstanceGroupManagersDeleteInstancesRequest{Instances: links, SkipInstancesOnValidationError: true}
		err := s.Mutate(ctx, "remove machines of "+mig.String(), InScope(mig,
			s.API.InstanceGroupManagers.DeleteInstances(s.Project, mig.Zone, mig.Name, zonal),
			s.API.RegionInstanceGroupManagers.DeleteInstances(s.Project, s.Region, mig.Name, regional)))
		if err != nil && cloud.KindOf(err) != cloud.NotFound {
			return err
		}
	}
	return nil
}

// Staying returns the order's machines that are members of order.Have and are not Leaving.
func Staying(order cloud.Order) []cloud.Machine {
	named := map[string]bool{}
	for _, m := range order.Machines {
		named[m.Name] = true
	}
	return slices.DeleteFunc(slices.Clone(order.Have.Members), func(m cloud.Machine) bool { return !named[m.Name] || m.State == cloud.Leaving })
}
