package amazon

import (
	"context"
	"fmt"
	"maps"
	"slices"
	"sync"

	"github.com/aws/aws-sdk-go-v2/aws"

	"github.com/drover-project/drover/internal/cloud"
	"github.com/drover-project/drover/internal/slicesx"
)

// Balancers moves traffic from some Auto Scaling groups to others. It is a cloud.Balancer.
type Balancers struct {
	API     *API
	Owner   cloud.Owner
	GroupOf GroupOf

	mu sync.Mutex
	// detached holds, by group name, the balancers that Detach took the group out
	// of, each with the number of its machines that the balancer found healthy.
	detached map[string]map[Balancer]int
}

// missing returns what others attached to the predecessors and a successor lacks.
// The file's own balancers are Diff's to attach or drop.
func (b *Balancers) missing(predecessors, successors []*cloud.Unit, successor *cloud.Unit) []Balancer {
	var inherited []Balancer
	for _, g := range b.GroupOf.staying(predecessors) {
		ledger := LedgerOf(b.Owner.GroupOf(successor), g.TagValues())
		inherited = append(inherited, BalancersOf(ledger.Unclaimed("loadBalancers", g.LoadBalancerNames), ledger.Unclaimed("targetGroups", g.TargetGroupARNs))...)
	}
	served := b.GroupOf(successor).Balancers()
	if len(served) > 0 && successor.TakesBackFrom(predecessors) {
		// It still has its own balancers, and needs none that a sibling had to itself.
		for _, sibling := range successors {
			served = append(served, b.GroupOf(sibling).Balancers()...)
		}
	}
	return lacking(served, inherited)
}

// lacking returns each of the others that is not among the balancers, once.
func lacking(balancers, others []Balancer) []Balancer {
	return slices.DeleteFunc(slices.Compact(slices.Sorted(slices.Values(others))), func(other Balancer) bool {
		return slices.Contains(balancers, other)
	})
}

// AttachSuccessors attaches to the successors what others attached to the predecessors.
func (b *Balancers) AttachSuccessors(ctx context.Context, predecessors, successors []*cloud.Unit) error {
	for _, u := range successors {
		if err := b.API.AttachBalancers(ctx, b.GroupOf(u).Name(), b.missing(predecessors, successors, u)); err != nil {
			return Conflicting(err)
		}
	}
	return nil
}

// ReadTraffic wants each balancer to pass all the new machines, or as many as it does old ones.
func (b *Balancers) ReadTraffic(ctx context.Context, predecessors, successors []*cloud.Unit) (cloud.Traffic, error) {
	for _, u := range successors {
		if b.GroupOf(u) == nil {
			return cloud.Traffic{Unhealthy: u.Name + " has no Auto Scaling group yet"}, nil
		}
		if len(b.missing(predecessors, successors, u)) > 0 {
			return cloud.Traffic{Unattached: true}, nil
		}
	}
	var shared []Balancer
	for _, g := range b.GroupOf.staying(predecessors) {
		shared = slices.AppendSeq(append(shared, g.Balancers()...), maps.Keys(b.detachedFrom(g)))
	}
	traffic := cloud.Traffic{Draining: map[cloud.Resource]string{}, Attached: map[cloud.Resource]bool{}}
	for _, u := range predecessors {
		traffic.Attached[u.Resource] = len(b.GroupOf(u).Balancers()) > 0
	}
	for _, balancer := range slices.Compact(slices.Sorted(slices.Values(shared))) {
		targets, err := b.API.targets(ctx, balancer)
		if err != nil {
			return traffic, err
		}
		old := 0
		for _, u := range predecessors {
			g := b.GroupOf(u)
			healthy, detached := b.detachedFrom(g)[balancer]
			if !detached {
				healthy, _ = targets.count(b.GroupOf.staying([]*cloud.Unit{u}))
			} else if targets.serve(g) {
				traffic.Draining[u.Resource] = balancer.String()
			}
			old += healthy
		}
		behind := slicesx.Filter(b.GroupOf.staying(successors), func(g *Group) bool { return slices.Contains(g.Balancers(), balancer) })
		if passed, all := targets.count(behind); passed < min(all, old) {
			traffic.Unhealthy = fmt.Sprintf("%s finds %d of %d new machines healthy", balancer, passed, all)
		}
	}
	return traffic, nil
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

// Detach takes a group out of its balancers. Deleting it would cut its machines' connections.
func (b *Balancers) Detach(ctx context.Context, predecessor *cloud.Unit) error {
	g := b.GroupOf(predecessor)
	if g == nil || g.Deleting() {
		return nil
	}
	detached := map[Balancer]int{}
	for _, balancer := range g.Balancers() {
		targets, err := b.API.targets(ctx, balancer)
		if err != nil {
			return err
		}
		detached[balancer], _ = targets.count([]*Group{g})
	}
	// The reply may be lost, so this is remembered first, and an earlier try's counts stand.
	maps.Copy(detached, b.detachedFrom(g))
	b.remember(g, detached)
	return Conflicting(b.API.DetachBalancers(ctx, g.Name(), g.Balancers()))
}

// Reattach attaches what Detach detached, or else what the successors have.
func (b *Balancers) Reattach(ctx context.Context, predecessor *cloud.Unit, successors []*cloud.Unit) error {
	g := b.GroupOf(predecessor)
	if g == nil {
		return nil
	}
	balancers := slices.Sorted(maps.Keys(b.detachedFrom(g)))
	if len(balancers) == 0 {
		for _, successor := range b.GroupOf.staying(successors) {
			balancers = append(balancers, successor.Balancers()...)
		}
		balancers = lacking(g.Balancers(), balancers)
	}
	if err := b.API.AttachBalancers(ctx, g.Name(), balancers); err != nil {
		return Conflicting(err)
	}
	b.remember(g, nil)
	return nil
}

func (b *Balancers) remember(g *Group, detached map[Balancer]int) {
	b.mu.Lock()
	defer b.mu.Unlock()
	if b.detached == nil {
		b.detached = map[string]map[Balancer]int{}
	}
	b.detached[g.Name()] = detached
}

func (b *Balancers) detachedFrom(g *Group) map[Balancer]int {
	if g == nil {
		return nil
	}
	b.mu.Lock()
	defer b.mu.Unlock()
	return b.detached[g.Name()]
}
