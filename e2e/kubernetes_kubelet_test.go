//go:build integration

package e2e

import (
	"context"
	"net/http"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/drover-project/drover/internal/kube/kubeapi"
)

var providerID = regexp.MustCompile(`^(gce://demo-project/us-west1-[bc]/[-a-z0-9]+|aws:///us-east-1[ab]/i-[0-9a-f]{17})$`)

func makesNodesOfMachines(s *stage, platform string) {
	s.apply(s.fleet(platform, "labels: {tier: web}", "taints: ['slow=yes:PreferNoSchedule']"))
	for _, n := range s.readyNodes(4) {
		zone, size := n.Labels[corev1.LabelTopologyZone], n.Status.Capacity
		if !providerID.MatchString(n.Spec.ProviderID) || !strings.Contains(n.Spec.ProviderID, "/"+zone+"/") || size.Cpu().String() != "4" || size.Memory().String() != "16Gi" ||
			n.Labels["tier"] != "web" || len(n.Spec.Taints) != 1 || n.Spec.Taints[0].ToString() != "slow=yes:PreferNoSchedule" {
			s.t.Fatalf("the node is not like its machine: %v", &n)
		}
	}
	s.deploy(replicas - 1)

	// This also shows that the other tests would notice a machine that went undrained.
	fewest := s.fewestReadyPods(func() {
		s.write(withoutCluster(s.fleet(platform)))
		s.run(0, "destroy", "--yes", "--allow-loss")
		s.readyNodes(0)
		s.eventually("the pods to go", func() bool {
			return !slices.ContainsFunc(s.pods().Items, func(p corev1.Pod) bool { return p.Spec.NodeName != "" })
		})
	})
	if fewest != 0 {
		s.t.Fatalf("want the pods to go with their machines, but %d stayed ready", fewest)
	}
}

var withoutCluster = strings.NewReplacer(", context: restricted", "", "kubernetes: {context: restricted}\n", "").Replace

// survivesRestarts has a sandbox of its own, beside the shared one and a stranger's node.
func survivesRestarts(s *stage) {
	ctx, state := context.Background(), filepath.Join(s.dir, "state")
	s.create("apiVersion: v1\nkind: Node\nmetadata: {name: stranger}\nspec: {unschedulable: true}")
	address, server := s.serveSandbox(s.world, "--state", state)
	s.use(address)
	s.apply(s.fleet("gce"))
	old := s.readyNodes(4)
	s.create("apiVersion: v1\nkind: Node\nmetadata: {name: " + old[0].Name + "}\nspec: {unschedulable: true}")

	must(s.t, server.Process.Signal(os.Interrupt))
	if server.finish() != 0 {
		s.t.Fatal(server)
	}
	// So the controller manager leaves a node whose heartbeat has stopped.
	silent, err := s.api.Nodes().Get(ctx, old[1].Name, metav1.GetOptions{})
	must(s.t, err)
	silent.Status.Conditions[0].Status = corev1.ConditionUnknown
	_, err = s.api.Nodes().UpdateStatus(ctx, silent, metav1.UpdateOptions{})
	must(s.t, err)
	address, _ = s.serveSandbox(s.world, "--state", state)
	s.use(address)
	if now := s.readyNodes(4); len(survivors(old, now)) != 4 || !now[0].Spec.Unschedulable {
		s.t.Fatalf("want the same nodes, the first still cordoned; got %v", now)
	}

	cluster := s.openCluster()
	ids := providerIDs(old)
	s.wantFound(cluster, ids, 4)
	must(s.t, s.RestartAPIServer(ctx, func() {
		if found, err := cluster.Nodes(ctx, ids); err == nil || !strings.Contains(err.Error(), s.Address) {
			s.t.Errorf("want an error that names the server, got %v and %v", found, err)
		}
		s.grow(s.name, 3)
	}))
	s.wantFound(cluster, providerIDs(s.readyNodes(6)), 6)

	s.run(0, "sandbox", "reset")
	s.readyNodes(0)
	stranger, err := s.api.Nodes().Get(ctx, "stranger", metav1.GetOptions{})
	if must(s.t, err); kubeapi.IsReady(stranger) {
		s.t.Fatalf("the sandbox has touched %v", stranger)
	}
	_, err = s.Send(ctx, http.MethodDelete, "/api/v1/nodes/stranger", "")
	must(s.t, err)
}
