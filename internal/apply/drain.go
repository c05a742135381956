package apply

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"sync"

	"github.com/drover-project/drover/internal/cloud"
	"github.com/drover-project/drover/internal/nodes"
	"github.com/drover-project/drover/internal/slicesx"
)

// undrained returns those of the machines whose nodes may still have pods.
func (r *unitRun) undrained(machines []cloud.Machine) []cloud.Machine {
	return slicesx.Filter(machines, func(m cloud.Machine) bool {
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
