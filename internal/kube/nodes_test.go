package kube

import (
	"context"
	"errors"
	"fmt"
	"net/http"
	"testing"
	"time"

	"github.com/google/go-cmp/cmp"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/drover-project/drover/internal/cloud"
	"github.com/drover-project/drover/internal/nodes"
)

func find(t *testing.T, c *Cluster, ids ...string) map[string]nodes.Node {
	t.Helper()
	found, err := c.Nodes(t.Context(), ids)
	must(t, err)
	return found
}

func TestNodesListsOnceAndThenWatches(t *testing.T) {
	s := newServer(t)
	var ids []string
	for i := range 1200 {
		ids = append(ids, s.addNode(fmt.Sprint("n", i)).ProviderID)
	}
	s.addNode("no-id", func(n *corev1.Node) { n.Spec.ProviderID = "" })
	c := s.open(brisk)
	if found := find(t, c, append(ids[200:], "", "id-absent", "n1")...); len(found) != 1000 || !found["id-n1199"].Ready {
		t.Fatalf("want 1000 ready nodes, got %d", len(found))
	}
	s.addNode("late", func(n *corev1.Node) { n.Status.Conditions[0].Status = corev1.ConditionUnknown })
	s.locked(func() { s.record("DELETED", s.nodes["n0"]) })
	eventually(t, "the deletion", func() bool { return len(find(t, c, "id-n0")) == 0 })
	if late := find(t, c, "id-late")["id-late"]; late.Name != "late" || late.Ready || s.count("limit=") != 3 {
		t.Fatalf("want a node that is not Ready after three pages in all, got %+v after %d", late, s.count("limit="))
	}
}

func TestTheNewerOfTwoNodesCounts(t *testing.T) {
	s := newServer(t)
	for name, day := range map[string]int{"a": 1, "b": 3, "c": 2} {
		s.addNode(name, func(n *corev1.Node) {
			n.Spec.ProviderID, n.CreationTimestamp = "shared", metav1.Date(2026, 1, day, 0, 0, 0, 0, time.UTC)
		})
	}
	if got := find(t, s.open(brisk), "shared")["shared"].Name; got != "b" {
		t.Fatalf("want b, got %s", got)
	}
}

func TestNodesFailsWhileTheServerIsAwayAndRecovers(t *testing.T) {
	for want, trouble := range map[string]func(http.ResponseWriter, *http.Request) bool{
		"no reply from": func(_ http.ResponseWriter, r *http.Request) bool { <-r.Context().Done(); return true },
		"EOF":           func(http.ResponseWriter, *http.Request) bool { panic(http.ErrAbortHandler) },
		"starting up": func(w http.ResponseWriter, _ *http.Request) bool {
			w.Header().Set("Retry-After", "3600")
			return refuse(w, http.StatusServiceUnavailable, "starting up")
		},
	} {
		t.Run(want, func(t *testing.T) {
			s := newServer(t)
			s.addNode("old")
			c := s.open(cloud.Pace{Poll: time.Millisecond, MaxPoll: 50 * time.Millisecond, Retry: 2 * time.Second})
			find(t, c, "id-old")
			s.setIntercept(trouble)
			_, err := c.Nodes(t.Context(), []string{"id-old"})
			wantError(t, err, s.URL, want)

			// Another control plane, with another history, takes its place.
			s.locked(func() { s.nodes, s.events, s.version = map[string]*corev1.Node{}, nil, 1 })
			s.addNode("new")
			s.setIntercept(nil)
			if found := find(t, c, "id-old", "id-new"); len(found) != 1 || found["id-new"].Name != "new" {
				t.Fatalf("want only the new node, got %v", found)
			}
		})
	}
}

func TestAWatchThatHangsIsReplaced(t *testing.T) {
	s := newServer(t)
	s.setIntercept(func(_ http.ResponseWriter, r *http.Request) bool {
		if r.URL.Query().Has("watch") {
			<-r.Context().Done()
		}
		return r.Context().Err() != nil
	})
	c := s.open(cloud.Pace{Poll: time.Millisecond, MaxPoll: time.Millisecond, Retry: 4 * time.Second})
	find(t, c)
	s.addNode("late")
	eventually(t, "the node", func() bool { return len(find(t, c, "id-late")) == 1 })
}

