package apply

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"

	"github.com/drover-project/drover/internal/cloud"
	"github.com/drover-project/drover/internal/drive"
	"github.com/drover-project/drover/internal/layout"
	"github.com/drover-project/drover/internal/lock"
	"github.com/drover-project/drover/internal/plan"
	"github.com/drover-project/drover/internal/ptr"
	"github.com/drover-project/drover/internal/rollout"
	"github.com/drover-project/drover/internal/slicesx"
)

// task is one piece of a group's work: a single unit, or all the units of a handover.
type task struct {
	group *group
	// units and outcomes are in the same order.
	units    []rollout.Unit
	outcomes []*Outcome
	work     *drive.Task
}

func newTask(g *group, units []rollout.Unit) *task {
	t := &task{group: g, units: units}
	var approval plan.Approval
	for _, u := range units {
		approval.Units, t.outcomes = append(approval.Units, u.Approval()), append(t.outcomes, &Outcome{Unit: u.Unit})
	}
	t.work = g.parent.driver.NewTask(approval, g.parent.timeout(g.Spec), drive.Hooks{Read: g.census.note, Status: t.report, Sending: t.announce})
	for _, u := range units {
		t.work.Memory.Unit(u.Resource).Pending = u.Steps
	}
	return t
}

func (t *task) replaces() bool {
	return slices.ContainsFunc(t.units, func(u rollout.Unit) bool { return u.Replaced > 0 })
}

func (t *task) loses() bool {
	return slices.ContainsFunc(t.units, func(u rollout.Unit) bool { return u.Lost > 0 || t.group.FreesStandIns(u.Unit) })
}

// lacksMachines reports whether fewer of the task's machines serve than it is to end with.
func (t *task) lacksMachines() bool {
	lack := 0
	for _, u := range t.units {
		lack += u.After - ptr.Deref(t.group.census.last(u.Resource)).Running
	}
	return lack > 0
}

// rollsTwin reports whether the task replaces a twin's machines, and loses none.
func (t *task) rollsTwin() bool {
	return t.units[0].IsTwin() && t.units[0].Want != nil && t.replaces() && !t.loses()
}

// awaitsTwin reports whether the task's spot unit may reach its goal only once its twin's machines have been replaced, as when
// some of those are in a zone that is down.
func (t *task) awaitsTwin() bool {
	isShort := slices.ContainsFunc(t.units, func(u rollout.Unit) bool { return ptr.Deref(u.Have).Failed > 0 })
	return isShort && slices.ContainsFunc(t.group.tasks, func(other *task) bool {
		return other.rollsTwin() && other.units[0].Slot == layout.TwinSlot(t.units[0].Slot)
	})
}

// awaitsProof reports whether the task only gives empty units a template that drover could not take back, by a handover or by
// the platform's own roll. Such a task runs after the template has served in the group's other units.
func (t *task) awaitsProof() bool {
	u := t.units[0]
	isEmpty := !slices.ContainsFunc(t.units, func(u rollout.Unit) bool { return u.Now+u.After > 0 })
	return isEmpty && !u.IsTwin() && (u.IsNewSuccessor() || u.Have != nil && slices.ContainsFunc(u.Steps, plan.Step.IsPlatformRoll))
}

func (t *task) wanted() []rollout.Unit {
	return slicesx.Filter(t.units, func(u rollout.Unit) bool { return u.Want != nil && !u.Bystander })
}

func (t *task) firstFailed() *Outcome {
	if i := slices.IndexFunc(t.outcomes, func(o *Outcome) bool { return o.Err != nil }); i >= 0 {
		return t.outcomes[i]
	}
	return nil
}

// run carries out the task, and gives each of its units an outcome.
func (t *task) run(ctx context.Context, peers rollout.Peers) {
	if why := t.group.parent.whyNotToStart(); why != nil && slices.ContainsFunc(t.units, func(u rollout.Unit) bool { return len(u.Steps) > 0 }) {
		t.hold(ctx, why)
		return
	}
	for i := range t.units {
		t.units[i].Peers = peers
	}
	if t.units[0].Handover != nil {
		t.handOver(ctx)
		return
	}
	u := t.units[0]
	if u.Bystander {
		t.finish(ctx, u, nil)
		return
	}
	if isNoted := len(u.Notes) > 0 && len(t.group.Steps()) > 0; !isNoted {
		t.assumeAsPlanned(u)
	}
	t.finish(ctx, u, t.complete(ctx, u))
}

// assumeAsPlanned saves a read by reusing the plan's read of a unit without steps. It does not if that read lacks the
// machines' names and some machines are starting or leaving, because the names then matter.
func (t *task) assumeAsPlanned(u rollout.Unit) {
	if len(u.Steps) == 0 && (u.Have.Members != nil || u.Have.Running == u.Have.Target) {
		t.work.Assume(u.Resource, u.Have)
	}
}

