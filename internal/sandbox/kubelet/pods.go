package kubelet

import (
	"context"
	"slices"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/drover-project/drover/internal/kube/kubeapi"
)

func (k *Kubelet) podsOn(node string) []*corev1.Pod {
	items, _ := k.pods.ByIndex(byNode, node) // It fails only for an unknown index.
	var pods []*corev1.Pod
	for _, item := range items {
		pod := item.(*corev1.Pod)
		// A pod whose grace period is 0 has stopped. Only a finalizer keeps its object, so skip it.
		if grace := pod.DeletionGracePeriodSeconds; grace == nil || *grace > 0 {
			pods = append(pods, pod)
		}
	}
	return pods
}

func terminating(pods []*corev1.Pod) []*corev1.Pod {
	return slices.DeleteFunc(slices.Clone(pods), func(pod *corev1.Pod) bool { return pod.DeletionTimestamp == nil })
}

func (k *Kubelet) deletePods(ctx context.Context, pods []*corev1.Pod) error {
	for _, pod := range pods {
		options := metav1.NewPreconditionDeleteOptions(string(pod.UID))
		options.GracePeriodSeconds = new(int64(0))
		if err := unlessOvertaken(k.api.Pods(pod.Namespace).Delete(ctx, pod.Name, *options)); err != nil {
			return err
		}
	}
	return nil
}

// runPods marks new pods as running and ready, and deletes terminating ones, without any delay.
func (k *Kubelet) runPods(ctx context.Context, pods []*corev1.Pod) error {
	for _, pod := range pods {
		if pod.DeletionTimestamp != nil || kubeapi.IsFinished(pod) || kubeapi.IsPodReady(pod) {
			continue
		}
		if _, err := k.api.Pods(pod.Namespace).UpdateStatus(ctx, started(pod), metav1.UpdateOptions{}); unlessOvertaken(err) != nil {
			return err
		}
	}
	return k.deletePods(ctx, terminating(pods))
}

func started(pod *corev1.Pod) *corev1.Pod {
	pod, now := pod.DeepCopy(), metav1.Now()
	status := &pod.Status
	status.Phase, status.ContainerStatuses = corev1.PodRunning, nil
	if status.StartTime == nil {
		status.StartTime = &now
	}
	for _, kind := range []corev1.PodConditionType{corev1.PodInitialized, corev1.ContainersReady, corev1.PodReady} {
		others := slices.DeleteFunc(status.Conditions, func(c corev1.PodCondition) bool { return c.Type == kind })
		status.Conditions = append(others, corev1.PodCondition{Type: kind, Status: corev1.ConditionTrue, LastTransitionTime: now})
	}
	for _, container := range pod.Spec.Containers {
		status.ContainerStatuses = append(status.ContainerStatuses, corev1.ContainerStatus{
			Name: container.Name, Image: container.Image, Ready: true, Started: new(true),
			State: corev1.ContainerState{Running: &corev1.ContainerStateRunning{StartedAt: now}},
		})
	}
	return pod
}
