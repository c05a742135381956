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
	on("roll", keepsPodsThroughARoll, "gce", "gke", "aws", "eks")
	on("handover", keepsPodsThroughAHandover, "gce", "gke", "aws", "eks")
	on("canary", stopsAtACanaryThatIsNeverReady, "gce", "aws")
	on("blocked", namesWhatBlocksADrain, "gce", "aws")
	on("unreachable", stopsWhenTheAPIServerGoes, "gce", "aws")
	on("loss", drainsAnApprovedLoss, "gce", "gke", "aws", "eks")
	on("killed", leavesNoMarksAfterKills, "gce", "aws")
	run("client-marks", marksBesideOtherWriters)
	run("client-drain", drainsByTheRealRules)
}
