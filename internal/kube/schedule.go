package kube

import (
	"cmp"
	"context"
	"maps"
	"slices"
	"time"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/component-helpers/resource"
	scheduling "k8s.io/component-helpers/scheduling/corev1"
	"k8s.io/component-helpers/scheduling/corev1/nodeaffinity"
	"k8s.io/klog/v2"

	"github.com/drover-project/drover/internal/kube/kubeapi"
	"github.com/drover-project/drover/internal/nodes"
)

// recentlyEvicted is the age up to which a pending pod is assumed to replace one that a drain evicted.
const recentlyEvicted = 10 * time.Minute

// schedule simulates the scheduler, using only the pods' requests, required node affinity and tolerations. Any other constraint shows
// only during the drain, as a pod that stays pending.
type schedule struct {
	nodes []*corev1.Node
	// free holds each node's unrequested resources, and moving the pods that a drain would evict from it. Both are by node name.
	free    map[string]amounts
	moving  map[string][]*corev1.Pod
	pending []*corev1.Pod
}

// amounts are in thousandths.
type amounts map[corev1.ResourceName]int64

func amountsOf(list corev1.ResourceList) amounts {
	a := amounts{}
	for name, quantity := range list {
		a[name] = quantity.MilliValue()
	}
	return a
}

func requestsOf(pod *corev1.Pod) amounts {
	a := amountsOf(resource.PodRequests(pod, resource.PodResourcesOptions{}))
	a[corev1.ResourcePods] = 1000
	return a
}

func (a amounts) covers(requests amounts) bool {
	for name, amount := range requests {
		if amount > 0 && amount > a[name] {
			return false
		}
	}
	return true
}

func (a amounts) take(requests amounts) {
	for name, amount := range requests {
		a[name] -= amount
	}
}

// Schedule implements nodes.Cluster.
func (c *Cluster) Schedule(ctx context.Context) (nodes.Schedule, error) {
	s := &schedule{free: map[string]amounts{}, moving: map[string][]*corev1.Pod{}}
	err := listAll(ctx, c, "list nodes", c.api.Nodes().List, metav1.ListOptions{ResourceVersion: fromCache}, func(page *corev1.NodeList) {
		for i := range page.Items {
			node := &page.Items[i]
			s.nodes, s.free[node.Name] = append(s.nodes, node), amountsOf(node.Status.Allocatable)
		}
	})
	if err != nil {
		return nil, err
	}
	return s, listAll(ctx, c, "list pods", c.api.Pods(metav1.NamespaceAll).List, metav1.ListOptions{ResourceVersion: fromCache}, func(page *corev1.PodList) {
		for i := range page.Items {
			s.add(&page.Items[i])
		}
	})
}

func (s *schedule) add(pod *corev1.Pod) {
	node := pod.Spec.NodeName
	switch {
	case kubeapi.IsFinished(pod) || pod.DeletionTimestamp != nil:
	case node == "" && movesInDrain(pod) && time.Since(pod.CreationTimestamp.Time) < recentlyEvicted:
		s.pending = append(s.pending, pod)
	case s.free[node] != nil:
		if s.free[node].take(requestsOf(pod)); movesInDrain(pod) {
			s.moving[node] = append(s.moving[node], pod)
		}
	}
}

// Stranded implements nodes.Schedule.
func (s *schedule) Stranded(leaving []nodes.Node) *nodes.Pod {
	var staying []*corev1.Node
	var homeless []*corev1.Pod
	free := map[string]amounts{}
	for _, node := range s.nodes {
		if !slices.ContainsFunc(leaving, func(n nodes.Node) bool { return n.Name == node.Name }) {
			if kubeapi.IsReady(node) && !node.Spec.Unschedulable {
				staying, free[node.Name] = append(staying, node), maps.Clone(s.free[node.Name])
			}
			continue
		}
		homeless = append(homeless, s.moving[node.Name]...)
		// If an unschedulable pod would fit this cordoned node, the node's drain may have evicted it, and it has found no other node.
		for _, pod := range s.pending {
			if node.Spec.Unschedulable && isUnschedulable(pod) && suits(node, pod) && s.free[node.Name].covers(requestsOf(pod)) {
				return &nodes.Pod{Namespace: pod.Namespace, Name: pod.Name}
			}
		}
	}
	slices.SortStableFunc(homeless, largestFirst)
	for _, pod := range homeless {
		requests := requestsOf(pod)
		i := slices.IndexFunc(staying, func(node *corev1.Node) bool { return free[node.Name].covers(requests) && suits(node, pod) })
		if i < 0 {
			return &nodes.Pod{Namespace: pod.Namespace, Name: pod.Name}
		}
		free[staying[i].Name].take(requests)
	}
	return nil
}

func largestFirst(a, b *corev1.Pod) int {
	first, second := requestsOf(a), requestsOf(b)
	return cmp.Or(cmp.Compare(second[corev1.ResourceCPU], first[corev1.ResourceCPU]), cmp.Compare(second[corev1.ResourceMemory], first[corev1.ResourceMemory]))
}

func isUnschedulable(pod *corev1.Pod) bool {
	return slices.ContainsFunc(pod.Status.Conditions, func(c corev1.PodCondition) bool {
		return c.Type == corev1.PodScheduled && c.Reason == corev1.PodReasonUnschedulable
	})
}

// suits reports whether the node's taints and labels allow the pod. It ignores a cordon.
func suits(node *corev1.Node, pod *corev1.Pod) bool {
	keepsPodsOff := func(taint *corev1.Taint) bool {
		return taint.Effect != corev1.TaintEffectPreferNoSchedule && taint.Key != corev1.TaintNodeUnschedulable
	}
	_, tainted := scheduling.FindMatchingUntoleratedTaint(klog.Background(), node.Spec.Taints, pod.Spec.Tolerations, keepsPodsOff, false)
	matches, _ := nodeaffinity.GetRequiredNodeAffinity(pod).Match(node) // an affinity that does not parse matches nothing
	return matches && !tainted
}
