package kubelet

import (
	"context"
	"errors"
	"fmt"
	"time"

	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/drover-project/drover/internal/crash"
	"github.com/drover-project/drover/internal/kube/kubeapi"
	"github.com/drover-project/drover/internal/sandbox/sim"
)

const (
	mostRequests = 16
	// watchLag is how long a newly created Node may take to appear in the watch.
	watchLag = 5 * time.Second
)

// seat is the state that the kubelet keeps for one Node name.
type seat struct {
	// machine is the id of the last machine that had a Node of this name.
	machine string

	asked, renewed, evicted time.Time
}

// sync takes each Node one step further. It works from caches that may lag, so
// every write carries a version or a UID, and losing a race is no error.
func (k *Kubelet) sync(ctx context.Context, running []sim.Host) error {
	hosts := map[string]*sim.Host{}
	for i := range running {
		if host := &running[i]; !hasMarker(host, neverJoins) {
			hosts[host.NodeName] = host
			k.seat(host.NodeName)
		}
	}
	nodes := map[string]*corev1.Node{}
	for _, item := range k.nodes.List() {
		node := item.(*corev1.Node)
		nodes[node.Name] = node
		s := k.seat(node.Name)
		s.machine, s.asked = node.Annotations[machineNote], time.Time{}
	}
	k.noteVacated(running, nodes)

	workers := crash.NewGroup()
	workers.SetLimit(mostRequests)
	for name, s := range k.seats {
		host, node, pods := hosts[name], nodes[name], k.podsOn(name)
		if host == nil && node == nil && (len(pods) == 0 || s.machine == "") {
			delete(k.seats, name)
			continue
		}
		workers.Go(func() error {
			ctx, cancel := context.WithTimeout(ctx, requestTime)
			defer cancel()
			if err := unlessOvertaken(k.step(ctx, s, host, node, pods)); err != nil {
				return fmt.Errorf("node %s at %s: %w", name, k.api.Server, kubeapi.WithoutURL(err))
			}
			return nil
		})
	}
	return workers.Wait()
}

func (k *Kubelet) seat(name string) *seat {
	if k.seats[name] == nil {
		k.seats[name] = &seat{}
	}
	return k.seats[name]
}

// step does the next thing that one Node name needs. host is nil if no machine has the name, and node is nil if no Node has it.
func (k *Kubelet) step(ctx context.Context, s *seat, host *sim.Host, node *corev1.Node, pods []*corev1.Pod) error {
	switch {
	case node != nil && (host == nil || host.ID != s.machine):
		// Delete the Node before its pods, so that their replacements are not scheduled onto it.
		return k.api.Nodes().Delete(ctx, node.Name, *metav1.NewPreconditionDeleteOptions(string(node.UID)))
	case node != nil:
		return k.tend(ctx, s, host, node, pods)
	case s.machine != "" && len(pods) > 0:
		return k.deletePods(ctx, pods)
	case host.ID == s.machine, time.Since(s.asked) < watchLag:
		// Like a real kubelet, it does not bring back a Node that someone deleted.
		return nil
	}
	_, err := k.api.Nodes().Create(ctx, newNode(host, k.owner), metav1.CreateOptions{})
	s.machine, s.renewed = "", time.Time{}
	if _, answered := errors.AsType[*apierrors.StatusError](err); answered || err == nil {
		s.asked = time.Now()
	}
	return err
}

func (k *Kubelet) tend(ctx context.Context, s *seat, host *sim.Host, node *corev1.Node, pods []*corev1.Pod) error {
	if err := k.renewLease(ctx, s, node); err != nil {
		return err
	}
	ready := node.Annotations[brokenNote] == "" && !host.Dark
	if status, _ := readyStatus(ready); conditionOf(node) != status {
		// The Ready condition is out of date, for example because the controller manager missed a heartbeat and set it to Unknown.
		node = node.DeepCopy()
		node.Status.Conditions = conditions(ready)
		_, err := k.api.Nodes().UpdateStatus(ctx, node, metav1.UpdateOptions{})
		return err
	}
	if changed := managedChanges(host, node); changed != nil {
		_, err := k.api.Nodes().Update(ctx, changed, metav1.UpdateOptions{})
		return err
	}
	if host.Dark {
		return nil // in a zone that is down, no kubelet confirms that a pod has ended
	}
	if !ready {
		return k.deletePods(ctx, terminating(pods))
	}
	if err := k.runPods(ctx, pods); err != nil || !host.Draining {
		return err
	}
	return k.evict(ctx, s, pods)
}

// unlessOvertaken ignores the errors which mean that another writer changed or deleted the object first.
func unlessOvertaken(err error) error {
	if apierrors.IsConflict(err) || apierrors.IsNotFound(err) {
		return nil
	}
	return err
}
