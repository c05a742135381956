package kops

import (
	"slices"
	"strings"

	"github.com/drover-project/drover/internal/cloud/doc"
	"github.com/drover-project/drover/internal/fleet"
	"github.com/drover-project/drover/internal/importer"
	"github.com/drover-project/drover/internal/render/kops"
	"github.com/drover-project/drover/internal/suggest"
)

// instanceGroup is one manifest, with its spec in the form of v1alpha2.
type instanceGroup struct {
	at                     fleet.Source
	name, cluster, version string
	metadata               fleet.KopsMetadata
	spec                   *doc.Node
	// ignored are the unknown keys, which kops ignores.
	ignored []kops.Unknown
}

// manifests are the objects of a file.
type manifests struct {
	groups   []*instanceGroup
	clusters []*cluster
	others   []importer.LeftOut
	// bookkeeping lists the metadata keys that describe the stored object and do not affect the group.
	bookkeeping []string
	report      *fleet.Report
}

// add reads one object, or each item of a list. The items of a typed list may omit their apiVersion and kind,
// which then come from the arguments.
func (m *manifests) add(at fleet.Source, apiVersion, kind string) {
	if at.Has("apiVersion") {
		apiVersion = at.Text("apiVersion")
	}
	if at.Has("kind") {
		kind = at.Text("kind")
	}
	group, version, _ := strings.Cut(strings.ToLower(apiVersion), "/")
	switch {
	case at.IsList():
		for _, item := range at.Items() {
			m.add(item, "", "")
		}
	case kind == "" || apiVersion == "":
		m.report.Errorf(at, "this is not a kops manifest, which has an apiVersion and a kind")
	case strings.HasSuffix(kind, "List"):
		for _, item := range at.Items("items") {
			m.add(item, apiVersion, strings.TrimSuffix(kind, "List"))
		}
	case group == "eksctl.io":
		m.report.Errorf(at.At("apiVersion"), "this is a file of eksctl; use `drover import eksctl`")
	case group != "kops.k8s.io" && group != "kops":
		m.leaveOut(at, kind, "it is not kops's")
	case !slices.Contains([]string{"v1alpha1", "v1alpha2", "v1alpha3"}, version):
		m.report.Errorf(at.At("apiVersion"), "drover reads kops's v1alpha1, v1alpha2 and v1alpha3")
	case strings.EqualFold(kind, "InstanceGroup"):
		m.addGroup(at, version)
	case strings.EqualFold(kind, "Cluster"):
		m.clusters = append(m.clusters, readCluster(at))
		m.leaveOut(at, kind, "it stays kops's, and is read only for its cloud and zones")
	case strings.EqualFold(kind, "SSHCredential") || strings.EqualFold(kind, "Keyset"):
		m.leaveOut(at, kind, "it is not an InstanceGroup")
	default:
		m.report.Errorf(at.At("kind"), "kops has no kind %q%s", suggest.Clip(kind), suggest.Hint(kind, []string{"InstanceGroup", "Cluster"}))
	}
}

func (m *manifests) leaveOut(at fleet.Source, kind, reason string) {
	m.others = append(m.others, importer.ObjectLeftOut(at, kind, reason))
}

func (m *manifests) addGroup(at fleet.Source, version string) {
	ig := &instanceGroup{at: at, name: at.Text("metadata", "name"), version: version, spec: doc.Obj(nil)}
	ig.metadata = fleet.KopsMetadata{Labels: m.labels(at, "labels"), Annotations: m.labels(at, "annotations")}
	ig.cluster = ig.metadata.Labels[kops.ClusterLabel]
	delete(ig.metadata.Labels, kops.ClusterLabel)
	if at.Has("spec") {
		ig.spec, ig.ignored = kops.ReadSpec(at.At("spec"), version, m.report)
	}
	for key, value := range at.Entries() {
		if !slices.Contains([]string{"apiVersion", "kind", "metadata", "spec"}, key) {
			ig.ignored = append(ig.ignored, kops.Unknown{At: value, Path: suggest.Clip(key)})
		}
	}
	for key, value := range at.Entries("metadata") {
		if value.Has() && !slices.Contains([]string{"name", "labels", "annotations"}, key) {
			m.bookkeeping = append(m.bookkeeping, "metadata."+suggest.Clip(key))
		}
	}
	m.check(ig)
	m.groups = append(m.groups, ig)
}

func (m *manifests) labels(at fleet.Source, key string) fleet.Labels {
	if at.Has("metadata", key) && !at.At("metadata", key).IsMap() {
		m.report.Errorf(at.At("metadata", key), "metadata.%s must be a map", key)
	}
	labels := fleet.Labels{}
	for name, value := range at.Entries("metadata", key) {
		if labels[name] = value.Text(); value.IsMap() || value.IsList() {
			m.report.Errorf(value, "a value of metadata.%s must be text", key)
		}
	}
	return labels
}

// check reports the errors that every version of kops would refuse.
func (m *manifests) check(ig *instanceGroup) {
	if ig.name == "" {
		m.report.Errorf(ig.at.At("metadata", "name"), "an InstanceGroup needs metadata.name")
	}
	if _, known := kops.Roles[ig.spec.Get("role").String()]; !known {
		m.report.Errorf(ig.at.At("spec", "role"), "an InstanceGroup needs spec.role: Node, Master, Bastion or APIServer")
	}
	low, high := ig.spec.Get("minSize"), ig.spec.Get("maxSize")
	if low != nil && high != nil && kops.Int(low) > kops.Int(high) {
		m.report.Errorf(ig.at.At("spec", "minSize"), "minSize %s is above maxSize %s", low, high)
	}
}
