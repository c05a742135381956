package apply

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"time"

	"github.com/drover-project/drover/internal/cloud"
	"github.com/drover-project/drover/internal/nodes"
	"github.com/drover-project/drover/internal/slicesx"
)

// hindrance says why the last batch is not through, if it is not.
func (r *roll) hindrance() turn {
	for name, at := range r.ordered {
		i := slices.IndexFunc(r.now.due, func(m cloud.Machine) bool { return m.Name == name })
		if i < 0 || time.Since(at) > r.lag() && (r.Unit.Roll == cloud.BySurge || isHealthy(r.now.due[i])) {
			delete(r.ordered, name)
		}
	}
	if missing := r.now.missing(); missing > 0 || len(r.ordered) > 0 {
		return turn{awaited: fmt.Sprintf("the cloud has yet to start %d of its machines", max(missing, len(r.ordered))), problem: r.Last.Problem}
	}
	if r.batch == nil {
		r.batch.add(slicesx.Filter(r.now.current, isUnhealthy))
	}
	if waiting := slicesx.Filter(r.now.current, func(m cloud.Machine) bool { return r.batch.has(m) && isUnhealthy(m) }); len(waiting) > 0 {
		return turn{awaited: r.whyUnhealthy(waiting[0])}
	}
	r.proven = r.proven || r.hasOrdered() && slices.ContainsFunc(r.now.current, isHealthy)
	return turn{}
}

// going returns the machines that can be taken away now. Until the last batch
// is through, those are only unhealthy ones that have been made up for.
func (r *roll) going(through bool) []cloud.Machine {
	unavailable := r.spec.MaxUnavailable()
	switch {
	case len(r.now.surplus) > 0 && through:
		return r.now.removable(unavailable)
	case len(r.now.surplus) > 0:
		return slicesx.Filter(r.now.removable(0), isUnhealthy)
	case !through || r.Unit.Roll != cloud.ByRecreation:
		return nil
	case r.isControlPlane():
		unavailable = 1
	}
	return r.now.affordable(first(r.now.due, r.batchSize(unavailable)), unavailable)
}

// toSurge returns the machines to start replacements for.
func (r *roll) toSurge() []cloud.Machine {
	if r.Unit.Roll != cloud.BySurge {
		return nil
	}
	size := r.batchSize(r.spec.MaxSurge())
	if room := size - len(r.now.surplus); room > 0 || r.now.owed() > 0 {
		return first(r.now.due, room)
	}
	// The surplus cannot go while old machines are unhealthy, as after a bad
	// canary. Replacing those is the only way on, and adds nothing that runs.
	return first(slicesx.Filter(r.now.due, isUnhealthy), size-len(slicesx.Filter(r.now.surplus, isUnhealthy)))
}

func (r *roll) batchSize(most int) int {
	if !r.proven {
		return 1
	}
	return most
}

func (r *roll) markNodes(ctx context.Context, going []cloud.Machine) error {
	var leaving nameSet
	leaving.add(slices.Concat(going, r.now.surplus))
	return r.mark(ctx, func(m cloud.Machine, marks nodes.Marks) nodes.Marks {
		isNew := marks.Shielded || m.Replaces != "" || r.batch.has(m) || r.hasOrdered() && !r.veterans.has(m)
		return nodes.Marks{
			Old:      m.Outdated && !m.Protected || leaving.has(m),
			Cordoned: marks.Cordoned && (leaving.has(m) || m.Outdated && r.Unit.Roll == cloud.ByRecreation),
			Shielded: isNew && len(r.now.surplus) > 0 && !leaving.has(m),
		}
	})
}

// takeAway drains the machines, and at the next turn, if a fresh read still allows it, removes them.
func (r *roll) takeAway(ctx context.Context, going []cloud.Machine) (turn, error) {
	if err := r.checkPeers(ctx); err != nil {
		return turn{}, err
	}
	if undrained := r.undrained(going); len(undrained) > 0 && r.blocked == nil {
		err := r.drain(ctx, undrained, r.report)
		if _, ranOut := errors.AsType[*drainError](err); ranOut {
			r.blocked, err = err, nil
		}
		return advanced, err
	}
	if r.blocked != nil {
		if going = slicesx.Filter(going, func(m cloud.Machine) bool { return r.drained.has(m) && !r.gone.has(m) }); len(going) == 0 {
			return turn{}, r.blocked
		}
	}
	if len(r.now.surplus) == 0 {
		return advanced, r.recreate(ctx, going)
	}
	removed, t, err := r.removeMachines(ctx, going)
	r.count(removed)
	return t, err
}

func (r *roll) recreate(ctx context.Context, going []cloud.Machine) error {
	if err := r.place(ctx, going, r.roller.Recreate); err != nil {
		return err
	}
	r.gone.add(going)
	r.count(going)
	for _, m := range going {
		if node, joined := r.nodes[m.ProviderID]; joined {
			// The machine may have been the API server. Its Node then goes stale or is unmarked later.
			_ = r.Cluster.Forget(ctx, node)
		}
		delete(r.drained, m.Name)
	}
	return nil
}

// place orders new machines for old ones.
func (r *roll) place(ctx context.Context, old []cloud.Machine, send func(context.Context, cloud.Order) error) error {
	r.report(0, "")
	// A reply may be lost, so the order is taken as placed.
	r.batch, r.veterans, r.lastTarget = nil, nil, r.Last.Target
	if r.veterans.add(r.Last.Members); !r.hasOrdered() {
		r.began = time.Now()
	}
	if err := send(ctx, r.order(old)); err != nil {
		return err
	}
	for _, m := range old {
		r.ordered[m.Name], r.orders[m.Name] = time.Now(), r.orders[m.Name]+1
	}
	return nil
}

func (r *roll) count(gone []cloud.Machine) {
	r.Replaced += len(slicesx.Filter(gone, func(m cloud.Machine) bool { return m.Outdated }))
	if r.Last != nil {
		r.Replaced = min(r.Replaced, r.Last.Target)
	}
}
