package apply

import (
	"context"
	"slices"

	"github.com/drover-project/drover/internal/cloud"
	"github.com/drover-project/drover/internal/crash"
	"github.com/drover-project/drover/internal/fleet"
	"github.com/drover-project/drover/internal/nodes"
	"github.com/drover-project/drover/internal/rollout"
	"github.com/drover-project/drover/internal/slicesx"
)

// listMachines fills in Members, which a list may lack, for the fleet's units for which wanted is true.
func (e *Executor) listMachines(ctx context.Context, snapshot *cloud.Snapshot, wanted func(*cloud.Unit) bool) error {
	return e.updateUnits(ctx, snapshot, wanted, func(ctx context.Context, u *cloud.Unit) (*cloud.Unit, error) {
		if u.Members != nil || u.Target == 0 {
			return u, nil
		}
		return e.Provider.Refresh(ctx, u.Resource)
	})
}

// describe is like listMachines, and also fills in each member's Facts.
func (e *Executor) describe(ctx context.Context, snapshot *cloud.Snapshot, wanted func(*cloud.Unit) bool) error {
	describer, can := e.Provider.(cloud.Describer)
	if err := e.listMachines(ctx, snapshot, wanted); err != nil || !can {
		return err
	}
	return e.updateUnits(ctx, snapshot, wanted, func(ctx context.Context, u *cloud.Unit) (*cloud.Unit, error) {
		if len(u.Members) == 0 {
			return u, nil
		}
		facts, err := describer.Facts(ctx, u)
		return u.WithFacts(facts), err
	})
}

// updateUnits replaces units in the snapshot with what update returns, and drops a unit if that is nil. It covers the units
// of the selected groups for which wanted is true, unless they are being deleted.
func (e *Executor) updateUnits(ctx context.Context, snapshot *cloud.Snapshot, wanted func(*cloud.Unit) bool, update func(context.Context, *cloud.Unit) (*cloud.Unit, error)) error {
	owner := cloud.NewOwner(e.Planner.Fleet)
	reads, ctx := crash.WithContext(ctx)
	reads.SetLimit(mostDetailReads)
	for i, u := range snapshot.Units {
		if group := owner.GroupOf(u); group != "" && e.Planner.Selects(group) && !u.Deleting && wanted(u) {
			reads.Go(func() (err error) {
				snapshot.Units[i], err = update(ctx, u)
				return err
			})
		}
	}
	err := reads.Wait()
	snapshot.Units = slices.DeleteFunc(snapshot.Units, func(u *cloud.Unit) bool { return u == nil })
	return err
}

func everyUnit(*cloud.Unit) bool { return true }

func hasRequest(u *cloud.Unit) bool { return u.RequestNote != "" }

// Status is a fleet as it is.
type Status struct {
	*cloud.Snapshot
	// Nodes are by provider id. If the file names a cluster that did not answer, ClusterErr says why.
	Nodes      map[string]nodes.Node
	ClusterErr error
}

// Status reads the fleet. A machine counts as running only if it serves. If facts is true, each machine has its Facts.
func (e *Executor) Status(ctx context.Context, facts bool) (status Status, err error) {
	if status.Snapshot, err = e.Provider.Read(ctx, cloud.ForStatus); err == nil && facts {
		err = e.describe(ctx, status.Snapshot, everyUnit)
	}
	if err != nil {
		return status, err
	}
	owner := cloud.NewOwner(e.Planner.Fleet)
	withholdUnjoined(owner, status.Units)
	if status.ClusterErr = e.Planner.ClusterErr; e.Cluster == nil {
		return status, nil
	}

	bastions := map[string]bool{}
	for _, g := range e.Planner.Fleet.Groups {
		bastions[g.Name] = g.Role == fleet.Bastion
	}
	hasNodes := func(u *cloud.Unit) bool { return !bastions[owner.GroupOf(u)] }
	if err := e.listMachines(ctx, status.Snapshot, hasNodes); err != nil {
		return status, err
	}
	if status.Nodes, status.ClusterErr = e.Cluster.Nodes(ctx, cloud.ProviderIDs(status.Units)); status.ClusterErr != nil {
		return status, nil //nolint:nilerr // the status says so, and shows the rest
	}
	return status, e.updateUnits(ctx, status.Snapshot, hasNodes, func(_ context.Context, u *cloud.Unit) (*cloud.Unit, error) {
		return rollout.WithReadiness(u, status.Nodes), nil
	})
}

// withholdUnjoined counts no machine of a successor as serving until it has joined its predecessors' load balancers.
func withholdUnjoined(owner cloud.Owner, units []*cloud.Unit) {
	handingOver := slicesx.GroupBy(slicesx.Filter(units, func(u *cloud.Unit) bool { return u.Balanced && u.HandoverNote != "" }), owner.GroupOf)
	for i, u := range units {
		isPredecessor := func(old *cloud.Unit) bool { return old.Mark.Generation < u.Mark.Generation }
		if group := owner.GroupOf(u); group != "" && !u.Balanced && slices.ContainsFunc(handingOver[group], isPredecessor) {
			units[i] = u.OutOfTraffic()
		}
	}
}
