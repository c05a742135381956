package google

import (
	"cmp"
	"context"
	"slices"
	"strconv"

	"google.golang.org/api/compute/v1"

	"github.com/drover-project/drover/internal/cloud"
	"github.com/drover-project/drover/internal/ptr"
)

// MIGs reads the managed instance groups of one region. A resource without a
// zone names a regional one.
type MIGs struct {
	API             *compute.Service
	Pace            cloud.Pace
	Project, Region string
	Outage          *Outage
	// Reads and Operations batch concurrent reads. Either may be nil.
	Reads      *Batches[compute.InstanceGroupManager]
	Operations *Batches[compute.Operation]
}

// Get reads one MIG, and returns nil if it does not exist.
func (s MIGs) Get(ctx context.Context, r cloud.Resource) (*compute.InstanceGroupManager, error) {
	type mig = compute.InstanceGroupManager
	alone := func() (*mig, error) {
		return Find(ctx, s.Pace, r.String(), InScope(r, s.API.InstanceGroupManagers.Get(s.Project, r.Zone, r.Name), s.API.RegionInstanceGroupManagers.Get(s.Project, s.Region, r.Name)))
	}
	return s.Reads.Get(ctx, s.Pace, "the MIGs of "+cmp.Or(r.Zone, s.Region), r.Name, alone, func(ctx context.Context, filter string) (map[string]*mig, error) {
		name := func(m *mig) string { return m.Name }
		if r.Zone != "" {
			return ByName(ctx, s.API.InstanceGroupManagers.List(s.Project, r.Zone).Filter(filter), func(l *compute.InstanceGroupManagerList) []*mig { return l.Items }, name)
		}
		return ByName(ctx, s.API.RegionInstanceGroupManagers.List(s.Project, s.Region).Filter(filter), func(l *compute.RegionInstanceGroupManagerList) []*mig { return l.Items }, name)
	})
}

// Machines lists a MIG's machines. A MIG that has just gone has none.
func (s MIGs) Machines(ctx context.Context, r cloud.Resource) ([]*compute.ManagedInstance, error) {
	what := "list the machines of " + r.String()
	machines, err := cloud.Ask(ctx, s.Pace, what, func(ctx context.Context) (all []*compute.ManagedInstance, err error) {
		if r.Zone != "" {
			err = s.API.InstanceGroupManagers.ListManagedInstances(s.Project, r.Zone, r.Name).Pages(ctx,
				func(page *compute.InstanceGroupManagersListManagedInstancesResponse) error {
					all = append(all, page.ManagedInstances...)
					return nil
				})
		} else {
			err = s.API.RegionInstanceGroupManagers.ListManagedInstances(s.Project, s.Region, r.Name).Pages(ctx,
				func(page *compute.RegionInstanceGroupManagersListInstancesResponse) error {
					all = append(all, page.ManagedInstances...)
					return nil
				})
		}
		return all, Wrap(what, err)
	})
	if cloud.KindOf(err) == cloud.NotFound {
		return nil, nil
	}
	return machines, err
}

// Settled reports whether every machine of a MIG runs, on the current template.
func Settled(mig *compute.InstanceGroupManager) bool {
	return Steady(mig) && ptr.Deref(mig.Status.VersionTarget).IsReached
}

// Steady reports whether every machine of a MIG runs, on whatever template.
func Steady(mig *compute.InstanceGroupManager) bool {
	status := ptr.Deref(mig.Status)
	allRun := ptr.Deref(mig.CurrentActions).None == mig.TargetSize &&
		(status.CurrentInstanceStatuses == nil || status.CurrentInstanceStatuses.Running == mig.TargetSize)
	return status.IsStable && allRun
}

// AddMember adds a machine to a unit's Members, Running, Failed, Outdated,
// ByZone and Problem.
func (s MIGs) AddMember(u *cloud.Unit, m *compute.ManagedInstance, outdated bool) {
	link, _ := ParseLink(m.Instance) // a machine without a link has no zone yet
	member := cloud.Machine{Name: cmp.Or(link.Name, m.Name), Zone: link.Zone(), State: StateOf(m), Outdated: outdated}
	member.Noticed = m.CurrentAction == "NONE" && (m.InstanceStatus == "STOPPING" || m.InstanceStatus == "PENDING_STOP")
	// A machine that is being recreated keeps running while it is drained. It gets no ID then, because that instance is about to go.
	if m.Id != 0 && (m.CurrentAction != "RECREATING" || m.InstanceStatus != "RUNNING" && m.InstanceStatus != "STOPPING") {
		member.ID = strconv.FormatUint(m.Id, 10)
	}
	// A Node's provider ID has the project's id, but the file or the link may give the project's number.
	project := s.Project
	if isNumber(project) {
		project = cmp.Or(link.Project, project)
	}
	member.ProviderID = "gce://" + project + "/" + member.Zone + "/" + member.Name
	u.Members = append(u.Members, member)
	switch member.State {
	case cloud.Leaving:
		return
	case cloud.Failed:
		u.Failed, u.Problem = u.Failed+1, problemOf(m, member.Zone)
		return
	}
	count := u.ByZone[member.Zone]
	count.Machines++
	if member.State == cloud.Healthy {
		count.Running++
		u.Running++
	}
	if u.ByZone[member.Zone] = count; outdated {
		u.Outdated++
	}
}

// SortMembers puts a unit's members in name order.
func SortMembers(u *cloud.Unit) {
	slices.SortFunc(u.Members, func(a, b cloud.Machine) int { return cmp.Compare(a.Name, b.Name) })
}

// StateOf returns how far a machine is in its life.
func StateOf(m *compute.ManagedInstance) cloud.MachineState {
	switch {
	case m.CurrentAction == "DELETING" || m.CurrentAction == "ABANDONING":
		return cloud.Leaving
	case problemOf(m, "") != nil:
		return cloud.Failed
	case healthy(m):
		return cloud.Healthy
	}
	return cloud.Starting
}

func healthy(m *compute.ManagedInstance) bool {
	return m.InstanceStatus == "RUNNING" && (m.CurrentAction == "NONE" || m.CurrentAction == "REFRESHING") &&
		!slices.ContainsFunc(m.InstanceHealth, func(h *compute.ManagedInstanceInstanceHealth) bool { return h.DetailedHealthState != "HEALTHY" })
}

// problemOf returns why a machine that does not exist failed to start.
func problemOf(m *compute.ManagedInstance, zone string) *cloud.Problem {
	failures := ptr.Deref(ptr.Deref(m.LastAttempt).Errors).Errors
	if len(failures) == 0 || m.InstanceStatus == "RUNNING" {
		return nil
	}
	return &cloud.Problem{Kind: CapacityKind(failures[0].Code), Zone: zone, Message: failures[0].Message + " (" + failures[0].Code + ")"}
}

// CapacityKind returns Stockout or Quota if an error code names one, else Other.
func CapacityKind(code string) cloud.Kind {
	if kind := Classify(0, code); kind == cloud.Stockout || kind == cloud.Quota {
		return kind
	}
	return cloud.Other
}
