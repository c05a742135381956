package apply

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"time"

	"github.com/drover-project/drover/internal/cloud"
	"github.com/drover-project/drover/internal/plan"
	"github.com/drover-project/drover/internal/slicesx"
)

// mostOrders is how often one machine's replacement is ordered before the roll gives up on it.
const mostOrders = 3

// roll replaces one unit's outdated machines. What is left to do follows from
// each read; the fields only pace it.
type roll struct {
	*unitRun
	roller cloud.Roller
	now    roster
	// launching means that the cloud is still starting an outdated machine. now cannot tell that from a Node that is not Ready.
	launching bool

	// ordered holds when a machine's replacement was ordered, until a read shows it.
	ordered map[string]time.Time
	orders  map[string]int
	// batch holds the new machines that must be healthy before the roll goes on.
	// It is nil until the last order's have all been listed.
	batch nameSet
	// proven means that a machine which this run started has become healthy.
	proven bool
	// known holds the machines that were outdated at the outset, and veterans
	// all that were there at the last order.
	known, veterans nameSet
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
		// The updater can end between two looks, with machines that drive has not counted.
		r.Replaced += max(r.updater.old-len(r.now.due), 0)
		return ended, nil
	}
	r.launching = slices.ContainsFunc(r.now.due, func(m cloud.Machine) bool { return m.State == cloud.Starting })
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
	return len(r.now.surplus) == 0 && !r.Last.CloudUpdaterActive && (len(r.now.due) == 0 || r.Unit.Roll == cloud.NotByDrover)
}

// checkRollable makes sure that "outdated" means what this run's file does.
func (r *roll) checkRollable() error {
	if r.Last == nil || r.Last.Deleting {
		return errors.New("someone else has deleted it")
	}
	err := r.acceptRevision()
	if errors.Is(err, errTemplateChanged) && r.revision == "" && r.Last.Revision == r.Unit.Have.Revision {
		return &cloud.Error{Kind: cloud.Conflict, Call: "roll " + r.Unit.Resource.String(), Cause: errors.New("it still shows its old template")}
	}
	return err
}

func (r *roll) act(ctx context.Context) (turn, error) {
	switch {
	case r.Last.CloudUpdaterActive && r.Unit.Roll != cloud.ByUpdater:
		return advanced, r.stopUpdater(ctx)
	case r.Last.Rolling && !r.Last.CloudUpdaterActive:
		return turn{awaited: "the platform is replacing machines itself", problem: r.Last.Problem}, nil
	case r.Unit.Roll == cloud.ByUpdater && len(r.now.surplus) == 0:
		return r.drive(ctx)
	}
	hindrance := r.hindrance()
	if err := r.checkNewcomers(); err != nil {
		return turn{}, err
	}
	if t, err := r.checkTarget(ctx); t.awaited != "" || err != nil {
		return t, err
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
	return turn{awaited: fmt.Sprintf("only %d machines are healthy, too few to take one away%s", r.now.healthy, r.unready())}, nil
}

// checkNewcomers ends a roll that would never end.
func (r *roll) checkNewcomers() error {
	// A machine that was launched just before the template changed may be listed late.
	if !r.hasOrdered() || time.Since(r.began) < r.lag() {
		r.known.add(slicesx.Filter(r.Last.Members, func(m cloud.Machine) bool { return m.Outdated }))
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
func (r *roll) checkTarget(ctx context.Context) (turn, error) {
	restorer, ok := r.Provider.(cloud.Restorer)
	detached := slicesx.Filter(r.now.surplus, func(m cloud.Machine) bool { return m.Detached && isHealthy(m) && !r.gone.has(m) })
	if r.hasOrdered() {
		detached = first(detached, r.lastTarget-r.Last.Target)
	}
	if bounds := r.Last.Bounds; bounds != nil {
		detached = first(detached, bounds.Max-r.Last.Target)
	}
	if !ok || len(detached) == 0 || r.Last.Problem == nil || r.now.owed() > 0 {
		return turn{}, nil
	}
	// The failure may be older than that launch, from whatever template it is.
	if r.launching {
		return turn{awaited: "a machine is still starting", problem: r.Last.Problem}, nil
	}
	// An earlier run's failure may have passed, so this one tries for itself.
	if err := restorer.Restore(ctx, r.order(detached)); err != nil || !r.hasOrdered() {
		return turn{awaited: "its detached machines are being put back"}, err
	}
	return turn{}, fmt.Errorf("new machines did not start, and its autoscaler gave up on them, so the old ones were put back: %s", r.Last.Problem)
}

func (r *roll) report(draining int, awaited string) {
	old := slicesx.Filter(r.Last.Members, func(m cloud.Machine) bool { return m.Exists() && m.Outdated })
	r.emit(Event{
		Kind: Replacing, Unit: r.Unit, Old: len(old), New: len(slicesx.Filter(r.now.current, isHealthy)), Goal: r.now.target, Draining: draining, Awaited: awaited,
	})
}

// giveUp leaves the unit as still as it can: no updater at work, and no order
// for a machine that would come up, unwatched, when there is stock again.
func (r *roll) giveUp(ctx context.Context, cause error) error {
	if errors.Is(cause, errTemplateChanged) || ctx.Err() != nil || r.refresh(ctx) != nil || r.Last == nil {
		return cause
	}
	err := r.stopUpdater(ctx)
	if unstarted := slicesx.Filter(r.Last.Members, func(m cloud.Machine) bool { return m.Replaces != "" && m.State == cloud.Failed }); err == nil && len(unstarted) > 0 {
		err = r.Provider.Remove(ctx, r.order(unstarted))
	}
	return errors.Join(fmt.Errorf("the roll stopped, and the old machines stay: %w", cause), err)
}
