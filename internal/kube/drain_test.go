package kube

import (
	"context"
	"errors"
	"fmt"
	"net/http"
	"slices"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"golang.org/x/sync/errgroup"
	corev1 "k8s.io/api/core/v1"
	policyv1 "k8s.io/api/policy/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"

	"github.com/drover-project/drover/internal/nodes"
)

// addPod adds a ready pod, in the namespace shop, whose label app is its name up to a dash.
func (s *server) addPod(name, node string, changes ...func(*corev1.Pod)) {
	app, _, _ := strings.Cut(name, "-")
	pod := corev1.Pod{
		ObjectMeta: metav1.ObjectMeta{Namespace: "shop", Name: name, UID: types.UID(name + node), Labels: map[string]string{"app": app}},
		Spec:       corev1.PodSpec{NodeName: node},
		Status:     corev1.PodStatus{Phase: corev1.PodRunning, Conditions: []corev1.PodCondition{{Type: corev1.PodReady, Status: corev1.ConditionTrue}}},
	}
	ownedBy("ReplicaSet")(&pod)
	for _, change := range changes {
		change(&pod)
	}
	s.locked(func() { s.pods = append(s.pods, pod) })
}

func (s *server) addBudget(name, app string, allowed int32, changes ...func(*policyv1.PodDisruptionBudget)) {
	b := policyv1.PodDisruptionBudget{
		ObjectMeta: metav1.ObjectMeta{Namespace: "shop", Name: name},
		Spec:       policyv1.PodDisruptionBudgetSpec{Selector: &metav1.LabelSelector{MatchLabels: map[string]string{"app": app}}},
		Status:     policyv1.PodDisruptionBudgetStatus{DisruptionsAllowed: allowed},
	}
	for _, change := range changes {
		change(&b)
	}
	s.locked(func() { s.budgets = append(s.budgets, b) })
}

func (s *server) wantPods(want ...string) {
	s.t.Helper()
	var names []string
	s.locked(func() {
		for _, p := range s.pods {
			names = append(names, p.Name)
		}
	})
	if !slices.Equal(names, want) {
		s.t.Fatalf("want the pods %v, got %v", want, names)
	}
}

func (s *server) onEviction(answer func(http.ResponseWriter) bool) {
	s.setIntercept(func(w http.ResponseWriter, r *http.Request) bool { return r.Method == http.MethodPost && answer(w) })
}

func ownedBy(kind string) func(*corev1.Pod) {
	return func(p *corev1.Pod) { p.OwnerReferences = []metav1.OwnerReference{{Kind: kind, Controller: new(true)}} }
}

func bare(p *corev1.Pod) { p.OwnerReferences = nil }

func annotated(key, value string) func(*corev1.Pod) {
	return func(p *corev1.Pod) { p.Annotations = map[string]string{key: value} }
}

func terminatingUntil(offset time.Duration) func(*corev1.Pod) {
	return func(p *corev1.Pod) { p.DeletionTimestamp = new(metav1.NewTime(time.Now().Add(offset))) }
}

// expiring is a context whose deadline comes when a test says so, not by the clock.
type expiring struct{ context.Context }

func (e expiring) Err() error {
	if e.Context.Err() != nil {
		return context.DeadlineExceeded
	}
	return nil
}

// Value hides the inner context, whose own error derived contexts would take.
func (expiring) Value(any) any { return nil }

// drainUntilDeadline lets the deadline pass after a few rounds.
func (s *server) drainUntilDeadline(node nodes.Node) error {
	ctx, expire := context.WithCancel(s.t.Context())
	defer expire()
	go func() {
		for ctx.Err() == nil && s.count("fieldSelector=spec.nodeName") < 4 {
			time.Sleep(time.Millisecond)
		}
		expire()
	}()
	return s.open(brisk).Drain(expiring{ctx}, node, nil)
}

func TestDrainEvictsAllButWhatBelongsToTheNode(t *testing.T) {
	s := newServer(t)
	node := s.addNode("n")
	s.addPod("static", "n", func(p *corev1.Pod) { p.Annotations = map[string]string{corev1.MirrorPodAnnotationKey: "x"} })
	s.addPod("agent", "n", ownedBy("DaemonSet"))
	s.addPod("done", "n", func(p *corev1.Pod) { p.Status.Phase = corev1.PodSucceeded })
	s.addPod("elsewhere", "other")
	s.addPod("web", "n")
	s.addPod("bare", "n", bare, annotated(safeToEvict, "true"))
	var reports []string
	must(t, s.open(brisk).Drain(t.Context(), node, func(left []nodes.Pod) { reports = append(reports, fmt.Sprint(left)) }))
	s.wantPods("static", "agent", "done", "elsewhere")
	if want := []string{"[pod bare in namespace shop pod web in namespace shop]", "[]"}; !slices.Equal(reports, want) || !s.node("n").Spec.Unschedulable {
		t.Fatalf("want a cordon and the reports %q, got %q", want, reports)
	}
}

