package kubelet

import (
	"context"
	"slices"
	"time"

	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"

	"github.com/drover-project/drover/internal/kube/kubeapi"
	"github.com/drover-project/drover/internal/sandbox/sim"
)

// What GKE and EKS do to the Nodes that they manage.

const (
	cordonNote       = "sandbox.drover/cordoned"
	evictionInterval = 300 * time.Millisecond
)

// managedChanges returns a copy of the node with the labels, taints and cordon that GKE or EKS would give it. It returns
// nil if nothing needs to change.
func managedChanges(host *sim.Host, node *corev1.Node) *corev1.Node {
	if !host.Managed {
		return nil
	}
	wanted := settingsOf(host)
	cordon := host.Draining && !node.Spec.Unschedulable
	uncordon := !host.Draining && node.Annotations[cordonNote] != ""
	if wanted.areOn(node) && !cordon && !uncordon {
		return nil
	}
	node = node.DeepCopy()
	wanted.applyTo(node)
	switch {
	case cordon:
		node.Spec.Unschedulable, node.Annotations[cordonNote] = true, "true"
	case uncordon:
		node.Spec.Unschedulable = false
		delete(node.Annotations, cordonNote)
	}
	return node
}

func mustGo(pod *corev1.Pod) bool { return !kubeapi.StaysInDrain(pod) }

func (k *Kubelet) evict(ctx context.Context, s *seat, pods []*corev1.Pod) error {
	if time.Since(s.evicted) < evictionInterval {
		return nil
	}
	s.evicted = time.Now()
	for _, pod := range pods {
		if mustGo(pod) && pod.DeletionTimestamp == nil {
			if err := unlessOvertaken(k.api.Evict(ctx, pod)); err != nil && !apierrors.IsTooManyRequests(err) {
				return err
			}
		}
	}
	return nil
}

func (k *Kubelet) noteVacated(hosts []sim.Host, nodes map[string]*corev1.Node) {
	vacated := map[string]bool{}
	for _, host := range hosts {
		if node := nodes[host.NodeName]; host.Draining {
			vacated[host.ProviderID] = node == nil || node.Spec.Unschedulable && !slices.ContainsFunc(k.podsOn(node.Name), mustGo)
		}
	}
	k.mu.Lock()
	defer k.mu.Unlock()
	k.vacated = vacated
}
