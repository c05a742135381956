package gce

import (
	"cmp"
	"crypto/sha256"
	"encoding/hex"
	"fmt"
	"path"
	"slices"
	"strings"

	"google.golang.org/api/compute/v1"

	"github.com/drover-project/drover/internal/cloud"
	"github.com/drover-project/drover/internal/cloud/doc"
	"github.com/drover-project/drover/internal/cloud/google"
	"github.com/drover-project/drover/internal/fleet"
	"github.com/drover-project/drover/internal/layout"
	"github.com/drover-project/drover/internal/osimage"
	"github.com/drover-project/drover/internal/ptr"
	"github.com/drover-project/drover/internal/slicesx"
)

// templatePlan is the template that a unit should have.
type templatePlan struct {
	*template
	descent
	// missing means that the template must still be created.
	missing bool
	// differences are the changes from the template that this one replaces.
	differences []doc.Difference
	warnings    []string
}

// planTemplate derives a unit's next template from its current one.
// A new unit starts from the template of its predecessor or of a sibling.
// That way the pinned image and the settings that drover does not model carry over, and an existing template that fits is reused.
func (p *Provider) planTemplate(want *layout.Unit, have *cloud.Unit, predecessors []*cloud.Unit) (templatePlan, error) {
	p.mu.RLock()
	defer p.mu.RUnlock()
	g, source := want.Group, have
	if have == nil && len(predecessors) > 0 {
		source = predecessors[0]
	}
	if source != nil && recordOf(source).template == nil {
		return templatePlan{}, missingTemplateError(source)
	}
	plan := templatePlan{descent: p.descentOf(g, source)}
	image, err := p.pinImage(g, p.pinnedBy(g, plan.descent, have))
	if err != nil {
		return plan, err
	}
	// In an adopted group, the settings that the file leaves out come from the template that the group was adopted with.
	build := builder{
		unit: want, options: g.GCE, defaults: plan.base.takesDefaults(g),
		live: cmp.Or(plan.origin, plan.base).properties(), liveTypes: settingsOf(recordOf(source).mig).machineTypes,
	}
	wanted := build.properties(image.image)
	result := plan.base.overlay(g.Name, wanted, plan.origin)
	plan.warnings = []string{image.warning}
	// An existing Windows unit may have metadata that was written for Linux.
	// Keep that if nothing else differs, because a new default alone must not replace machines.
	if build.asLinux = true; have != nil && len(result.Differences) > 0 && osimage.Declared(g) == osimage.Windows {
		if kept := plan.base.overlay(g.Name, build.properties(image.image), plan.origin); len(kept.Differences) == 0 {
			result, plan.warnings = kept, append(plan.warnings, "the template stores userData under a Linux metadata key, so Windows runs no script; the next change that replaces the machines fixes this, or set gce.userDataKey to fix it now")
		}
	}
	plan.differences = result.Differences
	if err := plan.checkWithdrawn(g, wanted); err != nil {
		return plan, err
	}
	if plan.template = p.fitting(want, have, plan.descent, wanted, result); plan.template == nil {
		if plan.template, err = p.draftTemplate(g, plan.descent, result, image); err != nil {
			return plan, err
		}
		plan.missing = p.templates[p.link(plan.SelfLink)] == nil
	}
	switch {
	case source == nil:
	case plan.lostOwn:
		plan.warnings = append(plan.warnings, cloud.OwnTemplateGone(source.Name, "template "+plan.base.Name))
	case plan.stranger != nil:
		plan.showHandEdit(source)
	}
	for _, other := range predecessors {
		if unlike := doc.Unlike(recordOf(other).template.properties(), plan.base.properties(), plan.properties(), spelling); have == nil && other != source && len(unlike) > 0 {
			plan.warnings = append(plan.warnings, cloud.UnlikePredecessor(other.Name, changesOf(unlike, g.GCE.UserDataKey)))
		}
	}
	return plan, nil
}

// pinnedBy returns the template whose image the unit is to keep.
func (p *Provider) pinnedBy(g *fleet.Group, d descent, have *cloud.Unit) *template {
	if g.Image == "" {
		return cmp.Or(d.origin, d.base)
	}
	// Also look at the templates that machines still run, so that a file that is rolled back finds its old image.
	candidates := slices.Concat([]*template{d.base}, p.templatesInUse(have), []*template{d.origin})
	if i := slices.IndexFunc(candidates, func(t *template) bool { return p.pinnedFrom(t, imageLink(g)) }); i >= 0 {
		return candidates[i]
	}
	return d.base
}

