package gce

import (
	"cmp"
	"crypto/sha256"
	"encoding/hex"
	"fmt"
	"slices"
	"strings"
	"sync"

	"google.golang.org/api/compute/v1"

	"github.com/drover-project/drover/internal/cloud"
	"github.com/drover-project/drover/internal/cloud/doc"
	"github.com/drover-project/drover/internal/cloud/google"
	"github.com/drover-project/drover/internal/fleet"
	"github.com/drover-project/drover/internal/layout"
)

// template is an instance template that exists or is about to. A nil template
// reads as an empty one.
type template struct {
	*compute.InstanceTemplate
	// group is set if the template bears this fleet's mark.
	group string
	// family is what the image was pinned from.
	family string
	// inherited means that it descends from an adopted unit's, and lacks drover's defaults.
	inherited bool
	claims    doc.Claims
	document  func() *doc.Node
}

func (p *Provider) newTemplate(t *compute.InstanceTemplate) *template {
	out := &template{InstanceTemplate: t, document: sync.OnceValue(func() *doc.Node { return documentOf(t.Properties) })}
	// The name is in the mark because the console copies descriptions: a copy is not drover's.
	if field := func(key string) string { return cloud.MarkField(t.Description, key) }; field("name") == t.Name {
		out.family, out.inherited, out.claims = field("family"), field("origin") == "adopted", doc.ParseClaims(field("claims"))
		if field("fleet") == p.fleet.Name && field("region") == p.region {
			out.group = field("group")
		}
	}
	return out
}

func (t *template) resource() cloud.Resource { return cloud.Resource{Kind: kindTemplate, Name: t.Name} }

func (t *template) properties() *doc.Node {
	if t == nil {
		return nil
	}
	return t.document()
}

func (t *template) image() string {
	return t.properties().Get("disks", "0", "initializeParams", "sourceImage").String()
}

// takesDefaults reports whether drover's defaults apply to what is derived from
// the template. A group that adopts takes what the file leaves out from its units.
func (t *template) takesDefaults(g *fleet.Group) bool {
	return t == nil || len(g.Adopt) == 0 || t.group == g.Name && !t.inherited
}

// overlay lays a group's wanted document over the template. What another group
// once claimed is not this one's to remove.
func (t *template) overlay(group string, wanted *doc.Node) doc.Result {
	var claims doc.Claims
	if t != nil && t.group == group {
		claims = t.claims
	}
	result := doc.Overlay(t.properties(), wanted, claims, spelling)
	// Either of a NIC's network and subnetwork may be inferred, so giving up one changes nothing.
	result.Differences = slices.DeleteFunc(result.Differences, func(d doc.Difference) bool {
		var nic int
		_, err := fmt.Sscanf(d.Path, "networkInterfaces[%d].network", &nic)
		return err == nil && d.To == "" && strings.HasSuffix(d.Path, ".network") &&
			result.Merged.Get("networkInterfaces", fmt.Sprint(nic), "subnetwork") != nil
	})
	return result
}

var spelling = doc.Rules{OmitsZeros: true, Same: func(path, live, wanted string) bool {
	return !strings.HasPrefix(path, "metadata.") && google.SameLink(live, wanted)
}}

func (p *Provider) rememberTemplates(templates []*compute.InstanceTemplate) {
	slices.SortFunc(templates, func(a, b *compute.InstanceTemplate) int { return strings.Compare(a.Name, b.Name) })
	p.mu.Lock()
	defer p.mu.Unlock()
	clear(p.templates)
	clear(p.byGroup)
	for _, t := range templates {
		p.addTemplate(t)
	}
}

// addTemplate is called with p.mu held.
func (p *Provider) addTemplate(found *compute.InstanceTemplate) *template {
	link := p.link(found.SelfLink)
	if p.templates[link] == nil {
		t := p.newTemplate(found)
		if p.templates[link] = t; t.group != "" && link.Scope == "global" {
			p.byGroup[t.group] = append(p.byGroup[t.group], t)
		}
	}
	return p.templates[link]
}

func (p *Provider) forgetTemplate(t *template) {
	p.mu.Lock()
	defer p.mu.Unlock()
	delete(p.templates, p.link(t.SelfLink))
	p.byGroup[t.group] = slices.DeleteFunc(p.byGroup[t.group], func(other *template) bool { return other.Name == t.Name })
}

func (p *Provider) knownTemplate(link string) *template {
	p.mu.Lock()
	defer p.mu.Unlock()
	return p.templates[p.link(link)]
}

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
// from a sibling's. So a pinned image and settings that drover does not model
// carry over, and a template that already fits is not made again.
func (p *Provider) planTemplate(want *layout.Unit, have *cloud.Unit) (templatePlan, error) {
	p.mu.Lock()
	defer p.mu.Unlock()
	g, base := want.Group, recordOf(have).template
	if have == nil {
		base = p.siblings[g.Name]
	} else if base == nil {
		return templatePlan{}, missingTemplateError(have)
	}
	image, err := p.pinImage(g, base)
	if err != nil {
		return templatePlan{}, err
	}
	defaults := base.takesDefaults(g)
	wanted := builder{unit: want, options: g.GCE, live: base.properties(), defaults: defaults}.properties(image.image)
	result := base.overlay(g.Name, wanted)
	plan := templatePlan{template: base, differences: result.Differences, warning: image.warning}
	if base != nil && len(result.Differences) == 0 {
		return plan, nil
	}
	if result.Merged.Get("machineType") == nil {
		return plan, fmt.Errorf("%s: machineTypes is needed to make machines", g.Source)
	}
	if boot := result.Merged.Get("disks", "0"); boot.Get("source") == nil && boot.Get("initializeParams", "sourceSnapshot") == nil &&
		boot.Get("initializeParams", "sourceImage") == nil {
		return plan, fmt.Errorf("%s: image is needed to make machines", g.Source)
	}
	for _, t := range p.byGroup[g.Name] {
		if t.takesDefaults(g) == defaults && len(t.overlay(g.Name, wanted).Differences) == 0 && len(doc.Overlay(t.properties(), result.Merged, nil, spelling).Differences) == 0 {
			plan.template = t
			return plan, nil
		}
	}
	plan.template, err = p.draftTemplate(g.Name, result, image.family, either(defaults, "new", "adopted"))
	plan.missing = err == nil && p.templates[p.link(plan.SelfLink)] == nil
	return plan, err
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
