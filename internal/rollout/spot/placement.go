package spot

import (
	"slices"

	"github.com/drover-project/drover/internal/cloud"
	"github.com/drover-project/drover/internal/fleet"
	"github.com/drover-project/drover/internal/nodes"
	"github.com/drover-project/drover/internal/ptr"
	"github.com/drover-project/drover/internal/rollout"
)

// HasNodes reports whether the group's machines are nodes of a cluster.
func (g Group) HasNodes() bool { return g.Spec.Fleet.HasNodes() && g.Spec.Role != fleet.Bastion }

// LacksCluster reports whether the group's machines are nodes, but the file names no context through which to drain them.
func (g Group) LacksCluster() bool {
	return g.HasNodes() && ptr.Deref(g.Spec.Fleet.Kubernetes).Context == ""
}

// placement lets an on-demand machine go only if its pods fit on other nodes. The group's size alone does not show that:
// once fallback.max is reached, pods may fill both the spot and the on-demand machines.
type placement struct {
	rollout.View
	memory *ReturnMemory
	// refuses means that no machine may go, because none can be drained.
	refuses bool

	leaving []nodes.Node
	// asked means that an answer of admits needed the Schedule. obstacle is the reason for the last refusal.
	asked    bool
	obstacle string
}

// admits reports whether a machine may go in addition to those already admitted. If the View has no Schedule, it says yes
// and sets asked, and the caller must read again with one.
func (p *placement) admits(m cloud.Machine) bool {
	node := p.Nodes[m.ProviderID]
	switch {
	case p.refuses:
		p.obstacle = "its nodes cannot be drained without kubernetes.context; --no-drain removes them with their pods"
		return false
	case node.Ready && p.Now.Before(p.memory.retryAt):
		p.obstacle = "the last drain left pods with nowhere to go"
		return false
	case !node.Ready:
		return true
	}
	if p.asked = true; p.Schedule == nil {
		return true
	}
	leaving := append(slices.Clip(p.leaving), node)
	stranded := p.Schedule.Stranded(leaving)
	if stranded == nil {
		p.leaving = leaving
		return true
	}
	if p.obstacle = stranded.String() + " would have nowhere to go"; node.Marks.Cordoned {
		p.memory.retryAt = p.Now.Add(strandedPause)
	}
	return false
}
