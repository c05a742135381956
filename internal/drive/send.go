package drive

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"sync"
	"time"

	"github.com/google/uuid"

	"github.com/drover-project/drover/internal/cloud"
	"github.com/drover-project/drover/internal/crash"
	"github.com/drover-project/drover/internal/nodes"
	"github.com/drover-project/drover/internal/plan"
	"github.com/drover-project/drover/internal/ptr"
	"github.com/drover-project/drover/internal/rollout"
	"github.com/drover-project/drover/internal/slicesx"
)

// sender turns actions into provider calls. It makes each call once, and never retries.
type sender struct {
	provider cloud.Provider
	cluster  nodes.Cluster
	hooks    Hooks
	// limit bounds a call, which includes the wait for the cloud's operation.
	limit time.Duration
	wake  chan<- struct{}

	mu sync.Mutex
	// tokens are the idempotency keys of the steps that were sent and not confirmed.
	tokens map[plan.Key]token
	// background is the one write that the task does not wait for, or nil.
	background *backgroundWrite
}

type token struct {
	id      string
	changes []cloud.Change
}

// sent is an action, and what came of it.
type sent struct {
	action rollout.Action
	err    error
}

type backgroundWrite struct {
	sent
	cancel context.CancelFunc
	// ended is closed once err is set.
	ended chan struct{}
}

// send sends the actions and returns their results. An action that starts a platform's roll continues in
// the background, and has no result yet.
func (s *sender) send(ctx context.Context, actions []rollout.Action, freshUntil time.Time) []sent {
	var results []*sent
	workers := crash.NewGroup()
	workers.SetLimit(mostWrites)
	for _, a := range actions {
		ctx := ctx
		if a.NeedsFreshRead() {
			ctx = cloud.FreshUntil(ctx, freshUntil)
		}
		if a.StartsPlatformRoll() {
			s.startBackground(ctx, a)
			continue
		}
		result := &sent{action: a}
		results = append(results, result)
		workers.Go(func() error {
			bounded, cancel := context.WithTimeout(ctx, s.limit)
			defer cancel()
			if result.err = s.call(bounded, a); result.err != nil && bounded.Err() != nil && ctx.Err() == nil {
				result.err = &cloud.Error{Call: fmt.Sprintf("not done after %s", s.limit), Cause: result.err}
			}
			return nil
		})
	}
	_ = workers.Wait() // the errors are in the results
	return slicesx.Map(results, ptr.Deref)
}

func (s *sender) startBackground(ctx context.Context, a rollout.Action) {
	if s.busy() {
		return // a later Decision asks for it again
	}
	ctx, cancel := context.WithCancel(ctx)
	w := &backgroundWrite{sent: sent{action: a}, cancel: cancel, ended: make(chan struct{})}
	s.background = w
	crash.Go(func() {
		w.err = s.call(ctx, a)
		close(w.ended)
		notify(s.wake)
	})
}

func (s *sender) busy() bool { return s.background != nil }

// finishedInBackground returns the result of the background write if it has ended, and otherwise nil. It returns each result once.
func (s *sender) finishedInBackground() *sent {
	if s.background == nil {
		return nil
	}
	select {
	case <-s.background.ended:
		return s.stopBackground()
	default:
		return nil
	}
}

// stopBackground stops waiting for the background write. The platform goes on with its roll.
func (s *sender) stopBackground() *sent {
	w := s.background
	if w == nil {
		return nil
	}
	w.cancel()
	<-w.ended
	s.background = nil
	return &w.sent
}

func (s *sender) call(ctx context.Context, a rollout.Action) error {
	if err := cmp.Or(ctx.Err(), cloud.CheckFresh(ctx, describe(a))); err != nil {
		return err
	}
	if s.hooks.Sending != nil {
		s.hooks.Sending(a)
	}
	err := s.dispatch(ctx, a)
	if err == nil && s.hooks.Sent != nil {
		s.hooks.Sent(a)
	}
	return err
}

