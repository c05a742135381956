package gce

import (
	"cmp"
	"context"
	"fmt"
	"slices"
	"strings"

	"google.golang.org/api/compute/v1"

	"github.com/drover-project/drover/internal/cloud"
	"github.com/drover-project/drover/internal/cloud/google"
	"github.com/drover-project/drover/internal/crash"
	"github.com/drover-project/drover/internal/fleet"
	"github.com/drover-project/drover/internal/layout"
	"github.com/drover-project/drover/internal/ptr"
	"github.com/drover-project/drover/internal/slicesx"
)

// Read makes four aggregated lists: MIGs, autoscalers, templates and backend services. For a settled MIG without load balancers,
// the list says enough about its machines. Only the fleet's other MIGs cost a further request each.
func (p *Provider) Read(ctx context.Context, purpose cloud.Purpose) (*cloud.Snapshot, error) {
	if purpose == cloud.ForListing {
		return p.list(ctx)
	}
	var (
		migs      []*compute.InstanceGroupManager
		scalers   []*compute.Autoscaler
		templates []*template
		services  []*google.Service
		// The lists of MIGs and of autoscalers may each lack zones.
		unread [2][]string
	)
	lists, listCtx := crash.WithContext(ctx)
	lists.Go(func() (err error) {
		migs, err = google.ListMIGs(listCtx, p.api, p.options.Pace, p.project, p.region)
		unread[0], err = google.UnreadZones(err)
		return err
	})
	lists.Go(func() (err error) {
		scalers, err = p.listScalers(listCtx)
		unread[1], err = google.UnreadZones(err)
		return err
	})
	lists.Go(func() (err error) {
		templates, err = p.listTemplates(listCtx, purpose)
		_, err = google.UnreadZones(err) // templates are never zonal
		return err
	})
	lists.Go(func() (err error) { services, err = p.balancers.List(listCtx); return err })
	if purpose == cloud.ForPlan {
		lists.Go(func() error { return p.lookUpFamilies(listCtx) })
	}
	if err := lists.Wait(); err != nil {
		return nil, err
	}
	snapshot := &cloud.Snapshot{Unread: slicesx.SortedSet(slices.Concat(unread[:]...))}
	p.outage.Set(snapshot.Unread)
	isRead := func(link string) bool {
		return google.InRegion(p.link(link).Scope, p.region) && !p.outage.Has(p.link(link).Zone())
	}
	if cloud.IsShared(ctx) {
		migs, scalers, templates = p.withoutOtherFleets(migs, scalers, templates)
	}
	p.rememberTemplates(templates)
	scalers = slices.DeleteFunc(scalers, func(s *compute.Autoscaler) bool { return !isRead(s.SelfLink) })
	byTarget := p.rememberScalers(scalers)

	usedElsewhere := map[cloud.Resource]bool{}
	for _, mig := range migs {
		if isRead(mig.SelfLink) {
			r := &record{mig: mig, scaler: byTarget[p.resource(kindMIG, mig.SelfLink)], template: p.knownTemplate(currentTemplate(mig))}
			r.services = p.balancers.Having(services, p.resource(kindMIG, mig.SelfLink))
			snapshot.Units = append(snapshot.Units, p.unitOf(r))
			continue
		}
		for _, used := range p.templatesOf(mig) {
			usedElsewhere[used] = true
		}
	}
	slices.SortFunc(snapshot.Units, func(a, b *cloud.Unit) int { return strings.Compare(a.Name+" "+a.Zone, b.Name+" "+b.Zone) })
	if err := p.completeOwned(ctx, snapshot.Units, purpose); err != nil {
		return nil, err
	}
	p.rememberSiblings(snapshot.Units)
	p.balancers.remember(p.owner, snapshot.Units)
	if purpose == cloud.ForPlan {
		if err := p.resolveImages(ctx, snapshot.Units); err != nil {
			return nil, err
		}
	}
	snapshot.Dependencies = slices.DeleteFunc(p.dependencies(scalers), func(s cloud.Dependency) bool { return usedElsewhere[s.Resource] })
	return snapshot, nil
}

