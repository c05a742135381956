package apply

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"sync"

	"github.com/google/uuid"
	"golang.org/x/sync/errgroup"

	"github.com/drover-project/drover/internal/cloud"
	"github.com/drover-project/drover/internal/nodes"
	"github.com/drover-project/drover/internal/plan"
)

// mark brings the marks on the unit's nodes to what want returns for each.
func (r *unitRun) mark(ctx context.Context, want func(cloud.Machine, nodes.Marks) nodes.Marks) error {
	var (
		changed []nodes.Node
		writes  errgroup.Group
	)
	writes.SetLimit(concurrency)
	for _, m := range cloud.Value(r.Last).Members {
		node, joined := r.nodes[m.ProviderID]
		if !joined || !m.Exists() {
			continue
		}
		marks := want(m, node.Marks)
		if !marks.Cordoned && !node.CordonedByOthers {
			delete(r.drained, m.Name)
		}
		if marks != node.Marks {
			writes.Go(func() error { return r.Cluster.Mark(ctx, node, marks) })
			after := node
			after.Marks = marks
			changed = append(changed, after)
		}
	}
	if err := writes.Wait(); err != nil {
		return &clusterError{err}
	}
	for _, node := range changed {
		r.nodes[node.ProviderID] = node
	}
	return nil
}

// taintAhead marks the old nodes of a unit whose turn has yet to come, so that
// pods are not moved onto them only to be moved again.
func (r *unitRun) taintAhead(ctx context.Context) {
	if !r.Unit.Drained || r.Unit.Replaced == 0 || r.look(ctx) != nil {
		return
	}
	// A failure shows again, and counts, in the unit's own turn.
	_ = r.mark(ctx, func(m cloud.Machine, marks nodes.Marks) nodes.Marks {
		marks.Old = marks.Old || m.Outdated || r.Unit.Kept() == 0
		return marks
	})
}

func (r *unitRun) isCordoned(m cloud.Machine) bool {
	node := r.nodes[m.ProviderID]
	return node.Marks.Cordoned || node.CordonedByOthers
}

// undrained returns those of the machines whose nodes may still have pods.
func (r *unitRun) undrained(machines []cloud.Machine) []cloud.Machine {
	return cloud.Those(machines, func(m cloud.Machine) bool {
		_, joined := r.nodes[m.ProviderID]
		return r.Unit.Drained && joined && !r.drained.has(m)
	})
}

// drain empties the machines' nodes. All are cordoned first, so that no pod
// moves from one to the next. report hears of the nodes left and a pod that holds one.
func (r *unitRun) drain(ctx context.Context, machines []cloud.Machine, report func(draining int, awaited string)) error {
	var batch nameSet
	batch.add(machines)
	err := r.mark(ctx, func(m cloud.Machine, marks nodes.Marks) nodes.Marks {
		marks.Cordoned = marks.Cordoned || batch.has(m)
		return marks
	})
	if err != nil {
		return err
	}
	limit, _ := r.timeout(r.spec)
	bounded, cancel := context.WithTimeout(ctx, limit)
	defer cancel()
	var (
		mu       sync.Mutex
		failures []error
		left     = len(machines)
	)
	report(left, "")
	inParallel(machines, func(m cloud.Machine) {
		err := r.Cluster.Drain(bounded, r.nodes[m.ProviderID], func(pods []nodes.Pod) {
			mu.Lock()
			defer mu.Unlock()
			if i := slices.IndexFunc(pods, func(p nodes.Pod) bool { return len(p.Budgets) > 0 || p.Reason != "" }); i >= 0 {
				report(left, "the eviction of "+pods[i].String()+" is refused")
			}
		})
		mu.Lock()
		defer mu.Unlock()
		if err != nil {
			failures = append(failures, err)
		} else if left--; left > 0 {
			report(left, "")
		}
		if err == nil {
			r.drained.add([]cloud.Machine{m})
		}
	})
	if len(failures) == 0 {
		return nil
	}
	slices.SortFunc(failures, func(a, b error) int { return cmp.Compare(a.Error(), b.Error()) })
	if _, blocked := errors.AsType[*nodes.BlockedError](failures[0]); !blocked {
		return &clusterError{failures[0]}
	}
	return &drainError{fmt.Errorf("the drain is blocked after %s: %w", limit, errors.Join(first(failures, 3)...))}
}

// drainError is a drain that ran out of time. Other nodes of its batch may be empty.
type drainError struct{ error }

func (e *drainError) Unwrap() error { return e.error }

// tidy takes drover's marks off the unit's nodes when its run has ended with
// err. After a failure cordons stay, so that the next run finds the nodes as empty.
func (r *unitRun) tidy(ctx context.Context, err error) error {
	if _, away := errors.AsType[*clusterError](err); away || ctx.Err() != nil || !r.seesNodes() || r.Last == nil {
		return err
	}
	if err != nil && r.look(ctx) != nil {
		return err
	}
	return cmp.Or(err, r.mark(ctx, func(_ cloud.Machine, marks nodes.Marks) nodes.Marks {
		return nodes.Marks{Cordoned: marks.Cordoned && err != nil}
	}))
}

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
	again := slices.ContainsFunc(victims, r.given.has)
	r.given.add(victims)
	if err := r.Provider.Remove(ctx, r.order(victims)); err != nil {
		return false, err
	}
	if r.Lost = max(r.Lost, min(r.removed()+cloud.Shares(victims), r.approvedLoss)); again {
		return false, &cloud.Error{Kind: cloud.Conflict, Call: "shrink " + r.Unit.Resource.String(), Cause: errors.New("it still lists machines that were removed")}
	}
	return true, nil
}

// removed counts the machines that this run gave up and that the unit no longer has.
func (r *unitRun) removed() int {
	given := 0
	for _, share := range r.given {
		given += share
	}
	return given - cloud.Shares(cloud.Those(cloud.Value(r.Last).Members, func(m cloud.Machine) bool { return m.Exists() && r.given.has(m) }))
}

func (r *unitRun) order(machines []cloud.Machine) cloud.Order {
	return cloud.Order{Want: r.Unit.Want, Have: r.Last, Machines: machines, Token: uuid.NewString()}
}
