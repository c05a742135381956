package gce

import (
	"context"

	"google.golang.org/api/compute/v1"

	"github.com/drover-project/drover/internal/cloud"
	"github.com/drover-project/drover/internal/cloud/google"
	"github.com/drover-project/drover/internal/fleet"
	"github.com/drover-project/drover/internal/ptr"
	"github.com/drover-project/drover/internal/slicesx"
)

// This file hides that Compute has one service for zonal resources and another
// for regional ones.

type mutation = google.Mutation

func (p *Provider) mutate(ctx context.Context, what string, send mutation) error {
	return p.migs().Mutate(ctx, what, send)
}

func (p *Provider) migs() google.MIGs {
	return google.MIGs{API: p.api, Pace: p.options.Pace, Project: p.project, Region: p.region, Outage: &p.outage, Reads: p.batches.migs, Operations: p.batches.operations}
}

// batches combine the reads of a run that works on many units at once.
type batches struct {
	migs       *google.Batches[compute.InstanceGroupManager]
	scalers    *google.Batches[compute.Autoscaler]
	templates  *google.Batches[compute.InstanceTemplate]
	operations *google.Batches[compute.Operation]
}

// batchesFor turns batching off for a small fleet, where it would only delay the reads.
func batchesFor(f *fleet.Fleet) batches {
	const manyGroups = 10
	if len(f.Groups) < manyGroups {
		return batches{}
	}
	return batches{
		migs: &google.Batches[compute.InstanceGroupManager]{}, scalers: &google.Batches[compute.Autoscaler]{},
		templates: &google.Batches[compute.InstanceTemplate]{}, operations: &google.Batches[compute.Operation]{},
	}
}

func (p *Provider) getScaler(ctx context.Context, r cloud.Resource) (*compute.Autoscaler, error) {
	type scaler = compute.Autoscaler
	alone := func() (*scaler, error) {
		return google.Find(ctx, p.options.Pace, r.String(), google.InScope(r, p.api.Autoscalers.Get(p.project, r.Zone, r.Name), p.api.RegionAutoscalers.Get(p.project, p.region, r.Name)))
	}
	return p.batches.scalers.Get(ctx, p.options.Pace, "the autoscalers of "+p.scope(r), r.Name, alone, func(ctx context.Context, filter string) (map[string]*scaler, error) {
		name := func(s *scaler) string { return s.Name }
		if r.Zone != "" {
			return google.ByName(ctx, p.api.Autoscalers.List(p.project, r.Zone).Filter(filter), func(l *compute.AutoscalerList) []*scaler { return l.Items }, name)
		}
		return google.ByName(ctx, p.api.RegionAutoscalers.List(p.project, p.region).Filter(filter), func(l *compute.RegionAutoscalerList) []*scaler { return l.Items }, name)
	})
}

func (p *Provider) getTemplate(ctx context.Context, link google.Link) (*compute.InstanceTemplate, error) {
	type template = compute.InstanceTemplate
	what := kindTemplate + "/" + link.Name
	if link.Scope != "global" {
		return google.Find(ctx, p.options.Pace, what, google.Sender(p.api.RegionInstanceTemplates.Get(p.project, p.region, link.Name)))
	}
	alone := func() (*template, error) {
		return google.Find(ctx, p.options.Pace, what, google.Sender(p.api.InstanceTemplates.Get(p.project, link.Name)))
	}
	found, err := p.batches.templates.Get(ctx, p.options.Pace, "the templates", link.Name, alone, func(ctx context.Context, filter string) (map[string]*template, error) {
		return google.ByName(ctx, p.api.InstanceTemplates.List(p.project).Filter(filter),
			func(l *compute.InstanceTemplateList) []*template { return l.Items }, func(t *template) string { return t.Name })
	})
	if found == nil && err == nil {
		return alone() // a list may not show a new template yet
	}
	return found, err
}

func (p *Provider) listScalers(ctx context.Context) ([]*compute.Autoscaler, error) {
	return google.ListAll(ctx, p.options.Pace, "list autoscalers", p.region, func(ctx context.Context, token string) (page google.Page[*compute.Autoscaler], _ error) {
		list, err := p.api.Autoscalers.AggregatedList(p.project).Context(ctx).Do(google.PageToken(token)...)
		if err != nil {
			return page, err
		}
		page.Next, page.Unreachables, page.Warning = list.NextPageToken, list.Unreachables, ptr.Deref(list.Warning).Code
		for scope, part := range list.Items {
			page.Add(scope, part.Autoscalers, ptr.Deref(part.Warning).Code)
		}
		return page, nil
	})
}

