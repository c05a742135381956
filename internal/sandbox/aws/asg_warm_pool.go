package aws

import (
	"cmp"
	"slices"

	"github.com/drover-project/drover/internal/sandbox/aws/query"
)

// warmPool is a group's reserve of stopped instances. They count against no quota, and stockouts do not affect them.
type warmPool struct {
	warmPoolSettings
	// Warmed holds the template version of each instance. An instance keeps its version when the group's template changes.
	Warmed []templateRef `json:",omitempty"`
}

type warmPoolSettings struct {
	MinSize, MaxGroupPreparedCapacity *int        `json:",omitempty"`
	PoolState                         string      `json:",omitempty"`
	InstanceReusePolicy               *query.Tree `json:",omitempty"`
}

type putWarmPoolInput struct {
	warmPoolSettings
	AutoScalingGroupName string
}

func (r *region) putWarmPool(in putWarmPoolInput) (none, error) {
	g, err := r.groupToChange(in.AutoScalingGroupName)
	if err != nil {
		return none{}, err
	}
	offers, _ := r.offers(g.Launch) // If the template is missing, only the split is checked.
	if g.Launch.split().onDemand(100) < 100 || slices.ContainsFunc(offers, func(o offer) bool { return o.spotOnly || o.weight > 0 }) {
		return none{}, validationError("A warm pool cannot be added to a group that has Spot Instances or weights.")
	}
	in.MinSize, in.PoolState = cmp.Or(in.MinSize, new(0)), cmp.Or(in.PoolState, "Stopped")
	if valueOr(in.MaxGroupPreparedCapacity, 0) < 0 {
		in.MaxGroupPreparedCapacity = nil
	}
	g.WarmPool = &warmPool{in.warmPoolSettings, valueOr(g.WarmPool, warmPool{}).Warmed}
	return none{}, nil
}

func (r *region) deleteWarmPool(in struct{ AutoScalingGroupName string }) (none, error) {
	g, err := r.groupToChange(in.AutoScalingGroupName)
	if err == nil {
		g.WarmPool = nil
	}
	return none{}, err
}

type warmPoolOutput struct {
	WarmPoolConfiguration *warmPoolSettings
	Instances             []memberView
}

func (r *region) describeWarmPool(in struct{ AutoScalingGroupName string }) (*warmPoolOutput, error) {
	g, err := r.findGroup(in.AutoScalingGroupName)
	if err != nil || g.WarmPool == nil {
		return &warmPoolOutput{}, err
	}
	return &warmPoolOutput{&g.WarmPool.warmPoolSettings, convert(g.WarmPool.Warmed, func(made templateRef) memberView {
		return memberView{LifecycleState: "Warmed:" + g.WarmPool.PoolState, HealthStatus: "Healthy", LaunchTemplate: made}
	})}, nil
}

// refillWarmPool sizes the pool to the number of instances by which the group could still grow, but no lower than the pool's MinSize.
func (t *turn) refillWarmPool() {
	pool := t.g.WarmPool
	if pool == nil {
		return
	}
	prepared := valueOr(pool.MaxGroupPreparedCapacity, -1)
	if prepared < 0 {
		prepared = t.g.Max
	}
	size := min(max(prepared-t.g.Desired, *pool.MinSize), groupQuota)
	pool.Warmed = pool.Warmed[:min(len(pool.Warmed), size)]
	for offers, err := t.offers(t.g.launching()); err == nil && len(pool.Warmed) < size; {
		pool.Warmed = append(pool.Warmed, offers[0].template)
	}
}

// takeWarmed removes the warm pool's oldest instance and returns its template. With no such instance, it returns otherwise.
func (g *group) takeWarmed(otherwise templateRef) templateRef {
	if g.WarmPool == nil || len(g.WarmPool.Warmed) == 0 {
		return otherwise
	}
	taken := g.WarmPool.Warmed[0]
	g.WarmPool.Warmed = g.WarmPool.Warmed[1:]
	return taken
}
