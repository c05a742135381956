//go:build integration

package e2e

import (
	"testing"

	"golang.org/x/sync/errgroup"
)

// TestKubernetes shares one real control plane among its cases.
func TestKubernetes(t *testing.T) {
	r := startRehearsal(t)
	t.Setenv("KUBECONFIG", r.Kubeconfig)
	t.Run("restarts", func(t *testing.T) { survivesRestarts(r.stage(t, "restarts")) })

	// The cases mostly wait, so more run at once than t.Parallel would allow.
	var cases errgroup.Group
	cases.SetLimit(6)
	run := func(name string, test func(*stage)) {
		cases.Go(func() error {
			t.Run(name, func(t *testing.T) { test(r.stage(t, name)) })
			return nil
		})
	}
	on := func(name string, test func(*stage, string), platforms ...string) {
		for _, platform := range platforms {
			run(name+"-"+platform, func(s *stage) { test(s, platform) })
		}
	}
	on("killed", leavesNoMarksAfterKills, "gce", "aws")
	on("roll", keepsPodsThroughARoll, "gce", "gke", "aws", "eks")
	on("handover", keepsPodsThroughAHandover, "gce", "gke", "aws", "eks")
	on("on-call", keepsPodsOnCall, "gce", "gke", "aws", "eks")
	on("canary", stopsAtACanaryThatIsNeverReady, "gce", "aws")
	on("blocked", namesWhatBlocksADrain, "aws")
	on("unreachable", stopsWhenTheAPIServerGoes, "gce")
	on("loss", drainsAnApprovedLoss, "gce", "gke", "aws", "eks")
	on("bigger", bringsBiggerNodesBeforeALoss, "gce", "aws")
	on("guarded", evictsGuardedPodsOnlyWhenTold, "gce")
	on("settle", takesANodeOutOfTrafficAndWaitsForItsVolumes, "gce", "eks")
	on("budgets", needsNoDrainToPassOverBudgets, "gke", "aws", "eks")
	on("stranded", staysOnFallbackWhilePodsNeedIt, "gce")
	on("kubelet", makesNodesOfMachines, "gce", "gke", "aws", "eks")
	on("fallback", drainsOnTheWayBackToSpot, "gce", "aws")
	on("serve-old", func(s *stage, platform string) { scalesFromZeroAndBack(s, platform, true) }, "gce", "aws")
	on("serve-new", func(s *stage, platform string) { scalesFromZeroAndBack(s, platform, false) }, "gce", "aws")
	run("serve-chart", runsAsTheChartSays)
	run("client-marks", marksBesideOtherWriters)
	run("client-drain", drainsByTheRealRules)
	must(t, cases.Wait())
}
