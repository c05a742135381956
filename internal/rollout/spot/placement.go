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

// LacksCluster reports whether they are nodes that cannot be drained.
func (g Group) LacksCluster() bool {
	return g.HasNodes() && ptr.Deref(g.Spec.Fleet.Kubernetes).Context == ""
}

// placement lets on-demand machines go only while their pods have somewhere to go. The
// group's size does not tell: beyond fallback.max, pods may fill both kinds of machine.
type placement struct {
	rollout.View
	memory *ReturnMemory
	// refuses means that no machine may go, because none can be drained.
	refuses bool

	leaving []nodes.Node
	// asked means that an answer depended on the Schedule, and obstacle says why one was no.
	asked    bool
	obstacle string
}

// admits reports whether a machine may go as well as those that it has admitted.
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
