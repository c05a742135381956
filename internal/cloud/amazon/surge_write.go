package amazon

import (
	"context"
	"errors"
	"slices"
	"time"

	"github.com/aws/aws-sdk-go-v2/aws"
	"github.com/aws/aws-sdk-go-v2/service/autoscaling"
	"github.com/aws/aws-sdk-go-v2/service/autoscaling/types"

	"github.com/drover-project/drover/internal/cloud"
	"github.com/drover-project/drover/internal/fleet"
	"github.com/drover-project/drover/internal/slicesx"
)

// lastReadLife is how long the read just before a write of the size may be trusted.
const lastReadLife = 2 * time.Second

// noteOf returns a note for the surge as it was read: the group's own sizes, and the machines that have a replacement.
func (s Surge) noteOf(have *cloud.Unit) *SurgeNote {
	note := &SurgeNote{Size: s.target, Max: s.max, RaisedMax: Int(s.live.MaxSize)}
	for old := range replacementsIn(have) {
		note.Old = append(note.Old, ShortID(old))
	}
	return note
}

// Raise raises the desired capacity by one for each of the order's machines that has no replacement yet.
func (a *API) Raise(ctx context.Context, s Surge, order cloud.Order) error {
	note := s.noteOf(order.Have)
	for _, i := range s.live.Among(order.Machines) {
		if id := ShortID(aws.ToString(i.InstanceId)); !slices.Contains(note.Old, id) {
			note.Old = append(note.Old, id)
		}
	}
	if note.Added = len(note.Old) - s.Extra; note.Added == 0 {
		return nil
	}
	if note.MaxAfter = max(note.Max, s.target) + len(note.Old); note.MaxAfter == Int(s.live.MaxSize) {
		note.MaxAfter++
	}
	if err := a.setSizes(ctx, s, note, s.target+len(note.Old), &autoscaling.UpdateAutoScalingGroupInput{}); err != nil && !a.showsRaise(ctx, s, note) {
		return err
	}
	note.Added, note.MaxAfter = 0, 0
	return a.PutSurgeNote(cloud.FreshUntil(ctx, time.Now().Add(lastReadLife)), s.live, note)
}

// showsRaise reports whether a raise took effect although its request failed, as when the reply is lost.
// Raise checks at once because only the max shows the raise until the note is rewritten, and anyone may change the max.
func (a *API) showsRaise(ctx context.Context, s Surge, note *SurgeNote) bool {
	groups, _ := a.Groups(ctx, s.live.Name()) // if this read fails, the caller returns the raise's error
	return len(groups) == 1 && groups[0].SurgeNote().String() == note.String() && Int(groups[0].MaxSize) == note.MaxAfter
}

// SetTarget sets a unit's target, and keeps a roll's extra machines on top of it.
func (a *API) SetTarget(ctx context.Context, s Surge, have *cloud.Unit, target int) error {
	if s.Note == nil {
		return a.Resize(ctx, s.live.Name(), target)
	}
	note := s.noteOf(have)
	note.Size = min(note.Size, target)
	return a.setSizes(ctx, s, note, target+s.Extra, &autoscaling.UpdateAutoScalingGroupInput{})
}

// Rebound sends an update that changes the bounds of a unit during a surge.
// It clamps the unit's target to the new bounds, and keeps the extra machines on top of that, with a max that has room for them.
func (a *API) Rebound(ctx context.Context, s Surge, have *cloud.Unit, bounds fleet.Size, in *autoscaling.UpdateAutoScalingGroupInput) error {
	note := s.noteOf(have)
	target := bounds.Clamp(s.target)
	note.Size = min(note.Size, target)
	if note.Max != bounds.Max {
		note.Max, note.RaisedMax = bounds.Max, bounds.Max
	}
	return a.setSizes(ctx, s, note, target+s.Extra, in)
}

// setSizes writes the note, and then sends the update with the desired capacity and a max that has room for it.
func (a *API) setSizes(ctx context.Context, s Surge, note *SurgeNote, desired int, in *autoscaling.UpdateAutoScalingGroupInput) error {
	highest := max(note.Max, desired, note.MaxAfter)
	note.RaisedMax = max(note.RaisedMax, highest)
	ctx, err := a.putNote(ctx, s, note)
	if err != nil {
		return err
	}
	in.AutoScalingGroupName, in.MaxSize = s.live.AutoScalingGroupName, nil
	if desired != Int(s.live.DesiredCapacity) {
		in.DesiredCapacity = Int32(desired)
	}
	if highest != Int(s.live.MaxSize) {
		in.MaxSize = Int32(highest)
	}
	return Conflicting(Do(ctx, "update asg/"+s.live.Name(), a.AutoScaling.UpdateAutoScalingGroup, in))
}

// putNote writes a note, and waits for a read that shows it. Such a read is newer than the write, however much reads lag.
// So it shows reliably whether the sizes are still those that the note was made from.
// The returned context allows a write only while that read is fresh.
func (a *API) putNote(ctx context.Context, s Surge, note *SurgeNote) (context.Context, error) {
	fresh, err := a.confirm(ctx, s, s.Note)
	if err != nil || note.String() == s.Note.String() {
		return fresh, err
	}
	began := time.Now()
	if err := a.PutSurgeNote(fresh, s.live, note); err != nil {
		return nil, err
	}
	// A racing run that read just before this write may have its own write in flight. Wait as long as this write
	// took, so that the other lands before the read below. Otherwise both runs would see their own note and go on.
	var pause time.Duration
	if note.By != "" {
		pause = time.Since(began)
	}
	for limit := time.Now().Add(a.Pace.ReadLag); ; pause = a.Pace.ReadLag / 10 {
		select {
		case <-ctx.Done():
			return nil, ctx.Err()
		case <-time.After(pause):
		}
		if fresh, err = a.confirm(ctx, s, note); !errors.Is(err, errOtherNote) || time.Now().After(limit) {
			return fresh, err
		}
	}
}

var errOtherNote = errors.New("its drover/surge tag is not as drover last read or wrote it; another run may be rolling this group")

// confirm reads the group again. It returns a conflict unless the group has the given note, and the sizes
// and machines that s was made from. The returned context allows a write only while this read is fresh.
func (a *API) confirm(ctx context.Context, s Surge, note *SurgeNote) (context.Context, error) {
	began := time.Now()
	groups, err := a.Groups(ctx, s.live.Name())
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
	// machines holds the instance ids. They reveal a replaced machine, such as an interrupted one, when the numbers do not change.
	machines string
}

func sizesOf(g *Group) sizes {
	ids := slicesx.Map(g.Machines(), func(i types.Instance) string { return aws.ToString(i.InstanceId) })
	return sizes{Int(g.MinSize), Int(g.DesiredCapacity), Int(g.MaxSize), Join(slicesx.SortedSet(ids))}
}
