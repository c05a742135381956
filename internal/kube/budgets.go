package kube

import (
	"context"

	corev1 "k8s.io/api/core/v1"
	policyv1 "k8s.io/api/policy/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/labels"

	"github.com/drover-project/drover/internal/kube/kubeapi"
	"github.com/drover-project/drover/internal/nodes"
)

const overlapping = "Kubernetes evicts no pod that is under more than one budget"

// budget is a PodDisruptionBudget with its selector parsed.
type budget struct {
	*policyv1.PodDisruptionBudget
	selector labels.Selector
}

func (b budget) isSpent() bool { return b.Status.DisruptionsAllowed <= 0 }

// refuses reports whether the API server would refuse to evict a running pod that only this budget covers.
func (b budget) refuses(pod *corev1.Pod) bool {
	if !kubeapi.IsPodReady(pod) {
		policy := b.Spec.UnhealthyPodEvictionPolicy
		met := b.Status.DesiredHealthy > 0 && b.Status.CurrentHealthy >= b.Status.DesiredHealthy
		if met || policy != nil && *policy == policyv1.AlwaysAllow {
			return false
		}
	}
	return b.isSpent()
}

// listBudgets returns budgets by namespace, in name order as the server lists them.
func (c *Cluster) listBudgets(ctx context.Context, namespace string) (map[string][]budget, error) {
	found := map[string][]budget{}
	err := listAll(ctx, c, "list pod disruption budgets", c.api.Budgets(namespace).List, metav1.ListOptions{}, func(page *policyv1.PodDisruptionBudgetList) {
		for i := range page.Items {
			b := &page.Items[i]
			// A selector that does not parse matches no pod, as in the API server.
			if selector, err := metav1.LabelSelectorAsSelector(b.Spec.Selector); err == nil {
				found[b.Namespace] = append(found[b.Namespace], budget{b, selector})
			}
		}
	})
	return found, err
}

func covering(budgets []budget, pod *corev1.Pod) (over []budget, names []string) {
	for _, b := range budgets {
		if b.selector.Matches(labels.Set(pod.Labels)) {
			over, names = append(over, b), append(names, b.Name)
		}
	}
	return over, names
}

// budgetsOver returns the names of the budgets that cover a pod. It matches their selectors, because the text of the API server's
// refusal is not stable enough to parse. If the budgets cannot be read it returns none, and the drain shows that text instead. known
// caches the budgets by namespace.
func (c *Cluster) budgetsOver(ctx context.Context, pod *corev1.Pod, known map[string][]budget) []string {
	if _, read := known[pod.Namespace]; !read {
		found, _ := c.listBudgets(ctx, pod.Namespace)
		known[pod.Namespace] = found[pod.Namespace]
	}
	_, names := covering(known[pod.Namespace], pod)
	return names
}

// obstacleOf reports whether the budgets would block the pod's eviction now. They never block that of a pending pod.
func obstacleOf(pod *corev1.Pod, budgets []budget) (obstacle nodes.Pod, blocks bool) {
	if pod.Status.Phase == corev1.PodPending {
		return obstacle, false
	}
	over, names := covering(budgets, pod)
	obstacle = nodes.Pod{Namespace: pod.Namespace, Name: pod.Name, Budgets: names}
	if len(over) > 1 {
		obstacle.Reason = overlapping
		return obstacle, true
	}
	return obstacle, len(over) == 1 && over[0].refuses(pod)
}