func (p *Provider) listTemplates(ctx context.Context, purpose cloud.Purpose) ([]*template, error) {
	return google.ListAll(ctx, p.options.Pace, "list templates", p.region, func(ctx context.Context, token string) (page google.Page[*template], _ error) {
		list, err := p.api.InstanceTemplates.AggregatedList(p.project).Context(ctx).Do(google.PageToken(token)...)
		if err != nil {
			return page, err
		}
		page.Next, page.Warning = list.NextPageToken, ptr.Deref(list.Warning).Code
		for scope, part := range list.Items {
			page.Add(scope, slicesx.Map(part.InstanceTemplates, parseTemplate), ptr.Deref(part.Warning).Code)
		}
		// The planner needs the documents of the fleet's templates. Make them now, while other pages are on their way.
		for _, t := range page.Items {
			if purpose == cloud.ForPlan && p.hasMarked(t) {
				t.properties()
			}
		}
		return page, nil
	})
}

func (p *Provider) listConfigs(ctx context.Context, r cloud.Resource) ([]*compute.PerInstanceConfig, error) {
	return google.ListAll(ctx, p.options.Pace, "list the per-instance configurations of "+r.String(), p.region, func(ctx context.Context, token string) (page google.Page[*compute.PerInstanceConfig], _ error) {
		if r.Zone != "" {
			list, err := p.api.InstanceGroupManagers.ListPerInstanceConfigs(p.project, r.Zone, r.Name).Context(ctx).Do(google.PageToken(token)...)
			page.Items, page.Next = ptr.Deref(list).Items, ptr.Deref(list).NextPageToken
			return page, err
		}
		list, err := p.api.RegionInstanceGroupManagers.ListPerInstanceConfigs(p.project, p.region, r.Name).Context(ctx).Do(google.PageToken(token)...)
		page.Items, page.Next = ptr.Deref(list).Items, ptr.Deref(list).NextPageToken
		return page, err
	})
}

func (p *Provider) deleteConfigs(r cloud.Resource, names []string) mutation {
	zonal := &compute.InstanceGroupManagersDeletePerInstanceConfigsReq{Names: names}
	regional := &compute.RegionInstanceGroupManagerDeleteInstanceConfigReq{Names: names}
	return google.InScope(r,
		p.api.InstanceGroupManagers.DeletePerInstanceConfigs(p.project, r.Zone, r.Name, zonal),
		p.api.RegionInstanceGroupManagers.DeletePerInstanceConfigs(p.project, p.region, r.Name, regional))
}

func (p *Provider) insertMIG(r cloud.Resource, body *compute.InstanceGroupManager, id string) mutation {
	return google.InScope(r,
		p.api.InstanceGroupManagers.Insert(p.project, r.Zone, body).RequestId(id),
		p.api.RegionInstanceGroupManagers.Insert(p.project, p.region, body).RequestId(id))
}

func (p *Provider) patchMIG(r cloud.Resource, body *compute.InstanceGroupManager, id string) mutation {
	return google.InScope(r,
		p.api.InstanceGroupManagers.Patch(p.project, r.Zone, r.Name, body).RequestId(id),
		p.api.RegionInstanceGroupManagers.Patch(p.project, p.region, r.Name, body).RequestId(id))
}

func (p *Provider) resizeMIG(r cloud.Resource, size int64, id string) mutation {
	return google.InScope(r,
		p.api.InstanceGroupManagers.Resize(p.project, r.Zone, r.Name, size).RequestId(id),
		p.api.RegionInstanceGroupManagers.Resize(p.project, p.region, r.Name, size).RequestId(id))
}

func (p *Provider) recreateMachines(r cloud.Resource, links []string, id string) mutation {
	zonal := &compute.InstanceGroupManagersRecreateInstancesRequest{Instances: links}
	regional := &compute.RegionInstanceGroupManagersRecreateRequest{Instances: links}
	return google.InScope(r,
		p.api.InstanceGroupManagers.RecreateInstances(p.project, r.Zone, r.Name, zonal).RequestId(id),
		p.api.RegionInstanceGroupManagers.RecreateInstances(p.project, p.region, r.Name, regional).RequestId(id))
}

func (p *Provider) deleteMIG(r cloud.Resource, id string) mutation {
	return google.InScope(r,
		p.api.InstanceGroupManagers.Delete(p.project, r.Zone, r.Name).RequestId(id),
		p.api.RegionInstanceGroupManagers.Delete(p.project, p.region, r.Name).RequestId(id))
}

func (p *Provider) insertScaler(r cloud.Resource, body *compute.Autoscaler, id string) mutation {
	return google.InScope(r,
		p.api.Autoscalers.Insert(p.project, r.Zone, body).RequestId(id),
		p.api.RegionAutoscalers.Insert(p.project, p.region, body).RequestId(id))
}

func (p *Provider) patchScaler(r cloud.Resource, body *compute.Autoscaler, id string) mutation {
	return google.InScope(r,
		p.api.Autoscalers.Patch(p.project, r.Zone, body).Autoscaler(r.Name).RequestId(id),
		p.api.RegionAutoscalers.Patch(p.project, p.region, body).Autoscaler(r.Name).RequestId(id))
}

func (p *Provider) deleteScaler(r cloud.Resource, id string) mutation {
	return google.InScope(r,
		p.api.Autoscalers.Delete(p.project, r.Zone, r.Name).RequestId(id),
		p.api.RegionAutoscalers.Delete(p.project, p.region, r.Name).RequestId(id))
}
