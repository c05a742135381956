package gce

import (
	"fmt"
	"slices"
	"strings"
	"sync"

	"google.golang.org/api/compute/v1"

	"github.com/drover-project/drover/internal/cloud"
	"github.com/drover-project/drover/internal/cloud/doc"
	"github.com/drover-project/drover/internal/cloud/google"
	"github.com/drover-project/drover/internal/fleet"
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
// the template. A group that adopts takes what the file leaves out from its units,
// and what descends from those goes on doing so once they have gone.
func (t *template) takesDefaults(g *fleet.Group) bool {
	return t == nil || !t.inherited && (len(g.Adopt) == 0 || t.group == g.Name)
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
	// What was inferred from the old one of the two does not go with the new.
	for _, d := range result.Differences {
		for given, inferred := range map[string]string{"network": "subnetwork", "subnetwork": "network"} {
			for i, nic := range result.Merged.Get("networkInterfaces").Elements() {
				if d.To != "" && d.Path == fmt.Sprintf("networkInterfaces[%d].%s", i, given) && wanted.Get("networkInterfaces", fmt.Sprint(i), inferred) == nil {
					nic.Remove(inferred)
				}
			}
		}
	}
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
