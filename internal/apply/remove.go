package apply

import (
	"context"
	"errors"
	"fmt"
	"slices"

	"github.com/google/uuid"

	"github.com/drover-project/drover/internal/cloud"
	"github.com/drover-project/drover/internal/plan"
	"github.com/drover-project/drover/internal/ptr"
	"github.com/drover-project/drover/internal/slicesx"
)

// shed takes one step toward an approved loss that falls on nodes: it drains
// them, or removes them by name. It reports whether there was one to take.
func (r *unitRun) shed(ctx context.Context, fresh *plan.Unit) (bool, error) {
	if err := r.lookAtNodes(ctx); err != nil {
		return false, err
	}
	seen := *fresh
	seen.Have = r.Last
	victims := seen.Victims(func(m cloud.Machine) bool { return r.given.has(m) || r.isCordoned(m) })
	if len(victims) > 0 && r.Pending[0].DropsZones {
		if slices.ContainsFunc(r.Last.Members, func(m cloud.Machine) bool {
			return m.State == cloud.Failed && slices.Contains(fresh.Want.Zones, m.Zone)
		}) {
			return false, nil // the adapter refuses the step, with the cloud's reason
		}
		if slices.ContainsFunc(r.Last.Members, func(m cloud.Machine) bool { return m.State == cloud.Starting && !slices.Contains(victims, m) }) {
			return false, &cloud.Error{Kind: cloud.Busy, Call: "leave zones of " + r.Unit.Resource.String(), Cause: errors.New("the nodes that stay are not all Ready")}
		}
	}
	if undrained := r.undrained(victims); len(undrained) > 0 {
		err := r.drain(ctx, undrained, func(draining int, awaited string) {
			r.emit(Event{Kind: Draining, Unit: r.Unit, Draining: draining, Awaited: awaited})
		})
		if _, ranOut := errors.AsType[*drainError](err); ranOut {
			err = fmt.Errorf("%w; --no-drain removes the machines with their pods", err)
		}
		return true, err
	}
	// A unit that is deleted takes its machines with it.
	if len(victims) == 0 || fresh.Want == nil {
		return false, nil
	}
	r.given.add(victims)
	_, t, err := r.removeMachines(ctx, victims)
	if err != nil {
		return false, err
	}
	if r.Lost = max(r.Lost, min(r.removed()+cloud.TotalWeight(victims), r.approvedLoss)); !t.moved {
		return false, &cloud.Error{Kind: cloud.Conflict, Call: "shrink " + r.Unit.Resource.String(), Cause: errors.New(t.awaited)}
	}
	return true, nil
}

// removeMachines returns those that it had not removed before. With none, reads
// lag behind the last removal, and the turn waits for them.
func (r *unitRun) removeMachines(ctx context.Context, machines []cloud.Machine) ([]cloud.Machine, turn, error) {
	err := r.Provider.Remove(ctx, r.order(machines))
	fresh := slicesx.Filter(cloud.Removed(machines, err), func(m cloud.Machine) bool { return !r.gone.has(m) })
	r.gone.add(fresh)
	if kind := cloud.KindOf(err); kind == cloud.Busy || kind == cloud.Throttled || kind == cloud.Conflict {
		r.takeBack(ctx)
	} else if err != nil {
		r.doubted.add(machines)
	}
	if err != nil {
		return fresh, turn{}, err
	}
	if len(fresh) == 0 {
		return nil, turn{awaited: r.Unit.Name() + " still lists machines that were removed"}, nil
	}
	return fresh, advanced, nil
}

// takeBack forgets the machines that the cloud has refused to remove. One that
// goes by itself before the next try is made up for, which is no growth.
func (r *unitRun) takeBack(ctx context.Context) {
	if r.refresh(ctx) != nil {
		return
	}
	for _, m := range ptr.Deref(r.Last).Members {
		if m.Exists() && !r.gone.has(m) && !r.doubted.has(m) {
			delete(r.given, m.Name)
		}
	}
}

// removed counts the machines that this run gave up and that the unit no longer has.
func (r *unitRun) removed() int {
	return r.given.shares() - cloud.TotalWeight(slicesx.Filter(ptr.Deref(r.Last).Members, func(m cloud.Machine) bool { return m.Exists() && r.given.has(m) }))
}

func (r *unitRun) order(machines []cloud.Machine) cloud.Order {
	return cloud.Order{Want: r.Unit.Want, Have: r.Last, Machines: machines, Token: uuid.NewString()}
}
