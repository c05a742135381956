package asg

import (
	"context"
	"slices"
	"strings"

	"github.com/aws/aws-sdk-go-v2/aws"

	"github.com/drover-project/drover/internal/cloud"
	"github.com/drover-project/drover/internal/cloud/amazon"
	"github.com/drover-project/drover/internal/crash"
	"github.com/drover-project/drover/internal/fleet"
	"github.com/drover-project/drover/internal/ptr"
	"github.com/drover-project/drover/internal/slicesx"
)

// Read lists the region's groups and templates, and then reads the details of those that the fleet owns.
func (p *Provider) Read(ctx context.Context, purpose cloud.Purpose) (*cloud.Snapshot, error) {
	if purpose == cloud.ForListing {
		groups, err := p.listGroups(ctx)
		return &cloud.Snapshot{Units: slicesx.Map(groups, p.unitOf)}, err
	}
	if err := p.lookUps.For(ctx, purpose); err != nil {
		return nil, err
	}
	snapshot := &cloud.Snapshot{}
	var groups []*amazon.Group
	lists, listCtx := crash.WithContext(ctx)
	lists.Go(func() (err error) {
		groups, err = p.listGroups(listCtx)
		return err
	})
	lists.Go(func() (err error) {
		snapshot.Dependencies, err = p.templates.List(listCtx)
		return err
	})
	if purpose == cloud.ForPlan {
		lists.Go(func() error { p.templates.ReadAhead(listCtx); return nil })
	}
	var detached []amazon.DetachedMachine
	lists.Go(func() (err error) {
		detached, err = p.readDetached(listCtx, "")
		return err
	})
	var policies policiesByGroup
	lists.Go(func() error { policies = p.listPoliciesAhead(listCtx); return nil })
	if err := lists.Wait(); err != nil {
		return nil, err
	}
	if cloud.IsShared(ctx) {
		// The listing is shared with other fleets. Copy the groups, because this fleet writes health and launch times into them.
		groups = slicesx.Map(slicesx.Filter(groups, func(g *amazon.Group) bool { return !g.IsAnothers(p.owner, p.templates) }), func(g *amazon.Group) *amazon.Group { return new(*g) })
	}
	slices.SortFunc(groups, func(a, b *amazon.Group) int { return strings.Compare(a.Name(), b.Name()) })
	if err := p.stacks.Ask(ctx, p.owner, slicesx.Map(groups, func(g *amazon.Group) amazon.Tagged { return amazon.Tagged{Name: g.Name(), Tags: g.TagValues()} })); err != nil {
		return nil, err
	}
	if err := p.checkTargets(ctx, groups); err != nil {
		return nil, err
	}
	if err := p.readSurges(ctx, groups); err != nil {
		return nil, err
	}
	snapshot.Units = make([]*cloud.Unit, len(groups))
	crash.OnEveryCore(len(groups), func(i int) { snapshot.Units[i] = p.unitOf(groups[i]) })
	owned := slicesx.Filter(snapshot.Units, func(u *cloud.Unit) bool { return p.owner.GroupOf(u) != "" && !u.Deleting })

	p.traffic.Remember(p.owner, owned)

	details, ctx := crash.WithContext(ctx)
	// A roll may have detached a machine after those were listed and before its group was. That group then lacks a running machine.
	if len(detached) > 0 || slices.ContainsFunc(owned, func(u *cloud.Unit) bool { return u.Running < u.Target || u.Outdated > 0 }) {
		details.Go(func() (err error) {
			detached, err = p.readDetached(ctx, "")
			return err
		})
	}
	details.Go(func() error { return p.readPolicies(ctx, owned, policies) })
	details.Go(func() error {
		return amazon.Each(ctx, owned, func(ctx context.Context, u *cloud.Unit) error {
			if purpose == cloud.ForStatus || amazon.Short(u) {
				if err := p.api.Diagnose(ctx, u.Name, u); err != nil {
					return err
				}
			}
			return p.readRefresh(ctx, u)
		})
	})
	if purpose == cloud.ForPlan {
		details.Go(func() error { return p.templates.Prepare(ctx, slicesx.Map(owned, p.templateUser), p.templateName) })
		details.Go(func() error { return p.readDeclared(ctx, owned, false) })
		details.Go(func() error { return p.readWarmMachines(ctx, owned) })
		details.Go(func() error { return p.api.LocateSubnets(ctx, p.fleet, owned, network) })
	}
	if err := details.Wait(); err != nil {
		return nil, err
	}
	snapshot.Units = append(snapshot.Units, p.addDetached(snapshot.Units, detached)...)
	for _, u := range snapshot.Units {
		if u.Surplus > 0 { // only a notice shows whether the surplus is from an interruption or from a roll
			p.notices.Mark(ctx, u)
		}
	}
	return snapshot, nil
}

// listGroups lists the region's groups. Other fleets may share the result, so the caller must not change it.
func (p *Provider) listGroups(ctx context.Context) ([]*amazon.Group, error) {
	return cloud.Share(ctx, "list Auto Scaling groups", func() ([]*amazon.Group, error) { return p.api.Groups(ctx) })
}

// checkTargets asks the load balancers about the health of the fleet's own machines.
func (p *Provider) checkTargets(ctx context.Context, groups []*amazon.Group) error {
	return p.traffic.Ask(ctx, slicesx.Filter(groups, func(g *amazon.Group) bool {
		named := &cloud.Unit{Resource: cloud.Resource{Name: g.Name()}, Mark: amazon.MarkIn(g.TagValues())}
		return len(g.Balancers()) > 0 && p.owner.GroupOf(named) != ""
	}))
}

