package plan

import (
	"fmt"
	"slices"

	"github.com/drover-project/drover/internal/cloud"
	"github.com/drover-project/drover/internal/fleet"
)

// planDrain decides who drains the nodes that go, and says so if nobody does.
// platformRolls means that an edit makes the platform replace them.
func (p *Planner) planDrain(u *Unit, delta cloud.Delta, platformRolls bool) {
	platformDrains := p.Differ.Capabilities().DrainsNodes
	isNode := p.Fleet.HasNodes() && p.roleOf(u) != fleet.Bastion
	if u.Drained = isNode && p.HasCluster && !p.NoDrain; !isNode {
		return
	}
	surplus := u.Has(cloud.Roll) && u.Have.Surplus > 0
	switch replaces := u.Replaced > 0 || surplus || u.Superseded && u.Lost > 0; {
	case !replaces && u.Lost == 0:
	case p.destroysCluster():
		u.Drained = false
		u.warn("nodes are not drained, because the control plane goes too")
	case p.Destroy && u.Drained:
		u.warn("nodes are drained first, which a budget blocks if its pods have nowhere else to go; --no-drain leaves that out")
	case !platformDrains && u.Replaced > 0 && (platformRolls || u.Roll == cloud.ByUpdater):
		p.undrained(u, fmt.Sprintf("the platform replaces the nodes of %s, and they are not drained", u.Name()), "--no-roll to defer it")
		if p.HasCluster {
			u.warn("the platform knows no Node, so an old machine of %s may go before the new one is Ready", u.Name())
		}
	case u.Drained:
	case p.ClusterErr != nil && !platformRolls:
		p.undrained(u, "nodes that go are not drained, because the cluster cannot be contacted", "mend kubernetes.context")
	case platformDrains:
		if u.Roll == cloud.NotByDrover {
			u.Warnings = append(u.Warnings, delta.RollWarnings...)
		}
	case replaces && !p.HasCluster:
		p.undrained(u, "nodes that are replaced are not drained", "set kubernetes.context to have them drained, or pass --no-roll to leave them")
	default:
		u.warn("nodes that go are not drained")
	}
}

// destroysCluster reports whether pods would have nowhere to go, and soon no API server to evict them.
func (p *Planner) destroysCluster() bool {
	return p.Destroy && slices.ContainsFunc(p.Fleet.Groups, func(g *fleet.Group) bool { return g.Role == fleet.ControlPlane && p.Selects(g.Name) })
}

// prefersSuccessor reports whether a roll of the platform's is better made as a
// handover, in which drover drains, and sees that every machine moves.
func (p *Planner) prefersSuccessor(u *Unit, delta cloud.Delta) bool {
	if p.NoRoll || u.Now == 0 {
		return false
	}
	return delta.MayLeaveMachinesBehind || p.HasCluster && !p.NoDrain && !p.Differ.Capabilities().DrainsNodes && u.Want.Group.IsWorker()
}

// roleOf takes a group that has left the file for one of nodes.
func (p *Planner) roleOf(u *Unit) fleet.Role {
	if u.Want != nil {
		return u.Want.Group.Role
	}
	if i := slices.IndexFunc(p.Fleet.Groups, func(g *fleet.Group) bool { return g.Name == u.Group }); i >= 0 {
		return p.Fleet.Groups[i].Role
	}
	return fleet.Node
}

// undrained warns, and unless the user has accepted it, refuses.
func (p *Planner) undrained(u *Unit, warning, alternative string) {
	if !p.NoDrain {
		warning += "; pass --no-drain to accept that, or " + alternative
		u.refusal = warning
	}
	u.warn("%s", warning)
}