func (p *Provider) list(ctx context.Context) (*cloud.Snapshot, error) {
	migs, err := google.ListMIGs(ctx, p.api, p.options.Pace, p.project, p.region)
	snapshot := &cloud.Snapshot{}
	snapshot.Unread, err = google.UnreadZones(err)
	for _, mig := range migs {
		if google.InRegion(p.link(mig.SelfLink).Scope, p.region) {
			snapshot.Units = append(snapshot.Units, p.unitOf(&record{mig: mig}))
		}
	}
	return snapshot, err
}

// completeOwned fetches the details that the lists leave out, for the units that the fleet owns.
func (p *Provider) completeOwned(ctx context.Context, units []*cloud.Unit, purpose cloud.Purpose) error {
	reads, ctx := crash.WithContext(ctx)
	reads.SetLimit(concurrency)
	unswept := p.unswept(units)
	isFullyKnown := func(u *cloud.Unit) bool {
		r := recordOf(u)
		return google.Settled(r.mig) && (p.options.Preview || !hasBalancers(r)) && !p.mayHide(u) && !unswept[p.owner.GroupOf(u)] && (purpose != cloud.ForStatus || u.ByZone != nil)
	}
	for _, u := range units {
		if p.owner.GroupOf(u) == "" || recordOf(u).isComplete() && isFullyKnown(u) {
			continue
		}
		reads.Go(func() error {
			r := recordOf(u)
			if err := p.completeRecord(ctx, r); err != nil {
				return err
			}
			if *u = *p.unitOf(r); isFullyKnown(u) {
				return nil
			}
			if err := p.inspect(ctx, u); err != nil {
				return err
			}
			if len(u.Members) >= u.Target {
				return p.balancers.judge(ctx, u)
			}
			// The MIG was read before its machines, so its size may include a surge that has been removed since.
			fresh, err := p.Refresh(ctx, u.Resource)
			if fresh != nil {
				*u = *fresh
			}
			return err
		})
	}
	return reads.Wait()
}

// unswept returns the groups that have a template which no unit uses. That shows that a run on the group was cut short.
// Its MIGs may look settled and still hold a pair of old and new machines, if a repair has since updated the old one.
func (p *Provider) unswept(units []*cloud.Unit) map[string]bool {
	used := map[cloud.Resource]bool{}
	for _, u := range units {
		for _, t := range p.templatesOf(recordOf(u).mig) {
			used[t] = true
		}
	}
	groups := map[string]bool{}
	for _, s := range p.dependencies(nil) {
		groups[s.Group] = groups[s.Group] || !used[s.Resource]
	}
	return groups
}

// mayHide reports whether a plan must list the machines of a MIG even if it is settled. The MIG's own fields do not show its machines'
// types, preserved state or zones. Nor do they show replacements, which may exist if the MIG has a request note or is above its max.
func (p *Provider) mayHide(u *cloud.Unit) bool {
	mig, group := recordOf(u).mig, p.owner.GroupOf(u)
	limits, inFile := p.maxima[group]
	if u.RequestNote != "" || len(slicesx.Within(u.Zones, p.outage.Zones())) > 0 {
		return true
	}
	slot := cmp.Or(u.Mark.Slot, u.Zone)
	return inFile && u.Target > 0 && (len(settingsOf(mig).machineTypes) > 0 || flaggedStateful(mig) ||
		u.Target > cmp.Or(limits[slot], limits[layout.RegionalSlot]))
}

// isComplete reports whether the record has the template and the autoscaler that its MIG refers to.
func (r *record) isComplete() bool {
	return r.template != nil && (r.scaler != nil || ptr.Deref(r.mig.Status).Autoscaler == "")
}

// completeRecord fetches a MIG's template and autoscaler if the record lacks them.
// The lists are made at slightly different times, so one may miss what another refers to.
func (p *Provider) completeRecord(ctx context.Context, r *record) (err error) {
	if r.template == nil {
		if r.template, err = p.fetchTemplate(ctx, currentTemplate(r.mig)); err != nil {
			return err
		}
	}
	if attached := ptr.Deref(r.mig.Status).Autoscaler; r.scaler == nil && attached != "" {
		r.scaler, err = p.getScaler(ctx, p.resource(kindAutoscaler, attached))
	}
	return err
}