func (p *Provider) templateUser(u *cloud.Unit) amazon.TemplateUser {
	r, group := recordOf(u), p.owner.GroupOf(u)
	return amazon.TemplateUser{
		Unit: u.Name, Group: group, Marked: u.Mark.Fleet == p.fleet.Name && u.Mark.Group == group, AdoptedWith: amazon.AdoptedWith(tagsOf(u)), Inherits: amazon.Inherits(tagsOf(u)),
		Ref: r.group.Template(), Earlier: p.earlierTemplates(r.group), Descent: &r.descent,
	}
}

// earlierTemplates returns the versions that the group's machines run and it could go back to.
func (p *Provider) earlierTemplates(g *amazon.Group) []amazon.TemplateRef {
	return slices.DeleteFunc(g.EarlierTemplates(p.templates.Resolve(g.Template())), func(ref amazon.TemplateRef) bool { return !p.templates.Exists(ref) })
}

// Refresh reads one group, with its template, its policies, its activities and
// the machines that a roll has detached from it.
func (p *Provider) Refresh(ctx context.Context, unit cloud.Resource) (*cloud.Unit, error) {
	if unit.Kind == kindStrays {
		return p.refreshStrays(ctx, unit)
	}
	groups, err := p.api.Groups(ctx, unit.Name)
	if err != nil {
		return nil, err
	}
	if len(groups) == 0 {
		return nil, p.templates.Refresh(ctx, amazon.TemplateUser{}, p.templateName(unit.Name))
	}
	group := groups[0]
	user := p.templateUser(p.unitOf(group))
	if err := p.templates.Refresh(ctx, user, p.templateName(unit.Name)); err != nil {
		return nil, err
	}
	if err := p.checkTargets(ctx, groups); err != nil {
		return nil, err
	}
	if err := p.readSurges(ctx, groups); err != nil {
		return nil, err
	}
	u := p.unitOf(group)
	if recordOf(u).descent = *user.Descent; !u.Deleting {
		if err := p.lookCloser(ctx, u); err != nil {
			return nil, err
		}
	}
	detached, err := p.readDetached(ctx, u.Name)
	p.addDetached([]*cloud.Unit{u}, detached)
	p.notices.Mark(ctx, u)
	return u, err
}

func (p *Provider) lookCloser(ctx context.Context, u *cloud.Unit) error {
	if err := p.readPolicies(ctx, []*cloud.Unit{u}, nil); err != nil {
		return err
	}
	if err := p.readDeclared(ctx, []*cloud.Unit{u}, false); err != nil {
		return err
	}
	if err := p.readWarmMachines(ctx, []*cloud.Unit{u}); err != nil {
		return err
	}
	if err := p.followRoll(ctx, u); err != nil {
		return err
	}
	if err := p.api.Diagnose(ctx, u.Name, u); err != nil {
		return err
	}
	return p.readRefresh(ctx, u)
}

func (p *Provider) unitOf(live *amazon.Group) *cloud.Unit {
	surge := amazon.SurgeOf(live)
	g := surge.GroupWithout()
	tags, template := g.TagValues(), p.templates.Resolve(g.Template())
	u := &cloud.Unit{
		Resource: cloud.Resource{Kind: kindGroup, Name: g.Name()},
		Mark:     amazon.MarkIn(tags),
		Manager:  p.stacks.ManagerIn(tags),
		Cluster:  amazon.ClusterIn(tags),
		Revision: template.String(),
		Deleting: g.Deleting(),
		Bounds:   &fleet.Size{Min: amazon.Int(g.MinSize), Max: amazon.Int(g.MaxSize)},
		Native:   &record{group: g, surge: surge},
	}
	amazon.ReadNotes(u, tags)
	if u.ByName = cloud.BySurge; weighted(g) {
		u.ByName = cloud.BySuccessor
	}
	u.SurgesSimply = u.ByName == cloud.BySurge && !p.surgesByRaising(g)
	if u.WasAdopted = amazon.AdoptedWith(tags) != ""; u.WasAdopted {
		p.wereAdopted.Store(u.Name, true)
	}
	g.Count(u)
	g.List(u, g.Current(template, g.MachineTypes()))
	surge.PairUp(u)
	// A finished surge may leave its note and a raised max behind. Reporting that as an active updater makes SetUpdater clean it up.
	u.CloudUpdaterActive = surge.IsOver(u)
	if p.surgesByRaising(g) && len(u.Zones) > 1 {
		u.Placement = cloud.Placement{Spreads: true, KeepsToMaxSurge: !g.Rebalances(), Rebalances: g.Rebalances()}
	}
	if principal := aws.ToString(ptr.Deref(g.Operator).Principal); principal != "" {
		u.Manager = principal
	}
	if u.Manager == amazon.ManagerEKS {
		u.Mark = cloud.Mark{} // the node group is the unit, even if its Auto Scaling group has a mark
	}
	u.Uses = p.withTemplate(p.overrideTemplates(g), template)
	for _, i := range g.Instances {
		// A terminating machine no longer needs its template, although a hook or a load balancer may keep it for hours.
		if !amazon.IsTerminating(i) {
			u.MachinesUse = p.withTemplate(u.MachinesUse, amazon.RefOf(i.LaunchTemplate))
		}
	}
	return u
}

// overrideTemplates returns the templates that a mixed instances policy gives to individual machine types.
func (p *Provider) overrideTemplates(g *amazon.Group) (list []cloud.Resource) {
	for _, o := range g.Overrides() {
		list = p.withTemplate(list, amazon.RefOf(o.LaunchTemplateSpecification))
	}
	return list
}

func (p *Provider) withTemplate(list []cloud.Resource, ref amazon.TemplateRef) []cloud.Resource {
	if template := p.templates.Resolve(ref).Resource(); !ref.IsZero() && !slices.Contains(list, template) {
		return append(list, template)
	}
	return list
}