func TestNodesReturnsTheErrorOfACancelledContext(t *testing.T) {
	s := newServer(t)
	ctx, cancel := context.WithCancel(t.Context())
	s.setIntercept(func(w http.ResponseWriter, _ *http.Request) bool { cancel(); return refuse(w, 503, "away") })
	if _, err := s.open(brisk).Nodes(ctx, nil); !errors.Is(err, context.Canceled) {
		t.Fatal(err)
	}
}

var allMarks = nodes.Marks{Old: true, Cordoned: true, Shielded: true}

func TestOwnWritesShowBeforeTheWatchAndAreNotUndoneByIt(t *testing.T) {
	s := newServer(t)
	marked, forgotten, c := s.addNode("marked"), s.addNode("forgotten"), s.open(brisk)
	find(t, c)
	s.locked(func() {
		s.mute = true
		s.record("MODIFIED", s.nodes["marked"])
		s.record("MODIFIED", s.nodes["forgotten"])
	})
	must(t, errors.Join(c.Mark(t.Context(), marked, allMarks), c.Forget(t.Context(), forgotten)))
	check := func() {
		t.Helper()
		if found := find(t, c, "id-marked", "id-forgotten"); len(found) != 1 || found["id-marked"].Marks != allMarks {
			t.Fatalf("want only the marked node, got %+v", found)
		}
	}
	check()
	for _, earlier := range s.events[2:4] {
		c.cache.watched(entryOf(earlier.Object))
	}
	check()
}

func TestMarksComeOffWithoutTrace(t *testing.T) {
	for name, theirs := range map[string]func(*corev1.Node){
		"a plain node": func(*corev1.Node) {},
		"one that others have marked": func(n *corev1.Node) {
			n.Spec.Unschedulable, n.Annotations = true, map[string]string{shield: "true"}
			n.Spec.Taints = []corev1.Taint{{Key: "theirs", Effect: corev1.TaintEffectNoSchedule}}
		},
	} {
		t.Run(name, func(t *testing.T) {
			s := newServer(t)
			node, c := s.addNode("n", theirs), s.open(brisk)
			before := s.node("n")
			must(t, errors.Join(c.Mark(t.Context(), node, allMarks), c.Mark(t.Context(), node, allMarks)))
			during := s.node("n")
			if last := during.Spec.Taints[len(during.Spec.Taints)-1]; last.ToString() != "drover/outdated:PreferNoSchedule" ||
				!during.Spec.Unschedulable || during.Annotations[shield] != "true" || s.count("PATCH") != 1 {
				t.Fatalf("want all marks from one patch, got %v from %d", during, s.count("PATCH"))
			}
			seen := find(t, c, node.ProviderID)[node.ProviderID]
			if theirs := before.Spec.Unschedulable; seen.CordonedByOthers != theirs || seen.Marks.Cordoned == theirs {
				t.Fatalf("the cordon is put down to the wrong party: %+v", seen)
			}
			must(t, s.open(brisk).Mark(t.Context(), node, nodes.Marks{}))
			after := s.node("n")
			if after.ResourceVersion = before.ResourceVersion; before.String() != after.String() {
				t.Fatal(cmp.Diff(before, after))
			}
		})
	}
}

func TestMarkKeepsATaintAddedMeanwhile(t *testing.T) {
	s := newServer(t)
	node := s.addNode("n")
	s.setIntercept(func(_ http.ResponseWriter, r *http.Request) bool {
		if theirs := s.node("n"); r.Method == http.MethodPatch && len(theirs.Spec.Taints) == 0 {
			theirs.Spec.Taints = []corev1.Taint{{Key: "theirs"}}
			s.locked(func() { s.record("MODIFIED", theirs) })
		}
		return false
	})
	must(t, s.open(brisk).Mark(t.Context(), node, nodes.Marks{Old: true}))
	if taints := s.node("n").Spec.Taints; len(taints) != 2 {
		t.Fatalf("want both taints, got %v", taints)
	}
}

func TestALaterNodeOfTheSameNameIsLeftAlone(t *testing.T) {
	s := newServer(t)
	old, c := s.addNode("n"), s.open(brisk)
	s.addNode("n")
	s.addPod("web", "n")
	before := s.node("n")
	must(t, errors.Join(c.Mark(t.Context(), old, allMarks), c.Drain(t.Context(), old, nil), c.Forget(t.Context(), old)))
	if diff := cmp.Diff(before, s.node("n")); diff != "" || s.count("eviction") > 0 {
		t.Fatal(diff, s.requests)
	}
}
