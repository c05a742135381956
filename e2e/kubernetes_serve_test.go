//go:build integration

package e2e

import (
	"context"
	"encoding/json"
	"fmt"
	"net/http"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/client-go/tools/clientcmd"

	"github.com/drover-project/drover/internal/sandbox"
	"github.com/drover-project/drover/internal/sandbox/sim"
	"github.com/drover-project/drover/internal/testkit/autoscaler"
)

// large runs so many pods, of which a node holds one.
func (s *stage) large(pods int) {
	s.deployment("large", pods, `{
      nodeSelector: {stage: NAME}, tolerations: [{key: stage, value: NAME}],
      containers: [{name: large, image: large, resources: {requests: {cpu: 3}}}]}`)
}

func (s *stage) awaitPods(count int, what string, are func(*corev1.Pod) bool) {
	s.t.Helper()
	s.eventually(fmt.Sprintf("%d %s pods", count, what), func() bool {
		pods := s.pods().Items
		return len(pods) == count && !slices.ContainsFunc(pods, func(pod corev1.Pod) bool { return !are(&pod) })
	})
}

func isUnschedulable(pod *corev1.Pod) bool {
	return slices.ContainsFunc(pod.Status.Conditions, func(c corev1.PodCondition) bool { return c.Reason == corev1.PodReasonUnschedulable })
}

// scalesFromZeroAndBack makes the autoscaler's calls in the order that it was seen to: on a regional
// MIG with one zone out of spot, or on two Auto Scaling groups that different selectors match.
func scalesFromZeroAndBack(s *stage, platform string, oldForm bool) {
	const pods, emptyZone = 4, "us-west1-a"
	file := "apiVersion: drover/v1\nkind: Fleet\nname: NAME\n" + clusterHeaders[platform] + "\ngroups:\n"
	add := func(fields string) {
		file += "  - {layout: regional, size: {min: 0, max: 6}, labels: {stage: NAME}, taints: ['stage=NAME:NoSchedule'], " + fields + "}\n"
	}
	flags := []string{"--insecure"}
	if platform == "gce" {
		add("name: spot, spot: true, zones: [us-west1-a, us-west1-b, us-west1-c]")
		must(s.t, sandbox.Client{URL: s.url}.Stockout(context.Background(), sim.Stockout{Zone: emptyZone, SpotOnly: true}))
	} else {
		flags = append(flags, "--region", "us-east-1")
		for _, team := range []string{"a", "b"} {
			add(fmt.Sprintf("name: %s, zones: [us-east-1%[1]s], tags: {team: NAME-%[1]s}", team))
			flags = append(flags, "--node-group-auto-discovery", "asg:tag=team="+s.name+"-"+team)
		}
	}
	s.apply(strings.ReplaceAll(file, "NAME", s.name))
	server := s.startServe(flags...)
	client := server.client(nil)
	client.Old = oldForm

	groups, err := client.Groups()
	must(s.t, err)
	// A regional unit is one node group for any zone, which comes first, and one for each zone.
	units, zonal := strings.Count(file, "  - {layout"), map[string]int{"gce": 3}[platform]
	if want := units + zonal; len(groups) != want {
		s.t.Fatalf("want %d groups, got %+v", want, groups)
	}
	for _, g := range groups {
		_, err := client.Instances(g.ID)
		must(s.t, err)
	}
	s.large(pods)
	s.awaitPods(pods, "unschedulable", isUnschedulable)
	_, err = client.GPULabel()
	must(s.t, err)
	templates := map[string]*corev1.Node{}
	for _, g := range loop(s.t, client, "") {
		templates[g.ID] = g.Template
	}
	for _, g := range groups[:units] {
		must(s.t, client.Increase(g.ID, pods/units))
	}
	for i, g := range loop(s.t, client, "") {
		if i < units && g.Target != pods/units || i >= units && g.Target != 0 || len(g.Instances) != g.Target {
			s.t.Fatalf("the growth does not show in %+v", g)
		}
	}
	s.awaitPods(pods, "ready", serves)

	stageNodes := func() []corev1.Node {
		list, err := s.api.Nodes().List(context.Background(), metav1.ListOptions{LabelSelector: "stage=" + s.name})
		must(s.t, err)
		return list.Items
	}
	nodes, owners := stageNodes(), map[string]string{}
	s.eventually("the instances to be the nodes", func() bool {
		clear(owners)
		for _, g := range loop(s.t, client, "") {
			for _, id := range g.IDs(autoscaler.Running) {
				owners[id] = g.ID
			}
		}
		return len(owners) == pods && len(nodes) == pods && !slices.ContainsFunc(nodes, func(n corev1.Node) bool { return owners[n.Spec.ProviderID] == "" })
	})
	s.large(0)
	s.awaitPods(0, "more", serves)
	for _, node := range nodes {
		id, err := client.GroupOf(node.Spec.ProviderID)
		if must(s.t, err); id != owners[node.Spec.ProviderID] || node.Labels[corev1.LabelTopologyZone] == emptyZone {
			s.t.Fatalf("%s is in %q", node.Spec.ProviderID, id)
		}
		s.wantLike(templates[id], &node)
		must(s.t, client.Delete(id, node.Spec.ProviderID))
	}
	s.eventually("no nodes", func() bool {
		return len(stageNodes()) == 0 && !slices.ContainsFunc(loop(s.t, client, ""), func(g autoscaler.Group) bool { return g.Target+len(g.Instances) > 0 })
	})
	must(s.t, client.Cleanup())
	server.stop()
}

