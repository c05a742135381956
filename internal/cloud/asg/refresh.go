package asg

import (
	"context"
	"errors"
	"math"
	"slices"
	"time"

	"github.com/aws/aws-sdk-go-v2/aws"
	"github.com/aws/aws-sdk-go-v2/service/autoscaling"
	"github.com/aws/aws-sdk-go-v2/service/autoscaling/types"

	"github.com/drover-project/drover/internal/cloud"
	"github.com/drover-project/drover/internal/cloud/amazon"
	"github.com/drover-project/drover/internal/ptr"
)

// SetUpdater starts an instance refresh, or with nil limits cancels drover's. A running refresh cannot take new limits, so
// SetUpdater cancels it and returns Busy until another can start. With nil limits it also cleans up after a finished surge.
//
// It cancels an earlier run's refresh even if that has the same limits. A refresh picks its machines when it starts, so it
// may leave out some that have become outdated since.
func (p *Provider) SetUpdater(ctx context.Context, have *cloud.Unit, limits *cloud.UpdaterLimits) error {
	if s := recordOf(have).surge; limits == nil && s.IsOver(have) {
		return p.api.EndSurge(ctx, s)
	}
	call := "refresh " + have.String()
	latest, err := p.latestRefresh(ctx, have.Name)
	if err != nil {
		return err
	}
	var wanted *types.RefreshPreferences
	if limits != nil {
		wanted = preferences(*limits, have.Target)
		r := recordOf(have)
		wanted.InstanceWarmup = amazon.Int32(int(math.Ceil(p.warmup(r.group, *limits).Seconds())))
		// AWS refuses SkipMatching if the template's image is an SSM parameter, or the group picks types by their attributes.
		hasRequirements := slices.ContainsFunc(r.group.Overrides(), func(o types.LaunchTemplateOverrides) bool { return o.InstanceRequirements != nil })
		wanted.SkipMatching = aws.Bool(!r.descent.Live.FollowsAlias() && !hasRequirements)
		p.refreshing.Store(have.Name, true)
	}
	_, startedOne := p.started.Load(have.Name)
	switch {
	case !active(latest) && wanted != nil:
		p.started.Store(have.Name, true)
		return amazon.Conflicting(amazon.Do(ctx, call, p.api.AutoScaling.StartInstanceRefresh,
			&autoscaling.StartInstanceRefreshInput{AutoScalingGroupName: &have.Name, Preferences: wanted}))
	case !active(latest), !ours(latest), latest.Status == types.InstanceRefreshStatusCancelling:
	case wanted != nil && startedOne && sameLimits(latest.Preferences, wanted):
		return nil
	default:
		err := amazon.Do(ctx, "cancel the refresh of "+have.String(), p.api.AutoScaling.CancelInstanceRefresh,
			&autoscaling.CancelInstanceRefreshInput{AutoScalingGroupName: &have.Name})
		if err != nil && cloud.KindOf(err) != cloud.NotFound {
			return err
		}
	}
	if wanted == nil {
		return nil
	}
	return &cloud.Error{Kind: cloud.Busy, Call: call, Cause: errors.New("an earlier instance refresh has yet to end")}
}

// warmup returns how long a refresh waits after a machine is InService. A machine reaches that state before it has booted.
func (p *Provider) warmup(g *amazon.Group, limits cloud.UpdaterLimits) time.Duration {
	switch {
	case limits.Warmup != nil:
		return limits.Warmup.Duration
	case amazon.Int(g.DefaultInstanceWarmup) > 0:
		return time.Duration(*g.DefaultInstanceWarmup) * time.Second
	}
	return max(p.api.Pace.Warmup, settingsOf(g).grace)
}

