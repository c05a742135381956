package gce

import (
	"cmp"
	"crypto/sha256"
	"encoding/hex"
	"fmt"
	"slices"

	"google.golang.org/api/compute/v1"

	"github.com/drover-project/drover/internal/cloud"
	"github.com/drover-project/drover/internal/cloud/doc"
	"github.com/drover-project/drover/internal/cloud/google"
	"github.com/drover-project/drover/internal/layout"
	"github.com/drover-project/drover/internal/ptr"
)

// templatePlan is the template that a unit should have.
type templatePlan struct {
	*template
	// missing means that it has yet to be made.
	missing bool
	// differences are from the template that it was derived from.
	differences []doc.Difference
	warning     string
}

// planTemplate derives a unit's template from the one it has, or a new unit's
// from its predecessor's or a sibling's. So a pinned image and settings that drover
// does not model carry over, and a template that already fits is not made again.
func (p *Provider) planTemplate(want *layout.Unit, have *cloud.Unit, predecessors []*cloud.Unit) (templatePlan, error) {
	p.mu.Lock()
	defer p.mu.Unlock()
	g, source := want.Group, have
	succeeds := have == nil && len(predecessors) > 0
	if succeeds {
		source = predecessors[0]
	}
	base := recordOf(source).template
	if source == nil {
		base = p.siblings[g.Name]
	} else if base == nil {
		return templatePlan{}, missingTemplateError(source)
	}
	// A file that is rolled back finds the template and the image that machines still run.
	earlier, pinned := p.templatesInUse(have), base
	if i := slices.IndexFunc(earlier, func(t *template) bool { return p.pinnedFrom(t, imageLink(g)) }); i >= 0 && !p.pinnedFrom(base, imageLink(g)) {
		pinned = earlier[i]
	}
	image, err := p.pinImage(g, pinned)
	if err != nil {
		return templatePlan{}, err
	}
	defaults := base.takesDefaults(g)
	liveTypes := settingsOf(recordOf(source).mig).machineTypes
	wanted := builder{unit: want, options: g.GCE, live: base.properties(), liveTypes: liveTypes, defaults: defaults}.properties(image.image)
	result := base.overlay(g.Name, wanted)
	plan := templatePlan{template: base, differences: result.Differences, warning: image.warning}
	// A successor must not rely on a template that its owner may delete with the predecessor.
	if base != nil && len(result.Differences) == 0 && (!succeeds || base.group == g.Name) {
		return plan, nil
	}
	if result.Merged.Get("machineType") == nil {
		return plan, fmt.Errorf("%s: machineTypes is needed to make machines", g.Source)
	}
	if boot := result.Merged.Get("disks", "0"); boot.Get("source") == nil && boot.Get("initializeParams", "sourceSnapshot") == nil &&
		boot.Get("initializeParams", "sourceImage") == nil {
		return plan, fmt.Errorf("%s: image is needed to make machines", g.Source)
	}
	for _, t := range slices.Concat(earlier, p.byGroup[g.Name]) {
		if t.takesDefaults(g) == defaults && len(t.overlay(g.Name, wanted).Differences) == 0 && len(doc.Overlay(t.properties(), result.Merged, nil, spelling).Differences) == 0 {
			plan.template = t
			return plan, nil
		}
	}
	plan.template, err = p.draftTemplate(g.Name, result, image.family, either(defaults, "new", "adopted"))
	plan.missing = err == nil && p.templates[p.link(plan.SelfLink)] == nil
	return plan, err
}

// templatesInUse returns those that a unit's machines were made from. The caller holds p.mu.
func (p *Provider) templatesInUse(u *cloud.Unit) []*template {
	var links []string
	for _, m := range recordOf(u).machines {
		links = append(links, ptr.Deref(m.Version).InstanceTemplate)
	}
	var used []*template
	for _, link := range slices.Compact(slices.Sorted(slices.Values(links))) {
		if t := p.templates[p.link(link)]; t != nil {
			used = append(used, t)
		}
	}
	return used
}

// maxDescription is Compute's limit.
const maxDescription = 2048

// draftTemplate names a template by its content, so that racing runs collide
// rather than make two.
func (p *Provider) draftTemplate(group string, content doc.Result, family, origin string) (*template, error) {
	properties, err := propertiesOf(content.Merged)
	if err != nil {
		return nil, err
	}
	mark := fmt.Sprintf("%s fleet=%s group=%s region=%s origin=%s", cloud.MarkVersion, p.fleet.Name, group, p.region, origin)
	sum := sha256.Sum256(append([]byte(mark), content.Merged.JSON()...))
	suffix := "-" + hex.EncodeToString(sum[:5])
	name := layout.Fit(p.fleet.Name+"-"+group, 63-len(suffix)) + suffix
	description := fmt.Sprintf("%s name=%s family=%s claims=%s", mark, name, cmp.Or(family, "none"), content.Claims)
	if len(description) > maxDescription {
		return nil, fmt.Errorf("its template has %d settings, more than drover can keep track of; drop some tags, metadata or raw fields", len(content.Claims))
	}
	self := google.Link{Project: p.project, Scope: "global", Kind: "instanceTemplates", Name: name}
	return p.newTemplate(&compute.InstanceTemplate{Name: name, Description: description, Properties: properties, SelfLink: self.String()}), nil
}
