package drive

import (
	"fmt"
	"slices"
	"sync"

	"github.com/drover-project/drover/internal/cloud"
	"github.com/drover-project/drover/internal/plan"
	"github.com/drover-project/drover/internal/plural"
	"github.com/drover-project/drover/internal/rollout"
)

// gate lets through only what was approved. Every Decision passes it before any of it is carried out.
type gate struct {
	approval plan.Approval
	budget   *LossBudget
	// extraLoss holds what has been drawn from the budget, keyed by the first unit of each Loss.
	extraLoss map[cloud.Resource]int
}

func (g *gate) check(d rollout.Decision) error {
	for _, loss := range d.Losses {
		if err := g.cover(loss); err != nil {
			return err
		}
	}
	for _, pending := range d.Pending {
		if err := g.approval.Of(pending.Unit).AllowsStep(pending.Step); err != nil {
			return err
		}
	}
	for _, e := range d.Drain {
		if !g.approval.Of(e.Unit).Drains {
			return &plan.UnapprovedError{What: "a drain of node " + e.Node.Name}
		}
	}
	for _, action := range d.Do {
		if err := g.checkAction(action); err != nil {
			return err
		}
	}
	return nil
}

// cover draws on the budget for a loss that has outgrown its approval, or refuses it.
func (g *gate) cover(loss rollout.Loss) error {
	approved := g.extraLoss[loss.Units[0]]
	for _, unit := range loss.Units {
		approved += g.approval.Of(unit).Loss
	}
	extra := loss.Machines - approved
	if extra <= 0 {
		return nil
	}
	if !g.budget.Take(extra) {
		return &LossError{Now: loss.Machines, Approved: approved}
	}
	if g.extraLoss == nil {
		g.extraLoss = map[cloud.Resource]int{}
	}
	g.extraLoss[loss.Units[0]] += extra
	return nil
}

func (g *gate) checkAction(a rollout.Action) error {
	unit, allowed := g.approval.Of(a.Unit), false
	// Whatever the strategy has counted in Losses, a single action may not take more machines than the approved loss.
	coverLoss := func(machines int) error {
		return g.cover(rollout.Loss{Units: []cloud.Resource{a.Unit}, Machines: machines})
	}
	switch a.Verb {
	case rollout.WriteStep:
		if a.Step.Action != cloud.Resize {
			return unit.AllowsStep(a.Step)
		}
		if a.Size > max(unit.MaxSize, a.Have.Target) {
			return &plan.UnapprovedError{What: fmt.Sprintf("a size of %d for %s", a.Size, a.Unit)}
		}
		return coverLoss(max(a.Loss, 0))
	case rollout.Remove:
		if a.Why == rollout.Lost {
			return coverLoss(cloud.TotalWeight(a.Machines))
		}
		allowed = unit.Replaces || unit.HandsOver || !slices.ContainsFunc(a.Machines, cloud.Machine.Exists)
	case rollout.Surge, rollout.Recreate, rollout.Restore, rollout.PauseScaler, rollout.StartUpdater, rollout.StopUpdater:
		allowed = unit.Replaces
	case rollout.Revert:
		allowed = unit.Replaces || slices.Contains(unit.Steps, plan.Key{Action: cloud.Update, Resource: a.Unit})
	case rollout.NoteHandover:
		allowed = unit.HandsOver
	case rollout.WriteNote, rollout.Hold, rollout.EndHold:
		allowed = unit.Notes
	case rollout.BlockScaleIn, rollout.AllowScaleIn:
		allowed = unit.HandsOver || unit.Replaces || unit.Notes
	case rollout.Empty, rollout.RestoreScaler:
		allowed = slices.Contains(unit.Steps, plan.Key{Action: cloud.Delete, Resource: a.Unit})
	case rollout.DeleteUnused:
		allowed = g.approval.Sweeps
	}
	if !allowed {
		return &plan.UnapprovedError{What: "the need to " + describe(a)}
	}
	return nil
}

// describe names an action, for messages and logs.
func describe(a rollout.Action) string {
	if a.Verb == rollout.WriteStep || a.Verb == rollout.DeleteUnused {
		return fmt.Sprint(a.Step.Action, " ", a.Step.Resource)
	}
	return fmt.Sprintf("send %s to %s", a.Verb, a.Unit)
}

// LossError refuses a step that would now cost more machines than were approved.
type LossError struct{ Now, Approved int }

func (e *LossError) Error() string {
	return fmt.Sprintf("it has grown since the plan: the step would lose %s, and the plan showed %d", plural.Machines(e.Now), e.Approved)
}

// LossBudget is a number of machines that may be lost. A nil budget allows none.
type LossBudget struct {
	mu       sync.Mutex
	machines int
}

// NewLossBudget returns a budget that allows the loss of this many machines.
func NewLossBudget(machines int) *LossBudget { return &LossBudget{machines: machines} }

// Take subtracts machines from the budget. It returns false, and subtracts nothing, if the budget is too small.
func (b *LossBudget) Take(machines int) bool {
	if b == nil {
		return machines <= 0
	}
	b.mu.Lock()
	defer b.mu.Unlock()
	if machines > b.machines {
		return false
	}
	b.machines -= machines
	return true
}