// complete takes a unit through its steps, and waits for its machines.
func (t *task) complete(ctx context.Context, u rollout.Unit) error {
	isSuccessor := u.Handover != nil && u.Want != nil
	if len(u.Steps) > 0 || isSuccessor || u.TakesOverMove() && len(t.group.Steps()) > 0 {
		if err := t.work.RunWhile(ctx, rollout.Change{Unit: u}, t.group.checkHeirs); err != nil {
			if pending := t.work.Memory.Unit(u.Resource).Pending; len(pending) == 1 && pending[0].Action == cloud.Roll {
				err = fmt.Errorf("the roll stopped, and the old machines stay: %w", err)
			}
			return t.abandon(ctx, []rollout.Unit{u}, err)
		}
	}
	err := t.await(ctx, u)
	if isFaultOfNewMachines(err) && u.Has(cloud.Roll) {
		return t.abandon(ctx, []rollout.Unit{u}, err)
	}
	if err == nil && u.Postponed != "" {
		return errors.New(u.Postponed)
	}

	return err
}

func isFaultOfNewMachines(err error) bool {
	_, is := errors.AsType[*cloud.NewMachinesError](err)
	return is
}

func (t *task) await(ctx context.Context, u rollout.Unit) error {
	return t.work.Run(ctx, rollout.Await{Unit: u, ClusterMayBeDown: t.group.parent.clusterMayBeDown})
}

// awaitAgain reads the task's units afresh, and fails those that no longer serve.
func (t *task) awaitAgain(ctx context.Context) {
	t.work.Forget()
	for _, u := range t.wanted() {
		if err := t.await(ctx, u); err != nil {
			t.finish(ctx, u, err)
		}
	}
}

func (t *task) handover() rollout.Handover {
	from := slicesx.Filter(t.units, func(u rollout.Unit) bool { return u.Want == nil })
	return rollout.Handover{Plan: t.units[0].Handover, From: from, To: t.wanted()}
}

func (t *task) handOver(ctx context.Context) {
	h := t.handover()
	cause := t.work.Run(ctx, h)
	if cause != nil {
		cause = t.abandon(ctx, t.units, fmt.Errorf("the handover stopped, and goes on at the next apply: %w", cause))
	}
	// A successor that is above its bounds shrinks last, once the others serve.
	var served []rollout.Peer
	for _, u := range slices.SortedStableFunc(slices.Values(h.To), func(a, b rollout.Unit) int { return a.Lost - b.Lost }) {
		err := cause
		if u.Peers.TakingOver = slices.Concat(u.Peers.TakingOver, served); err == nil {
			err = t.complete(ctx, u)
		}
		t.finish(ctx, u, err)
		served = append(served, rollout.Peer{Unit: u, Target: t.work.Memory.Unit(u.Resource).Target})
	}
	for _, u := range h.From {
		var err error = &rollout.HeldError{Peer: h.To[0].Name()}
		if cause == nil || t.work.Memory.Unit(u.Resource).HasDeleted(u.Resource) {
			err = t.await(ctx, u)
		}
		t.finish(ctx, u, err)
	}
}

// abandon cleans up after a failure, so that the units can go on working. It returns cause, joined with any error of the
// cleanup. After an interruption, or if another run has taken over, it only undoes a half-done deletion.
func (t *task) abandon(ctx context.Context, units []rollout.Unit, cause error) error {
	rival := errors.Is(cause, rollout.ErrTemplateChanged) || errors.Is(cause, rollout.ErrRivalHandover) || errors.Is(cause, rollout.ErrRivalMove)
	abandon := rollout.Abandon{Units: units, OnlyUndo: rival || ctx.Err() != nil, GoBack: isFaultOfNewMachines(cause) && !units[0].LeavesMachines()}
	if !abandon.Needed(&t.work.Memory) || errors.Is(context.Cause(ctx), lock.ErrLost) {
		return cause
	}
	ctx, cancel := pastInterruption(ctx)
	defer cancel()
	err := t.work.Run(ctx, abandon)
	for _, u := range units {
		if t.work.Memory.Unit(u.Resource).WentBack() {
			cause = fmt.Errorf("%w; %s goes back to the template that worked, and the next apply tries again", cause, u.Name())
		}
	}
	return errors.Join(cause, err)
}

// wentBack reports whether a roll that drover ran itself has failed and been reverted.
func (t *task) wentBack() bool {
	u := t.units[0]
	return u.Has(cloud.Roll) && t.work.Memory.Unit(u.Resource).WentBack()
}

// successorsFailed reports whether a handover has failed while its successors lacked serving machines.
func (t *task) successorsFailed() bool {
	return t.units[0].Handover != nil && slices.ContainsFunc(t.outcomes, func(o *Outcome) bool {
		return o.State == Failed && o.Unit.IsNewSuccessor() && o.Last != nil && o.Last.Running < o.Last.Target
	})
}

// startedBadMachines reports whether a unit that had no machine to replace has failed, because its new ones run and do not serve.
func (t *task) startedBadMachines() bool {
	o := t.outcomes[0]
	isIdle := func(m cloud.Machine) bool { return m.State == cloud.NotReady }
	hasNewTemplate := slices.ContainsFunc(o.Unit.Steps, plan.Step.ChangesTemplate) && !o.Unit.Has(cloud.Roll)
	return hasNewTemplate && isFaultOfNewMachines(o.Err) && slices.ContainsFunc(ptr.Deref(o.Last).Members, isIdle)
}

