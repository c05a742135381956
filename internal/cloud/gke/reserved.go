package gke

import (
	"maps"
	"regexp"
	"slices"
	"strings"

	"github.com/drover-project/drover/internal/cloud/doc"
	"github.com/drover-project/drover/internal/cloud/google"
	"github.com/drover-project/drover/internal/fleet"
	"github.com/drover-project/drover/internal/layout"
	"github.com/drover-project/drover/internal/ptr"
)

// This file checks that a group uses no key that GKE reserves, and that its labels and metadata fit within GKE's limits.

const (
	maxNodeLabelText = 1024
	maxMetadataValue = 32 << 10
	// maxResourceLabels is Compute's 64, less room for those that GKE puts on each machine.
	maxResourceLabels = 54
)

var (
	kubernetesLabel = regexp.MustCompile(`^([^/]+\.)?(kubernetes|k8s)\.io/`)
	// kubeletLabel matches the part of Kubernetes' namespaces that a node may label itself in.
	kubeletLabel = regexp.MustCompile(`^([^/]+\.)?(node|kubelet)\.kubernetes\.io/`)
	gkeLabel     = regexp.MustCompile(`^cloud\.google\.com/(machine-family|gke-(nodepool|spot|preemptible|provisioning|os-distribution|container-runtime|boot-disk))$`)

	reservedMetadata = strings.Fields(`cluster-location cluster-name cluster-uid common-psm1 configure-sh containerd-configure-sh
		disable-address-manager enable-os-login gci-ensure-gke-docker gci-metrics-enabled gci-update-strategy install-ssh-psm1
		instance-template k8s-node-setup-psm1 kube-env startup-script user-data user-profile-psm1 windows-startup-script-ps1`)
)

// entries returns one of the maps in the pool's config, and a function that finds where the file gives each of its keys.
func (s settings) entries(name string, key ...string) (fleet.Labels, func(entry string) fleet.Source) {
	values, own, raw := fleet.Labels{}, s.group.Source.At(key...), s.group.Source.At("gke", "raw")
	for entry, value := range ptr.Deref(s.wanted.Get("config", name)).Fields {
		if value.Kind != doc.Null {
			values[entry] = value.Text
		}
	}
	return values, func(entry string) fleet.Source {
		if s.raw.Get("config", name, entry) != nil {
			return raw.At("config", name, entry).Key()
		}
		return own.At(entry).Key()
	}
}

func (s settings) checkNodeLabels() {
	labels, source := s.entries("labels", "labels")
	length := 0
	for _, key := range labels.Keys() {
		length += len(key) + len(labels[key])
		switch {
		case key == gVisorKey, gkeLabel.MatchString(key):
			s.report.Errorf(source(key), "GKE sets the label %s itself", key)
		case kubernetesLabel.MatchString(key) && !kubeletLabel.MatchString(key):
			s.report.Errorf(source(key), "the label %s is in a namespace that Kubernetes reserves; a pool may use only node.kubernetes.io there", key)
		}
	}
	if _, at := s.value("labels", "labels"); length > maxNodeLabelText {
		s.report.Errorf(at, "the labels of group %q come to %d characters, and GKE takes %d", s.group.Name, length, maxNodeLabelText)
	}
}

func (s settings) checkTaints() {
	const managed = "GKE puts the taint %s on sandboxed pools itself, and refuses it as input; set gke.sandbox instead"
	for i, taint := range s.group.Taints {
		if taint.Key == gVisorKey {
			s.report.Errorf(s.group.Source.At("taints").Index(i), managed, gVisorKey)
		}
	}
	effects := slices.Sorted(maps.Values(taintEffects))
	for i, taint := range s.raw.Get("config", "taints").Elements() {
		switch at, key := s.group.Source.At("gke", "raw", "config", "taints").Index(i), taint.Get("key").String(); {
		case key == gVisorKey:
			s.report.Errorf(at, managed, gVisorKey)
		case key == "" || !slices.Contains(effects, taint.Get("effect").String()):
			s.report.Errorf(at, "raw: a taint needs a key, and one of the effects %s", strings.Join(effects, ", "))
		}
	}
}

func (s settings) checkResourceLabels(u *layout.Unit) {
	labels, source := s.entries("resourceLabels", "tags")
	wanted, at := s.value("resourceLabels", "tags")
	for _, key := range wanted.Names() {
		if isNote(key) {
			s.report.Errorf(source(key), "drover sets the tag %s itself", key)
		} else if strings.HasPrefix(key, "goog-") {
			s.report.Errorf(source(key), "tags that start with goog- are Google's own")
		}
	}
	if total := len(newDocument(u, compare(u, recordOf(nil), "", false)).Get("config", "resourceLabels").Names()); total > maxResourceLabels && !u.Adopted {
		s.report.Errorf(at, "with drover's own, group %q has %d tags, and a pool has room for %d", s.group.Name, total, maxResourceLabels)
		return
	}
	google.CheckLabels(s.group.Tags, s.group.Source.At("tags"), s.report)
	maps.DeleteFunc(labels, func(key, value string) bool { own, ok := s.group.Tags[key]; return ok && own == value })
	google.CheckLabels(labels, at, s.report)
}

func (s settings) checkMetadata() {
	items, source := s.entries("metadata", "gke", "metadata")
	for _, key := range items.Keys() {
		if slices.Contains(reservedMetadata, key) {
			s.report.Errorf(source(key), "GKE reserves the metadata key %s", key)
		} else if size := len(items[key]); size > maxMetadataValue {
			s.report.Errorf(source(key), "this is %d bytes, and GKE takes at most %d in a metadata value", size, maxMetadataValue)
			delete(items, key)
		}
	}
	google.CheckMetadata(items, source, s.report)
}
