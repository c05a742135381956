//go:build integration

package e2e

import (
	"context"
	"io"
	"net"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"sync"

	corev1 "k8s.io/api/core/v1"
)

// shortDeadline is for runs that are stuck for good.
const shortDeadline = "--timeout=10s"

// rolled returns the fleet with a change that replaces machines in their units.
func (s *stage) rolled(platform string) string {
	return s.fleet(platform, "disk: {sizeGB: 50}")
}

// handedOver returns the fleet with a change that needs a successor.
func (s *stage) handedOver(platform string) string {
	if platform == "gke" || platform == "eks" {
		return s.fleet(platform, "spot: true")
	}
	return s.fleet(platform, "layout: regional")
}

func keepsPodsThroughARoll(s *stage, platform string) {
	s.keepsPodsThrough(s.fleet(platform), s.rolled(platform), "roll")
}

func keepsPodsThroughAHandover(s *stage, platform string) {
	s.keepsPodsThrough(s.fleet(platform), s.handedOver(platform), "handover")
}

// keepsPodsThrough wants every machine replaced, and never more than one pod away.
func (s *stage) keepsPodsThrough(before, after, action string) {
	s.t.Helper()
	s.apply(before)
	old := s.readyNodes(4)
	s.deploy(replicas - 1)
	var p *process
	fewest := s.fewestReadyPods(func() {
		p = s.apply(after, "-o", "json")
		s.wantReplaced(old)
	})
	if fewest != replicas-1 {
		s.t.Fatalf("want %d pods ready at the least, got %d during %v", replicas-1, fewest, p)
	}
	wantText(s.t, p.stdout.String(), `"action": "`+action+`"`)
	s.wantNoMarks()
	s.wantEmptyPlan()
}

func (s *stage) wantReplaced(old []corev1.Node) {
	s.t.Helper()
	s.eventually("the old nodes to go", func() bool { return len(survivors(old, s.nodes())) == 0 })
	s.readyNodes(len(old))
}

func survivors(old, now []corev1.Node) []corev1.Node {
	return slices.DeleteFunc(slices.Clone(now), func(n corev1.Node) bool {
		return !slices.ContainsFunc(old, func(o corev1.Node) bool { return o.UID == n.UID })
	})
}

// wantKept wants the old nodes to be there still, and counts the others.
func (s *stage) wantKept(old []corev1.Node, after *process) (added int) {
	s.t.Helper()
	now := s.nodes()
	if kept := len(survivors(old, now)); kept != len(old) {
		s.t.Fatalf("want all %d old nodes, got %d after %v", len(old), kept, after)
	}
	return len(now) - len(old)
}

func stopsAtACanaryThatIsNeverReady(s *stage, platform string) {
	s.apply(s.fleet(platform))
	old := s.readyNodes(4)
	s.deploy(replicas - 1)
	// On AWS the machine that was detached to make room for the canary is replaced too.
	spent := map[string]int{"aws": 1}[platform]
	fewest := s.fewestReadyPods(func() {
		s.write(strings.NewReplacer("nodes-1", "nodes-never-ready", `"kubelet `, `"never-ready `).Replace(s.fleet(platform)))
		failed := s.run(1, "apply", "--yes", shortDeadline)
		wantText(s.t, failed.String(), "is not Ready")
		wantText(s.t, failed.String(), "back to the template that worked")
		s.wantKept(old, failed)
		back := s.apply(s.fleet(platform))
		if kept := len(survivors(old, s.readyNodes(4))); kept < 4-spent {
			s.t.Fatalf("want the old nodes kept, got %d of them after %v", kept, back)
		}
	})
	if fewest < replicas-spent {
		s.t.Fatalf("want %d pods ready at the least, got %d", replicas-spent, fewest)
	}
	s.wantNoMarks()
	s.wantEmptyPlan()
}

func namesWhatBlocksADrain(s *stage, platform string) {
	s.apply(s.fleet(platform))
	old := s.readyNodes(4)
	s.deploy(replicas)
	s.write(s.rolled(platform))
	blocker := "in namespace " + s.name + ", under budget keep-web"
	wantText(s.t, strings.Join(s.plan().Warnings, "\n"), "no disruption", "pod web-", blocker)

	// Nothing but the deadline can end this run.
	failed := s.run(1, "apply", "--yes", shortDeadline)
	s.wantKept(old, failed)
	held := s.marked()[cordoned]
	if len(held) != 1 {
		s.t.Fatalf("want only the canary's old node cordoned, got %v after %v", held, failed)
	}
	wantText(s.t, failed.String(), "node "+held[0]+" still has pod web-", blocker, "still cordoned: "+held[0])

	s.budget("keep-web", 1)
	s.run(0, "apply", "--yes")
	s.wantReplaced(old)
	s.wantNoMarks()
}

// relay leads drover to the API server until cut is called.
func (s *stage) relay() (address string, cut func()) {
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	must(s.t, err)
	ctx, cut := context.WithCancel(context.Background())
	s.t.Cleanup(cut)
	closeOnCut := func(c io.Closer) { context.AfterFunc(ctx, func() { _ = c.Close() }) }
	closeOnCut(listener)
	go func() {
		for {
			client, err := listener.Accept()
			if err != nil {
				return
			}
			closeOnCut(client)
			if server, err := net.Dial("tcp", s.Address); err == nil {
				closeOnCut(server)
				go io.Copy(server, client) //nolint:errcheck // it ends with the cut
				go io.Copy(client, server) //nolint:errcheck // it ends with the cut
			}
		}
	}()
	return listener.Addr().String(), cut
}