func (t *task) revertUnproven(ctx context.Context) {
	u := t.units[0]
	retemplated := (u.Has(cloud.Roll) || slices.ContainsFunc(u.Steps, plan.Step.ChangesTemplate)) && !slices.ContainsFunc(u.Steps, plan.Step.IsPlatformRoll)
	o, hasFailed := t.outcomes[0], t.startedBadMachines()
	if o.State != Done && o.State != Held && !hasFailed || u.Handover != nil || u.Want == nil || u.Have == nil || !retemplated {
		return
	}
	err := t.work.Run(ctx, rollout.RevertUnproven{Unit: u})
	switch wentBack := t.work.Memory.Unit(u.Resource).WentBack(); {
	case wentBack && hasFailed:
		err = fmt.Errorf("%w; it goes back to the template that worked, and the next apply tries again", o.Err)
	case wentBack:
		err = errors.New("it goes back to the template that worked, because new machines have failed elsewhere in its group")
	case hasFailed:
		err = errors.Join(o.Err, err)
	}
	if err != nil {
		t.finish(ctx, u, err)
	}
}

// hold ends the task without running it, and gives each unit blocker as its error.
func (t *task) hold(ctx context.Context, blocker error) {
	for _, u := range t.units {
		if held, is := errors.AsType[*rollout.HeldError](blocker); is && u.Have == nil {
			t.finish(ctx, u, &NotStartedError{Why: held.Peer + " is not running as planned"})
		} else {
			t.finish(ctx, u, blocker)
		}
	}
}

// markAhead marks the old nodes of a task whose turn has not come. It ignores errors, because the task marks the nodes again
// in its turn and reports a failure then.
func (t *task) markAhead(ctx context.Context) {
	for _, u := range t.units {
		if u.Drained && u.Replaced > 0 {
			_ = t.work.Run(ctx, rollout.MarkAhead{Unit: u})
		}
	}
}

// finish takes drover's marks off the unit's nodes, and gives the unit its outcome.
func (t *task) finish(ctx context.Context, u rollout.Unit, err error) {
	_, clusterAway := errors.AsType[*rollout.ClusterError](err)
	// serve may be draining the nodes of a twin that this run has not changed, and it removes those cordons itself.
	isLeftAlone := u.Bystander || u.IsTwin() && len(u.Steps) == 0
	if u.SeesNodes && !isLeftAlone && !clusterAway && ctx.Err() == nil && t.group.census.last(u.Resource) != nil {
		err = cmp.Or(err, t.work.Run(ctx, rollout.Unmark{Unit: u, Failed: err != nil}))
		if err != nil {
			_, _ = t.group.look(ctx, rollout.ReadsOf(u)) // only to say which nodes stay cordoned
		}
	}
	o := t.outcomes[t.indexOf(u.Resource)]
	_, held := errors.AsType[*rollout.HeldError](err)
	_, notStarted := errors.AsType[*NotStartedError](err)
	_, refused := errors.AsType[*drive.LossError](err)
	switch o.Err = err; {
	case err == nil:
		o.State = Done
	case refused:
		o.State = Refused
	case ctx.Err() != nil:
		o.State, o.Err = Interrupted, ctx.Err()
	case held, notStarted:
		o.State = Held
	default:
		o.State = Failed
	}
	if o.State == Failed || o.State == Refused {
		t.group.parent.stages.failed.Store(true)
	}
	o.Last = t.group.census.last(u.Resource)
	t.group.parent.emit(Event{Kind: Finished, Unit: u.Unit, Outcome: o})
}

func (t *task) lost() (loss givenUp) {
	if t.units[0].Handover != nil {
		loss.surely, loss.byPlan = t.work.Memory.HandoverLoss(t.handover())
	}
	for _, u := range t.units {
		lost := t.work.Memory.Unit(u.Resource).Lost()
		loss = loss.plus(givenUp{lost, lost})
	}
	for _, u := range t.units {
		filledSincePlan := min(u.MovedUnfilled, max(loss.surely-u.Lost-u.Overshoot, 0))
		moved := u.Moved + u.Overshoot + filledSincePlan
		loss = givenUp{max(loss.surely-moved, 0), max(loss.byPlan-moved, 0)}
	}
	return loss
}

func (t *task) indexOf(unit cloud.Resource) int {
	return slices.IndexFunc(t.units, func(u rollout.Unit) bool { return u.Resource == unit })
}

func (t *task) announce(a rollout.Action) {
	if a.Verb == rollout.WriteStep {
		t.group.parent.emit(Event{Kind: Writing, Unit: t.units[t.indexOf(a.Unit)].Unit, Step: a.Step})
	}
}

func (t *task) report(status rollout.Status, wait *rollout.Wait) {
	t.group.parent.emit(Event{Kind: Progressing, Unit: t.units[t.indexOf(status.Unit)].Unit, Status: status, Wait: wait})
}
