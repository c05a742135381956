//go:build integration

package e2e

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"
	"time"

	"golang.org/x/sync/errgroup"
	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/drover-project/drover/internal/cloud"
	"github.com/drover-project/drover/internal/kube"
	"github.com/drover-project/drover/internal/nodes"
	"github.com/drover-project/drover/internal/testkit/controlplane"
)

// These hold package kube, whose own tests have a fake server, to the real one.

func (s *stage) openCluster() *kube.Cluster {
	cluster, err := kube.Open(controlplane.Restricted, kube.Options{Pace: cloud.SandboxPace, LoopbackOnly: true})
	must(s.t, err)
	s.t.Cleanup(cluster.Close)
	return cluster
}

func providerIDs(of []corev1.Node) (ids []string) {
	for _, n := range of {
		ids = append(ids, n.Spec.ProviderID)
	}
	return ids
}

func (s *stage) wantFound(cluster *kube.Cluster, ids []string, count int) map[string]nodes.Node {
	s.t.Helper()
	found, err := cluster.Nodes(context.Background(), ids)
	if must(s.t, err); len(found) != count {
		s.t.Fatalf("want %d nodes, got %v", count, found)
	}
	return found
}

func marksBesideOtherWriters(s *stage) {
	const others = 10
	ctx, cluster := context.Background(), s.openCluster()
	s.apply(s.fleet("gce"))
	ids := providerIDs(s.readyNodes(4))
	node := s.wantFound(cluster, ids, 4)[ids[0]]

	var writer errgroup.Group
	writer.Go(func() error {
		for added := 0; added < others; {
			live, err := s.api.Nodes().Get(ctx, node.Name, metav1.GetOptions{})
			if err == nil {
				live.Spec.Taints = append(live.Spec.Taints, corev1.Taint{Key: fmt.Sprint("theirs-", added), Effect: corev1.TaintEffectNoSchedule})
				_, err = s.api.Nodes().Update(ctx, live, metav1.UpdateOptions{})
			}
			if err == nil {
				added++
			} else if !apierrors.IsConflict(err) {
				return err
			}
		}
		return nil
	})
	for _, marks := range slices.Repeat([]nodes.Marks{{Old: true, Cordoned: true, Shielded: true}, {}}, others/2) {
		must(s.t, cluster.Mark(ctx, node, marks))
		if got := s.wantFound(cluster, ids, 4)[ids[0]].Marks; got != marks {
			s.t.Fatalf("want %+v right after the write, got %+v", marks, got)
		}
	}
	must(s.t, writer.Wait())
	s.wantNoMarks()
	if taints := s.nodes()[0].Spec.Taints; strings.Count(fmt.Sprint(taints), "theirs-") != others {
		s.t.Fatalf("want all %d taints of the other writer, got %v", others, taints)
	}

	must(s.t, cluster.Forget(ctx, node))
	s.wantFound(cluster, ids, 3)
	must(s.t, errors.Join(cluster.Forget(ctx, node), cluster.Mark(ctx, node, nodes.Marks{Old: true}), cluster.Drain(ctx, node, nil)))
}

const oddPods = `apiVersion: apps/v1
kind: DaemonSet
metadata: {name: agent, namespace: NAME}
spec:
  selector: {matchLabels: {app: agent}}
  template:
    metadata: {labels: {app: agent}}
    spec: {nodeSelector: {drover/group: NAME}, containers: [{name: agent, image: agent}]}
---
apiVersion: v1
kind: Pod
metadata: {name: bare, namespace: NAME, annotations: {cluster-autoscaler.kubernetes.io/safe-to-evict: "true"}}
spec: {nodeName: %s, containers: [{name: bare, image: bare}], volumes: [{name: scratch, emptyDir: {}}]}`

func drainsByTheRealRules(s *stage) {
	ctx, cluster := context.Background(), s.openCluster()
	s.apply(s.fleet("aws"))
	ids := providerIDs(s.readyNodes(4))
	s.deploy(replicas)
	busy := s.pods().Items[0].Spec.NodeName
	var node nodes.Node
	for _, n := range s.wantFound(cluster, ids, 4) {
		if n.Name == busy {
			node = n
		}
	}
	s.create(fmt.Sprintf(oddPods, node.Name))

	wantBlocked := func(by string) {
		s.t.Helper()
		outlook, err := cluster.Outlook(ctx, []nodes.Node{node})
		obstacles := outlook.Refused
		if must(s.t, err); len(obstacles) != 1 {
			s.t.Fatalf("want one obstacle, got %v", obstacles)
		}
		wantText(s.t, obstacles[0].String(), by)

		// The drain ends once it has named the budgets; the unit tests show the deadline.
		limited, stop := context.WithTimeout(ctx, time.Minute)
		defer stop()
		err = cluster.Drain(limited, node, func(left []nodes.Pod) {
			if len(left) > 0 && strings.Contains(left[0].String(), by) {
				stop()
			}
		})
		if !errors.Is(err, context.Canceled) {
			s.t.Fatalf("want a drain blocked %s, got %v", by, err)
		}
	}
	wantBlocked("in namespace " + s.name + ", under budget keep-web")
	s.budget("also-web", 1)
	wantBlocked("under budget also-web and keep-web (Kubernetes evicts no pod")

	must(s.t, s.api.Budgets(s.name).Delete(ctx, "also-web", metav1.DeleteOptions{}))
	s.budget("keep-web", replicas-1)
	must(s.t, cluster.Drain(ctx, node, nil))
	s.eventually("only the DaemonSet's pod to be left", func() bool {
		left := slices.DeleteFunc(s.pods().Items, func(p corev1.Pod) bool { return p.Spec.NodeName != node.Name })
		return len(left) == 1 && left[0].Labels["app"] == "agent"
	})
}
