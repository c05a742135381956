//go:build integration

package e2e

import (
	"context"
	"encoding/json"
	"fmt"
	"io"
	"log"
	"net/http/httptest"
	"net/http/httputil"
	"net/url"
	"os"
	"regexp"
	"slices"
	"strings"
	"testing"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/watch"

	"github.com/drover-project/drover/internal/kube/kubeapi"
	"github.com/drover-project/drover/internal/sandbox"
	"github.com/drover-project/drover/internal/testkit/controlplane"
)

// rehearsal is the one control plane of a test run, and a sandbox that plays kubelet in it.
type rehearsal struct {
	*controlplane.ControlPlane
	api     *kubeapi.Client
	sandbox *url.URL
}

var documentedRole = regexp.MustCompile("(?s)```yaml\n(apiVersion: rbac.*?)```")

const roleBinding = `---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRoleBinding
metadata: {name: drover}
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: ClusterRole, name: drover}
subjects: [{kind: User, name: drover}]`

// startRehearsal gives drover the manual's role and no more, so that every test checks it.
func startRehearsal(t *testing.T) *rehearsal {
	cluster, err := controlplane.Start(t.Context(), "../.tools/kubernetes/bin", t.TempDir())
	mustBeInstalled(t, err)
	t.Cleanup(cluster.Stop)
	manual, err := os.ReadFile("../docs/reference/kubernetes.md")
	must(t, err)
	must(t, cluster.Apply(t.Context(), string(documentedRole.FindSubmatch(manual)[1])+roleBinding))

	r := &rehearsal{ControlPlane: cluster}
	r.api, err = kubeapi.Open(kubeapi.Source{File: cluster.Kubeconfig, LoopbackOnly: true})
	must(t, err)
	r.sandbox, _ = r.serveSandbox(offlineWorld(t))
	return r
}

func (r *rehearsal) serveSandbox(home *world, args ...string) (*url.URL, *process) {
	p := home.command(append([]string{"sandbox", "serve", "-o", "json", "--listen", "127.0.0.1:0", "--kubeconfig", r.Kubeconfig}, args...)...)
	p.Stdout, p.Cancel = nil, nil // It outlives the time that one command may take.
	output, err := p.StdoutPipe()
	must(home.t, err)
	must(home.t, p.Start())
	home.t.Cleanup(func() {
		_, _ = p.Process.Kill(), p.Wait() // both fail only to say that it has ended
		if home.t.Failed() {
			home.t.Log(p)
		}
	})
	var started struct{ URL string }
	must(home.t, json.NewDecoder(output).Decode(&started))
	address, err := url.Parse(started.URL)
	must(home.t, err)
	return address, p
}

// stage is one test's share of a rehearsal: a fleet, a group and a namespace of one name.
type stage struct {
	*world
	*rehearsal
	name string
}

func (r *rehearsal) stage(t *testing.T, name string) *stage {
	s := &stage{world: offlineWorld(t), rehearsal: r, name: name}
	s.env = append(s.env, "KUBECONFIG="+r.Kubeconfig)
	s.use(r.sandbox)
	s.create("apiVersion: v1\nkind: Namespace\nmetadata: {name: NAME}")
	return s
}

func (s *stage) use(cloud *url.URL) {
	proxy := httputil.NewSingleHostReverseProxy(cloud)
	proxy.ErrorLog = log.New(io.Discard, "", 0) // Killed clients are expected.
	s.tap = &tap{cloud: proxy}
	server := httptest.NewServer(s.tap)
	s.t.Cleanup(server.Close)
	s.url, s.cloud = server.URL, sandbox.Client{URL: server.URL}
	s.env = append(s.env, "DROVER_SANDBOX="+s.url)
}

var clusterHeaders = map[string]string{
	"gce": `gce: {project: demo-project, region: us-west1}
kubernetes: {cluster: NAME, context: restricted}
defaults: {zones: [us-west1-b, us-west1-c], machineTypes: [e2-standard-4], image: projects/demo-project/global/images/nodes-1}`,
	"gke": `gke: {project: demo-project, location: us-west1, cluster: NAME}
kubernetes: {context: restricted}
defaults: {zones: [us-west1-b, us-west1-c], machineTypes: [e2-standard-4], layout: regional}`,
	"aws": `aws: {region: us-east-1, subnets: {private: {us-east-1a: subnet-0000000a, us-east-1b: subnet-0000000b}}}
kubernetes: {cluster: NAME, context: restricted}
defaults:
  zones: [us-east-1a, us-east-1b]
  machineTypes: [m5.xlarge]
  image: ami-0123456789abcdef0
  userData: "kubelet --node-labels={{drover.labels}} --register-with-taints={{drover.taints}}"`,
	"eks": `eks: {region: us-east-1, cluster: NAME, nodeRole: "arn:aws:iam::123456789012:role/nodes", subnets: {private: {us-east-1a: subnet-0000000a, us-east-1b: subnet-0000000b}}}
kubernetes: {context: restricted}
defaults: {zones: [us-east-1a, us-east-1b], machineTypes: [m5.xlarge]}`,
}

// fleet returns a file of one group, which has two machines in each of two zones.
func (s *stage) fleet(platform string, fields ...string) string {
	text := fmt.Sprintf("apiVersion: drover/v1\nkind: Fleet\nname: NAME\n%s\ngroups:\n  - {%s}\n", clusterHeaders[platform], group("NAME", 2, 4, fields...))
	return strings.ReplaceAll(text, "NAME", s.name)
}