func TestARefusalIsRetriedAndThenNamed(t *testing.T) {
	for name, c := range map[string]struct {
		budgets []string
		code    int
		message string
		cause   metav1.CauseType
		want    string
	}{
		"a budget":               {[]string{"keep"}, 429, "reworded", policyv1.DisruptionBudgetCause, ", under budget keep"},
		"a budget with no cause": {[]string{"keep"}, 429, "reworded", "", ", under budget keep"},
		"two budgets":            {[]string{"a", "b"}, 500, "reworded", "", ", under budget a and b (" + overlapping + ")"},
		"a webhook":              {[]string{"keep"}, 403, "webhook denied the request", "", " (webhook denied the request)"},
		"a dying namespace":      {nil, 403, "reworded", corev1.NamespaceTerminatingCause, " (its namespace is being deleted)"},
	} {
		t.Run(name, func(t *testing.T) {
			s := newServer(t)
			node := s.addNode("n")
			s.addPod("web-1", "n")
			s.addBudget("unrelated", "db", 0)
			for _, name := range c.budgets {
				s.addBudget(name, "web", 0)
			}
			s.onEviction(func(w http.ResponseWriter) bool {
				w.Header().Set("Retry-After", "3600")
				return refuse(w, c.code, c.message, metav1.StatusCause{Type: c.cause})
			})
			blocked, _ := errors.AsType[*nodes.BlockedError](s.drainUntilDeadline(node))
			if want := "node n still has pod web-1 in namespace shop" + c.want; blocked == nil || blocked.Error() != want || s.count("eviction") < 3 {
				t.Fatalf("want %q after several tries, got %v after %d", want, blocked, s.count("eviction"))
			}
			s.setIntercept(nil)
			must(t, s.open(brisk).Drain(t.Context(), node, nil))
			s.wantPods()
		})
	}
}

func TestRefusedPodsComeFirst(t *testing.T) {
	s := newServer(t)
	node := s.addNode("n")
	s.addPod("app", "n", terminatingUntil(-time.Hour))
	s.addPod("web", "n")
	s.onEviction(func(w http.ResponseWriter) bool { return refuse(w, 429, "no") })
	wantError(t, s.drainUntilDeadline(node), "has pod web in namespace shop (no); pod app in namespace shop (still terminating)")
}

func TestADeadNodeKeepsAPodOnlyForItsGracePeriod(t *testing.T) {
	s := newServer(t)
	node := s.addNode("n", func(n *corev1.Node) { n.Status.Conditions[0].Status = corev1.ConditionUnknown })
	s.addPod("stuck", "n", terminatingUntil(-time.Minute))
	must(t, s.open(brisk).Drain(t.Context(), node, nil))
	s.addPod("in-grace", "n", terminatingUntil(time.Hour))
	wantError(t, s.drainUntilDeadline(node), "still has pod in-grace")
}

func TestChangesDuringADrain(t *testing.T) {
	tolerant := func(p *corev1.Pod) { p.Spec.Tolerations = []corev1.Toleration{{Operator: corev1.TolerationOpExists}} }
	for name, c := range map[string]struct {
		change func(*server)
		left   []string
	}{
		"a pod is made anew elsewhere": {func(s *server) { s.locked(func() { s.pods = nil }); s.addPod("db-0", "other") }, []string{"db-0"}},
		"a pod lands late":             {func(s *server) { s.addPod("late", "n") }, nil},
		"a pod ignores the cordon":     {func(s *server) { s.addPod("again", "n", tolerant) }, []string{"again"}},
		"the node vanishes":            {func(s *server) { s.addPod("orphan", "n"); s.locked(func() { s.record("DELETED", s.nodes["n"]) }) }, []string{"orphan"}},
	} {
		t.Run(name, func(t *testing.T) {
			s := newServer(t)
			node := s.addNode("n")
			s.addPod("db-0", "n", tolerant)
			s.onEviction(func(http.ResponseWriter) bool { s.setIntercept(nil); c.change(s); return false })
			must(t, s.open(brisk).Drain(t.Context(), node, nil))
			s.wantPods(c.left...)
		})
	}
}

func TestAStaleListDoesNotEndADrain(t *testing.T) {
	s := newServer(t)
	node := s.addNode("n")
	s.addPod("web", "n")
	s.setIntercept(func(w http.ResponseWriter, r *http.Request) bool {
		if r.URL.Query().Get("resourceVersion") == fromCache {
			reply(w, corev1.PodList{})
			return true
		}
		return r.Method == http.MethodPost && s.count("eviction") == 1 && refuse(w, 429, "not yet")
	})
	must(t, s.open(brisk).Drain(t.Context(), node, nil))
	s.wantPods()
}