func (s *sender) dispatch(ctx context.Context, a rollout.Action) error {
	order := cloud.Order{Want: a.Want, Have: a.Have, Machines: a.Machines, Token: uuid.NewString()}
	switch a.Verb {
	case rollout.WriteStep, rollout.DeleteUnused:
		return s.write(ctx, a)
	case rollout.Remove:
		return s.provider.Remove(ctx, order)
	case rollout.NoteHandover:
		return s.provider.Note(ctx, a.Have, cloud.OfHandover, a.Note)
	case rollout.WriteNote:
		return s.provider.Note(ctx, a.Have, a.NoteKind, a.Note)
	}
	if p, ok := s.provider.(cloud.Holder); ok {
		switch a.Verb {
		case rollout.Hold:
			return p.Hold(ctx, a.Have, a.Zones)
		case rollout.EndHold:
			return p.EndHold(ctx, a.Have)
		}
	}
	if p, ok := s.provider.(cloud.Roller); ok {
		switch a.Verb {
		case rollout.Surge:
			return p.Surge(ctx, order)
		case rollout.Recreate:
			return s.recreate(ctx, p, order, a.Nodes)
		case rollout.StartUpdater:
			return p.SetUpdater(ctx, a.Have, &a.Limits)
		case rollout.StopUpdater:
			return p.SetUpdater(ctx, a.Have, nil)
		}
	}
	if p, ok := s.provider.(cloud.Reverter); ok && a.Verb == rollout.Revert {
		return p.Revert(ctx, a.Have, a.Before)
	}
	if p, ok := s.provider.(cloud.Emptier); ok && a.Verb == rollout.Empty {
		return p.Empty(ctx, a.Have)
	}
	if p, ok := s.provider.(cloud.ScalerPauser); ok && a.Verb == rollout.PauseScaler {
		return p.PauseScaler(ctx, a.Have)
	}
	if p, ok := s.provider.(cloud.ScaleInBlocker); ok && (a.Verb == rollout.BlockScaleIn || a.Verb == rollout.AllowScaleIn) {
		return p.BlockScaleIn(ctx, a.Have, a.Verb == rollout.BlockScaleIn)
	}
	if p, ok := s.provider.(cloud.Restorer); ok && a.Verb == rollout.Restore {
		return p.Restore(ctx, order)
	}
	if p, ok := s.provider.(cloud.ScalerRestorer); ok && a.Verb == rollout.RestoreScaler {
		return p.RestoreScaler(ctx, a.Have)
	}
	return fmt.Errorf("%s: %w", describe(a), errors.ErrUnsupported)
}

func (s *sender) write(ctx context.Context, a rollout.Action) error {
	if a.Step.Part == plan.PartHandoverNote {
		return s.provider.Note(ctx, a.Have, cloud.OfHandover, "")
	}
	err := s.provider.Write(ctx, cloud.Job{Edit: a.Step.Edit, Want: a.Want, Have: a.Have, Predecessors: a.Predecessors, Size: a.Size, ZoneSizes: a.ZoneSizes, Token: s.tokenFor(a.Step)})
	kind := cloud.KindOf(err)
	// Neither case is a failure: a racing run may have deleted the resource already, or begun to use an unused dependency.
	if a.Step.Action == cloud.Delete && kind == cloud.NotFound || a.Verb == rollout.DeleteUnused && kind == cloud.InUse {
		err = nil
	}
	// Forget the token after a conflict too, because the cloud would answer the same token with the same conflict.
	if err == nil || kind == cloud.Conflict {
		s.mu.Lock()
		defer s.mu.Unlock()
		delete(s.tokens, a.Step.Key())
	}
	return err
}

// tokenFor returns the same token for as long as the same step is tried again.
func (s *sender) tokenFor(step plan.Step) string {
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.tokens == nil {
		s.tokens = map[plan.Key]token{}
	}
	if old, tried := s.tokens[step.Key()]; !tried || !slices.Equal(old.changes, step.Changes) {
		s.tokens[step.Key()] = token{id: uuid.NewString(), changes: step.Changes}
	}
	return s.tokens[step.Key()].id
}

// recreate recreates the machines and then deletes their Nodes. Otherwise an old Node's Ready condition would count for the
// new machine of the same name.
func (s *sender) recreate(ctx context.Context, roller cloud.Roller, order cloud.Order, old []nodes.Node) error {
	if err := roller.Recreate(ctx, order); err != nil {
		return err
	}
	for _, node := range old {
		// Ignore a failure, because the machine may have been the API server. The old Node then goes stale, or is unmarked later.
		_ = s.cluster.Forget(ctx, node)
	}
	return nil
}

func (s *sender) mark(ctx context.Context, changes []rollout.NodeMarks) error {
	workers := crash.NewGroup()
	workers.SetLimit(mostWrites)
	for _, change := range changes {
		workers.Go(func() error { return s.cluster.Mark(ctx, change.Node, change.Marks) })
	}
	if err := workers.Wait(); err != nil {
		return &rollout.ClusterError{Cause: err}
	}
	return nil
}