// wantLike holds a template to a node that came of it.
func (s *stage) wantLike(template, node *corev1.Node) {
	s.t.Helper()
	promised, got := template.Status.Allocatable, node.Status.Allocatable
	// A template must not promise more than a node has, nor much less.
	isNear := func(promised, got int64) bool { return promised <= got && promised > got*85/100 }
	alike := isNear(promised.Cpu().MilliValue(), got.Cpu().MilliValue()) && isNear(promised.Memory().Value(), got.Memory().Value()) &&
		len(template.Spec.Taints) == 1 && slices.Contains(node.Spec.Taints, template.Spec.Taints[0])
	for _, key := range []string{"stage", "drover/group", corev1.LabelArchStable, corev1.LabelOSStable, corev1.LabelInstanceTypeStable, corev1.LabelTopologyRegion} {
		alike = alike && template.Labels[key] == node.Labels[key]
	}
	if !alike {
		s.t.Fatalf("the template is\n%v\nand the node\n%v", template, node)
	}
}

func (s *stage) helm(args ...string) string {
	s.t.Helper()
	cmd := exec.Command("../.tools/helm/bin/helm", args...)
	cmd.Env = append(s.env, "HELM_NAMESPACE="+s.name)
	output, err := cmd.CombinedOutput()
	if err != nil {
		mustBeInstalled(s.t, fmt.Errorf("helm %v: %w\n%s", args, err, output))
	}
	return string(output)
}

// runsAsTheChartSays installs the chart where only restricted pods are admitted. The sandbox's
// nodes run nothing, so the replicas then run here, with the chart's account and its rights.
func runsAsTheChartSays(s *stage) {
	const chart = "../deploy/helm/drover"
	s.create("apiVersion: v1\nkind: Namespace\nmetadata: {name: NAME, labels: {pod-security.kubernetes.io/enforce: restricted}}")
	s.apply(s.fleet("aws"))
	install := []string{"upgrade", "--install", "drover", chart, "--set", "nodeSelector.stage=none"}
	s.helm("lint", "--strict", chart)
	s.helm(append(install, "--set-json", `{"autoscaler":{"enabled":false},"drain":true,"fleetsConfigMap":"own","replicas":1}`)...)
	s.helm(append(install, "--set-file", `fleets.drover\.yaml=`+filepath.Join(s.dir, "drover.yaml"), "--set", "nodes[0]=0:1:web")...)
	s.eventually("a pod with the files", func() bool {
		return len(slices.DeleteFunc(s.pods().Items, func(pod corev1.Pod) bool { return len(pod.Spec.Volumes) < 2 })) > 0
	})

	reply, err := s.Send(context.Background(), http.MethodPost, "/api/v1/namespaces/"+s.name+"/serviceaccounts/drover/token", `{"spec":{}}`)
	must(s.t, err)
	var account struct{ Status struct{ Token string } }
	must(s.t, json.Unmarshal(reply, &account))
	config, err := clientcmd.LoadFromFile(s.Kubeconfig)
	must(s.t, err)
	config.AuthInfos[config.Contexts["restricted"].AuthInfo].Token = account.Status.Token
	kubeconfig := filepath.Join(s.dir, "kubeconfig")
	must(s.t, clientcmd.WriteToFile(*config, kubeconfig))
	s.env = append(s.env, "KUBECONFIG="+kubeconfig)
	electsOneWriter(s)
}

func electsOneWriter(s *stage) {
	replica := func() *served {
		r := s.startServe("--insecure", "--lease", s.name+"/drover", "--context", "restricted", "--lease-duration", "6s")
		s.eventually("readiness", func() bool { return r.get("/readyz") != "" })
		return r
	}
	leader := replica()
	g := loop(s.t, leader.client(nil), "")[0]
	for i, end := range []func(*served){(*served).stop, func(r *served) { must(s.t, r.Process.Kill()) }} {
		standby := replica()
		must(s.t, leader.client(nil).Increase(g.ID, 1))
		if wantText(s.t, standby.get("/metrics"), "drover_leader 0"); strings.Contains(standby.log(), "serving the autoscaler") {
			s.t.Fatal("a standby listens")
		}
		end(leader)
		leader = standby
		if target, err := leader.client(nil).Target(g.ID); err != nil || target != g.Target+i+1 {
			s.t.Fatalf("the new leader has a target of %d: %v", target, err)
		}
	}
	// A leader that finds its Lease taken stops listening.
	client := leader.client(nil)
	s.create("apiVersion: coordination.k8s.io/v1\nkind: Lease\nmetadata: {name: drover, namespace: NAME}\nspec: {holderIdentity: another, leaseDurationSeconds: 3600}")
	leader.await("no longer leading")
	if err := client.Increase(g.ID, 1); err == nil {
		s.t.Fatal("a former leader wrote")
	}
}
