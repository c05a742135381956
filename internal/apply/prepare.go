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

// mostDetailReads bounds the units that are looked at closely at once.
const mostDetailReads = 20

// Prepare reads the cloud and plans.
func Prepare(ctx context.Context, provider cloud.Provider, planner *plan.Planner) (*plan.Plan, error) {
	return prepare(ctx, provider, planner.Purpose(), planner.HasCluster, planner.Plan)
}

// PrepareScale reads the cloud and plans a group's new total.
func PrepareScale(ctx context.Context, provider cloud.Provider, planner *plan.Planner, group *fleet.Group, total int) (*plan.Plan, error) {
	return prepare(ctx, provider, cloud.ForInventory, planner.HasCluster, func(snapshot *cloud.Snapshot) (*plan.Plan, error) {
		return planner.Scale(snapshot, group, total)
	})
}

func prepare(ctx context.Context, provider cloud.Provider, purpose cloud.Purpose, hasCluster bool, planFor func(*cloud.Snapshot) (*plan.Plan, error)) (*plan.Plan, error) {
	var account string
	asking := crash.NewGroup()
	if guard, can := provider.(cloud.AccountGuard); can {
		asking.Go(func() (err error) {
			// In another account, destroy and scale would find nothing, and so have no step to check.
			if account, err = guard.Account(ctx); err == nil && purpose != cloud.ForPlan {
				err = guard.CheckAccount(ctx, &cloud.Findings{})
			}
			return err
		})
	}
	p, err := planInDetail(ctx, provider, purpose, hasCluster, planFor)
	if err = cmp.Or(asking.Wait(), err); err != nil {
		return nil, err
	}
	p.Account = account
	return p, lookUp(ctx, provider, p)
}

// planInDetail plans twice. Units of several zones that are to change
// get a closer look, so that the plan can show where their machines are, and so
// do those that give up machines: a list names neither those nor what hangs on the unit.
func planInDetail(ctx context.Context, provider cloud.Provider, purpose cloud.Purpose, hasCluster bool, planFor func(*cloud.Snapshot) (*plan.Plan, error)) (*plan.Plan, error) {
	snapshot, err := provider.Read(ctx, purpose)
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

func namesMachines(u *plan.Unit, hasCluster bool) bool {
	return u.Lost > 0 && u.Want != nil || u.Lost+u.Replaced > 0 && hasCluster
}
