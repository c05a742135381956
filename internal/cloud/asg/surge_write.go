package asg

import (
	"context"
	"errors"
	"slices"
	"time"

	"github.com/aws/aws-sdk-go-v2/aws"
	"github.com/aws/aws-sdk-go-v2/service/autoscaling"
	"github.com/aws/aws-sdk-go-v2/service/autoscaling/types"

	"github.com/drover-project/drover/internal/cloud"
	"github.com/drover-project/drover/internal/cloud/amazon"
	"github.com/drover-project/drover/internal/fleet"
	"github.com/drover-project/drover/internal/slicesx"
)

// lastReadLife is how long the read just before a write of the size may be trusted.
const lastReadLife = 2 * time.Second

// surgesByRaising reports whether a roll of the group keeps its old machines as members.
func (p *Provider) surgesByRaising(g *amazon.Group) bool {
	return len(g.Balancers()) > 0 || p.MayHaveTerminationHooks(g) || g.SurgeNote() != nil
}

// noteOf returns the note that says just what a read has shown.
func noteOf(have *cloud.Unit) *amazon.SurgeNote {
	s := recordOf(have).surge
	note := &amazon.SurgeNote{Size: s.target, Max: s.max, RaisedMax: amazon.Int(s.live.MaxSize)}
	for old := range replacementsIn(have) {
		note.Old = append(note.Old, amazon.ShortID(old))
	}
	return note
}

// raise orders an extra machine for each of the order's that has none.
func (p *Provider) raise(ctx context.Context, order cloud.Order) error {
	s, note := recordOf(order.Have).surge, noteOf(order.Have)
	for _, i := range s.live.Among(order.Machines) {
		if id := amazon.ShortID(aws.ToString(i.InstanceId)); !slices.Contains(note.Old, id) {
			note.Old = append(note.Old, id)
		}
	}
	if note.Added = len(note.Old) - s.extra; note.Added == 0 {
		return nil
	}
	if note.MaxAfter = max(note.Max, s.target) + len(note.Old); note.MaxAfter == amazon.Int(s.live.MaxSize) {
		note.MaxAfter++
	}
	if err := p.setSizes(ctx, s, note, s.target+len(note.Old), &autoscaling.UpdateAutoScalingGroupInput{}); err != nil && !p.showsRaise(ctx, s, note) {
		return err
	}
	note.Added, note.MaxAfter = 0, 0
	return p.api.PutSurgeNote(cloud.FreshUntil(ctx, time.Now().Add(lastReadLife)), s.live, note)
}

// showsRaise finds a raise whose reply was lost. Until the note says that it has come, only the max shows it, which anyone may change.
func (p *Provider) showsRaise(ctx context.Context, s surge, note *amazon.SurgeNote) bool {
	groups, _ := p.api.Groups(ctx, s.live.Name()) // the raise's own error stands
	return len(groups) == 1 && groups[0].SurgeNote().String() == note.String() && amazon.Int(groups[0].MaxSize) == note.MaxAfter
}

// resize sets a unit's target, and keeps a roll's extra machines on top of it.
func (p *Provider) resize(ctx context.Context, have *cloud.Unit, target int) error {
	s := recordOf(have).surge
	if s.note == nil {
		return p.api.Resize(ctx, have.Name, target)
	}
	note := noteOf(have)
	note.Size = min(note.Size, target)
	return p.setSizes(ctx, s, note, target+s.extra, &autoscaling.UpdateAutoScalingGroupInput{})
}

// rebound sends an update that changes the bounds of a unit in a roll. They drag its target, and leave room for the extra machines.
func (p *Provider) rebound(ctx context.Context, have *cloud.Unit, bounds fleet.Size, in *autoscaling.UpdateAutoScalingGroupInput) error {
	s, note := recordOf(have).surge, noteOf(have)
	target := bounds.Clamp(s.target)
	note.Size = min(note.Size, target)
	if note.Max != bounds.Max {
		note.Max, note.RaisedMax = bounds.Max, bounds.Max
	}
	return p.setSizes(ctx, s, note, target+s.extra, in)
}

// setSizes writes the note, and then sends the update with the desired capacity and a max that has room for it.
func (p *Provider) setSizes(ctx context.Context, s surge, note *amazon.SurgeNote, desired int, in *autoscaling.UpdateAutoScalingGroupInput) error {
	highest := max(note.Max, desired, note.MaxAfter)
	note.RaisedMax = max(note.RaisedMax, highest)
	ctx, err := p.putNote(ctx, s, note)
	if err != nil {
		return err
	}
	in.AutoScalingGroupName, in.MaxSize = s.live.AutoScalingGroupName, nil
	if desired != amazon.Int(s.live.DesiredCapacity) {
		in.DesiredCapacity = amazon.Int32(desired)
	}
	if highest != amazon.Int(s.live.MaxSize) {
		in.MaxSize = amazon.Int32(highest)
	}
	return amazon.Conflicting(amazon.Do(ctx, "update asg/"+s.live.Name(), p.api.AutoScaling.UpdateAutoScalingGroup, in))
}

// putNote writes a note, and waits for a read that shows it. That read is newer than the
// write, however reads lag, so it tells whether the sizes still are those that the note was
// made from. The context that is returned allows a write only while that read is fresh.
func (p *Provider) putNote(ctx context.Context, s surge, note *amazon.SurgeNote) (context.Context, error) {
	fresh, err := p.confirm(ctx, s, s.note)
	if err != nil || note.String() == s.note.String() {
		return fresh, err
	}
	began := time.Now()
	if err := p.api.PutSurgeNote(fresh, s.live, note); err != nil {
		return nil, err
	}
	// A racing run that read just before this write has its own under way. It must land before the read, or both would go on.
	var pause time.Duration
	if note.By != "" {
		pause = time.Since(began)
	}
	for limit := time.Now().Add(p.api.Pace.ReadLag); ; pause = p.api.Pace.ReadLag / 10 {
		select {
		case <-ctx.Done():
			return nil, ctx.Err()
		case <-time.After(pause):
		}
		if fresh, err = p.confirm(ctx, s, note); !errors.Is(err, errOtherNote) || time.Now().After(limit) {
			return fresh, err
		}
	}
}

var errOtherNote = errors.New("its note of a roll's extra machines is not the one expected")

// confirm reads the group again, and fails unless it has the note, and the sizes that it had.
func (p *Provider) confirm(ctx context.Context, s surge, note *amazon.SurgeNote) (context.Context, error) {
	began := time.Now()
	groups, err := p.api.Groups(ctx, s.live.Name())
	switch {
	case err != nil:
		return nil, err
	case len(groups) == 0 || groups[0].Deleting():
		err = errors.New("it has been deleted")
	case groups[0].SurgeNote().String() != note.String():
		err = errOtherNote
	case sizesOf(groups[0]) != sizesOf(s.live):
		err = errors.New("its size or its machines have changed since it was read")
	default:
		return cloud.FreshUntil(ctx, began.Add(lastReadLife)), nil
	}
	return nil, &cloud.Error{Kind: cloud.Conflict, Call: "update asg/" + s.live.Name(), Cause: err}
}

type sizes struct {
	min, desired, max int
	// machines has their ids. One that was interrupted is replaced with no change in the numbers.
	machines string
}

func sizesOf(g *amazon.Group) sizes {
	ids := slicesx.Map(g.Machines(), func(i types.Instance) string { return aws.ToString(i.InstanceId) })
	return sizes{amazon.Int(g.MinSize), amazon.Int(g.DesiredCapacity), amazon.Int(g.MaxSize), amazon.Join(amazon.Sorted(ids))}
}
