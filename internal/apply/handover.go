package apply

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"

	"github.com/drover-project/drover/internal/cloud"
	"github.com/drover-project/drover/internal/nodes"
	"github.com/drover-project/drover/internal/plan"
	"github.com/drover-project/drover/internal/ptr"
	"github.com/drover-project/drover/internal/slicesx"
)

// handover moves a group's machines from its predecessors to their successors.
// Every turn starts from a fresh read of both.
type handover struct {
	*Executor
	plan     *plan.Handover
	from, to []*unitRun

	approvedLoss int
	sizes        plan.Sizes
	// written holds the successors whose steps have been sent, and deleted the predecessors.
	written, deleted map[*unitRun]bool
	// shared means that traffic reaches the successors at their present size.
	shared bool
	// healthy is the most healthy machines that the successors have had.
	healthy int
}

func (e *Executor) handOver(ctx context.Context, t task, peers []*Outcome) {
	h := &handover{Executor: e, plan: t[0].Unit.Handover, written: map[*unitRun]bool{}, deleted: map[*unitRun]bool{}}
	for _, o := range t {
		run := e.newRun(o)
		if run.peers = peers; o.Unit.Want != nil {
			h.to = append(h.to, run)
		} else {
			h.from, h.approvedLoss = append(h.from, run), h.approvedLoss+o.Unit.Lost
		}
	}
	cause := e.pursue(ctx, t[0].spec, h.next)
	if cause != nil {
		cause = errors.Join(fmt.Errorf("the handover stopped, and goes on at the next apply: %w", cause), h.release(ctx))
	}
	h.account()
	inParallel(h.to, func(r *unitRun) {
		err := cause
		if r.takeover = nil; err == nil {
			err = r.complete(ctx)
		}
		e.finish(ctx, r.Outcome, r.tidy(ctx, err))
	})
	inParallel(h.from, func(r *unitRun) {
		if cause == nil || h.deleted[r] {
			e.finish(ctx, r.Outcome, r.wait(ctx))
		} else {
			_ = r.tidy(ctx, cause) // it returns the cause, which the successors report
			e.finish(ctx, r.Outcome, &heldError{blocker: h.to[0].Unit.Name()})
		}
	})
}

func (h *handover) next(ctx context.Context) (turn, error) {
	// The predecessors come last, so that their size is the freshest.
	for _, r := range slices.Concat(h.to, h.from) {
		existed := r.Last != nil && !r.Last.Deleting
		if err := r.look(ctx); err != nil {
			return turn{}, err
		}
		if err := h.checkSuccessor(r, existed); err != nil {
			return turn{}, err
		}
	}
	left := slicesx.Filter(h.from, func(r *unitRun) bool { return r.Last != nil && !r.Last.Deleting && !h.deleted[r] })
	if len(left) == 0 {
		return ended, nil
	}
	if err := h.size(); err != nil {
		return turn{}, err
	}
	t, err := h.act(ctx, left)
	if t.awaited != "" {
		h.report(0, t.describe())
	}
	return t, err
}

// checkSuccessor stops a handover that a run of another file is undoing.
func (h *handover) checkSuccessor(r *unitRun, existed bool) error {
	switch {
	case !h.written[r]:
		return nil
	case r.Last != nil && !r.Last.Deleting:
		return r.checkTemplate()
	case existed:
		return fmt.Errorf("someone else has deleted %s; let one apply run at a time", r.Unit.Name())
	}
	return nil
}

func (h *handover) size() error {
	var now plan.HandoverState
	for _, r := range h.from {
		now.From, now.Removed = append(now.From, r.Last), append(now.Removed, r.removed())
	}
	for _, r := range h.to {
		now.To = append(now.To, r.Last)
	}
	if h.sizes = h.plan.Size(now); h.to[0].isControlPlane() {
		// Two machines must never be one member, so its successor stays empty until it has gone.
		h.sizes.Targets[0], h.sizes.Needed = 0, 0
	}
	return h.Slack.cover(&h.approvedLoss, h.sizes.Lost)
}

