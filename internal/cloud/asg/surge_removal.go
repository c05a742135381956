package asg

import (
	"context"
	"errors"
	"slices"
	"time"

	"github.com/aws/aws-sdk-go-v2/aws"
	"github.com/aws/aws-sdk-go-v2/service/autoscaling"

	"github.com/drover-project/drover/internal/cloud"
	"github.com/drover-project/drover/internal/cloud/amazon"
	"github.com/drover-project/drover/internal/slicesx"
)

// prepareRemoval readies a unit in a roll for the termination of the machines, and
// gives up those that were never started. Either half of a pair takes an extra machine
// with it, and any other machine a part of the target.
func (p *Provider) prepareRemoval(ctx context.Context, order cloud.Order) error {
	have, machines := order.Have, order.Machines
	s := recordOf(have).surge
	if s.note == nil {
		return nil
	}
	going := map[string]bool{}
	for _, i := range s.live.Among(machines) {
		going[aws.ToString(i.InstanceId)] = true
	}
	if unstarted := slicesx.Filter(machines, amazon.Unstarted); len(unstarted) > 0 {
		if err := p.callOff(ctx, have, unstarted); err != nil || len(going) == 0 {
			return err
		}
		return &cloud.Error{Kind: cloud.Conflict, Call: "remove machines of " + have.String(), Cause: errors.New("its size has just been lowered")}
	}
	if len(going) == 0 {
		return nil
	}
	_, err := p.putNote(ctx, s, endingNote(order, going))
	return err
}

// endingNote says that the machines with these ids are about to be terminated.
func endingNote(order cloud.Order, going map[string]bool) *amazon.SurgeNote {
	note := noteOf(order.Have)
	for old, replacement := range replacementsIn(order.Have) {
		if going[old] {
			note.Ending = append(note.Ending, amazon.ShortID(old))
		} else if going[replacement.Name] {
			note.Ending = append(note.Ending, amazon.ShortID(replacement.Name))
		}
	}
	note.Size, note.By = note.Size-len(going)+len(note.Ending), order.Token
	return note
}

// forgetUnsent follows a removal that has stopped part of the way. A machine that the
// note has as ending, and that then goes for another reason, would pass for one that has lowered the size.
func (p *Provider) forgetUnsent(ctx context.Context, order cloud.Order, removal amazon.Removal, cause error) {
	s, sent := recordOf(order.Have).surge, 0
	if partial, some := errors.AsType[*cloud.PartialRemoval](cause); some {
		sent = len(partial.Names) + 1
	}
	if s.note == nil || sent >= len(removal.Machines) {
		return
	}
	going := map[string]bool{}
	for _, i := range s.live.Among(order.Machines) {
		going[aws.ToString(i.InstanceId)] = true
	}
	for _, i := range removal.Machines[sent:] {
		delete(going, aws.ToString(i.InstanceId))
	}
	// The cause stands either way, and the next try writes the note anew.
	_ = p.api.PutSurgeNote(cloud.FreshUntil(ctx, time.Now().Add(lastReadLife)), s.live, endingNote(order, going))
}

// callOff lowers the size by places that AWS has not filled, and then takes them out of the note.
func (p *Provider) callOff(ctx context.Context, have *cloud.Unit, unstarted []cloud.Machine) error {
	s, note := recordOf(have).surge, noteOf(have)
	if err := p.setSizes(ctx, s, note, s.target+s.extra-len(unstarted), &autoscaling.UpdateAutoScalingGroupInput{}); err != nil {
		return err
	}
	note.Old = slices.DeleteFunc(note.Old, func(old string) bool {
		return slices.ContainsFunc(unstarted, func(m cloud.Machine) bool { return amazon.ShortID(m.Replaces) == old })
	})
	return p.api.PutSurgeNote(cloud.FreshUntil(ctx, time.Now().Add(lastReadLife)), s.live, note)
}

// endSurge puts back the max that a roll has raised, and then removes the note.
func (p *Provider) endSurge(ctx context.Context, s surge) error {
	if s.max != amazon.Int(s.live.MaxSize) {
		fresh, err := p.confirm(ctx, s, s.note)
		if err != nil {
			return err
		}
		err = amazon.Do(fresh, "put back the max of asg/"+s.live.Name(), p.api.AutoScaling.UpdateAutoScalingGroup,
			&autoscaling.UpdateAutoScalingGroupInput{AutoScalingGroupName: s.live.AutoScalingGroupName, MaxSize: amazon.Int32(s.max)})
		if err != nil {
			return amazon.Conflicting(err)
		}
	}
	return p.api.DeleteSurgeNote(ctx, s.live)
}