func stopsWhenTheAPIServerGoes(s *stage, platform string) {
	s.apply(s.fleet(platform))
	old, direct := s.readyNodes(4), s.env
	address, cut := s.relay()
	kubeconfig, err := os.ReadFile(s.Kubeconfig)
	must(s.t, err)
	relayed := filepath.Join(s.dir, "kubeconfig")
	must(s.t, os.WriteFile(relayed, []byte(strings.Replace(string(kubeconfig), s.Address, address, 1)), 0o600))
	s.env = append(slices.Clone(direct), "KUBECONFIG="+relayed)

	s.tap.setHook(func(r request, pass func()) {
		if strings.Contains(r.String(), "createInstances") || strings.Contains(r.String(), "Action=DetachInstances") {
			cut()
		}
		pass()
	})
	s.write(s.rolled(platform))
	failed := s.run(1, "apply", "--yes")
	wantText(s.t, failed.String(), address, "unreachable")
	s.readyNodes(5)
	s.wantKept(old, failed)

	s.env = direct
	s.run(0, "apply", "--yes")
	s.wantReplaced(old)
	s.wantNoMarks()
}

func drainsAnApprovedLoss(s *stage, platform string) {
	s.apply(s.fleet(platform))
	old := s.readyNodes(4)
	s.deploy(replicas - 1)
	s.tap.take()
	fewest := s.fewestReadyPods(func() {
		s.apply(strings.Replace(s.fleet(platform), "{min: 2, max: 4}", "{min: 0, max: 1}", 1), "--allow-loss")
		s.readyNodes(2)
	})
	if fewest != replicas-1 {
		s.t.Fatalf("want %d pods ready at the least, got %d", replicas-1, fewest)
	}
	writes, left := s.tap.takeWrites(), s.nodes()
	for _, n := range old {
		machine, gone := filepath.Base(n.Spec.ProviderID), len(survivors(left, []corev1.Node{n})) == 0
		named := slices.IndexFunc(writes, func(r request) bool { return strings.Contains(r.body, machine) })
		// Only AWS has a bound to lower; a MIG without an autoscaler keeps none.
		lowered := slices.IndexFunc(writes, func(r request) bool {
			return strings.Contains(r.body, "MaxSize=1") && strings.Contains(r.body, n.Labels[corev1.LabelTopologyZone])
		})
		if gone && (named < 0 || platform == "aws" && lowered < named) {
			s.t.Fatalf("want %s removed by name before its bound is lowered, got %v", machine, writes)
		}
	}
	s.wantNoMarks()
	s.wantEmptyPlan()
}

// The pods fill the small nodes, so no drain can end until a bigger one is there.
func bringsBiggerNodesBeforeALoss(s *stage, platform string) {
	s.apply(s.fleet(platform))
	s.readyNodes(4)
	s.deployment("web", replicas, "{nodeSelector: {drover/group: NAME}, containers: [{name: web, image: web, resources: {requests: {cpu: 1500m}}}]}")
	s.budget("keep-web", replicas-1)
	bigger := strings.NewReplacer("{min: 2, max: 4}", "{min: 1, max: 1}", "e2-standard-4", "e2-standard-8", "m5.xlarge", "m5.2xlarge")
	fewest := s.fewestReadyPods(func() {
		wantText(s.t, s.apply(bigger.Replace(s.fleet(platform)), "--allow-loss").stdout.String(), "0 kept, 0 added, 2 replaced, 2 lost")
		s.readyNodes(2)
	})
	if fewest != replicas-1 {
		s.t.Fatalf("want %d pods ready at the least, got %d", replicas-1, fewest)
	}
	s.wantNoMarks()
	s.wantEmptyPlan()
}

// killWhen kills an apply at its first request to the cloud at which the condition holds.
func (s *stage) killWhen(what string, holds func() bool) {
	s.t.Helper()
	p := s.command("apply", "--yes")
	var turn sync.Mutex
	turn.Lock()
	s.tap.setHook(func(_ request, pass func()) {
		turn.Lock()
		defer turn.Unlock()
		if holds() {
			_ = p.Process.Kill() // it fails only to say that the run has ended
			return
		}
		pass()
	})
	defer s.tap.setHook(nil)
	err := p.Start()
	turn.Unlock()
	if must(s.t, err); p.finish() != -1 {
		s.t.Fatalf("want a kill at %s, got %v", what, p)
	}
}

func leavesNoMarksAfterKills(s *stage, platform string) {
	s.apply(s.fleet(platform))
	s.deploy(1)
	for _, change := range []struct {
		fleet string
		marks []string
	}{
		{s.rolled(platform), []string{tainted, cordoned}},
		{s.handedOver(platform), []string{shielded, cordoned}},
	} {
		old := s.readyNodes(4)
		s.write(change.fleet)
		for _, mark := range change.marks {
			s.killWhen("a "+mark, func() bool { return len(s.marked()[mark]) > 0 })
		}
		s.killWhen("the last old node's drain", func() bool {
			left := survivors(old, s.nodes())
			return !slices.ContainsFunc(left, func(n corev1.Node) bool { return !n.Spec.Unschedulable })
		})
		s.run(0, "apply", "--yes")
		s.wantReplaced(old)
		s.wantNoMarks()
		s.wantEmptyPlan()
	}
}
