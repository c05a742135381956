package apply

import (
	"context"
	"errors"
	"slices"

	"github.com/drover-project/drover/internal/cloud"
	"github.com/drover-project/drover/internal/slicesx"
)

// retire takes one step toward a predecessor's end: a batch of its nodes is
// drained, a drained batch removed, or the unit deleted.
func (h *handover) retire(ctx context.Context, r *unitRun) (turn, error) {
	if err := r.checkPeers(ctx); err != nil {
		return turn{}, err
	}
	machines := slicesx.Filter(r.Last.Members, cloud.Machine.Exists)
	undrained := r.undrained(machines)
	if len(undrained) == 0 {
		return advanced, h.delete(ctx, r, machines)
	}
	// An autoscaler that follows load would only start the machines again.
	empty := slicesx.Filter(machines, func(m cloud.Machine) bool { return r.drained.has(m) && !m.Protected && r.Last.Scaler == cloud.NoScaler })
	if len(empty) > 0 {
		r.given.add(r.ownShare(empty))
		_, t, err := r.removeMachines(ctx, empty)
		return t, err
	}
	batch := first(r.inLeavingOrder(undrained), max(r.spec.MaxSurge(), r.spec.MaxUnavailable(), 1))
	return advanced, r.drain(ctx, batch, h.report)
}

// inLeavingOrder puts cordoned nodes first, and then keeps the zones even. AWS
// would even them out by itself, and end a node that has not been drained.
func (r *unitRun) inLeavingOrder(machines []cloud.Machine) []cloud.Machine {
	staying := slicesx.Filter(machines, func(m cloud.Machine) bool { return !r.isCordoned(m) })
	inZone, depth := map[string]int{}, map[string]int{}
	for _, m := range slices.Backward(staying) {
		inZone[m.Zone]++
		depth[m.Name] = inZone[m.Zone]
	}
	slices.SortStableFunc(staying, func(a, b cloud.Machine) int { return depth[b.Name] - depth[a.Name] })
	return slices.Concat(slicesx.Filter(machines, r.isCordoned), staying)
}

// ownShare leaves out the machines that share their place with another, in an unfinished roll.
func (r *unitRun) ownShare(machines []cloud.Machine) []cloud.Machine {
	replaced := map[string]bool{}
	for _, m := range r.Last.Members {
		replaced[m.Replaces] = true
	}
	return slicesx.Filter(machines, func(m cloud.Machine) bool { return !m.Detached && m.Replaces == "" && !replaced[m.Name] })
}

func (h *handover) delete(ctx context.Context, r *unitRun, machines []cloud.Machine) error {
	if balancer, ok := h.Provider.(cloud.Balancer); ok {
		// Connections get their time to end, however short the timeout.
		limit, _ := h.timeout(r.spec)
		bounded, cancel := context.WithTimeout(ctx, limit+h.Pace.LaunchFailureTimeout)
		defer cancel()
		if err := balancer.Withdraw(bounded, r.Last); err != nil {
			return err
		}
	}
	// The successors stand for the machines that were just counted, and no more.
	r.approvedLoss, r.slack = r.Last.Machines()+r.Last.Spare+r.removed(), nil
	share := r.ownShare(machines)
	err := r.write(ctx)
	if _, grown := errors.AsType[*LossError](err); grown {
		return nil // the next turn raises the successors first
	}
	if err != nil {
		return &cloud.Error{Call: "retire " + r.Unit.Resource.String(), Cause: err}
	}
	r.given.add(share)
	h.deleted[r] = true
	return nil
}

// release lets the autoscalers of the predecessors that stay work as before.
func (h *handover) release(ctx context.Context) error {
	holder, ok := h.Provider.(cloud.ScaleInBlocker)
	if !ok {
		return nil
	}
	var errs []error
	for _, r := range h.from {
		errs = append(errs, h.pursue(ctx, r.spec, func(ctx context.Context) (turn, error) {
			if err := r.refresh(ctx); err != nil || r.Last == nil || r.Last.Scaler != cloud.ScaleInBlocked {
				return ended, err
			}
			return ended, holder.Hold(ctx, r.Last, false)
		}))
	}
	return errors.Join(errs...)
}

// account shares the machines that have gone between lost and replaced.
func (h *handover) account() {
	lost := h.sizes.Lost
	for _, r := range h.from {
		gone := r.removed()
		if r.Last == nil || r.Last.Deleting || h.deleted[r] {
			gone, r.Pending = max(r.given.shares(), r.Unit.Now), nil
		}
		r.Lost = min(lost, gone)
		r.Replaced, lost = gone-r.Lost, lost-r.Lost
	}
}
