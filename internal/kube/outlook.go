package kube

import (
	"context"
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/fields"

	"github.com/drover-project/drover/internal/kube/kubeapi"
	"github.com/drover-project/drover/internal/nodes"
)

// The annotations by which a pod asks cluster-autoscaler and Karpenter to leave it where it is.
const (
	safeToEvict  = "cluster-autoscaler.kubernetes.io/safe-to-evict"
	doNotDisrupt = "karpenter.sh/do-not-disrupt"
)

// mostNodesToList is the most nodes whose pods are listed node by node. For more nodes, one list of all pods is cheaper.
const mostNodesToList = 20

// guardOf says why a pod is not evicted by default, or returns "".
func guardOf(pod *corev1.Pod) string {
	stay, asks := pod.Annotations[doNotDisrupt]
	switch {
	case asks && stay != "false":
		return "it is marked " + doNotDisrupt
	case pod.Annotations[safeToEvict] == "false":
		return "it is marked " + safeToEvict + ": false"
	case metav1.GetControllerOfNoCopy(pod) == nil && pod.Annotations[safeToEvict] != "true":
		return "it has no controller to start it again"
	}
	return ""
}

// movesInDrain reports whether a drain has yet to evict the pod.
func movesInDrain(pod *corev1.Pod) bool {
	return !kubeapi.StaysInDrain(pod) && pod.DeletionTimestamp == nil
}

// Outlook implements nodes.Cluster.
func (c *Cluster) Outlook(ctx context.Context, on []nodes.Node) (outlook nodes.Outlook, err error) {
	if len(on) == 0 {
		return outlook, nil
	}
	budgets, err := c.listBudgets(ctx, metav1.NamespaceAll)
	if err != nil {
		return outlook, err
	}
	named := map[string]bool{}
	err = c.eachPodOn(ctx, on, func(pod *corev1.Pod) {
		if !movesInDrain(pod) {
			return
		}
		obstacle, blocks := obstacleOf(pod, budgets[pod.Namespace])
		if key := pod.Namespace + "/" + strings.Join(obstacle.Budgets, ","); blocks && !named[key] {
			outlook.Refused, named[key] = append(outlook.Refused, obstacle), true
		}
		if guard := guardOf(pod); guard != "" {
			outlook.Guarded = append(outlook.Guarded, nodes.Pod{Namespace: pod.Namespace, Name: pod.Name, Reason: guard})
		}
		if slices.ContainsFunc(pod.Spec.Volumes, func(v corev1.Volume) bool { return v.EmptyDir != nil }) {
			outlook.EmptyDirs++
		}
	})
	return outlook, err
}

func (c *Cluster) eachPodOn(ctx context.Context, on []nodes.Node, visit func(*corev1.Pod)) error {
	chosen := map[string]bool{}
	var selectors []string
	for _, node := range on {
		chosen[node.Name], selectors = true, append(selectors, fields.OneTermEqualSelector("spec.nodeName", node.Name).String())
	}
	if slices.Sort(selectors); len(on) > mostNodesToList {
		selectors = []string{""}
	}
	for _, selector := range selectors {
		options := metav1.ListOptions{FieldSelector: selector, ResourceVersion: fromCache}
		err := listAll(ctx, c, "list pods", c.api.Pods(metav1.NamespaceAll).List, options, func(page *corev1.PodList) {
			for i := range page.Items {
				if pod := &page.Items[i]; chosen[pod.Spec.NodeName] {
					visit(pod)
				}
			}
		})
		if err != nil {
			return err
		}
	}
	return nil
}
