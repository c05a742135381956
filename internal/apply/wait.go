package apply

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"math"
	"slices"
	"strings"
	"time"

	"github.com/drover-project/drover/internal/cloud"
	"github.com/drover-project/drover/internal/plan"
)

// wait returns once the unit runs its machines, or has gone if it was deleted.
// A finished operation says only that the cloud has taken the order.
func (r *unitRun) wait(ctx context.Context) error {
	limit, explicit := r.timeout(r.spec)
	// What the plan or a write has read says nothing of nodes.
	if err := r.lookPatiently(ctx, r.seesNodes()); err != nil {
		return err
	}
	waiter := r.Pace.Waiter()
	start := time.Now()
	hopeful, best := start, math.MinInt
	for first := true; ; first = false {
		if r.Unit.Want == nil && r.Last == nil {
			return nil
		}
		stuck := r.Last == nil || r.Unit.Want == nil && !r.Last.Deleting && r.Last.Problem != nil
		if r.Unit.Want != nil && r.Last != nil {
			if err := r.checkTemplate(); err != nil {
				return err
			}
			goal := r.goal()
			covered, err := r.covered(ctx, goal)
			if err != nil {
				return err
			}
			if r.Last.Running+covered >= goal && r.shrunk() && !lingers(r.Last) && !r.Last.Busy && !r.Last.Rolling {
				return nil
			}
			event := Event{Kind: Waiting, Unit: r.Unit, Running: r.Last.Running + covered, Goal: goal, Problem: r.Last.Problem}
			if r.Last.Rolling {
				event.ToReplace = r.Last.Outdated
			}
			if r.emit(event); r.platformMoved() {
				start = time.Now()
			}
			progress := r.Last.Running + covered - r.Last.Outdated
			if stuck = progress <= best && r.Last.Problem != nil && (r.Last.Machines() < goal || r.Last.Rolling); !stuck {
				hopeful, best = time.Now(), max(best, progress)
			}
		}
		// A plan's read may be old, so nothing is given up on its word.
		if !first && (time.Since(start) > limit || stuck && !explicit && time.Since(hopeful) > r.Pace.LaunchFailureTimeout) {
			return r.shortfall(time.Since(start))
		}
		if err := waiter.Pause(ctx); err != nil {
			return err
		}
		if err := r.lookPatiently(ctx, true); err != nil {
			return err
		}
	}
}

// lookPatiently takes a cluster that this run may itself have put out of reach
// for one in which no node is Ready yet.
func (r *unitRun) lookPatiently(ctx context.Context, afresh bool) error {
	if !afresh {
		return nil
	}
	err := r.look(ctx)
	if _, away := errors.AsType[*clusterError](err); !away || ctx.Err() != nil {
		return err
	}
	if !r.clusterMayBeDown {
		return fmt.Errorf("cannot tell whether its nodes are Ready: %w; --no-drain goes on without a cluster that is out of reach", err)
	}
	r.Last = withReadiness(r.Last, nil)
	r.Last.Problem = cmp.Or(r.Last.Problem, &cloud.Problem{Message: err.Error()})
	return nil
}

// goal is the unit's minimum and whatever this run started, less what an
// autoscaler has since taken back for want of load.
func (r *unitRun) goal() int {
	floor := min(r.Unit.Want.Size.Min, r.target)
	if r.Unit.Replaced == 0 && (len(r.Unit.Steps) == 0 || r.Unit.Have != nil && r.target <= r.Unit.Have.Target) {
		return floor
	}
	if r.Last.Problem == nil {
		return max(floor, min(r.target, r.Last.Target))
	}
	return r.target
}

// shrunk reports whether the machines that this run gave up have gone, so that
// the sweep finds what only they used.
func (r *unitRun) shrunk() bool {
	dragged := slices.ContainsFunc(r.Written, func(s plan.Step) bool { return s.SetsBounds })
	settled := r.Last.Running <= max(r.Last.Target, r.Last.Protected) && r.Last.Leaving == 0
	return r.Lost == 0 || settled && (!dragged || r.Last.Target <= r.Unit.Want.Size.Max)
}

// lingers reports whether only machines that are being deleted keep an old
// template in use. The sweep can take it once they have gone.
func lingers(u *cloud.Unit) bool {
	return u.Leaving > 0 && u.Outdated == 0 && slices.ContainsFunc(u.MachinesUse, func(r cloud.Resource) bool { return !slices.Contains(u.Uses, r) })
}

// checkEnd finds what only shows once the platform's own work on a unit is over:
// a size that a surge hid, or a roll for a setting that the cloud did not keep.
func (r *unitRun) checkEnd() error {
	if r.Unit.Want == nil || !r.Unit.Unsettled && r.Replaced == 0 {
		return nil
	}
	fresh, err := r.Planner.Replan(r.Unit, r.Last, nil)
	if err != nil {
		return err
	}
	for _, step := range fresh.Steps {
		if step.Action == cloud.Resize && r.Unit.Unsettled {
			return fmt.Errorf("now that the platform's operation has ended, %s; apply again", step.Why)
		}
		if step.Effect == cloud.Rolls && r.done[step.Key()] && len(step.Changes) > 0 {
			return fmt.Errorf("the cloud did not keep the change to %s, so every apply would replace the machines again; take it out of the file", step.Changes[0].Field)
		}
	}
	return nil
}

func (r *unitRun) shortfall(waited time.Duration) error {
	waited = waited.Round(time.Second)
	switch {
	case r.Unit.Want == nil:
		return fmt.Errorf("it still exists after %s: %s", waited, cmp.Or(r.Last.Problem.String(), "the cloud gives no reason"))
	case r.Last == nil:
		return errors.New("it does not exist; someone else may have deleted it")
	case r.Last.Running >= r.goal() && r.Last.Rolling:
		return fmt.Errorf("the platform has yet to replace %d machines after %s: %s", r.Last.Outdated, waited, cmp.Or(r.Last.Problem.String(), "it gives no reason"))
	case r.Last.Running >= r.goal() && r.Last.Busy:
		return fmt.Errorf("the platform's operation on it has not ended after %s", waited)
	case r.Last.Running >= r.goal():
		return fmt.Errorf("it has not finished shrinking after %s; %d machines run", waited, r.Last.Running)
	case r.Last.Problem == nil:
		return fmt.Errorf("%d of %d machines are healthy in %s after %s, and the cloud gives no reason%s",
			r.Last.Running, r.goal(), strings.Join(r.Last.Zones, ", "), waited, r.unready())
	}
	return fmt.Errorf("%d of %d machines run after %s: %s", r.Last.Running, r.goal(), waited, r.Last.Problem)
}
