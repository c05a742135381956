package gce

import (
	"context"
	"fmt"
	"slices"
	"sync"

	"google.golang.org/api/compute/v1"

	"github.com/drover-project/drover/internal/cloud"
	"github.com/drover-project/drover/internal/cloud/google"
	"github.com/drover-project/drover/internal/layout"
	"github.com/drover-project/drover/internal/ptr"
	"github.com/drover-project/drover/internal/slicesx"
)

// balancers keeps a group's MIGs in the backend services that the group is in, including those that someone added it to by hand.
type balancers struct {
	*google.Services
	verdicts google.Verdicts

	mu sync.Mutex
	// byGroup holds the fleet's units as of the last complete read.
	byGroup map[string][]*cloud.Unit
}

// joinPlan holds the changes to a MIG's membership of backend services.
type joinPlan struct {
	own     []google.Backend
	joins   []google.Join
	changes []google.BackendChange
	// noted means that the MIG has the join note, or will be created with it. The note says that the MIG must still join its
	// siblings' services. Without the note, drover assumes that someone left the MIG out of them on purpose.
	noted bool
}

func backendsOf(units ...*cloud.Unit) []google.Backend {
	return slicesx.Map(units, func(u *cloud.Unit) google.Backend {
		return google.Backend{MIG: u.Resource, Size: u.Target, Ports: recordOf(u).mig.NamedPorts, Services: recordOf(u).services}
	})
}

func hasBalancers(r *record) bool { return len(r.services)+len(r.mig.TargetPools) > 0 }

// FindBalancers implements cloud.BalancerFinder. A plan without steps needs the list only if the fleet has a twin.
// Any other MIG that must still join a service has the join note, and so has a step that removes the note.
func (p *Provider) FindBalancers(ctx context.Context, snapshot *cloud.Snapshot, hasSteps bool) (bool, error) {
	if !hasSteps && !slices.ContainsFunc(snapshot.Units, func(u *cloud.Unit) bool { return p.owner.GroupOf(u) != "" && layout.IsTwinSlot(u.Mark.Slot) }) {
		return false, nil
	}
	found, err := p.balancers.Find(ctx, snapshot, func(u *cloud.Unit, services []*google.Service) bool {
		return p.owner.GroupOf(u) != "" && (hasBalancers(recordOf(u)) || len(p.balancers.Having(services, u.Resource)) > 0)
	}, p)
	p.balancers.remember(p.owner, snapshot.Units)
	return found, err
}

// judge asks the unit's load balancers which of its members serve.
func (b *balancers) judge(ctx context.Context, u *cloud.Unit) error {
	pools := slicesx.Map(recordOf(u).mig.TargetPools, func(pool string) string {
		link, _ := google.ParseLink(pool) // it comes from the server
		return link.Name
	})
	return b.verdicts.Judge(ctx, u, backendsOf(u), pools)
}

func (b *balancers) remember(owner cloud.Owner, units []*cloud.Unit) {
	b.mu.Lock()
	defer b.mu.Unlock()
	b.byGroup = map[string][]*cloud.Unit{}
	for _, u := range units {
		if group := owner.GroupOf(u); group != "" {
			b.byGroup[group] = append(b.byGroup[group], u)
		}
	}
}

func (b *balancers) hasUnits(group string) bool {
	b.mu.Lock()
	defer b.mu.Unlock()
	return len(b.byGroup[group]) > 0
}

// siblings returns the group's units that are in a backend service, except the unit itself and its predecessors.
func (b *balancers) siblings(group string, unit cloud.Resource, predecessors []*cloud.Unit) []*cloud.Unit {
	b.mu.Lock()
	defer b.mu.Unlock()
	return slicesx.Filter(b.byGroup[group], func(u *cloud.Unit) bool {
		return len(recordOf(u).services) > 0 && u.Resource != unit && !slices.ContainsFunc(predecessors, func(old *cloud.Unit) bool { return old.Resource == u.Resource })
	})
}

// plan decides which backend services a MIG joins or leaves. A successor follows its predecessors, and a new MIG follows its siblings.
// gce.backendServices is then laid over the result.
func (b *balancers) plan(want *layout.Unit, have *cloud.Unit, predecessors []*cloud.Unit, unit unitPlan) (plan joinPlan, err error) {
	joiner := google.Joiner{Unit: unit.unit.Name, Own: []google.Backend{{MIG: unit.unit, Ports: unit.from.namedPorts, Services: recordOf(have).services}}}
	models := func(units []*cloud.Unit) []google.Backend {
		return slicesx.Map(units, func(u *cloud.Unit) google.Backend {
			return b.WithoutDeclared(want.Group, backendsOf(u)[0], originalsOf(want, u, nil))
		})
	}
	siblings := models(b.siblings(want.Group.Name, unit.unit, predecessors))
	plan.noted = slices.ContainsFunc(ptr.Deref(recordOf(have).mig).NamedPorts, google.IsJoinNote)
	switch {
	case have != nil && have.TakesBackFrom(predecessors):
		joiner.Models, joiner.Shares = google.ModelsFor(joiner.Own, models(predecessors), siblings), len(want.Group.Zones)
	case cloud.FollowsSiblings(want, predecessors):
		joiner.Models = siblings
	case len(predecessors) > 0:
		joiner.Models, joiner.Shares = models(predecessors), len(want.Group.Zones)
	case have == nil || plan.noted:
		joiner.Models, plan.noted = siblings, plan.noted || len(siblings) > 0
	case layout.IsTwinSlot(want.Slot):
		// A twin stands in for its spot unit, so it always follows that unit's services, even without a note.
		joiner.Models = slicesx.Filter(siblings, func(s google.Backend) bool { return s.MIG.Zone == unit.unit.Zone })
	}
	plan.own = joiner.Own
	staying := b.WithoutDeclared(want.Group, plan.own[0], unit.originals)
	if missing := google.MissingPorts(append(slices.Clip(joiner.Models), staying), unit.to.namedPorts); len(missing) > 0 {
		return plan, fmt.Errorf("a backend service sends to the named port %s:%d, which %s would lack; add it to gce.namedPorts", missing[0].Name, missing[0].Port, unit.unit.Name)
	}
	if plan.joins, err = b.Joins(joiner); err != nil {
		return plan, err
	}
	plan.joins, plan.changes, err = b.Declare(want.Group, joiner.Own[0], unit.to.namedPorts, plan.joins, unit.originals)
	return plan, err
}

func (plan joinPlan) edits(unit cloud.Resource) []cloud.Edit {
	edits := slicesx.Map(plan.joins, func(join google.Join) cloud.Edit { return join.Edit })
	for _, change := range plan.changes {
		edits = append(edits, change.Edit)
	}
	if plan.noted {
		edits = append(edits, cloud.Edit{Action: cloud.Update, Resource: unit, Part: cloud.PartJoined})
	}
	return edits
}

func (plan joinPlan) notes() []*compute.NamedPort {
	if !plan.noted {
		return nil
	}
	return []*compute.NamedPort{{Name: google.JoinNote, Port: google.NotePort}}
}
