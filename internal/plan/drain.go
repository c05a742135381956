package plan

import (
	"cmp"
	"fmt"
	"slices"

	"github.com/drover-project/drover/internal/cloud"
	"github.com/drover-project/drover/internal/fleet"
	"github.com/drover-project/drover/internal/ptr"
)

// planDrain decides whether drover or the platform drains the nodes that go. If neither does, it warns or refuses.
// platformRolls means that an edit makes the platform replace the nodes.
func (p *Planner) planDrain(u *Unit, delta cloud.Delta, platformRolls bool) {
	platformDrains := p.Differ.Capabilities().DrainsNodes
	isNode := p.Fleet.HasNodes() && p.roleOf(u) != fleet.Bastion
	surplus := u.Has(cloud.Roll) && u.Have.RollSurplus() > 0
	replaces := u.Replaced > 0 || surplus || u.Superseded && u.Lost > 0
	if u.Drained = isNode && p.HasCluster && !p.NoDrain; !isNode {
		if cluster := ptr.Deref(u.Have).Cluster; cluster != "" && !p.Fleet.HasNodes() && (replaces || u.Lost > 0 && !p.Destroy) {
			p.undrained(u, "its machines bear the tags of cluster "+cluster+", and nodes that go are not drained", "give the fleet a kubernetes block with a context")
		}
		return
	}
	if delta.EvictsPods != "" && u.Now > 0 {
		p.undrained(u, delta.EvictsPods, "give the taint to a new group, and prune this one with kubernetes.context set")
	}
	const withContext = "set kubernetes.context to have them drained"
	switch {
	case !replaces && u.Lost == 0:
	case p.destroysCluster():
		u.Drained = false
		u.warn("nodes are not drained, because the control plane goes too")
	case p.Destroy && u.Drained:
		u.warn("nodes are drained first, which a budget blocks if its pods have nowhere else to go; --no-drain leaves that out")
	case !platformDrains && u.Replaced > 0 && (platformRolls || u.Roll == cloud.ByUpdater):
		p.undrained(u, fmt.Sprintf("the platform replaces the nodes of %s, and they are not drained", u.Name()), "--no-roll to defer it")
		if p.HasCluster {
			u.warn("the cloud does not check Kubernetes Nodes, so it may remove an old machine of %s before the new one is Ready", u.Name())
		}
	case u.Drained:
	case p.ClusterErr != nil && !platformRolls:
		p.undrained(u, "nodes that go are not drained, because the cluster cannot be contacted", "mend kubernetes.context")
	case u.Picks.Requested && replaces:
		p.undrained(u, "nodes that are replaced on request are not drained", withContext)
	case platformDrains && (delta.IgnoresBudgets == "" || u.Lost == 0):
	case p.Destroy:
		u.warn("%s", cmp.Or(delta.IgnoresBudgets, "nodes that go are not drained"))
	case platformDrains:
		p.undrained(u, delta.IgnoresBudgets, withContext)
	case replaces:
		p.undrained(u, "nodes that are replaced are not drained", withContext+", or pass --no-roll to leave them")
	default:
		p.undrained(u, "nodes that go are not drained", withContext)
	}
}

// destroysCluster reports whether the run destroys the control plane too. A drain is then pointless: the pods have nowhere
// to go, and soon there is no API server to evict them.
func (p *Planner) destroysCluster() bool {
	return p.Destroy && slices.ContainsFunc(p.Fleet.Groups, func(g *fleet.Group) bool { return g.Role == fleet.ControlPlane && p.Selects(g.Name) })
}

// prefersSuccessor reports whether a handover should be used in place of the platform's own roll. In a handover drover
// drains the nodes, checks the load balancers, soaks the new machines and makes sure that every machine moves.
func (p *Planner) prefersSuccessor(u *Unit, delta cloud.Delta) bool {
	if p.LeavesMachines(u.Want.Group) || u.Now == 0 {
		return false
	}
	return delta.MayLeaveMachinesBehind || u.Want.Group.Soaks() || (u.Have.Balanced || delta.GainsBalancer || u.inheritsBalancer) && !p.IgnoreBalancers || p.HasCluster && !p.NoDrain && !p.Differ.Capabilities().DrainsNodes && u.Want.Group.IsWorker()
}

// roleOf returns the role of the unit's group. A group that has left the file is assumed to be one of nodes.
func (p *Planner) roleOf(u *Unit) fleet.Role {
	if u.Want != nil {
		return u.Want.Group.Role
	}
	if i := slices.IndexFunc(p.Fleet.Groups, func(g *fleet.Group) bool { return g.Name == u.Group }); i >= 0 {
		return p.Fleet.Groups[i].Role
	}
	return fleet.Node
}

// undrained warns that nodes are not drained. Without --no-drain, the warning is a refusal.
func (p *Planner) undrained(u *Unit, warning, alternative string) {
	u.cost(p.NoDrain, warning, "pass --no-drain to accept that, or "+alternative)
}