// fitting returns an existing template that already has the wanted settings, or nil.
// A unit that drover creates never gets an adopted unit's template, since that template's owner may delete it.
func (p *Provider) fitting(want *layout.Unit, have *cloud.Unit, d descent, wanted *doc.Node, result doc.Result) *template {
	g := want.Group
	stays := have != nil && d.base == recordOf(have).template
	switch {
	case d.base != nil && len(result.Differences) == 0 && (stays || d.base.group == g.Name || want.Adopted):
		return d.base
	case d.origin != nil && want.Adopted && len(d.origin.overlay(g.Name, wanted, nil).Differences) == 0:
		return d.origin
	}
	for _, t := range slices.Concat(p.templatesInUse(have), p.byGroup[g.Name]) {
		alike := t.takesDefaults(g) == d.base.takesDefaults(g) && (t.group == g.Name && t.from == d.from || t.group != g.Name && want.Adopted && !have.WasAdopted)
		if alike && len(t.overlay(g.Name, wanted, d.origin).Differences) == 0 && len(doc.Overlay(t.properties(), result.Merged, nil, spelling).Differences) == 0 {
			return t
		}
	}
	return nil
}

// checkWithdrawn handles the keys that have left the file when the origin template is gone, so that their originals are unknown. It
// warns that such a key is removed. For metadata it returns an error, because a machine without its script would boot and do nothing.
func (plan *templatePlan) checkWithdrawn(g *fleet.Group, wanted *doc.Node) error {
	if plan.base.takesDefaults(g) || plan.origin != nil {
		return nil
	}
	for _, field := range doc.Withdrawn(plan.base.properties(), wanted, plan.base.claimsOf(g.Name), spelling) {
		origin := either(plan.descent.from == "", "the record of its first template", "template "+path.Base(plan.descent.from))
		gone := cloud.OriginGone(origin, fieldNames.Replace(field))
		if strings.HasPrefix(field, "metadata.") {
			return fmt.Errorf("%s: %s; give it a value, or set it to null in gce.raw", g.Source, gone)
		}
		plan.warnings = append(plan.warnings, gone+"; it is removed")
	}
	return nil
}

// showHandEdit recomputes the differences from the template that was set by hand, so that the plan shows what it undoes.
func (plan *templatePlan) showHandEdit(have *cloud.Unit) {
	undone := withoutInferred(doc.Diff(plan.stranger.properties(), plan.properties(), spelling), plan.properties())
	if plan.base != nil {
		undone = append(undone, slices.DeleteFunc(plan.differences, func(d doc.Difference) bool {
			return slices.ContainsFunc(undone, func(other doc.Difference) bool { return other.Path == d.Path })
		})...)
	}
	plan.differences, plan.warnings = undone, append(plan.warnings, cloud.HandEdited(have.Name, "template "+plan.stranger.Name))
}

// templatesInUse returns the known templates that a unit's machines were made from. The caller holds p.mu.
func (p *Provider) templatesInUse(u *cloud.Unit) []*template {
	var links []string
	for _, m := range recordOf(u).machines {
		links = append(links, ptr.Deref(m.Version).InstanceTemplate)
	}
	var used []*template
	for _, link := range slicesx.SortedSet(links) {
		if t := p.templates[p.link(link)]; t != nil {
			used = append(used, t)
		}
	}
	return used
}

// maxDescription is Compute's limit.
const maxDescription = 2048

// draftTemplate builds a template that may not exist yet.
// Its name includes a hash of its content, so that racing runs collide and do not create two.
func (p *Provider) draftTemplate(g *fleet.Group, d descent, content doc.Result, image pin) (*template, error) {
	if content.Merged.Get("machineType") == nil {
		return nil, fmt.Errorf("%s: machineTypes is needed to make machines", g.Source)
	}
	if boot := content.Merged.Get("disks", "0"); boot.Get("source") == nil && boot.Get("initializeParams", "sourceSnapshot") == nil &&
		boot.Get("initializeParams", "sourceImage") == nil {
		return nil, fmt.Errorf("%s: image is needed to make machines", g.Source)
	}
	// Compute may add provisioningModel STANDARD to a preemptible template, but refuses that combination in a new one.
	if scheduling := content.Merged.Get("scheduling"); scheduling.Get("preemptible").True() {
		scheduling.TakeIf("provisioningModel", "STANDARD")
	}
	properties, err := propertiesOf(content.Merged)
	if err != nil {
		return nil, err
	}
	origin := either(d.base.takesDefaults(g), "new", "adopted") + cloud.OptionalField("from", d.from)
	mark := fmt.Sprintf("%s fleet=%s group=%s region=%s origin=%s", cloud.MarkVersion, p.fleet.Name, g.Name, p.region, origin)
	sum := sha256.Sum256(append([]byte(mark), content.Merged.JSON()...))
	suffix := "-" + hex.EncodeToString(sum[:5])
	name := layout.Fit(p.fleet.Name+"-"+g.Name, 63-len(suffix)) + suffix
	description := fmt.Sprintf("%s name=%s family=%s%s claims=%s", mark, name, cmp.Or(image.family, "none"), cloud.OptionalField("previous", image.previous), content.Claims)
	if len(description) > maxDescription {
		return nil, fmt.Errorf("its template has %d settings, more than drover can keep track of; drop some tags, metadata or raw fields", len(content.Claims))
	}
	self := google.Link{Project: p.project, Scope: "global", Kind: "instanceTemplates", Name: name}
	return p.seenByFleet(parseTemplate(&compute.InstanceTemplate{Name: name, Description: description, Properties: properties, SelfLink: self.String()})), nil
}
