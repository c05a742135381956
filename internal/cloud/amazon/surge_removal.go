package amazon

import (
	"context"
	"errors"
	"slices"
	"time"

	"github.com/aws/aws-sdk-go-v2/aws"
	"github.com/aws/aws-sdk-go-v2/service/autoscaling"

	"github.com/drover-project/drover/internal/cloud"
	"github.com/drover-project/drover/internal/slicesx"
)

// RemoveMembers terminates the order's machines with a decrement, and keeps the surge note in step.
// It skips machines that no longer count toward the desired capacity.
func (a *API) RemoveMembers(ctx context.Context, s Surge, order cloud.Order) error {
	if err := a.PrepareRemoval(ctx, s, order); err != nil || len(s.live.Among(order.Machines)) == 0 {
		return err
	}
	removal, err := a.PlanRemoval(ctx, s.live.Name(), order.Machines)
	if err == nil && s.Note == nil { // with a note, PrepareRemoval may have lowered the capacity itself
		err = removal.CheckNotShrunk(s.live)
	}
	if err != nil {
		return err
	}
	// The min must fall with the group's own size. Otherwise SurgeOf would count the extra machines that are left as its own.
	removal.Size -= s.extraAfter(order)
	if err = a.Remove(ctx, removal, order); err != nil {
		a.forgetUnsent(ctx, s, order, removal, err)
	}
	return err
}

// extraAfter counts the extra machines that are left once the order's machines have gone.
func (s Surge) extraAfter(order cloud.Order) int {
	going, left := slicesx.Map(order.Machines, func(m cloud.Machine) string { return m.Name }), s.Extra
	for old, replacement := range replacementsIn(order.Have) {
		if slices.Contains(going, old) || slices.Contains(going, replacement.Name) {
			left--
		}
	}
	return max(left, 0)
}

// PrepareRemoval updates the surge note before the order's machines are terminated. Removing the old or the new machine of a pair
// shrinks the surge, and removing any other machine shrinks the target. If the order has replacements that were never launched,
// PrepareRemoval cancels those instead. It then returns a conflict if real machines remain, so that the caller reads again.
func (a *API) PrepareRemoval(ctx context.Context, s Surge, order cloud.Order) error {
	have, machines := order.Have, order.Machines
	if s.Note == nil {
		return nil
	}
	going := map[string]bool{}
	for _, i := range s.live.Among(machines) {
		going[aws.ToString(i.InstanceId)] = true
	}
	if unstarted := slicesx.Filter(machines, Unstarted); len(unstarted) > 0 {
		if err := a.callOff(ctx, s, have, unstarted); err != nil || len(going) == 0 {
			return err
		}
		return &cloud.Error{Kind: cloud.Conflict, Call: "remove machines of " + have.String(), Cause: errors.New("its size has just been lowered")}
	}
	if len(going) == 0 {
		return nil
	}
	_, err := a.putNote(ctx, s, s.endingNote(order, going))
	return err
}

// endingNote returns the note to write before the machines in going are terminated.
func (s Surge) endingNote(order cloud.Order, going map[string]bool) *SurgeNote {
	note := s.noteOf(order.Have)
	for old, replacement := range replacementsIn(order.Have) {
		if going[old] {
			note.Ending = append(note.Ending, ShortID(old))
		} else if going[replacement.Name] {
			note.Ending = append(note.Ending, ShortID(replacement.Name))
		}
	}
	note.Size, note.By = note.Size-len(going)+len(note.Ending), order.Token
	return note
}

// forgetUnsent corrects the note after a removal has failed partway. It takes the machines for which no request was sent out of Ending.
// Otherwise, if one of them went for another reason, SurgeOf would assume that it had lowered the size.
func (a *API) forgetUnsent(ctx context.Context, s Surge, order cloud.Order, removal Removal, cause error) {
	sent := 0
	if partial, some := errors.AsType[*cloud.PartialRemoval](cause); some {
		sent = len(partial.Names) + 1
	}
	if s.Note == nil || sent >= len(removal.Machines) {
		return
	}
	going := map[string]bool{}
	for _, i := range s.live.Among(order.Machines) {
		going[aws.ToString(i.InstanceId)] = true
	}
	for _, i := range removal.Machines[sent:] {
		delete(going, aws.ToString(i.InstanceId))
	}
	// An error here is ignored: the caller returns the removal's error, and the next attempt writes the note again.
	_ = a.PutSurgeNote(cloud.FreshUntil(ctx, time.Now().Add(lastReadLife)), s.live, s.endingNote(order, going))
}

// callOff cancels replacements that AWS has not launched. It lowers the desired capacity, and then takes them out of the note.
func (a *API) callOff(ctx context.Context, s Surge, have *cloud.Unit, unstarted []cloud.Machine) error {
	note := s.noteOf(have)
	note.Added = -len(unstarted)
	if err := a.setSizes(ctx, s, note, s.target+s.Extra-len(unstarted), &autoscaling.UpdateAutoScalingGroupInput{}); err != nil {
		return err
	}
	note.Added = 0
	note.Old = slices.DeleteFunc(note.Old, func(old string) bool {
		return slices.ContainsFunc(unstarted, func(m cloud.Machine) bool { return ShortID(m.Replaces) == old })
	})
	return a.PutSurgeNote(cloud.FreshUntil(ctx, time.Now().Add(lastReadLife)), s.live, note)
}

// EndSurge puts back the max that a roll has raised, and then removes the note.
func (a *API) EndSurge(ctx context.Context, s Surge) error {
	if s.max != Int(s.live.MaxSize) {
		fresh, err := a.confirm(ctx, s, s.Note)
		if err != nil {
			return err
		}
		err = Do(fresh, "put back the max of asg/"+s.live.Name(), a.AutoScaling.UpdateAutoScalingGroup,
			&autoscaling.UpdateAutoScalingGroupInput{AutoScalingGroupName: s.live.AutoScalingGroupName, MaxSize: Int32(s.max)})
		if err != nil {
			return Conflicting(err)
		}
	}
	return a.DeleteSurgeNote(ctx, s.live)
}
