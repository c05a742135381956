package apply

import (
	"cmp"
	"context"
	"slices"

	"github.com/drover-project/drover/internal/crash"

	"github.com/drover-project/drover/internal/cloud"
	"github.com/drover-project/drover/internal/fleet"
	"github.com/drover-project/drover/internal/plan"
)

// mostDetailReads bounds how many units are read in detail at once.
const mostDetailReads = 20

// planner makes a plan from a snapshot.
type planner func(*cloud.Snapshot) (*plan.Plan, error)

// Prepare reads the cloud and plans.
func (e *Executor) Prepare(ctx context.Context) (*plan.Plan, error) {
	return e.prepare(ctx, e.Planner.Purpose(), e.Planner.Plan)
}

// PrepareScale reads the cloud and plans a group's new total.
func (e *Executor) PrepareScale(ctx context.Context, group *fleet.Group, total int) (*plan.Plan, error) {
	readForPlan := false
	return e.prepare(ctx, cloud.ForInventory, func(snapshot *cloud.Snapshot) (*plan.Plan, error) {
		// A move between zones edits the units, so it needs the same full read as a plan.
		if !readForPlan && e.Planner.Moves(snapshot, group) {
			fuller, err := e.read(ctx, cloud.ForPlan)
			if err != nil {
				return nil, err
			}
			*snapshot, readForPlan = *fuller, true
		}
		return e.Planner.Scale(snapshot, group, total)
	})
}

// read takes a snapshot, and adds the Facts that tell which machines a request covers. If a zone does not answer, it also
// reads the Nodes, from which the planner estimates that zone's size.
func (e *Executor) read(ctx context.Context, purpose cloud.Purpose) (*cloud.Snapshot, error) {
	snapshot, err := e.Provider.Read(ctx, purpose)
	if err != nil {
		return nil, err
	}
	if len(snapshot.Unread) > 0 && e.Cluster != nil && purpose == cloud.ForPlan {
		e.Planner.Nodes, _ = e.Cluster.All(ctx) // without them the plan goes by other zones, and says so
	}
	return snapshot, e.describe(ctx, snapshot, hasRequest)
}

func (e *Executor) prepare(ctx context.Context, purpose cloud.Purpose, planFor planner) (*plan.Plan, error) {
	provider := e.Provider
	var account string
	asking := crash.NewGroup()
	if guard, can := provider.(cloud.AccountGuard); can {
		asking.Go(func() (err error) {
			// Check the account here for commands such as destroy and scale. In the wrong account they would find no unit
			// and plan no step, so lookUp would skip its check.
			if account, err = guard.Account(ctx); err == nil && purpose != cloud.ForPlan {
				err = guard.CheckAccount(ctx, &cloud.Findings{})
			}
			return err
		})
	}
	p, err := e.planInDetail(ctx, purpose, planFor)
	if err = cmp.Or(asking.Wait(), err); err != nil {
		return nil, err
	}
	p.Account = account
	return p, lookUp(ctx, provider, p)
}

// planInDetail plans from a list of units, reads the details that this first plan shows to be needed, and plans again. A
// list does not show a unit's machines by zone or by name, nor what is attached to the unit. The plan needs the zones of
// every unit that changes, and the names and attachments for some kinds of change.
func (e *Executor) planInDetail(ctx context.Context, purpose cloud.Purpose, planFor planner) (*plan.Plan, error) {
	provider, hasCluster := e.Provider, e.Planner.HasCluster
	snapshot, err := e.read(ctx, purpose)
	if err != nil {
		return nil, err
	}
	p, err := planFor(snapshot)
	if err != nil {
		return nil, err
	}
	if finder, can := provider.(cloud.BalancerFinder); can {
		found, err := finder.FindBalancers(ctx, snapshot, len(p.Steps()) > 0)
		if found && err == nil {
			err = e.describe(ctx, snapshot, hasRequest)
		}
		if found && err == nil {
			p, err = planFor(snapshot)
		}
		if err != nil {
			return nil, err
		}
	}
	needsDetail := map[*cloud.Unit]bool{}
	for _, g := range p.Groups {
		for _, u := range g.Units {
			if len(u.Steps) > 0 && u.Have != nil && (u.Have.ByZone == nil || u.Have.Members == nil && namesMachines(u, hasCluster)) {
				needsDetail[u.Have] = true
			}
		}
	}
	attachments := attachmentReads(provider, p)
	if len(needsDetail)+len(attachments) == 0 {
		return p, nil
	}
	reads, readCtx := crash.WithContext(ctx)
	reads.SetLimit(mostDetailReads)
	for _, read := range attachments {
		reads.Go(func() error { return read(readCtx) })
	}
	for i, u := range snapshot.Units {
		if !needsDetail[u] {
			continue
		}
		reads.Go(func() (err error) {
			snapshot.Units[i], err = provider.Refresh(readCtx, u.Resource)
			return err
		})
	}
	if err := reads.Wait(); err != nil {
		return nil, err
	}
	snapshot.Units = slices.DeleteFunc(snapshot.Units, func(u *cloud.Unit) bool { return u == nil })
	return planFor(snapshot)
}

// attachmentReads returns the reads of schedules, hooks and other attachments that the plan's steps call for.
func attachmentReads(provider cloud.Provider, p *plan.Plan) (reads []func(context.Context) error) {
	reader, can := provider.(cloud.AttachmentReader)
	if can && slices.ContainsFunc(p.Steps(), func(s plan.Step) bool { return s.SetsBounds }) {
		reads = append(reads, reader.ReadSchedules)
	}
	for _, g := range p.Groups {
		gainsSibling := slices.ContainsFunc(g.Units, func(u *plan.Unit) bool {
			return u.Have == nil && u.Handover == nil || slices.ContainsFunc(u.Steps, func(s plan.Step) bool { return s.Part == cloud.PartJoined })
		})
		for _, u := range g.Units {
			switch {
			case !can || u.Have == nil || u.Have.Deleting:
			case u.Handover != nil, gainsSibling:
				reads = append(reads, func(ctx context.Context) error { return reader.ReadAttachments(ctx, u.Have) })
			case u.Want == nil, u.Has(cloud.Roll):
				reads = append(reads, func(ctx context.Context) error { return reader.ReadHooks(ctx, u.Have) })
			}
		}
	}
	return reads
}

// namesMachines reports whether the unit's plan needs its machines' names, to pick those that go or to find their Nodes.
func namesMachines(u *plan.Unit, hasCluster bool) bool {
	return u.Lost > 0 && u.Want != nil || u.Lost+u.Replaced > 0 && hasCluster
}
