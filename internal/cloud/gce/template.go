package gce

import (
	"fmt"
	"slices"
	"strings"
	"sync"
	"time"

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
	// markedFor is what the mark says, whichever fleet wrote it.
	markedFor struct{ fleet, region, group string }
	// family is what the image was pinned from, and previous the image that the last upgrade replaced.
	family, previous string
	// from names the adopted template that this one descends from, if any.
	from string
	// inherited means that the template descends from an adopted unit's template, and so lacks drover's defaults.
	inherited bool
	claims    doc.Claims
	document  func() *doc.Node
}

// parseTemplate reads a template's mark. The result is the same for every fleet, so fleets may share it; see seenByFleet.
func parseTemplate(t *compute.InstanceTemplate) *template {
	out := &template{InstanceTemplate: t, document: sync.OnceValue(func() *doc.Node { return documentOf(t.Properties) })}
	// The mark includes the template's name, because the console copies descriptions and a copy is not drover's.
	if field := func(key string) string { return cloud.MarkField(t.Description, key) }; field("name") == t.Name {
		out.family, out.inherited, out.claims = field("family"), field("origin") == "adopted", doc.ParseClaims(field("claims"))
		out.previous, out.from = field("previous"), field("from")
		out.markedFor.fleet, out.markedFor.region, out.markedFor.group = field("fleet"), field("region"), field("group")
	}
	return out
}

// seenByFleet returns a copy of a template whose group is set for this fleet.
func (p *Provider) seenByFleet(t *template) *template {
	own := *t
	if own.group = ""; p.hasMarked(t) {
		own.group = t.markedFor.group
	}
	return &own
}

func (p *Provider) hasMarked(t *template) bool {
	return t.markedFor.fleet == p.fleet.Name && t.markedFor.region == p.region
}

func (t *template) resource() cloud.Resource { return cloud.Resource{Kind: kindTemplate, Name: t.Name} }

func (t *template) properties() *doc.Node {
	if t == nil {
		return nil
	}
	return t.document()
}

// isNewerThan is false if either is nil.
func (t *template) isNewerThan(other *template) bool {
	if t == nil || other == nil {
		return false
	}
	made, _ := time.Parse(time.RFC3339, t.CreationTimestamp) // it comes from the server
	otherMade, _ := time.Parse(time.RFC3339, other.CreationTimestamp)
	return made.After(otherMade)
}

func (t *template) image() string {
	return t.properties().Get("disks", "0", "initializeParams", "sourceImage").String()
}

// takesDefaults reports whether drover's defaults apply to a template that is derived from this one.
// They do not apply in a group that adopts units: there the adopted template supplies what the file leaves out.
// That stays so for its descendants, even after the adopted units have gone.
func (t *template) takesDefaults(g *fleet.Group) bool {
	return t == nil || !t.inherited && t.group == g.Name
}

// claimsOf returns the template's claims, or nil if drover did not make it for this group.
func (t *template) claimsOf(group string) doc.Claims {
	if t == nil || t.group != group {
		return nil
	}
	return t.claims
}

// overlay lays a group's wanted document over the template, which descends from origin if that is not nil.
func (t *template) overlay(group string, wanted *doc.Node, origin *template) doc.Result {
	result := doc.Derive(t.properties(), wanted, origin.properties(), t.claimsOf(group), spelling)
	result.Differences = withoutInferred(result.Differences, result.Merged)
	// Compute infers a NIC's network from its subnetwork, or the reverse. When the file changes one, drop the old value of the other.
	for i, nic := range result.Merged.Get("networkInterfaces").Elements() {
		changes := func(field string) bool {
			return slices.ContainsFunc(result.Differences, func(d doc.Difference) bool {
				return d.To != "" && d.Path == fmt.Sprintf("networkInterfaces[%d].%s", i, field)
			})
		}
		for given, inferred := range map[string]string{"network": "subnetwork", "subnetwork": "network"} {
			if changes(given) && !changes(inferred) && wanted.Get("networkInterfaces", fmt.Sprint(i), inferred) == nil {
				nic.Remove(inferred)
			}
		}
	}
	return result
}

// withoutInferred drops the removal of a NIC's network if the NIC has a subnetwork. Compute infers the network, so nothing changes.
func withoutInferred(differences []doc.Difference, to *doc.Node) []doc.Difference {
	return slices.DeleteFunc(differences, func(d doc.Difference) bool {
		var nic int
		_, err := fmt.Sscanf(d.Path, "networkInterfaces[%d].network", &nic)
		return err == nil && d.To == "" && strings.HasSuffix(d.Path, ".network") && to.Get("networkInterfaces", fmt.Sprint(nic), "subnetwork") != nil
	})
}

var spelling = doc.Rules{OmitsZeros: true, Same: func(path, live, wanted string) bool {
	return !strings.HasPrefix(path, "metadata.") && google.SameLink(live, wanted)
}}

func (p *Provider) rememberTemplates(templates []*template) {
	slices.SortFunc(templates, func(a, b *template) int { return strings.Compare(a.Name, b.Name) })
	p.mu.Lock()
	defer p.mu.Unlock()
	clear(p.templates)
	clear(p.byGroup)
	for _, t := range templates {
		p.addTemplate(t)
	}
}

// addTemplate is called with p.mu held.
func (p *Provider) addTemplate(found *template) *template {
	link := p.link(found.SelfLink)
	if p.templates[link] == nil {
		t := p.seenByFleet(found)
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
	p.mu.RLock()
	defer p.mu.RUnlock()
	return p.templates[p.link(link)]
}
