package amazon

import (
	"context"
	"slices"
	"sync"

	"github.com/drover-project/drover/internal/cloud"
	"github.com/drover-project/drover/internal/layout"
	"github.com/drover-project/drover/internal/slicesx"
)

// Traffic reads machines' health from a fleet's load balancers, and works out which balancers a new unit must join.
type Traffic struct {
	API     *API
	GroupOf GroupOf
	// Ignore turns the health reads off.
	Ignore bool

	mayAsk Permission
	mu     sync.Mutex
	// byGroup holds the fleet's units as of the last complete read.
	byGroup map[string][]*cloud.Unit
}

// Ask records in each group the machines that its load balancers do not consider healthy.
func (t *Traffic) Ask(ctx context.Context, groups []*Group) error {
	groups = slicesx.Filter(groups, (*Group).registersMachines)
	if t.Ignore || len(groups) == 0 {
		return nil
	}
	return t.mayAsk.Try(func() error { return t.API.askBalancers(ctx, groups) })
}

// Unchecked returns the value for cloud.Delta.Unchecked: why the unit's load balancers cannot vouch for its machines, or "".
// The unit may be nil.
func (t *Traffic) Unchecked(u *cloud.Unit) string {
	switch g := t.GroupOf(u); {
	case len(g.Balancers()) == 0:
		return ""
	case g.addsNoTargets():
		return "the AddToLoadBalancer process of " + g.Name() + " is suspended, so new machines get no traffic"
	case !t.mayAsk.Denied():
		return ""
	}
	return "drover lacks elasticloadbalancing:DescribeTargetHealth or DescribeInstanceHealth, and cannot ask its load balancers"
}

// Remember stores the units of a complete read, so that a unit's siblings can be found later.
func (t *Traffic) Remember(owner cloud.Owner, units []*cloud.Unit) {
	t.mu.Lock()
	defer t.mu.Unlock()
	t.byGroup = map[string][]*cloud.Unit{}
	for _, u := range units {
		if group := owner.GroupOf(u); group != "" && !u.Deleting {
			t.byGroup[group] = append(t.byGroup[group], u)
		}
	}
}

// JoinsTag is on a new unit until it has copied its siblings' attachments.
// If a unit without the tag lacks one of those, drover assumes that this is deliberate.
const JoinsTag = OwnPrefix + "joins"

// siblings returns the other units of the group, except twins and the unit's predecessors.
func (t *Traffic) siblings(want *layout.Unit, have *cloud.Unit, predecessors []*cloud.Unit) []*cloud.Unit {
	t.mu.Lock()
	defer t.mu.Unlock()
	return slicesx.Filter(t.byGroup[want.Group.Name], func(u *cloud.Unit) bool {
		isSame := func(other *cloud.Unit) bool { return other != nil && other.Resource == u.Resource }
		return !layout.IsTwinSlot(u.Mark.Slot) && !isSame(have) && !slices.ContainsFunc(predecessors, isSame)
	})
}

// Inherited returns the balancers that a unit must join although the file does not name them. They are those that someone
// else has attached to its predecessors. A new unit or a twin that has no predecessors takes them from its siblings.
func (t *Traffic) Inherited(want *layout.Unit, have *cloud.Unit, isNew bool, predecessors []*cloud.Unit) []Balancer {
	group, siblings := want.Group.Name, t.siblings(want, have, predecessors)
	switch {
	case len(predecessors) == 0 && isNew, cloud.FollowsSiblings(want, predecessors):
		return t.unclaimed(group, siblings)
	case len(predecessors) == 0 && layout.IsTwinSlot(want.Slot):
		// A twin stands in for the spot unit in its zones, so it follows that unit's balancers on every run.
		return t.unclaimed(group, slicesx.Filter(siblings, func(u *cloud.Unit) bool { return slices.Equal(u.Zones, have.Zones) }))
	case have != nil && have.Balanced && have.TakesBackFrom(predecessors):
		// A handover is being undone, and the unit still has its own balancers.
		// It must not pick up from its successors the balancers that belong to a sibling.
		taken := t.unclaimed(group, siblings)
		return slices.DeleteFunc(t.unclaimed(group, predecessors), func(b Balancer) bool { return slices.Contains(taken, b) })
	}
	return t.unclaimed(group, predecessors)
}

// Heir returns the Heir for a unit. A new unit without predecessors inherits from its first sibling that is not new itself.
func (t *Traffic) Heir(want *layout.Unit, have *cloud.Unit, isNew bool, predecessors []*cloud.Unit) Heir {
	heir := Heir{Want: want, Have: have, Predecessors: predecessors}
	if len(predecessors) == 0 && isNew {
		settled := slicesx.Filter(t.siblings(want, have, nil), func(u *cloud.Unit) bool { return t.GroupOf(u).TagValues()[JoinsTag] == "" })
		heir.Predecessors, heir.OfSibling = slicesx.First(settled, 1), true
	}
	return heir
}

// SendersLeft returns cloud.Delta.Senders for the deletion of a unit. It leaves out the balancers that the file has named, since
// the file alone says whether other units get those.
func (t *Traffic) SendersLeft(group string, u *cloud.Unit) []string {
	return Senders(t.unclaimed(group, []*cloud.Unit{u}))
}

func (t *Traffic) unclaimed(group string, units []*cloud.Unit) []Balancer {
	var names []string
	for _, g := range t.GroupOf.staying(units) {
		ledger := LedgerOf(group, g.TagValues())
		names = slices.Concat(names, ledger.Unclaimed("loadBalancers", g.LoadBalancerNames), ledger.Unclaimed("targetGroups", g.TargetGroupARNs))
	}
	return BalancersOf(names)
}
