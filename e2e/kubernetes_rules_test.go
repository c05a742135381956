//go:build integration

package e2e

import (
	"context"
	"fmt"
	"path"
	"slices"
	"strings"
	"sync/atomic"
	"time"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/client-go/util/retry"

	"github.com/drover-project/drover/internal/cloud"
)

const guardedPods = `apiVersion: v1
kind: Pod
metadata: {name: bare, namespace: NAME}
spec: {nodeSelector: {drover/group: NAME}, containers: [{name: c, image: c}], volumes: [{name: scratch, emptyDir: {}}]}
---
apiVersion: apps/v1
kind: StatefulSet
metadata: {name: db, namespace: NAME}
spec:
  selector: {matchLabels: {app: db}}
  template:
    metadata: {labels: {app: db}, annotations: {cluster-autoscaler.kubernetes.io/safe-to-evict: "false"}}
    spec: {nodeSelector: {drover/group: NAME}, containers: [{name: c, image: c}]}
---
apiVersion: apps/v1
kind: StatefulSet
metadata: {name: job, namespace: NAME}
spec:
  selector: {matchLabels: {app: job}}
  template:
    metadata: {labels: {app: job}, annotations: {karpenter.sh/do-not-disrupt: "true"}}
    spec: {nodeSelector: {drover/group: NAME}, containers: [{name: c, image: c}]}`

func (s *stage) readyPods(count int) (pods []corev1.Pod) {
	s.t.Helper()
	s.eventually(fmt.Sprintf("%d ready pods", count), func() bool {
		pods = slices.DeleteFunc(s.pods().Items, func(p corev1.Pod) bool { return !serves(&p) })
		return len(pods) == count
	})
	return pods
}

func evictsGuardedPodsOnlyWhenTold(s *stage, platform string) {
	s.apply(s.fleet(platform))
	old := s.readyNodes(4)
	s.create(guardedPods)
	before := s.readyPods(3)
	s.write(s.rolled(platform))
	wantText(s.t, strings.Join(s.plan().Warnings, "\n"), "pod bare", "no controller", "pod db-0", "safe-to-evict", "pod job-0", "do-not-disrupt", "emptyDir volume if their node goes: 1")

	failed := s.run(1, "apply", "--yes", shortDeadline)
	wantText(s.t, failed.String(), "--evict-all")
	if strings.Contains(failed.String(), "back to the template") {
		s.t.Errorf("a blocked drain is no reason to go back: %v", failed)
	}
	if after := s.readyPods(3); !slices.EqualFunc(before, after, func(a, b corev1.Pod) bool { return a.UID == b.UID }) {
		s.t.Fatalf("a guarded pod was evicted by %v", failed)
	}
	s.run(0, "apply", "--yes", "--evict-all")
	s.wantReplaced(old)
	s.wantNoMarks()
}

func (s *stage) setVolumes(name string, volumes ...corev1.UniqueVolumeName) {
	must(s.t, retry.RetryOnConflict(retry.DefaultBackoff, func() error {
		node, err := s.api.Nodes().Get(context.Background(), name, metav1.GetOptions{})
		if err == nil {
			node.Status.VolumesInUse = volumes
			_, err = s.api.Nodes().UpdateStatus(context.Background(), node, metav1.UpdateOptions{})
		}
		return err
	}))
}

func isExcluded(n corev1.Node) bool {
	return metav1.HasLabel(n.ObjectMeta, corev1.LabelNodeExcludeBalancers)
}

func takesANodeOutOfTrafficAndWaitsForItsVolumes(s *stage, platform string) {
	s.apply(s.fleet(platform))
	old := s.readyNodes(4)
	s.deploy(replicas - 1)
	for _, n := range old {
		s.setVolumes(n.Name, "kubernetes.io/csi/disk^data")
	}
	var removals atomic.Int32
	s.tap.setHook(func(r request, pass func()) {
		defer pass()
		if !strings.Contains(r.String(), "deleteInstances") && !strings.Contains(r.String(), "Action=TerminateInstance") {
			return
		}
		for _, n := range slices.DeleteFunc(s.nodes(), func(n corev1.Node) bool { return !strings.Contains(r.body, path.Base(n.Spec.ProviderID)) }) {
			if removals.Add(1); !isExcluded(n) || len(n.Status.VolumesInUse) > 0 {
				s.t.Errorf("%s is removed with the labels %v and the volumes %v", n.Name, n.Labels, n.Status.VolumesInUse)
			}
		}
	})
	s.write(strings.Replace(s.fleet(platform), "{min: 2, max: 4}", "{min: 0, max: 1}", 1))
	p := s.start("apply", "--yes", "--allow-loss")
	for range 2 {
		var drained corev1.Node
		s.eventually("a node to be drained", func() bool {
			pods := s.pods().Items
			return slices.ContainsFunc(s.nodes(), func(n corev1.Node) bool {
				drained = n
				return isExcluded(n) && len(n.Status.VolumesInUse) > 0 && !slices.ContainsFunc(pods, func(p corev1.Pod) bool { return p.Spec.NodeName == n.Name })
			})
		})
		time.Sleep(3 * cloud.SandboxPace.ConnectionTime)
		s.setVolumes(drained.Name)
	}
	if p.finish() != 0 || removals.Load() != 2 {
		s.t.Fatalf("want two nodes removed, got %d from %v", removals.Load(), p)
	}
	s.readyNodes(2)
	s.wantNoMarks()
}

func needsNoDrainToPassOverBudgets(s *stage, platform string) {
	s.apply(s.fleet(platform))
	old := s.readyNodes(4)
	s.deploy(replicas)
	shrunk := strings.Replace(s.fleet(platform), "{min: 2, max: 4}", "{min: 0, max: 1}", 1)
	refused := []string{withoutCluster(shrunk), s.fleet(platform, "taints: ['only=jobs:NoExecute']")}
	switch platform {
	case "gke":
		refused = []string{withoutCluster(s.handedOver(platform)), refused[1]}
	case "aws":
		refused[1] = strings.Replace(s.rolled(platform), "kubernetes: {cluster: "+s.name+", context: restricted}\n", "", 1)
		refused[1] = strings.Replace(refused[1], " --node-labels={{drover.labels}} --register-with-taints={{drover.taints}}", "", 1)
	}
	s.tap.take()
	for _, fleet := range refused {
		s.write(fleet)
		wantText(s.t, s.run(1, "apply", "--yes", "--allow-loss").String(), "--no-drain")
	}
	s.wantNoWrites()
	s.wantKept(old, nil)
}
