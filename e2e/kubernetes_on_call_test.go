//go:build integration

package e2e

import (
	corev1 "k8s.io/api/core/v1"

	"github.com/drover-project/drover/internal/slicesx"
)

// keepsPodsOnCall leaves a zone, comes back and replaces a Node, with never more than one pod away.
func keepsPodsOnCall(s *stage, platform string) {
	zone := subjectNamed(platform).zones[0]
	inZone := func() int {
		return slicesx.Count(s.readyNodes(4), func(n corev1.Node) bool { return n.Labels[corev1.LabelTopologyZone] == zone })
	}
	s.apply(s.fleet(platform))
	s.readyNodes(4)
	s.deploy(replicas - 1)
	fewest := s.fewestReadyPods(func() {
		s.run(0, "apply", "--yes", "--evacuate", zone)
		wantEqual(s.t, "nodes in the evacuated zone", 0, inZone())
		s.run(0, "apply", "--yes")
		wantEqual(s.t, "nodes in the zone once it is back", 2, inZone())

		old := s.readyNodes(4)
		s.run(0, "replace", "--yes", old[0].Name)
		s.eventually("the node to go", func() bool { return len(survivors(old[:1], s.nodes())) == 0 })
		wantEqual(s.t, "nodes kept", 3, len(survivors(old, s.readyNodes(4))))
	})
	wantEqual(s.t, "fewest ready pods", replicas-1, fewest)
	s.wantNoMarks()
	s.wantEmptyPlan()
}
