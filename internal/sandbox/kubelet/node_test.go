package kubelet

import (
	"os"
	"path/filepath"
	"strings"
	"testing"

	corev1 "k8s.io/api/core/v1"

	"github.com/drover-project/drover/internal/kube/kubeapi"
	"github.com/drover-project/drover/internal/sandbox/sim"
)

func TestSettingsComeFromWhatTheMachineWasGiven(t *testing.T) {
	for startup, want := range map[string]string{
		"kubelet --node-labels=a=1,b= --register-with-taints=t=x:NoSchedule,u:NoExecute\r\n": "a=1,b= t=x:NoSchedule,u:NoExecute",
		`bootstrap.sh --kubelet-extra-args '--node-labels a=1 --register-with-taints='`:      "a=1 ",
		`join --labels 'a=1' --taints "t=:PreferNoSchedule"`:                                 "a=1 t:PreferNoSchedule",
		"AUTOSCALER_ENV_VARS: node_labels=a=1,drover/group=g;node_taints=t=x:NoSchedule\n":   "a=1,drover/group=g t=x:NoSchedule",
		"--node-labels=$MORE,a=1,zone=${ZONE} --register-with-taints=t:Never,$T:NoSchedule":  "a=1 ",
		"node_taints=t:NoSchedule\n--register-with-taints=t:NoSchedule":                      " t:NoSchedule",
	} {
		s := settingsOf(&sim.Host{Startup: []string{startup}})
		if got := s.labels.String() + " " + s.taintText(); got != want {
			t.Errorf("%q: want %q, got %q", startup, want, got)
		}
	}
}

func TestTheMarkerKeepsANodeFromBeingReady(t *testing.T) {
	for host, want := range map[*sim.Host]bool{
		{Image: "nodes-1"}: true, {Image: "nodes-never-ready"}: false, {Startup: []string{"# never-ready"}}: false,
	} {
		if got := kubeapi.IsReady(newNode(host, "owner")); got != want {
			t.Errorf("%+v: want Ready to be %v", host, want)
		}
	}
}

func TestAPlatformChangesOnlyWhatItSet(t *testing.T) {
	host := &sim.Host{Managed: true, Labels: []string{"old=1"}, Taints: []string{"old:NoSchedule"}}
	node := newNode(host, "owner")
	node.Labels["theirs"], node.Spec.Unschedulable = "1", true
	node.Spec.Taints = append(node.Spec.Taints, corev1.Taint{Key: "theirs", Effect: corev1.TaintEffectNoSchedule})
	for _, host.Draining = range []bool{true, false} {
		if changed := managedChanges(host, node); changed != nil {
			t.Fatalf("want no change to a node that someone else has cordoned, got %v", changed)
		}
	}

	host.Labels, host.Taints = []string{"new=1"}, []string{"new:NoExecute"}
	node = managedChanges(host, node)
	if got := (settings{taints: node.Spec.Taints}).taintText(); got != "theirs:NoSchedule,new:NoExecute" || node.Labels["old"] != "" || node.Labels["new"]+node.Labels["theirs"] != "11" {
		t.Fatalf("want the new settings beside theirs, got %v", node)
	}

	node.Spec.Unschedulable = false
	for _, host.Draining = range []bool{true, false} {
		if node = managedChanges(host, node); node.Spec.Unschedulable != host.Draining {
			t.Fatalf("want a cordon for as long as the drain, got %v", node)
		}
	}
}

func TestAClusterOffLoopbackIsRefused(t *testing.T) {
	path := filepath.Join(t.TempDir(), "kubeconfig")
	text := "{current-context: x, contexts: [{name: x, context: {cluster: c}}], clusters: [{name: c, cluster: {server: 'https://cluster.invalid'}}]}"
	if err := os.WriteFile(path, []byte("# remote\n"+text), 0o600); err != nil {
		t.Fatal(err)
	}
	if _, err := Open(t.Context(), path); err == nil || !strings.Contains(err.Error(), "nothing but loopback") {
		t.Fatalf("want a refusal, got %v", err)
	}
}
