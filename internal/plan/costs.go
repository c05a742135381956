package plan

import (
	"fmt"
	"slices"
	"strings"

	"github.com/drover-project/drover/internal/cloud"
	"github.com/drover-project/drover/internal/slicesx"
)

// cost adds a warning that the plan breaks one of drover's promises. Unless a flag has accepted that, the warning gets the
// advice appended and becomes a refusal.
func (u *Unit) cost(accepted bool, warning, advice string) {
	if !accepted {
		warning += "; " + advice
		u.refusals = append(u.refusals, warning)
	}
	u.warn("%s", warning)
}

// checkCosts checks for load balancers that cannot be asked, connections that would be cut, attachments that cannot be carried
// over, and protected machines that would be deleted. planDrain checks the drains of nodes.
func (p *Planner) checkCosts(u *Unit, delta cloud.Delta) {
	if u.Unchecked = delta.Unchecked; u.Unchecked != "" {
		isNewSibling := u.Have == nil
		risksTraffic := !p.Destroy && (u.Replaced+u.Lost > 0 || isNewSibling)
		u.cost(p.IgnoreBalancers || !risksTraffic, u.Unchecked, "mend that, or pass --ignore-balancers to go on as if there were no load balancer")
	}
	for _, step := range u.Steps {
		if step.CutsConnections != "" && u.Now > 0 {
			u.cost(p.NoDrain, step.CutsConnections, "pass --no-drain to accept that")
		}
	}
	if len(delta.LeftBehind) > 0 {
		u.cost(p.AllowLeftBehind, u.Name()+" cannot get "+strings.Join(delta.LeftBehind, "; nor "), "pass --allow-left-behind to go on without")
	}
	if u.Want == nil && u.Have.Protected > 0 && !u.Have.Deleting {
		warning := fmt.Sprintf("%s has machines that are protected from scale-in (%d), which go with it", u.Name(), u.Have.Protected)
		u.cost(p.AllowProtected || p.Destroy, warning, "lift the protection, or pass --allow-protected")
	}
}

// checkSenders reports a load balancer that sends to units being deleted, and to none of the group's remaining units.
func (p *Planner) checkSenders(g *Group) {
	if g.Spec == nil || p.Destroy {
		return
	}
	for _, u := range slicesx.Filter(g.Units, func(u *Unit) bool { return u.Want == nil && u.Now > 0 }) {
		for _, sender := range u.Have.Senders {
			if !slices.ContainsFunc(g.Units, func(other *Unit) bool { return other.Want != nil && slices.Contains(other.senders, sender) }) {
				u.cost(p.AllowLeftBehind, sender+" will send to none of the group's machines", "have it send to those that stay, or pass --allow-left-behind")
			}
		}
	}
}

// warnOfLastRoles warns if the plan deletes the last unit that has some node role.
func (p *Plan) warnOfLastRoles(snapshot *cloud.Snapshot) {
	stays, planned := map[string]bool{}, map[*cloud.Unit]bool{}
	var deleted []*Unit
	for _, g := range p.Groups {
		for _, u := range g.Units {
			if planned[u.Have] = true; u.Want != nil {
				stays[u.nodeRole] = true
			} else if !u.Have.Deleting {
				deleted = append(deleted, u)
			}
		}
	}
	for _, u := range snapshot.Units {
		stays[u.NodeRole] = stays[u.NodeRole] || !planned[u] && !u.Deleting
	}
	for _, u := range deleted {
		if role := u.Have.NodeRole; role != "" && !stays[role] {
			u.warn("no node group with the role %s is left, so the cluster withdraws it, and any other nodes that have it turn NotReady", role)
		}
	}
}
