package amazon

import (
	"context"
	"fmt"
	"slices"

	"github.com/aws/aws-sdk-go-v2/aws"

	"github.com/drover-project/drover/internal/cloud"
)

// Share attaches to the successors what others attached to the predecessors; the
// file's own balancers are Diff's to attach or drop. It returns what it waits for
// until each balancer passes all the new machines, or as many as it does old ones.
func (a *API) Share(ctx context.Context, group string, groupOf GroupOf, from, to []*cloud.Unit) (waiting string, err error) {
	predecessors, successors := groupOf.staying(from), groupOf.staying(to)
	var shared, inherited []Balancer
	for _, g := range predecessors {
		ledger := LedgerOf(group, g.TagValues())
		shared = append(shared, g.Balancers()...)
		inherited = append(inherited, BalancersOf(ledger.Unclaimed("loadBalancers", g.LoadBalancerNames), ledger.Unclaimed("targetGroups", g.TargetGroupARNs))...)
	}
	for _, g := range successors {
		attached := g.Balancers()
		missing := slices.DeleteFunc(slices.Compact(slices.Sorted(slices.Values(inherited))), func(b Balancer) bool { return slices.Contains(attached, b) })
		if err := a.AttachBalancers(ctx, g.Name(), missing); err != nil {
			return "", Conflicting(err)
		} else if len(missing) > 0 {
			waiting = fmt.Sprintf("%s to take on the new machines", missing[0])
		}
	}
	for _, b := range slices.Compact(slices.Sorted(slices.Values(shared))) {
		behind := slices.DeleteFunc(slices.Clone(successors), func(g *Group) bool { return !slices.Contains(g.Balancers(), b) })
		if waiting != "" || len(behind) == 0 {
			continue
		}
		targets, err := a.targets(ctx, b)
		if err != nil {
			return "", err
		}
		old, _ := targets.count(predecessors)
		if passed, all := targets.count(behind); passed < min(all, old) {
			waiting = fmt.Sprintf("%s, where %d of %d new machines are healthy", b, passed, all)
		}
	}
	return waiting, nil
}

// count returns how many of the groups' machines are healthy targets, and how many there should be.
func (t targets) count(groups []*Group) (healthy, all int) {
	for _, g := range groups {
		missing := Int(g.DesiredCapacity)
		for _, i := range g.Machines() {
			if all, missing = all+1, missing-weight(i); t[aws.ToString(i.InstanceId)] == targetHealthy {
				healthy++
			}
		}
		all += max(missing, 0)
	}
	return healthy, all
}

// Withdraw detaches a group from its balancers and waits until they have let its
// machines' connections end, which deleting the group would cut.
func (a *API) Withdraw(ctx context.Context, g *Group) error {
	if g == nil || g.Deleting() {
		return nil
	}
	if err := a.DetachBalancers(ctx, g.Name(), g.Balancers()); err != nil {
		return Conflicting(err)
	}
	waiter := a.Pace.Waiter()
	for left := g.Balancers(); len(left) > 0; {
		targets, err := a.targets(ctx, left[0])
		if err != nil {
			return err
		}
		if !targets.serve(g) {
			left = left[1:]
		} else if err := waiter.Pause(ctx); err != nil {
			return fmt.Errorf("%s still sends traffic to %s: %w", left[0], g.Name(), err)
		}
	}
	return nil
}
