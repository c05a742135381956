package kube

import (
	"encoding/json"
	"fmt"
	"io"
	"maps"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"sync"
	"testing"
	"time"

	jsonpatch "github.com/evanphx/json-patch/v5"
	corev1 "k8s.io/api/core/v1"
	policyv1 "k8s.io/api/policy/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"

	"github.com/drover-project/drover/internal/cloud"
	"github.com/drover-project/drover/internal/nodes"
)

const secret = "s3cr3t-token"

// server is as much of an API server as these tests need. The integration tests have a real one.
type server struct {
	t *testing.T
	*httptest.Server

	mu       sync.Mutex
	version  int
	nodes    map[string]*corev1.Node
	pods     []corev1.Pod
	budgets  []policyv1.PodDisruptionBudget
	events   []nodeEvent
	requests []string
	// mute holds events back from watches.
	mute bool
	// intercept may answer a request in the server's place. It runs without the lock.
	intercept func(http.ResponseWriter, *http.Request) (answered bool)
}

type nodeEvent struct {
	Type   string       `json:"type"`
	Object *corev1.Node `json:"object"`
}

var brisk = cloud.Pace{Poll: time.Millisecond, MaxPoll: 5 * time.Millisecond, Retry: time.Minute}

func newServer(t *testing.T) *server {
	s := &server{t: t, nodes: map[string]*corev1.Node{}, version: 1}
	routes := http.NewServeMux()
	for pattern, handle := range map[string]http.HandlerFunc{
		"GET /api/v1/nodes": s.listNodes, "/api/v1/nodes/{name}": s.serveNode,
		"GET /api/v1/pods": s.listPods, "GET /api/v1/namespaces/{namespace}/pods": s.listPods,
		"POST /api/v1/namespaces/{namespace}/pods/{name}/eviction":        s.evict,
		"GET /apis/policy/v1/poddisruptionbudgets":                        s.listBudgets,
		"GET /apis/policy/v1/namespaces/{namespace}/poddisruptionbudgets": s.listBudgets,
	} {
		routes.HandleFunc(pattern, handle)
	}
	s.Server = httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		var intercept func(http.ResponseWriter, *http.Request) bool
		s.locked(func() { s.requests, intercept = append(s.requests, r.Method+" "+r.URL.RequestURI()), s.intercept })
		w.Header().Set("Content-Type", "application/json")
		switch {
		case intercept != nil && intercept(w, r):
		case r.URL.Query().Has("watch"):
			s.watch(w, r)
		default:
			s.locked(func() { routes.ServeHTTP(w, r) })
		}
	}))
	t.Cleanup(s.Close)
	return s
}

func useKubeconfig(t *testing.T, text string) {
	path := filepath.Join(t.TempDir(), "kubeconfig")
	must(t, os.WriteFile(path, []byte(text), 0o600))
	t.Setenv("KUBECONFIG", path)
}

func kubeconfig(cluster, user string) string {
	return fmt.Sprintf(`apiVersion: v1
kind: Config
current-context: ambient
contexts: [{name: staging, context: {cluster: c, user: u}}, {name: ambient, context: {cluster: c, user: u}}]
clusters: [{name: c, cluster: {%s}}]
users: [{name: u, user: {%s}}]
`, cluster, user)
}

func (s *server) open(pace cloud.Pace) *Cluster {
	useKubeconfig(s.t, kubeconfig(fmt.Sprintf("server: %q", strings.Replace(s.URL, "//", "//"+secret+":"+secret+"@", 1)), "token: "+secret))
	c, err := Open("staging", Options{Pace: pace, LoopbackOnly: true})
	must(s.t, err)
	s.t.Cleanup(c.Close)
	return c
}

func (s *server) locked(do func()) {
	s.mu.Lock()
	defer s.mu.Unlock()
	do()
}

func (s *server) setIntercept(intercept func(http.ResponseWriter, *http.Request) bool) {
	s.locked(func() { s.intercept = intercept })
}

// count counts the requests that hold the text.
func (s *server) count(text string) (n int) {
	s.locked(func() { n = strings.Count(strings.Join(s.requests, "\n"), text) })
	return n
}

func (s *server) record(kind string, node *corev1.Node) {
	s.version++
	node = node.DeepCopy()
	node.APIVersion, node.Kind, node.ResourceVersion = "v1", "Node", strconv.Itoa(s.version)
	s.events = append(s.events, nodeEvent{kind, node})
	if s.nodes[node.Name] = node; kind == "DELETED" {
		delete(s.nodes, node.Name)
	}
}

// addNode adds a Ready node whose provider id is "id-" and its name.
func (s *server) addNode(name string, changes ...func(*corev1.Node)) nodes.Node {
	node := &corev1.Node{
		ObjectMeta: metav1.ObjectMeta{Name: name},
		Spec:       corev1.NodeSpec{ProviderID: "id-" + name},
		Status:     corev1.NodeStatus{Conditions: []corev1.NodeCondition{{Type: corev1.NodeReady, Status: corev1.ConditionTrue}}},
	}
	s.locked(func() {
		node.UID = types.UID(fmt.Sprint("uid-", s.version))
		for _, change := range changes {
			change(node)
		}
		s.record("ADDED", node)
	})
	return entryOf(node).Node
}