// Refresh reads one MIG with its autoscaler, its machines and its load balancers' verdicts.
func (p *Provider) Refresh(ctx context.Context, unit cloud.Resource) (*cloud.Unit, error) {
	services, err := p.balancers.List(ctx)
	if err != nil {
		return nil, err
	}
	mig, err := p.migs().Get(ctx, unit)
	if mig == nil || err != nil {
		return nil, err
	}
	r := &record{mig: mig, services: p.balancers.Having(services, unit), template: p.knownTemplate(currentTemplate(mig))}
	if err := p.completeRecord(ctx, r); err != nil {
		return nil, err
	}
	if r.scaler == nil {
		// A new autoscaler exists before its MIG points to it.
		named, err := p.getScaler(ctx, withKind(unit, kindAutoscaler))
		if err != nil {
			return nil, err
		}
		p.rememberScaler(withKind(unit, kindAutoscaler), named)
		if named != nil && p.resource(kindMIG, named.Target) == unit {
			r.scaler = named
		}
	}
	u := p.unitOf(r)
	if err := p.inspect(ctx, u); err != nil {
		return nil, err
	}
	return u, p.balancers.judge(ctx, u)
}

func (p *Provider) fetchTemplate(ctx context.Context, link string) (*template, error) {
	found, err := p.getTemplate(ctx, p.link(link))
	if err != nil || found == nil {
		return nil, err
	}
	p.mu.Lock()
	defer p.mu.Unlock()
	return p.addTemplate(parseTemplate(found)), nil
}

func (p *Provider) rememberScalers(scalers []*compute.Autoscaler) (byTarget map[cloud.Resource]*compute.Autoscaler) {
	p.mu.Lock()
	defer p.mu.Unlock()
	p.scalers, byTarget = map[cloud.Resource]*compute.Autoscaler{}, map[cloud.Resource]*compute.Autoscaler{}
	for _, s := range scalers {
		p.scalers[p.resource(kindAutoscaler, s.SelfLink)] = s
		byTarget[p.resource(kindMIG, s.Target)] = s
	}
	return byTarget
}

func (p *Provider) rememberScaler(at cloud.Resource, s *compute.Autoscaler) {
	p.mu.Lock()
	defer p.mu.Unlock()
	p.scalers[at] = s
}

func (p *Provider) rememberSiblings(units []*cloud.Unit) {
	p.mu.Lock()
	defer p.mu.Unlock()
	p.siblings = map[string][]*cloud.Unit{}
	for _, u := range units {
		if group := p.owner.GroupOf(u); group != "" {
			p.siblings[group] = append(p.siblings[group], u)
		}
	}
}

// baseOf returns the template that a group's new unit would start from.
func (p *Provider) baseOf(g *fleet.Group) *template {
	p.mu.Lock()
	defer p.mu.Unlock()
	return p.descentOf(g, nil).base
}

// dependencies lists the fleet's marked templates and autoscalers.
func (p *Provider) dependencies(scalers []*compute.Autoscaler) []cloud.Dependency {
	p.mu.Lock()
	defer p.mu.Unlock()
	var supports []cloud.Dependency
	for group, templates := range p.byGroup {
		for _, t := range templates {
			supports = append(supports, cloud.Dependency{Resource: t.resource(), Group: group})
		}
	}
	for _, s := range scalers {
		if mark := markOf(s.Name, s.Description); mark.Fleet == p.fleet.Name {
			supports = append(supports, cloud.Dependency{Resource: p.resource(kindAutoscaler, s.SelfLink), Group: mark.Group})
		}
	}
	return supports
}

func missingTemplateError(u *cloud.Unit) error {
	return fmt.Errorf("the template of %s, %s, cannot be read", u.Resource, currentTemplate(recordOf(u).mig))
}
