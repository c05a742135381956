package kube

import (
	"context"
	"slices"
	"time"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/labels"

	"github.com/drover-project/drover/internal/kube/kubeapi"
	"github.com/drover-project/drover/internal/nodes"
)

// canDoWithoutTraffic reports whether the node may leave its load balancers while it still has these pods. A drain can be blocked for a
// long time, and the pods must stay reachable. So another node must be able to forward traffic, and no pod may be behind a Service with
// externalTrafficPolicy: Local.
func (d *drain) canDoWithoutTraffic(ctx context.Context, pods []*corev1.Pod) bool {
	return len(pods) == 0 || d.cache.anyForwards() && !slices.ContainsFunc(pods, func(pod *corev1.Pod) bool {
		if _, read := d.local[pod.Namespace]; !read {
			d.local[pod.Namespace] = d.localServices(ctx, pod.Namespace)
		}
		return slices.ContainsFunc(d.local[pod.Namespace], func(s labels.Selector) bool { return s.Matches(labels.Set(pod.Labels)) })
	})
}

// localServices returns the selectors of a namespace's Services with externalTrafficPolicy: Local. If the Services cannot be read, it
// returns a selector that matches every pod.
func (c *Cluster) localServices(ctx context.Context, namespace string) (selectors []labels.Selector) {
	err := listAll(ctx, c, "list services", c.api.Services(namespace).List, metav1.ListOptions{ResourceVersion: fromCache}, func(page *corev1.ServiceList) {
		for _, service := range page.Items {
			if service.Spec.ExternalTrafficPolicy == corev1.ServiceExternalTrafficPolicyLocal {
				selectors = append(selectors, labels.SelectorFromSet(service.Spec.Selector))
			}
		}
	})
	if err != nil {
		return []labels.Selector{labels.Everything()}
	}
	return selectors
}

// Settle implements nodes.Cluster. It does not wait for a node that is not Ready, which has no connections and unmounts no volumes.
func (c *Cluster) Settle(ctx context.Context, node nodes.Node) error {
	began, pause := time.Now(), time.Duration(0)
	for {
		select {
		case <-ctx.Done():
			return ctx.Err()
		case <-time.After(pause):
		}
		live, err := ask(ctx, c, "read node "+node.Name, func(ctx context.Context) (*corev1.Node, error) { return c.getNode(ctx, node) })
		if live == nil || !kubeapi.IsReady(live) {
			return err
		}
		waited := time.Since(began)
		hasVolumes := len(live.Status.VolumesAttached)+len(live.Status.VolumesInUse) > 0 && waited < c.pace.VolumeTime
		if pause = c.pace.ConnectionTime - waited; pause <= 0 && !hasVolumes {
			return nil
		}
		pause = max(pause, min(c.pace.MaxPoll, longestDrainPause))
	}
}