func (s *server) node(name string) (node *corev1.Node) {
	s.locked(func() { node = s.nodes[name].DeepCopy() })
	return node
}

func reply[T any](w http.ResponseWriter, body T) { _ = json.NewEncoder(w).Encode(body) }

func refuse(w http.ResponseWriter, code int, message string, causes ...metav1.StatusCause) bool {
	w.WriteHeader(code)
	reply(w, metav1.Status{
		TypeMeta: metav1.TypeMeta{APIVersion: "v1", Kind: "Status"},
		Status:   metav1.StatusFailure, Code: int32(code), Message: message, Details: &metav1.StatusDetails{Causes: causes},
	})
	return true
}

func page[T any](s *server, r *http.Request, all []T) ([]T, metav1.ListMeta) {
	meta := metav1.ListMeta{ResourceVersion: strconv.Itoa(s.version)}
	from, _ := strconv.Atoi(r.FormValue("continue"))
	if limit, _ := strconv.Atoi(r.FormValue("limit")); limit > 0 && from+limit < len(all) {
		all, meta.Continue = all[:from+limit], strconv.Itoa(from+limit)
	}
	return all[from:], meta
}

func (s *server) listNodes(w http.ResponseWriter, r *http.Request) {
	var list corev1.NodeList
	for _, name := range slices.Sorted(maps.Keys(s.nodes)) {
		if selector := r.FormValue("fieldSelector"); selector == "" || selector == "metadata.name="+name {
			list.Items = append(list.Items, *s.nodes[name])
		}
	}
	list.Items, list.ListMeta = page(s, r, list.Items)
	reply(w, list)
}

func (s *server) watch(w http.ResponseWriter, r *http.Request) {
	sent, _ := strconv.Atoi(r.FormValue("resourceVersion"))
	seconds, _ := strconv.Atoi(r.FormValue("timeoutSeconds"))
	for end := time.Now().Add(time.Duration(seconds) * time.Second); r.Context().Err() == nil && time.Now().Before(end); time.Sleep(time.Millisecond) {
		s.locked(func() {
			for ; !s.mute && sent < s.version; sent++ {
				reply(w, s.events[sent-1])
			}
		})
		w.(http.Flusher).Flush()
	}
}

func (s *server) serveNode(w http.ResponseWriter, r *http.Request) {
	node := s.nodes[r.PathValue("name")]
	if node == nil {
		refuse(w, http.StatusNotFound, "no such node")
		return
	}
	body, _ := io.ReadAll(r.Body)
	switch r.Method {
	case http.MethodDelete:
		if !strings.Contains(string(body), strconv.Quote(string(node.UID))) {
			refuse(w, http.StatusConflict, "another UID")
			return
		}
		s.record("DELETED", node)
	case http.MethodPatch:
		var patched corev1.Node
		before, _ := json.Marshal(node)
		after, err := jsonpatch.MergePatch(before, body)
		if err != nil || json.Unmarshal(after, &patched) != nil || patched.ResourceVersion != node.ResourceVersion {
			refuse(w, http.StatusConflict, "the object has been modified")
			return
		}
		s.record("MODIFIED", &patched)
		node = s.nodes[node.Name]
	}
	reply(w, node)
}

func (s *server) listPods(w http.ResponseWriter, r *http.Request) {
	selector, namespace := r.FormValue("fieldSelector"), r.PathValue("namespace")
	var list corev1.PodList
	list.Items, list.ListMeta = page(s, r, slices.DeleteFunc(slices.Clone(s.pods), func(p corev1.Pod) bool {
		return selector != "" && selector != "spec.nodeName="+p.Spec.NodeName || namespace != "" && namespace != p.Namespace
	}))
	reply(w, list)
}

func (s *server) listBudgets(w http.ResponseWriter, r *http.Request) {
	var list policyv1.PodDisruptionBudgetList
	list.Items, list.ListMeta = page(s, r, s.budgets)
	reply(w, list)
}

func (s *server) evict(w http.ResponseWriter, r *http.Request) {
	body, _ := io.ReadAll(r.Body)
	i := slices.IndexFunc(s.pods, func(p corev1.Pod) bool { return p.Name == r.PathValue("name") })
	switch {
	case i < 0:
		refuse(w, http.StatusNotFound, "no such pod")
	case strings.Contains(string(body), `"uid"`) && !strings.Contains(string(body), strconv.Quote(string(s.pods[i].UID))):
		refuse(w, http.StatusConflict, "another UID")
	default:
		s.pods = slices.Delete(s.pods, i, i+1)
		w.WriteHeader(http.StatusCreated)
	}
}

func must(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func wantError(t *testing.T, err error, parts ...string) {
	t.Helper()
	if err == nil || strings.Contains(err.Error(), secret) || slices.ContainsFunc(parts, func(part string) bool { return !strings.Contains(err.Error(), part) }) {
		t.Fatalf("want an error with %q and no secret, got %v", parts, err)
	}
}

func eventually(t *testing.T, what string, holds func() bool) {
	t.Helper()
	for deadline := time.Now().Add(30 * time.Second); !holds(); time.Sleep(time.Millisecond) {
		if time.Now().After(deadline) {
			t.Fatalf("gave up waiting for %s", what)
		}
	}
}
