package terraform

import (
	"bytes"
	"fmt"
	"slices"
	"strings"

	"github.com/hashicorp/hcl/v2/hclwrite"

	"github.com/drover-project/drover/internal/fleet"
	"github.com/drover-project/drover/internal/layout"
)

// hasShape reports whether the fleet has the region and zones that decide which resources to write. A Terraform variable cannot
// supply those, so hasShape adds an error for each that is blank.
func hasShape(f *fleet.Fleet, r *fleet.Report) bool {
	known, onAWS := true, f.AWS != nil || f.EKS != nil
	if f.GCE != nil && f.Region() == "" {
		r.Errorf(f.Source.At("gce", "region"), "the module needs gce.region")
		known = false
	}
	for _, g := range f.Groups {
		if len(g.Zones) == 0 && (!onAWS || !layout.IsOneUnit(g) || len(f.Evacuate) > 0) {
			r.Errorf(g.Source.At("zones"), "the module needs the zones of group %q, which decide its resources and their sizes", g.Name)
			known = false
		}
	}
	return known
}

// openProject is the placeholder for a blank project in links. It cannot clash with a project ID, which is in lower case.
const openProject = "PROJECT"

// inProject renders a fleet on Google, with a variable for its project if that is blank.
func (m *module) inProject(f *fleet.Fleet, project *string, render func(*module, *fleet.Fleet)) {
	if *project != "" {
		render(m, f)
		return
	}
	variable := m.variable(f.Source.At(string(f.Platform()), "project"), f.Name+"-project", "string", fmt.Sprintf("the project of fleet %q", f.Name))
	first := len(m.resources)
	*project = openProject
	render(m, f)
	*project = ""
	for _, b := range m.resources[first:] {
		b.set("project", variable)
		b.linkToProject(variable)
	}
}

// linkAttributes are the attributes in which drover expands a name to a link. openProject is replaced only in these.
var linkAttributes = strings.Fields("network subnetwork source_image health_check target_pools")

func (b *block) linkToProject(variable expr) {
	for i, a := range b.attributes {
		if !slices.Contains(linkAttributes, a.name) {
			continue
		}
		b.attributes[i].value = func(at place) hclwrite.Tokens {
			tokens := a.value(at)
			for _, t := range tokens {
				if rest, open := bytes.CutPrefix(t.Bytes, []byte("projects/"+openProject+"/")); open {
					t.Bytes = fmt.Appendf(nil, "projects/${%s}/%s", variable(at).Bytes(), rest)
				}
			}
			return tokens
		}
	}
	for _, nested := range b.blocks {
		nested.linkToProject(variable)
	}
}

// region returns the fleet's region, or a variable if that is blank.
func (e *ec2Fleet) region() expr {
	f := e.fleet
	return e.given(f.Region(), f.Source.At(string(f.Platform()), "region"), f.Name+"-region", fmt.Sprintf("the region of fleet %q", f.Name))
}

// userData returns the unit's user data in base64. It uses a variable if an import left the user data unfinished, or left it
// blank for an EKS group with a custom image.
func (e *ec2Fleet) userData(u *layout.Unit) expr {
	g := u.Group
	if g.UserDataUnfinished() || e.fleet.EKS != nil && g.Image != "" && g.UserData == nil && g.Source.Blank("userData") {
		what := fmt.Sprintf("the finished user data of group %q, with all its parts", g.Name)
		return call("base64encode", e.variable(g.Source.At("userData"), e.nameOf(g)+"-user-data", "string", what))
	}
	return optional(base64Text, u.UserData())
}

// refuseUnfinished reports an error if a GCE group's user data still holds the TODO marker. It gets no variable as on AWS,
// because on GCE user data is only a metadata entry, and no import leaves it unfinished.
func refuseUnfinished(g *fleet.Group, r *fleet.Report) {
	if g.UserDataUnfinished() {
		r.Errorf(g.UserDataSource(), "the user data of group %q still holds %s", g.Name, fleet.TodoPlaceholder)
	}
}
