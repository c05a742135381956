package plan

import (
	"strings"
	"testing"

	"github.com/drover-project/drover/internal/cloud"
)

func TestAControlPlaneRollThatCannotSeeItsNodesIsWarnedOf(t *testing.T) {
	for _, hasCluster := range []bool{false, true} {
		p := planner(t, cloud.Delta{Outdated: 1, Replacement: cloud.BySurge}, "{name: g, role: control-plane, size: 1}]\nkubernetes: {cluster: c}\n#")
		p.HasCluster = hasCluster
		member := marked("g", "0", 1)
		member.Zones = zones[:1]
		if warnings := strings.Join(planOf(t, p, member).Warnings, "\n"); strings.Contains(warnings, "rollout.warmup") == hasCluster {
			t.Errorf("with a cluster %v: %q", hasCluster, warnings)
		}
	}
}