// preferences turns limits into whole percentages of the size. It rounds down, so that fewer machines are replaced at once.
// A surge is at least 1%, so that AWS launches a machine before it terminates one.
func preferences(limits cloud.UpdaterLimits, size int) *types.RefreshPreferences {
	percent := func(machines int) int { return min(100*machines/max(size, 1), 100) }
	above, below := percent(limits.Surge), percent(limits.Unavailable)
	if limits.Surge > 0 {
		above = max(above, 1)
		below = min(below, 100-above)
	} else if limits.Unavailable > 0 && size > 0 {
		// Without a surge, round up. AWS rounds the healthy share up too, and could otherwise replace no machine.
		below = min((100*limits.Unavailable+size-1)/size, 100)
	}
	return &types.RefreshPreferences{
		MinHealthyPercentage: amazon.Int32(100 - below), MaxHealthyPercentage: amazon.Int32(100 + above),
		ScaleInProtectedInstances: types.ScaleInProtectedInstancesIgnore, StandbyInstances: types.StandbyInstancesIgnore,
		CheckpointPercentages: signature, CheckpointDelay: amazon.Int32(0),
	}
}

// signature identifies the refreshes that drover started, since a refresh cannot be tagged.
// It is one checkpoint at 100% with no delay, which has no effect.
var signature = []int32{100}

func ours(r *types.InstanceRefresh) bool {
	p := ptr.Deref(ptr.Deref(r).Preferences)
	return slices.Equal(p.CheckpointPercentages, signature) && amazon.Int(p.CheckpointDelay) == 0 &&
		p.ScaleInProtectedInstances == types.ScaleInProtectedInstancesIgnore && p.StandbyInstances == types.StandbyInstancesIgnore
}

func sameLimits(a, b *types.RefreshPreferences) bool {
	return amazon.Int(a.MinHealthyPercentage) == amazon.Int(b.MinHealthyPercentage) && amazon.Int(a.MaxHealthyPercentage) == amazon.Int(b.MaxHealthyPercentage)
}

func active(r *types.InstanceRefresh) bool {
	return r != nil && slices.Contains([]types.InstanceRefreshStatus{
		types.InstanceRefreshStatusPending, types.InstanceRefreshStatusInProgress, types.InstanceRefreshStatusBaking,
		types.InstanceRefreshStatusCancelling, types.InstanceRefreshStatusRollbackInProgress,
	}, r.Status)
}

// latestRefresh returns the group's newest instance refresh, or nil if it has had none. AWS lists the newest first.
func (p *Provider) latestRefresh(ctx context.Context, group string) (*types.InstanceRefresh, error) {
	in := &autoscaling.DescribeInstanceRefreshesInput{AutoScalingGroupName: &group, MaxRecords: amazon.Int32(1)}
	for {
		out, err := amazon.Get(ctx, p.api.Pace, "list instance refreshes of asg/"+group, p.api.AutoScaling.DescribeInstanceRefreshes, in)
		switch {
		case cloud.KindOf(err) == cloud.NotFound:
			return nil, nil
		case err != nil:
			return nil, err
		case len(out.InstanceRefreshes) > 0:
			return &out.InstanceRefreshes[0], nil
		case aws.ToString(out.NextToken) == "":
			return nil, nil
		}
		in.NextToken = out.NextToken
	}
}

// readRefresh finds out whether drover's refresh is running, or why it failed. It makes no request for a unit without
// outdated machines, unless this run has seen a refresh on it. A refresh that an earlier run left there ends by itself.
func (p *Provider) readRefresh(ctx context.Context, u *cloud.Unit) error {
	r := recordOf(u)
	_, refreshing := p.refreshing.Load(u.Name)
	if !refreshing && (u.Outdated == 0 || !p.refreshed[p.owner.GroupOf(u)] && !weighted(r.group)) {
		return nil
	}
	err := p.mayListRefreshes.Try(func() (err error) {
		r.refresh, err = p.latestRefresh(ctx, u.Name)
		return err
	})
	if !ours(r.refresh) {
		return err
	}
	if active(r.refresh) {
		u.CloudUpdaterActive, u.UpdaterWarmup = true, time.Duration(amazon.Int(r.refresh.Preferences.InstanceWarmup))*time.Second
		u.Busy = u.Busy || len(r.warm) > 0 // the refresh has only the warm pool to replace, and no roll waits for it
		p.refreshing.Store(u.Name, true)
	}
	if r.refresh.Status == types.InstanceRefreshStatusFailed && u.Outdated > 0 && u.Problem == nil {
		reason := aws.ToString(r.refresh.StatusReason)
		u.Problem = &cloud.Problem{Kind: amazon.ReasonIn(reason), Message: "the instance refresh failed: " + reason}
	}
	return nil
}