func (s *stage) create(manifests string) {
	s.t.Helper()
	must(s.t, s.Apply(context.Background(), strings.ReplaceAll(manifests, "NAME", s.name)))
}

func (s *stage) nodes() []corev1.Node {
	s.t.Helper()
	list, err := s.api.Nodes().List(context.Background(), metav1.ListOptions{LabelSelector: "drover/group=" + s.name})
	must(s.t, err)
	return list.Items
}

// readyNodes waits for the group to have just so many nodes, open to pods.
func (s *stage) readyNodes(count int) (nodes []corev1.Node) {
	s.t.Helper()
	s.eventually(fmt.Sprintf("%d ready nodes", count), func() bool {
		nodes = s.nodes()
		return len(nodes) == count && !slices.ContainsFunc(nodes, func(n corev1.Node) bool {
			return !kubeapi.IsReady(&n) || slices.ContainsFunc(n.Spec.Taints, func(t corev1.Taint) bool { return t.Key == corev1.TaintNodeNotReady })
		})
	})
	return nodes
}

func (s *stage) pods() *corev1.PodList {
	s.t.Helper()
	list, err := s.api.Pods(s.name).List(context.Background(), metav1.ListOptions{})
	must(s.t, err)
	return list
}

func serves(pod *corev1.Pod) bool { return kubeapi.IsPodReady(pod) && pod.DeletionTimestamp == nil }

// deployment runs so many pods, whose spec is a flow map.
func (s *stage) deployment(app string, pods int, podSpec string) {
	s.t.Helper()
	s.create(fmt.Sprintf(`apiVersion: apps/v1
kind: Deployment
metadata: {name: %[1]s, namespace: NAME}
spec:
  replicas: %[2]d
  selector: {matchLabels: {app: %[1]s}}
  template:
    metadata: {labels: {app: %[1]s}}
    spec: %[3]s`, app, pods, podSpec))
}

const replicas = 8

// deploy runs a Deployment on the group, under a budget that keeps so many of its pods.
func (s *stage) deploy(minAvailable int) {
	s.t.Helper()
	s.deployment("web", replicas, `{
      nodeSelector: {drover/group: NAME}, containers: [{name: web, image: web}],
      topologySpreadConstraints: [{maxSkew: 1, topologyKey: kubernetes.io/hostname, whenUnsatisfiable: ScheduleAnyway, labelSelector: {matchLabels: {app: web}}}]}`)
	s.budget("keep-web", minAvailable)
}

// budget sets a budget over the Deployment, and waits until it counts every pod as healthy.
func (s *stage) budget(name string, minAvailable int) {
	s.t.Helper()
	s.create(fmt.Sprintf(`apiVersion: policy/v1
kind: PodDisruptionBudget
metadata: {name: %s, namespace: NAME}
spec: {minAvailable: %d, selector: {matchLabels: {app: web}}}`, name, minAvailable))
	s.eventually("budget "+name+" to count every pod", func() bool {
		b, err := s.api.Budgets(s.name).Get(context.Background(), name, metav1.GetOptions{})
		must(s.t, err)
		return b.Status.ObservedGeneration == b.Generation && b.Status.CurrentHealthy == replicas
	})
}

// fewestReadyPods sees every change to the pods while act runs.
func (s *stage) fewestReadyPods(act func()) int {
	s.t.Helper()
	before, ready := s.pods(), map[string]bool{}
	for _, pod := range before.Items {
		if serves(&pod) {
			ready[pod.Name] = true
		}
	}
	events, err := s.api.Pods(s.name).Watch(context.Background(), metav1.ListOptions{ResourceVersion: before.ResourceVersion})
	must(s.t, err)
	defer events.Stop()
	act()
	// The watch holds its events until they are read, and this pod marks their end.
	last := "end-of-watch-" + before.ResourceVersion
	s.create("apiVersion: v1\nkind: Pod\nmetadata: {name: " + last + ", namespace: NAME}\nspec: {schedulerName: none, containers: [{name: none, image: none}]}")
	fewest := len(ready)
	for event := range events.ResultChan() {
		pod, isPod := event.Object.(*corev1.Pod)
		if !isPod {
			break
		}
		if pod.Name == last {
			return fewest
		}
		if delete(ready, pod.Name); event.Type != watch.Deleted && serves(pod) {
			ready[pod.Name] = true
		}
		fewest = min(fewest, len(ready))
	}
	s.t.Fatal("the watch on pods ended early")
	return 0
}

// The marks, spelt out apart from drover's own constants.
const (
	tainted  = "taint"
	cordoned = "cordon"
	shielded = "shield"
)

// marked returns the names of the group's nodes by the marks that they bear.
func (s *stage) marked() map[string][]string {
	s.t.Helper()
	found := map[string][]string{}
	for _, n := range s.nodes() {
		for mark, has := range map[string]bool{
			tainted:  slices.ContainsFunc(n.Spec.Taints, func(t corev1.Taint) bool { return t.Key == "drover/outdated" }),
			cordoned: n.Spec.Unschedulable || n.Annotations["drover/cordoned"]+n.Annotations["drover/excluded"] != "" || isExcluded(n),
			shielded: n.Annotations["cluster-autoscaler.kubernetes.io/scale-down-disabled"]+n.Annotations["drover/shielded"] != "",
		} {
			if has {
				found[mark] = append(found[mark], n.Name)
			}
		}
	}
	return found
}

func (s *stage) wantNoMarks() {
	s.t.Helper()
	if left := s.marked(); len(left) > 0 {
		s.t.Fatalf("want no marks on the nodes, got %v", left)
	}
}
