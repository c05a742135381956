package kube

import (
	"context"
	"encoding/json"
	"slices"

	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"

	"github.com/drover-project/drover/internal/nodes"
)

// What drover writes on a node. Later releases must recognise these.
const (
	oldTaint   = "drover/outdated"
	cordonNote = "drover/cordoned"
	shieldNote = "drover/shielded"
	// excludedNote records that drover set the label that excludes the node from load balancers.
	excludedNote = "drover/excluded"
	shield       = "cluster-autoscaler.kubernetes.io/scale-down-disabled"
)

func isOldTaint(taint corev1.Taint) bool { return taint.Key == oldTaint }

func marksOn(node *corev1.Node) nodes.Marks {
	return nodes.Marks{
		Old:      slices.ContainsFunc(node.Spec.Taints, isOldTaint),
		Cordoned: metav1.HasAnnotation(node.ObjectMeta, cordonNote) || metav1.HasAnnotation(node.ObjectMeta, excludedNote),
		Shielded: metav1.HasAnnotation(node.ObjectMeta, shieldNote),
	}
}

// markPatch is a merge patch on a Node. A merge patch replaces the whole list of taints. So it carries the resource version that was
// read, and fails if anyone has written the Node since.
type markPatch struct {
	Metadata struct {
		ResourceVersion string             `json:"resourceVersion"`
		Annotations     map[string]*string `json:"annotations,omitempty"`
		Labels          map[string]*string `json:"labels,omitempty"`
	} `json:"metadata"`
	Spec struct {
		Taints        []corev1.Taint `json:"taints,omitzero"`
		Unschedulable *bool          `json:"unschedulable,omitempty"`
	} `json:"spec"`
}

func isExcluded(node *corev1.Node) bool {
	return metav1.HasLabel(node.ObjectMeta, corev1.LabelNodeExcludeBalancers)
}

// patchFor returns the patch that gives the node the wanted marks. If exclude is set, the patch also takes the node out of load
// balancers. Removing drover's cordon removes drover's exclusion too.
func patchFor(node *corev1.Node, want nodes.Marks, exclude bool) (patch markPatch, needed bool) {
	have, set := marksOn(node), new("true")
	notes := map[string]*string{}
	if want.Old != have.Old {
		patch.Spec.Taints = slices.DeleteFunc(append([]corev1.Taint{}, node.Spec.Taints...), isOldTaint)
		if want.Old {
			patch.Spec.Taints = append(patch.Spec.Taints, corev1.Taint{Key: oldTaint, Effect: corev1.TaintEffectPreferNoSchedule})
		}
	}
	switch {
	case want.Cordoned && !node.Spec.Unschedulable:
		patch.Spec.Unschedulable, notes[cordonNote] = new(true), set
	case !want.Cordoned && metav1.HasAnnotation(node.ObjectMeta, cordonNote):
		patch.Spec.Unschedulable, notes[cordonNote] = new(false), nil
	}
	switch {
	case exclude && !isExcluded(node):
		patch.Metadata.Labels, notes[excludedNote] = map[string]*string{corev1.LabelNodeExcludeBalancers: set}, set
	case !want.Cordoned && metav1.HasAnnotation(node.ObjectMeta, excludedNote):
		patch.Metadata.Labels, notes[excludedNote] = map[string]*string{corev1.LabelNodeExcludeBalancers: nil}, nil
	}
	switch {
	case want.Shielded && node.Annotations[shield] != *set:
		notes[shield], notes[shieldNote] = set, set
	case !want.Shielded && have.Shielded:
		notes[shield], notes[shieldNote] = nil, nil
	}
	patch.Metadata.ResourceVersion, patch.Metadata.Annotations = node.ResourceVersion, notes
	return patch, want.Old != have.Old || len(notes) > 0
}

// Mark implements nodes.Cluster.
func (c *Cluster) Mark(ctx context.Context, node nodes.Node, marks nodes.Marks) error {
	_, err := c.changeMarks(ctx, node, false, func(m *nodes.Marks) { *m = marks })
	return err
}

// changeMarks returns the node as it is afterwards, or nil if it is gone.
func (c *Cluster) changeMarks(ctx context.Context, node nodes.Node, exclude bool, change func(*nodes.Marks)) (*corev1.Node, error) {
	return ask(ctx, c, "mark node "+node.Name, func(ctx context.Context) (*corev1.Node, error) {
		live, err := c.getNode(ctx, node)
		if live == nil {
			return nil, err
		}
		marks := marksOn(live)
		change(&marks)
		if patch, needed := patchFor(live, marks, exclude); needed {
			body, err := json.Marshal(patch)
			if err != nil {
				return nil, err
			}
			live, err = c.api.Nodes().Patch(ctx, node.Name, types.MergePatchType, body, metav1.PatchOptions{})
			if isGone(err) {
				c.cache.wroteDeletion(node.UID)
				return nil, nil
			}
			if err != nil {
				return nil, err
			}
		}
		c.cache.wrote(entryOf(live))
		return live, nil
	})
}

// getNode returns nil if the node is gone, or if another has taken its name.
func (c *Cluster) getNode(ctx context.Context, node nodes.Node) (*corev1.Node, error) {
	live, err := c.api.Nodes().Get(ctx, node.Name, metav1.GetOptions{})
	if isGone(err) || err == nil && string(live.UID) != node.UID {
		c.cache.wroteDeletion(node.UID)
		return nil, nil
	}
	if err != nil {
		return nil, err
	}
	return live, nil
}

// isGone reports whether the API server itself answered 404. A 404 from a gateway in front of it does not count, or a node that still has
// pods could be taken for gone.
func isGone(err error) bool {
	return apierrors.IsNotFound(err) && !apierrors.IsUnexpectedServerError(err)
}

// Forget implements nodes.Cluster.
func (c *Cluster) Forget(ctx context.Context, node nodes.Node) error {
	_, err := ask(ctx, c, "delete node "+node.Name, func(ctx context.Context) (struct{}, error) {
		err := c.api.Nodes().Delete(ctx, node.Name, *metav1.NewPreconditionDeleteOptions(node.UID))
		if err == nil || isGone(err) || apierrors.IsConflict(err) {
			c.cache.wroteDeletion(node.UID)
			err = nil
		}
		return struct{}{}, err
	})
	return err
}