func TestDrainFails(t *testing.T) {
	s := newServer(t)
	node, c := s.addNode("n"), s.open(brisk)
	s.addPod("web", "n")

	s.onEviction(func(w http.ResponseWriter) bool { return refuse(w, 403, "cannot create pods/eviction") })
	wantError(t, c.Drain(t.Context(), node, nil), "evict pod web in namespace shop at "+s.URL+": denied")

	s.setIntercept(func(w http.ResponseWriter, r *http.Request) bool { http.NotFound(w, r); return true })
	wantError(t, c.Drain(t.Context(), node, nil), "mark node n", "not found")

	ctx, cancel := context.WithCancel(t.Context())
	s.onEviction(func(w http.ResponseWriter) bool { return refuse(w, 429, "no") })
	if err := c.Drain(ctx, node, func([]nodes.Pod) { cancel() }); !errors.Is(err, context.Canceled) {
		t.Fatalf("want the context's error, got %v", err)
	}
}

func TestEvictionsAreParallelButBounded(t *testing.T) {
	s := newServer(t)
	var flying, most atomic.Int32
	s.onEviction(func(http.ResponseWriter) bool {
		now := flying.Add(1)
		defer flying.Add(-1)
		s.locked(func() { most.Store(max(most.Load(), now)) })
		// The first ones wait here until the bound is reached.
		for deadline := time.Now().Add(10 * time.Second); most.Load() < mostEvictions && time.Now().Before(deadline); {
			time.Sleep(time.Millisecond)
		}
		return false
	})
	c := s.open(brisk)
	var drains errgroup.Group
	for i := range 100 {
		node := s.addNode(fmt.Sprint("n", i))
		s.addPod("a-"+node.Name, node.Name)
		s.addPod("b-"+node.Name, node.Name)
		drains.Go(func() error { return c.Drain(t.Context(), node, nil) })
	}
	must(t, drains.Wait())
	if s.wantPods(); most.Load() != mostEvictions {
		t.Fatalf("want %d evictions at once, got %d", mostEvictions, most.Load())
	}
}

func TestObstacles(t *testing.T) {
	s := newServer(t)
	var on []nodes.Node
	for i := range 200 {
		on = append(on, nodes.Node{Name: fmt.Sprint("n", i)})
		s.addPod(fmt.Sprint("web-", i), on[i].Name)
	}
	unready := func(p *corev1.Pod) { p.Status.Conditions = nil }
	for app, change := range map[string]func(*corev1.Pod){
		"web":     func(*corev1.Pod) {},
		"away":    func(p *corev1.Pod) { p.Spec.NodeName = "other" },
		"agent":   ownedBy("DaemonSet"),
		"pending": func(p *corev1.Pod) { p.Status.Phase = corev1.PodPending },
		"foreign": func(p *corev1.Pod) { p.Namespace = "other" },
	} {
		s.addPod(app, "n0", change)
		s.addBudget(app, app, 0)
	}
	s.addPod("roomy", "n0")
	s.addBudget("roomy", "roomy", 1)
	s.addPod("twice", "n0")
	s.addBudget("a", "twice", 1)
	s.addBudget("b", "twice", 1)
	s.addPod("sick", "n0", unready)
	s.addBudget("sick", "sick", 0)
	s.addPod("lenient", "n0", unready)
	s.addBudget("lenient", "lenient", 0, func(b *policyv1.PodDisruptionBudget) { b.Spec.UnhealthyPodEvictionPolicy = new(policyv1.AlwaysAllow) })

	c := s.open(brisk)
	want := "[pod web-0 in namespace shop, under budget web pod twice in namespace shop, under budget a and b (" + overlapping + ") pod sick in namespace shop, under budget sick]"
	for round := 1; round <= 2; round++ {
		got, err := c.Outlook(t.Context(), on)
		if must(t, err); fmt.Sprint(got.Refused) != want || s.count("GET") != 2*round {
			t.Fatalf("want %s from two requests, got %v from %v", want, got, s.requests)
		}
		for i := range 50 {
			s.addBudget("more", "more", 0, func(b *policyv1.PodDisruptionBudget) { b.Namespace = fmt.Sprint("team-", i) })
		}
	}
}

func TestPodsThatNothingWouldRestartOrThatAskToStayBlockADrain(t *testing.T) {
	for reason, change := range map[string]func(*corev1.Pod){
		"no controller": bare, safeToEvict: annotated(safeToEvict, "false"), doNotDisrupt: annotated(doNotDisrupt, "true"),
	} {
		s := newServer(t)
		node := s.addNode("n")
		s.addPod("web", "n", func(p *corev1.Pod) {
			p.Spec.Volumes = []corev1.Volume{{VolumeSource: corev1.VolumeSource{EmptyDir: &corev1.EmptyDirVolumeSource{}}}}
		})
		s.addPod("job", "n", change)
		c := s.open(brisk)
		outlook, err := c.Outlook(t.Context(), []nodes.Node{node})
		if must(t, err); len(outlook.Guarded) != 1 || outlook.Guarded[0].Name != "job" || outlook.EmptyDirs != 1 {
			t.Errorf("%s: the outlook is %+v", reason, outlook)
		}
		wantError(t, s.drainUntilDeadline(node), "pod job", reason, "--evict-all")
		s.wantPods("job")

		c.evictAll = true
		must(t, c.Drain(t.Context(), node, nil))
		s.wantPods()
	}
}
