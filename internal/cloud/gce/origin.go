package gce

import (
	"cmp"
	"context"
	"path"
	"slices"
	"strings"

	"google.golang.org/api/compute/v1"

	"github.com/drover-project/drover/internal/cloud"
	"github.com/drover-project/drover/internal/cloud/google"
	"github.com/drover-project/drover/internal/fleet"
	"github.com/drover-project/drover/internal/layout"
	"github.com/drover-project/drover/internal/slicesx"
)

// descent holds the templates that a unit's next template is derived from.
type descent struct {
	// base is the template that the file is laid over. Unless lostOwn is set, it is never one that was put on drover's unit by hand.
	base *template
	// from names the template that the unit or its ancestor was adopted with. origin is that template, if it still exists.
	from   string
	origin *template
	// stranger is the template that someone put on the unit by hand, if any.
	stranger *template
	// lostOwn means that base is a template that was set by hand, because the unit's own template no longer exists.
	lostOwn bool
}

// descentOf returns a unit's descent. For a new unit, pass nil to get the descent of the group's first unit. The caller holds p.mu.
func (p *Provider) descentOf(g *fleet.Group, u *cloud.Unit) descent {
	if u == nil {
		u = &cloud.Unit{}
		if siblings := p.siblings[g.Name]; len(siblings) > 0 {
			u = siblings[0]
		}
	}
	r := recordOf(u)
	d := descent{base: r.template}
	if r.template != nil && !p.mayRun(g, u, r.template) {
		d.base, d.stranger = p.lastOwnTemplate(g, u), r.template
		// The file alone does not fully describe a unit that descends from an adopted one, so the hand-set template must serve as the
		// base.
		if d.lostOwn = d.base == nil && descendsFromAdopted(markTextOf(r.mig)); d.lostOwn {
			d.base, d.stranger = r.template, nil
		}
	} else if r.mig != nil {
		for _, version := range r.mig.Versions {
			if t := p.templates[p.link(version.InstanceTemplate)]; t != nil && !p.mayRun(g, u, t) {
				d.stranger = t
			}
		}
	}
	switch {
	case d.base == nil:
	case d.base.group != g.Name:
		d.from, d.origin = p.shortLink(d.base.SelfLink), d.base
	case d.base.from != "":
		// A template that is newer than base cannot be its origin. It only reuses the name.
		if d.from, d.origin = d.base.from, p.templates[p.link(d.base.from)]; d.origin.isNewerThan(d.base) {
			d.origin = nil
		}
	}
	return d
}

// mayRun reports whether a template on the unit is legitimate, and not a hand edit.
// That is so if drover made it for the group, or if the group was adopted with it.
func (p *Provider) mayRun(g *fleet.Group, u *cloud.Unit, t *template) bool {
	switch {
	case t.group == g.Name, !u.IsMarkedFor(g):
		return true
	case u.WasAdopted:
		return p.adoptedWith(u) == t
	}
	// A unit that drover added to an adopted group may use the template of an adopted sibling.
	return slices.ContainsFunc(p.siblings[g.Name], func(other *cloud.Unit) bool {
		return p.adoptedWith(other) == t || !other.IsMarkedFor(g) && recordOf(other).template == t
	})
}

// adoptedWith returns the template that a MIG had when it was given its mark.
func (p *Provider) adoptedWith(u *cloud.Unit) *template {
	if !u.WasAdopted {
		return nil
	}
	return p.templates[p.link(cloud.MarkField(markTextOf(recordOf(u).mig), "template"))]
}

// lastOwnTemplate returns the template that a unit most likely had before a hand edit, or nil.
// It prefers one that the unit's machines run, then one that a sibling has, then the group's newest.
func (p *Provider) lastOwnTemplate(g *fleet.Group, u *cloud.Unit) *template {
	newestFirst := func(a, b *template) int { return strings.Compare(b.CreationTimestamp, a.CreationTimestamp) }
	candidates := slices.Concat(
		slices.SortedStableFunc(slices.Values(p.templatesInUse(u)), newestFirst),
		slicesx.Map(p.siblings[g.Name], func(sibling *cloud.Unit) *template { return recordOf(sibling).template }),
		slices.SortedStableFunc(slices.Values(p.byGroup[g.Name]), newestFirst),
		[]*template{p.adoptedWith(u)})
	// The adopted units of a group may differ, so each accepts only the templates that descend from its own original.
	isOfItsLine := func(t *template) bool {
		return !u.WasAdopted || t.group != g.Name || t.from == cloud.MarkField(markTextOf(recordOf(u).mig), "template")
	}
	if i := slices.IndexFunc(candidates, func(t *template) bool { return t != nil && p.mayRun(g, u, t) && isOfItsLine(t) }); i >= 0 {
		return candidates[i]
	}
	return nil
}

// shortLink returns a link without its project.
func (p *Provider) shortLink(text string) string {
	link := p.link(text)
	return path.Join(link.Scope, link.Kind, link.Name)
}

// markTextOf returns the text that holds a MIG's mark, if it has one.
func markTextOf(mig *compute.InstanceGroupManager) string {
	return cmp.Or(google.MarkNote.In(mig.NamedPorts), mig.Description)
}

// markEdits returns the edit that marks an adopted MIG, if --mark-adopted asks for one.
func (p *Provider) markEdits(want *layout.Unit, have *cloud.Unit) []cloud.Edit {
	if !p.options.MarkAdopted || have == nil || have.IsMarkedFor(want.Group) {
		return nil
	}
	return []cloud.Edit{cloud.MarkEdit(withKind(have.Resource, google.KindNote), want)}
}

func (p *Provider) writeNote(ctx context.Context, what string, job cloud.Job, plan unitPlan) error {
	read := recordOf(job.Have).mig.NamedPorts
	ports := google.OriginalsNote.With(read, google.OriginalsFor(job.Edit, plan.originals))
	if job.Edit.Part == cloud.PartMark {
		ports = google.MarkNote.With(read, markText(job.Want, job.Have.Name, true)+" template="+plan.template.descent.from)
	}
	return p.migs().SetNamedPorts(ctx, what, job.Have.Resource, read, ports)
}
