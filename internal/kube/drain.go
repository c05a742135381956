package kube

import (
	"cmp"
	"context"
	"errors"
	"reflect"
	"slices"
	"time"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/fields"
	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/apimachinery/pkg/types"

	"github.com/drover-project/drover/internal/cloud"
	"github.com/drover-project/drover/internal/crash"
	"github.com/drover-project/drover/internal/kube/kubeapi"
	"github.com/drover-project/drover/internal/nodes"
)

const (
	// longestDrainPause caps the pause between rounds, so that a drain continues soon after a budget has room again.
	longestDrainPause = 2 * time.Second
	// fromCache and exact are resource versions for a list. With fromCache, the API server answers from its index of pods by node. With
	// exact, etcd may have to scan every pod of the cluster.
	fromCache = "0"
	exact     = ""
)

// drain is the state of one node's drain.
type drain struct {
	*Cluster
	node   nodes.Node
	report func([]nodes.Pod)
	// first holds the pods that were there when the node was cordoned.
	first map[types.UID]bool
	// outcomes holds what became of each pod's last eviction.
	outcomes map[types.UID]outcome
	// pods are the pods of the last round. left describes them, in the same order, as they were last reported.
	pods []*corev1.Pod
	left []nodes.Pod
	// local caches, by namespace, the selectors of the Services with externalTrafficPolicy: Local. Such a Service reaches a pod only
	// through the pod's own node.
	local map[string][]labels.Selector
}

// Drain implements nodes.Cluster.
func (c *Cluster) Drain(ctx context.Context, node nodes.Node, report func(left []nodes.Pod)) error {
	d := &drain{Cluster: c, node: node, report: report, outcomes: map[types.UID]outcome{}, local: map[string][]labels.Selector{}}
	err := d.run(ctx)
	switch {
	case err == nil:
		d.publish(nil)
	case errors.Is(ctx.Err(), context.Canceled):
		return ctx.Err()
	case ctx.Err() != nil && errors.Is(err, ctx.Err()) && len(d.left) > 0:
		return d.blocked()
	}
	return err
}

// blocked returns the error of a drain whose deadline has passed. It gives "still terminating" as the reason for pods that are leaving.
// Progress reports do not, because before the deadline that is normal.
func (d *drain) blocked() error {
	left := slices.Clone(d.left)
	for i, pod := range d.pods {
		if d.outcomes[pod.UID].leaving {
			left[i].Reason = "still terminating"
		}
	}
	return &nodes.BlockedError{Node: d.node.Name, Left: left}
}

func (d *drain) run(ctx context.Context) error {
	brisk := cloud.Pace{Poll: d.pace.Poll, MaxPoll: min(d.pace.MaxPoll, longestDrainPause)}
	waiter := brisk.Waiter()
	for version := exact; ; version = fromCache {
		// Cordon in every round. If someone has uncordoned the node, evicted pods could be scheduled on it again.
		live, err := d.changeMarks(ctx, d.node, false, cordon)
		if live == nil {
			return err
		}
		pods, err := d.podsToGo(ctx, live, version)
		// The API server's cache may lag, so only an exact list can show that the node is empty.
		if err == nil && len(pods) == 0 && version == fromCache {
			pods, err = d.podsToGo(ctx, live, exact)
		}
		if err == nil && !isExcluded(live) && d.canDoWithoutTraffic(ctx, pods) {
			_, err = d.changeMarks(ctx, d.node, true, cordon)
		}
		if err != nil || len(pods) == 0 {
			return err
		}
		err = d.evictEach(ctx, pods)
		d.publish(pods)
		if err == nil {
			err = waiter.Pause(ctx)
		}
		if err != nil {
			return err
		}
	}
}

func cordon(m *nodes.Marks) { m.Cordoned = true }

func (d *drain) podsToGo(ctx context.Context, node *corev1.Node, version string) ([]*corev1.Pod, error) {
	var pods []*corev1.Pod
	options := metav1.ListOptions{FieldSelector: fields.OneTermEqualSelector("spec.nodeName", node.Name).String(), ResourceVersion: version}
	err := listAll(ctx, d.Cluster, "list the pods of node "+node.Name, d.api.Pods("").List, options, func(page *corev1.PodList) {
		for i := range page.Items {
			if pod := &page.Items[i]; d.mustGo(pod, node) {
				pods = append(pods, pod)
			}
		}
	})
	if d.first == nil {
		d.first = map[types.UID]bool{}
		for _, pod := range pods {
			d.first[pod.UID] = true
		}
	}
	return pods, err
}

func (d *drain) mustGo(pod *corev1.Pod, node *corev1.Node) bool {
	// Only the kubelet completes a pod's termination. On a node that is not Ready, do not wait beyond the pod's grace period.
	abandoned := !kubeapi.IsReady(node) && pod.DeletionTimestamp != nil && time.Now().After(pod.DeletionTimestamp.Time)
	// A pod that arrived after the cordon and tolerates it would come back after every eviction.
	returned := d.first != nil && !d.first[pod.UID] && kubeapi.ToleratesCordon(pod)
	return !kubeapi.StaysInDrain(pod) && !abandoned && !returned
}

func (d *drain) evictEach(ctx context.Context, pods []*corev1.Pod) error {
	outcomes := make([]outcome, len(pods))
	workers, workCtx := crash.WithContext(ctx)
	for i, pod := range pods {
		outcomes[i] = d.outcomes[pod.UID]
		if pod.DeletionTimestamp != nil {
			outcomes[i] = outcome{leaving: true}
			continue
		}
		if guard := guardOf(pod); guard != "" && !d.evictAll {
			outcomes[i] = outcome{guarded: true, reason: guard + "; --evict-all evicts it"}
			continue
		}
		workers.Go(func() error {
			result, err := d.evict(workCtx, pod)
			if err == nil {
				outcomes[i] = result
			}
			return err
		})
	}
	err := workers.Wait()
	budgets := map[string][]budget{}
	for i, pod := range pods {
		if result := &outcomes[i]; result.refused && err == nil {
			// The same refusal comes in every round, so reuse the budgets that an earlier round looked up.
			if result.budgets = d.outcomes[pod.UID].budgets; result.budgets == nil {
				result.budgets = d.budgetsOver(ctx, pod, budgets)
			}
		}
		d.outcomes[pod.UID] = outcomes[i]
	}
	return err
}

// publish reports the pods that are left, blocked ones first. It skips the report if nothing has changed since the last one.
func (d *drain) publish(pods []*corev1.Pod) {
	rank := func(pod *corev1.Pod) int {
		if o := d.outcomes[pod.UID]; o.refused || o.guarded {
			return 0
		}
		return 1
	}
	slices.SortFunc(pods, func(a, b *corev1.Pod) int {
		return cmp.Or(rank(a)-rank(b), cmp.Compare(a.Namespace, b.Namespace), cmp.Compare(a.Name, b.Name))
	})
	var left []nodes.Pod
	for _, pod := range pods {
		left = append(left, d.outcomes[pod.UID].describe(pod))
	}
	if d.pods = pods; reflect.DeepEqual(left, d.left) {
		return
	}
	if d.left = left; d.report != nil {
		d.report(slices.Clone(left))
	}
}
