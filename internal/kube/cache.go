package kube

import (
	"maps"
	"slices"
	"sync"
	"time"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/resourceversion"

	"github.com/drover-project/drover/internal/fleet"
	"github.com/drover-project/drover/internal/kube/kubeapi"
	"github.com/drover-project/drover/internal/nodes"
)

// entry is the part of a Node that the cache keeps.
type entry struct {
	nodes.Node
	// forwards means that load balancers can keep sending traffic through the node: it is Ready, not cordoned and not excluded.
	forwards bool
	created  time.Time
	version  string
	// written is when this process last changed or deleted the node.
	written time.Time
	// deleted marks a node that this process deleted or found gone. The entry stays until the watch reports the deletion, so that an
	// older watch event cannot bring the node back.
	deleted bool
}

func entryOf(node *corev1.Node) entry {
	return entry{
		Node: nodes.Node{
			Name: node.Name, UID: string(node.UID), ProviderID: node.Spec.ProviderID,
			Zone: node.Labels[corev1.LabelTopologyZone], Group: node.Labels[fleet.GroupLabel], Pool: node.Labels["cloud.google.com/gke-nodepool"],
			Ready: kubeapi.IsReady(node), ReadySince: kubeapi.ReadySince(node), Marks: marksOn(node),
			Noticed: slices.ContainsFunc(node.Spec.Taints, isNotice), AwaitsGPU: awaitsGPU(node),
			CordonedByOthers: node.Spec.Unschedulable && !metav1.HasAnnotation(node.ObjectMeta, cordonNote),
		},
		forwards: kubeapi.IsReady(node) && !isExcluded(node) && !node.Spec.Unschedulable,
		created:  node.CreationTimestamp.Time, version: node.ResourceVersion,
	}
}

// awaitsGPU reports whether the node is labelled as having GPUs, but has none allocatable yet.
func awaitsGPU(node *corev1.Node) bool {
	named := node.Labels["k8s.amazonaws.com/accelerator"] != "" || node.Labels["cloud.google.com/gke-accelerator"] != ""
	offered := node.Status.Allocatable["nvidia.com/gpu"]
	return named && offered.IsZero()
}

// isNotice reports whether the taint is one that AWS's or Google's termination handler sets on an interruption notice.
func isNotice(t corev1.Taint) bool {
	return t.Key == "aws-node-termination-handler/spot-itn" || t.Key == "cloud.google.com/impending-node-termination"
}

// newerThan orders two Nodes of one machine. Creation times are in whole seconds, so the resource version breaks a tie.
func (e entry) newerThan(other entry) bool {
	if !e.created.Equal(other.created) {
		return e.created.After(other.created)
	}
	return isBefore(other.version, e.version)
}

func isBefore(version, other string) bool {
	order, err := resourceversion.CompareResourceVersion(version, other)
	return err == nil && order < 0
}

// nodeCache holds every node of the cluster by UID. The reply to one of this process's writes can arrive before older watch events do,
// and those must not undo it.
type nodeCache struct {
	mu      sync.Mutex
	entries map[string]entry
}

func (c *nodeCache) find(providerIDs []string) map[string]nodes.Node {
	wanted := make(map[string]bool, len(providerIDs))
	for _, id := range providerIDs {
		wanted[id] = id != ""
	}
	c.mu.Lock()
	defer c.mu.Unlock()
	found := make(map[string]nodes.Node, len(providerIDs))
	for _, e := range c.entries {
		if !wanted[e.ProviderID] || e.deleted {
			continue
		}
		if rival, taken := found[e.ProviderID]; !taken || e.newerThan(c.entries[rival.UID]) {
			found[e.ProviderID] = e.Node
		}
	}
	return found
}

func (c *nodeCache) all() (found []nodes.Node) {
	c.mu.Lock()
	defer c.mu.Unlock()
	for _, e := range c.entries {
		if !e.deleted {
			found = append(found, e.Node)
		}
	}
	return found
}

// anyForwards reports whether load balancers have a node that is not on its way out.
func (c *nodeCache) anyForwards() bool {
	c.mu.Lock()
	defer c.mu.Unlock()
	for _, e := range c.entries {
		if e.forwards && !e.deleted {
			return true
		}
	}
	return false
}

// replace fills the cache from a list that began at the given time. It keeps what this process wrote since, if the list lacks it.
func (c *nodeCache) replace(listed map[string]entry, begun time.Time) {
	c.mu.Lock()
	defer c.mu.Unlock()
	maps.DeleteFunc(c.entries, func(_ string, e entry) bool { return e.written.Before(begun) })
	for uid, own := range c.entries {
		if e, exists := listed[uid]; exists && (own.deleted || isBefore(e.version, own.version)) {
			listed[uid] = own
		}
	}
	c.entries = listed
}

func (c *nodeCache) watched(e entry) {
	c.mu.Lock()
	defer c.mu.Unlock()
	if old := c.entries[e.UID]; !old.deleted && !isBefore(e.version, old.version) {
		e.written = old.written
		c.entries[e.UID] = e
	}
}

func (c *nodeCache) watchedDeletion(uid string) {
	c.mu.Lock()
	defer c.mu.Unlock()
	delete(c.entries, uid)
}

func (c *nodeCache) wrote(e entry) {
	c.mu.Lock()
	defer c.mu.Unlock()
	if old, known := c.entries[e.UID]; known && !old.deleted {
		if isBefore(e.version, old.version) {
			e = old
		}
		e.written = time.Now()
		c.entries[e.UID] = e
	}
}

func (c *nodeCache) wroteDeletion(uid string) {
	c.mu.Lock()
	defer c.mu.Unlock()
	if e, known := c.entries[uid]; known {
		e.deleted, e.written = true, time.Now()
		c.entries[uid] = e
	}
}