func (h *handover) act(ctx context.Context, left []*unitRun) (turn, error) {
	for _, r := range left {
		// As traffic moves, its autoscaler would shrink it, and with it the size to take over.
		if holder, ok := h.Provider.(cloud.ScaleInBlocker); ok && r.Last.Scaler == cloud.Scaling {
			return turn{awaited: "the autoscaler of " + r.Unit.Name() + " may still remove machines"}, holder.Hold(ctx, r.Last, true)
		}
	}
	if t, err := h.grow(ctx, left); t != (turn{}) || err != nil {
		return t, err
	}
	if err := h.markNodes(ctx, left); err != nil {
		return turn{}, err
	}
	if t := h.awaitMachines(); t.awaited != "" {
		return t, nil
	}
	if balancer, ok := h.Provider.(cloud.Balancer); ok && !h.shared {
		waiting, err := balancer.Share(ctx, lastOf(left), lastOf(h.to))
		if waiting != "" || err != nil {
			return turn{awaited: "it is waiting for " + waiting}, err
		}
		h.shared = true
		return advanced, nil
	}
	return h.retire(ctx, left[0])
}

// grow makes the successors, and raises them whenever the predecessors have outgrown them.
func (h *handover) grow(ctx context.Context, left []*unitRun) (turn, error) {
	var short []*unitRun
	for i, r := range h.to {
		if r.takeover = (&plan.Takeover{From: lastOf(left), Size: h.sizes.Targets[i]}); !h.written[r] || r.Last == nil || r.Last.Target < r.takeover.Size {
			short = append(short, r)
		}
	}
	if len(short) == 0 {
		return turn{}, nil
	}
	h.shared = false
	again := !slices.ContainsFunc(short, func(r *unitRun) bool { return !h.written[r] })
	errs := make([]error, len(short))
	inParallel(short, func(r *unitRun) { errs[slices.Index(short, r)] = r.change(ctx) })
	if err := cmp.Or(errs...); err != nil {
		return turn{}, &cloud.Error{Call: "make the successor", Cause: err} // it has ridden out what it could
	}
	for _, r := range short {
		h.written[r] = true
	}
	if again {
		// An autoscaler that keeps giving up on failed machines is no progress.
		return turn{awaited: "the successor does not keep its size", problem: ptr.Deref(short[0].Last).Problem}, nil
	}
	return advanced, nil
}

func (h *handover) awaitMachines() turn {
	healthy, t := 0, turn{}
	for _, r := range h.to {
		if healthy += r.Last.Running; r.Last.Running < r.Last.Target && t.problem == nil {
			t.problem, t.awaited = r.Last.Problem, cmp.Or(t.awaited, r.unready())
		}
	}
	if healthy >= h.sizes.Needed {
		return turn{}
	}
	t.awaited = fmt.Sprintf("%d of %d new machines are healthy%s", healthy, h.sizes.Needed, t.awaited)
	t.moved, h.healthy = healthy > h.healthy, max(h.healthy, healthy)
	return t
}

func (h *handover) markNodes(ctx context.Context, left []*unitRun) error {
	var errs []error
	for _, r := range h.to {
		errs = append(errs, r.mark(ctx, func(cloud.Machine, nodes.Marks) nodes.Marks { return nodes.Marks{Shielded: true} }))
	}
	for _, r := range left {
		errs = append(errs, r.mark(ctx, func(_ cloud.Machine, marks nodes.Marks) nodes.Marks {
			return nodes.Marks{Old: true, Cordoned: marks.Cordoned}
		}))
	}
	return cmp.Or(errs...)
}

func (h *handover) report(draining int, awaited string) {
	event := Event{Kind: Replacing, Unit: h.to[0].Unit, Goal: h.sizes.Needed, Draining: draining, Awaited: awaited}
	for _, r := range h.from {
		event.Old += len(slicesx.Filter(ptr.Deref(r.Last).Members, cloud.Machine.Exists))
	}
	for _, r := range h.to {
		event.New += ptr.Deref(r.Last).Running
	}
	h.emit(event)
}

func lastOf(runs []*unitRun) []*cloud.Unit {
	units := make([]*cloud.Unit, len(runs))
	for i, r := range runs {
		units[i] = r.Last
	}
	return units
}
