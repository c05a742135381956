// Package kops turns kops manifests into fleets that render as the same InstanceGroups.
//
// Each setting goes into the matching field of the fleet file, if it is valid there. The group is then rendered, and whatever
// still differs from the manifest goes into kops.raw.
package kops

import (
	"bytes"
	"cmp"
	"slices"
	"strings"

	"github.com/drover-project/drover/internal/cloud/doc"
	"github.com/drover-project/drover/internal/cloud/google"
	"github.com/drover-project/drover/internal/fleet"
	"github.com/drover-project/drover/internal/importer"
	"github.com/drover-project/drover/internal/importer/trial"
	"github.com/drover-project/drover/internal/render/kops"
	"github.com/drover-project/drover/internal/slicesx"
)

// Import returns a fleet for each cluster. The result is usable only if the report has no errors.
func Import(documents []fleet.Source, r *fleet.Report) *importer.Result {
	m := &manifests{report: r}
	for _, document := range documents {
		m.add(document, "", "")
	}
	if max(len(m.groups), len(m.others)) > fleet.MaxGroups {
		r.Errorf(documents[0], "there are more than %d objects", fleet.MaxGroups)
	}
	result := &importer.Result{LeftOut: m.others}
	if r.Failed() || len(m.groups) == 0 {
		return result
	}
	result.Notef(nil, "", "", "kops goes on running these groups: edit this file, and give kops what `drover render kops` prints")
	if keys := slicesx.SortedSet(m.bookkeeping); len(keys) > 0 {
		result.Notef(nil, "", "", "dropped, as they do not shape a group: %s", strings.Join(keys, ", "))
	}
	clusters := m.byCluster()
	names := make([]string, len(clusters))
	for i, c := range clusters {
		names[i] = cmp.Or(c.name, "kops")
	}
	for i, name := range importer.Names(names) {
		c := clusters[i]
		f := newFleet(name, c, result)
		last := map[string]*instanceGroup{}
		for _, ig := range c.groups {
			last[ig.name] = ig
		}
		for _, ig := range c.groups {
			if last[ig.name] != ig {
				result.Notef(f, ig.name, "", "the manifest at %s is dropped: as with kops replace, a later one of this name wins", ig.at)
			} else if err := addGroup(f, c, ig, result); err != nil {
				r.Errorf(ig.at, "cannot import InstanceGroup %s: %v", ig.name, err)
			}
		}
	}
	return result
}

func newFleet(name string, c *cluster, result *importer.Result) *fleet.Fleet {
	f := &fleet.Fleet{Name: name, Kubernetes: &fleet.Kubernetes{Cluster: c.name}}
	if c.onGCE() {
		f.GCE = &fleet.GCEFleet{Region: c.region(fleet.GCE)}
		if google.IsProject(c.project) {
			f.GCE.Project = c.project
		} else {
			result.Notef(f, "", "gce.project", "no Cluster gives the project; drover render kops does not need it")
		}
	} else {
		f.AWS = &fleet.AWSFleet{Region: c.region(fleet.AWS)}
	}
	if field := string(f.Platform()) + ".region"; c.foreign() {
		result.Notef(f, "", field, "the cluster is on %s, which drover does not run; this file serves only render kops", c.cloud)
	} else if f.Region() == "" {
		result.Notef(f, "", field, "the file does not tell the region; drover render kops does not need it")
	}
	if c.name == "" {
		result.Notef(f, "", "kubernetes.cluster", "the file does not name the cluster, and kops create -f needs that")
	}
	result.Fleets = append(result.Fleets, f)
	return f
}

func addGroup(f *fleet.Fleet, c *cluster, ig *instanceGroup, result *importer.Result) error {
	base := fleet.Group{Name: ig.name, Blanks: []string{"zones", "machineTypes"}}
	base.Role, base.Layout, base.Size = kops.Roles[ig.spec.Get("role").String()], fleet.Regional, &fleet.Size{}
	if f.Platform() == fleet.GCE && base.Role != fleet.ControlPlane {
		base.Layout = fleet.PerZone
	}
	base.Kops = fleet.KopsGroup{Imported: true, Metadata: ig.metadata}
	if names := kops.Strings(ig.spec.Get("subnets")); len(names) > 0 {
		base.Kops.Subnets = &fleet.KopsSubnets{Names: names}
	}
	outcome, err := trial.Fit(f, base, settingsOf(ig.spec, f.Platform(), c.zonesOf(ig, f.Platform())))
	if err != nil {
		return err
	}
	g, written := outcome.Group, kops.Unpatched(outcome.Loaded)
	patch := difference(written, ig.spec)
	if patch != nil {
		g.Kops.Raw = patch.JSON()
	}
	f.Groups = append(f.Groups, g)

	var ignored []string
	for _, key := range ig.ignored {
		if hint, found := strings.CutPrefix(key.Hint, "; "); found {
			key.Path += " (" + hint + ")"
		}
		ignored = append(ignored, key.Path)
	}
	if len(ignored) > 0 {
		result.Notef(f, g.Name, "", "dropped, as kops ignores them: %s", strings.Join(ignored, ", "))
	}
	if ig.version != "v1alpha2" {
		result.Notef(f, g.Name, "", "the manifest is %s, and render kops spells the same settings as v1alpha2", ig.version)
	}
	if ig.cluster == "" && c.name != "" {
		result.Notef(f, g.Name, "", "it has no label %s, and is taken to belong to the file's Cluster", kops.ClusterLabel)
	}
	if len(g.Zones) == 0 && !c.foreign() {
		result.Notef(f, g.Name, "zones", "the file does not tell the zones; drover render kops does not need it")
	}
	for _, pair := range [][2]string{{"minSize", "size"}, {"maxSize", "size"}, {"role", "role"}, {"machineType", "machineTypes"}, {"maxPrice", "spot"}} {
		if patch.Get(pair[0]) != nil && written.Get(pair[0]) != nil {
			result.Notef(f, g.Name, "kops.raw."+pair[0], "this keeps the manifest's original value, which overrides %s", pair[1])
		}
	}
	return nil
}

// difference returns the merge patch that turns one document into the other, or nil if they are equal.
func difference(from, to *doc.Node) *doc.Node {
	switch {
	case to == nil:
		return doc.Absent()
	case from != nil && bytes.Equal(from.JSON(), to.JSON()):
		return nil
	case from == nil || from.Kind != doc.Object || to.Kind != doc.Object:
		return to
	}
	patch := doc.Obj(nil)
	for _, name := range slices.Concat(from.Names(), to.Names()) {
		patch.Set(difference(from.Fields[name], to.Fields[name]), name)
	}
	return patch
}
