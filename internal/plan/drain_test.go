package plan

import (
	"fmt"
	"slices"
	"strings"
	"testing"

	"github.com/drover-project/drover/internal/cloud"
	"github.com/drover-project/drover/internal/layout"
)

func TestVictimsWeighNoMoreThanTheLoss(t *testing.T) {
	have := marked("g", layout.RegionalSlot, 11)
	for _, weight := range []int{4, 4, 2, 1} {
		have.Members = append(have.Members, cloud.Machine{Name: fmt.Sprint(len(have.Members)), State: cloud.Healthy, Weight: weight})
	}
	for lost, want := range map[int][]int{1: {1}, 3: {2, 1}, 4: {4}, 6: {4, 2}} {
		u := planOf(t, planner(t, cloud.Delta{}, "{name: g, size: %d}", have.Target-lost), have).Groups[0].Units[0]
		var weights []int
		for _, m := range u.Victims(func(cloud.Machine) bool { return false }) {
			weights = append(weights, m.Weight)
		}
		if !slices.Equal(weights, want) {
			t.Errorf("a loss of %d falls on the weights %v, want %v", lost, weights, want)
		}
	}
}

func TestAControlPlaneRollThatCannotSeeItsNodesIsWarnedOf(t *testing.T) {
	for _, hasCluster := range []bool{false, true} {
		p := planner(t, cloud.Delta{Outdated: 1, Replacement: cloud.BySurge}, "{name: g, role: control-plane, size: 1}]\nkubernetes: {cluster: c}\n#")
		p.HasCluster = hasCluster
		member := marked("g", "0", 1)
		member.Zones = zones[:1]
		if warnings := strings.Join(planOf(t, p, member).Warnings, "\n"); strings.Contains(warnings, "quorum") == hasCluster {
			t.Errorf("with a cluster %v: %q", hasCluster, warnings)
		}
	}
}
