package apply

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"time"

	"github.com/drover-project/drover/internal/cloud"
	"github.com/drover-project/drover/internal/nodes"
	"github.com/drover-project/drover/internal/plan"
)

// mostOrders is how often one machine's replacement is ordered before the roll gives up on it.
const mostOrders = 3

// roll replaces one unit's outdated machines. What is left to do follows from
// each read; the fields only pace it.
type roll struct {
	*unitRun
	roller cloud.Roller
	now    roster

	// ordered holds when a machine's replacement was ordered, until a read shows it.
	ordered map[string]time.Time
	orders  map[string]int
	// batch holds the new machines that must be healthy before the roll goes on.
	// It is nil until the last order's have all been listed.
	batch nameSet
	// proven means that a machine which this run started has become healthy.
	proven bool
	// known holds the machines that were outdated at the outset, gone those since
	// removed, and veterans all that were there at the last order.
	known, gone, veterans nameSet
	// blocked is a drain that failed. The rest of its batch is removed before it is reported.
	blocked error
	// began is the time of the first order, and lastTarget the unit's target at the last.
	began      time.Time
	lastTarget int

	updater updater
}

func (r *unitRun) roll(ctx context.Context) error {
	roller, ok := r.Provider.(cloud.Roller)
	if !ok {
		return errors.New("this platform replaces machines only by itself")
	}
	run := &roll{unitRun: r, roller: roller, ordered: map[string]time.Time{}, orders: map[string]int{}}
	step := r.Unit.Steps[slices.IndexFunc(r.Unit.Steps, func(s plan.Step) bool { return s.Action == cloud.Roll })]
	r.Pending = []plan.Step{step}
	if err := r.pursue(ctx, r.spec, run.next); err != nil {
		return run.giveUp(ctx, err)
	}
	r.Pending, r.Written = nil, append(r.Written, step)
	return nil
}

func (r *roll) next(ctx context.Context) (turn, error) {
	if err := r.refresh(ctx); err != nil {
		return turn{}, err
	}
	if err := r.checkRollable(); err != nil {
		return turn{}, err
	}
	// The last machines are left to the ordinary wait, which can do without a cluster for a while.
	if r.now = rosterOf(r.Last, r.isCordoned); r.isOver() {
		return ended, nil
	}
	if err := r.lookAtNodes(ctx); err != nil && r.isControlPlane() && r.hasOrdered() {
		return turn{awaited: err.Error()}, nil // the machine that is being made anew may be the API server
	} else if err != nil {
		return turn{}, err
	}
	r.now = rosterOf(r.Last, r.isCordoned)
	t, err := r.act(ctx)
	if t.awaited != "" {
		r.report(0, t.describe())
	}
	return t, err
}

func (r *roll) hasOrdered() bool { return !r.began.IsZero() }

func (r *roll) isOver() bool {
	return len(r.now.surplus) == 0 && !r.Last.Driven && (len(r.now.due) == 0 || r.Unit.Roll == cloud.NotByDrover)
}

// checkRollable makes sure that "outdated" means what this run's file does.
func (r *roll) checkRollable() error {
	if r.Last == nil || r.Last.Deleting {
		return errors.New("someone else has deleted it")
	}
	if r.revision == r.Last.Revision {
		return nil
	}
	fresh, err := r.Planner.Replan(r.Unit, r.Last, r.takeover)
	if err != nil {
		return err
	}
	if !slices.ContainsFunc(fresh.Steps, func(s plan.Step) bool { return s.Effect != cloud.InPlace }) {
		r.revision = r.Last.Revision
		return nil
	}
	if r.revision == "" && r.Last.Revision == r.Unit.Have.Revision {
		return &cloud.Error{Kind: cloud.Conflict, Call: "roll " + r.Unit.Resource.String(), Cause: errors.New("it still shows its old template")}
	}
	return errTemplateChanged
}

func (r *roll) act(ctx context.Context) (turn, error) {
	switch {
	case r.Last.Driven && r.Unit.Roll != cloud.ByUpdater:
		return advanced, r.stopUpdater(ctx)
	case r.Last.Rolling && !r.Last.Driven:
		return turn{awaited: "the platform is replacing machines itself", problem: r.Last.Problem}, nil
	case r.Unit.Roll == cloud.ByUpdater && len(r.now.surplus) == 0:
		return r.drive(ctx)
	}
	hindrance := r.hindrance()
	if err := r.checkNewcomers(); err != nil {
		return turn{}, err
	}
	if restored, err := r.checkTarget(ctx); restored || err != nil {
		return turn{awaited: "its detached machines are being put back"}, err
	}
	going := r.going(hindrance.awaited == "")
	if err := r.markNodes(ctx, going); err != nil {
		return turn{}, err
	}
	if len(going) > 0 || r.blocked != nil {
		return r.takeAway(ctx, going)
	}
	if hindrance.awaited != "" {
		return hindrance, nil
	}
	if due := r.toSurge(); len(due) > 0 {
		return advanced, r.place(ctx, due, r.roller.Surge)
	}
	return r.shortage(), nil
}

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
		r.batch.add(cloud.Those(r.now.current, isUnhealthy))
	}
	if waiting := cloud.Those(r.now.current, func(m cloud.Machine) bool { return r.batch.has(m) && isUnhealthy(m) }); len(waiting) > 0 {
		return turn{awaited: r.whyUnhealthy(waiting[0])}
	}
	r.proven = r.proven || r.hasOrdered() && slices.ContainsFunc(r.now.current, isHealthy)
	return turn{}
}

