package asg

import (
	"cmp"
	"context"
	"slices"
	"strings"

	"github.com/aws/aws-sdk-go-v2/aws"
	"github.com/aws/aws-sdk-go-v2/service/autoscaling"
	"github.com/aws/aws-sdk-go-v2/service/autoscaling/types"

	"github.com/drover-project/drover/internal/cloud"
	"github.com/drover-project/drover/internal/cloud/amazon"
	"github.com/drover-project/drover/internal/cloud/doc"
	"github.com/drover-project/drover/internal/fleet"
	"github.com/drover-project/drover/internal/layout"
	"github.com/drover-project/drover/internal/ptr"
	"github.com/drover-project/drover/internal/slicesx"
)

func wantedWarmPool(u *layout.Unit) *doc.Node {
	pool := u.Group.AWS.WarmPool
	if pool == nil || u.Fallback || u.Evacuated {
		return nil
	}
	wanted := doc.Obj(doc.Fields{"MinSize": doc.Count(u.ShareOf(pool.Min)), "PoolState": doc.Text(string(pool.State))})
	if pool.MaxPrepared != nil {
		wanted.Set(doc.Count(u.ShareOf(*pool.MaxPrepared)), "MaxGroupPreparedCapacity")
	}
	if pool.Reuse {
		wanted.Set(doc.Bool(true), "InstanceReusePolicy", "ReuseOnScaleIn")
	}
	return wanted
}

func liveWarmPool(g *amazon.Group) *doc.Node {
	live := ptr.Deref(g).WarmPoolConfiguration
	if live == nil || live.Status == types.WarmPoolStatusPendingDelete {
		return nil
	}
	pool := *live
	if pool.MinSize = amazon.Int32(amazon.Int(pool.MinSize)); !aws.ToBool(ptr.Deref(pool.InstanceReusePolicy).ReuseOnScaleIn) {
		pool.InstanceReusePolicy = nil
	}
	return documentOf(pool)
}

// writeWarmPool puts or deletes a warm pool.
// It sends the defaults too, because PutWarmPool keeps the old value of any field that the request leaves out.
func (p *Provider) writeWarmPool(ctx context.Context, group string, pool *doc.Node) error {
	if pool == nil {
		return nil
	}
	if pool.Kind == doc.Null {
		return amazon.Do(ctx, "delete the warm pool of asg/"+group, p.api.AutoScaling.DeleteWarmPool, &autoscaling.DeleteWarmPoolInput{AutoScalingGroupName: &group})
	}
	in := requestOf[autoscaling.PutWarmPoolInput](pool)
	in.AutoScalingGroupName, in.PoolState = &group, cmp.Or(in.PoolState, types.WarmPoolStateStopped)
	in.MaxGroupPreparedCapacity = cmp.Or(in.MaxGroupPreparedCapacity, amazon.Int32(-1))
	in.InstanceReusePolicy = cmp.Or(in.InstanceReusePolicy, &types.InstanceReusePolicy{ReuseOnScaleIn: aws.Bool(false)})
	return amazon.Do(ctx, "put the warm pool of asg/"+group, p.api.AutoScaling.PutWarmPool, in)
}

// partWarmMachines is the update that replaces the outdated machines of a warm pool.
const partWarmMachines = "warm machines"

// hasOnlyWarmMachines reports whether a group has a warm pool and no other machines. In any other group a new template leads to
// an instance refresh or a successor, and both renew the pool.
func hasOnlyWarmMachines(u *cloud.Unit) bool {
	g := recordOf(u).group
	return liveWarmPool(g) != nil && len(g.Machines()) == 0
}

// readWarmMachines reads the warm pools of the units that have no other machines.
func (p *Provider) readWarmMachines(ctx context.Context, units []*cloud.Unit) error {
	return amazon.Each(ctx, slicesx.Filter(units, hasOnlyWarmMachines), func(ctx context.Context, u *cloud.Unit) error {
		return p.mayListWarmPools.Try(func() error {
			in := &autoscaling.DescribeWarmPoolInput{AutoScalingGroupName: &u.Name}
			warm, err := amazon.List(ctx, p.api.Pace, "list the warm pool of "+u.String(), p.api.AutoScaling.DescribeWarmPool, in, &in.NextToken,
				func(out *autoscaling.DescribeWarmPoolOutput) ([]types.Instance, *string) {
					return out.Instances, out.NextToken
				})
			if cloud.KindOf(err) == cloud.NotFound {
				return nil
			}
			recordOf(u).warm = slicesx.Filter(warm, func(i types.Instance) bool { return !strings.Contains(string(i.LifecycleState), "Terminat") })
			return err
		})
	})
}

// warmMachinesEdits returns the edit that replaces outdated warm machines, which the next scale-out would put into service.
func (p *unitPlan) warmMachinesEdits(have *cloud.Unit) []cloud.Edit {
	current := p.live.Current(p.template.Target, nil)
	if !slices.ContainsFunc(recordOf(have).warm, func(i types.Instance) bool { return !current(i) }) {
		return nil
	}
	changes := []cloud.Change{{Field: "warmPool.machines", From: "outdated", To: "replaced"}}
	edit := cloud.Edit{Action: cloud.Update, Resource: p.unit, Part: partWarmMachines, Changes: changes}
	if p.to.settings.bounds.Min > 0 {
		edit.Effect = cloud.NeedsSuccessor // the min would put those machines into service before they could be replaced
	}
	return []cloud.Edit{edit}
}

func checkWarmPool(g *fleet.Group, r *fleet.Report) {
	switch pool, at := g.AWS.WarmPool, g.Source.At("aws", "warmPool"); {
	case pool == nil:
	case g.IsSpot():
		r.Errorf(at, "a spot group cannot have a warm pool")
	case g.Role == fleet.ControlPlane:
		r.Errorf(at, "a control plane takes no warm pool")
	case g.IsWorker():
		r.Warnf(at, "machines boot when they enter the warm pool; make sure that the boot data joins the cluster only after the machine has left the pool")
	}
}

func describeWarmPool(g *amazon.Group) *fleet.WarmPool {
	if liveWarmPool(g) == nil {
		return nil
	}
	live := g.WarmPoolConfiguration
	pool := &fleet.WarmPool{
		Min: amazon.Int(live.MinSize), State: fleet.PoolState(cloud.Unless(live.PoolState, types.WarmPoolStateStopped)),
		Reuse: aws.ToBool(ptr.Deref(live.InstanceReusePolicy).ReuseOnScaleIn),
	}
	if most := live.MaxGroupPreparedCapacity; most != nil && *most >= 0 {
		pool.MaxPrepared = new(amazon.Int(most))
	}
	return pool
}
