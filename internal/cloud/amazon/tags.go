package amazon

import (
	"cmp"
	"fmt"
	"maps"
	"slices"
	"strconv"
	"strings"

	"github.com/drover-project/drover/internal/cloud"
	"github.com/drover-project/drover/internal/fleet"
	"github.com/drover-project/drover/internal/layout"
	"github.com/drover-project/drover/internal/slicesx"
)

// The limits on tags, which are the same in every service.
const (
	MaxTags     = 50
	maxTagKey   = 128
	maxTagValue = 256
)

// OwnPrefix starts the keys of drover's own tags.
const OwnPrefix = "drover/"

const (
	fleetTag      = OwnPrefix + "fleet"
	groupTag      = OwnPrefix + "group"
	slotTag       = OwnPrefix + "slot"
	generationTag = OwnPrefix + "generation"
	// clusterTag is on a node group's template. It tells apart the templates of fleets that have the same name in different clusters.
	clusterTag = OwnPrefix + "cluster"

	autoscalerPrefix   = "k8s.io/cluster-autoscaler/"
	nodeTemplatePrefix = autoscalerPrefix + "node-template/"
	labelPrefix        = nodeTemplatePrefix + "label/"
	taintPrefix        = nodeTemplatePrefix + "taint/"
)

// MarkTags returns a mark as tags.
func MarkTags(m cloud.Mark) fleet.Labels {
	return fleet.Labels{fleetTag: m.Fleet, groupTag: m.Group, slotTag: m.Slot, generationTag: strconv.Itoa(m.Generation)}
}

// MarkIn reads what MarkTags wrote. It returns the zero Mark if a part is missing.
func MarkIn(tags fleet.Labels) cloud.Mark {
	return cloud.ReadMark(tags[fleetTag], tags[groupTag], tags[slotTag], tags[generationTag])
}

// ManagerEKS is the manager of the Auto Scaling group behind a node group.
const ManagerEKS = "EKS"

// ManagerIn returns the system that manages a resource according to its tags, or "".
func ManagerIn(tags fleet.Labels) string {
	switch {
	case tags["eks:nodegroup-name"] != "":
		return ManagerEKS
	case tags["kops.k8s.io/instancegroup"] != "":
		return "kops"
	case stackOf(tags) != "":
		return managerStack
	}
	return ""
}

// ClusterIn names the Kubernetes cluster that a group's tags tie it to, if any.
func ClusterIn(tags fleet.Labels) string {
	for _, key := range tags.Keys() {
		if cluster, found := strings.CutPrefix(key, clusterTagPrefix); found {
			return cluster
		}
	}
	if _, autoscaled := tags[autoscalerPrefix+"enabled"]; autoscaled {
		return cmp.Or(tags["KubernetesCluster"], "(unnamed)")
	}
	return cmp.Or(tags["KubernetesCluster"], tags["eks:cluster-name"])
}

// Autoscaled reports whether cluster-autoscaler is expected to scale the group.
func Autoscaled(g *fleet.Group) bool { return g.IsWorker() && g.Elastic() }

// GroupTags returns the tags that a unit's Auto Scaling group should have. They are the file's tags, plus those by which
// cluster-autoscaler discovers the group and builds a template node for it. If a key is in both, the file's tag wins.
func GroupTags(u *layout.Unit) fleet.Labels {
	g, tags := u.Group, fleet.Labels{}
	if g.AWS.Bootstrap != "" {
		tags[clusterTagPrefix+g.Fleet.Cluster()] = "owned"
	}
	if Autoscaled(g) && !u.Fallback {
		for key, value := range u.NodeLabels() {
			tags[labelPrefix+key] = value
		}
		// A tag holds only one effect for each taint key, so an effect that keeps pods off wins over PreferNoSchedule.
		for _, t := range g.Taints {
			if _, taken := tags[taintPrefix+t.Key]; !taken || t.Effect != fleet.PreferNoSchedule {
				tags[taintPrefix+t.Key] = t.Value + ":" + string(t.Effect)
			}
		}
	}
	if Autoscaled(g) && !u.Adopted && !u.Fallback {
		if g.Disk.SizeGB > 0 {
			tags[nodeTemplatePrefix+"resources/ephemeral-storage"] = strconv.Itoa(g.Disk.SizeGB) + "Gi"
		}
		// EKS writes the discovery tags itself.
		if f := g.Fleet; f.Platform() != fleet.EKS {
			tags[autoscalerPrefix+"enabled"] = "true"
			if f.Cluster() != "" {
				tags[autoscalerPrefix+f.Cluster()] = "owned"
			}
		}
	}
	maps.Copy(tags, systemHints(u))
	maps.Copy(tags, g.Tags)
	return tags
}

// CheckRoom fails if an edit would take a resource past the limit on tags.
func CheckRoom(resource cloud.Resource, live fleet.Labels, edit MapEdit) error {
	keys := slices.DeleteFunc(slicesx.SortedSet(slices.Concat(live.Keys(), edit.Put.Keys())), func(key string) bool {
		return strings.HasPrefix(key, "aws:") || slices.Contains(edit.Remove, key)
	})
	if len(keys) > MaxTags {
		return fmt.Errorf("%s would have %d tags, counting drover's and those that others set, and AWS takes %d", resource, len(keys), MaxTags)
	}
	return nil
}

func noteTag(kind cloud.NoteKind) string { return OwnPrefix + string(kind) }

// ReadNotes sets a unit's notes from its tags.
func ReadNotes(u *cloud.Unit, tags fleet.Labels) {
	u.HandoverNote, u.MoveNote, u.RequestNote = tags[noteTag(cloud.OfHandover)], tags[noteTag(cloud.OfMove)], tags[noteTag(cloud.OfRequest)]
}

// NoteEdit sets a note's tag, or with "" removes it.
func NoteEdit(kind cloud.NoteKind, text string) MapEdit {
	if text == "" {
		return MapEdit{Remove: []string{noteTag(kind)}}
	}
	return MapEdit{Put: fleet.Labels{noteTag(kind): text}}
}
