// Package kops writes fleets as kops InstanceGroups. It also reads and validates InstanceGroup specs.
package kops

import (
	"maps"
	"slices"
	"strconv"
	"strings"

	"github.com/drover-project/drover/internal/cloud/doc"
	"github.com/drover-project/drover/internal/fleet"
	"github.com/drover-project/drover/internal/layout"
)

// ClusterLabel names the cluster that an InstanceGroup belongs to.
const ClusterLabel = "kops.k8s.io/cluster"

// maxName is the maximum length of a label value. kops uses each InstanceGroup's name as one.
const maxName = 63

// Render returns a YAML document for each InstanceGroup. It reports a warning for what kops cannot express,
// and an error for what kops would refuse.
func Render(fleets []*fleet.Fleet, r *fleet.Report) string {
	var documents []string
	owners := map[[2]string]*fleet.Group{}
	unmanaged := slices.ContainsFunc(fleets, func(f *fleet.Fleet) bool { return !f.Platform().InCluster() })
	for _, f := range fleets {
		if platform := f.Platform(); platform.InCluster() {
			report := r.Errorf
			if unmanaged {
				report = r.Warnf
			}
			report(f.Source.At(string(platform)), "fleet %q is left out: kops runs aws and gce fleets, not %s", f.Name, platform)
			continue
		}
		cluster := clusterOf(f, r)
		for _, u := range instanceGroups(f, r) {
			g := u.Group
			if other := owners[[2]string{cluster, u.Name}]; other != nil && cluster != "" {
				r.Errorf(g.Source.At("name"), "this group and the one at %s would both be InstanceGroup %s of cluster %s; rename one", other.Source, u.Name, cluster)
			}
			owners[[2]string{cluster, u.Name}] = g
			spec := patched(u, r)
			checkRules(u, spec, r)
			text, err := fleet.Raw(manifest(u, cluster, spec).JSON()).YAML()
			if err != nil {
				r.Errorf(g.Source, "writing InstanceGroup %s: %v", u.Name, err)
			}
			documents = append(documents, string(text))
		}
	}
	return strings.Join(documents, "---\n")
}

// Unpatched returns the spec of an imported group before kops.raw is applied.
func Unpatched(g *fleet.Group) *doc.Node { return builder{whole(g), &fleet.Report{}}.spec() }

func patched(u *layout.Unit, r *fleet.Report) *doc.Node {
	g := u.Group
	spec, patch := builder{u, r}.spec(), readPatch(g, r)
	// Import puts these fields in kops.raw only if the group's own are unset. If both are set, the user has probably edited the
	// group, and that edit would silently have no effect.
	for _, field := range []string{"image", "taints"} {
		if spec.Get(field) != nil && patch.Get(field) != nil {
			r.Warnf(g.Source.At("kops", "raw", field).Key(), "kops.raw.%s wins over the group's own %[1]s", field)
		}
	}
	return withoutNulls(doc.Patch(spec, patch))
}

func clusterOf(f *fleet.Fleet, r *fleet.Report) string {
	switch {
	case f.Cluster() != "":
		return f.Cluster()
	case slices.ContainsFunc(f.Groups, func(g *fleet.Group) bool { return g.Kops.Imported }):
		r.Warnf(f.Source.At("kubernetes"), "without kubernetes.cluster the InstanceGroups lack the label %s, which kops create -f and replace -f need", ClusterLabel)
		return ""
	}
	r.Warnf(f.Source.At("name"), "there is no kubernetes.cluster, so the fleet's name stands in for it in the label %s", ClusterLabel)
	return f.Name
}

// instanceGroups returns a unit for each InstanceGroup, under its name in kops.
func instanceGroups(f *fleet.Fleet, r *fleet.Report) []*layout.Unit {
	units := map[*fleet.Group][]*layout.Unit{}
	for _, u := range layout.Units(f, placedMembers(f)) {
		u.Name, u.Adopted = nameOf(u), u.Group.Kops.Imported
		units[u.Group] = append(units[u.Group], &u)
	}
	var all []*layout.Unit
	for _, g := range f.Groups {
		if isWhole(g) {
			one := whole(g)
			if len(units[g]) > 0 {
				one.Size.Min = max(one.Size.Min, units[g][0].Size.Min) // requireOneNode may have raised it
			}
			units[g] = []*layout.Unit{one}
		} else if len(g.Zones) == 0 {
			r.Errorf(g.Source.At("zones"), "group %q needs zones", g.Name)
		} else if len(units[g]) == 0 {
			r.Warnf(g.SizeSource(), "group %q has no machines, and gets no InstanceGroup", g.Name)
		}
		checkMembers(g, units[g], r)
		all = append(all, units[g]...)
		reportLeftOut(g, units[g], r)
	}
	return all
}

// isWhole reports whether an imported group still maps to the single InstanceGroup that it came from. On GCE that includes a
// per-zone group, because kops splits an InstanceGroup by zone just as drover does.
func isWhole(g *fleet.Group) bool {
	if g.Role == fleet.ControlPlane {
		return g.Kops.Imported && g.Total().Max <= 1 && len(g.Kops.Members) == 0
	}
	return g.Kops.Imported && (g.Layout == fleet.Regional || g.Fleet.Platform() == fleet.GCE)
}

func whole(g *fleet.Group) *layout.Unit {
	u := &layout.Unit{Group: g, Slot: layout.RegionalSlot, Name: g.Name, Zones: g.Zones, Size: g.Total(), Spot: g.IsSpot(), Adopted: true}
	if u.Spot {
		u.OnDemandBase = g.Spot.OnDemandBase
	}
	return u
}

// nameOf returns the name of a unit's InstanceGroup. It omits the fleet's name, since the name is scoped to a cluster.
func nameOf(u layout.Unit) string {
	g, parts := u.Group, []string{u.Group.Name}
	if i, err := strconv.Atoi(u.Slot); err == nil && i < len(g.Kops.Members) {
		return g.Kops.Members[i]
	}
	if g.Role == fleet.ControlPlane && g.Total().Max > 1 {
		parts = append(parts, u.Slot, u.Zones[0])
	} else if g.Layout == fleet.PerZone {
		parts = append(parts, u.Zones[0])
	}
	return layout.Fit(strings.Join(parts, "-"), maxName)
}

func manifest(u *layout.Unit, cluster string, spec *doc.Node) *doc.Node {
	own := u.Group.Kops.Metadata
	metadata := doc.Obj(doc.Fields{"name": doc.Text(u.Name), "labels": doc.Map(own.Labels), "annotations": doc.Map(own.Annotations)})
	metadata.Set(doc.Text(cluster), "labels", ClusterLabel)
	return doc.Obj(doc.Fields{"apiVersion": doc.Text("kops.k8s.io/v1alpha2"), "kind": doc.Text("InstanceGroup"), "metadata": metadata, "spec": spec})
}

func withoutNulls(n *doc.Node) *doc.Node {
	if n == nil {
		return doc.Absent() // the value was invalid, which has already been reported
	}
	maps.DeleteFunc(n.Fields, func(_ string, field *doc.Node) bool { return withoutNulls(field).Kind == doc.Null })
	for _, item := range n.Items {
		withoutNulls(item)
	}
	return n
}
