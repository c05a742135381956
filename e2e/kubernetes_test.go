//go:build integration

package e2e

import "testing"

// TestKubernetes shares one real control plane among its cases.
func TestKubernetes(t *testing.T) {
	r := startRehearsal(t)
	t.Setenv("KUBECONFIG", r.Kubeconfig)
	t.Run("restarts", func(t *testing.T) { survivesRestarts(r.stage(t, "restarts")) })

	run := func(name string, test func(*stage)) {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			test(r.stage(t, name))
		})
	}
	on := func(name string, test func(*stage, string), platforms ...string) {
		for _, platform := range platforms {
			run(name+"-"+platform, func(s *stage) { test(s, platform) })
		}
	}
	on("kubelet", makesNodesOfMachines, "gce", "gke", "aws", "eks")
	on("own-roll", platformDrainsInItsOwnRoll, "gke", "eks")
	on("fallback", drainsOnTheWayBackToSpot, "gce", "aws")
	on("serve-old", func(s *stage, platform string) { scalesFromZeroAndBack(s, platform, true) }, "gce", "aws")
	on("serve-new", func(s *stage, platform string) { scalesFromZeroAndBack(s, platform, false) }, "gce", "aws")
	run("serve-chart", runsAsTheChartSays)
	run("client-marks", marksBesideOtherWriters)
	run("client-drain", drainsByTheRealRules)
}
