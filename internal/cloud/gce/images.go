package gce

import (
	"context"
	"fmt"
	"path"

	"google.golang.org/api/compute/v1"

	"github.com/drover-project/drover/internal/cloud"
	"github.com/drover-project/drover/internal/cloud/google"
	"github.com/drover-project/drover/internal/crash"
	"github.com/drover-project/drover/internal/fleet"
)

const kindFamily = "images/family"

// images caches look-ups by partial URL. An empty answer means that the image or family does not exist.
type images struct {
	// newest maps a family to its newest image.
	newest map[string]string
	// familyOf maps an image to its family.
	familyOf map[string]string
	// described holds each image that has been found.
	described map[string]*compute.Image
}

// imageLink parses a group's image. That is a link, or else NAME or family/NAME in the fleet's project.
func imageLink(g *fleet.Group) google.Link {
	base := google.Link{Project: g.Fleet.GCE.Project, Scope: "global", Kind: "images"}
	if folder, name := path.Split(g.Image); folder == "family/" {
		base.Kind = kindFamily
		return google.Resolve(name, base)
	}
	return google.Resolve(g.Image, base)
}

// lookUpFamilies finds the newest image of each family that the file names.
func (p *Provider) lookUpFamilies(ctx context.Context) error {
	wanted := map[google.Link]bool{}
	for _, g := range p.fleet.Groups {
		if link := imageLink(g); link.Kind == kindFamily {
			wanted[link] = true
		}
	}
	return p.lookUpImages(ctx, wanted)
}

// resolveImages looks up each image that the file names and that its group does not run yet.
// For a group that names a family, it also looks up the family of each image in use whose template does not record that family.
func (p *Provider) resolveImages(ctx context.Context, units []*cloud.Unit) error {
	families, wanted := map[string]google.Link{}, map[google.Link]bool{}
	for _, g := range p.fleet.Groups {
		if link := imageLink(g); link.Kind == kindFamily {
			families[g.Name] = link
		} else if g.Image != "" && !google.SameLink(p.baseOf(g).image(), link.String()) {
			wanted[link] = true
		}
	}
	for _, u := range units {
		family := families[p.owner.GroupOf(u)]
		p.mu.Lock()
		templates := append(p.templatesInUse(u), recordOf(u).template)
		p.mu.Unlock()
		for _, t := range templates {
			if family.Name == "" || t == nil || t.family == family.String() {
				continue
			}
			if link := google.Resolve(t.image(), google.Link{Project: p.project}); link.Kind == "images" {
				wanted[link] = true
			}
		}
	}
	return p.lookUpImages(ctx, wanted)
}

func (p *Provider) lookUpImages(ctx context.Context, wanted map[google.Link]bool) error {
	lookups, ctx := crash.WithContext(ctx)
	lookups.SetLimit(concurrency)
	for link := range wanted {
		lookups.Go(func() error { return p.lookUpImage(ctx, link) })
	}
	return lookups.Wait()
}

// lookUpImage looks up each image or family only once in a run, so that an image published meanwhile cannot change an approved plan.
func (p *Provider) lookUpImage(ctx context.Context, link google.Link) error {
	answers := p.images.familyOf
	if link.Kind == kindFamily {
		answers = p.images.newest
	}
	p.mu.Lock()
	_, known := answers[link.String()]
	p.mu.Unlock()
	if known {
		return nil
	}
	get := func(ctx context.Context) google.Call[*compute.Image] {
		if link.Kind == kindFamily {
			return p.api.Images.GetFromFamily(link.Project, link.Name).Context(ctx)
		}
		return p.api.Images.Get(link.Project, link.Name).Context(ctx)
	}
	what := "image " + link.String()
	image, err := cloud.Share(ctx, what, func() (*compute.Image, error) { return google.Find(ctx, p.options.Pace, what, get) })
	if err != nil {
		return err
	}
	answer := ""
	if image != nil && link.Kind == kindFamily {
		answer = google.Link{Project: link.Project, Scope: "global", Kind: "images", Name: image.Name}.String()
	} else if image != nil {
		answer = google.Link{Project: link.Project, Scope: "global", Kind: kindFamily, Name: image.Family}.String()
	}
	p.mu.Lock()
	defer p.mu.Unlock()
	if p.images.described[link.String()] = image; link.Kind == kindFamily && image != nil {
		p.images.described[answer] = image
		answer = p.options.Resolved.Keep(link.String(), answer)
	}
	answers[link.String()] = answer
	return nil
}

// describeImage returns nil if there is no such image or family.
func (p *Provider) describeImage(ctx context.Context, link google.Link) (*compute.Image, error) {
	described := func() *compute.Image {
		p.mu.Lock()
		defer p.mu.Unlock()
		return p.images.described[link.String()]
	}
	if image := described(); image != nil {
		return image, nil
	}
	err := p.lookUpImage(ctx, link)
	return described(), err
}

// pin is the image that a template is to boot.
type pin struct {
	image string
	// family is where the image came from, if the file names a family.
	family string
	// previous is the image that the last upgrade replaced, if one has.
	previous string
	warning  string
}

// pinnedFrom reports whether a template's image is of the family. The caller holds p.mu.
func (p *Provider) pinnedFrom(t *template, family google.Link) bool {
	if t == nil || family.Kind != kindFamily {
		return false
	}
	image := google.Resolve(t.image(), google.Link{Project: p.project}).String()
	return t.family == family.String() || p.images.familyOf[image] == family.String() || google.SameLink(image, family.String())
}

// pinImage picks the image for a group's template. For a family it keeps the image that base was pinned to, unless
// the file names another family or the user asked to move the pin. The caller holds p.mu.
func (p *Provider) pinImage(g *fleet.Group, base *template) (pin, error) {
	if g.Image == "" {
		return pin{image: base.image()}, nil
	}
	link := imageLink(g)
	if link.Kind != kindFamily {
		if family, asked := p.images.familyOf[link.String()]; asked && family == "" && !google.SameLink(base.image(), link.String()) {
			return pin{}, fmt.Errorf("%s: there is no image %s", g.Source.At("image"), link)
		}
		return pin{image: link.String()}, nil
	}
	family, newest := link.String(), p.images.newest[link.String()]
	live := google.Resolve(base.image(), google.Link{Project: p.project}).String()
	if !p.pinnedFrom(base, link) {
		if newest == "" {
			return pin{}, fmt.Errorf("%s: there is no image family %s", g.Source.At("image"), family)
		}
		return pin{image: newest, family: family}, nil
	}
	kept := pin{image: live, family: family, previous: base.previous}
	switch hasMoved := newest != "" && !google.SameLink(live, newest); {
	case p.options.Images == cloud.UpgradeImages && hasMoved:
		// If the old template names the family itself, the image that its machines had is unknown, so no previous image is recorded.
		kept.image, kept.previous = newest, either(google.SameLink(live, family), "", live)
	case p.options.Images == cloud.PreviousImages && kept.previous != "":
		kept.image, kept.previous = kept.previous, ""
	case p.options.Images == cloud.PreviousImages:
		kept.warning = cloud.NoPreviousImage(path.Base(live))
	case hasMoved && google.SameLink(newest, kept.previous):
		kept.warning = cloud.OtherImage(path.Base(newest), "older", path.Base(live))
	case hasMoved && !google.SameLink(live, family):
		kept.warning = cloud.OtherImage(path.Base(newest), "newer", path.Base(live))
	}
	return kept, nil
}