// shortage is the wait of a roll that cannot afford to take a machine away.
func (r *roll) shortage() turn {
	t := turn{awaited: fmt.Sprintf("only %d machines are healthy, too few to take one away", r.now.healthy)}
	if i := slices.IndexFunc(r.Last.Members, func(m cloud.Machine) bool { return m.State == cloud.Starting }); i >= 0 {
		t.awaited += ": " + r.whyUnhealthy(r.Last.Members[i])
	}
	return t
}

// checkNewcomers ends a roll that would never end.
func (r *roll) checkNewcomers() error {
	// A machine that was launched just before the template changed may be listed late.
	if !r.hasOrdered() || time.Since(r.began) < r.lag() {
		r.known.add(cloud.Those(r.Last.Members, func(m cloud.Machine) bool { return m.Outdated }))
	}
	for _, m := range r.now.due {
		if r.orders[m.Name] >= mostOrders && r.ordered[m.Name].IsZero() {
			return fmt.Errorf("%s was replaced %d times, and its replacement did not stay", m.Name, mostOrders)
		}
		if !r.known.has(m) {
			return fmt.Errorf("new machines such as %s come up outdated", m.Name)
		}
	}
	return nil
}

// checkTarget notices that an autoscaler has met failed launches by lowering
// the target. The detached machines would then look spare, and they are not.
func (r *roll) checkTarget(ctx context.Context) (restored bool, err error) {
	restorer, ok := r.Provider.(cloud.Restorer)
	detached := cloud.Those(r.now.surplus, func(m cloud.Machine) bool { return m.Detached && isHealthy(m) && !r.gone.has(m) })
	if r.hasOrdered() {
		detached = first(detached, r.lastTarget-r.Last.Target)
	}
	if bounds := r.Last.Bounds; bounds != nil {
		detached = first(detached, bounds.Max-r.Last.Target)
	}
	if !ok || len(detached) == 0 || r.Last.Problem == nil || r.now.owed() > 0 {
		return false, nil
	}
	// An earlier run's failure may have passed, so this one tries for itself.
	if err := restorer.Restore(ctx, r.order(detached)); err != nil || !r.hasOrdered() {
		return true, err
	}
	return true, fmt.Errorf("new machines did not start, and its autoscaler gave up on them, so the old ones were put back: %s", r.Last.Problem)
}

// going returns the machines that can be taken away now. Until the last batch
// is through, those are only unhealthy ones that have been made up for.
func (r *roll) going(through bool) []cloud.Machine {
	unavailable := r.spec.MaxUnavailable()
	switch {
	case len(r.now.surplus) > 0 && through:
		return r.now.removable(unavailable)
	case len(r.now.surplus) > 0:
		return cloud.Those(r.now.removable(0), isUnhealthy)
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
	return first(cloud.Those(r.now.due, isUnhealthy), size-len(cloud.Those(r.now.surplus, isUnhealthy)))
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
		if going = cloud.Those(going, func(m cloud.Machine) bool { return r.drained.has(m) && !r.gone.has(m) }); len(going) == 0 {
			return turn{}, r.blocked
		}
	}
	if len(r.now.surplus) == 0 {
		return advanced, r.recreate(ctx, going)
	}
	fresh := cloud.Those(going, func(m cloud.Machine) bool { return !r.gone.has(m) })
	if err := r.Provider.Remove(ctx, r.order(going)); err != nil {
		return turn{}, err
	}
	if len(fresh) == 0 {
		return turn{awaited: "it still lists machines that were removed"}, nil
	}
	r.count(fresh)
	return advanced, nil
}

func (r *roll) recreate(ctx context.Context, going []cloud.Machine) error {
	if err := r.place(ctx, going, r.roller.Recreate); err != nil {
		return err
	}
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
	r.gone.add(gone)
	r.Replaced = min(r.Replaced+len(cloud.Those(gone, func(m cloud.Machine) bool { return m.Outdated })), r.Last.Target)
}

func (r *roll) report(draining int, awaited string) {
	old := cloud.Those(r.Last.Members, func(m cloud.Machine) bool { return m.Exists() && m.Outdated })
	r.emit(Event{
		Kind: Replacing, Unit: r.Unit, Old: len(old), New: len(cloud.Those(r.now.current, isHealthy)), Goal: r.now.target, Draining: draining, Awaited: awaited,
	})
}

// giveUp leaves the unit as still as it can: no updater at work, and no order
// for a machine that would come up, unwatched, when there is stock again.
func (r *roll) giveUp(ctx context.Context, cause error) error {
	if errors.Is(cause, errTemplateChanged) || ctx.Err() != nil || r.refresh(ctx) != nil || r.Last == nil {
		return cause
	}
	err := r.stopUpdater(ctx)
	if unstarted := cloud.Those(r.Last.Members, func(m cloud.Machine) bool { return m.Replaces != "" && m.State == cloud.Failed }); err == nil && len(unstarted) > 0 {
		err = r.Provider.Remove(ctx, r.order(unstarted))
	}
	return errors.Join(fmt.Errorf("the roll stopped, and the old machines stay: %w", cause), err)
}
